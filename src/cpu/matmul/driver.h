/* The driver: it chooses a method for some products of one x, divides them into tiles, shares the tiles among threads,
 * and finishes each tile while it is in cache. */
#pragma once

#include "cpu/matmul/method.h"

/* A product, and where it goes. */
typedef struct {
  Product p;
  char *y; /* The whole output, which is dense. It is null if the output has no memory. */
  Dtype dtype;
  bool must_store;
  /* The first output of a group has the number of outputs that are computed tile by tile together, and their epilogue
   * if the driver is to run one. */
  int group;
  const Epilogue *epilogue;
  char *accumulator; /* Set by the driver, if the depth has several spans: the sums of the whole product. */
} Output;

/* Products that use one kernel and one blocking, and so run as one parallel job. The workers read all that they need
 * from here, since each pointer that they follow is a trip between cores. */
typedef struct {
  const Invocation *run;
  const MatmulKernels *kernels;
  const Microkernel *kernel;
  Blocking blocking;
  int threads, count;
  /* Row i of x makes row first_row + i of the outputs, or else row output_rows[i]. */
  int64_t first_row;
  const int64_t *output_rows;
  /* Offsets in a thread's memory, which starts with the outliers, and the bytes of each part. */
  struct {
    int64_t panels, x_rows, buffer, sums, panel_bytes, sums_bytes, bytes;
  } layout;
  int64_t shared_bytes;
  char *memory;
  /* The part of the products that the threads are working on. */
  struct {
    int64_t first_row, rows, start, end;
  } round;
  Output outputs[MOST_PRODUCTS];
} Matmul;

/* The first row of the table that suits the product. It may swap the factors, to suit a better one. */
const Microkernel *bz_choose_kernel(const MatmulKernels *kernels, Product *p);
/* Whether two products of one x can be in one job, with the same bits as each would have alone. */
bool bz_can_share_job(const MatmulKernels *kernels, Product a, Product b);

/* Chooses the kernel and the blocking, and gives the bytes of memory that they need. */
int64_t bz_plan_matmul(Matmul *m, int threads);
/* It may be run many times, with the factors moved in between. The memory is aligned to a cache line. */
void bz_drive_matmul(Matmul *m, char *memory);

/* Computes again, in float64, those of a tile's float32 sums that may be wrong. `x_row` has room for a row of x if the
 * step has a prologue, and is otherwise null. */
void bz_refine(const Task *t, bool all_finite, const Invocation *run, char *x_row);
