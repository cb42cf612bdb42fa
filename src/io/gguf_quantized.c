/* Reads quantized tensors a run of blocks at a time, so that the file's bytes are never held whole. */
#include "graph/build.h"
#include "io/gguf.h"

enum { CODES, SCALES, BIASES };

typedef struct {
  const Source *source;
  const Stored *stored;
  const TensorType *type;
  Nodes arrays;
} Decoding;

static void decode(const Decoding *d, const uint8_t *bytes, int64_t first, int64_t count) {
  const TensorType *type = d->type;
  uint16_t *to = (uint16_t *)d->arrays.v[0]->data + first * type->block_values;
  Block b = {0};
  for (int64_t number = 0; number < count; number++, bytes += type->block_bytes) {
    type->unpack(bytes, &b);
    for (int g = 0, i = 0; i < type->block_values; g++)
      for (int end = i + type->group_values; i < end; i++)
        *to++ = bz_float_to_half(b.scales[g] * b.codes[i] - b.minima[g]);
  }
}

static void repack(const Decoding *d, const uint8_t *bytes, int64_t first, int64_t count) {
  TensorType type = *d->type;
  uint8_t *codes = (uint8_t *)d->arrays.v[CODES]->data;
  uint16_t *scales = (uint16_t *)d->arrays.v[SCALES]->data, *biases = (uint16_t *)d->arrays.v[BIASES]->data;
  for (int64_t i = first; i < first + count; i++, bytes += type.block_bytes) {
    Affine group = type.repack(bytes, codes + i * (type.block_values * type.bits / 8));
    scales[i] = group.scale;
    biases[i] = group.bias;
  }
}

static void read_blocks(Scope *s, const void *context, int64_t first, int64_t count) {
  const Decoding *d = context;
  int size = d->type->block_bytes;
  Buffer *run = bz_buffer_new((size_t)(count * size));
  if (!run) bz_out_of_memory(s);
  if (run && bz_read_at(s, d->source, run->data, count * size, (int64_t)d->stored->offset + first * size))
    (d->type->repack ? repack : decode)(d, (const uint8_t *)run->data, first, count);
  bz_unref(run);
}

/* An array with one item for every `share` values along the last axis. */
static Node *new_part(Scope *s, Dtype dtype, Shape shape, int share) {
  shape.dim[shape.rank - 1] /= share;
  return bz_new_array(s, dtype, bz_ints(&shape));
}

Nodes bz_read_quantized(Scope *s, const Source *source, const Stored *stored, const TensorType *type) {
  Nodes arrays = bz_nodes(s, type->repack ? 3 : 1);
  if (!arrays.n) return NO_NODES;
  arrays.v[CODES] = new_part(s, type->dtype, stored->shape, type->repack ? 32 / type->bits : 1);
  for (int i = SCALES; i < arrays.n; i++) arrays.v[i] = new_part(s, BZ_F16, stored->shape, type->group_values);
  bz_read_in_runs(s, source, (int64_t)stored->size / type->block_bytes, type->block_bytes, read_blocks,
                  &(Decoding){source, stored, type, arrays});
  return arrays;
}
