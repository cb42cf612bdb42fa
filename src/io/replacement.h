/* A file that is written beside its target and renamed over it at the end, so that the old one survives any failure.
 * Symbolic links are followed, and permissions are kept. */
#pragma once

#include "graph/scope.h"

typedef struct {
  const char *path; /* Borrowed. */
  int descriptor;
  const char *target, *temporary; /* Both are null for a device or a pipe, which is written directly. */
  bool replaces;
  int cause; /* The errno that failed the scope, or 0. */
} Replacement;

/* Opens the descriptor for writing. If this gives false the scope has failed, and there is nothing to end. */
bool bz_begin_replacement(Scope *s, Replacement *file, const char *path);
/* Fails the scope with the reason in errno. */
void bz_fail_replacement(Scope *s, Replacement *file);
/* Puts the file in its place or, if the scope has failed, removes it. */
void bz_end_replacement(Scope *s, Replacement *file);
