/* A source as libzip needs to see it. Python writes two kinds of archive that libzip would otherwise refuse: one that
 * follows other data in its file, and one with a control character in a name that is marked as UTF-8. */
#pragma once

#include "io/source.h"
#include "io/zip_library.h"

typedef struct {
  Scope *s; /* Where a failed read is reported. */
  const Source *source;
  int64_t start, position; /* The position counts from the start. */
  struct {
    int64_t offset, size;
    char *data;
  } directory; /* A copy without those marks, which is read in place of the source's. */
} ZipWindow;

/* Finds the archive at the end of the source. Gives false with the scope failed. */
bool bz_open_zip_window(Scope *s, ZipWindow *window, const Source *source);
/* A zip_source_callback. */
zip_int64_t bz_serve_zip_window(void *window, void *data, zip_uint64_t size, zip_source_cmd_t command);
