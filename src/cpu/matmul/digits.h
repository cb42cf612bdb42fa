/* Vectors in a form for the integer units, which multiply four bytes where the float units multiply one float.
 *
 * Each group of a vector becomes integers times a unit of its own. With Digits of three bytes they have 22 bits, and
 * the unit is a power of two. So a half type loses nothing but what lies below the rounding of a float32 sum. Such an
 * integer is first + 128 second + 32768 third, since AVX2's 16-bit factors go no further. */
#pragma once

#include "cpu/matmul/rows.h"

/* A vector is whole runs. A chunk is `runs` of those, or fewer at the end, and keeps its place. For each digit it has
 * the bytes that meet the low codes, and then those for the high. If it is one run a flag follows, at float IS_SHORT,
 * when the first of three digits is 0 throughout: items of 8 bits often need no more than the others. */
enum { DIGIT_RUN = 64, IS_SHORT = 3 * DIGIT_RUN / 4 };
void bz_arrange_digits(float *to, float *from, const Rows *w, int runs);

/* See CodeKernels for a record. */
void bz_round_to_bytes(float *record, float *from, const Rows *w);

/* E2M1 codes meet digits doubled, and raised by this much, so that none is negative. */
enum { FP4_OFFSET = 12 };
