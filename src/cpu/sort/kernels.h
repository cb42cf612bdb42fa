/* The vector loops of sorting, selection and searching. They work on keys: signed integers as wide as the items, and in
 * the same order. 0 and -0 have one key, and every NaN has the greatest. */
#pragma once

#include "base/settings.h"
#include "cpu/lines.h"
#include "cpu/simd/isa.h"

#include <string.h>

enum {
  LONGEST_RANKED = 32,   /* The longest line that `rank` accepts. */
  WIDEST_VECTOR = 64,    /* In bytes. */
  SEARCHES_AT_ONCE = 64, /* The most values that `search` accepts. */
};

/* Adjacent items of a dtype of some kind. Keys are items of KIND_SIGNED. At 16 bytes, this is passed in registers. */
typedef struct {
  const char *data;
  int count;
  DtypeKind kind;
} Items;

/* The keys from `low` to `high`, both included. */
typedef struct {
  int64_t low, high;
} KeyRange;

typedef struct {
  KeyRange range;
  int64_t varying; /* The bits in which some keys differ. */
} Survey;

/* How many keys are below a range, and how many are inside it. */
typedef struct {
  int64_t below, inside;
} Tally;

/* The floats whose keys do not give back their bits. A kernel that meets one adds it to a set, `losses`. */
enum { LOST_ZERO = 1, LOST_NAN = 2 };

typedef enum { UNORDERED, ASCENDING, DESCENDING } Trend;

/* A kernel that takes a `usual_side` is quick on vectors whose items all go there. EQUAL means that there is none. */
enum { BELOW, EQUAL, ABOVE, SIDES };

/* Sends each item to the side of `key` on which it belongs, keeping their order. */
typedef struct {
  int64_t key;
  char *to[SIDES]; /* Null drops that side's items. */
  bool positions;  /* Writes each item's position as a uint32, in place of its value. */
  int64_t first_position;
  int usual_side;
} Split;

/* A key and a position in one integer: (key - low) >> dropped << position_bits | position. */
typedef struct {
  int64_t low;
  int dropped, position_bits;
} Packing;

typedef struct {
  Items sorted;
  int64_t step; /* From one sorted item to the next, in items. */
  bool after_equals;
} Haystack;

/* For keys of one size. Only `filter` touches memory beyond that of the items and their results. */
typedef struct {
  int64_t size, lanes;
  int network_keys; /* The most that `sort_few` accepts. */
  int64_t greatest;

  /* `keys` may be the items' own memory. */
  void (*encode)(char *keys, Items items);
  /* Writes `count` copies of the item of that kind that has the key. */
  void (*fill)(char *to, int64_t count, int64_t key, DtypeKind kind);
  Survey (*survey)(Items items);
  Trend (*trend)(Items items);

  /* Sorts by a network, and writes the items of `kind` that have the keys. `to` may be the items' own memory. */
  void (*sort_few)(char *to, DtypeKind kind, Items items, int *losses);
  /* Writes the `count` greatest items in order, which are at most MOST_TOP and not complex. False if one is a zero or a
   * NaN, whose bits its key may not give back. */
  bool (*top)(char *to, Items items, int count);
  /* The next two need more than network_keys items. A pivot is the median key of a sample. */
  int64_t (*pivot)(Items items);
  /* Writes the keys, with those below the pivot first, and gives their number. */
  int64_t (*partition)(char *to, Items items, int64_t pivot, int *losses);

  /* Writes the keys inside the range, unless `to` is null. It may overwrite as many whole vectors as the items fill. */
  Tally (*filter)(char *to, Items items, KeyRange range, int usual_side);
  void (*split)(Items items, const Split *split);

  /* Packs items into integers of `size` bytes. */
  void (*pack)(char *to, int size, Items items, int64_t first_position, Packing packing);
  void (*unpack)(uint32_t *positions, const char *packed, int64_t count, int position_bits);
  /* The first of two neighbours that differ only in their positions, or `count`. */
  int64_t (*find_tie)(const char *packed, int64_t count, int position_bits);

  /* Sorts short lines of any layout. The sort is stable. */
  void (*rank)(const Line *lines, DtypeKind kind, bool positions);
  void (*search)(uint32_t *positions, const Haystack *haystack, Items values);
} SortKernels;

extern const SortKernels bz_sort32_portable, bz_sort32_avx2, bz_sort32_avx512, bz_sort32_neon;
extern const SortKernels bz_sort64_portable, bz_sort64_avx2, bz_sort64_avx512, bz_sort64_neon;

static inline const SortKernels *bz_sort_kernels(Isa isa, int size) {
  return size == 4 ? BY_ISA(isa, &bz_sort32_portable, &bz_sort32_avx2, &bz_sort32_avx512, &bz_sort32_neon)
                   : BY_ISA(isa, &bz_sort64_portable, &bz_sort64_avx2, &bz_sort64_avx512, &bz_sort64_neon);
}

static inline int64_t bz_read_key(const char *keys, int64_t i, int size) {
  int64_t wide;
  if (size == 4) return ((const int32_t *)keys)[i];
  memcpy(&wide, keys + 8 * i, 8); /* A complex number is aligned only as its parts are. */
  return wide;
}

static inline void bz_write_key(char *keys, int64_t i, int size, int64_t key) {
  if (size == 4)
    ((int32_t *)keys)[i] = (int32_t)key;
  else
    memcpy(keys + 8 * i, &key, 8);
}
