/* Packing: a factor is copied, and widened, into the order in which a tile reads it. */
#include "cpu/gemm.h"

#include <string.h>

static inline void widen(char *to, const char *from, Dtype dtype) {
  if (dtype == BZ_F16)
    *(float *)to = bz_half_to_float(*(const uint16_t *)from);
  else if (dtype == BZ_BF16)
    *(uint32_t *)to = (uint32_t) * (const uint16_t *)from << 16;
  else
    memcpy(to, from, dtype == BZ_F32 ? 4 : 8);
}

/* Always inlined with constants, so that the inner loop unrolls or becomes a vector copy. */
static inline __attribute__((always_inline)) void pack_as(char *restrict to, int width, Matrix from, Dtype dtype,
                                                          int64_t count, int64_t depth) {
  int64_t size = dtype == BZ_F64 ? 8 : 4, from_size = dtype == BZ_F16 || dtype == BZ_BF16 ? 2 : size;
  for (int64_t k = 0; k < depth; k++) {
    const char *column = from.data + k * from.column_step * from_size;
    if (from.row_step == 1 && size == from_size)
      memcpy(to + k * width * size, column, (size_t)(count * size));
    else
#pragma GCC unroll 16
      for (int64_t i = 0; i < count; i++)
        widen(to + (k * width + i) * size, column + i * from.row_step * from_size, dtype);
  }
}

void bz_pack(char *to, int width, Matrix from, Dtype dtype, int64_t count, int64_t depth) {
  if (count < width) memset(to, 0, (size_t)(width * depth * bz_itemsize(bz_wide(dtype))));
  if (dtype == BZ_F32 && count == TILE_ROWS)
    pack_as(to, width, from, BZ_F32, TILE_ROWS, depth);
  else if (dtype == BZ_F32 && count == 16)
    pack_as(to, width, from, BZ_F32, 16, depth);
  else if (dtype == BZ_F32)
    pack_as(to, width, from, BZ_F32, count, depth);
  else if (dtype == BZ_F64)
    pack_as(to, width, from, BZ_F64, count, depth);
  else if (dtype == BZ_BF16)
    pack_as(to, width, from, BZ_BF16, count, depth);
  else
    pack_as(to, width, from, BZ_F16, count, depth);
}
