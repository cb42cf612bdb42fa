/* The searchsorted core: shares the values among threads, in groups that are searched for together. */
#include "cpu/sort/kernels.h"
#include "prims/sort.h"
#include "threads/pool.h"

enum { TASK_VALUES = 16 * SEARCHES_AT_ONCE, WORK_PER_STEP = 25 };

typedef struct {
  const SortKernels *kernels;
  Tensor sorted, values;
  uint32_t *positions;
  int64_t tasks_per_line;
  bool after_equals;
} Searches;

static const char *line_of(Tensor t, int64_t line) {
  return t.data + bz_offset_of(bz_sublist(t.shape, 0, t.shape.n - 1), t.strides, line) * bz_itemsize(t.dtype);
}

static void search_task(void *context, int64_t task, int worker) {
  const Searches *all = context;
  int axis = all->values.shape.n - 1, size = all->kernels->size;
  int64_t line = task / all->tasks_per_line, first = task % all->tasks_per_line * TASK_VALUES;
  int64_t length = all->values.shape.v[axis], step = all->values.strides[axis];
  DtypeKind kind = bz_dtypes[all->values.dtype].kind;
  Haystack haystack = {
      {line_of(all->sorted, line), all->sorted.shape.v[axis], kind}, all->sorted.strides[axis], all->after_equals};
  const char *values = line_of(all->values, line);
  for (int64_t i = first; i < MIN(first + TASK_VALUES, length); i += SEARCHES_AT_ONCE) {
    int64_t adjacent[SEARCHES_AT_ONCE];
    Items group = {step == 1 ? values + i * size : (char *)adjacent, MIN(SEARCHES_AT_ONCE, length - i), kind};
    for (int64_t k = 0; step != 1 && k < group.count; k++)
      bz_write_key((char *)adjacent, k, size, bz_read_key(values, (i + k) * step, size));
    all->kernels->search(all->positions + line * length + i, &haystack, group);
  }
}

Error *bz_run_search(const Invocation *run) {
  Tensor sorted = bz_argument(run, 0), out = bz_output(run);
  int64_t length = out.shape.v[out.shape.n - 1], size = bz_product(out.shape);
  Searches all = {bz_sort_kernels(run->isa, bz_itemsize(sorted.dtype)),
                  sorted,
                  bz_argument(run, 1),
                  (uint32_t *)out.data,
                  bz_ceil_div(length, TASK_VALUES),
                  ATTR(Search, run->core).after_equals};
  int steps = 32 - __builtin_clz((uint32_t)sorted.shape.v[out.shape.n - 1] | 1);
  bz_parallel_for(bz_threads_for((double)size * steps * WORK_PER_STEP), size / length * all.tasks_per_line, search_task,
                  &all);
  return NULL;
}
