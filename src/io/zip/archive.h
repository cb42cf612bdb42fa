/* Zip archives, through libzip. Everything does nothing once the scope has failed. */
#pragma once

#include "io/formats.h"

/* ---- Reading ---- */

/* Calls `visit` with each member's name and contents, in the order of the directory. The contents are decompressed as
 * they are read, and are valid until `visit` returns. The member's checksum is verified then. */
typedef void VisitMember(Scope *s, void *context, String name, Source *contents);
void bz_read_zip(Scope *s, const Source *source, VisitMember *visit, void *context);

/* ---- Writing ---- */

/* A member whose contents are `header`, and then the elements of the evaluated `array` in row-major order. */
typedef struct {
  const char *name;
  Bytes header;
  Node *array;
} ZipMember;

void bz_write_zip(Scope *s, Sink *sink, const ZipMember *members, int count, bool compressed);
