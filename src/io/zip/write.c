/* Writes a zip archive. libzip pulls each member's contents, and then goes back to complete the member's header. */
#include "cpu/move/copy.h"
#include "io/zip/archive.h"
#include "io/zip/library.h"

#include <stdlib.h>

enum { BATCH_BYTES = 1 << 20, LONGEST_NAME = 0xffff };
enum { ZLIB_LEVEL = 6 /* zlib's default, which libzip's is not. */, FIRST_DAY = 1 << 5 | 1 /* Of 1980. */ };

typedef struct {
  Scope *s;
  Sink *sink;
  Libzip library;
  bool compressed;
  int64_t position;
  /* The bytes that the sink has not been given yet. A sink that cannot seek gets a member only when it is complete. */
  struct {
    char *data;
    int64_t size, capacity;
  } buffered;
  /* The current member. If it is not compressed, libzip reads it only for its checksum: the bytes that libzip writes
   * back are dropped, and the array goes straight to the sink once the header before it is complete. */
  const ZipMember *member;
  Copy copy;
  bool pulling;
  int64_t pulled, dropped;
} Writer;

/* ---- The archive's bytes ---- */

static void flush_buffer(Writer *w) {
  bz_sink_write(w->s, w->sink, (Bytes){w->buffered.data, (size_t)w->buffered.size});
  w->buffered.size = 0;
}

static void write_to_buffer(Writer *w, int64_t offset, const char *data, int64_t size) {
  if (offset + size > w->buffered.capacity) {
    int64_t capacity = MAX(offset + size, 2 * w->buffered.capacity);
    char *larger = realloc(w->buffered.data, (size_t)capacity);
    if (!larger) {
      bz_out_of_memory(w->s);
      return;
    }
    w->buffered.data = larger;
    w->buffered.capacity = capacity;
  }
  memcpy(w->buffered.data + offset, data, (size_t)size);
  w->buffered.size = MAX(w->buffered.size, offset + size);
}

static int64_t write_next(Writer *w, const char *data, int64_t size) {
  if (w->pulling && !w->compressed) {
    w->dropped += size;
    w->position += size;
    return size;
  }
  int64_t rewritten = MIN(size, MAX(w->sink->written - w->position, 0));
  if (rewritten) bz_sink_rewrite(w->s, w->sink, w->position, (Bytes){data, (size_t)rewritten});
  if (size > rewritten && !bz_failed(w->s))
    write_to_buffer(w, w->position + rewritten - w->sink->written, data + rewritten, size - rewritten);
  w->position += size;
  if (w->buffered.size >= BATCH_BYTES && bz_sink_can_rewrite(w->sink)) flush_buffer(w);
  return bz_failed(w->s) ? -1 : size;
}

static void complete_member(Writer *w) {
  if (w->dropped || w->buffered.size >= BATCH_BYTES) flush_buffer(w);
  if (!w->dropped) return;
  bz_sink_write(w->s, w->sink, w->member->header);
  bz_sink_write_array(w->s, w->sink, w->member->array);
  w->dropped = 0;
}

static int64_t seek(Writer *w, const void *arguments) {
  int64_t end = w->sink->written + w->buffered.size + w->dropped,
          target = bz_zip_seek_target(arguments, w->position, end);
  if (target < 0) return -1;
  if (w->position < end && target == end) complete_member(w);
  w->position = target;
  return bz_failed(w->s) ? -1 : 0;
}

static zip_int64_t serve_archive(void *writer, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  Writer *w = writer;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_STAT: *(zip_stat_t *)data = (zip_stat_t){ZIP_STAT_SIZE, .size = 0}; return sizeof(zip_stat_t);
  case ZIP_SOURCE_WRITE: return write_next(w, data, (int64_t)size);
  case ZIP_SOURCE_SEEK_WRITE: return seek(w, data);
  case ZIP_SOURCE_TELL_WRITE: return w->position;
  case ZIP_SOURCE_ERROR: return bz_zip_source_error(data);
  default: return 0;
  }
}

/* ---- A member's contents ---- */

typedef struct {
  Writer *writer;
  const ZipMember *member;
} Contents;

/* Copies whole elements where it can, and otherwise part of one. Returns the number of bytes. */
static int64_t pull_elements(Writer *w, const Node *x, int64_t offset, char *to, int64_t capacity) {
  int itemsize = bz_itemsize(x->dtype);
  int64_t begin = offset / itemsize, within = offset % itemsize;
  if (begin == x->size) return 0;
  if (!within && capacity >= itemsize) {
    int64_t end = MIN(begin + capacity / itemsize, x->size);
    bz_copy_range(&w->copy, (CopyEnds){to, x->data, .to_skipped = offset}, begin, end);
    return (end - begin) * itemsize;
  }
  uint64_t element;
  bz_copy_range(&w->copy, (CopyEnds){(char *)&element, x->data, .to_skipped = offset - within}, begin, begin + 1);
  int64_t count = MIN(capacity, itemsize - within);
  memcpy(to, (char *)&element + within, (size_t)count);
  return count;
}

static int64_t pull(Writer *w, const ZipMember *m, char *to, int64_t capacity) {
  int64_t offset = w->pulled - (int64_t)m->header.size;
  int64_t count = offset < 0 ? MIN(capacity, -offset) : pull_elements(w, m->array, offset, to, capacity);
  if (offset < 0) memcpy(to, (const char *)m->header.data + w->pulled, (size_t)count);
  w->pulled += count;
  return count;
}

static zip_int64_t serve_contents(void *contents, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  Writer *w = ((Contents *)contents)->writer;
  const ZipMember *m = ((Contents *)contents)->member;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
  case ZIP_SOURCE_STAT:
    ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
    ((zip_stat_t *)data)->size = m->header.size + bz_byte_count(m->array);
    return sizeof(zip_stat_t);
  case ZIP_SOURCE_OPEN:
    bz_prepare_copy(&w->copy, bz_extents(m->array), bz_itemsize(m->array->dtype), NULL, m->array->strides);
    w->member = m;
    w->pulling = true;
    return w->pulled = 0;
  case ZIP_SOURCE_CLOSE: return w->pulling = false;
  case ZIP_SOURCE_READ: return pull(w, m, data, (int64_t)size);
  case ZIP_SOURCE_ERROR: return bz_zip_source_error(data);
  default: return 0;
  }
}

/* ---- The archive ---- */

static void fail_for(Writer *w, zip_error_t *error) {
  if (!bz_failed(w->s))
    bz_fail_as(w->s, ERROR_FILE, "cannot save %s: %s", w->sink->label, bz_zip_cause(w->s, &w->library, error));
}

/* libzip would truncate a long name, and does not flag a name as UTF-8 if it has a control character other than white
 * space. */
static void check_name(Writer *w, const char *name) {
  bool has_control = false, is_ascii = true;
  for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
    has_control |= *at < ' ' && !strchr("\t\n\r", *at);
    is_ascii &= *at < 0x80;
  }
  const char *problem = strlen(name) > LONGEST_NAME ? "is longer than 65535 bytes"
                        : has_control && !is_ascii  ? "has both control characters and others beyond ASCII"
                                                    : NULL;
  if (problem)
    bz_fail_as(w->s, ERROR_FILE, "cannot save %s: the name %s %s", w->sink->label, bz_quoted(w->s, name), problem);
}

/* The date is fixed, so that the same arrays give the same bytes. */
static bool add_member(Writer *w, zip_t *archive, Contents *contents) {
  const Libzip *z = &w->library;
  zip_source_t *source = z->zip_source_function_create(serve_contents, contents, z->zip_get_error(archive));
  int64_t index = source ? z->zip_file_add(archive, contents->member->name, source, ZIP_FL_ENC_GUESS) : -1;
  if (index < 0) z->zip_source_free(source);
  return index >= 0 && !z->zip_file_set_dostime(archive, (uint64_t)index, 0, FIRST_DAY, 0) &&
         !z->zip_set_file_compression(archive, (uint64_t)index, w->compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                      ZLIB_LEVEL);
}

static zip_t *create_archive(Writer *w) {
  const Libzip *z = &w->library;
  zip_error_t error = {0};
  zip_source_t *source = z->zip_source_function_create(serve_archive, w, &error);
  zip_t *archive = source ? z->zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, &error) : NULL;
  if (!archive) {
    fail_for(w, &error);
    z->zip_source_free(source);
  }
  z->zip_error_fini(&error);
  return archive;
}

void bz_write_zip(Scope *s, Sink *sink, const ZipMember *members, int count, bool compressed) {
  static const char empty_archive[22] = "PK\5\6"; /* For which libzip would write nothing. */
  if (!count) {
    bz_sink_write(s, sink, BYTES_OF(empty_archive));
    return;
  }
  Writer w = {s, sink, .compressed = compressed};
  Contents *contents = bz_alloc(s, (size_t)count * sizeof *contents);
  for (int i = 0; i < count && !bz_failed(s); i++) check_name(&w, members[i].name);
  zip_t *archive = !bz_failed(s) && bz_open_libzip(s, &w.library) ? create_archive(&w) : NULL;
  if (!archive) return;
  bool added = true;
  for (int i = 0; i < count && added; i++) {
    contents[i] = (Contents){&w, &members[i]};
    added = add_member(&w, archive, &contents[i]);
  }
  if (!added || w.library.zip_close(archive)) {
    fail_for(&w, w.library.zip_get_error(archive));
    w.library.zip_discard(archive);
  }
  flush_buffer(&w);
  free(w.buffered.data);
}
