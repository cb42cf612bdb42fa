#include "cpu/sort/radix.h"

#include "cpu/simd/simd.h"

enum {
  SHORT_LIST = 64,  /* Up to here, comparing all pairs costs less than clearing and summing counters. */
  LONG_LIST = 2048, /* From here on, wide digits repay their larger tables. */
  NARROW_DIGIT = 8,
  WIDE_DIGIT = 11,
};

static KeyedList swapped(KeyedList list) { return (KeyedList){list.scratch, list.items, list.count}; }
static inline uint32_t digit_of(Keyed item, int shift, int bits) { return item >> (32 + shift) & ((1u << bits) - 1); }

void bz_return_keyed(KeyedList list, Keyed *home) {
  if (list.items != home) memcpy(home, list.items, (size_t)list.count * sizeof *home);
}

/* ---- Sorting ---- */

/* For short lists: an item's rank is the number of items that belong before it. */
static KeyedList sort_by_ranking(KeyedList list) {
  int count = (int)list.count;
  Signed keys[SHORT_LIST]; /* Broadcast, and made signed, since signed lanes compare fastest. */
  for (int i = 0; i < count; i++) keys[i] = (Signed){0} + (int32_t)(bz_key_of(list.items[i]) ^ 1u << 31);
  for (int first = 0; first < count; first += LANES) {
    int end = MIN(first + LANES, count);
    Signed own = {keys[first][0], keys[MIN(first + 1, end - 1)][0], keys[MIN(first + 2, end - 1)][0], keys[end - 1][0]};
    Signed ranks = (Signed){0} + first, index = (Signed){0, 1, 2, 3} + first;
    for (int j = 0; j < first; j++) ranks += keys[j] > own; /* True is -1. */
    for (int j = first; j < end; j++) ranks -= (keys[j] < own) | ((keys[j] == own) & (j < index));
    for (int j = end; j < count; j++) ranks -= keys[j] < own;
    for (int i = first; i < end; i++) list.scratch[ranks[i - first]] = list.items[i];
  }
  return swapped(list);
}

/* LSD radix sort. One pass counts all the digits, and a digit that is the same in every item is skipped. */
TEMPLATE KeyedList sort_by_digits(KeyedList list, int bits) {
  int digits = (32 + bits - 1) / bits, values = 1 << bits;
  uint32_t counts[3 << WIDE_DIGIT];
  memset(counts, 0, (size_t)(digits * values) * sizeof *counts);
  for (int64_t i = 0; i < list.count; i++) {
    Keyed item = list.items[i];
#pragma GCC unroll 4
    for (int d = 0; d < digits; d++) counts[d * values + digit_of(item, d * bits, bits)]++;
  }
#pragma GCC unroll 4
  for (int d = 0; d < digits; d++) {
    uint32_t *next = counts + d * values;
    if (next[digit_of(list.items[0], d * bits, bits)] == list.count) continue;
    for (uint32_t value = 0, total = 0; value < (uint32_t)values; value++) {
      uint32_t here = next[value];
      next[value] = total;
      total += here;
    }
    for (int64_t i = 0; i < list.count; i++) {
      Keyed item = list.items[i];
      list.scratch[next[digit_of(item, d * bits, bits)]++] = item;
    }
    list = swapped(list);
  }
  return list;
}

KeyedList bz_sort_keyed(KeyedList list) {
  if (list.count <= SHORT_LIST) return sort_by_ranking(list);
  return list.count < LONG_LIST ? sort_by_digits(list, NARROW_DIGIT) : sort_by_digits(list, WIDE_DIGIT);
}

/* ---- Selection ---- */

/* The items that have one value of a digit, and where they belong. */
typedef struct {
  uint32_t digit;
  int64_t first, end;
} Bucket;

/* Finds the bucket that holds rank `kth`. Even and odd items have separate counters: neighbours often have the same
 * leading digit, and their increments would wait for each other. */
static Bucket bucket_of(KeyedList list, int64_t kth, int shift, int bits) {
  uint32_t counts[2 << WIDE_DIGIT];
  memset(counts, 0, sizeof *counts * 2 << bits);
  for (int64_t i = 0; i < list.count; i++) counts[2 * digit_of(list.items[i], shift, bits) + (i & 1)]++;
  for (Bucket bucket = {0};; bucket.digit++) {
    bucket.first = bucket.end;
    bucket.end += counts[2 * bucket.digit] + counts[2 * bucket.digit + 1];
    if (bucket.end > kth) return bucket;
  }
}

static KeyedList split_around(KeyedList list, Bucket bucket, int shift, int bits) {
  int64_t below = 0, inside = bucket.first, above = bucket.end;
  for (int64_t i = 0; i < list.count; i++) {
    Keyed item = list.items[i];
    uint32_t digit = digit_of(item, shift, bits);
    int64_t lower = (digit < bucket.digit), higher = (digit > bucket.digit);
    list.scratch[inside + ((below - inside) & -lower) + ((above - inside) & -higher)] = item;
    below += lower;
    above += higher;
    inside += 1 - lower - higher;
  }
  return swapped(list);
}

/* The keys differ only in their low `width` bits. Each round keeps the bucket of the leading digit that holds kth. */
static KeyedList select_within(KeyedList list, int64_t kth, int width) {
  if (width == 0) return list;
  if (list.count <= SHORT_LIST) return sort_by_ranking(list);
  int bits = MIN(width, list.count < LONG_LIST ? NARROW_DIGIT : WIDE_DIGIT), shift = width - bits;
  Bucket bucket = bucket_of(list, kth, shift, bits);
  if (bucket.end - bucket.first == list.count) return select_within(list, kth, shift);
  list = split_around(list, bucket, shift, bits);
  KeyedList part = bz_keyed_part(list, bucket.first, bucket.end);
  bz_return_keyed(select_within(part, kth - bucket.first, shift), part.items);
  return list;
}

KeyedList bz_select_keyed(KeyedList list, int64_t kth) { return select_within(list, kth, 32); }
