/* Scratch files, and streams in memory. Everything returned belongs to the pool. */
#pragma once

#include "arrays.h"

#include <sys/resource.h>

typedef struct {
  char *data;
  size_t size;
} Blob;

/* A string literal, which may hold zeros. */
#define BLOB(text) \
  { (char *)(text), sizeof(text) - 1 }

Blob blob_join(Blob a, Blob b);
bool blobs_equal(Blob a, Blob b);

/* A path in a folder that the process removes when it exits. */
const char *scratch(const char *name);
int scratch_count(void);
/* Overwrites the scratch file in place, and gives its path. */
const char *put_file(const char *name, Blob contents);
Blob file_contents(const char *path);
/* Saves the scratch file as npy, and gives its path. */
const char *saved(const char *name, mlx_array x);
/* Gives the old limit. */
rlim_t set_limit(int resource, rlim_t value);

typedef struct {
  char data[4096];
  size_t size, position;
  size_t limit; /* Reading or writing beyond this fails. */
  bool failed;
  int reads_at_offsets, frees;
} Memory;

extern const mlx_io_vtable memory_calls;
