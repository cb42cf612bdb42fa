/* The entry points of mlx_io_gguf, whose box holds a pointer to its GgufContents. */
#include "braze/io.h"
#include "capi/handles/map.h"

enum { WRONG_KIND = 3 }; /* A status that, like NOT_FOUND, is no error. */

typedef struct {
  Map tensors, metadata;
} GgufContents;

/* ---- Metadata, as items of a map. The host's form of an item is an Entry. ---- */

typedef struct {
  EntryKind kind;
  Node *array;
  Vector texts;
} Metadatum;

static void import_value(Scope *s, void *item, const void *from) {
  const Entry *entry = from;
  Metadatum value = {.kind = entry->kind};
  if (entry->kind == ENTRY_ARRAY)
    value.array = bz_retain(entry->array);
  else if (entry->kind == ENTRY_TEXT)
    bz_vector_import(s, &value.texts, &bz_text_items, &entry->text, 1);
  else
    bz_vector_import(s, &value.texts, &bz_text_items, entry->texts, entry->text_count);
  if (bz_failed(s))
    bz_vector_destroy(&value.texts, &bz_text_items);
  else
    *(Metadatum *)item = value;
}

static void drop_value(void *item) {
  Metadatum *value = item;
  bz_release(value->array);
  bz_vector_destroy(&value->texts, &bz_text_items);
}

static const ItemKind value_items = {"mlx_io_gguf", sizeof(Metadatum), sizeof(Entry), import_value, NULL, drop_value};

/* Borrows from the contents. */
static Entry metadata_at(GgufContents *contents, int place) {
  Metadatum *value = bz_item(&contents->metadata.values, &value_items, place);
  String *texts = bz_item(&value->texts, &bz_text_items, 0);
  Entry entry = {bz_map_key(&contents->metadata, place), value->kind, .array = value->array, .texts = texts};
  if (value->kind == ENTRY_TEXT) entry.text = texts[0];
  if (value->kind == ENTRY_TEXTS) entry.text_count = value->texts.count;
  return entry;
}

/* ---- The object ---- */

static GgufContents *contents_of(Scope *s, mlx_io_gguf io) {
  GgufContents **box = bz_box(s, io.ctx, "mlx_io_gguf");
  return box ? *box : NULL;
}

/* For a call with a key. Null on failure. */
static GgufContents *contents_for(Scope *s, mlx_io_gguf io, const char *key) {
  GgufContents *contents = contents_of(s, io);
  return bz_require(s, key, "key") ? contents : NULL;
}

static void destroy(GgufContents *contents) {
  if (!contents) return;
  bz_map_destroy(&contents->tensors, &bz_array_items);
  bz_map_destroy(&contents->metadata, &value_items);
  free(contents);
}

static int leave_archive(Scope *s, mlx_io_gguf *res, Archive archive) {
  GgufContents *contents = calloc(1, sizeof *contents);
  if (!contents) {
    bz_out_of_memory(s);
    return bz_finish(s);
  }
  bz_map_add_entries(s, &contents->tensors, archive.tensors);
  for (int i = 0; i < archive.metadata.n && !bz_failed(s); i++)
    bz_map_add(s, &contents->metadata, &value_items, archive.metadata.v[i].name, &archive.metadata.v[i]);
  bz_exchange(s, res, &contents, sizeof contents);
  destroy(contents);
  return bz_finish(s);
}

mlx_io_gguf mlx_io_gguf_new(void) {
  Scope s = bz_scope(__func__);
  mlx_io_gguf io = {0};
  leave_archive(&s, &io, (Archive){0});
  return io;
}

int mlx_io_gguf_free(mlx_io_gguf io) {
  if (io.ctx) destroy(*(GgufContents **)io.ctx);
  free(io.ctx);
  return 0;
}

int mlx_load_gguf(mlx_io_gguf *gguf, const char *file, const mlx_stream stream) {
  Scope s = bz_enter("load_gguf", stream);
  Source *source = bz_file_source(&s, bz_require(&s, file, "file name"));
  Archive archive = bz_load_gguf(&s, source);
  bz_unref(source);
  return leave_archive(&s, gguf, archive);
}

int mlx_save_gguf(const char *file, mlx_io_gguf gguf) {
  Scope s = bz_scope("save_gguf");
  GgufContents *contents = contents_of(&s, gguf);
  if (!contents) return bz_finish(&s);
  Archive archive = {bz_map_entries(&s, &contents->tensors, &bz_array_items),
                     bz_entries(&s, contents->metadata.keys.count)};
  for (int i = 0; i < archive.metadata.n; i++) archive.metadata.v[i] = metadata_at(contents, i);
  Sink sink = bz_file_sink(&s, bz_require(&s, file, "file name"), ".gguf");
  bz_save_gguf(&s, &sink, archive);
  bz_sink_close(&s, &sink);
  return bz_finish(&s);
}

/* ---- Reading ---- */

int mlx_io_gguf_get_keys(mlx_vector_string *keys, mlx_io_gguf io) {
  Scope s = bz_scope(__func__);
  GgufContents *contents = contents_of(&s, io);
  if (contents) bz_map_store_keys(&s, keys, &contents->tensors);
  return bz_finish(&s);
}

int braze_gguf_get_metadata_keys(mlx_vector_string *keys, mlx_io_gguf io) {
  Scope s = bz_scope(__func__);
  GgufContents *contents = contents_of(&s, io);
  if (contents) bz_map_store_keys(&s, keys, &contents->metadata);
  return bz_finish(&s);
}

int mlx_io_gguf_get_array(mlx_array *arr, mlx_io_gguf io, const char *key) {
  Scope s = bz_scope(__func__);
  GgufContents *contents = contents_for(&s, io, key);
  if (!contents) return bz_finish(&s);
  int place = bz_map_find(&contents->tensors, bz_text(key));
  if (place < 0) return NOT_FOUND;
  return bz_leave(&s, arr, *(Node **)bz_item(&contents->tensors.values, &bz_array_items, place));
}

static int get_metadata(const char *name, EntryKind kind, void *res, mlx_io_gguf io, const char *key) {
  Scope s = bz_scope(name);
  GgufContents *contents = contents_for(&s, io, key);
  if (!contents) return bz_finish(&s);
  int place = bz_map_find(&contents->metadata, bz_text(key));
  if (place < 0) return NOT_FOUND;
  Entry entry = metadata_at(contents, place);
  if (entry.kind != kind) return WRONG_KIND;
  if (kind == ENTRY_ARRAY) return bz_leave(&s, res, entry.array);
  if (kind == ENTRY_TEXT) return bz_leave_counted(&s, res, entry.text);
  bz_vector_store(&s, &bz_text_items, res, entry.texts, entry.text_count);
  return bz_finish(&s);
}

static int has_metadata(const char *name, EntryKind kind, bool *flag, mlx_io_gguf io, const char *key) {
  Scope s = bz_scope(name);
  GgufContents *contents = contents_for(&s, io, key);
  int place = contents ? bz_map_find(&contents->metadata, bz_text(key)) : -1;
  int status = LEAVE_VALUE(&s, flag, place >= 0 && metadata_at(contents, place).kind == kind);
  return status || place >= 0 ? status : NOT_FOUND;
}

#define METADATA_READERS(suffix, Type, kind)                                           \
  int mlx_io_gguf_get_metadata_##suffix(Type *res, mlx_io_gguf io, const char *key) {  \
    return get_metadata(__func__, kind, res, io, key);                                 \
  }                                                                                    \
  int mlx_io_gguf_has_metadata_##suffix(bool *flag, mlx_io_gguf io, const char *key) { \
    return has_metadata(__func__, kind, flag, io, key);                                \
  }

METADATA_READERS(array, mlx_array, ENTRY_ARRAY)
METADATA_READERS(string, mlx_string, ENTRY_TEXT)
METADATA_READERS(vector_string, mlx_vector_string, ENTRY_TEXTS)

/* ---- Writing ---- */

int mlx_io_gguf_set_array(mlx_io_gguf io, const char *key, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bz_arg(&s, arr);
  GgufContents *contents = contents_for(&s, io, key);
  if (contents && bz_map_find(&contents->tensors, bz_text(key)) < 0)
    bz_map_add(&s, &contents->tensors, &bz_array_items, bz_text(key), &arr);
  return bz_finish(&s);
}

static int set_metadata(Scope *s, mlx_io_gguf io, const char *key, Entry entry) {
  GgufContents *contents = contents_for(s, io, key);
  entry.name = bz_text(key);
  if (contents && bz_map_find(&contents->metadata, entry.name) < 0)
    bz_map_add(s, &contents->metadata, &value_items, entry.name, &entry);
  return bz_finish(s);
}

int mlx_io_gguf_set_metadata_array(mlx_io_gguf io, const char *key, const mlx_array marr) {
  Scope s = bz_scope(__func__);
  return set_metadata(&s, io, key, (Entry){.kind = ENTRY_ARRAY, .array = bz_arg(&s, marr)});
}

int mlx_io_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const char *mstr) {
  Scope s = bz_scope(__func__);
  return set_metadata(&s, io, key, (Entry){.kind = ENTRY_TEXT, .text = bz_text(bz_require(&s, mstr, "text"))});
}

int braze_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const mlx_string value) {
  Scope s = bz_scope(__func__);
  return set_metadata(&s, io, key, (Entry){.kind = ENTRY_TEXT, .text = bz_arg_text(&s, value)});
}

int mlx_io_gguf_set_metadata_vector_string(mlx_io_gguf io, const char *key, const mlx_vector_string mvstr) {
  Scope s = bz_scope(__func__);
  Vector *texts = bz_box(&s, mvstr.ctx, bz_text_items.type);
  if (!texts) return bz_finish(&s);
  return set_metadata(
      &s, io, key,
      (Entry){.kind = ENTRY_TEXTS, .texts = bz_item(texts, &bz_text_items, 0), .text_count = texts->count});
}
