/* Matrices whose rows are read as float32, however they are stored, and the kernels that read them. */
#pragma once

#include "base/prefetch.h"
#include "base/settings.h"
#include "cpu/matmul/gemm.h"
#include "graph/routine.h"
#include "threads/forecast.h"

/* The form in which vectors meet codes: as floats, or as integers of some bytes. */
typedef enum { NO_DIGITS, ONE_BYTE = 1, THREE_BYTES = 3 } Digits;

typedef struct {
  Format format;
  Dtype dtype; /* Of plain items, or of the scales and biases. Never float64. */
  const char *data, *scales, *biases;
  int64_t length, row_bytes;
  int64_t step;  /* Between plain items, in items. Codes are adjacent, and so are the rows of scales and biases. */
  int64_t count; /* Of rows, if they have codes. */
  Digits digits; /* With any, the length is a multiple of 64. */
  /* From the plain items that `dots` and `add_rows` read to the memory that they ask for. 0 means later rows. */
  intptr_t ahead;
} Rows;

static inline Rows bz_plain_rows(const void *data, Dtype dtype, int64_t length, int64_t row_step, int64_t step) {
  return (Rows){
      .dtype = dtype, .data = data, .length = length, .row_bytes = row_step * bz_itemsize(dtype), .step = step};
}

/* A rectangle of a matrix. With codes, its columns start and end at multiples of 16. */
typedef struct {
  int64_t row, rows, column, columns;
} Patch;

/* The most columns that are decoded at a time, which are whole groups. */
enum { PIECE = 512, SMALLEST_GROUP = 16 };

/* Vectors are multiplied by this before they meet codes or pairs, and the sums are divided by it. Then no step on the
 * way underflows, although a kernel may divide by 2^25 or count subnormals as 0. */
#define PRESCALE 0x1p32f

/* The most rows that `dots` takes at a time, and the room that their products need. */
enum { DOT_ROWS = 128, DOT_STEP = DOT_ROWS + 8 };

/* In floats: a vector as `arrange` leaves it, and the scratch memory of `dots`. */
static inline int64_t bz_arranged_length(int64_t length) { return bz_round_up(length + length / 4 + 32, 16); }
/* A vector with codes to meet is followed by the sum of each group, and then by each group's unit, if it has digits. */
static inline int64_t bz_units_at(int64_t length) { return length + length / 8 + 16; }
static inline int64_t bz_dots_scratch(int64_t length) { return bz_round_up(length * 4 + 32, 16); }

/* How far `dots` asks for memory ahead of its turn. */
enum { PREFETCH_BYTES = 4096 };

static inline int64_t bz_scale_bytes(const Rows *w) {
  return (w->length >> __builtin_ctz((unsigned)w->format.group)) * (w->biases ? bz_itemsize(w->dtype) : 1);
}

static inline Stream bz_stream_of(const Rows *w, int64_t row, int64_t rows) {
  Stream s = {{{w->data + row * w->row_bytes, (size_t)MAX(rows * w->row_bytes, 0)}}};
  if (w->scales) s.parts[1] = (Bytes){w->scales + row * bz_scale_bytes(w), (size_t)(rows * bz_scale_bytes(w))};
  if (w->biases) s.parts[2] = (Bytes){w->biases + row * bz_scale_bytes(w), s.parts[1].size};
  return s;
}

/* Asks for what `dots` will not have time to, when it starts at this row. */
static inline void bz_prefetch_rows(const Rows *w, int64_t row) {
  Stream s = bz_stream_of(w, row, 0);
  for (int k = STREAM_PARTS - 1; k >= 0; k--)
    if (s.parts[k].data) bz_prefetch_bytes(s.parts[k].data, k ? PREFETCH_BYTES / 8 : PREFETCH_BYTES);
}

/* Sums of rows. Each has a factor for every row. */
typedef struct {
  float *out;
  const float *factors;
  int64_t count, out_step, factors_step;
} RowSums;

enum { FEW_QUERIES = 8 };

/* Attention scores, with a row for each of a few queries. A row has room for whole vectors. */
typedef struct {
  float *data;
  int64_t rows, count, step;
  float peaks[FEW_QUERIES], totals[FEW_QUERIES];
} Scores;

/* A strip of attention scores, with a row for each key and a lane for each query, and each query's running softmax. */
typedef struct {
  float *scores, *sums; /* `sums` has a row for each feature of the values. */
  float *peaks, *totals;
  int64_t keys, features, width;
} Strip;

enum { UNPACKED_ROWS = 8 * TILE_ROWS, UNPACKED_BYTES = 1024, UNPACKED_GROUPS = UNPACKED_BYTES / 16 + 16 };

/* A patch with an item for each code, so that a weight is code * scale + bias. Rows fill whole tiles. */
typedef struct {
  uint8_t codes[UNPACKED_ROWS][UNPACKED_BYTES + CACHE_LINE];
  float scales[UNPACKED_ROWS][UNPACKED_GROUPS], biases[UNPACKED_ROWS][UNPACKED_GROUPS];
} Unpacked;

/* Some rows of weights, and a strip of vectors, as wide as GEMM's: a lane for each, with four bytes of items or one
 * group's unit in it. */
typedef struct {
  const Unpacked *weights;
  int64_t row, depth;
  int group_shift;
  const float *codes, *units;
  float *sums;
  int64_t sums_step;
} CodeTile;

typedef struct {
  /* Puts a vector in the form and order in which `dots` meets the items of these rows. It may overwrite `from`. */
  void (*arrange)(float *to, float *from, const Rows *w);
  /* out[v * DOT_STEP + i] is the product of arranged vector v and row i of the patch, which spans every column. */
  void (*dots)(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch);
} DotKernels;

/* For rows with codes, which meet items narrower than floats, and are scaled afterwards. A row is whole runs of 64. */
typedef struct {
  DotKernels few; /* For 4-bit codes. */

  /* The rest are for many vectors. A record is a vector's items in order, then a unit for each group if the items are
   * bytes, or else room for one, and then the sum of each group. Making it overwrites `from`. */
  int item_bytes;
  void (*make_record)(float *record, float *from, const Rows *w);
  int widest_codes; /* In bits. Wider ones are unpacked in two parts. */
  void (*unpack)(Unpacked *to, const Rows *w, Patch patch, int part);
  /* Adds the products to the tile's sums, all but those of the biases. */
  void (*tile)(CodeTile tile, const Rows *w);
} CodeKernels;

/* For plain bfloat16 items that are moved about in pairs, as floats. */
typedef struct {
  /* As `decode`, but subnormal items, which the tile would count as 0, become NaN. */
  void (*copy_weights)(float *to, int64_t to_step, const Rows *from, Patch patch);
  /* Copies one row, times PRESCALE. */
  void (*copy_inputs)(float *to, const char *from, int64_t count);
} PairKernels;

typedef struct {
  void (*decode)(float *to, int64_t to_step, const Rows *from, Patch patch);
  void (*encode)(void *to, Dtype dtype, const float *from, int64_t count);

  /* Multiplies whole groups by PRESCALE. Gives the largest size among them if that dwarfs others, and otherwise 0. */
  float (*prescale)(float *x, int64_t count);
  /* Multiplies by the factor. Gives whether all are finite. */
  bool (*rescale)(float *x, int64_t count, float factor);
  /* For some affine rows, a bound on the size of a code times its scale, and of a bias. */
  void (*bound_terms)(float *bounds, const Rows *w, int64_t row, int64_t rows);
  /* At most a PIECE of one row, in whole groups. */
  void (*decode_exactly)(double *to, const Rows *from, Patch patch);

  DotKernels in_floats;
  /* Adds the rows of the patch, each times its factor, to each sum. `scratch` has room for the patch, unless the
   * rows are of adjacent plain items. */
  void (*add_rows)(const RowSums *sums, const Rows *w, Patch patch, float *scratch);

  /* Whether any item is junk. See prims/masking.h. */
  bool (*has_junk)(const float *x, int64_t count);
  /* Applies a mask to whole vectors of scores. Its terms are added, or else those that are 0 hide their scores. */
  void (*apply_mask)(float *scores, const float *terms, int64_t count, bool adds);
  /* Turns scores into exp(score - peak), and fills in the totals and peaks. A peak is finite unless a score is +inf. */
  void (*exponentiate)(Scores *scores);
  /* The same down each lane, with the peaks raised as needed, and what was summed so far scaled to suit. */
  void (*exponentiate_strip)(const Strip *strip);

  const CodeKernels *in_digits; /* Null unless the processor multiplies bytes faster than floats. */
  const CodeKernels *in_pairs;  /* For bfloat16 vectors and scales. Only where bz_gemm_pair_kernels finds any. */
  const PairKernels *plain_pairs;
} RowKernels;

extern const RowKernels bz_row_kernels_portable, bz_row_kernels_avx2, bz_row_kernels_avx512, bz_row_kernels_neon;

static inline const RowKernels *bz_row_kernels(Isa isa) {
#ifdef __x86_64__
  if (isa == ISA_AVX512) return &bz_row_kernels_avx512;
  if (isa == ISA_AVX2) return &bz_row_kernels_avx2;
#elif defined(__aarch64__)
  if (isa == ISA_NEON) return &bz_row_kernels_neon;
#endif
  return &bz_row_kernels_portable;
}
