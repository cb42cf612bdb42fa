#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

static void destroy(Object *error) { free(error); }

/* Its first reference is never dropped. */
static Error no_memory = {{1, NULL}, "[braze] out of memory"};

Error *bz_error_from(const char *file, int line, const char *tag, const char *format, va_list arguments) {
  Error *error = malloc(sizeof *error);
  if (!error) return bz_ref(&no_memory);
  bz_object_init(&error->object, destroy);
  char cause[800];
  vsnprintf(cause, sizeof cause, format, arguments);
  snprintf(error->text, sizeof error->text, "[%.60s] %s at %.100s:%d", tag, cause, file, line);
  return error;
}

Error *bz_error_at(const char *file, int line, const char *tag, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Error *error = bz_error_from(file, line, tag, format, arguments);
  va_end(arguments);
  return error;
}
