/* Routines that rank elements. Every dtype is mapped to unsigned keys in the same order, with NaN last. */
#include "cpu/lines.h"

#include <math.h>
#include <string.h>

static const uint64_t nan_key = UINT64_MAX;

/* Adding zero makes the two zeros one. */
static uint64_t float_key(float x) {
  uint32_t bits;
  x += 0.0f;
  memcpy(&bits, &x, sizeof bits);
  return isnan(x) ? nan_key : bits ^ (bits >> 31 ? UINT32_MAX : 1u << 31);
}

static uint64_t double_key(double x) {
  uint64_t bits;
  x += 0.0;
  memcpy(&bits, &x, sizeof bits);
  return isnan(x) ? nan_key : bits ^ (bits >> 63 ? UINT64_MAX : (uint64_t)1 << 63);
}

static uint64_t complex_key(const float *z) {
  return isnan(z[0]) || isnan(z[1]) ? nan_key : float_key(z[0]) << 32 | float_key(z[1]);
}

static inline uint64_t key_at(const Line *l, int64_t i) {
  i *= l->in_step;
  switch (l->dtype) {
  case BZ_F32: return float_key(((const float *)l->in)[i]);
  case BZ_F64: return double_key(((const double *)l->in)[i]);
  case BZ_C64: return complex_key((const float *)l->in + 2 * i);
  case BZ_I32: return ((const uint32_t *)l->in)[i] ^ 1u << 31;
  case BZ_U32: return ((const uint32_t *)l->in)[i];
  case BZ_I64: return ((const uint64_t *)l->in)[i] ^ (uint64_t)1 << 63;
  default: return ((const uint64_t *)l->in)[i];
  }
}

/* As in MLX: the first of equals wins, and NaN wins only by coming first. */
static void find_extreme(Line l) {
  bool has_nans = bz_is_inexact(l.dtype);
  uint64_t flip = l.along.combine == COMBINE_MAX ? 0 : UINT64_MAX, first = key_at(&l, 0), best = first ^ flip;
  uint32_t place = 0;
  for (int64_t i = 1; i < l.length && !(has_nans && first == nan_key); i++) {
    uint64_t key = key_at(&l, i);
    if ((key ^ flip) <= best || (has_nans && key == nan_key)) continue;
    best = key ^ flip;
    place = (uint32_t)i;
  }
  *(uint32_t *)l.out = place;
}

Error *bz_run_arg_reduce(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){find_extreme, .cost = 6, .widest = 1});
}

/* ---- A stable merge sort, from the bottom up ---- */

typedef struct {
  uint64_t key;
  uint32_t place;
} Ranked;

static void merge(Ranked *to, const Ranked *a, const Ranked *b, const Ranked *end) {
  const Ranked *middle = b;
  while (a < middle && b < end) {
    bool second = b->key < a->key;
    *to++ = *(second ? b : a);
    b += second;
    a += !second;
  }
  while (a < middle) *to++ = *a++;
  while (b < end) *to++ = *b++;
}

static void sort_line(Line l) {
  Ranked *items = (Ranked *)l.scratch, *spare = items + l.length;
  for (int64_t i = 0; i < l.length; i++) items[i] = (Ranked){key_at(&l, i), (uint32_t)i};
  for (int64_t run = 1; run < l.length; run *= 2) {
    for (int64_t i = 0; i < l.length; i += 2 * run)
      merge(spare + i, items + i, items + MIN(i + run, l.length), items + MIN(i + 2 * run, l.length));
    Ranked *merged = spare;
    spare = items;
    items = merged;
  }
  for (int64_t i = 0; i < l.length; i++) ((uint32_t *)l.out)[i * l.out_step] = items[i].place;
}

Error *bz_run_argsort(const Invocation *run) {
  size_t length = (size_t)bz_output(run).shape.v[ATTR(Along, run->call).axis];
  return bz_for_each_line(
      run, (LineVisitor){sort_line, .cost = 60, .widest = 1, .scratch_bytes = 2 * length * sizeof(Ranked)});
}
