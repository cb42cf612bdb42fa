/* An error message that can be shared between arrays and threads. */
#pragma once

#include "base/common.h"

#include <stdarg.h>

typedef struct {
  Object object;
  char text[1000]; /* "[tag] what went wrong at file:line" */
} Error;

/* Never null: without memory for the message, the result says so. */
Error *bz_error_at(const char *file, int line, const char *tag, const char *format, ...) BZ_PRINTF(4, 5);
Error *bz_error_from(const char *file, int line, const char *tag, const char *format, va_list arguments)
    BZ_PRINTF(4, 0);
#define bz_error(tag, ...) bz_error_at(__FILE__, __LINE__, tag, __VA_ARGS__)
