/* The parts of the Fourier transform.
 *
 * The kernels work on a band: several lines abreast, one in each lane of a vector, so that every length and radix is
 * vectorised alike. A line that is long, or has no company, is taken alone, as a matrix whose columns and then rows
 * form bands. Only forward transforms are computed: an inverse one is the same between two conjugations. */
#pragma once

#include "base/arena.h"
#include "graph/fourier.h"

enum { FFT_MAX_LANES = 16, FFT_MAX_RADIX = 61 };

typedef struct {
  float re, im;
} Pair;

/* Merges `radix` transforms of length `span` into one. */
typedef struct {
  int radix;
  int64_t span;
  const Pair *twiddles; /* radix - 1 for each place in the span. */
  const Pair *matrix;   /* Of an odd radix: the DFT's rows and columns from 1 to radix / 2. */
} FftStage;

typedef enum {
  FFT_STAGED, /* Mixed-radix Cooley-Tukey, on a band. */
  FFT_SPLIT,  /* A line alone: `inner` down its columns, a twiddle, then `outer` along its rows. */
  FFT_CHIRP,  /* Bluestein's: a convolution with a chirp, through the longer transform `inner`. */
  FFT_FOLDED, /* A real signal of even length, read as half as many complex numbers for `inner`. */
} FftMethod;

typedef struct FftKernels FftKernels;

typedef struct FftPlan {
  Object object;
  Arena arena;
  size_t bytes; /* Of its tables, and those of the plans that it holds. */
  const FftKernels *kernels;
  FftMethod method;
  int64_t length;
  int64_t band_room; /* The complex numbers in each lane of each of a band's two buffers. */
  int64_t line_room; /* The complex numbers that a line alone needs as scratch. */
  struct FftPlan *inner, *outer;
  union {
    const FftStage *stages; /* From the last merge to the first, whose span is 1. */
    struct {
      const Pair *by_band, *by_lane; /* The twiddle, as two factors: [band][row] and [row][lane]. */
    };
    struct {
      const Pair *chirp, *response;
    };
    const Pair *turns; /* -i exp(-2 pi i k / length), up to k = length / 4. */
  };
} FftPlan;

/* What is done to the numbers on their way in and out. */
typedef struct {
  float in_imag, out_real, out_imag;
} FftFactors;

#define FFT_UNSCALED ((FftFactors){1, 1, 1})

/* Where lines lie in memory. Lanes that are not needed repeat the last line. */
typedef struct {
  float *starts[FFT_MAX_LANES];
  int64_t step; /* In floats. */
  int width;    /* The floats in an element. */
  int count;    /* The lanes that are needed. */
} FftLines;

typedef struct {
  const FftPlan *plan;
  FourierKind kind; /* Only whether it is real matters: the factors give the direction. */
  FftFactors factors;
  FftLines in, out;
  const Pair *by_band, *by_lane; /* The twiddle for the results, or null. */
  void *scratch;
} FftBand;

/* A pass over a dense line, from one buffer to another. A range has at least as many elements as there are lanes. */
typedef struct {
  const Pair *in, *table;
  Pair *out;
  int64_t length;
  FftFactors factors;
} FftPass;

typedef void FftPassFn(const FftPass *pass, int64_t begin, int64_t end);

struct FftKernels {
  int lanes;
  void (*transform)(const FftBand *band);
  FftPassFn *multiply;      /* By the table. */
  FftPassFn *fold;          /* Elements k and length - k of an FFT_FOLDED transform, for each k in the range. */
  const FftKernels *narrow; /* For work that would waste these lanes: kernels with half as many, or else these. */
};

extern const FftKernels bz_fft_portable, bz_fft_avx2, bz_fft_avx512, bz_fft_neon;

/* The better kernels for bands across `lines`, where a dense line has at least `floats`. A wide band takes about 1.6
 * times as long as a narrow one, and a line that is shorter than a vector is moved a float at a time. */
static inline const FftKernels *bz_fft_kernels_across(const FftKernels *wide, int64_t lines, int64_t floats) {
  bool pays = 8 * bz_ceil_div(lines, wide->lanes) <= 5 * bz_ceil_div(lines, wide->narrow->lanes);
  return pays && floats >= wide->lanes ? wide : wide->narrow;
}

/* A new reference, or null without memory. A line must have 64 complex numbers or more to be taken `alone`. */
FftPlan *bz_fft_plan(const FftKernels *kernels, int64_t length, bool real, bool alone);

static inline size_t bz_fft_band_bytes(const FftPlan *plan) {
  return (size_t)bz_round_up(2 * plan->band_room * plan->kernels->lanes * (int64_t)sizeof(Pair), CACHE_LINE);
}

static inline int64_t bz_fft_staged_length(const FftPlan *plan) {
  return bz_round_up(plan->method == FFT_FOLDED ? plan->length / 2 + 1 : plan->length, FFT_MAX_LANES);
}

/* What a line alone may use: line_room numbers, and a band's scratch for each thread. */
typedef struct {
  Pair *line;
  char *bands;
  size_t band_bytes;
  int threads;
} FftRoom;

/* The complex transform of a dense line, into another. */
void bz_fft_dense(const FftPlan *plan, const Pair *in, Pair *out, FftFactors factors, FftRoom room);
/* Transforms the first line of `band` alone. Unless that is complex and dense, its room has two staged lines more. */
void bz_fft_line(const FftBand *band, FftRoom room);
