/* Saves GGUF. */
#include "eval/eval.h"
#include "io/gguf/gguf.h"
#include "io/text.h"

static void write_number(Scope *s, Sink *sink, int64_t value, size_t bytes) {
  bz_sink_write(s, sink, (Bytes){&value, bytes});
}

static void write_string(Scope *s, Sink *sink, String text) {
  write_number(s, sink, (int64_t)text.size, 8);
  bz_sink_write(s, sink, (Bytes){text.data, text.size});
}

static void write_name(Scope *s, Sink *sink, String name) {
  bz_check_savable_name(s, sink, name);
  write_string(s, sink, name);
}

static void write_type(Scope *s, Sink *sink, uint32_t type, bool is_list, int64_t count) {
  if (is_list) write_number(s, sink, GGUF_LIST, 4);
  write_number(s, sink, type, 4);
  if (is_list) write_number(s, sink, count, 8);
}

static void write_numbers(Scope *s, Sink *sink, String name, Node *x) {
  uint32_t type = 0;
  while (type < GGUF_VALUE_TYPES && bz_gguf_value_dtype(type) != x->dtype) type++;
  if (type == GGUF_VALUE_TYPES || x->rank > 1)
    bz_fail_as(s, ERROR_FILE,
               "cannot save %s: metadata %s must be bool, integer, float32 or float64 with at most one axis, got %s %s",
               sink->label, bz_quoted_text(s, name), bz_dtype_name(x->dtype), bz_shape_text(s, x));
  write_type(s, sink, type, x->rank, x->size);
  bz_sink_write_array(s, sink, x);
}

/* Values need not be UTF-8, since some vocabularies hold parts of characters. */
static void write_metadata(Scope *s, Sink *sink, const Entry *entry) {
  write_name(s, sink, entry->name);
  if (entry->kind == ENTRY_ARRAY) {
    write_numbers(s, sink, entry->name, entry->array);
    return;
  }
  write_type(s, sink, GGUF_STRING, entry->kind == ENTRY_TEXTS, entry->text_count);
  if (entry->kind == ENTRY_TEXT) write_string(s, sink, entry->text);
  for (int i = 0; i < entry->text_count; i++) write_string(s, sink, entry->texts[i]);
}

static void describe_tensors(Scope *s, Sink *sink, Entries tensors, int64_t alignment) {
  int64_t offset = 0;
  for (int i = 0; i < tensors.n && !bz_failed(s); i++) {
    const Node *x = tensors.v[i].array;
    const TensorType *type = bz_gguf_type_for(x->dtype);
    if (!type) {
      bz_fail_as(s, ERROR_FILE, "cannot save %s: tensor %s is %s, but GGUF holds only floats and signed integers",
                 sink->label, bz_quoted_text(s, tensors.v[i].name), bz_dtype_name(x->dtype));
      return;
    }
    write_name(s, sink, tensors.v[i].name);
    write_number(s, sink, x->rank, 4);
    for (int axis = x->rank - 1; axis >= 0; axis--) write_number(s, sink, x->extents[axis], 8);
    write_number(s, sink, type->id, 4);
    write_number(s, sink, offset, 8);
    if (__builtin_add_overflow(offset, bz_round_up(x->size * bz_itemsize(x->dtype), alignment), &offset))
      bz_fail_as(s, ERROR_FILE, "cannot save %s: it would be too large", sink->label);
  }
}

void bz_save_gguf(Scope *s, Sink *sink, Archive archive) {
  bz_eval(s, bz_arrays_in(s, archive.metadata));
  if (bz_failed(s)) return;
  int64_t alignment = bz_gguf_alignment(archive.metadata);
  if (!alignment) {
    bz_fail_as(s, ERROR_FILE, "cannot save %s: general.alignment is not a uint32 power of two up to %d", sink->label,
               GGUF_LARGEST_ALIGNMENT);
    return;
  }
  write_number(s, sink, GGUF_MAGIC, 4);
  write_number(s, sink, GGUF_VERSION, 4);
  write_number(s, sink, archive.tensors.n, 8);
  write_number(s, sink, archive.metadata.n, 8);
  for (int i = 0; i < archive.metadata.n; i++) write_metadata(s, sink, &archive.metadata.v[i]);
  describe_tensors(s, sink, archive.tensors, alignment);
  bz_check_header_size(s, sink, (uint64_t)sink->written);
  bz_sink_pad(s, sink, alignment, 0);
  Nodes arrays = bz_arrays_in(s, archive.tensors);
  bz_eval(s, arrays);
  for (int i = 0; i < arrays.n; i++) {
    bz_sink_write_array(s, sink, arrays.v[i]);
    bz_sink_pad(s, sink, alignment, 0); /* After the last one too, as llama.cpp expects. */
  }
}
