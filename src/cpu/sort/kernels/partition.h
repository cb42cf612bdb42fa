/* Passes that move keys apart by comparing them with a few others, without branching on the result. */
#pragma once

#include "cpu/sort/kernels/network.h"

TEMPLATE Keys median_of_three(const Keys *v) { return greater(lesser(v[0], v[1]), lesser(greater(v[0], v[1]), v[2])); }

static int64_t pivot(Items items) {
  int64_t step = (items.count - KEY_LANES) / 8;
  Keys v[9];
  FULLY_UNROLLED for (int i = 0; i < 9; i++) v[i] = load_keys(items.data, i * step);
  if (items.kind != KIND_SIGNED) FULLY_UNROLLED for (int i = 0; i < 9; i++) v[i] = keys_of(v[i], items.kind);
  Keys x = median_of_three((Keys[]){median_of_three(v), median_of_three(v + 3), median_of_three(v + 6)});
  sort_rows(&x, 1);
  return x[KEY_LANES / 2];
}

/* The target fills from both ends. The odd keys go first, so that the gap stays a whole number of vectors: then the two
 * stores of a vector either miss each other or coincide. */
TEMPLATE int64_t partition_as(char *to, Items items, DtypeKind kind, int64_t pivot_key, int *losses) {
  Lossy seen = {{0}, {0}};
  Keys pivots = splat_key(pivot_key), x = keys_seen(load_keys(items.data, 0), kind, &seen);
  int64_t odd = items.count % KEY_LANES;
  LaneSet set = lanes_below(x, pivots) | (ALL_LANES & ~lanes_until(0, odd));
  store_apart(to, 0, items.count, x, set);
  int64_t low = lane_count(set) - (KEY_LANES - odd);
#pragma GCC unroll 2
  for (int64_t gap = items.count - odd; gap > 0; gap -= KEY_LANES) {
    x = keys_seen(load_keys(items.data, items.count - gap), kind, &seen);
    set = lanes_below(x, pivots);
    store_apart(to, low, low + gap, x, set);
    low += lane_count(set);
  }
  if (kind == KIND_FLOAT) *losses |= losses_in(seen);
  return low;
}

static int64_t partition(char *to, Items items, int64_t pivot_key, int *losses) {
  return items.kind == KIND_SIGNED ? partition_as(to, items, KIND_SIGNED, pivot_key, losses)
                                   : partition_as(to, items, items.kind, pivot_key, losses);
}

/* ---- Filtering ---- */

TEMPLATE void filter_vector(char *to, Keys x, LaneSet valid, KeyRange range, Tally *tally) {
  LaneSet below = lanes_below(x, splat_key(range.low)) & valid;
  LaneSet inside = valid & ~(below | lanes_below(splat_key(range.high), x));
  if (to) store_keys(to, tally->inside, compress(x, inside));
  tally->below += lane_count(below);
  tally->inside += lane_count(inside);
}

TEMPLATE Tally filter_as(char *to, Items items, KeyRange range, int usual) {
  Keys bound = items_of(splat_key(usual == BELOW ? range.low : range.high), items.kind);
  Tally tally = {0};
  int64_t i = 0;
  for (; i + KEY_LANES <= items.count; i += KEY_LANES) {
    Keys x = load_keys(items.data, i);
    if (usual != EQUAL && __builtin_expect(all_on_side(x, usual, bound, items.kind), true))
      tally.below += usual == BELOW ? KEY_LANES : 0;
    else
      filter_vector(to, keys_of(x, items.kind), ALL_LANES, range, &tally);
  }
  if (i < items.count) filter_vector(to, keys_at(items, i), lanes_until(i, items.count), range, &tally);
  return tally;
}

static Tally filter(char *to, Items items, KeyRange range, int usual_side) {
  /* No float has the least key, so that key cannot be made a bound. */
  if (usual_side == BELOW && range.low > LEAST_KEY) return filter_as(to, items, range, BELOW);
  return usual_side == ABOVE ? filter_as(to, items, range, ABOVE) : filter_as(to, items, range, EQUAL);
}

/* ---- A stable split ----
 * Whole vectors are stored in a staging area, so that none runs over into the next side or another thread's part. */

enum { STAGED_KEYS = 2048 / KEY_BYTES };

typedef struct {
  _Alignas(CACHE_LINE) char keys[SIDES][(STAGED_KEYS + KEY_LANES) * KEY_BYTES];
} Stage;

TEMPLATE void split_vector(Stage *stage, int64_t counts[SIDES], Keys x, Keys payload, LaneSet valid, Keys key) {
  LaneSet below = lanes_below(x, key) & valid, above = lanes_below(key, x) & valid;
  LaneSet sets[SIDES] = {below, valid ^ below ^ above, above};
  UNROLLED for (int side = 0; side < SIDES; side++) {
    if (side == EQUAL && !sets[side]) continue;
    store_keys(stage->keys[side], counts[side], compress(payload, sets[side]));
    counts[side] += lane_count(sets[side]);
  }
}

TEMPLATE void split_as(Items items, Split s, int usual) {
  Stage stage;
  bool positions = s.positions;
  Keys key = splat_key(s.key), bound = items_of(key, items.kind);
  UnsignedKeys numbers = (UnsignedKeys)KEY_NUMBERS + (UnsignedKey)s.first_position;
  for (int64_t i = 0; i < items.count;) {
    int64_t counts[SIDES] = {0}, end = MIN(i + STAGED_KEYS, items.count);
    for (; i + KEY_LANES <= end; i += KEY_LANES, numbers += KEY_LANES) {
      Keys x = load_keys(items.data, i), payload = positions ? (Keys)numbers : x;
      if (usual != EQUAL && __builtin_expect(all_on_side(x, usual, bound, items.kind), true)) {
        store_keys(stage.keys[usual], counts[usual], payload);
        counts[usual] += KEY_LANES;
      } else {
        split_vector(&stage, counts, keys_of(x, items.kind), payload, ALL_LANES, key);
      }
    }
    if (i < end) {
      Keys x = load_until(items.data, i, end);
      split_vector(&stage, counts, keys_of(x, items.kind), positions ? (Keys)numbers : x, lanes_until(i, end), key);
      i = end;
    }
    UNROLLED for (int side = 0; side < SIDES; side++) {
      if (!s.to[side]) continue;
      if (positions && KEY_BITS == 64)
        unpack((uint32_t *)s.to[side], stage.keys[side], counts[side], 32);
      else
        memcpy(s.to[side], stage.keys[side], (size_t)counts[side] * KEY_BYTES);
      s.to[side] += counts[side] * (positions ? 4 : KEY_BYTES);
    }
  }
}

static void split(Items items, const Split *s) {
  if (s->usual_side == BELOW)
    split_as(items, *s, BELOW);
  else if (s->usual_side == ABOVE)
    split_as(items, *s, ABOVE);
  else
    split_as(items, *s, EQUAL);
}
