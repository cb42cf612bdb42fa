/* What the two methods of a linear product share. */
#pragma once

#include "cpu/matmul/linear.h"

#include <stdatomic.h>

/* In floats: a method's copy of the inputs, and the scratch memory of each thread, which follows it. */
typedef struct {
  int64_t inputs, scratch_each;
} Room;

/* The form in which the inputs meet the weights. Without kernels, they do so as floats. */
typedef struct {
  const CodeKernels *kernels;
  Digits digits;
} Form;

Room bz_room_for_few(const Linear *l);
Room bz_room_for_many(const Linear *l);
/* A few rows take dot products with transposed weights, and otherwise add up the weights' rows. */
void bz_multiply_by_dots(const Linear *all, int count, Form form, int threads, float *memory);
void bz_multiply_by_sums(const Linear *l, int threads, float *memory);
void bz_multiply_many(const Linear *l, const CodeKernels *codes, int threads, float *memory);

/* What a method's threads note about a slab of rows. Ordinary inputs write nothing here. */
typedef struct {
  _Atomic bool not_finite, has_outliers; /* Some result is not finite; some row has an outlier. */
  _Atomic float *outliers;               /* For each row, the size of its largest or 0. Null if there can be none. */
} Doubts;

/* Computes again, in float64, those results of the slab that may be wrong. */
void bz_refine(const Linear *l, int64_t first_row, int64_t rows, const Doubts *doubts, int threads);

static inline bool has_codes(const Linear *l) { return l->w.format.coding != CODING_PLAIN; }

/* A whole row of the slab, before it meets codes. Only biases cancel, and inputs that may be rounded need no care. */
static inline void prescale_input(float *x, const Linear *l, int64_t row, Doubts *doubts) {
  float outlier = l->kernels->prescale(x, l->depth);
  if (outlier == 0 || !l->w.biases || l->w.digits == ONE_BYTE) return;
  doubts->outliers[row] = outlier;
  doubts->has_outliers = true;
}

static inline void finish_sums(float *sums, int64_t count, const Linear *l, bool prescaled, Doubts *doubts) {
  if ((prescaled || has_codes(l)) && !l->kernels->rescale(sums, count, prescaled ? 1 / PRESCALE : 1))
    doubts->not_finite = true;
}

static inline void read_input(float *to, const Linear *l, int64_t row, int64_t first, int64_t count) {
  Rows x = bz_plain_rows(l->x[row], l->x_dtype, l->depth, 0, l->x_step);
  l->kernels->decode(to, 0, &x, (Patch){0, 1, first, count});
}

static inline void write_output(const Linear *l, int64_t row, int64_t column, const float *from, int64_t count) {
  l->kernels->encode(l->y[row] + column * bz_itemsize(l->y_dtype), l->y_dtype, from, count);
}
