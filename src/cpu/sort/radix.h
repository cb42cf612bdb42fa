/* Stable sorting and selection by 32-bit keys, in linear time and without branches on the data. */
#pragma once

#include "base/common.h"

/* A key in the high half, and in the low half whatever goes with it. */
typedef uint64_t Keyed;

/* Items, and as much room again. */
typedef struct {
  Keyed *items, *spare;
  int64_t count;
} KeyedList;

static inline uint32_t bz_key_of(Keyed item) { return (uint32_t)(item >> 32); }

static inline KeyedList bz_keyed_part(KeyedList list, int64_t first, int64_t end) {
  return (KeyedList){list.items + first, list.spare + first, end - first};
}

/* Both give the same memory back, in which the items and the room may have changed places. */
KeyedList bz_sort_keyed(KeyedList list);
/* Puts the items whose key is the kth smallest where a sort would, with smaller ones before and larger ones after. */
KeyedList bz_select_keyed(KeyedList list, int64_t kth);

/* Moves the items of `list` to `home`, which is where either they or the room are. */
void bz_return_keyed(KeyedList list, Keyed *home);
