#include "cpu/lines.h"

#include "base/pool.h"

enum { TASK_WORK = 100000 };

typedef struct {
  void (*visit)(Line line);
  Tensor in, out;
  Along along;
  Shape starts; /* The input's shape, with the axis cut to 1. */
  int64_t count, share;
  Buffer *scratch;
  size_t scratch_bytes;
} Lines;

static void visit_share(void *context, int64_t task, int worker) {
  const Lines *l = context;
  int axis = l->along.axis;
  for (int64_t i = task * l->share; i < MIN((task + 1) * l->share, l->count); i++) {
    const char *in = l->in.data + bz_offset_of(bz_ints(&l->starts), l->in.strides, i) * bz_itemsize(l->in.dtype);
    char *out = l->out.data + bz_offset_of(bz_ints(&l->starts), l->out.strides, i) * bz_itemsize(l->out.dtype);
    char *scratch = l->scratch ? l->scratch->data + (size_t)worker * l->scratch_bytes : NULL;
    l->visit((Line){in, out, l->in.shape.v[axis], l->in.strides[axis], l->out.strides[axis], l->in.dtype, l->along,
                    scratch});
  }
}

Error *bz_for_each_line(const Invocation *run, void (*visit)(Line line), size_t scratch_bytes, int cost) {
  Lines l = {visit, bz_argument(run, 0), bz_output(run), ATTR(Along, run->call), .scratch_bytes = scratch_bytes};
  l.starts = bz_shape_from(l.in.shape);
  l.starts.dim[l.along.axis] = 1;
  l.count = bz_product(bz_ints(&l.starts));
  l.share = bz_ceil_div(TASK_WORK, (int64_t)l.in.shape.v[l.along.axis] * cost + 20);
  int64_t tasks = bz_ceil_div(l.count, l.share);
  int threads = tasks > 1 ? bz_thread_count() : 1;
  if (scratch_bytes && !(l.scratch = bz_buffer_new((size_t)threads * scratch_bytes)))
    return bz_error("eval", "out of memory");
  bz_parallel_for(threads, tasks, visit_share, &l);
  bz_unref(l.scratch);
  return NULL;
}
