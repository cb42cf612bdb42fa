/* Matrix products, after BLIS: one loop nest, and small kernels for each instruction set and precision. */
#pragma once

#include "base/dtype.h"
#include "base/settings.h"
#include "cpu/simd/template.h"

enum {
  TILE_ROWS = 6,
  WIDEST_TILE = 32 /* floats */,
  LARGEST_TILE_BYTES = TILE_ROWS * WIDEST_TILE * 4,
  DOT_BLOCK = 2048
};

/* The first factor of a tile: item (i, k) is at data[i * row_step + k * depth_step]. It goes by address,
 * since a copy would wait for the last tile's stores to land. */
typedef struct {
  const void *data;
  int64_t row_step, depth_step;
} Panel;

/* Steps count items. */
typedef struct GemmKernels {
  int tile_columns;
  /* c = a b, or c += a b, for one whole tile. `b` is packed: a row of the tile for each k. */
  void (*tile)(int64_t depth, const Panel *a, const void *b, void *c, int64_t c_step, bool adds);
  /* The same for the first `rows` of a tile, with `b` where it lies. */
  void (*tile_in_place)(int rows, int64_t depth, const Panel *a, const void *b, int64_t b_step, void *c, int64_t c_step,
                        bool adds);
  /* c[j] = the sum of a[k] b[j * b_step + k], for j < count. */
  void (*dots)(int64_t depth, const void *a, const void *b, int64_t b_step, void *c, int64_t count);
  /* c[j] = the sum, or c[j] += the sum, of a[k] b[k * b_step + j], for j < count. */
  void (*add_rows)(int64_t depth, const void *a, const void *b, int64_t b_step, void *c, int64_t count, bool adds);
  const struct GemmKernels *narrower; /* With tiles half as wide, which are slower. Or null. */
} GemmKernels;

extern const GemmKernels bz_gemm_portable_float, bz_gemm_portable_double, bz_gemm_avx2_float, bz_gemm_avx2_double,
    bz_gemm_avx512_float, bz_gemm_avx512_double, bz_gemm_avx512_pairs, bz_gemm_neon_float, bz_gemm_neon_double;

const GemmKernels *bz_gemm_kernels(Isa isa, Dtype dtype);

/* Only a tile, of floats that each hold two bfloat16 items. Null unless that is faster. Subnormals count as 0. */
const GemmKernels *bz_gemm_pair_kernels(Isa isa);

/* The kernels that waste least on so many columns. */
static inline const GemmKernels *bz_fit_columns(const GemmKernels *kernels, int64_t columns) {
  return kernels->narrower && columns <= kernels->narrower->tile_columns ? kernels->narrower : kernels;
}

typedef struct {
  const char *data;
  int64_t row_step, column_step;
} Matrix;

static inline Matrix bz_transposed(Matrix m) { return (Matrix){m.data, m.column_step, m.row_step}; }

/* c = a b, in float32 or float64, where c is dense. No extent is 0. */
typedef struct {
  const GemmKernels *kernels;
  Dtype dtype;
  int64_t rows, columns, depth;
  Matrix a, b;
  char *c;
} Product;

/* The order of each sum depends on the product alone, not on the threads. `memory` is aligned to 64 bytes. */
size_t bz_gemm_memory(const Product *product, int threads);
void bz_gemm(const Product *product, int threads, char *memory);

/* Products with few rows read the second factor in place, once. That needs its rows to be contiguous, or with the very
 * fewest, its columns. */
enum { THIN_ROWS = 8 * TILE_ROWS, DOTTED_ROWS = 4 };
bool bz_is_thin(const Product *product);
size_t bz_thin_memory(const Product *product, int threads);
void bz_thin(const Product *product, int threads, char *memory);

/* Copies `count` rows of `from`, so that row i's item k is at to[k * width + i]. Other rows are zero. */
void bz_pack(char *to, int width, Matrix from, Dtype dtype, int64_t count, int64_t depth);
/* The same for any number of rows, in one strip after another. */
void bz_pack_strips(char *to, int width, Matrix from, Dtype dtype, int64_t count, int64_t depth);
