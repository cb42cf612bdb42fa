/* The kernels that convert between float32 and the ways in which rows are stored. */
#pragma once

#include "cpu/matmul/rows.h"
#include "cpu/simd/simd.h"

/* ---- Plain items ---- */

TEMPLATE int size_of(Dtype dtype) { return dtype == BZ_F32 ? 4 : 2; }

TEMPLATE float item_as(const char *from, Dtype dtype) {
  if (dtype == BZ_F32) return *(const float *)from;
  Halves h = {*(const uint16_t *)from};
  return load_as((const char *)&h, dtype)[0];
}

TEMPLATE void widen_as(float *to, const char *from, Dtype dtype, int64_t step, int64_t count) {
  int64_t i = 0;
  for (; step == 1 && i + LANES <= count; i += LANES) store(to + i, load_as(from + i * size_of(dtype), dtype));
#ifdef SIMD_AVX512
  if (step == 1 && i < count) {
    __mmask16 rest = (__mmask16)((1 << (count - i)) - 1);
    __m512i items = _mm512_maskz_loadu_epi16((1u << (count - i) * size_of(dtype) / 2) - 1, from + i * size_of(dtype));
    _mm512_mask_storeu_ps(to + i, rest, load_as((const char *)&items, dtype));
    return;
  }
#endif
  for (; i < count; i++) to[i] = item_as(from + i * step * size_of(dtype), dtype);
}

static void widen(float *to, const char *from, Dtype dtype, int64_t step, int64_t count) {
  if (dtype == BZ_BF16)
    widen_as(to, from, BZ_BF16, step, count);
  else if (dtype == BZ_F16)
    widen_as(to, from, BZ_F16, step, count);
  else
    widen_as(to, from, BZ_F32, step, count);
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

/* E2M1 or E4M3. */
TEMPLATE Floats from_minifloats(Words codes, int bits) {
  int fraction = bits == 4 ? 1 : 3;
  uint32_t bias = bits == 4 ? 1 : 7;
  Words magnitude = codes & ((1u << (bits - 1)) - 1), normal = (magnitude << (23 - fraction)) + ((127 - bias) << 23);
  Words subnormal = (Words)(to_floats(magnitude) * (bits == 4 ? 0x1p-1f : 0x1p-9f));
  return (Floats)(choose((Signed)magnitude < 1 << fraction, subnormal, normal) | codes >> (bits - 1) << 31);
}

enum { RUN = LANES > 8 ? LANES : 8 }; /* So many codes take whole bytes, and fill whole vectors. */

#ifdef SIMD_AVX512
/* Each lane takes the two bytes that hold its code. */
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

/* Codes `first` onwards, of the run at `from`. */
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
static void widen_scales(float *to, const Rows *w, int64_t first, int64_t count) {
  if (w->format.coding == CODING_AFFINE) {
    widen(to, w->scales + first * size_of(w->dtype), w->dtype, 1, count);
    return;
  }
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES)
    store(to + i, from_scale_bytes(load_extended(w->scales + first + i), w->format.coding));
  Words rest = {0};
  for (int lane = 0; i + lane < count; lane++) rest[lane] = (uint8_t)w->scales[first + i + lane];
  if (i < count) store(to + i, from_scale_bytes(rest, w->format.coding));
}

static void widen_biases(float *to, const Rows *w, int64_t first, int64_t count) {
  if (w->biases) widen(to, w->biases + first * size_of(w->dtype), w->dtype, 1, count);
}

/* At most a PIECE of one row. */
TEMPLATE void decode_as(float *to, const Rows *w, Patch patch, int bits, bool affine) {
  float scales[PIECE / SMALLEST_GROUP + 2 * LANES], biases[COUNT(scales)];
  int shift = __builtin_ctz((unsigned)w->format.group);
  int64_t first = patch.column >> shift, count = ((patch.column + patch.columns - 1) >> shift) + 1 - first;
  widen_scales(scales, w, patch.row * (w->length >> shift) + first, count);
  widen_biases(biases, w, patch.row * (w->length >> shift) + first, count);
  const char *from = w->data + patch.row * w->row_bytes + patch.column / 8 * bits;
  for (int64_t group = 0, i = 0; group < count; group++) {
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

static void decode_piece(float *to, const Rows *w, Patch patch) {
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

/* A patch's rows are too short for the processor to see the next one coming. */
static void prefetch_row(const Rows *w, int64_t row, Patch patch) {
  int64_t bits = w->format.coding != CODING_PLAIN ? w->format.bits : w->step == 1 ? 8 * size_of(w->dtype) : 0;
  bz_prefetch_bytes(w->data + row * w->row_bytes + patch.column * bits / 8, patch.columns * bits / 8);
}

static void decode(float *to, int64_t to_step, const Rows *w, Patch patch) {
  for (int64_t row = patch.row; row < patch.row + patch.rows; row++, to += to_step) {
    if (row + ROWS_AHEAD < patch.row + patch.rows) prefetch_row(w, row + ROWS_AHEAD, patch);
    if (w->format.coding == CODING_PLAIN)
      widen(to, w->data + row * w->row_bytes + patch.column * w->step * size_of(w->dtype), w->dtype, w->step,
            patch.columns);
    else
      for (int64_t i = 0; i < patch.columns; i += PIECE)
        decode_piece(to + i, w, (Patch){row, 1, patch.column + i, MIN(patch.columns - i, PIECE)});
  }
}

/* Fills in the scales and any biases of row i, and gives its codes. Beyond the patch, its last row is repeated. */
TEMPLATE const char *unpack_groups(Unpacked *to, int64_t i, const Rows *w, Patch patch) {
  int shift = __builtin_ctz((unsigned)w->format.group);
  int64_t row = patch.row + MIN(i, patch.rows - 1), first = (row * w->length + patch.column) >> shift;
  if (i + ROWS_AHEAD < patch.rows) prefetch_row(w, row + ROWS_AHEAD, patch);
  int64_t later = (row + 8) * bz_scale_bytes(w) + (patch.column >> shift) * (w->biases ? size_of(w->dtype) : 1);
  __builtin_prefetch(w->scales + later);
  if (w->biases) __builtin_prefetch(w->biases + later);
  widen_scales(to->scales[i], w, first, patch.columns >> shift);
  widen_biases(to->biases[i], w, first, patch.columns >> shift);
  return w->data + row * w->row_bytes + patch.column * w->format.bits / 8;
}
