/* The kernels of braze's own factorizations, for each instruction set and real dtype. */
#pragma once

#include "cpu/linalg/methods.h"

/* ---- Blocked methods. They work on strips: a few adjacent columns, stored densely by rows. ---- */

enum { WIDEST_STRIP_BYTES = 128, TILE_ROWS = 6 };
/* A tall matrix of fewer columns would fill too little of a strip. */
enum { THIN_COLUMNS = 8 };

/* How an index moves through memory, in bytes: by `step`, and by `jump` for each whole strip's width. */
typedef struct {
  int64_t step, jump;
} Pace;

/* The left factor of an update. It may lie in strips or in a strided matrix, and be transposed or reversed. */
typedef struct {
  const char *data;
  Pace row, depth;
} LeftFactor;

typedef enum { PRODUCT_ONLY, UNIT_DIAGONAL, ANY_DIAGONAL } Substitution;

/* Row i of the strip `c` loses the sum over k of a(i, k) times row k of the strip `b`. In a substitution `c` is `b`,
 * k ends at i, and the row is then divided by a(i, i). If `a` lies in strips, the first k starts a strip. */
typedef struct {
  LeftFactor a;
  const char *b;
  char *c;
  int64_t row_step; /* Of both strips. It is negative to substitute backwards. */
  int64_t first_row, end_row, first_depth, end_depth, columns;
  Substitution substitution;
} Update;

/* ---- Tiny matrices, one in each lane of a vector ---- */

enum { MOST_LANES = 16, LANEWISE_EXTENT = 32 };

typedef struct {
  const Worker *shared; /* Its inputs give only shapes and strides, and its results are those of the first lane. */
  int count;
  const char *in[4][MOST_LANES];
  Outcome outcomes[MOST_LANES]; /* These start as SOLVED. */
} LaneGroup;

typedef void LaneSolver(LaneGroup *g);

/* The vectors that a LaneSolver may use in `spare`. */
static inline int64_t bz_lane_vectors(int64_t extent) { return 3 * extent * (extent + 1); }

/* ---- One symmetric matrix, by rows ---- */

/* In items. An odd number of vectors spreads a column over the sets of the cache. */
static inline int64_t bz_padded_row(int64_t n, int64_t width, int64_t lanes) { return bz_round_up(n, width) + lanes; }

struct NativeKernels {
  int width, lanes; /* In items: of a strip, and of a vector. */
  void (*update)(const Update *u);
  /* These three factor `count` columns of a strip, which starts at its diagonal. Swaps count from its first row. */
  void (*lu)(char *strip, int64_t rows, int count, int *swaps);
  bool (*cholesky)(char *strip, int count); /* Of the upper triangle. False unless positive definite. */
  void (*qr)(char *strip, int64_t rows, int count, char *scales);
  /* Exchanges each row i of a range with row swaps[i]. */
  void (*swap_rows)(char *strip, const int *swaps, int64_t first, int64_t end, bool backwards);
  bool (*all_finite)(const char *strip, int64_t rows);
  /* For fewer than THIN_COLUMNS. The first is false unless `r` is finite. The second multiplies Q by `corner`, if that
   * has any columns. */
  bool (*thin_qr)(const Worker *w, Matrix r);
  void (*thin_q)(const Worker *w, Matrix result, Matrix corner);
  Solver *eigh; /* With or without vectors, in a workspace from bz_measure_symmetric. */
  LaneSolver *lanewise[METHOD_COUNT];
};

/* The matrix, the product of its reflectors, two rows, and two columns of doubles. */
static inline Workspace bz_measure_symmetric(const Worker *w) {
  int64_t row = bz_padded_row(w->n, w->native->width, w->native->lanes), items = row * row;
  return (Workspace){items, w->problem.method == METHOD_EIGH ? items : 0, .work = 2 * row, .rwork = 4 * row};
}

/* For float32, and for float64. */
extern const NativeKernels *const bz_native_portable[2], *const bz_native_avx2[2], *const bz_native_avx512[2],
                                                                                       *const bz_native_neon[2];
