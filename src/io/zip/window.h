/* Presents a Source to libzip, patched where needed. Python writes two kinds of archive that libzip would otherwise
 * refuse: one that follows other data in its file, and one with a control character in a name that is flagged as
 * UTF-8. */
#pragma once

#include "io/source.h"
#include "io/zip/library.h"

typedef struct {
  Scope *s; /* Where a failed read is reported. */
  const Source *source;
  int64_t start, position; /* The archive's offset in the source, and the position within the archive. */
  struct {
    int64_t offset, size;
    char *data;
  } directory; /* A copy with the UTF-8 flags cleared, which libzip reads instead. */
} ZipWindow;

/* Finds the archive at the end of the source. Gives false with the scope failed. */
bool bz_open_zip_window(Scope *s, ZipWindow *window, const Source *source);
/* A zip_source_callback. */
zip_int64_t bz_serve_zip_window(void *window, void *data, zip_uint64_t size, zip_source_cmd_t command);
