/* The row kernels for AVX2 with FMA and F16C. */
#include "cpu/matmul/rows.h"

#ifdef __x86_64__
#define SIMD_AVX2
#include "cpu/attention/softmax_kernels.h"
#include "cpu/matmul/dot_kernels.h"
#include "cpu/matmul/range_kernels.h"
#include "cpu/matmul/sum_kernels.h"

/* Products of bytes are added in pairs that saturate at 16 bits. */
enum { WIDEST_CODES = 4, STRIP = 2 * LANES };

TEMPLATE __m256i load_bytes(const void *from) { return _mm256_loadu_si256(from); }

TEMPLATE Words multiply_chunk(const char *chunk, const float *x, int first_digit, Method m) {
  Words codes = load_words(chunk), low = codes & 0x0f0f0f0f, high = codes >> 4 & 0x0f0f0f0f, total = {0};
  if (m.reading == AS_FP4) low = raised_e2m1(low), high = raised_e2m1(high);
  UNROLLED for (ptrdiff_t digit = first_digit; digit < (int)m.digits; digit++) {
    __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)low, load_bytes(x + digit * 2 * LANES)),
                                     _mm256_maddubs_epi16((__m256i)high, load_bytes(x + digit * 2 * LANES + LANES)));
    Words weighted = (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16((int16_t)(digit == 0   ? 1
                                                                                 : digit == 1 ? 128
                                                                                              : INT16_MIN)));
    total = digit == 2 ? total - weighted : total + weighted;
  }
  return total;
}

TEMPLATE void add_chunks(Floats *totals, Progress at, int first_digit, Method m) {
  UNROLLED for (ptrdiff_t i = 0; i < AT_ONCE; i++) {
    totals[i] = multiply_add(to_floats(multiply_chunk(at.chunk + i * at.row_bytes, at.x, first_digit, m)),
                             load_repeated(scales_of(at, i), m.words), totals[i]);
    __asm__ volatile("" : "+x"(totals[i]) : : "memory"); /* Or the compiler keeps all of x in registers, and spills. */
  }
}

TEMPLATE void step_in_bytes(Floats *totals, Progress at, Method m) {
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, at.chunk += chunk_bytes(m.reading), at.x += DIGIT_RUN) {
    if (m.digits == THREE_BYTES && *(const char *)(at.x + IS_SHORT))
      add_chunks(totals, at, 1, m);
    else
      add_chunks(totals, at, 0, m);
  }
}

TEMPLATE Words load_nibbles(const char *from) {
  Words pairs = (Words)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from));
  return (pairs | pairs << 4) & 0x0f0f0f0f;
}

#include "cpu/matmul/byte_kernels.h"

/* Sums stay in 16 bits for `steps` steps of four columns, which is as long as they are sure to fit. */
TEMPLATE void multiply_tile_as(const CodeTile *t, int steps) {
  const float *x = t->codes;
  for (int64_t k = 0; k < t->depth; k += 4 * (int64_t)steps) {
    __m256i sums[TILE_ROWS][2];
    UNROLLED for (ptrdiff_t step = 0; step < steps; step++, x += STRIP) {
      __m256i left = load_bytes(x), right = load_bytes(x + LANES);
      UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        __m256i codes = (__m256i)_mm256_broadcast_ss((const float *)&t->weights->codes[t->row + i][k + 4 * step]);
        __m256i a = _mm256_maddubs_epi16(codes, left);
        sums[i][0] = step ? _mm256_add_epi16(sums[i][0], a) : a;
        __m256i b = _mm256_maddubs_epi16(codes, right);
        sums[i][1] = step ? _mm256_add_epi16(sums[i][1], b) : b;
        __asm__("" : "+x"(sums[i][0]), "+x"(sums[i][1])); /* Or the compiler reorders the sums, and spills them. */
      }
    }
    int64_t group = k >> t->group_shift;
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++) {
      float *out = t->sums + i * t->sums_step + half * LANES;
      Floats total = to_floats((Words)_mm256_madd_epi16(sums[i][half], _mm256_set1_epi16(1)));
      store(out, multiply_add(total * load(t->units + group * STRIP + half * LANES),
                              splat(t->weights->scales[t->row + i][group]), load(out)));
    }
  }
}

static void multiply_tile(CodeTile t, const Rows *w) {
  if (w->biases)
    multiply_tile_as(&t, 8);
  else
    multiply_tile_as(&t, 4);
}

static const CodeKernels in_digits = {
    {arrange_digits, byte_dots}, 1, bz_round_to_bytes, WIDEST_CODES, unpack, multiply_tile};

const RowKernels bz_row_kernels_avx2 = {
    decode,   encode,   prescale,   rescale,      bound_terms,        decode_exactly,         {arrange, dots},
    add_rows, has_junk, apply_mask, exponentiate, exponentiate_strip, .in_digits = &in_digits};
#endif
