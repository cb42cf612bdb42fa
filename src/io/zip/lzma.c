/* An LZMA member holds two bytes of version, two bytes that give the size of the coder's properties, the properties,
 * and then a raw stream. */
#include "io/zip/lzma.h"

#include <stdlib.h>

enum { PROPERTIES_AT = 4, PROPERTIES_BYTES = 5, HEADER_BYTES = PROPERTIES_AT + PROPERTIES_BYTES };

static bool check(Scope *s, const Source *member, lzma_ret status) {
  if (status == LZMA_MEM_ERROR) bz_out_of_memory(s);
  if (status != LZMA_OK && status != LZMA_STREAM_END) bz_refuse(s, member, "its LZMA data is damaged, or ends early");
  return !bz_failed(s);
}

static bool start(Scope *s, LzmaDecoder *d, const Source *member) {
  uint8_t header[HEADER_BYTES];
  bool is_whole = d->fill(s, d->context, header, HEADER_BYTES) == HEADER_BYTES && header[2] == PROPERTIES_BYTES;
  if (!check(s, member, is_whole ? LZMA_OK : LZMA_DATA_ERROR) || !bz_open_liblzma(s, &d->library)) return false;
  lzma_filter filters[] = {{LZMA_FILTER_LZMA1, NULL}, {LZMA_VLI_UNKNOWN, NULL}};
  if (!check(s, member, d->library.lzma_properties_decode(filters, NULL, header + PROPERTIES_AT, PROPERTIES_BYTES)))
    return false;
  /* The header may ask for 4 GB, but no match reaches back further than the member is long. */
  lzma_options_lzma *options = filters[0].options;
  options->dict_size = (uint32_t)MIN(options->dict_size, d->size);
  d->started = true;
  check(s, member, d->library.lzma_raw_decoder(&d->stream, filters));
  free(options);
  return !bz_failed(s);
}

int64_t bz_decode_lzma(Scope *s, LzmaDecoder *d, const Source *member, void *to, int64_t capacity) {
  if (!d->started && !start(s, d, member)) return 0;
  lzma_stream *stream = &d->stream;
  uint64_t before = stream->total_out;
  stream->next_out = to;
  stream->avail_out = MIN((uint64_t)capacity, d->size - before); /* A stream need not mark its own end. */
  for (lzma_ret status = LZMA_OK; status == LZMA_OK && stream->avail_out;) {
    if (!stream->avail_in) {
      stream->next_in = d->input;
      stream->avail_in = (size_t)d->fill(s, d->context, d->input, sizeof d->input);
    }
    status = d->library.lzma_code(stream, LZMA_RUN);
    if (!check(s, member, status)) return 0;
  }
  return (int64_t)(stream->total_out - before);
}

void bz_end_lzma(LzmaDecoder *d) {
  if (d->started) d->library.lzma_end(&d->stream);
}
