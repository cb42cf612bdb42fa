#include "cpu/lines.h"

#include "base/pool.h"

enum { TASK_WORK = 100000 };

typedef struct {
  LineVisitor visitor;
  Tensor in, last, out;
  Along along;
  const void *attr;
  Shape starts;                   /* The input's shape, with the axis cut to 1. */
  int64_t columns, width, groups; /* The lines in each row of `starts` are taken in groups. */
  int64_t count, share;
  Buffer *scratch;
} Lines;

static char *start_in(const Lines *l, Tensor t, int64_t line) {
  return t.data + bz_offset_of(bz_ints(&l->starts), t.strides, line) * bz_itemsize(t.dtype);
}

static void visit_share(void *context, int64_t task, int worker) {
  const Lines *l = context;
  int axis = l->along.axis;
  char *scratch = l->scratch ? l->scratch->data + (size_t)worker * l->visitor.scratch_bytes : NULL;
  for (int64_t group = task * l->share; group < MIN((task + 1) * l->share, l->count); group++) {
    int64_t column = group % l->groups * l->width, first = group / l->groups * l->columns + column;
    l->visitor.visit((Line){start_in(l, l->in, first), start_in(l, l->last, first), start_in(l, l->out, first),
                            l->in.shape.v[axis], l->in.strides[axis], l->last.strides[axis], l->out.strides[axis],
                            (int)MIN(l->width, l->columns - column), l->in.dtype, l->along, l->attr, scratch});
  }
}

Error *bz_for_each_line(const Invocation *run, LineVisitor visitor) {
  Lines l = {visitor,
             bz_argument(run, 0),
             bz_argument(run, run->call->input_count - 1),
             bz_output(run),
             .along = ATTR(Along, run->call),
             .attr = run->call->attr.data};
  l.starts = bz_shape_from(l.in.shape);
  l.starts.dim[l.along.axis] = 1;
  l.columns = l.starts.dim[l.starts.rank - 1];
  l.width = l.in.strides[l.starts.rank - 1] == 1 ? MIN(l.columns, visitor.widest) : 1;
  l.groups = bz_ceil_div(l.columns, l.width);
  l.count = bz_product(bz_ints(&l.starts)) / l.columns * l.groups;
  l.share = bz_ceil_div(TASK_WORK, l.in.shape.v[l.along.axis] * l.width * visitor.cost + 20);
  int64_t tasks = bz_ceil_div(l.count, l.share);
  int threads = tasks > 1 ? bz_thread_count() : 1;
  if (visitor.scratch_bytes && !(l.scratch = bz_buffer_new((size_t)threads * visitor.scratch_bytes)))
    return bz_error("eval", "out of memory");
  bz_parallel_for(threads, tasks, visit_share, &l);
  bz_unref(l.scratch);
  return NULL;
}
