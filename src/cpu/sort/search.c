/* searchsorted: a branchless binary search for each value in a sorted line. */
#include "cpu/routines.h"
#include "cpu/sort/keys.h"
#include "prims/sort.h"
#include "threads/pool.h"

/* A group of searches advance together, so that their loads overlap. */
enum { GROUP = 16, TASK_VALUES = 64 * GROUP, WORK_PER_VALUE = 400 };

typedef struct {
  Tensor sorted, values;
  uint32_t *positions;
  int last_axis;
  int64_t tasks_per_line;
  bool after_equals;
} Searches;

static const char *line_of(Tensor t, int64_t line) {
  return t.data + bz_offset_of(bz_sublist(t.shape, 0, t.shape.n - 1), t.strides, line) * bz_itemsize(t.dtype);
}

static void search_group(const Searches *all, const char *sorted, const uint64_t *keys, uint32_t *positions,
                         int count) {
  int64_t step = all->sorted.strides[all->last_axis];
  bool after_equals = all->after_equals;
  Dtype dtype = all->sorted.dtype;
  for (int k = 0; k < count; k++) positions[k] = 0;
  /* Each answer is one of the `choices` positions from positions[k] on. */
  for (uint32_t choices = (uint32_t)all->sorted.shape.v[all->last_axis] + 1; choices > 1; choices -= choices / 2)
    for (int k = 0; k < count; k++) {
      uint64_t key = bz_key_at(sorted, (positions[k] + choices / 2 - 1) * step, dtype);
      positions[k] += choices / 2 & -(uint32_t)((key < keys[k]) | (after_equals & (key == keys[k])));
    }
}

static void search_task(void *context, int64_t task, int worker) {
  const Searches *all = context;
  int64_t line = task / all->tasks_per_line, first = task % all->tasks_per_line * TASK_VALUES;
  int64_t length = all->values.shape.v[all->last_axis], step = all->values.strides[all->last_axis];
  const char *sorted = line_of(all->sorted, line), *values = line_of(all->values, line);
  for (int64_t i = first; i < MIN(first + TASK_VALUES, length); i += GROUP) {
    uint64_t keys[GROUP];
    int count = (int)MIN(GROUP, length - i);
    for (int k = 0; k < count; k++) keys[k] = bz_key_at(values, (i + k) * step, all->values.dtype);
    search_group(all, sorted, keys, all->positions + line * length + i, count);
  }
}

Error *bz_run_search(const Invocation *run) {
  Tensor out = bz_output(run);
  int last = out.shape.n - 1;
  int64_t length = out.shape.v[last], size = bz_product(out.shape);
  Searches all = {bz_argument(run, 0),
                  bz_argument(run, 1),
                  (uint32_t *)out.data,
                  last,
                  bz_ceil_div(length, TASK_VALUES),
                  ATTR(Search, run->core).after_equals};
  bz_parallel_for(bz_threads_for((double)size * WORK_PER_VALUE), size / length * all.tasks_per_line, search_task, &all);
  return NULL;
}
