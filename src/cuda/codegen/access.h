/* Vector loads and stores in PTX: a few neighbouring items, each in a register of its own. */
#pragma once

#include "cuda/codegen/ptx.h"

enum { WIDEST_VECTOR = 8 };

typedef struct {
  const char *space; /* "global" or "shared" */
  Reg address;       /* Of the first item, in 64 bits. For shared memory, an offset. */
  int itemsize, count;
  bool is_signed;
  bool is_bfloat; /* An item is the upper half of its register. Needs a `stride`, or a count of 1. */
  Reg stride;     /* If set, the items move one by one. Otherwise they are adjacent, and aligned as a whole. */
  Reg guard;      /* If set, a predicate that the access needs. */
} VectorAccess;

/* Narrow items are extended to 32 bits. */
void ptx_load_vector(Ptx *p, const VectorAccess *access, Reg *items);
void ptx_store_vector(Ptx *p, const VectorAccess *access, const Reg *items);

static inline Reg ptx_load_item(Ptx *p, Reg address, Dtype dtype) {
  Reg item;
  ptx_load_vector(p, &(VectorAccess){"global", address, bz_itemsize(dtype), 1, .is_signed = bz_is_signed(dtype)},
                  &item);
  return item;
}

static inline void ptx_store_item(Ptx *p, Reg address, int itemsize, Reg item) {
  ptx_store_vector(p, &(VectorAccess){"global", address, itemsize, .count = 1}, &item);
}
