/* What the two methods of a linear product share. */
#pragma once

#include "cpu/linear.h"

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

static inline void read_input(float *to, const Linear *l, int64_t row, int64_t first, int64_t count) {
  Rows x = bz_plain_rows(l->x[row], l->x_dtype, l->depth, 0, l->x_step);
  l->kernels->decode(to, 0, &x, (Patch){0, 1, first, count});
}

static inline void write_output(const Linear *l, int64_t row, int64_t column, const float *from, int64_t count) {
  l->kernels->encode(l->y[row] + column * bz_itemsize(l->y_dtype), l->y_dtype, from, count);
}
