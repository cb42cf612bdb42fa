/* The matmul kernels for AVX2 with FMA and F16C. */
#include "cpu/matmul/kernels.h"

#ifdef SIMD_AVX2
#include "cpu/matmul/kernels/int8_kernels.h"
#include "cpu/matmul/kernels/table.h"

TEMPLATE __m256i load_bytes(const void *from) { return _mm256_loadu_si256(from); }

TEMPLATE Words multiply_chunk(const char *chunk, const float *x, int first_limb, DotConfig m) {
  Words codes = load_words(chunk), low = codes & 0x0f0f0f0f, high = codes >> 4 & 0x0f0f0f0f, total = {0};
  if (m.encoding == AS_FP4) low = raised_e2m1(low), high = raised_e2m1(high);
  UNROLLED for (ptrdiff_t limb = first_limb; limb < m.limbs; limb++) {
    __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)low, load_bytes(x + limb * 2 * LANES)),
                                     _mm256_maddubs_epi16((__m256i)high, load_bytes(x + limb * 2 * LANES + LANES)));
    Words weighted = (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16((int16_t)(limb == 0   ? 1
                                                                                 : limb == 1 ? 128
                                                                                             : INT16_MIN)));
    total = limb == 2 ? total - weighted : total + weighted;
  }
  return total;
}

TEMPLATE void add_chunks(Floats *totals, DotPosition at, int first_limb, DotConfig m) {
  UNROLLED for (ptrdiff_t i = 0; i < AT_ONCE; i++) {
    totals[i] = multiply_add(to_floats(multiply_chunk(at.chunk + i * at.row_stride, at.x, first_limb, m)),
                             load_repeated(scales_of(at, i), m.words), totals[i]);
    __asm__ volatile("" : "+x"(totals[i]) : : "memory"); /* Or the compiler keeps all of x in registers, and spills. */
  }
}

TEMPLATE void step_int8(Floats *totals, DotPosition at, DotConfig m) {
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, at.chunk += chunk_bytes(m.encoding), at.x += NARROW_RUN) {
    if (m.limbs == 3 && *(const char *)(at.x + IS_SHORT))
      add_chunks(totals, at, 1, m);
    else
      add_chunks(totals, at, 0, m);
  }
}

/* Sums stay in 16 bits for `steps` steps of four columns, which is as long as they are sure to fit. */
TEMPLATE void int8_gemm_as(const CodeGemm *t, int steps) {
  const float *x = t->x;
  for (int64_t k = 0; k < t->depth; k += 4 * (int64_t)steps) {
    __m256i sums[MICRO_ROWS][2];
    UNROLLED for (ptrdiff_t step = 0; step < steps; step++, x += STRIP_LANES) {
      __m256i left = load_bytes(x), right = load_bytes(x + LANES);
      UNROLLED for (int i = 0; i < MICRO_ROWS; i++) {
        __m256i codes = (__m256i)_mm256_broadcast_ss((const float *)&t->w->codes[t->row + i][k + 4 * step]);
        __m256i a = _mm256_maddubs_epi16(codes, left);
        sums[i][0] = step ? _mm256_add_epi16(sums[i][0], a) : a;
        __m256i b = _mm256_maddubs_epi16(codes, right);
        sums[i][1] = step ? _mm256_add_epi16(sums[i][1], b) : b;
        __asm__("" : "+x"(sums[i][0]), "+x"(sums[i][1])); /* Or the compiler reorders the sums, and spills them. */
      }
    }
    int64_t group = k >> t->group_shift;
    UNROLLED for (int i = 0; i < MICRO_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++) {
      float *out = t->sums + i * t->sums_step + half * LANES;
      Floats total = to_floats((Words)_mm256_madd_epi16(sums[i][half], _mm256_set1_epi16(1)));
      store(out, multiply_add(total * load(t->x_scales + group * STRIP_LANES + half * LANES),
                              splat(t->w->scales[t->row + i][group]), load(out)));
    }
  }
}

static void int8_gemm(const CodeGemm *g) {
  CodeGemm own = *g;
  if (own.is_affine)
    int8_gemm_as(&own, 8);
  else
    int8_gemm_as(&own, 4);
}

static const Microkernel table[] = {
    NATIVE_ROWS,
    {&bz_decoding_dot_gemv, suits_int8, pack_int8, .rounds = true, .dots = int8_dots},
    {&bz_decoding_dot_gemv, suits_int22, pack_int22, .dots = int22_dots},
    {&bz_code_gemm, suits_int8, bz_pack_int8_for_gemm, .rounds = true,
     .codes = {1, WIDEST_CODE, unpack_int8, int8_gemm}},
    DECODING_ROWS(pack_floats, dots),
};
const MatmulKernels bz_matmul_avx2 = MATMUL_KERNELS(table, pack_floats, dots);
#endif
