/* safetensors: the header's length in 8 bytes, a JSON object that describes each tensor, then their data. */
#include "base/yajl.h"
#include "eval/eval.h"
#include "io/json.h"
#include "io/stored.h"

#include <inttypes.h>
#include <stdlib.h>

static const char metadata_key[] = "__metadata__";

/* A dtype is saved under its first name. 8-bit floats load as their bits. */
static const struct {
  const char *name;
  Dtype dtype;
} types[] = {
    {"BOOL", BZ_BOOL}, {"U8", BZ_U8},   {"U16", BZ_U16},    {"U32", BZ_U32},    {"U64", BZ_U64}, {"I8", BZ_I8},
    {"I16", BZ_I16},   {"I32", BZ_I32}, {"I64", BZ_I64},    {"F16", BZ_F16},    {"F32", BZ_F32}, {"F64", BZ_F64},
    {"BF16", BZ_BF16}, {"C64", BZ_C64}, {"F8_E4M3", BZ_U8}, {"F8_E8M0", BZ_U8},
};

/* ---- Loading. As in the `safetensors` library, the last entry with a given name wins. ---- */

static bool is(const Json *value, JsonKind kind) { return value && value->kind == kind; }

/* An object, or null on failure. */
static const Json *read_header(Scope *s, Source *source) {
  uint64_t length = 0;
  bz_read_next(s, source, &length, sizeof length, "the header");
  if (length > LARGEST_HEADER)
    bz_refuse(s, source, "it is not a safetensors file, or its header of %" PRIu64 " bytes is over the limit of %d",
              length, LARGEST_HEADER);
  const char *text = bz_read_text(s, source, length, "the header"), *problem = NULL;
  const Json *header = text ? bz_parse_json(s, (String){text, length}, &problem) : NULL;
  if (problem) bz_refuse(s, source, "its header is not valid JSON: %s", problem);
  if (is(header, JSON_OBJECT)) return header;
  bz_refuse(s, source, "its header is not a JSON object");
  return NULL;
}

/* The member of `object` with this key, or null. Refuses the source if the key appears twice. */
static const Json *field(Scope *s, const Source *source, const Json *object, const char *what, const char *key) {
  const Json *member = is(object, JSON_OBJECT) ? object->first : NULL;
  while (member && !bz_text_is(member->key, key)) member = member->next;
  if (member && member->shadowed) bz_refuse(s, source, "%s has the duplicate key '%s'", what, key);
  return member;
}

static Entries parse_metadata(Scope *s, const Source *source, const Json *object) {
  if (!object || is(object, JSON_NULL)) return (Entries){0};
  if (!is(object, JSON_OBJECT)) bz_refuse(s, source, "its metadata is not an object");
  Entries entries = bz_entries(s, object->count);
  entries.n = 0;
  for (const Json *member = object->first; member && !bz_failed(s); member = member->next)
    if (!is(member, JSON_STRING))
      bz_refuse(s, source, "metadata %s is not a string", bz_quoted_text(s, member->key));
    else if (!member->shadowed)
      entries.v[entries.n++] = (Entry){member->key, ENTRY_TEXT, .text = member->text};
  return entries;
}

/* The value as a non-negative integer, saturating, or else a negative number. */
static int64_t count_of(const Json *value) {
  if (!is(value, JSON_NUMBER)) return -1;
  char *end;
  int64_t count = strtoimax(value->text.data, &end, 10);
  return *end ? -1 : count;
}

static bool parse_dtype(Scope *s, const Source *source, StoredArray *stored, const Json *dtype) {
  bool is_tag = is(dtype, JSON_OBJECT) && dtype->count == 1 && is(dtype->first, JSON_NULL); /* {"F32": null} */
  if (!is_tag && !is(dtype, JSON_STRING)) return bz_refuse(s, source, "%s has no dtype", stored->what);
  String name = is_tag ? dtype->first->key : dtype->text;
  for (size_t i = 0; i < COUNT(types); i++)
    if (bz_text_is(name, types[i].name)) {
      stored->dtype = types[i].dtype;
      return true;
    }
  return bz_refuse(s, source, "%s has dtype %s, which is not supported", stored->what, bz_quoted_text(s, name));
}

static bool parse_shape(Scope *s, const Source *source, StoredArray *stored, const Json *shape) {
  if (!is(shape, JSON_ARRAY)) return bz_refuse(s, source, "%s has no shape", stored->what);
  for (const Json *extent = shape->first; extent; extent = extent->next) {
    if (count_of(extent) < 0)
      return bz_refuse(s, source, "axis %d of %s has a length that is negative or not whole", stored->shape.rank,
                       stored->what);
    if (!bz_add_stored_axis(s, source, stored, (uint64_t)count_of(extent))) return false;
  }
  return true;
}

static bool parse_offsets(Scope *s, const Source *source, StoredArray *stored, const Json *offsets) {
  bool is_pair = is(offsets, JSON_ARRAY) && offsets->count == 2;
  int64_t begin = is_pair ? count_of(offsets->first) : -1, end = is_pair ? count_of(offsets->first->next) : -1;
  if (begin < 0 || end < begin)
    return bz_refuse(s, source, "%s needs data_offsets that are a start and an end", stored->what);
  stored->offset = (uint64_t)source->position + (uint64_t)begin;
  stored->size = (uint64_t)(end - begin);
  return stored->size == bz_dense_bytes(stored) ||
         bz_refuse(s, source, "%s has %" PRIu64 " bytes, but shape %s of %s needs %" PRIu64, stored->what, stored->size,
                   bz_ints_text(s, bz_ints(&stored->shape)), bz_dtype_name(stored->dtype), bz_dense_bytes(stored));
}

/* A tensor is an object of three fields, or a list of their values. */
static bool parse_tensor(Scope *s, const Source *source, StoredArray *stored, const Json *tensor) {
  const char *what = stored->what = bz_format(s, "tensor %s", bz_quoted_text(s, tensor->key));
  const Json *item = is(tensor, JSON_ARRAY) && tensor->count == 3 ? tensor->first : NULL;
  return parse_dtype(s, source, stored, item ? item : field(s, source, tensor, what, "dtype")) &&
         parse_shape(s, source, stored, item ? item->next : field(s, source, tensor, what, "shape")) &&
         parse_offsets(s, source, stored, item ? item->next->next : field(s, source, tensor, what, "data_offsets"));
}

static Entries load_tensors(Scope *s, Source *source, const Json *header) {
  Entries tensors = bz_entries(s, header->count);
  StoredArray *stored = bz_alloc(s, (size_t)tensors.n * sizeof *stored);
  if (!stored || !tensors.v) return (Entries){0};
  const Json *duplicate = NULL;
  tensors.n = 0;
  for (const Json *tensor = header->first; tensor && !bz_failed(s); tensor = tensor->next)
    if (tensor->shadowed)
      duplicate = tensor;
    else if (!bz_text_is(tensor->key, metadata_key) && parse_tensor(s, source, &stored[tensors.n], tensor))
      tensors.v[tensors.n++].name = tensor->key;
  /* The format allows no unused bytes, but a host's reader may be part of a larger container. */
  uint64_t covered = bz_check_stored(s, source, stored, tensors.n), size = (uint64_t)(source->size - source->position);
  if (covered != size && duplicate)
    bz_refuse(s, source, "tensor %s has a duplicate, which hides its data", bz_quoted_text(s, duplicate->key));
  if (covered != size && !source->reader)
    bz_refuse(s, source, "its header describes %" PRIu64 " bytes of data, but it has %" PRIu64, covered, size);
  for (int i = 0; i < tensors.n; i++) tensors.v[i].array = bz_load_stored(s, source, &stored[i]);
  return tensors;
}

Archive bz_load_safetensors(Scope *s, Source *source) {
  const Json *header = bz_failed(s) ? NULL : read_header(s, source);
  if (!header) return (Archive){0};
  Entries metadata = parse_metadata(s, source, field(s, source, header, "its header", metadata_key));
  return (Archive){load_tensors(s, source, header), metadata};
}

/* ---- Saving. Keys are sorted at every level, as MLX writes them. ---- */

/* A member of the header. The one without an array is the metadata. */
typedef struct {
  String name;
  const Node *array;
  int64_t begin, end;
} Member;

typedef struct {
  Member *members;
  int count;
  Entries metadata;
} Header;

static int by_name(const void *a, const void *b) {
  return bz_compare_texts(((const Member *)a)->name, ((const Member *)b)->name);
}

static void write_text(yajl_gen json, String text) {
  yajl_gen_string(json, (const unsigned char *)text.data, text.size);
}

static void write_metadata(yajl_gen json, Entries metadata) {
  if (!metadata.n) {
    yajl_gen_null(json);
    return;
  }
  yajl_gen_map_open(json);
  for (int i = 0; i < metadata.n; i++) {
    write_text(json, metadata.v[i].name);
    write_text(json, metadata.v[i].text);
  }
  yajl_gen_map_close(json);
}

static void write_tensor(yajl_gen json, const Member *tensor) {
  const Node *x = tensor->array;
  size_t type = 0;
  while (types[type].dtype != x->dtype) type++;
  yajl_gen_map_open(json);
  bz_json_string(json, "data_offsets");
  yajl_gen_array_open(json);
  yajl_gen_integer(json, tensor->begin);
  yajl_gen_integer(json, tensor->end);
  yajl_gen_array_close(json);
  bz_json_string(json, "dtype");
  bz_json_string(json, types[type].name);
  bz_json_string(json, "shape");
  yajl_gen_array_open(json);
  for (int i = 0; i < x->rank; i++) yajl_gen_integer(json, x->extents[i]);
  yajl_gen_array_close(json);
  yajl_gen_map_close(json);
}

static void write_header(yajl_gen json, const void *context) {
  const Header *header = context;
  yajl_gen_map_open(json);
  for (const Member *member = header->members; member < header->members + header->count; member++) {
    write_text(json, member->name);
    if (member->array)
      write_tensor(json, member);
    else
      write_metadata(json, header->metadata);
  }
  yajl_gen_map_close(json);
}

static Bytes header_for(Scope *s, const Sink *sink, Archive archive) {
  Header header = {.count = archive.tensors.n + 1, .metadata = bz_sorted_entries(s, archive.metadata)};
  for (int i = 0; i < header.metadata.n; i++) {
    bz_check_savable(s, sink, header.metadata.v[i].name);
    bz_check_savable(s, sink, header.metadata.v[i].text);
  }
  header.members = bz_alloc(s, (size_t)header.count * sizeof *header.members);
  int64_t offset = 0;
  for (int i = 0; i < archive.tensors.n && !bz_failed(s); i++) {
    const Entry *tensor = &archive.tensors.v[i];
    int64_t begin = offset;
    bz_check_savable(s, sink, tensor->name);
    if (bz_text_is(tensor->name, metadata_key))
      bz_fail_as(s, ERROR_FILE, "cannot save %s: the name '%s' is reserved", sink->label, metadata_key);
    if (__builtin_add_overflow(begin, tensor->array->size * bz_itemsize(tensor->array->dtype), &offset))
      bz_fail_as(s, ERROR_FILE, "cannot save %s: it would be too large", sink->label);
    header.members[i] = (Member){tensor->name, tensor->array, begin, offset};
  }
  if (bz_failed(s)) return NO_BYTES;
  header.members[archive.tensors.n].name = bz_text(metadata_key);
  qsort(header.members, (size_t)header.count, sizeof *header.members, by_name);
  Bytes text = bz_generate_json(&s->arena, write_header, &header);
  if (!text.data) bz_out_of_memory(s);
  return text;
}

void bz_save_safetensors(Scope *s, Sink *sink, Archive archive) {
  if (bz_failed(s)) return;
  Bytes header = header_for(s, sink, archive);
  uint64_t length = header.size;
  bz_check_header_size(s, sink, length);
  Nodes arrays = bz_arrays_in(s, archive.tensors);
  bz_eval(s, arrays);
  bz_sink_write(s, sink, BYTES_OF(length));
  bz_sink_write(s, sink, header);
  for (int i = 0; i < arrays.n; i++) bz_sink_write_array(s, sink, arrays.v[i]);
}
