/* Loads GGUF. Once the scope has failed every read returns zeros, so only loops and pointers need to check for
 * failure. */
#include "graph/build.h"
#include "io/gguf/gguf.h"
#include "io/text.h"

#include <inttypes.h>

/* The fewest bytes that a string, an item of metadata and a tensor's description take in the header. */
enum { STRING_BYTES = 8, METADATA_BYTES = STRING_BYTES + 4 + 1, TENSOR_BYTES = STRING_BYTES + 4 + 4 + 8 };

/* ---- The header ---- */

/* Whether the header can have `count` more items, checked before anything is allocated for them. */
static bool header_can_hold(Scope *s, const Source *source, uint64_t count, int item_bytes) {
  if (count > (uint64_t)MAX(LARGEST_HEADER - source->position, 0) / (uint64_t)item_bytes)
    return bz_refuse(s, source,
                     "a length of %" PRIu64 " before offset %" PRId64 " takes its header over the limit of %d bytes",
                     count, source->position, LARGEST_HEADER);
  return bz_check_span(s, source, (uint64_t)source->position, count * (uint64_t)item_bytes, "the header");
}

static uint64_t read_number(Scope *s, Source *source, int bytes) {
  uint64_t value = 0;
  return bz_read_next(s, source, &value, (uint64_t)bytes, "the header") ? value : 0;
}

static int read_count(Scope *s, Source *source, int item_bytes) {
  uint64_t count = read_number(s, source, 8);
  return header_can_hold(s, source, count, item_bytes) ? (int)count : 0;
}

static String read_string(Scope *s, Source *source) {
  size_t size = (size_t)read_count(s, source, 1);
  const char *data = bz_read_text(s, source, size, "the header");
  return data ? (String){data, size} : bz_text("");
}

/* ggml and mlx-c look names up as C strings, so two that differ only after a zero would be taken for one. */
static String read_name(Scope *s, Source *source) {
  String name = read_string(s, source);
  if (bz_holds_zero(name)) bz_refuse(s, source, "the name %s holds a zero byte", bz_quoted_text(s, name));
  return name;
}

static void read_preamble(Scope *s, Source *source) {
  if (read_number(s, source, 4) != GGUF_MAGIC) bz_refuse(s, source, "it is not a GGUF file");
  uint32_t version = (uint32_t)read_number(s, source, 4);
  if (version && !(version & 0xffff)) bz_refuse(s, source, "big-endian GGUF is not supported");
  if (version < 2 || version > GGUF_VERSION) bz_refuse(s, source, "GGUF version %" PRIu32 " is not supported", version);
}

static void check_distinct(Scope *s, const Source *source, Entries entries, const char *what) {
  Entries sorted = bz_sorted_entries(s, entries);
  for (int i = 1; i < sorted.n && !bz_failed(s); i++)
    if (bz_compare_texts(sorted.v[i - 1].name, sorted.v[i].name) == 0)
      bz_refuse(s, source, "%s %s appears twice", what, bz_quoted_text(s, sorted.v[i].name));
}

/* ---- Metadata ---- */

static Node *read_numbers(Scope *s, Source *source, Dtype dtype, bool is_list) {
  int count = is_list ? read_count(s, source, bz_itemsize(dtype)) : 1;
  Node *x = bz_new_array(s, dtype, (Ints){&count, is_list});
  if (bz_read_next(s, source, x->data, (uint64_t)count * (uint64_t)bz_itemsize(dtype), "the header") &&
      dtype == BZ_BOOL)
    bz_normalize_bools(x->data, count);
  return x;
}

static void read_strings(Scope *s, Source *source, Entry *entry) {
  entry->kind = ENTRY_TEXTS;
  entry->text_count = read_count(s, source, STRING_BYTES);
  entry->texts = bz_alloc(s, (size_t)entry->text_count * sizeof *entry->texts);
  for (int i = 0; i < entry->text_count && !bz_failed(s); i++) entry->texts[i] = read_string(s, source);
}

static Entry read_metadata(Scope *s, Source *source) {
  Entry entry = {.name = read_name(s, source)};
  uint32_t type = (uint32_t)read_number(s, source, 4);
  bool is_list = type == GGUF_LIST;
  if (is_list) type = (uint32_t)read_number(s, source, 4);
  if (type == GGUF_LIST)
    bz_refuse(s, source, "metadata %s is a list of lists, which is not supported", bz_quoted_text(s, entry.name));
  else if (type >= GGUF_VALUE_TYPES)
    bz_refuse(s, source, "metadata %s has the unknown type %" PRIu32, bz_quoted_text(s, entry.name), type);
  else if (type != GGUF_STRING)
    entry.array = read_numbers(s, source, bz_gguf_value_dtype(type), is_list);
  else if (is_list)
    read_strings(s, source, &entry);
  else
    entry = (Entry){entry.name, ENTRY_TEXT, .text = read_string(s, source)};
  return entry;
}

/* ---- Quantized tensors, read a run of blocks at a time so that the file's bytes are never held whole ---- */

enum { CODES, SCALES, BIASES };

typedef struct {
  const Source *source;
  const StoredArray *stored;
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

/* An array with one item for every `values_per_item` values along the last axis. */
static Node *new_part(Scope *s, Dtype dtype, Shape shape, int values_per_item) {
  shape.dim[shape.rank - 1] /= values_per_item;
  return bz_new_array(s, dtype, bz_ints(&shape));
}

/* Gives one array, or three if the type is repacked: codes, scales and biases. */
static Nodes read_quantized(Scope *s, const Source *source, const StoredArray *stored, const TensorType *type) {
  Nodes arrays = bz_nodes(s, type->repack ? 3 : 1);
  if (!arrays.n) return NO_NODES;
  arrays.v[CODES] = new_part(s, type->dtype, stored->shape, type->repack ? 32 / type->bits : 1);
  for (int i = SCALES; i < arrays.n; i++) arrays.v[i] = new_part(s, BZ_F16, stored->shape, type->group_values);
  bz_read_in_runs(s, source, (int64_t)stored->size / type->block_bytes, type->block_bytes, read_blocks,
                  &(Decoding){source, stored, type, arrays});
  return arrays;
}

/* ---- Tensors ---- */

typedef struct {
  int count;
  String *names;
  const TensorType **types;
  StoredArray *stored;
} Tensors;

static void measure(Scope *s, const Source *source, StoredArray *stored, const TensorType *type) {
  stored->dtype = type->dtype;
  stored->size = bz_dense_bytes(stored);
  if (!type->block_bytes) return;
  Ints shape = bz_ints(&stored->shape);
  if (!shape.n || shape.v[shape.n - 1] % type->block_values)
    bz_refuse(s, source, "%s of shape %s is %s, whose rows must be a multiple of %d long", stored->what,
              bz_ints_text(s, shape), type->name, type->block_values);
  stored->size = (uint64_t)(bz_product(shape) / type->block_values * type->block_bytes);
}

static void describe_tensor(Scope *s, Source *source, Tensors *tensors, int i) {
  StoredArray *stored = &tensors->stored[i];
  tensors->names[i] = read_name(s, source);
  stored->what = bz_format(s, "tensor %s", bz_quoted_text(s, tensors->names[i]));
  for (uint64_t rank = read_number(s, source, 4); rank && !bz_failed(s); rank--)
    bz_add_stored_axis(s, source, stored, read_number(s, source, 8));
  bz_reverse_stored_axes(stored);
  uint32_t id = (uint32_t)read_number(s, source, 4);
  stored->offset = read_number(s, source, 8);
  if ((tensors->types[i] = bz_gguf_type(id)))
    measure(s, source, stored, tensors->types[i]);
  else
    bz_refuse(s, source, "%s has GGUF type %" PRIu32 ", which is not supported", stored->what, id);
}

/* Makes the offsets count from the start of the file. */
static void place_tensors(Scope *s, const Source *source, Tensors tensors, Entries metadata) {
  if (bz_failed(s)) return;
  int64_t alignment = bz_gguf_alignment(metadata);
  if (!alignment) {
    bz_refuse(s, source, "general.alignment is not a uint32 power of two up to %d", GGUF_LARGEST_ALIGNMENT);
    return;
  }
  uint64_t start = (uint64_t)bz_round_up(source->position, alignment);
  for (StoredArray *stored = tensors.stored; stored < tensors.stored + tensors.count; stored++) {
    uint64_t offset = stored->offset;
    if (offset % (uint64_t)alignment || __builtin_add_overflow(offset, start, &stored->offset))
      bz_refuse(s, source, "%s has offset %" PRIu64 ", which is too large or not a multiple of %" PRId64, stored->what,
                offset, alignment);
  }
  bz_check_stored(s, source, tensors.stored, tensors.count);
}

/* Scales and biases are named as MLX's quantized layers name them. */
static const char *part_name(Scope *s, const char *name, int part) {
  if (!part) return name;
  const char *dot = strrchr(name, '.');
  size_t stem = dot && strcmp(dot, ".weight") == 0 ? (size_t)(dot - name) : strlen(name);
  return bz_format(s, "%.*s.%s", (int)stem, name, part == 1 ? "scales" : "biases");
}

static Entries read_tensors(Scope *s, const Source *source, Tensors tensors) {
  Entries entries = bz_entries(s, 3 * tensors.count);
  entries.n = 0;
  for (int i = 0; i < tensors.count && !bz_failed(s); i++) {
    const StoredArray *stored = &tensors.stored[i];
    Nodes parts = tensors.types[i]->block_bytes ? read_quantized(s, source, stored, tensors.types[i])
                                                : NODES(bz_read_stored(s, source, stored));
    for (int k = 0; k < parts.n; k++)
      entries.v[entries.n++] = (Entry){bz_text(part_name(s, tensors.names[i].data, k)), .array = parts.v[k]};
  }
  return entries;
}

Archive bz_load_gguf(Scope *s, Source *source) {
  if (bz_failed(s)) return (Archive){0};
  read_preamble(s, source);
  Tensors tensors = {.count = read_count(s, source, TENSOR_BYTES)};
  Entries metadata = bz_entries(s, read_count(s, source, METADATA_BYTES));
  for (int i = 0; i < metadata.n && !bz_failed(s); i++) metadata.v[i] = read_metadata(s, source);
  check_distinct(s, source, metadata, "metadata");

  tensors.names = bz_alloc(s, (size_t)tensors.count * sizeof *tensors.names);
  tensors.types = bz_alloc(s, (size_t)tensors.count * sizeof *tensors.types);
  tensors.stored = bz_alloc(s, (size_t)tensors.count * sizeof *tensors.stored);
  for (int i = 0; i < tensors.count && !bz_failed(s); i++) describe_tensor(s, source, &tensors, i);
  place_tensors(s, source, tensors, metadata);
  Entries arrays = read_tensors(s, source, tensors);
  check_distinct(s, source, arrays, "tensor");
  return (Archive){arrays, metadata};
}
