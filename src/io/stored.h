/* Arrays as they lie in a source: checking what a header says of them, and reading them. */
#pragma once

#include "io/formats.h"

/* More than any file holds, and small enough that a count of bytes cannot overflow. */
static const uint64_t bz_most_stored_elements = (uint64_t)1 << 48;

typedef struct {
  const char *what; /* For messages: "tensor 'a'". */
  Dtype dtype;
  Shape shape;
  bool big_endian;
  uint64_t offset, size; /* In bytes. */
} Stored;

/* Appends an axis. Refuses the source if there are too many, or if the array would be too large. */
bool bz_add_stored_axis(Scope *s, const Source *source, Stored *stored, uint64_t extent);
void bz_reverse_stored_axes(Stored *stored);
static inline uint64_t bz_dense_bytes(const Stored *stored) {
  return (uint64_t)bz_product(bz_ints(&stored->shape)) * (uint64_t)bz_itemsize(stored->dtype);
}

/* Refuses the source unless each array lies within it, and no two overlap. Gives the bytes that they cover. */
uint64_t bz_check_stored(Scope *s, const Source *source, const Stored *list, int count);

/* A file may hold any byte, and kernels rely on 0 and 1. */
static inline void bz_normalize_bools(char *data, int64_t count) {
  for (int64_t i = 0; i < count; i++) data[i] = (char)(data[i] != 0);
}

/* Both read straight into the array's buffer: the first at once, and the second when it is evaluated. */
Node *bz_read_stored(Scope *s, const Source *source, const Stored *stored);
Node *bz_load_stored(Scope *s, Source *source, const Stored *stored);

/* Calls `read` for runs of `count` items, each run about a megabyte long. A file's are read on several threads. */
typedef void ReadRun(Scope *s, const void *context, int64_t first, int64_t count);
void bz_read_in_runs(Scope *s, const Source *source, int64_t count, int item_bytes, ReadRun *read, const void *context);
