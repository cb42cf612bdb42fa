/* Loading and saving each file format. What a loader returns belongs to the scope. Every function does nothing once the
 * scope has failed. */
#pragma once

#include "io/sink.h"
#include "io/source.h"
#include "io/text.h"

/* In bytes. It limits the headers of safetensors and GGUF, which are parsed whole in memory. */
enum { LARGEST_HEADER = 100000000 };

typedef enum { ENTRY_ARRAY, ENTRY_TEXT, ENTRY_TEXTS } EntryKind;

/* A named tensor, or an item of metadata. */
typedef struct {
  String name;
  EntryKind kind;
  Node *array;
  String text;
  String *texts;
  int text_count;
} Entry;

typedef struct {
  Entry *v;
  int n;
} Entries;

/* A list of `count` zeroed entries, or an empty one if the scope has failed. */
static inline Entries bz_entries(Scope *s, int count) {
  Entry *list = bz_failed(s) ? NULL : bz_alloc(s, (size_t)count * sizeof(Entry));
  return (Entries){list, list ? count : 0};
}

/* A copy, in the bytewise order of the names. */
Entries bz_sorted_entries(Scope *s, Entries entries);
/* The arrays among `entries`, for evaluating them together. */
Nodes bz_arrays_in(Scope *s, Entries entries);
/* Fails the scope unless `text` is UTF-8. */
void bz_check_savable(Scope *s, const Sink *sink, String text);
/* As bz_check_savable, and also refuses a zero byte: for formats whose readers treat names as C strings. */
void bz_check_savable_name(Scope *s, const Sink *sink, String name);
/* Fails the scope if loading would refuse a header of this size. */
void bz_check_header_size(Scope *s, const Sink *sink, uint64_t size);

/* Names are distinct within each list. */
typedef struct {
  Entries tensors, metadata;
} Archive;

Node *bz_load_npy(Scope *s, Source *source);
void bz_save_npy(Scope *s, Sink *sink, Node *x);

/* An npy file is the header, and then these elements, which are evaluated, in row-major order. */
typedef struct {
  Bytes header;
  Node *elements;
} NpyParts;

NpyParts bz_npy_parts(Scope *s, Node *x);

/* A name may occur twice, if the archive has been appended to. */
Entries bz_load_npz(Scope *s, Source *source);
void bz_save_npz(Scope *s, Sink *sink, Entries arrays, bool compressed);

/* The metadata is all ENTRY_TEXT. */
Archive bz_load_safetensors(Scope *s, Source *source);
void bz_save_safetensors(Scope *s, Sink *sink, Archive archive);

Archive bz_load_gguf(Scope *s, Source *source);
void bz_save_gguf(Scope *s, Sink *sink, Archive archive);
