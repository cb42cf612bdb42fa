/* GGUF: a preamble, typed metadata, a description of each tensor with its axes in reverse order, then aligned data. */
#pragma once

#include "io/stored.h"

enum {
  GGUF_MAGIC = 0x46554747 /* "GGUF" */,
  GGUF_VERSION = 3,
  GGUF_DEFAULT_ALIGNMENT = 32,
  GGUF_LARGEST_ALIGNMENT = 1 << 21
};

/* ---- Metadata ---- */

enum { GGUF_STRING = 8, GGUF_LIST = 9, GGUF_VALUE_TYPES = 13 };

/* The dtype of a value, or BZ_DTYPE_COUNT unless it is a number. */
Dtype bz_gguf_value_dtype(uint32_t type);
/* The alignment that the metadata asks for, or 0 if that is not a uint32 power of two within the limit. The metadata's
 * arrays must have been evaluated. */
int64_t bz_gguf_alignment(Entries metadata);

/* ---- Tensors ---- */

enum { LARGEST_BLOCK = 256, SMALLEST_GROUP = 16 };

/* An unpacked quantized block. A value is its code times its group's scale, minus its group's minimum. */
typedef struct {
  int16_t codes[LARGEST_BLOCK];
  float scales[LARGEST_BLOCK / SMALLEST_GROUP], minima[LARGEST_BLOCK / SMALLEST_GROUP];
} Block;

typedef struct {
  uint16_t scale, bias; /* float16 */
} Affine;

typedef struct {
  uint32_t id;
  Dtype dtype; /* Of the loaded array. */
  const char *name;

  /* Quantized types only. Each has either `unpack` or `repack`. */
  int block_values, block_bytes, group_values;
  int bits;                                               /* Of a repacked code. */
  void (*unpack)(const uint8_t *bytes, Block *block);     /* Leaves the minima alone if the type has none. */
  Affine (*repack)(const uint8_t *bytes, uint8_t *codes); /* To one group of MLX's affine quantization. */
} TensorType;

/* Both return null if there is no such type. */
const TensorType *bz_gguf_type(uint32_t id);
const TensorType *bz_gguf_type_for(Dtype dtype);
