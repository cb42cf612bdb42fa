/* A model reads its weights in the same order for each token, in hundreds of short jobs. Memory is idle between them,
 * and slow to start again. So each thread remembers what it read after what, and fetches that while it waits. */
#pragma once

#include "base/common.h"

/* Memory that is read from its start, each part at a pace in proportion to its size. The first is the largest. */
enum { STREAM_PARTS = 3 };
typedef struct {
  Bytes parts[STREAM_PARTS];
} Stream;

/* This thread starts to read a stream, in the job that `key` stands for. */
void bz_note_stream(const void *key, int worker, const Stream *stream);
/* Asks for some more of the stream that came next last time. False if there was nothing to ask for. */
bool bz_read_ahead(size_t bytes);
