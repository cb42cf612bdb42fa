/* Atomic file writes: the data goes to a temporary file beside the target, which is renamed over the target at the end,
 * so that the old file survives any failure. Symbolic links are followed, and permissions are kept. */
#pragma once

#include "graph/scope.h"

typedef struct {
  const char *path; /* Borrowed. */
  int descriptor;
  const char *target, *temporary; /* Both are null for a device or a pipe, which is written directly. */
  bool replaces;
  int cause; /* The errno that failed the scope, or 0. */
} AtomicFile;

/* Opens the descriptor for writing. If this returns false the scope has failed, and there is nothing to close. */
bool bz_open_atomic_file(Scope *s, AtomicFile *file, const char *path);
/* Fails the scope with the reason in errno. */
void bz_fail_atomic_file(Scope *s, AtomicFile *file);
/* Renames the file over its target or, if the scope has failed, removes the file. */
void bz_close_atomic_file(Scope *s, AtomicFile *file);
