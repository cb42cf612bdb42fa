/* Decodes members that are compressed with LZMA, which libzip may have been built without, as on Debian 12. */
#pragma once

#include "io/source.h"
#include "io/zip/library.h"

/* Set the first three fields, and leave the rest zero. */
typedef struct {
  int64_t (*fill)(Scope *s, void *context, void *to, int64_t capacity); /* Gives compressed bytes: 0 at their end. */
  void *context;
  uint64_t size; /* Once decompressed. */
  Liblzma library;
  lzma_stream stream;
  bool started;
  uint8_t input[8192];
} LzmaDecoder;

/* Returns the number of bytes decoded, which is 0 at the end or after a failure. Errors name `member`. */
int64_t bz_decode_lzma(Scope *s, LzmaDecoder *decoder, const Source *member, void *to, int64_t capacity);
void bz_end_lzma(LzmaDecoder *decoder);
