/* The offsets of fields are those of PKWARE's APPNOTE, sections 4.3.12 to 4.3.16. */
#include "io/zip/window.h"

#include "io/text.h"

enum { END_BYTES = 22, LONGEST_COMMENT = 0xffff, LOCATOR_BYTES = 20, END64_BYTES = 56, ENTRY_BYTES = 46 };

static uint64_t number_at(const char *at, size_t bytes) {
  uint64_t value = 0;
  memcpy(&value, at, bytes);
  return value;
}

static bool has_signature(const char *record, const char *signature) { return memcmp(record, signature, 4) == 0; }

/* The directory lies just before the end records, which give its offset from the archive's start. That locates the
 * start. */
static bool find_directory(Scope *s, ZipWindow *w) {
  int64_t size = MIN(w->source->size, END64_BYTES + LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT);
  int64_t skipped = w->source->size - size, at = size - END_BYTES;
  char *tail = bz_alloc(s, (size_t)size);
  if (!bz_read_at(s, w->source, tail, size, skipped)) return false;
  while (at >= 0 && !has_signature(tail + at, "PK\5\6")) at--;
  if (at < 0) return bz_refuse_as(s, w->source, ERROR_ARGUMENT, "it is not a zip archive, or it is truncated");
  bool is_zip64 = at >= END64_BYTES + LOCATOR_BYTES && has_signature(tail + at - LOCATOR_BYTES, "PK\6\7");
  if (is_zip64) at -= END64_BYTES + LOCATOR_BYTES;
  size_t width = is_zip64 ? 8 : 4;
  const char *fields = tail + at + (is_zip64 ? 40 : 12);
  uint64_t length = number_at(fields, width), offset = number_at(fields + width, width), end = (uint64_t)(skipped + at);
  if (length > end || offset > end - length) return bz_refuse(s, w->source, "its directory lies outside it");
  w->start = (int64_t)(end - length - offset);
  w->directory.offset = (int64_t)offset;
  w->directory.size = (int64_t)length;
  return true;
}

/* Clears each name's UTF-8 flag, and refuses a name with a zero byte, which libzip would turn into a space. Other
 * damage is left for libzip to report. */
static void unmark_names(Scope *s, ZipWindow *w) {
  enum { FLAGS_HIGH = 9, MARKED_UTF8 = 8, LENGTHS = 28 };
  for (int64_t at = 0, next; at + ENTRY_BYTES <= w->directory.size; at = next) {
    char *entry = w->directory.data + at;
    String name = {entry + ENTRY_BYTES, number_at(entry + LENGTHS, 2)};
    next =
        at + ENTRY_BYTES + (int64_t)(name.size + number_at(entry + LENGTHS + 2, 2) + number_at(entry + LENGTHS + 4, 2));
    if (next > w->directory.size || !has_signature(entry, "PK\1\2")) return;
    entry[FLAGS_HIGH] &= ~MARKED_UTF8;
    if (bz_holds_zero(name))
      bz_refuse(s, w->source, "the name %s holds a zero byte",
                bz_quoted_text(s, bz_copy_text(s, name.data, name.size)));
  }
}

bool bz_open_zip_window(Scope *s, ZipWindow *w, const Source *source) {
  *w = (ZipWindow){s, source, .start = 0};
  if (bz_failed(s) || !find_directory(s, w)) return false;
  w->directory.data = bz_alloc(s, (size_t)w->directory.size);
  if (bz_read_at(s, source, w->directory.data, w->directory.size, w->start + w->directory.offset)) unmark_names(s, w);
  return !bz_failed(s);
}

static int64_t read_next(ZipWindow *w, char *to, int64_t count) {
  if (count && !bz_read_at(w->s, w->source, to, count, w->start + w->position)) return -1;
  int64_t first = MAX(w->position, w->directory.offset);
  int64_t end = MIN(w->position + count, w->directory.offset + w->directory.size);
  if (first < end)
    memcpy(to + (first - w->position), w->directory.data + (first - w->directory.offset), (size_t)(end - first));
  w->position += count;
  return count;
}

zip_int64_t bz_serve_zip_window(void *window, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  ZipWindow *w = window;
  int64_t total = w->source->size - w->start;
  switch (command) {
  case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
  case ZIP_SOURCE_STAT:
    *(zip_stat_t *)data = (zip_stat_t){ZIP_STAT_SIZE, .size = (uint64_t)total};
    return sizeof(zip_stat_t);
  case ZIP_SOURCE_READ: return read_next(w, data, (int64_t)MIN(size, (uint64_t)(total - w->position)));
  case ZIP_SOURCE_TELL: return w->position;
  case ZIP_SOURCE_SEEK: {
    int64_t target = bz_zip_seek_target(data, w->position, total);
    if (target >= 0) w->position = target;
    return MIN(target, 0);
  }
  case ZIP_SOURCE_ERROR: return bz_zip_source_error(data);
  default: return 0;
  }
}
