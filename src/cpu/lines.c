#include "cpu/lines.h"

#include "threads/pool.h"

enum { TASK_WORK = 2 * THREAD_WORK, WORK_PER_INSTRUCTION = 4 };

/* In bytes. */
typedef struct {
  int64_t in, last, out;
} Offsets;

/* The lines are visited in groups of Line.width, which form a grid over the array's other axes. */
typedef struct {
  LineVisitor visitor;
  Line first;
  Shape grid;
  Offsets steps[BZ_MAX_RANK];
  int last_width; /* Of the last group in each row of the grid. */
  int64_t count, per_task;
  Buffer *scratch;
} Lines;

static Offsets moved(Offsets at, Offsets step, int64_t count) {
  return (Offsets){at.in + count * step.in, at.last + count * step.last, at.out + count * step.out};
}

/* Division costs more than a short line does, so only the first group of each row of the grid is located by
 * dividing. */
static void visit_task(void *context, int64_t task, int worker) {
  const Lines *l = context;
  int inner = l->grid.rank - 1, columns = l->grid.dim[inner];
  Line line = l->first;
  if (l->scratch) line.scratch = l->scratch->data + (size_t)worker * l->visitor.scratch_bytes;
  for (int64_t group = task * l->per_task, end = MIN(group + l->per_task, l->count); group < end;) {
    Offsets at = {0};
    for (int64_t axis = inner, rest = group; axis >= 0; rest /= l->grid.dim[axis--])
      at = moved(at, l->steps[axis], rest % l->grid.dim[axis]);
    for (int64_t column = group % columns; column < columns && group < end; column++, group++) {
      line.in = l->first.in + at.in;
      line.last = l->first.last + at.last;
      line.out = l->first.out + at.out;
      line.width = column == columns - 1 ? l->last_width : l->first.width;
      l->visitor.visit(line);
      at = moved(at, l->steps[inner], 1);
    }
  }
}

static int64_t byte_stride(Tensor t, int axis) { return t.strides[axis] * bz_itemsize(t.dtype); }

static void lay_out(Lines *l, const Invocation *run) {
  Tensor in = bz_argument(run, 0), last = bz_argument(run, run->core->input_count - 1), out = bz_output(run);
  Along along = ATTR(Along, run->core);
  int axis = along.axis, inner = in.shape.n - 1, columns = axis == inner ? 1 : in.shape.v[inner];
  int width = in.strides[inner] == 1 ? MIN(columns, l->visitor.widest) : 1;
  l->first = (Line){in.data,
                    last.data,
                    out.data,
                    in.shape.v[axis],
                    in.strides[axis],
                    last.strides[axis],
                    out.strides[axis],
                    width,
                    in.dtype,
                    along,
                    run->core->attr.data,
                    NULL};
  l->last_width = (columns - 1) % width + 1;
  l->grid.rank = 0;
  for (int i = 0; i <= inner; i++) {
    if (i == axis) continue;
    int span = i == inner ? width : 1;
    Offsets step = {byte_stride(in, i), byte_stride(last, i), byte_stride(out, i)};
    l->steps[l->grid.rank] = moved((Offsets){0}, step, span);
    l->grid.dim[l->grid.rank++] = (int)bz_ceil_div(in.shape.v[i], span);
  }
  if (l->grid.rank == 0) l->grid.dim[l->grid.rank++] = 1;
}

Error *bz_for_each_line(const Invocation *run, LineVisitor visitor) {
  Lines l = {.visitor = visitor};
  lay_out(&l, run);
  l.count = bz_product(bz_ints(&l.grid));
  int64_t work_each = (l.first.length * l.first.width * visitor.cost + 20) * WORK_PER_INSTRUCTION;
  l.per_task = bz_ceil_div(TASK_WORK, work_each);
  int64_t tasks = bz_ceil_div(l.count, l.per_task);
  int threads = (int)MIN(bz_threads_for((double)l.count * (double)work_each), tasks);
  if (visitor.scratch_bytes && !(l.scratch = bz_scratch_new((size_t)threads * visitor.scratch_bytes)))
    return bz_no_memory("eval");
  bz_parallel_for(threads, tasks, visit_task, &l);
  bz_unref(l.scratch);
  return NULL;
}
