/* An error message that can be shared between arrays and threads. */
#pragma once

#include "base/common.h"

#include <stdarg.h>

/* Numbered as braze_error_kind is, which describes them. */
typedef enum { ERROR_ARGUMENT, ERROR_INDEX, ERROR_MEMORY, ERROR_FILE, ERROR_NO_SUCH_FILE, ERROR_RUNTIME } ErrorKind;

typedef struct {
  Object object;
  ErrorKind kind;
  int tag_size, cause_size;
  char text[1000]; /* "[tag] cause at file:line" */
} Error;

/* Never null: without memory for the message, the result says so. */
Error *bz_error_at(ErrorKind kind, const char *file, int line, const char *tag, const char *format, ...)
    BZ_PRINTF(5, 6);
Error *bz_error_from(ErrorKind kind, const char *file, int line, const char *tag, const char *format, va_list arguments)
    BZ_PRINTF(5, 0);
#define bz_error_of(kind, tag, ...) bz_error_at(kind, __FILE__, __LINE__, tag, __VA_ARGS__)
#define bz_error(tag, ...) bz_error_of(ERROR_RUNTIME, tag, __VA_ARGS__)
#define bz_no_memory(tag) bz_error_of(ERROR_MEMORY, tag, "out of memory")
