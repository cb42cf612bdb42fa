/* argmax and argmin of small or complex arrays: the planner makes loops of the others. As in MLX, the first of equal
 * values wins, and NaN beats any number. */
#include "cpu/lines.h"
#include "cpu/simd/template.h"
#include "cpu/sort/keys.h"

/* NaN has the greatest key, so for a minimum, `shift` wraps that key round to the least. */
TEMPLATE uint32_t extreme_by_keys(const Line *l, Dtype dtype) {
  bool largest = l->along.combine == COMBINE_MAX;
  uint64_t shift = !largest && bz_is_inexact(dtype) ? (uint64_t)1 << 32 : 0, flip = largest ? 0 : UINT64_MAX;
  uint64_t best = 0;
  uint32_t position = 0;
  for (int64_t i = 0; i < l->length; i++) {
    uint64_t rank = (bz_key_at(l->in, i * l->in_step, dtype) + shift) ^ flip;
    if (rank <= best) continue;
    best = rank;
    position = (uint32_t)i;
  }
  return position;
}

static void find_extreme(Line l) {
  /* float32 has a loop of its own, without the choice of dtype for each item. */
  *(uint32_t *)l.out = l.dtype == BZ_F32 ? extreme_by_keys(&l, BZ_F32) : extreme_by_keys(&l, l.dtype);
}

Error *bz_run_arg_reduce(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){find_extreme, .cost = 3, .widest = 1});
}
