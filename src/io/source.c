#include "io/source.h"

#include "io/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

bool bz_refuse_at(Scope *s, const Source *source, ErrorKind kind, const char *file, int line, const char *format, ...) {
  char cause[sizeof(Error)];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  bz_fail_at(s, kind, file, line, "cannot load %s: %s", source->label, cause);
  return false;
}

static bool refuse_for_errno(Scope *s, const Source *source) {
  return bz_refuse_as(s, source, errno == ENOENT ? ERROR_NO_SUCH_FILE : ERROR_FILE, "%s", strerror(errno));
}

/* ---- Opening ---- */

static void destroy(Object *object) {
  Source *source = (Source *)object;
  if (source->descriptor >= 0) close(source->descriptor);
  bz_unref(source->reader);
  free(source);
}

static Source *new_source(Scope *s, const char *label) {
  size_t size = strlen(label) + 1;
  Source *source = bz_new_object(s, sizeof *source + size, destroy);
  if (!source) return NULL;
  source->descriptor = -1;
  memcpy(source->label, label, size);
  return source;
}

static bool open_file(Scope *s, Source *source, const char *path) {
  source->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not block before it is refused. */
  struct stat status;
  if (source->descriptor < 0 || fstat(source->descriptor, &status)) return refuse_for_errno(s, source);
  source->size = status.st_size;
  source->modified = status.st_mtim;
  source->inode = status.st_ino;
  return S_ISREG(status.st_mode) ||
         bz_refuse(s, source, "it is %s", S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
}

static bool open_reader(Scope *s, Source *source, Channel *reader) {
  const mlx_io_vtable *calls = &reader->calls;
  source->reader = bz_ref(reader);
  if (!calls->tell || !calls->seek || !calls->read || !calls->read_at_offset)
    return bz_refuse(s, source, "a reader needs tell, seek, read and read_at_offset");
  if (!bz_channel_ready(reader)) return bz_refuse(s, source, "the reader is closed or has failed");
  source->origin = (int64_t)calls->tell(reader->descriptor);
  bool moved = bz_channel_seek(reader, 0, SEEK_END);
  int64_t end = (int64_t)calls->tell(reader->descriptor);
  if (!moved || source->origin < 0 || end < source->origin || !bz_channel_seek(reader, source->origin, SEEK_SET))
    return bz_refuse(s, source, "the reader cannot seek");
  source->size = end - source->origin;
  return true;
}

Source *bz_file_source(Scope *s, const char *path) {
  Source *source = bz_failed(s) ? NULL : new_source(s, bz_quoted(s, path));
  if (source && open_file(s, source, path)) return source;
  bz_unref(source);
  return NULL;
}

Source *bz_reader_source(Scope *s, Channel *reader) {
  Source *source = bz_failed(s) ? NULL : new_source(s, bz_quoted(s, bz_channel_label(reader)));
  if (source && open_reader(s, source, reader)) return source;
  bz_unref(source);
  return NULL;
}

Source *bz_member_source(Scope *s, const Source *archive, const char *name, int64_t size, Decoder *decoder) {
  Source *source = new_source(s, bz_format(s, "%s in %s", bz_quoted(s, name), archive->label));
  if (!source) return NULL;
  source->size = size;
  source->decoder = decoder;
  return source;
}

/* A new descriptor is the lowest that is free, so its number tells how many are in use. */
bool bz_may_stay_open(const Source *source) {
  struct rlimit limit;
  if (!bz_is_file(source)) return !source->decoder;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)source->descriptor < limit.rlim_cur / 2;
}

/* Whether a write now could leave the modification time unchanged. Timestamps come from a coarse clock, except that
 * since Linux 6.13 a file whose timestamp has been read gets a fine one. */
static bool is_in_the_same_tick(const Source *source) {
  struct timespec now;
  struct utsname system;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec == source->modified.tv_sec && now.tv_nsec == source->modified.tv_nsec && uname(&system) == 0 &&
         strverscmp(system.release, "6.13") < 0;
}

void bz_await_next_tick(const Source *source) {
  while (bz_is_file(source) && is_in_the_same_tick(source)) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

/* ---- Reading ---- */

static bool refuse_as_changed(Scope *s, const Source *source) {
  return bz_refuse(s, source, "the file has changed since it was opened");
}

static bool check_reader(Scope *s, const Source *source, size_t given, int64_t size, int64_t offset) {
  return (given == (size_t)size && bz_channel_good(source->reader)) ||
         bz_refuse(s, source, "the reader failed to give %" PRId64 " bytes at offset %" PRId64, size, offset);
}

bool bz_check_span(Scope *s, const Source *source, uint64_t offset, uint64_t size, const char *what) {
  uint64_t total = (uint64_t)source->size;
  if (offset > total || size > total - offset)
    bz_refuse(s, source, "it is truncated: %s needs %" PRIu64 " bytes at offset %" PRIu64 ", but it ends at %" PRIu64,
              what, size, offset, total);
  return !bz_failed(s);
}

static bool read_file_at(Scope *s, const Source *source, char *to, int64_t size, int64_t offset) {
  for (int64_t done = 0; done < size;) {
    ssize_t count = pread(source->descriptor, to + done, (size_t)(size - done), offset + done);
    if (count == 0) return refuse_as_changed(s, source);
    if (count < 0 && errno != EINTR) return refuse_for_errno(s, source);
    done += MAX(count, 0);
  }
  struct stat now;
  if (fstat(source->descriptor, &now)) return refuse_for_errno(s, source);
  bool same = now.st_mtim.tv_sec == source->modified.tv_sec && now.st_mtim.tv_nsec == source->modified.tv_nsec;
  return (same && now.st_size == source->size && now.st_ino == source->inode) || refuse_as_changed(s, source);
}

static bool read_file_ahead(Scope *s, Source *source, char *to, int64_t size, int64_t offset) {
  const int64_t capacity = sizeof source->ahead.data;
  if (size > capacity) return read_file_at(s, source, to, size, offset);
  if (offset < source->ahead.offset || offset + size > source->ahead.offset + source->ahead.size) {
    source->ahead.offset = offset;
    source->ahead.size = MIN(capacity, source->size - offset);
    if (!read_file_at(s, source, source->ahead.data, source->ahead.size, offset)) return false;
  }
  memcpy(to, source->ahead.data + (offset - source->ahead.offset), (size_t)size);
  return true;
}

bool bz_read_next(Scope *s, Source *source, void *to, uint64_t size, const char *what) {
  int64_t offset = source->position;
  if (!bz_check_span(s, source, (uint64_t)offset, size, what)) return false;
  if (!size) return true;
  source->position += (int64_t)size;
  if (source->decoder) return source->decoder->read(s, source->decoder, to, (int64_t)size);
  if (!source->reader) return read_file_ahead(s, source, to, (int64_t)size, offset);
  size_t given = source->reader->calls.read(source->reader->descriptor, to, size);
  return check_reader(s, source, given, (int64_t)size, offset);
}

char *bz_read_text(Scope *s, Source *source, uint64_t size, const char *what) {
  char *text = bz_check_span(s, source, (uint64_t)source->position, size, what) ? bz_alloc(s, size + 1) : NULL;
  return text && bz_read_next(s, source, text, size, what) ? text : NULL;
}

bool bz_skip(Scope *s, Source *source, uint64_t size, const char *what) {
  if (!bz_check_span(s, source, (uint64_t)source->position, size, what)) return false;
  source->position += (int64_t)size;
  return !source->reader || bz_channel_seek(source->reader, source->origin + source->position, SEEK_SET) ||
         bz_refuse(s, source, "the reader cannot seek");
}

bool bz_read_at(Scope *s, const Source *source, void *to, int64_t size, int64_t offset) {
  if (bz_failed(s)) return false;
  if (source->decoder) return source->decoder->read(s, source->decoder, to, size);
  if (!source->reader) return read_file_at(s, source, to, size, offset);
  const Channel *reader = source->reader;
  size_t given = reader->calls.read_at_offset(reader->descriptor, to, (size_t)size, (size_t)(source->origin + offset));
  return check_reader(s, source, given, size, offset);
}
