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
  int rank;
  int64_t extents[BZ_MAX_RANK];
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
  int inner = l->rank - 1;
  int64_t columns = l->extents[inner];
  Line line = l->first;
  if (l->scratch) line.scratch = l->scratch->data + (size_t)worker * l->visitor.scratch_bytes;
  for (int64_t group = task * l->per_task, end = MIN(group + l->per_task, l->count); group < end;) {
    Offsets at = {0};
    for (int64_t axis = inner, rest = group; axis >= 0; rest /= l->extents[axis--])
      at = moved(at, l->steps[axis], rest % l->extents[axis]);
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

static bool same(Offsets a, Offsets b) { return a.in == b.in && a.last == b.last && a.out == b.out; }

static void lay_out(Lines *l, const Invocation *run) {
  Tensor in = bz_argument(run, 0), last = bz_argument(run, run->core->input_count - 1), out = bz_output(run);
  Along along = ATTR(Along, run->core);
  int axis = along.axis;
  for (int i = 0; i < in.shape.n; i++) {
    if (i == axis || in.shape.v[i] == 1) continue;
    Offsets step = {byte_stride(in, i), byte_stride(last, i), byte_stride(out, i)};
    bool merges = l->rank && same(l->steps[l->rank - 1], moved((Offsets){0}, step, in.shape.v[i]));
    if (!merges) l->extents[l->rank++] = 1;
    l->extents[l->rank - 1] *= in.shape.v[i];
    l->steps[l->rank - 1] = step;
  }
  if (l->rank == 0) l->extents[l->rank++] = 1;
  Offsets *across = &l->steps[l->rank - 1];
  int64_t *columns = &l->extents[l->rank - 1];
  int64_t in_across = across->in / bz_itemsize(in.dtype), out_across = across->out / bz_itemsize(out.dtype);
  bool groups = l->visitor.any_spacing || (in_across == 1 && out_across == 1);
  int width = groups ? (int)MIN(*columns, l->visitor.widest) : 1;
  l->first = (Line){
      .in = in.data,
      .last = last.data,
      .out = out.data,
      .length = in.shape.v[axis],
      .in_step = in.strides[axis],
      .last_step = last.strides[axis],
      .out_step = out.strides[axis],
      .in_across = in_across,
      .out_across = out_across,
      .width = width,
      .dtype = in.dtype,
      .along = along,
      .attr = run->core->attr.data,
      .context = l->visitor.context,
  };
  l->last_width = (int)((*columns - 1) % width) + 1;
  *across = moved((Offsets){0}, *across, width);
  *columns = bz_ceil_div(*columns, width);
  l->count = 1;
  for (int i = 0; i < l->rank; i++) l->count *= l->extents[i];
}

Error *bz_for_each_line(const Invocation *run, LineVisitor visitor) {
  Lines l = {.visitor = visitor};
  lay_out(&l, run);
  int64_t work_each = (l.first.length * l.first.width * visitor.cost + 20) * WORK_PER_INSTRUCTION;
  l.per_task = bz_ceil_div(TASK_WORK, work_each);
  int64_t tasks = bz_ceil_div(l.count, l.per_task);
  int threads = visitor.uses_threads ? 1 : (int)MIN(bz_threads_for((double)l.count * (double)work_each), tasks);
  if (visitor.scratch_bytes && !(l.scratch = bz_scratch_new((size_t)threads * visitor.scratch_bytes)))
    return bz_no_memory("eval");
  bz_parallel_for(threads, tasks, visit_task, &l);
  bz_unref(l.scratch);
  return NULL;
}
