#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void destroy(Object *error) { free(error); }

/* Its first reference is never dropped. */
static Error no_memory = {
    {1, NULL}, ERROR_MEMORY, sizeof "braze" - 1, sizeof "out of memory" - 1, "[braze] out of memory"};

Error *bz_error_from(ErrorKind kind, const char *file, int line, const char *tag, const char *format,
                     va_list arguments) {
  Error *error = malloc(sizeof *error);
  if (!error) return bz_ref(&no_memory);
  bz_object_init(&error->object, destroy);
  char cause[800];
  vsnprintf(cause, sizeof cause, format, arguments);
  error->kind = kind;
  error->tag_size = (int)strnlen(tag, 60);
  error->cause_size = (int)strlen(cause);
  snprintf(error->text, sizeof error->text, "[%.60s] %s at %.100s:%d", tag, cause, file, line);
  return error;
}

Error *bz_error_at(ErrorKind kind, const char *file, int line, const char *tag, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Error *error = bz_error_from(kind, file, line, tag, format, arguments);
  va_end(arguments);
  return error;
}

static _Thread_local bool in_trial;
static _Thread_local Error *noted;

void bz_begin_trial(void) { in_trial = true; }
bool bz_in_trial(void) { return in_trial; }

Error *bz_end_trial(void) {
  Error *error = noted;
  noted = NULL;
  in_trial = false;
  return error;
}

void bz_note_in_trial(Error *error) {
  if (!in_trial || (noted && error->kind != ERROR_MEMORY)) return;
  bz_unref(noted);
  noted = bz_ref(error);
}
