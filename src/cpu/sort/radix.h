/* Stable sorting and selection by 32-bit keys, in linear time and without branches on the data. */
#pragma once

#include "base/common.h"

/* A key in the high half, and a payload in the low half. */
typedef uint64_t Keyed;

/* Items, and scratch memory of the same size. */
typedef struct {
  Keyed *items, *scratch;
  int64_t count;
} KeyedList;

static inline uint32_t bz_key_of(Keyed item) { return (uint32_t)(item >> 32); }

static inline KeyedList bz_keyed_part(KeyedList list, int64_t first, int64_t end) {
  return (KeyedList){list.items + first, list.scratch + first, end - first};
}

/* Sorting and selection return the list with the result in `items`, which may have been swapped with `scratch`. */
KeyedList bz_sort_keyed(KeyedList list);
/* Puts the items whose key is the kth smallest where a sort would, with smaller ones before and larger ones after. */
KeyedList bz_select_keyed(KeyedList list, int64_t kth);

/* Makes sure that the items are at `home`, which is either list.items or list.scratch. */
void bz_return_keyed(KeyedList list, Keyed *home);
