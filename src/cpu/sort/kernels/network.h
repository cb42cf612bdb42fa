/* Sorting networks for up to MOST_ROWS vectors.
 *
 * The vectors are the rows of a matrix, which is sorted in column-major order and then transposed. In that order most
 * comparisons are between rows, and need no shuffle. Each column is sorted by Batcher's odd-even network, and then
 * groups of 2, 4 and more columns are merged by his bitonic one. */
#pragma once

#include "cpu/sort/kernels/encoding.h"

enum { MOST_ROWS = 16, NETWORK_KEYS = MOST_ROWS * KEY_LANES };

/* The lanes whose number has `bit` set come from `upper`. */
TEMPLATE Keys blend(Keys lower, Keys upper, int bit) {
  return shuffled(lower, upper, LANE_NUMBERS + (LANE_NUMBERS >> LOG2(bit * KEY_WORDS) & 1) * LANES);
}

/* Orders `a` with `b`, but the other way round in the lanes whose number has `bit` set. */
TEMPLATE void order_both_ways(Keys *a, Keys *b, int bit) {
  Keys low = *a, high = *b;
  order(&low, &high);
  *a = blend(low, high, bit);
  *b = blend(high, low, bit);
}

TEMPLATE void sort_columns(Keys *v, int rows) {
  FULLY_UNROLLED for (int stage = 0; stage < LOG2(rows); stage++) {
    FULLY_UNROLLED for (int step = stage; step >= 0; step--) {
      FULLY_UNROLLED for (int i = 0; i < rows; i++) {
        int gap = 1 << step;
        bool starts_pair = step == stage ? !(i & gap) : i & gap;
        if (starts_pair && (i ^ (i + gap)) < 2 << stage) order(&v[i], &v[i + gap]);
      }
    }
  }
}

/* Sorts columns that first rise and then fall, or the reverse. */
TEMPLATE void sort_bitonic_columns(Keys *v, int rows) {
  FULLY_UNROLLED for (int step = LOG2(rows) - 1; step >= 0; step--) {
    FULLY_UNROLLED for (int i = 0; i < rows; i++) {
      if (!(i >> step & 1)) order(&v[i], &v[i + (1 << step)]);
    }
  }
}

/* Merges each two sorted groups of `half` columns. */
TEMPLATE void merge_columns(Keys *v, int rows, int half) {
  FULLY_UNROLLED for (int i = 0; i < (rows + 1) / 2; i++) {
    Keys own = v[i], mirrored = partners(v[rows - 1 - i], 2 * half - 1);
    order_both_ways(&own, &mirrored, half);
    v[rows - 1 - i] = partners(mirrored, 2 * half - 1);
    v[i] = own;
  }
  FULLY_UNROLLED for (int step = LOG2(half) - 1; step >= 0; step--) {
    FULLY_UNROLLED for (int i = 0; i < rows; i++) {
      Keys other = partners(v[i], 1 << step);
      order_both_ways(&v[i], &other, 1 << step);
    }
  }
  sort_bitonic_columns(v, rows);
}

/* Each round of interleaving moves a bit of the row's number into the lane's. */
TEMPLATE void to_row_major(Keys *v, int rows) {
  Words lane = LANE_NUMBERS / KEY_WORDS;
  Words first_halves = lane / 2 * KEY_WORDS + lane % 2 * LANES + LANE_NUMBERS % KEY_WORDS;
  FULLY_UNROLLED for (int round = 0; round < LOG2(rows); round++) {
    Keys old[MOST_ROWS];
    FULLY_UNROLLED for (int i = 0; i < rows; i++) old[i] = v[i];
    FULLY_UNROLLED for (int i = 0; i < rows; i++) {
      v[i] = shuffled(old[i / 2], old[i / 2 + rows / 2], first_halves + (uint32_t)(i % 2 * LANES / 2));
    }
  }
}

TEMPLATE void sort_rows(Keys *v, int rows) {
  sort_columns(v, rows);
  FULLY_UNROLLED for (int stage = 0; stage < LOG2(KEY_LANES); stage++) merge_columns(v, rows, 1 << stage);
  to_row_major(v, rows);
}

/* The keys fill more than half of the rows. A row that would pass their end is moved back to end with them, and its
 * repeated lanes become padding, so that nothing branches on the count. */
TEMPLATE void sort_in_rows(char *to, DtypeKind kind, Items items, Lossy *seen, int rows) {
  Keys v[MOST_ROWS], sorted[MOST_ROWS];
  int64_t last = items.count - KEY_LANES;
  FULLY_UNROLLED for (int i = 0; i < rows; i++) {
    v[i] = load_keys(items.data, i < rows / 2 ? i * KEY_LANES : MIN(i * KEY_LANES, last));
  }
  if (items.kind != KIND_SIGNED) FULLY_UNROLLED for (int i = 0; i < rows; i++) v[i] = keys_seen(v[i], items.kind, seen);
  FULLY_UNROLLED for (int i = rows / 2; i < rows; i++) {
    v[i] = choose_keys(first_keys(i * KEY_LANES - last), splat_key(GREATEST_KEY), v[i]);
  }
  sort_rows(v, rows);
  if (kind != KIND_SIGNED) FULLY_UNROLLED for (int i = 0; i < rows; i++) v[i] = items_of(v[i], kind);
  FULLY_UNROLLED for (int i = 0; i < rows; i++) {
    if (i < rows / 2) store_keys(to, i * KEY_LANES, v[i]);
    if (i >= rows / 2 - 1) sorted[i] = v[i];
  }
  FULLY_UNROLLED for (int i = rows / 2; i < rows; i++) {
    int64_t at = MIN(i * KEY_LANES, last);
    store_keys(to, at, load_keys((const char *)sorted, at));
  }
}

static void sort_few(char *to, DtypeKind kind, Items items, int *losses) {
  Lossy seen = {{0}, {0}};
  if (items.count > 8 * KEY_LANES) {
    sort_in_rows(to, kind, items, &seen, 16);
  } else if (items.count > 4 * KEY_LANES) {
    sort_in_rows(to, kind, items, &seen, 8);
  } else if (items.count > 2 * KEY_LANES) {
    sort_in_rows(to, kind, items, &seen, 4);
  } else if (items.count > KEY_LANES) {
    sort_in_rows(to, kind, items, &seen, 2);
  } else {
    Keys x = keys_seen(load_until(items.data, 0, items.count), items.kind, &seen);
    x = choose_keys(first_keys(items.count), x, splat_key(GREATEST_KEY));
    sort_rows(&x, 1);
    store_until(to, 0, items.count, items_of(x, kind));
  }
  *losses |= losses_in(seen);
}

/* ---- The greatest few ----
 * Each column keeps the greatest keys that its lane has seen, and at the end the columns are merged. */

/* Both have sorted columns. */
TEMPLATE void keep_greatest(Keys *kept, const Keys *more, int rows) {
  FULLY_UNROLLED for (int i = 0; i < rows; i++) kept[i] = greater(kept[i], more[rows - 1 - i]);
  sort_bitonic_columns(kept, rows);
}

TEMPLATE Keys padded_keys_at(Items items, int64_t i) {
  if (i >= items.count) return splat_key(LEAST_KEY);
  Keys x = keys_at(items, i);
  return items.count - i >= KEY_LANES ? x : choose_keys(first_keys(items.count - i), x, splat_key(LEAST_KEY));
}

/* Writes the `rows` greatest keys in order. */
TEMPLATE void top_in_rows(SignedKey *to, Items items, int rows) {
  Keys kept[MOST_ROWS], more[MOST_ROWS];
  int64_t block = rows * KEY_LANES, odd = (items.count - 1) % block + 1;
  FULLY_UNROLLED for (int i = 0; i < rows; i++) kept[i] =
      padded_keys_at((Items){items.data, odd, items.kind}, i * KEY_LANES);
  sort_columns(kept, rows);
  for (int64_t first = odd; first < items.count; first += block) {
    FULLY_UNROLLED for (int i = 0; i < rows; i++) more[i] =
        keys_of(load_keys(items.data, first + i * KEY_LANES), items.kind);
    sort_columns(more, rows);
    keep_greatest(kept, more, rows);
  }
  FULLY_UNROLLED for (int round = 0; round < LOG2(KEY_LANES); round++) {
    FULLY_UNROLLED for (int i = 0; i < rows; i++) more[i] = partners(kept[i], 1 << round);
    keep_greatest(kept, more, rows);
  }
  FULLY_UNROLLED for (int i = 0; i < rows; i++) to[i] = kept[i][0];
}

static bool top(char *to, Items items, int count) {
  SignedKey keys[MOST_ROWS], *end = keys + MOST_ROWS;
  if (count > 8)
    top_in_rows(end - 16, items, 16);
  else if (count > 4)
    top_in_rows(end - 8, items, 8);
  else if (count > 2)
    top_in_rows(end - 4, items, 4);
  else
    top_in_rows(end - 2, items, 2);
  bool is_lossy = false;
  for (int i = 0; i < count; i++) {
    SignedKey key = end[i - count];
    bz_write_key(to, i, KEY_BYTES, items_of(splat_key(key), items.kind)[0]);
    is_lossy |= (key == 0) | (key == GREATEST_KEY);
  }
  return !is_lossy || items.kind != KIND_FLOAT;
}
