/* The routines that a back end writes by hand, and the attributes that primitives pass to them. */
#pragma once

#include "base/dtype.h"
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
  ROUTINE_SEQUENCE,     /* Sequence */
  ROUTINE_THREEFRY,     /* A Shape: what is drawn from each key. */
  ROUTINE_CONCATENATE,  /* The axis, as an int. */
  ROUTINE_SLICE_UPDATE, /* A Span for each axis. */
  ROUTINE_GATHER,       /* Indexing. The inputs are the array, then its indices. */
  ROUTINE_SCATTER,      /* Indexing. The inputs are the array, its indices, then the updates. */
  ROUTINE_SCAN,         /* Along */
  ROUTINE_RECURRENCE,   /* Along. From a and b, float64: y[0] = 0, and y[i + 1] = a[i] y[i] + b[i]. */
  ROUTINE_ARG_REDUCE,   /* Along */
  ROUTINE_ARGSORT,      /* Along */
  ROUTINE_MATMUL,       /* Half types give float32. */
  ROUTINE_SORT,         /* Along */
  ROUTINE_PARTITION,    /* See prims/order.h. */
  ROUTINE_SEARCH,       /* See prims/order.h. */
  ROUTINE_CONVOLVE,     /* See graph/convolution.h. */
  ROUTINE_FFT,          /* See graph/fourier.h. */
  ROUTINE_HADAMARD,
  ROUTINE_ON_HOST, /* Not the back end's: the primitive's own `perform`. */
  ROUTINE_COUNT
} Routine;

typedef struct {
  double start, step;
  int64_t count;
} Sequence;

typedef struct {
  int start, step, count;
} Span;

typedef struct {
  Combine combine;
  int axis, reverse, inclusive;
} Along;

/* As long as the array's rank needs. */
typedef struct {
  Combine combine;
  struct {
    int index; /* Which index array places blocks along this axis, or -1. */
    int block; /* Gathers only: the block's extent, or WHOLE_AXIS. */
  } axis[BZ_MAX_RANK];
} Indexing;
