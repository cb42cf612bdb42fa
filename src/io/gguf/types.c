/* GGUF's types, and the layout of each quantized block. To read a new quantized type, write its function and add a row
 * to the table at the end. */
#include "io/gguf/gguf.h"

#include <math.h>

Dtype bz_gguf_value_dtype(uint32_t type) {
  static const Dtype dtypes[GGUF_VALUE_TYPES] = {BZ_U8,  BZ_I8,  BZ_U16,  BZ_I16,         BZ_U32,
                                                 BZ_I32, BZ_F32, BZ_BOOL, BZ_DTYPE_COUNT, BZ_DTYPE_COUNT,
                                                 BZ_U64, BZ_I64, BZ_F64};
  return type < GGUF_VALUE_TYPES ? dtypes[type] : BZ_DTYPE_COUNT;
}

int64_t bz_gguf_alignment(Entries metadata) {
  for (int i = 0; i < metadata.n; i++) {
    if (!bz_text_is(metadata.v[i].name, "general.alignment")) continue;
    const Node *x = metadata.v[i].array;
    int64_t alignment = x && x->dtype == BZ_U32 && x->rank == 0 ? bz_read_int(x->data, BZ_U32) : 0;
    return alignment & (alignment - 1) || alignment > GGUF_LARGEST_ALIGNMENT ? 0 : alignment;
  }
  return GGUF_DEFAULT_ALIGNMENT;
}

/* ---- The parts of blocks ---- */

static uint16_t bits_at(const uint8_t *bytes) { return (uint16_t)(bytes[0] | bytes[1] << 8); }
static float half_at(const uint8_t *bytes) { return bz_half_to_float(bits_at(bytes)); }

static inline void fill(int16_t *codes, int count, int value) {
  for (int i = 0; i < count; i++) codes[i] = (int16_t)value;
}

/* Adds a field of `bits` to each code, from bit `place` up. Each run of `width` bytes holds the next `width` fields in
 * its lowest bits, the `width` after those in the bits above, and so on. */
static inline void add_fields(int16_t *restrict codes, int count, const uint8_t *restrict bytes, int bits, int width,
                              int place) {
  for (const int16_t *end = codes + count; codes < end; bytes += width)
    for (int shift = 0; shift < 8; shift += bits, codes += width)
      for (int i = 0; i < width; i++) codes[i] += (bytes[i] >> shift & ((1 << bits) - 1)) << place;
}

/* As add_fields, but first sets every code to `base`. */
static inline void set_fields(int16_t *codes, int count, const uint8_t *bytes, int bits, int width, int base) {
  fill(codes, count, base);
  add_fields(codes, count, bytes, bits, width, 0);
}

static void look_up(int16_t *codes, int count, const int8_t table[16]) {
  for (int i = 0; i < count; i++) codes[i] = (int16_t)table[codes[i]];
}

/* Signed scales of 6 bits, whose low 4 and high 2 lie apart. */
static inline void split_scales(Block *b, int count, float unit, const uint8_t *low, int low_width, const uint8_t *high,
                                int high_width) {
  int16_t scales[COUNT(b->scales)];
  set_fields(scales, count, low, 4, low_width, -32);
  add_fields(scales, count, high, 2, high_width, 4);
  for (int g = 0; g < count; g++) b->scales[g] = unit * scales[g];
}

/* Reads a float16 multiplier for the scales and one for the minima, then 8 of each, packed in 6 bits. */
static void scales_and_minima(Block *b, const uint8_t *bytes) {
  float scale = half_at(bytes), minimum = half_at(bytes + 2);
  const uint8_t *packed = bytes + 4;
  for (int g = 0; g < 4; g++) {
    b->scales[g] = scale * (packed[g] & 63);
    b->minima[g] = minimum * (packed[g + 4] & 63);
    b->scales[g + 4] = scale * ((packed[g + 8] & 15) | (packed[g] >> 6) << 4);
    b->minima[g + 4] = minimum * (packed[g + 8] >> 4 | (packed[g + 4] >> 6) << 4);
  }
}

/* ---- Blocks of 32 that are affine groups ---- */

/* In the file, codes i and i + 16 share a byte. In MLX's layout, neighbours do. */
static void pair_neighbours(const uint8_t *restrict from, uint8_t *restrict to) {
  uint16_t pairs[8];
  memcpy(pairs, from, sizeof pairs);
  for (int i = 0; i < 8; i++) to[i] = (uint8_t)((pairs[i] & 15) | (pairs[i] >> 4 & 0xf0));
  for (int i = 0; i < 8; i++) to[8 + i] = (uint8_t)((pairs[i] >> 4 & 15) | (pairs[i] >> 8 & 0xf0));
}

/* The bias that makes code 2^power stand for 0. For most scales, only the sign and the exponent change. */
static uint16_t centring_bias(uint16_t scale, int power) {
  int exponent = scale >> 10 & 31;
  if (exponent > 0 && exponent + power < 31) return (uint16_t)((scale ^ 0x8000) + (power << 10));
  return bz_float_to_half(-(float)(1 << power) * bz_half_to_float(scale));
}

static Affine q4_0(const uint8_t *bytes, uint8_t *codes) {
  pair_neighbours(bytes + 2, codes);
  return (Affine){bits_at(bytes), centring_bias(bits_at(bytes), 3)};
}

static Affine q4_1(const uint8_t *bytes, uint8_t *codes) {
  pair_neighbours(bytes + 4, codes);
  return (Affine){bits_at(bytes), bits_at(bytes + 2)};
}

static Affine q8_0(const uint8_t *restrict bytes, uint8_t *restrict codes) {
  for (int i = 0; i < 32; i++) codes[i] = bytes[2 + i] ^ 128;
  return (Affine){bits_at(bytes), centring_bias(bits_at(bytes), 7)};
}

/* ---- Other blocks of 32 ---- */

static const int8_t nonlinear_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static void q5_0(const uint8_t *bytes, Block *b) {
  b->scales[0] = half_at(bytes);
  set_fields(b->codes, 32, bytes + 6, 4, 16, -16);
  add_fields(b->codes, 32, bytes + 2, 1, 1, 4);
}

static void q5_1(const uint8_t *bytes, Block *b) {
  b->scales[0] = half_at(bytes);
  b->minima[0] = -half_at(bytes + 2);
  set_fields(b->codes, 32, bytes + 8, 4, 16, 0);
  add_fields(b->codes, 32, bytes + 4, 1, 1, 4);
}

static void iq4_nl(const uint8_t *bytes, Block *b) {
  b->scales[0] = half_at(bytes);
  set_fields(b->codes, 32, bytes + 2, 4, 16, 0);
  look_up(b->codes, 32, nonlinear_levels);
}

static void mxfp4(const uint8_t *bytes, Block *b) {
  static const int8_t doubled_e2m1[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  b->scales[0] = ldexpf(0.5f, bytes[0] - 127);
  set_fields(b->codes, 32, bytes + 1, 4, 16, 0);
  look_up(b->codes, 32, doubled_e2m1);
}

/* ---- Blocks of 256 ---- */

static void q2_k(const uint8_t *bytes, Block *b) {
  float scale = half_at(bytes + 80), minimum = half_at(bytes + 82);
  for (int g = 0; g < 16; g++) {
    b->scales[g] = scale * (bytes[g] & 15);
    b->minima[g] = minimum * (bytes[g] >> 4);
  }
  set_fields(b->codes, 256, bytes + 16, 2, 32, 0);
}

static void q3_k(const uint8_t *bytes, Block *b) {
  split_scales(b, 16, half_at(bytes + 108), bytes + 96, 8, bytes + 104, 4);
  set_fields(b->codes, 256, bytes + 32, 2, 32, -4);
  add_fields(b->codes, 256, bytes, 1, 32, 2);
}

static void q4_k(const uint8_t *bytes, Block *b) {
  scales_and_minima(b, bytes);
  set_fields(b->codes, 256, bytes + 16, 4, 32, 0);
}

static void q5_k(const uint8_t *bytes, Block *b) {
  scales_and_minima(b, bytes);
  set_fields(b->codes, 256, bytes + 48, 4, 32, 0);
  add_fields(b->codes, 256, bytes + 16, 1, 32, 4);
}

static void q6_k(const uint8_t *bytes, Block *b) {
  float scale = half_at(bytes + 208);
  for (int g = 0; g < 16; g++) b->scales[g] = scale * (int8_t)bytes[192 + g];
  set_fields(b->codes, 256, bytes, 4, 64, -32);
  add_fields(b->codes, 256, bytes + 128, 2, 32, 4);
}

static void iq4_xs(const uint8_t *bytes, Block *b) {
  split_scales(b, 8, half_at(bytes), bytes + 4, 1, bytes + 2, 1);
  set_fields(b->codes, 256, bytes + 8, 4, 16, 0);
  look_up(b->codes, 256, nonlinear_levels);
}

static void tq2_0(const uint8_t *bytes, Block *b) {
  b->scales[0] = half_at(bytes + 64);
  set_fields(b->codes, 256, bytes, 2, 32, -1);
}

/* ---- The table ---- */

static const TensorType types[] = {
    {0, BZ_F32, .name = "F32"},
    {1, BZ_F16, .name = "F16"},
    {24, BZ_I8, .name = "I8"},
    {25, BZ_I16, .name = "I16"},
    {26, BZ_I32, .name = "I32"},
    {27, BZ_I64, .name = "I64"},
    {28, BZ_F64, .name = "F64"},
    {30, BZ_BF16, .name = "BF16"},
    {2, BZ_U32, "Q4_0", 32, 18, 32, .repack = q4_0, .bits = 4},
    {3, BZ_U32, "Q4_1", 32, 20, 32, .repack = q4_1, .bits = 4},
    {8, BZ_U32, "Q8_0", 32, 34, 32, .repack = q8_0, .bits = 8},
    {6, BZ_F16, "Q5_0", 32, 22, 32, .unpack = q5_0},
    {7, BZ_F16, "Q5_1", 32, 24, 32, .unpack = q5_1},
    {10, BZ_F16, "Q2_K", 256, 84, 16, .unpack = q2_k},
    {11, BZ_F16, "Q3_K", 256, 110, 16, .unpack = q3_k},
    {12, BZ_F16, "Q4_K", 256, 144, 32, .unpack = q4_k},
    {13, BZ_F16, "Q5_K", 256, 176, 32, .unpack = q5_k},
    {14, BZ_F16, "Q6_K", 256, 210, 16, .unpack = q6_k},
    {20, BZ_F16, "IQ4_NL", 32, 18, 32, .unpack = iq4_nl},
    {23, BZ_F16, "IQ4_XS", 256, 136, 32, .unpack = iq4_xs},
    {35, BZ_F16, "TQ2_0", 256, 66, 256, .unpack = tq2_0},
    {39, BZ_F16, "MXFP4", 32, 17, 32, .unpack = mxfp4},
};

const TensorType *bz_gguf_type(uint32_t id) {
  for (size_t i = 0; i < COUNT(types); i++)
    if (types[i].id == id) return &types[i];
  return NULL;
}

const TensorType *bz_gguf_type_for(Dtype dtype) {
  for (size_t i = 0; i < COUNT(types); i++)
    if (types[i].dtype == dtype && !types[i].block_bytes) return &types[i];
  return NULL;
}
