/* Loads and stores of a pack: a few neighbouring items, each in a register of its own. */
#pragma once

#include "cuda/codegen/ptx.h"

enum { WIDEST_PACK = 8 };

typedef struct {
  const char *space; /* "global" or "shared" */
  Reg address;       /* Of the first, in 64 bits. For shared memory, an offset. */
  int itemsize, count;
  bool is_signed;
  bool is_bfloat; /* An item is the upper half of its register. Such a pack must not be whole. */
  Reg stride;     /* If this exists, they are moved one by one. Otherwise they are adjacent, and aligned as a whole. */
  Reg guard;      /* If this exists, they are stored only where it holds. */
} Pack;

/* Narrow items are extended to 32 bits. */
void ptx_load_pack(Ptx *p, const Pack *pack, Reg *items);
void ptx_store_pack(Ptx *p, const Pack *pack, const Reg *items);

static inline Reg ptx_load_item(Ptx *p, Reg address, Dtype dtype) {
  Reg item;
  ptx_load_pack(p, &(Pack){"global", address, bz_itemsize(dtype), 1, .is_signed = bz_is_signed(dtype)}, &item);
  return item;
}

static inline void ptx_store_item(Ptx *p, Reg address, int itemsize, Reg item) {
  ptx_store_pack(p, &(Pack){"global", address, itemsize, .count = 1}, &item);
}
