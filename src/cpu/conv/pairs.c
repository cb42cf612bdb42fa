/* Arranges bfloat16 operands for the instruction that multiplies pairs. That instruction flushes subnormal numbers, so
 * operands that could give one are left as they are. */
#include "cpu/conv/conv.h"
#include "cpu/move/copy.h"
#include "cpu/simd/template.h"
#include "memory/buffer.h"
#include "threads/pool.h"

enum { TASK_ITEMS = 16384, WORK_PER_ITEM = 6, MAGNITUDE = 0x7fff, FRACTION_BITS = 7 };

/* Pairs repay the copying of an item that takes part in so many products. */
enum { PRODUCTS_PER_COPY = 96 };

/* With exponent fields that add up to this, every product and every sum is a multiple of the least normal float. */
enum { LEAST_EXPONENTS = 2 * (127 + FRACTION_BITS) - 126 };

static void run_pass(int64_t items, TaskFn *task, void *context) {
  bz_parallel_for(bz_threads_for((double)items * WORK_PER_ITEM), bz_ceil_div(items, TASK_ITEMS), task, context);
}

/* ---- Layouts ---- */

/* Whether the items fill a block of memory, with the axes in any order. */
static bool is_compact(Tensor x) {
  for (int i = 0; i < x.shape.n; i++) {
    int64_t inner = 1;
    for (int j = 0; j < x.shape.n; j++)
      if (x.strides[j] < x.strides[i] || (x.strides[j] == x.strides[i] && j < i)) inner *= x.shape.v[j];
    if (x.shape.v[i] > 1 && x.strides[i] != inner) return false;
  }
  return true;
}

static bool lies_in_pairs(Tensor x, int axis) {
  return is_compact(x) && x.strides[axis] == 1 && x.shape.v[axis] % 2 == 0 && (uintptr_t)x.data % 4 == 0;
}

static bool make_dense(ConvOperand *x) {
  if (!(x->memory = bz_scratch_new((size_t)bz_product(x->tensor.shape) * sizeof(uint16_t)))) return false;
  Copy copy;
  bz_prepare_copy(&copy, x->tensor.shape, sizeof(uint16_t), NULL, x->tensor.strides);
  bz_copy_all(&copy, x->memory->data, x->tensor.data);
  bz_dense_strides(x->tensor.shape, x->strides);
  x->tensor.data = x->memory->data;
  x->tensor.strides = x->strides;
  return true;
}

/* ---- The least exponent of a compact operand ---- */

typedef struct {
  const uint16_t *items;
  int64_t count;
  atomic_int least; /* 1 less than the least magnitude that is not 0. */
} Search;

static void find_least(void *context, int64_t task, int worker) {
  Search *search = context;
  const uint16_t *items = search->items + task * TASK_ITEMS;
  int16_t least = MAGNITUDE;
#pragma GCC unroll 4
  for (int64_t i = 0, count = MIN(search->count - task * TASK_ITEMS, TASK_ITEMS); i < count; i++) {
    int16_t below = (int16_t)((items[i] - 1) & MAGNITUDE);
    least = MIN(least, below);
  }
  int known = search->least;
  while (least < known && !atomic_compare_exchange_weak(&search->least, &known, least)) continue;
}

/* The exponent field of the least magnitude that is not 0. */
static int least_exponent(Tensor x) {
  Search search = {(const uint16_t *)x.data, bz_product(x.shape), MAGNITUDE};
  run_pass(search.count, find_least, &search);
  return (search.least + 1) >> FRACTION_BITS;
}

/* ---- Pairing ---- */

/* Items of shape (outer, extent, inner) become pairs of shape (outer, extent / 2, inner). An odd extent gains zeros. */
typedef struct {
  const uint16_t *items;
  uint32_t *pairs;
  int64_t count, extent, inner;
} Interleaving;

TEMPLATE void interleave_as(Interleaving w, int64_t task, int64_t inner) {
  int64_t at = task * TASK_ITEMS, end = MIN(at + TASK_ITEMS, w.count), halved = bz_ceil_div(w.extent, 2);
  int64_t column = at % inner, row = at / inner % halved * 2;
  const uint16_t *restrict from = w.items + (at / inner / halved * w.extent + row) * inner + column;
  for (int64_t run = inner - column; at < end; at += run, run = inner) {
    uint32_t *restrict to = w.pairs + at;
    int64_t count = MIN(run, end - at);
    bool has_partner = row + 1 < w.extent;
    if (has_partner)
      for (int64_t i = 0; i < count; i++) to[i] = from[i] | (uint32_t)from[i + inner] << 16;
    else
      for (int64_t i = 0; i < count; i++) to[i] = from[i];
    from += has_partner ? run + inner : run;
    row = row + 2 < w.extent ? row + 2 : 0;
  }
}

static void interleave(void *context, int64_t task, int worker) {
  const Interleaving *w = context;
  w->inner == 1 ? interleave_as(*w, task, 1) : interleave_as(*w, task, w->inner);
}

/* The axes of a compact operand keep their order in memory. */
static bool pair_up(ConvOperand *x, int axis) {
  Tensor t = x->tensor;
  int64_t extent = t.shape.v[axis], halved = bz_ceil_div(extent, 2), inner = t.strides[axis];
  if (!lies_in_pairs(t, axis)) {
    int64_t count = bz_product(t.shape) / extent * halved;
    Buffer *pairs = bz_scratch_new((size_t)count * sizeof(uint32_t));
    if (!pairs) return false;
    run_pass(count, interleave,
             &(Interleaving){(const uint16_t *)t.data, (uint32_t *)pairs->data, count, extent, inner});
    bz_unref(x->memory);
    x->memory = pairs;
    t.data = pairs->data;
  }
  for (int i = 0; i < t.shape.n; i++) {
    x->extents[i] = i == axis ? (int)halved : t.shape.v[i];
    x->strides[i] = t.strides[i] > inner ? t.strides[i] / extent * halved : t.strides[i];
  }
  x->tensor = (Tensor){t.data, BZ_U32, {x->extents, t.shape.n}, x->strides};
  return true;
}

bool bz_pair_operands(ConvOperand operands[2], int axis, double products) {
  double copied = 0;
  for (const ConvOperand *x = operands; x < operands + 2; x++)
    if (!lies_in_pairs(x->tensor, axis)) copied += (double)bz_product(x->tensor.shape);
  if (products < PRODUCTS_PER_COPY * copied) return true;
  for (ConvOperand *x = operands; x < operands + 2; x++)
    if (!is_compact(x->tensor) && !make_dense(x)) return false;
  int first = least_exponent(operands[0].tensor), second = least_exponent(operands[1].tensor);
  if (first == 0 || second == 0 || first + second < LEAST_EXPONENTS) return true;
  return pair_up(&operands[0], axis) && pair_up(&operands[1], axis);
}
