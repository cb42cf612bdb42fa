#include "io/sink.h"

#include "cpu/move/copy.h"
#include "eval/eval.h"
#include "io/checksum.h"
#include "io/text.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 20, PENDING_BYTES = 16 << 10 };

/* ---- Opening ---- */

static const char *with_suffix(Scope *s, const char *path, const char *suffix) {
  size_t length = strlen(path), extra = strlen(suffix);
  return length >= extra && strcmp(path + length - extra, suffix) == 0 ? path : bz_format(s, "%s%s", path, suffix);
}

Sink bz_file_sink(Scope *s, const char *path, const char *suffix) {
  if (bz_failed(s)) return (Sink){.label = ""};
  path = with_suffix(s, path, suffix);
  Sink sink = {.label = bz_quoted(s, path)};
  char *pending = bz_alloc(s, PENDING_BYTES);
  if (bz_open_atomic_file(s, &sink.file, path)) sink.pending = pending;
  return sink;
}

Sink bz_writer_sink(Scope *s, Channel *writer) {
  if (bz_failed(s)) return (Sink){.label = ""};
  Sink sink = {.label = bz_quoted(s, bz_channel_label(writer)), .writer = writer};
  if (!writer->calls.write) bz_fail_as(s, ERROR_FILE, "cannot save %s: a writer needs write", sink.label);
  if (!bz_channel_ready(writer))
    bz_fail_as(s, ERROR_FILE, "cannot save %s: the writer is closed or has failed", sink.label);
  return sink;
}

/* ---- Writing ---- */

static bool write_all(int descriptor, Bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t count = write(descriptor, (const char *)bytes.data + done, bytes.size - done);
    if (count == 0) errno = ENOSPC;
    if (count <= 0 && errno != EINTR) return false;
    done += (size_t)MAX(count, 0);
  }
  return true;
}

/* Exceeding the file size limit, or writing to a pipe with no reader, raises a signal that would end the host. So those
 * signals are blocked, and consumed if they were raised. */
static void write_to_file(Scope *s, Sink *sink, Bytes bytes) {
  if (bz_failed(s) || !bytes.size) return;
  sigset_t fatal, before;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGXFSZ);
  sigaddset(&fatal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  if (!write_all(sink->file.descriptor, bytes)) {
    bool raised = errno == EFBIG || errno == EPIPE;
    bz_fail_atomic_file(s, &sink->file);
    if (raised) sigtimedwait(&fatal, NULL, &(struct timespec){0});
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void flush(Scope *s, Sink *sink) {
  write_to_file(s, sink, (Bytes){sink->pending, sink->pending_size});
  sink->pending_size = 0;
}

static void write_buffered(Scope *s, Sink *sink, Bytes bytes) {
  if (bytes.size > PENDING_BYTES - sink->pending_size) flush(s, sink);
  if (bytes.size > PENDING_BYTES) {
    write_to_file(s, sink, bytes);
    return;
  }
  memcpy(sink->pending + sink->pending_size, bytes.data, bytes.size);
  sink->pending_size += bytes.size;
}

void bz_sink_write(Scope *s, Sink *sink, Bytes bytes) {
  if (bz_failed(s) || !bytes.size) return;
  if (sink->writer) {
    size_t taken = sink->writer->calls.write(sink->writer->descriptor, bytes.data, bytes.size);
    if (taken != bytes.size || !bz_channel_good(sink->writer))
      bz_fail_as(s, ERROR_FILE, "cannot save %s: the writer failed to take %zu bytes at offset %" PRId64, sink->label,
                 bytes.size, sink->written);
  } else {
    write_buffered(s, sink, bytes);
  }
  if (sink->checksum) *sink->checksum = bz_crc32(*sink->checksum, bytes);
  sink->written += (int64_t)bytes.size;
}

static void seek(Scope *s, Sink *sink, int64_t offset) {
  if (!bz_failed(s) && lseek(sink->file.descriptor, offset, SEEK_SET) < 0) bz_fail_atomic_file(s, &sink->file);
}

void bz_sink_rewrite(Scope *s, Sink *sink, int64_t offset, Bytes bytes) {
  if (!bz_sink_can_rewrite(sink)) bz_fail_as(s, ERROR_FILE, "cannot save %s: it cannot seek", sink->label);
  flush(s, sink);
  seek(s, sink, offset);
  write_to_file(s, sink, bytes);
  seek(s, sink, sink->written);
}

static void write_strided(Scope *s, Sink *sink, const Node *x) {
  int itemsize = bz_itemsize(x->dtype);
  int64_t step = MIN(x->size, CHUNK_BYTES / itemsize);
  Buffer *chunk = bz_buffer_new((size_t)(step * itemsize));
  if (!chunk) {
    bz_out_of_memory(s);
    return;
  }
  Copy copy;
  bz_prepare_copy(&copy, bz_extents(x), itemsize, NULL, x->strides);
  for (int64_t begin = 0; begin < x->size && !bz_failed(s); begin += step) {
    int64_t end = MIN(begin + step, x->size);
    bz_copy_range(&copy, (CopyEnds){chunk->data, x->data, .to_skipped = begin * itemsize}, begin, end);
    bz_sink_write(s, sink, (Bytes){chunk->data, (size_t)((end - begin) * itemsize)});
  }
  bz_unref(chunk);
}

void bz_sink_write_array(Scope *s, Sink *sink, Node *x) {
  bz_eval(s, NODES(x));
  if (bz_failed(s) || !x->size) return;
  if (bz_is_dense(bz_extents(x), x->strides))
    bz_sink_write(s, sink, (Bytes){x->data, bz_byte_count(x)});
  else
    write_strided(s, sink, x);
}

void bz_sink_pad(Scope *s, Sink *sink, int64_t alignment, char fill) {
  char padding[64];
  memset(padding, fill, sizeof padding);
  int64_t end = bz_round_up(sink->written, alignment);
  while (sink->written < end && !bz_failed(s))
    bz_sink_write(s, sink, (Bytes){padding, MIN(sizeof padding, (size_t)(end - sink->written))});
}

void bz_sink_close(Scope *s, Sink *sink) {
  if (!sink->pending) return;
  flush(s, sink);
  bz_close_atomic_file(s, &sink->file);
}
