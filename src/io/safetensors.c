/* safetensors: the header's length in 8 bytes, a JSON object that describes each tensor, then their data. */
#include "eval/eval.h"
#include "io/json.h"
#include "io/stored.h"
#include "io/text.h"

#include <inttypes.h>

enum { DEEPEST_JSON = 16 }; /* The format needs 3. */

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

/* ---- Loading ---- */

/* Jansson recurses, and its own limit is too deep for a small stack. */
static bool nests_too_deeply(const char *json) {
  int depth = 0;
  for (bool in_string = false; *json && depth <= DEEPEST_JSON; json++)
    if (*json == '"')
      in_string = !in_string;
    else if (in_string)
      json += json[0] == '\\' && json[1];
    else
      depth += (*json == '[' || *json == '{') - (*json == ']' || *json == '}');
  return depth > DEEPEST_JSON;
}

/* An object, or null on failure. */
static json_t *read_header(Scope *s, Source *source) {
  uint64_t length = 0;
  bz_read_next(s, source, &length, sizeof length, "the header");
  if (length > LARGEST_HEADER)
    bz_refuse(s, source, "it is not a safetensors file, or its header of %" PRIu64 " bytes is over the limit of %d",
              length, LARGEST_HEADER);
  const char *text = bz_read_text(s, source, length, "the header");
  if (text && nests_too_deeply(text)) bz_refuse(s, source, "its header nests more than %d deep", DEEPEST_JSON);
  if (!text || bz_failed(s)) return NULL;
  json_error_t error;
  json_t *header = bz_parse_json(s, (Bytes){text, length}, &error);
  if (json_is_object(header)) return header;
  if (header)
    bz_refuse(s, source, "its header is not a JSON object");
  else if (!bz_failed(s))
    bz_refuse(s, source, "its header is not valid JSON: %s at byte %d", bz_printable(s, error.text), error.position);
  bz_release_json(s, header);
  return NULL;
}

static Entries parse_metadata(Scope *s, const Source *source, json_t *object) {
  if (object && !json_is_null(object) && !json_is_object(object)) bz_refuse(s, source, "its metadata is not an object");
  Entries entries = bz_entries(s, (int)json_object_size(object));
  void *at = json_object_iter(object);
  for (int i = 0; i < entries.n && !bz_failed(s); i++, at = json_object_iter_next(object, at)) {
    const char *key = json_object_iter_key(at), *text = json_string_value(json_object_iter_value(at));
    if (text)
      entries.v[i] = (Entry){bz_format(s, "%s", key), ENTRY_TEXT, .text = bz_format(s, "%s", text)};
    else
      bz_refuse(s, source, "metadata %s is not a string", bz_quoted(s, key));
  }
  return entries;
}

/* Item `i` of a list, or a negative number unless it is a count. */
static json_int_t count_at(const json_t *list, size_t i) {
  const json_t *item = json_array_get(list, i);
  return json_is_integer(item) ? json_integer_value(item) : -1;
}

static bool parse_dtype(Scope *s, const Source *source, Stored *stored, const char *name) {
  if (!name) return bz_refuse(s, source, "%s has no dtype", stored->what);
  for (size_t i = 0; i < COUNT(types); i++)
    if (strcmp(name, types[i].name) == 0) {
      stored->dtype = types[i].dtype;
      return true;
    }
  return bz_refuse(s, source, "%s has dtype %s, which is not supported", stored->what, bz_quoted(s, name));
}

static bool parse_shape(Scope *s, const Source *source, Stored *stored, const json_t *shape) {
  if (!json_is_array(shape)) return bz_refuse(s, source, "%s has no shape", stored->what);
  for (size_t i = 0; i < json_array_size(shape); i++) {
    if (count_at(shape, i) < 0)
      return bz_refuse(s, source, "axis %zu of %s has a length that is negative or not whole", i, stored->what);
    if (!bz_add_stored_axis(s, source, stored, (uint64_t)count_at(shape, i))) return false;
  }
  return true;
}

static bool parse_offsets(Scope *s, const Source *source, Stored *stored, const json_t *offsets) {
  json_int_t begin = count_at(offsets, 0), end = count_at(offsets, 1);
  if (json_array_size(offsets) != 2 || begin < 0 || end < begin)
    return bz_refuse(s, source, "%s needs data_offsets that are a start and an end", stored->what);
  stored->offset = (uint64_t)source->position + (uint64_t)begin;
  stored->size = (uint64_t)(end - begin);
  return stored->size == bz_dense_bytes(stored) ||
         bz_refuse(s, source, "%s has %" PRIu64 " bytes, but shape %s of %s needs %" PRIu64, stored->what, stored->size,
                   bz_ints_text(s, bz_ints(&stored->shape)), bz_dtype_name(stored->dtype), bz_dense_bytes(stored));
}

static bool parse_tensor(Scope *s, const Source *source, Stored *stored, const char *name, const json_t *tensor) {
  stored->what = bz_format(s, "tensor %s", bz_quoted(s, name));
  return parse_dtype(s, source, stored, json_string_value(json_object_get(tensor, "dtype"))) &&
         parse_shape(s, source, stored, json_object_get(tensor, "shape")) &&
         parse_offsets(s, source, stored, json_object_get(tensor, "data_offsets"));
}

static Entries load_tensors(Scope *s, Source *source, json_t *header) {
  Entries tensors = bz_entries(s, (int)json_object_size(header) - !!json_object_get(header, metadata_key));
  Stored *stored = bz_alloc(s, (size_t)tensors.n * sizeof *stored);
  if (!stored) return (Entries){0};
  void *at = json_object_iter(header);
  for (int i = 0; i < tensors.n; i++, at = json_object_iter_next(header, at)) {
    if (strcmp(json_object_iter_key(at), metadata_key) == 0) at = json_object_iter_next(header, at);
    tensors.v[i].name = bz_format(s, "%s", json_object_iter_key(at));
    if (!parse_tensor(s, source, &stored[i], tensors.v[i].name, json_object_iter_value(at))) break;
  }
  /* The format allows no spare bytes, but a reader may be a larger container. */
  uint64_t covered = bz_check_stored(s, source, stored, tensors.n), size = (uint64_t)(source->size - source->position);
  if (covered != size && !source->reader)
    bz_refuse(s, source, "its header describes %" PRIu64 " bytes of data, but it has %" PRIu64, covered, size);
  for (int i = 0; i < tensors.n; i++) tensors.v[i].array = bz_load_stored(s, source, &stored[i]);
  return tensors;
}

Archive bz_load_safetensors(Scope *s, Source *source) {
  json_t *header = bz_failed(s) ? NULL : read_header(s, source);
  if (!header) return (Archive){0};
  Entries metadata = parse_metadata(s, source, json_object_get(header, metadata_key));
  Entries tensors = load_tensors(s, source, header);
  bz_release_json(s, header);
  return (Archive){tensors, metadata};
}

/* ---- Saving. Jansson takes null for a container or a value, and then fails. ---- */

static void put(Scope *s, const Sink *sink, json_t *object, const char *key, json_t *value) {
  bz_check_savable(s, sink, key);
  if (json_object_set_new(object, key, value)) bz_out_of_memory(s);
}

static json_t *describe_metadata(Scope *s, const Sink *sink, Entries metadata) {
  json_t *object = metadata.n ? json_object() : json_null();
  for (int i = 0; i < metadata.n; i++) {
    bz_check_savable(s, sink, metadata.v[i].text);
    put(s, sink, object, metadata.v[i].name, json_string(metadata.v[i].text));
  }
  return object;
}

static json_t *describe_tensor(Scope *s, const Node *x, json_int_t begin, json_int_t end) {
  size_t type = 0;
  while (types[type].dtype != x->dtype) type++;
  json_t *shape = json_array();
  for (int i = 0; i < x->rank; i++)
    if (json_array_append_new(shape, json_integer(x->extents[i]))) bz_out_of_memory(s);
  return json_pack("{s:s, s:o, s:[I, I]}", "dtype", types[type].name, "shape", shape, "data_offsets", begin, end);
}

/* Not json_dumps, which leaves a key out, and reports nothing, if an allocation fails. */
static Bytes dump(Scope *s, const json_t *json) {
  size_t flags = JSON_COMPACT | JSON_SORT_KEYS, size = bz_failed(s) ? 0 : json_dumpb(json, NULL, 0, flags);
  char *text = size ? bz_alloc(s, size) : NULL;
  if (!text || json_dumpb(json, text, size, flags) != size) bz_out_of_memory(s);
  return (Bytes){text, size};
}

static Bytes header_for(Scope *s, const Sink *sink, Archive archive) {
  json_t *header = json_object();
  put(s, sink, header, metadata_key, describe_metadata(s, sink, archive.metadata));
  json_int_t offset = 0;
  for (int i = 0; i < archive.tensors.n && !bz_failed(s); i++) {
    const Entry *tensor = &archive.tensors.v[i];
    json_int_t begin = offset;
    if (strcmp(tensor->name, metadata_key) == 0)
      bz_fail(s, "cannot save %s: the name '%s' is reserved", sink->label, metadata_key);
    if (__builtin_add_overflow(begin, tensor->array->size * bz_itemsize(tensor->array->dtype), &offset))
      bz_fail(s, "cannot save %s: it would be too large", sink->label);
    put(s, sink, header, tensor->name, describe_tensor(s, tensor->array, begin, offset));
  }
  Bytes text = dump(s, header);
  json_decref(header);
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
