/* Where saved bytes go: a file that is replaced atomically, or a host's writer.
 *
 * Every function but bz_sink_close does nothing once the scope has failed: open, write and close with no checks
 * between. */
#pragma once

#include "io/channel.h"
#include "io/replacement.h"

typedef struct {
  const char *label; /* Quoted. */
  int64_t written;
  uint32_t *checksum; /* Unless it is null, each write continues this CRC-32. */
  /* The buffer is not stdio's, which the child of a fork would flush into the same file when it exits. */
  char *pending; /* Null unless a file is open. */
  size_t pending_size;
  Replacement file;
  Channel *writer; /* Borrowed. */
} Sink;

/* Appends `suffix`, which may be "", unless the path ends with it. */
Sink bz_file_sink(Scope *s, const char *path, const char *suffix);
Sink bz_writer_sink(Scope *s, Channel *writer);

void bz_sink_write(Scope *s, Sink *sink, Bytes bytes);
/* Changes bytes that have been written. Only a regular file allows it, and any checksum is left as it was. */
static inline bool bz_sink_can_rewrite(const Sink *sink) { return sink->file.temporary; }
void bz_sink_rewrite(Scope *s, Sink *sink, int64_t offset, Bytes bytes);
/* Evaluates `x`, and writes its elements in row-major order without making a dense copy. */
void bz_sink_write_array(Scope *s, Sink *sink, Node *x);
/* Repeats `fill` until the bytes written are a multiple of `alignment`. */
void bz_sink_pad(Scope *s, Sink *sink, int64_t alignment, char fill);

/* Puts the file in its place or, if the scope has failed, removes it. */
void bz_sink_close(Scope *s, Sink *sink);
