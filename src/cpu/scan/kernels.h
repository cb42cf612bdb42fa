/* The scan kernels, which each kernels_*.c compiles for its instruction set.
 *
 * A row is scanned in groups of 64 bytes of totals, whatever the width of the vectors, so every instruction set gives
 * the same bits. Within a group the order is Sklansky's: each half is scanned, and the first half's total is then
 * combined with each item of the second. Unlike the other trees, that never lets a sum of non-negative floats fall, or
 * change at a zero. */
#pragma once

#include "cpu/scan/log_sums.h"
#include "cpu/simd/simd.h"

typedef int64_t SignedLongs __attribute__((vector_size(VECTOR_BYTES)));
typedef float HalfOfFloats __attribute__((vector_size(VECTOR_BYTES / 2)));

enum { GROUP_VECTORS = 64 / VECTOR_BYTES };

TEMPLATE bool widens(ScanKind kind) { return kind == SUM_F32 || kind == PROD_F32; }
/* The 32-bit lanes that one total takes. */
TEMPLATE uint32_t total_lanes(ScanKind kind) { return widens(kind) ? 2 : (uint32_t)item_bytes(kind) / 4; }
TEMPLATE int64_t vector_items(ScanKind kind) { return LANES / total_lanes(kind); }

/* ---- A vector of totals ---- */

TEMPLATE Words flip(ScanKind kind, Words v, uint64_t flipped) { return is_max(kind) ? (Words)((Longs)v ^ flipped) : v; }

/* These two move `count` items, which may be fewer than a vector has. */
TEMPLATE Words load_totals(ScanKind kind, const char *from, int64_t count, uint64_t flipped) {
  bool is_whole = count == vector_items(kind);
  if (!widens(kind))
    return flip(kind, (Words)(is_whole ? load(from) : load_first(from, count * item_bytes(kind))), flipped);
  Floats some = is_whole ? splat(0) : load_first(from, count * 4);
#ifdef SIMD_AVX512 /* GCC would move the lanes one at a time. */
  if (!is_whole) return (Words)_mm512_cvtps_pd(_mm512_castps512_ps256(some));
#endif
  Doubles wide;
  UNROLLED for (int i = 0; i < LANES / 2; i++) wide[i] = is_whole ? ((const float *)from)[i] : some[i];
  return (Words)wide;
}

TEMPLATE void store_totals(ScanKind kind, char *to, Words v, int64_t count, uint64_t flipped) {
  HalfOfFloats rounded = __builtin_convertvector((Doubles)v, HalfOfFloats);
  Floats items = (Floats)flip(kind, v, flipped);
#define ROUNDED(i) (i) < LANES / 2 ? rounded[(i) % (LANES / 2)] : 0
  if (count < vector_items(kind))
    store_first(to, widens(kind) ? (Floats){EACH_LANE(ROUNDED)} : items, count * item_bytes(kind));
#undef ROUNDED
  else if (widens(kind))
    memcpy(to, &rounded, sizeof rounded);
  else
    store(to, items);
}

TEMPLATE Words splat_total(ScanKind kind, Total total) {
  if (total_lanes(kind) == 2)
    return is_real(kind) ? (Words)(total.real - (Doubles){0}) : (Words)(total.integer + (SignedLongs){0});
  return is_real(kind) ? (Words)splat((float)total.real) : (uint32_t)total.integer + (Words){0};
}

TEMPLATE Total first_total(ScanKind kind, Words v) {
  if (is_real(kind)) return (Total){.real = total_lanes(kind) == 2 ? ((Doubles)v)[0] : ((Floats)v)[0]};
  return (Total){.integer = total_lanes(kind) == 2 ? ((SignedLongs)v)[0] : ((Signed)v)[0]};
}

/* As combine_totals. */
TEMPLATE Words combine(ScanKind kind, Words a, Words b) {
  Doubles x = (Doubles)a, y = (Doubles)b;
  switch (kind) {
  case SUM_F32:
  case SUM_F64: return (Words)(x + y);
  case SUM_I32: return a + b;
  case SUM_I64: return (Words)((Longs)a + (Longs)b);
  case PROD_F32:
  case PROD_F64: return (Words)(x * y);
  case PROD_I32: return a * b;
  case PROD_I64: return (Words)((Longs)a * (Longs)b);
  case MAX_F32: return choose(((Floats)a > (Floats)b) | ~((Floats)a >= -INFINITY), a, b);
  case MAX_F64: return choose((Signed)(x > y) | ~(Signed)(x >= -(double)INFINITY), a, b);
  case MAX_I32: return choose((Signed)a > (Signed)b, a, b);
  default: return choose((Signed)((SignedLongs)a > (SignedLongs)b), a, b);
  }
}

/* ---- Moving totals between lanes ----
 * A lane's rank is its place in the order of the scan. `width` is total_lanes. */

TEMPLATE Words ranks(bool reverse) { return reverse ? LANE_NUMBERS ^ (LANES - 1) : LANE_NUMBERS; }

/* The lanes that have these ranks. */
TEMPLATE Words pick(Words v, Words wanted, bool reverse) {
  Words lanes = (reverse ? ~wanted : wanted) & (LANES - 1);
#ifdef __clang__
#define PICKED(i) v[lanes[i]]
  return (Words){EACH_LANE(PICKED)};
#undef PICKED
#else
  return __builtin_shuffle(v, lanes);
#endif
}

TEMPLATE Words splat_last(Words v, uint32_t width, bool reverse) {
  return pick(v, LANES - width + (ranks(reverse) & (width - 1)), reverse);
}

/* Moves each total one place on, and starts with that of `before`, whose totals are all the same. */
TEMPLATE Words delayed(Words v, Words before, uint32_t width, bool reverse) {
  return choose(ranks(reverse) < width, before, pick(v, ranks(reverse) - width, reverse));
}

/* In each block of twice `half` lanes, combines the last total of the first half with those of the second. A maximum
 * can combine those of the first half with themselves. */
TEMPLATE Words join_halves(ScanKind kind, Words v, uint32_t half, bool reverse) {
  uint32_t width = total_lanes(kind);
  Words rank = ranks(reverse);
  Signed is_second = (rank & half) != 0;
  Words earlier = pick(v, choose(is_second, (rank & -half) - width + (rank & (width - 1)), rank), reverse);
  return combine(kind, is_max(kind) ? earlier : choose(is_second, earlier, splat_total(kind, identity_total(kind))), v);
}

TEMPLATE void scan_group(ScanKind kind, Words v[GROUP_VECTORS], bool reverse) {
  uint32_t width = total_lanes(kind);
  UNROLLED for (int k = 0; k < GROUP_VECTORS; k++) {
    if (width == 1) v[k] = join_halves(kind, v[k], 1, reverse);
    v[k] = join_halves(kind, v[k], 2, reverse);
    if (LANES > 4) v[k] = join_halves(kind, v[k], 4, reverse);
    if (LANES > 8) v[k] = join_halves(kind, v[k], 8, reverse);
  }
  UNROLLED for (int half = 1; half < GROUP_VECTORS; half *= 2) UNROLLED for (int k = half; k < GROUP_VECTORS; k++) {
    if (k & half) v[k] = combine(kind, splat_last(v[k / half * half - 1], width, reverse), v[k]);
  }
}

/* ---- Rows ---- */

/* Where the `count` items that come after the first `done` of a row start. */
TEMPLATE int64_t offset_of(ScanKind kind, const ScanBlock *b, int64_t done, int64_t count, bool reverse) {
  return (reverse ? b->length - done - count : done) * item_bytes(kind);
}

/* Only the rounding of a float sum shows where a segment starts. */
TEMPLATE bool restarts(ScanKind kind) { return is_sum(kind) && is_real(kind); }

/* A product of several float64 items could overflow where the running product does not, and few processors multiply
 * vectors of 64-bit integers. */
TEMPLATE bool has_groups(ScanKind kind) { return kind != PROD_F64 && kind != PROD_I64; }

/* The items from `done` to `end`, one at a time. `base` is null, or is added to each result. */
TEMPLATE Total scan_items(ScanKind kind, const ScanBlock *b, int64_t done, int64_t end, Total total, const Total *base,
                          bool reverse, bool stores) {
  for (; done < end; done++) {
    int64_t at = offset_of(kind, b, done, 1, reverse);
    Total next = combine_totals(kind, total, load_item(kind, b->from + at, b->flipped)),
          shown = b->inclusive ? next : total;
    if (stores) store_item(kind, b->to + at, base ? combine_totals(kind, *base, shown) : shown, b->flipped);
    total = next;
  }
  return total;
}

/* Scans the items from `done` to `end`, after others whose total is `start`. Gives the new total. */
TEMPLATE Total scan_segment(ScanKind kind, const ScanBlock *b, int64_t done, int64_t end, Total start, bool reverse,
                            bool stores) {
  int64_t items = vector_items(kind);
  uint32_t width = total_lanes(kind);
  Words base = splat_total(kind, start), carry = restarts(kind) ? (Words){0} : base;
  for (; has_groups(kind) && done + GROUP_VECTORS * items <= end; done += GROUP_VECTORS * items) {
    Words v[GROUP_VECTORS];
    UNROLLED for (int k = 0; k < GROUP_VECTORS; k++) v[k] =
        load_totals(kind, b->from + offset_of(kind, b, done + k * items, items, reverse), items, b->flipped);
    scan_group(kind, v, reverse);
    UNROLLED for (int k = 0; k < GROUP_VECTORS && stores; k++) {
      Words shown = combine(kind, carry, v[k]);
      if (!b->inclusive)
        shown = delayed(shown, k ? combine(kind, carry, splat_last(v[k - 1], width, reverse)) : carry, width, reverse);
      if (restarts(kind)) shown = combine(kind, base, shown);
      store_totals(kind, b->to + offset_of(kind, b, done + k * items, items, reverse), shown, items, b->flipped);
    }
    carry = combine(kind, carry, splat_last(v[GROUP_VECTORS - 1], width, reverse));
  }
  Total total =
      scan_items(kind, b, done, end, first_total(kind, carry), restarts(kind) ? &start : NULL, reverse, stores);
  return restarts(kind) ? combine_totals(kind, start, total) : total;
}

TEMPLATE Total scan_rows_one_way(ScanKind kind, ScanBlock b, Total start, bool reverse) {
  Total total = start;
  int64_t row_bytes = b.length * item_bytes(kind);
  for (; b.outer > 0; b.outer--, b.to += row_bytes, b.from += row_bytes) {
    total = start;
    for (int64_t done = 0; done < b.length; done += SEGMENT)
      total = scan_segment(kind, &b, done, MIN(done + SEGMENT, b.length), total, reverse, true);
  }
  return total;
}

TEMPLATE Total scan_rows(ScanKind kind, const ScanBlock *block, Total start) {
  return block->reverse ? scan_rows_one_way(kind, *block, start, true) : scan_rows_one_way(kind, *block, start, false);
}

TEMPLATE Total total_of(ScanKind kind, ScanBlock b) {
  return b.reverse ? scan_segment(kind, &b, 0, b.length, identity_total(kind), true, false)
                   : scan_segment(kind, &b, 0, b.length, identity_total(kind), false, false);
}

/* ---- Columns ---- */

/* Continues the scans of `count` columns from `at`, down `rows` rows. */
TEMPLATE Words scan_down(ScanKind kind, const ScanBlock *b, Words total, int64_t at, int64_t step, int64_t rows,
                         int64_t count) {
  for (; rows > 0; rows--, at += step) {
    Words next = combine(kind, total, load_totals(kind, b->from + at, count, b->flipped));
    store_totals(kind, b->to + at, b->inclusive ? next : total, count, b->flipped);
    total = next;
  }
  return total;
}

/* Takes a few rows at a time, so that a total stays in a register from one row to the next. */
TEMPLATE void scan_columns(ScanKind kind, ScanBlock b) {
  Words totals[MOST_COLUMNS * 8 / VECTOR_BYTES], identity = splat_total(kind, identity_total(kind));
  int64_t items = vector_items(kind), size = item_bytes(kind), whole = b.columns / items,
          left = b.columns & (items - 1);
  int64_t row_bytes = b.inner * size, step = b.reverse ? -row_bytes : row_bytes;
  int64_t at_once = row_bytes <= 2 * CACHE_LINE ? 16 : 4, first = b.reverse ? (b.length - 1) * row_bytes : 0;
  for (; b.outer > 0; b.outer--, first += b.length * row_bytes)
    for (int64_t done = 0; done < b.length; done += at_once) {
      int64_t rows = MIN(at_once, b.length - done), at = first + done * step;
      for (int64_t k = 0; k < whole; k++, at += items * size)
        totals[k] = scan_down(kind, &b, done ? totals[k] : identity, at, step, rows, items);
      if (left) totals[whole] = scan_down(kind, &b, done ? totals[whole] : identity, at, step, rows, left);
    }
}

#define DEFINE_KERNELS(kind)                                                                      \
  static Total rows_##kind(const ScanBlock *b, Total start) { return scan_rows(kind, b, start); } \
  static Total total_##kind(const ScanBlock *b) { return total_of(kind, *b); }                    \
  static void columns_##kind(const ScanBlock *b) { scan_columns(kind, *b); }
EACH_SCAN_KIND(DEFINE_KERNELS)

#define KERNELS_OF(kind) [kind] = {rows_##kind, total_##kind, columns_##kind},
#define SCAN_TABLE \
  { {EACH_SCAN_KIND(KERNELS_OF)}, log_sums }
