/* Products of codes with activations that have been made integers. x86 multiplies four bytes in the time of one float.
 *
 * Each group of x becomes integers times a scale of its own. An integer has one limb of 8 bits if the user allows
 * rounding. Otherwise it has three limbs, with 22 bits in all (int22), and the scale is a power of two, so a half type
 * loses only what lies below the rounding of a float32 sum. Its value is first + 128 second + 32768 third, since AVX2's
 * 16-bit factors go no further. */
#pragma once

#include "cpu/matmul/method.h"

/* For dot products, x is packed in chunks of `runs` times NARROW_RUN items, or fewer at the end. For
 * each limb, a chunk has the bytes that meet the low 4-bit codes, and then those for the high. A chunk of one run also
 * has a flag, at float IS_SHORT, which says that its first limb is 0 throughout, as it often is for bfloat16. */
enum { IS_SHORT = 3 * NARROW_RUN / 4 };
void bz_pack_int8_for_dots(float *to, float *x, const Matrix *w, int limbs, int runs);
PackRowFn bz_pack_int8_for_gemm;
