/* Matrices whose rows are read as float32, however they are stored, and the kernels that read them. */
#pragma once

#include "base/settings.h"
#include "graph/routine.h"

typedef struct {
  Format format;
  Dtype dtype; /* Of plain items, or of the scales and biases. Never float64. */
  const char *data, *scales, *biases;
  int64_t length, row_bytes;
  int64_t step; /* Between plain items, in items. Codes are adjacent, and so are the rows of scales and biases. */
} Rows;

static inline Rows bz_plain_rows(const void *data, Dtype dtype, int64_t length, int64_t row_step, int64_t step) {
  return (Rows){
      .dtype = dtype, .data = data, .length = length, .row_bytes = row_step * bz_itemsize(dtype), .step = step};
}

/* A rectangle of a matrix. With codes, its columns start and end at multiples of 8. */
typedef struct {
  int64_t row, rows, column, columns;
} Patch;

/* The most rows that `dots` takes at a time, and the room that their products need. */
enum { DOT_ROWS = 32, DOT_STEP = DOT_ROWS + 4 };

/* In floats: a vector as `arrange` leaves it, and the scratch memory of `dots`. */
static inline int64_t bz_arranged_length(int64_t length) { return bz_round_up(length + length / 4, 16); }
static inline int64_t bz_dots_scratch(int64_t length) { return bz_round_up(length * 4 + 16, 16); }

/* A strip of attention scores, with a row for each key and a lane for each query, and each query's running softmax. */
typedef struct {
  float *scores, *sums; /* `sums` has a row for each feature of the values. */
  float *peaks, *totals;
  int64_t keys, features, width;
} Strip;

typedef struct {
  void (*decode)(float *to, int64_t to_step, const Rows *from, Patch patch);
  void (*encode)(void *to, Dtype dtype, const float *from, int64_t count);

  /* Puts a vector in the order in which `dots` meets the items of these rows. */
  void (*arrange)(float *to, const float *from, const Rows *w);
  /* out[v * DOT_STEP + i] is the product of arranged vector v and row i of the patch, which spans every column. */
  void (*dots)(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch);
  /* Adds the rows of the patch, each times its factor, to `out`. `scratch` has room for the patch. */
  void (*add_rows)(float *out, const Rows *w, Patch patch, const float *factors, float *scratch);

  /* Turns scores into exp(score - peak), and gives their sum. The peak is finite unless a score is +inf. */
  float (*exponentiate)(float *scores, int64_t count, float *peak);
  /* The same down each lane, with the peaks raised as needed, and what was summed so far scaled to suit. */
  void (*exponentiate_strip)(const Strip *strip);
} RowKernels;

extern const RowKernels bz_row_kernels_portable, bz_row_kernels_avx2;

static inline const RowKernels *bz_row_kernels(Isa isa) {
#ifdef __x86_64__
  if (isa == ISA_AVX2) return &bz_row_kernels_avx2;
#endif
  return &bz_row_kernels_portable;
}
