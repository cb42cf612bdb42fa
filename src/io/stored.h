/* Arrays as a file stores them: validating what a header says about them, and reading them. */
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
} StoredArray;

/* Appends an axis. Refuses the source if there are too many, or if the array would be too large. */
bool bz_add_stored_axis(Scope *s, const Source *source, StoredArray *stored, uint64_t extent);
void bz_reverse_stored_axes(StoredArray *stored);
static inline uint64_t bz_dense_bytes(const StoredArray *stored) {
  return (uint64_t)bz_product(bz_ints(&stored->shape)) * (uint64_t)bz_itemsize(stored->dtype);
}

/* Refuses the source unless each array lies within it, and no two overlap. Gives the bytes that they cover. */
uint64_t bz_check_stored(Scope *s, const Source *source, const StoredArray *list, int count);

/* A file may hold any byte for a bool, but kernels rely on 0 and 1. */
static inline void bz_normalize_bools(char *data, int64_t count) {
  for (int64_t i = 0; i < count; i++) data[i] = (char)(data[i] != 0);
}

/* Both read straight into the array's buffer: bz_read_stored at once, and bz_load_stored when the array is
 * evaluated. */
Node *bz_read_stored(Scope *s, const Source *source, const StoredArray *stored);
Node *bz_load_stored(Scope *s, Source *source, const StoredArray *stored);

/* Divides `count` items into runs of about a megabyte, and calls `read` for each. A file's runs are read on several
 * threads. */
typedef void ReadRun(Scope *s, const void *context, int64_t first, int64_t count);
void bz_read_in_runs(Scope *s, const Source *source, int64_t count, int item_bytes, ReadRun *read, const void *context);
