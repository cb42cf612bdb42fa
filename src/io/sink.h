/* Where saved bytes go: a file that is replaced atomically, or a host's writer.
 *
 * Every function but bz_sink_close does nothing once the scope has failed, so a caller can open, write and close
 * without checks in between. */
#pragma once

#include "io/atomic_file.h"
#include "io/channel.h"

typedef struct {
  const char *label; /* Quoted. */
  int64_t written;
  uint32_t *checksum; /* If set, each write extends this CRC-32. */
  /* The write buffer. stdio's would not do, since the child of a fork would flush it into the same file on exit. */
  char *pending; /* Null unless a file is open. */
  size_t pending_size;
  AtomicFile file;
  Channel *writer; /* Borrowed. */
} Sink;

/* Appends `suffix`, which may be "", unless the path ends with it. */
Sink bz_file_sink(Scope *s, const char *path, const char *suffix);
Sink bz_writer_sink(Scope *s, Channel *writer);

void bz_sink_write(Scope *s, Sink *sink, Bytes bytes);
/* Rewriting changes bytes that have already been written. Only a regular file allows that, and `checksum` is not
 * updated. */
static inline bool bz_sink_can_rewrite(const Sink *sink) { return sink->file.temporary; }
void bz_sink_rewrite(Scope *s, Sink *sink, int64_t offset, Bytes bytes);
/* Evaluates `x`, and writes its elements in row-major order without making a dense copy. */
void bz_sink_write_array(Scope *s, Sink *sink, Node *x);
/* Repeats `fill` until the bytes written are a multiple of `alignment`. */
void bz_sink_pad(Scope *s, Sink *sink, int64_t alignment, char fill);

/* Renames the file over its target or, if the scope has failed, removes the file. */
void bz_sink_close(Scope *s, Sink *sink);
