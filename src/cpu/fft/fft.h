/* The CPU's FFT: its plans, and the kernels that each instruction set provides.
 *
 * The kernels transform a batch of lines, one in each lane of a vector, so that every length and radix is vectorised
 * alike. Lines that are long, or too few to fill a batch, are transformed singly by the four-step method: the line is
 * viewed as a matrix, whose columns and then rows form batches. Only forward transforms are computed, since an inverse
 * one is a forward one between two conjugations. */
#pragma once

#include "base/arena.h"
#include "graph/fourier.h"

enum { FFT_MAX_LANES = 16, FFT_MAX_RADIX = 61 };

typedef struct {
  float re, im;
} Complex;

/* A Cooley-Tukey stage, which merges `radix` transforms of length `span` into one. */
typedef struct {
  int radix;
  int64_t span;
  const Complex *twiddles; /* radix - 1 of them for each index in the span. */
  const Complex *matrix;   /* Of an odd radix: the DFT's rows and columns from 1 to radix / 2. */
} FftStage;

typedef enum {
  FFT_MIXED_RADIX, /* Cooley-Tukey, on a batch. */
  FFT_FOUR_STEP,   /* A single line: `inner` down its columns, twiddles, then `outer` along its rows. */
  FFT_BLUESTEIN,   /* Any length, as a convolution with a chirp, through the longer transform `inner`. */
  FFT_PACKED_REAL, /* A real signal of even length, read as half as many complex numbers for `inner`. */
} FftMethod;

typedef struct FftKernels FftKernels;

typedef struct FftPlan {
  Object object;
  Arena arena;
  size_t bytes; /* Of the plan's tables, including those of its subplans. */
  const FftKernels *kernels;
  FftMethod method;
  int64_t length;
  int64_t batch_scratch; /* Complex numbers in each lane of each of a batch's two buffers. */
  int64_t line_scratch;  /* Complex numbers of scratch memory that a single line needs. */
  struct FftPlan *inner, *outer;
  union {
    const FftStage *stages; /* From the last merge to the first, whose span is 1. */
    struct {
      const Complex *by_batch, *by_lane; /* The four-step twiddles, as two factors: [batch][row] and [row][lane]. */
    };
    struct {
      const Complex *chirp, *response;
    };
    const Complex *real_twiddles; /* -i exp(-2 pi i k / length), up to k = length / 4. */
  };
} FftPlan;

/* Factors for the imaginary part of each input and for both parts of each output, which conjugate and scale. */
typedef struct {
  float in_imag, out_real, out_imag;
} FftFactors;

#define FFT_UNSCALED ((FftFactors){1, 1, 1})

/* Where the lines of a batch lie in memory. Unused lanes repeat the last line. */
typedef struct {
  float *starts[FFT_MAX_LANES];
  int64_t step; /* In floats. */
  int width;    /* Floats in an element: 1 or 2. */
  int count;    /* The lanes in use. */
} FftLines;

typedef struct {
  const FftPlan *plan;
  FourierKind kind; /* The factors give the direction, so FORWARD and INVERSE are alike here. */
  FftFactors factors;
  FftLines in, out;
  const Complex *by_batch, *by_lane; /* Four-step twiddles for the results, or null. */
  void *scratch;
} FftBatch;

/* An elementwise pass over a dense line, from one buffer to another. A range must be at least a vector long. */
typedef struct {
  const Complex *in, *table;
  Complex *out;
  int64_t length;
  FftFactors factors;
} FftPass;

typedef void FftPassFn(const FftPass *pass, int64_t begin, int64_t end);

struct FftKernels {
  int lanes;
  void (*transform)(const FftBatch *batch);
  FftPassFn *multiply;      /* Multiplies by the table. */
  FftPassFn *unpack;        /* For FFT_PACKED_REAL: converts bins k and length - k, for each k in the range. */
  const FftKernels *narrow; /* Kernels with half as many lanes, for small work; or else these same ones. */
};

extern const FftKernels bz_fft_portable, bz_fft_avx2, bz_fft_avx512, bz_fft_neon;

/* Chooses between `wide` and its narrow kernels for a number of `lines`, each of at least `floats` if dense. A wide
 * batch takes about 1.6 times as long as a narrow one, and a line shorter than a vector is moved a float at a time. */
static inline const FftKernels *bz_fft_kernels_across(const FftKernels *wide, int64_t lines, int64_t floats) {
  bool pays = 8 * bz_ceil_div(lines, wide->lanes) <= 5 * bz_ceil_div(lines, wide->narrow->lanes);
  return pays && floats >= wide->lanes ? wide : wide->narrow;
}

/* A new reference, or null without memory. A plan for `single` lines needs a length of at least 64 complex numbers. */
FftPlan *bz_fft_plan(const FftKernels *kernels, int64_t length, bool real, bool single);

static inline size_t bz_fft_batch_bytes(const FftPlan *plan) {
  return (size_t)bz_round_up(2 * plan->batch_scratch * plan->kernels->lanes * (int64_t)sizeof(Complex), CACHE_LINE);
}

/* The complex numbers in a dense copy of one line. */
static inline int64_t bz_fft_copy_length(const FftPlan *plan) {
  return bz_round_up(plan->method == FFT_PACKED_REAL ? plan->length / 2 + 1 : plan->length, FFT_MAX_LANES);
}

/* Scratch memory for a single line: line_scratch complex numbers, and a batch's scratch for each thread. */
typedef struct {
  Complex *line;
  char *batches;
  size_t batch_bytes;
  int threads;
} FftScratch;

/* The complex transform of a dense line, into another. */
void bz_fft_dense(const FftPlan *plan, const Complex *in, Complex *out, FftFactors factors, FftScratch scratch);
/* Transforms only the first line of `batch`. Unless that line is complex and dense, scratch.line must have space for
 * two copies of it as well. */
void bz_fft_line(const FftBatch *batch, FftScratch scratch);
