/* Where loaded bytes come from: a file, a host's reader, or a member of an archive. A header is read in order, on one
 * thread; data is read at offsets, on any thread. A member's bytes can be read only once, and in order.
 *
 * A file stays open while its source lives, so deleting the file or renaming another over it does no harm. Every error
 * names the source. */
#pragma once

#include "graph/scope.h"
#include "io/channel.h"

#include <time.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian numbers are read and written as they lie");

/* Reads the next bytes of an archive's member, or else fails the scope and returns false. */
typedef struct Decoder {
  bool (*read)(Scope *s, struct Decoder *self, char *to, int64_t size);
} Decoder;

typedef struct {
  Object object;
  int64_t size, position;
  int descriptor; /* Or -1. Read with pread only, since the child of a fork shares its position. */
  struct timespec modified;
  ino_t inode; /* To notice if the host closes the descriptor and reuses its number. */
  struct {
    int64_t offset, size;
    char data[4096];
  } ahead; /* A read-ahead buffer, for a header's many small reads. */
  Channel *reader;
  int64_t origin;   /* The reader's initial position. */
  Decoder *decoder; /* Borrowed. */
  char label[];     /* Quoted. */
} Source;

static inline bool bz_is_file(const Source *source) { return source->descriptor >= 0; }

/* Each gives a reference, for bz_unref, or null on failure. */
Source *bz_file_source(Scope *s, const char *path);
Source *bz_reader_source(Scope *s, Channel *reader);
Source *bz_member_source(Scope *s, const Source *archive, const char *name, int64_t size, Decoder *decoder);

/* Fails the scope with "cannot load LABEL: " and the cause. Gives false. */
bool bz_refuse_at(Scope *s, const Source *source, ErrorKind kind, const char *file, int line, const char *format, ...)
    BZ_PRINTF(6, 7);
#define bz_refuse_as(s, source, kind, ...) bz_refuse_at(s, source, kind, __FILE__, __LINE__, __VA_ARGS__)
#define bz_refuse(s, source, ...) bz_refuse_as(s, source, ERROR_FILE, __VA_ARGS__)

/* The rest do nothing, and give false or null, once the scope has failed. `what` names the bytes: "the header". */

/* Refuses the source as truncated unless it has `size` bytes at `offset`. */
bool bz_check_span(Scope *s, const Source *source, uint64_t offset, uint64_t size, const char *what);
/* Reads the bytes at `position`, and moves past them. */
bool bz_read_next(Scope *s, Source *source, void *to, uint64_t size, const char *what);
/* As bz_read_next, into the scope's memory, with a zero appended. The span is checked before any memory is
 * allocated. */
char *bz_read_text(Scope *s, Source *source, uint64_t size, const char *what);
/* Advances `position` without reading. */
bool bz_skip(Scope *s, Source *source, uint64_t size, const char *what);
/* Reads a span that has been checked. Fails if the file has been written to since it was opened. */
bool bz_read_at(Scope *s, const Source *source, void *to, int64_t size, int64_t offset);

/* Whether a lazy load may keep the source open. False for an archive's member, or if the process is short of file
 * descriptors; the caller should then read its data at once. */
bool bz_may_stay_open(const Source *source);
/* If the file was modified within the current clock tick, waits for the next one, at most 10 ms, so that any later
 * write changes the file's timestamp. */
void bz_await_next_tick(const Source *source);
