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
/* It is `cause_size` bytes long. */
static inline const char *bz_error_cause(const Error *error) {
  return error->text + error->tag_size + sizeof "[] " - 1;
}

/* In a trial this thread calls the host for something that may fail, so no error ends the process. Trials do not nest.
 */
void bz_begin_trial(void);
/* Gives a reference to the first error that was noted, or to a lack of memory, or null. */
Error *bz_end_trial(void);
bool bz_in_trial(void);
/* Does nothing outside a trial. */
void bz_note_in_trial(Error *error);
