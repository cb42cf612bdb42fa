/* The kernels that give each lane a line or a search of its own, and the table of all the kernels. */
#pragma once

#include "cpu/sort/kernels/partition.h"

/* The items at `step` times each of the places. */
TEMPLATE Keys gather(const char *from, const SignedKey *places, int64_t step) {
  Keys x = {0};
  FULLY_UNROLLED for (int i = 0; i < KEY_LANES; i++) x[i] = (SignedKey)bz_read_key(from, places[i] * step, KEY_BYTES);
  return x;
}

/* An item's rank is the number of items that belong before it. */
static void rank(const Line *lines, DtypeKind kind, bool positions) {
  const Line l = *lines;
  Keys items[LONGEST_RANKED], keys[LONGEST_RANKED], ranks[LONGEST_RANKED];
  int64_t out_size = positions ? 4 : KEY_BYTES;
  for (int first = 0; first < l.width; first += KEY_LANES) {
    int width = MIN(l.width - first, KEY_LANES);
    SignedKey lanes[KEY_LANES];
    store_keys((char *)lanes, 0, lesser(KEY_NUMBERS, splat_key(width - 1)));
    for (int64_t i = 0; i < l.length; i++) {
      const char *in = l.in + (first * l.in_across + i * l.in_step) * KEY_BYTES;
      items[i] = l.in_across == 1 ? load_until(in, 0, width) : gather(in, lanes, l.in_across);
      keys[i] = keys_of(items[i], kind);
      ranks[i] = splat_key(i);
    }
    for (int64_t i = 0; i < l.length; i++) {
      Keys own = keys[i], own_rank = ranks[i];
      for (int64_t j = i + 1; j < l.length; j++) {
        Keys inverted = keys[j] < own; /* True is -1. */
        own_rank -= inverted;
        ranks[j] += inverted;
      }
      ranks[i] = own_rank;
    }
    for (int lane = 0; lane < width; lane++) {
      char *out = l.out + (first + lane) * l.out_across * out_size;
      if (positions)
        for (int64_t i = 0; i < l.length; i++) bz_write_key(out, ranks[i][lane] * l.out_step, 4, i);
      else
        for (int64_t i = 0; i < l.length; i++)
          bz_write_key(out, ranks[i][lane] * l.out_step, KEY_BYTES, items[i][lane]);
    }
  }
}

/* Binary searches that advance together, so that their loads overlap. */
static void search(uint32_t *positions, const Haystack *h, Items values) {
  Keys wanted[SEARCHES_AT_ONCE / KEY_LANES], found[SEARCHES_AT_ONCE / KEY_LANES];
  int64_t vectors = bz_ceil_div(values.count, KEY_LANES), step = h->step;
  for (int64_t v = 0; v < vectors; v++) wanted[v] = keys_at(values, v * KEY_LANES), found[v] = (Keys){0};
  /* Each answer is one of the `choices` positions from `found` on. */
  for (int64_t choices = (int64_t)h->sorted.count + 1; choices > 1; choices -= choices / 2) {
    const char *probed = h->sorted.data + (choices / 2 - 1) * step * KEY_BYTES;
    for (int64_t v = 0; v < vectors; v++) {
      Keys x = keys_of(gather(probed, (const SignedKey *)&found[v], step), values.kind);
      found[v] += (h->after_equals ? x <= wanted[v] : x < wanted[v]) & (SignedKey)(choices / 2);
    }
  }
  for (int64_t v = 0; v < vectors; v++) store_words((char *)positions, v * KEY_LANES, values.count, found[v]);
}

#define SORT_KERNELS                                                                                                \
  {                                                                                                                 \
    KEY_BYTES, KEY_LANES, NETWORK_KEYS, GREATEST_KEY, encode, fill, survey, trend, sort_few, top, pivot, partition, \
        filter, split, pack, unpack, find_tie, rank, search                                                         \
  }
