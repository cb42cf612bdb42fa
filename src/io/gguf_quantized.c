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

static void store_values(const Decoding *d, const Block *b, int64_t number) {
  int values = d->type->block_values, group = d->type->group_values;
  uint16_t *to = (uint16_t *)d->arrays.v[0]->data + number * values;
  for (int g = 0; g * group < values; g++)
    for (int i = g * group; i < (g + 1) * group; i++)
      to[i] = bz_float_to_half(b->scales[g] * b->codes[i] - b->minima[g]);
}

/* Each block is one group. */
static void store_affine(const Decoding *d, const Block *b, int64_t number) {
  int bytes = d->type->block_values * d->type->affine_bits / 8;
  uint8_t *to = (uint8_t *)d->arrays.v[CODES]->data + number * bytes;
  if (d->type->affine_bits == 8)
    for (int i = 0; i < bytes; i++) to[i] = (uint8_t)b->codes[i];
  else
    for (int i = 0; i < bytes; i++) to[i] = (uint8_t)(b->codes[2 * i] | b->codes[2 * i + 1] << 4);
  ((uint16_t *)d->arrays.v[SCALES]->data)[number] = bz_float_to_half(b->scales[0]);
  ((uint16_t *)d->arrays.v[BIASES]->data)[number] = bz_float_to_half(-b->minima[0]);
}

static void read_blocks(Scope *s, const void *context, int64_t first, int64_t count) {
  const Decoding *d = context;
  int size = d->type->block_bytes;
  Buffer *run = bz_buffer_new((size_t)(count * size));
  if (!run) bz_out_of_memory(s);
  if (run && bz_read_at(s, d->source, run->data, count * size, (int64_t)d->stored->offset + first * size)) {
    Block block = {0};
    for (int64_t i = 0; i < count; i++) {
      d->type->unpack((const uint8_t *)run->data + i * size, &block);
      (d->type->affine_bits ? store_affine : store_values)(d, &block, first + i);
    }
  }
  bz_unref(run);
}

/* An array with one item for every `share` values along the last axis. */
static Node *new_part(Scope *s, Dtype dtype, Shape shape, int share) {
  shape.dim[shape.rank - 1] /= share;
  return bz_new_array(s, dtype, bz_ints(&shape));
}

Nodes bz_read_quantized(Scope *s, const Source *source, const Stored *stored, const TensorType *type) {
  Nodes arrays = bz_nodes(s, type->affine_bits ? 3 : 1);
  if (!arrays.n) return NO_NODES;
  arrays.v[CODES] = new_part(s, type->dtype, stored->shape, type->affine_bits ? 32 / type->affine_bits : 1);
  for (int i = SCALES; i < arrays.n; i++) arrays.v[i] = new_part(s, BZ_F16, stored->shape, type->group_values);
  bz_read_in_runs(s, source, (int64_t)stored->size / type->block_bytes, type->block_bytes, read_blocks,
                  &(Decoding){source, stored, type, arrays});
  return arrays;
}
