/* What an instruction set provides for matrix products: a table of packers and microkernels, and conversions. */
#pragma once

#include "cpu/matmul/matrix.h"
#include "cpu/simd/isa.h"

/* ---- Float32 and float64. Strides count bytes. ---- */

/* A GEMM microkernel keeps in registers the sums of so many rows of one strip, which is one or more vectors wide. */
enum { MICRO_ROWS = 6, WIDEST_STRIP = 32 /* floats */ };

/* c = a b, or c += a b, where b is at most one strip wide. */
typedef struct {
  int64_t rows, columns, depth;
  const char *a, *b;
  char *c;
  int64_t a_row_stride, a_depth_stride, b_stride, c_stride;
  int64_t a_strip_stride; /* From one MICRO_ROWS of `a` to the next, if `a` is packed. Otherwise 0. */
  bool b_in_place;        /* Otherwise `b` is packed, and its rows are filled up to whole vectors. */
  bool adds;
} Gemm;

/* y = x w, for contiguous vectors x and y. Only an axpy kernel can add to y. */
typedef struct {
  int64_t depth, columns, depth_stride, column_stride; /* Of w. */
  bool adds;
} Gemv;

/* c = a b, for `count` products. A step leads from one product's factor to the next one's. The rows of all the results
 * are evenly spaced. Each sum is made in the order of the depth, whatever the shape. */
typedef struct {
  int64_t count, rows, columns, depth;
  const char *a, *b;
  char *c;
  int64_t a_step, a_row_stride, a_depth_stride, b_step, b_stride, c_stride;
} SmallGemm;

typedef void GemmFn(const Gemm *g);
typedef void SmallGemmFn(const SmallGemm *g);
typedef void GemvFn(const Gemv *g, const char *x, const char *w, char *y);

/* ---- Any format, with sums in float32 ---- */

enum { MOST_DECODED = 512 /* Columns at a time, which are whole groups. */, SMALLEST_GROUP = 16 };

/* The kernels that take activations as integers or as bfloat16 need a depth that is a multiple of this. */
enum { NARROW_RUN = 64 };

/* Activations are multiplied by this before they meet codes or bfloat16 instructions, and the sums are divided by it.
 * Then no step underflows, although a kernel may divide by 2^25 or flush subnormal numbers to 0. */
#define PRESCALE 0x1p32f

/* Writes a patch as floats, with rows that are `to_step` floats apart. */
typedef void DecodeFn(float *to, int64_t to_step, const Matrix *from, Patch patch);
/* Puts a row of activations in the form and order in which a microkernel meets the rows of `w`. It may spoil `x`. */
typedef void PackRowFn(float *to, float *x, const Matrix *w);

/* out[v * DOT_STEP + i] = the dot product of packed row v and row i of the patch, which spans every column of `w`.
 * Up to DOT_SLACK floats after each row of `out` are overwritten. */
typedef void DotsFn(float *out, const Matrix *w, Patch patch, const float *packed, int64_t count, float *scratch);
enum { MOST_DOTS = 1024 /* Rows of a patch. */, DOT_SLACK = 8, DOT_STEP = MOST_DOTS + DOT_SLACK };

/* A row that is packed for a DotsFn has its items, then the sum of each group, and then, if the items are integers, the
 * scale of each group. These count floats. */
static inline int64_t bz_x_scales_at(int64_t depth) { return depth + depth / 8 + 16; }
static inline int64_t bz_packed_length(int64_t depth) { return bz_round_up(depth + depth / 4 + 32, 16); }
static inline int64_t bz_dots_scratch(int64_t depth) { return bz_round_up(depth * 4 + 32, 16); }

/* A DotsFn prefetches this far ahead. So when it starts at a new place, its caller prefetches the first bytes. */
enum { PREFETCH_BYTES = 4096 };

static inline void bz_prefetch_rows(const Matrix *w, int64_t row) {
  if (w->biases) bz_prefetch_bytes(w->biases + row * bz_scale_stride(w), PREFETCH_BYTES / 8);
  if (w->scales) bz_prefetch_bytes(w->scales + row * bz_scale_stride(w), PREFETCH_BYTES / 8);
  bz_prefetch_bytes(w->data + row * w->row_stride, PREFETCH_BYTES);
}

/* `count` weighted sums of a matrix's rows, each with a factor for every row. Steps count floats. */
typedef struct {
  float *out;
  const float *factors;
  int64_t count, out_step, factors_step;
} RowSums;

/* Adds the rows of the patch to each sum. `scratch` has room for the patch, unless its items are plain and adjacent. */
typedef void AddRowsFn(const RowSums *sums, const Matrix *w, Patch patch, float *scratch);

/* ---- GEMM on codes, which meet activations of int8 or bfloat16 and are scaled afterwards ---- */

enum { UNPACKED_ROWS = 8 * MICRO_ROWS, UNPACKED_BYTES = 1024, UNPACKED_GROUPS = UNPACKED_BYTES / SMALLEST_GROUP + 16 };

/* A patch of weights with an item for each code, so that a weight is code * scale + bias. The last row is repeated up
 * to a multiple of MICRO_ROWS. */
typedef struct {
  uint8_t codes[UNPACKED_ROWS][UNPACKED_BYTES + CACHE_LINE];
  float scales[UNPACKED_ROWS][UNPACKED_GROUPS], biases[UNPACKED_ROWS][UNPACKED_GROUPS];
} Unpacked;

/* MICRO_ROWS of weights, and a whole strip of activations. A lane holds four bytes of one row's items, or a scale. */
typedef struct {
  const Unpacked *w;
  int64_t row, depth;
  int group_shift;
  bool is_affine;
  const float *x, *x_scales;
  float *sums;
  int64_t sums_step;
} CodeGemm;

/* The packed row has its items in order, then the scale of each group (unused with bfloat16), then each group's sum. */
typedef struct {
  int item_bytes;
  int widest_code; /* In bits. Wider codes are unpacked and multiplied in two parts. */
  void (*unpack)(Unpacked *to, const Matrix *w, Patch patch, int part);
  void (*multiply)(const CodeGemm *g); /* Adds all the terms but those of the biases. */
} CodeKernel;

/* ---- The table ---- */

typedef struct Product Product;
typedef struct Method Method;

/* A row of the table. A product takes the first row that both `method` and `accepts` accept. */
typedef struct {
  const Method *method;              /* For a range of shapes and layouts. It decides which kernels below are used. */
  bool (*accepts)(const Product *p); /* For formats and dtypes. Null accepts all. */
  PackRowFn *pack_row;
  bool rounds; /* `pack_row` rounds the activations to 8 bits. */
  union {
    GemvFn *gemv[2]; /* For float32 and float64. */
    GemmFn *gemm[2];
    SmallGemmFn *small_gemm[2];
    DotsFn *dots;
    AddRowsFn *add_rows;
    CodeKernel codes;
    struct {
      DecodeFn *read_x, *read_w;
      GemmFn *gemm;
      int lane_items; /* How many items those two put in each float. */
    } decoded;
  };
} Microkernel;

typedef struct {
  const Microkernel *table;
  int64_t vector_bytes, strip_bytes;

  DecodeFn *decode;
  void (*encode)(void *to, Dtype dtype, const float *from, int64_t count); /* `to` may be `from`. */

  /* Multiplies whole groups by PRESCALE. Gives the largest magnitude if that is an outlier (see finish.c), or else 0.
   */
  float (*prescale)(float *x, int64_t count);
  /* Multiplies by the factor. Gives whether all are finite. */
  bool (*rescale)(float *x, int64_t count, float factor);
  /* For some rows of affine weights, a bound on the magnitude of a code times its scale, and of a bias. */
  void (*bound_terms)(float *bounds, const Matrix *w, int64_t row, int64_t rows);
  /* At most MOST_DECODED items of one row, without rounding. */
  void (*decode_exactly)(double *to, const Matrix *from, Patch patch);

  /* The kernels that need no special instructions or formats, for attention and for other kernels. */
  GemmFn *gemm;
  SmallGemmFn *small_gemm[2];
  GemvFn *dot[2], *axpy[2];
  PackRowFn *pack_row;
  DotsFn *dots;
  AddRowsFn *add_rows;
} MatmulKernels;

extern const MatmulKernels bz_matmul_portable, bz_matmul_avx2, bz_matmul_avx512, bz_matmul_neon;

static inline const MatmulKernels *bz_matmul_kernels(Isa isa) {
  return BY_ISA(isa, &bz_matmul_portable, &bz_matmul_avx2, &bz_matmul_avx512, &bz_matmul_neon);
}

/* The items across a strip, for a matrix so many items wide. A narrow matrix wastes less of a single vector. */
static inline int64_t bz_strip_width(const MatmulKernels *k, int64_t items, int64_t size) {
  return (items * size <= k->vector_bytes ? k->vector_bytes : k->strip_bytes) / size;
}
