/* Members that are compressed with LZMA, which libzip may have been built without, as it is on Debian 12. */
#pragma once

#include "io/source.h"
#include "io/zip_library.h"

/* Zero-initialised but for the first three fields. */
typedef struct {
  int64_t (*fill)(Scope *s, void *context, void *to, int64_t room); /* Gives compressed bytes: 0 at their end. */
  void *context;
  uint64_t size; /* Once decompressed. */
  Liblzma library;
  lzma_stream stream;
  bool started;
  uint8_t input[8192];
} LzmaDecoder;

/* Gives the count of bytes, which is 0 at the end or after a failure. Errors name `member`. */
int64_t bz_decode_lzma(Scope *s, LzmaDecoder *decoder, const Source *member, void *to, int64_t room);
void bz_end_lzma(LzmaDecoder *decoder);
