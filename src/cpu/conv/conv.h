/* Convolutions as matrix products whose first factor is never built.
 *
 * Once a block of the input has its padding, the item that output pixel p meets at tap and channel k lies at
 * pixels[p] + taps[k]. So one kernel, which reads through two tables of offsets, gives the output, and with the tables
 * exchanged it gives the gradient for the weights. Steps and offsets count items. */
#pragma once

#include "cpu/loops/fused.h"
#include "graph/convolution.h"

/* ---- Kernels ---- */

typedef struct {
  const int64_t *at;
  int64_t count;
} Offsets;

/* c[c_rows[i] + j] = the sum over k of a[rows[i] + depths[k]] b[k * width + j], for j < columns <= width. */
typedef struct {
  const void *a, *b;
  void *c;
  Offsets rows, depths;
  const int64_t *c_rows;
  int64_t columns;
  bool adds;     /* To what c holds. */
  bool lanewise; /* Column j reads `a` j items further on. Items up to the width are read, whatever `columns` is. */
} Contraction;

enum { WIDEST_STRIP = 32 };

/* Item (k, j) is at data[rows[k] + column_at[j]]. Packed, it is at k * width + j. */
typedef struct {
  char *data;
  Offsets rows;
  int64_t columns, column_at[WIDEST_STRIP];
  int64_t row_run; /* The rows come in runs of so many, whose offsets are consecutive. */
  bool has_adjacent_columns;
  bool is_bfloat16; /* Packed, it is float32. */
} Strip;

/* Row i of `from` has `length` items, which are added to a line from item (i - halo) * hop on. Only items `begin` to
 * `end` of the line are made. */
typedef struct {
  char *line;
  const char *from;
  int64_t row_step, length, hop, halo, begin, end;
} OverlapAdd;

/* Item j of pixel i is at data[i * step + items[j]]. The first `adjacent` of those offsets are 0, 1, 2 and so on. */
typedef struct {
  const char *data;
  int64_t count, step;
  Offsets items;
  int64_t adjacent;
  bool is_bfloat16; /* Copied, they are float32. */
} Pixels;

typedef struct {
  int width, lanes; /* In items: of a strip, and of a vector. */
  void (*contract)(const Contraction *work);
  void (*pack)(void *to, const Strip *from); /* Other columns are zero. */
  /* Stores the sum of `count` packed strips that lie `step` apart, and spoils the first. */
  void (*unpack_sum)(const Strip *to, void *from, int64_t count, int64_t step);
  void (*copy)(void *to, int64_t to_step, Pixels from);
  void (*overlap_add)(const OverlapAdd *work);
} ConvKernels;

/* For float32, and for float64. */
extern const ConvKernels bz_conv_portable[2], bz_conv_avx2[2], bz_conv_avx512[2], bz_conv_neon[2];
/* For factors whose items are pairs of bfloat16, and sums in float32. Never lanewise. */
extern const ConvKernels bz_conv_pairs_avx512;

/* ---- Pairs of bfloat16 ---- */

/* An operand, with room for the layout and the memory of its pairs. */
typedef struct {
  Tensor tensor;
  Buffer *memory; /* Null, or else the caller's to release. */
  int extents[MAX_SPATIAL_RANK + 2];
  int64_t strides[MAX_SPATIAL_RANK + 2];
} ConvOperand;

/* Where it is both exact and faster, makes each item of two bfloat16 operands a pair of neighbours along `axis`, which
 * the convolution sums over. Their dtype is then BZ_U32. False when memory runs out. */
bool bz_pair_operands(ConvOperand operands[2], int axis, double products);

/* ---- A convolution without input dilation ---- */

/* The batch is an axis with one tap, and so is each spatial axis that is missing. */
enum { CONV_AXES = MAX_SPATIAL_RANK + 1 };

/* Output p meets tap k at input start + p * stride + k * dilation, which is padding unless it is below `inputs`. */
typedef struct {
  int64_t inputs, outputs, taps;
  int64_t start, stride, dilation;
  int64_t x_step, y_step, w_step;
  int64_t block; /* How many outputs a block has. */
  /* Only the last axis has these. See widen.c. */
  int64_t halo;     /* A block also computes so many of the next block's outputs. */
  int64_t overhang; /* An output stands for so many adjacent ones besides itself. */
} ConvAxis;

typedef struct {
  const ConvKernels *kernels;
  /* Of an item of the sums, and of each array. Items of 2 bytes are bfloat16, and become floats on the way in. */
  int64_t size, x_size, w_size, y_size;
  char *x, *w, *y;
  ConvAxis axis[CONV_AXES];
  int64_t x_channel_step, w_channel_step, w_feature_step, y_feature_step;
  int64_t features, channels; /* All the features, and the channels that each reads. */
  int64_t fan_out;            /* How many features read the same channels. */
  /* Those features form a group, unless they are too few to fill a vector, as in a depthwise convolution. Then each
   * lane reads channels of its own, and a group is any run of features, of which the last may be short. */
  bool lanewise;
  int64_t groups, group_features;

  /* After widening, the true features repeat along the lanes, and each repeat has its weights a step further on. */
  int64_t true_features, w_repeat_step;
  /* If `hop` is not 0, the pixels of a line are overlapped and added, and items `begin` to `end` are the output. */
  int64_t hop, begin, end;

  /* From bz_divide_conv. A task works on a block of pixels and a slice of one group's channels at a time. */
  int64_t taps, pixels, blocks, block_pixels, slices, slice_channels, group_strips;
  int threads;

  const Invocation *run;
  const Epilogue *epilogue; /* To run on each finished block, or null. With one, `y` may be null. */
} Conv;

/* Both give false when memory runs out. */
bool bz_conv_output(const Conv *conv);
bool bz_conv_weights(const Conv *conv);

/* ---- Widening: ways to fill the lanes when the output's features are few ---- */

/* Spacings are input dilations. Overlap-add takes care of the last axis's. */
bool bz_suits_overlap_add(const Conv *conv, const int64_t *spacings);
void bz_widen_by_taps(Conv *conv, int64_t spacing);
/* How many adjacent outputs could share a strip. 1 if the convolution does not suit that. */
int64_t bz_pixels_in_strip(const Conv *conv, int64_t spacing);
/* The part that makes `groups` times `pixels` outputs along the last axis, from output `first` on. */
Conv bz_widened_by_pixels(Conv conv, int64_t first, int64_t groups, int64_t pixels);

/* ---- Blocks ---- */

void bz_divide_conv(Conv *conv);

/* How many of a group's strips a task takes: all, unless that would leave threads short of the `tasks` there are. */
int64_t bz_strips_per_task(const Conv *conv, int64_t tasks);

/* The block that a thread is working on. `memory` is the thread's, and holds the tables and any copy of the input. */
typedef struct {
  int64_t first[CONV_AXES], count[CONV_AXES];
  int64_t y_offset; /* Of its first pixel. */
  Offsets y_pixels;
  const char *x;
  Offsets x_pixels, x_taps;
  char *memory;
} Block;

/* A multiple of CACHE_LINE. */
int64_t bz_block_memory(const Conv *conv);
/* Finds the block's outputs. */
Block bz_conv_block(const Conv *conv, int64_t index, char *memory);
/* Finds the block's input for one slice, and copies it if it needs padding or a better layout. */
void bz_load_slice(const Conv *conv, Block *block, int64_t group, int64_t slice);

/* The weights of one slice for one strip of features, with a row for each of x_taps. `table` has room for them. */
Strip bz_weights_strip(const Conv *conv, int64_t group, int64_t slice, int64_t strip, int64_t *table);
/* The block's cotangents for one strip of features, with a row for each of y_pixels. */
Strip bz_cotangents_strip(const Conv *conv, const Block *block, int64_t group, int64_t strip);

/* The most rows that a slice of the weights has. */
static inline int64_t bz_slice_depth(const Conv *conv) { return conv->taps * conv->slice_channels; }

static inline int64_t bz_first_feature(const Conv *conv, int64_t group, int64_t strip) {
  return group * conv->group_features + strip * conv->kernels->width;
}

/* The last group may have fewer than group_strips. */
static inline int64_t bz_strip_count(const Conv *conv, int64_t group) {
  return MIN(bz_ceil_div(conv->features - bz_first_feature(conv, group, 0), conv->kernels->width), conv->group_strips);
}

static inline int64_t bz_strip_columns(const Conv *conv, int64_t group, int64_t strip) {
  int64_t end = MIN((group + 1) * conv->group_features, conv->features);
  return MIN(end - bz_first_feature(conv, group, strip), conv->kernels->width);
}

/* What a strip of features reads of a loaded slice. */
static inline const char *bz_strip_input(const Conv *conv, const Block *block, int64_t strip) {
  return block->x + (conv->lanewise ? strip * conv->kernels->width * conv->size : 0);
}

/* ---- Packed weights: a strip for each section, which is one slice of one group, and each run of its features ---- */

static inline int64_t bz_strip_bytes(const Conv *conv) {
  return bz_slice_depth(conv) * conv->kernels->width * conv->size;
}

/* For a strip that a thread packs or unpacks for itself, and then the table for bz_weights_strip. */
static inline int64_t bz_own_strip_bytes(const Conv *conv) {
  return bz_round_up(bz_strip_bytes(conv) + bz_slice_depth(conv) * (int64_t)sizeof(int64_t), CACHE_LINE);
}

static inline int64_t bz_packed_bytes(const Conv *conv) {
  return conv->groups * conv->slices * conv->group_strips * bz_strip_bytes(conv);
}

static inline char *bz_packed_strip(const Conv *conv, char *packed, int64_t section, int64_t strip) {
  return packed + (section * conv->group_strips + strip) * bz_strip_bytes(conv);
}

/* Each thread's memory, which is at least bz_block_memory. */
typedef struct {
  char *memory;
  int64_t bytes_each;
} Workers;

static inline char *bz_worker_memory(Workers workers, int worker) {
  return workers.memory + worker * workers.bytes_each;
}

void bz_pack_weights(const Conv *conv, char *packed, Workers workers);
/* Stores the sum of several whole sets of packed strips, which lie end to end, and spoils the first. */
void bz_unpack_weights(const Conv *conv, char *sums, int64_t shares, Workers workers);
