/* The kinds of core, which are the routines that each device implements by hand, and the attributes that primitives
 * pass to them. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "kernel/combine.h"

/* An array in memory. Strides count items, and may be zero or negative. */
typedef struct {
  char *data;
  Dtype dtype;
  Ints shape;
  const int64_t *strides;
} Tensor;

typedef enum {
  ROUTINE_COPY,         /* The input's bytes, in row-major order. */
  ROUTINE_SLICE_UPDATE, /* A Span for each axis. */
  /* Indexing. A node's inputs are the array, its indices, then the updates. The planner replaces the indices by one
   * dense int64 array: the offset of each block in the result, in items. */
  ROUTINE_SCATTER,
  ROUTINE_SCAN,       /* Along */
  ROUTINE_RECURRENCE, /* Along. From a and b, float64: y[0] = 0, and y[i + 1] = a[i] y[i] + b[i]. */
  ROUTINE_ARG_REDUCE, /* Along */
  ROUTINE_ARGSORT,    /* Along */
  ROUTINE_MATMUL,     /* Half types give float32. */
  ROUTINE_SORT,       /* Along */
  ROUTINE_PARTITION,  /* See prims/sort.h. */
  ROUTINE_TOP,        /* See prims/sort.h. */
  ROUTINE_SEARCH,     /* See prims/sort.h. */
  ROUTINE_CONVOLVE,   /* See graph/convolution.h. */
  ROUTINE_FFT,        /* See graph/fourier.h. */
  ROUTINE_HADAMARD,
  ROUTINE_SEGMENTED_MATMUL,
  ROUTINE_CODES,          /* The width of a code, as an int. From uint8 codes to uint32 words, or back. */
  ROUTINE_GENERAL_MATMUL, /* GeneralMatmul */
  ROUTINE_ATTENTION,      /* Attention */
  ROUTINE_ON_HOST,        /* Not the back end's: the primitive's own `call_host`. */
  ROUTINE_COUNT
} Routine;

typedef struct {
  int start, step, count;
} Span;

typedef struct {
  Combine combine;
  int axis, reverse, inclusive;
} Along;

/* The attribute is cut short after the array's last axis. */
typedef struct {
  Combine combine;
  struct {
    int index; /* Which index array places blocks along this axis, or -1. */
    int block; /* Gathers only: the block's extent, or WHOLE_AXIS. */
  } axis[BZ_MAX_RANK];
} Indexing;

/* Whether two blocks of this shape can overlap without being the same. */
static inline bool bz_blocks_may_overlap(const Indexing *indexing, Ints block) {
  for (int axis = 0; axis < block.n; axis++)
    if (indexing->axis[axis].index >= 0 && block.v[axis] > 1) return true;
  return false;
}

/* ---- Models ---- */

typedef enum { CODING_PLAIN, CODING_AFFINE, CODING_MXFP4, CODING_MXFP8, CODING_NVFP4, CODING_COUNT } Coding;

/* How weights are stored: as they are, or as codes of `bits` bits, with a scale for each `group` along a row. */
typedef struct {
  Coding coding;
  int bits, group;
} Format;

static inline const char *bz_coding_name(Coding coding) {
  return (const char *[]){"plain", "affine", "mxfp4", "mxfp8", "nvfp4"}[coding];
}

/* A coding's default bits and group size. Only the affine coding allows others. */
static inline Format bz_usual_format(Coding coding) {
  return (Format){coding, (int[]){0, 4, 4, 8, 4}[coding], (int[]){0, 64, 32, 32, 16}[coding]};
}

/* How many arrays hold the weights: the items or the codes, then any scales, then any biases. */
static inline int bz_stored_count(Format f) { return f.coding == CODING_PLAIN ? 1 : f.coding == CODING_AFFINE ? 3 : 2; }

/* The inputs are x, the weights' arrays and, if gathered, indices into the batch of x and into that of the weights. */
typedef struct {
  Format format;
  int transposed, gathered;
} GeneralMatmul;

/* The inputs are the queries, keys and values, then any mask, then any sinks, which are float32. */
typedef struct {
  float scale;
  int causal, has_mask, has_sinks;
} Attention;
