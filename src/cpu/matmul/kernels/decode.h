/* Conversion between float32 and every stored format. All methods can fall back on `decode`, so a format works once it
 * is decoded here. */
#pragma once

#include "cpu/matmul/kernels.h"
#include "cpu/simd/simd.h"

/* ---- Plain items ---- */

TEMPLATE int size_of(Dtype dtype) { return dtype == BZ_F32 ? 4 : 2; }

TEMPLATE float item_as(const char *from, Dtype dtype) {
  if (dtype == BZ_F32) return *(const float *)from;
  Halves h = {*(const uint16_t *)from};
  return load_as((const char *)&h, dtype)[0];
}

TEMPLATE void widen_as(float *to, const char *from, Dtype dtype, int64_t stride, int64_t count) {
  int64_t i = 0, size = size_of(dtype);
  for (; stride == size && i + LANES <= count; i += LANES) store(to + i, load_as(from + i * size, dtype));
  if (HAS_MASKS && stride == size && i < count) {
    Floats items = load_first(from + i * size, (count - i) * size);
    store_first(to + i, load_as((const char *)&items, dtype), (count - i) * 4);
    return;
  }
  for (; i < count; i++) to[i] = item_as(from + i * stride, dtype);
}

static void widen(float *to, const char *from, Dtype dtype, int64_t stride, int64_t count) {
  if (dtype == BZ_BF16)
    widen_as(to, from, BZ_BF16, stride, count);
  else if (dtype == BZ_F16)
    widen_as(to, from, BZ_F16, stride, count);
  else
    widen_as(to, from, BZ_F32, stride, count);
}

TEMPLATE void encode_as(char *to, Dtype dtype, const float *from, int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) store_as(to + i * size_of(dtype), load(from + i), dtype);
  for (; i < count; i++) bz_convert(to + i * size_of(dtype), dtype, from + i, BZ_F32);
}

static void encode(void *to, Dtype dtype, const float *from, int64_t count) {
  if (dtype == BZ_BF16)
    encode_as(to, BZ_BF16, from, count);
  else if (dtype == BZ_F16)
    encode_as(to, BZ_F16, from, count);
  else
    encode_as(to, BZ_F32, from, count);
}

/* ---- Codes ---- */

/* The values of codes that are small floats: E2M1 with 4 bits, or E4M3 with 8. */
TEMPLATE Floats from_minifloats(Words codes, int bits) {
  int fraction = bits == 4 ? 1 : 3;
  uint32_t bias = bits == 4 ? 1 : 7;
  Words magnitude = codes & ((1u << (bits - 1)) - 1), normal = (magnitude << (23 - fraction)) + ((127 - bias) << 23);
  Words subnormal = (Words)(to_floats(magnitude) * (bits == 4 ? 0x1p-1f : 0x1p-9f));
  return (Floats)(choose((Signed)magnitude < 1 << fraction, subnormal, normal) | codes >> (bits - 1) << 31);
}

enum { RUN = LANES > 8 ? LANES : 8 }; /* The fewest codes that fill whole bytes and whole vectors. */

#ifdef SIMD_AVX512
/* Codes `first` onwards of the run at `from`, one in each lane. A lane first takes the two bytes that hold its code. */
TEMPLATE Words load_codes(const char *from, int bits, int first) {
  if (bits == 8) return load_extended(from);
  __m512i all = bits == 4 ? _mm512_broadcastq_epi64(_mm_loadl_epi64((const void *)from))
                          : _mm512_broadcast_i32x4(_mm_maskz_loadu_epi8((__mmask16)((1 << 2 * bits) - 1), from));
  Words at = LANE_NUMBERS * (uint32_t)bits;
  return shuffle_bytes((Words)all, at / 8 * 0x0101 + 0x80800100) >> at % 8 & ((1u << bits) - 1);
}
#else
/* One word in the lower half of the lanes, and another in the upper. */
TEMPLATE Words splat_halves(uint32_t lower, uint32_t upper) {
#define HALF(i) (i) < LANES / 2 ? lower : upper
  return (Words){EACH_LANE(HALF)};
#undef HALF
}

TEMPLATE Words load_codes(const char *from, int bits, int first) {
  if (bits == 8) return load_extended(from + first);
  uint64_t all = 0; /* An odd size is put together in registers, since a copy of it would go through memory. */
  if (bits & (bits - 1))
    UNROLLED for (int i = 0; i < bits; i++) all |= (uint64_t)(uint8_t)from[i] << 8 * i;
  else
    memcpy(&all, from, (size_t)bits);
  all >>= first * bits;
  uint32_t low = (uint32_t)all, high = (uint32_t)(all >> LANES / 2 * bits), mask = (1u << bits) - 1;
  if (LANES * bits <= 32) return ((Words){0} + low) >> LANE_NUMBERS * (uint32_t)bits & mask;
  return splat_halves(low, high) >> LANE_NUMBERS % (LANES / 2) * (uint32_t)bits & mask;
}
#endif

TEMPLATE Floats from_scale_bytes(Words bytes, Coding coding) {
  if (coding == CODING_NVFP4) return from_minifloats(bytes, 8);
  return (Floats)choose((Signed)bytes == 0, (Words)splat(0x1p-127f), bytes << 23);
}

/* Scales `first` onwards, counted through all the rows. It may write on to the end of a vector. */
static void widen_scales(float *to, const Matrix *w, int64_t first, int64_t count) {
  if (w->format.coding == CODING_AFFINE) {
    widen(to, w->scales + first * size_of(w->dtype), w->dtype, size_of(w->dtype), count);
    return;
  }
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES)
    store(to + i, from_scale_bytes(load_extended(w->scales + first + i), w->format.coding));
  Words rest = {0};
  for (int lane = 0; i + lane < count; lane++) rest[lane] = (uint8_t)w->scales[first + i + lane];
  if (i < count) store(to + i, from_scale_bytes(rest, w->format.coding));
}

/* Widens the scales and any biases of the groups that one row of a patch touches. Gives that row's codes. */
TEMPLATE const char *widen_groups(float *scales, float *biases, const Matrix *w, Patch patch) {
  int shift = bz_group_shift(w);
  int64_t count = ((patch.column + patch.columns - 1) >> shift) + 1 - (patch.column >> shift);
  int64_t first = (patch.row * w->columns + patch.column) >> shift;
  widen_scales(scales, w, first, count);
  if (w->biases) widen(biases, w->biases + first * size_of(w->dtype), w->dtype, size_of(w->dtype), count);
  return w->data + patch.row * w->row_stride + patch.column / 8 * w->format.bits;
}

/* Decodes at most MOST_DECODED items of one row. */
TEMPLATE void decode_as(float *to, const Matrix *w, Patch patch, int bits, bool affine) {
  float scales[MOST_DECODED / SMALLEST_GROUP + 2 * LANES], biases[COUNT(scales)];
  const char *from = widen_groups(scales, biases, w, patch);
  int shift = bz_group_shift(w);
  int64_t first = patch.column >> shift;
  for (int64_t group = 0, i = 0; i < patch.columns; group++) {
    Floats scale = splat(scales[group]), bias = splat(affine ? biases[group] : 0);
    for (int64_t end = MIN(((first + group + 1) << shift) - patch.column, patch.columns); i < end;
         i += RUN, from += (ptrdiff_t)RUN / 8 * bits)
      UNROLLED for (int part = 0; part < RUN; part += LANES) {
        Words codes = load_codes(from, bits, part);
        store(to + i + part,
              affine ? multiply_add(to_floats(codes), scale, bias) : from_minifloats(codes, bits) * scale);
      }
  }
}

static void decode_piece(float *to, const Matrix *w, Patch patch) {
  switch (w->format.coding == CODING_AFFINE ? w->format.bits : -w->format.bits) {
  case 2: decode_as(to, w, patch, 2, true); break;
  case 3: decode_as(to, w, patch, 3, true); break;
  case 4: decode_as(to, w, patch, 4, true); break;
  case 5: decode_as(to, w, patch, 5, true); break;
  case 6: decode_as(to, w, patch, 6, true); break;
  case 8: decode_as(to, w, patch, 8, true); break;
  case -4: decode_as(to, w, patch, 4, false); break;
  default: decode_as(to, w, patch, 8, false); break;
  }
}

enum { ROWS_AHEAD = 4 };

/* A patch's rows are too short for the hardware prefetcher. */
static void prefetch_row(const Matrix *w, int64_t row, Patch patch) {
  int64_t bits = bz_is_quantized(w) ? w->format.bits : bz_has_adjacent_items(w) ? 8 * size_of(w->dtype) : 0;
  bz_prefetch_bytes(w->data + row * w->row_stride + patch.column * bits / 8, patch.columns * bits / 8);
}

static void decode(float *to, int64_t to_step, const Matrix *w, Patch patch) {
  for (int64_t row = patch.row; row < patch.row + patch.rows; row++, to += to_step) {
    if (row + ROWS_AHEAD < patch.row + patch.rows) prefetch_row(w, row + ROWS_AHEAD, patch);
    if (!bz_is_quantized(w))
      widen(to, bz_item_at(w, row, patch.column), w->dtype, w->column_stride, patch.columns);
    else
      for (int64_t i = 0; i < patch.columns; i += MOST_DECODED)
        decode_piece(to + i, w, (Patch){row, 1, patch.column + i, MIN(patch.columns - i, MOST_DECODED)});
  }
}

static void decode_exactly(double *to, const Matrix *w, Patch patch) {
  float items[MOST_DECODED], scales[MOST_DECODED / SMALLEST_GROUP + 2 * LANES], biases[COUNT(scales)] = {0};
  if (!bz_is_quantized(w)) {
    decode(items, 0, w, patch);
    for (int64_t i = 0; i < patch.columns; i++) to[i] = items[i];
    return;
  }
  int bits = w->format.bits, shift = bz_group_shift(w);
  const char *from = widen_groups(scales, biases, w, patch);
  for (int64_t i = 0; i < patch.columns; i += RUN, from += (ptrdiff_t)RUN / 8 * bits)
    for (int part = 0; part < RUN; part += LANES) {
      Words codes = load_codes(from, bits, part);
      store(items + i + part, w->biases ? to_floats(codes) : from_minifloats(codes, bits));
    }
  for (int64_t start = 0; start < patch.columns; start += SMALLEST_GROUP) {
    int64_t g = ((patch.column + start) >> shift) - (patch.column >> shift);
    for (int64_t i = start; i < start + SMALLEST_GROUP; i++) to[i] = (double)items[i] * scales[g] + biases[g];
  }
}
