/* A matrix product, and the methods that compute one tile of it. The driver does all the rest. */
#pragma once

#include "cpu/loops/fused.h"
#include "cpu/loops/grid.h"
#include "cpu/matmul/kernels.h"

/* A batch of small products, which the driver sees as one product that has the rows of them all. */
typedef struct {
  int64_t rows_each;
  int rank;
  int64_t extents[BZ_MAX_RANK], x_strides[BZ_MAX_RANK], w_strides[BZ_MAX_RANK]; /* The strides count bytes. */
} Stack;

/* y = x w. The depth is the inner extent, and only it may be 0. */
struct Product {
  int64_t rows, columns, depth;
  Matrix x, w;
  bool transposed; /* `w` has a row for each column of y. Otherwise it has one for each step of the depth. */
  bool native;     /* Both factors are strided arrays in the dtype of the sums, so they need no conversion. */
  bool swapped;    /* This is the transpose of the product that was asked for: x and w have changed places. */
  bool may_round;  /* The user allows activations to be rounded to 8 bits. */
  bool has_epilogue;
  const int64_t *x_offsets; /* Of each row of x, in bytes, if the rows are not evenly spaced. Otherwise null. */
  const Stack *stack;       /* Or null. */
  const MatmulKernels *kernels;
  const Microkernel *kernel;
};

/* Products of up to so many rows are GEMVs: their time is that of reading the weights. */
enum { NATIVE_GEMV_ROWS = 4, GEMV_ROWS = 8 };

/* A tile of a method that decodes has at most so many rows. They are the same for all the tiles of a job. */
enum { MOST_DECODING_ROWS = 256 };

static inline Dtype bz_sum_dtype(const Product *p) { return p->x.dtype == BZ_F64 ? BZ_F64 : BZ_F32; }

/* The strides of plain weights. A single column counts as adjacent to the next, whatever its stride. */
static inline int64_t bz_depth_stride(const Product *p) { return p->transposed ? p->w.column_stride : p->w.row_stride; }
static inline int64_t bz_column_stride(const Product *p) {
  return p->columns == 1 ? bz_itemsize(p->w.dtype) : p->transposed ? p->w.row_stride : p->w.column_stride;
}

/* How a method divides a product. A panel is the packed copy of a factor that a task needs. The order of each sum may
 * depend on `layer`, and on `span` if `splits`, so those must not depend on the number of threads. */
typedef struct {
  int64_t rows, columns; /* Of a tile. */
  int64_t span;          /* The depth of a task, and of the panel that is packed for it. */
  int64_t layer;         /* The depth of one call to `multiply`. */
  int64_t strip;         /* The width of the panel's strips, in items. */
  int64_t panel_bytes, buffer_bytes;
  int64_t sums_stride; /* If not 0, a tile's sums must be in scratch memory, with their rows so many bytes apart. */
  bool splits;         /* Spans run side by side, and their sums are added afterwards. Otherwise they run in turn. */
  bool prescales;      /* The panel holds x times PRESCALE. */
} Blocking;

/* One tile of one product, over one span of the depth. */
typedef struct {
  const Product *p;
  const Blocking *blocking;
  char *panel, *buffer; /* Both are aligned to a cache line. The buffer is this thread's, and keeps nothing. */
  float *outliers;      /* For each row of a prescaled panel: what `prescale` gave. */
  char *x_rows;         /* The tile's rows of x, if a prologue has computed them. Otherwise null. */
  Tile tile;
  int64_t start, end;
  uint64_t nan_rows[MOST_DECODING_ROWS / 64]; /* A bit for each of the tile's rows of x that is known to hold a NaN. */
  Cursor sums;
  TilePrefetcher *prefetcher; /* If not null, `multiply` advances this by one element for each sum that it makes. */
} Task;

typedef enum {
  PACKS_W,        /* Each thread packs the weights of its tile's columns. */
  PACKS_X,        /* Each thread packs all the rows of x. */
  PACKS_X_SHARED, /* The threads pack one tile's rows of x together, a strip each, and then all read that panel. */
} Packing;

struct Method {
  bool (*accepts)(const Product *p);
  Blocking (*block)(const Product *p, int threads);
  /* Fills the panel, unless the blocking has none. */
  void (*pack)(const Task *t);
  /* Adds one layer, from step k of the depth, to the sums. It overwrites them if `adds` is false. */
  void (*multiply)(const Task *t, int64_t k, int64_t depth, bool adds);
  Packing packing;
  bool transposes; /* The sums have a row for each column of the tile. */
  bool prefetches; /* It has enough arithmetic to hide the prefetching of an epilogue's arrays. */
  bool streams;    /* Consecutive tiles read consecutive memory, and may be joined, up to MOST_DOTS columns. */
};

extern const Method bz_zeros_method, bz_tiny_gemv, bz_dot_gemv, bz_axpy_gemv, bz_in_place_gemm, bz_packed_gemm;
extern const Method bz_decoding_dot_gemv, bz_decoding_axpy_gemv, bz_decoding_gemm, bz_code_gemm;
extern const Method bz_small_dots, bz_small_gemm;

/* If the product's method would come to a single call of its microkernel, gives that kernel and the call. Or null. */
GemvFn *bz_as_one_gemv(const Product *p, Gemv *call);
/* Whether a batch of such products may be a Stack. */
bool bz_can_stack(const Product *p);

/* Row i of a task's tile of x, as a matrix of one row. */
static inline Matrix bz_x_row(const Task *t, int64_t i) {
  const Product *p = t->p;
  int64_t row = t->tile.row + i;
  const char *data = t->x_rows ? t->x_rows + i * p->depth * bz_itemsize(p->x.dtype)
                               : p->x.data + (p->x_offsets ? p->x_offsets[row] : row * p->x.row_stride);
  return (Matrix){data, 1, p->depth, 0, p->x.column_stride, .dtype = p->x.dtype};
}

/* Widens that row in the buffer, prescales it if the blocking says so, and packs it with the kernel's `pack_row`. */
static inline void bz_pack_x_row(float *to, const Task *t, int64_t i) {
  Matrix row = bz_x_row(t, i);
  float *x = (float *)t->buffer;
  t->p->kernels->decode(x, 0, &row, (Patch){0, 1, 0, row.columns});
  if (t->blocking->prescales) t->outliers[i] = t->p->kernels->prescale(x, row.columns);
  t->p->kernel->pack_row(to, x, &t->p->w);
}

/* For the methods that read native weights in place, along their rows. Sets the layer, which has `rows_at_once` of
 * those if the matrix is large. Splits the depth, finely unless there are more than `few_columns` to share out. */
void bz_block_depth(Blocking *b, const Product *p, int64_t rows_at_once, int64_t few_columns);
