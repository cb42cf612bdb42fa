/* What kind of error the handler of mlx/c/error.h was given, so that no host has to search its text. */
#ifndef BRAZE_ERROR_H
#define BRAZE_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add kinds. */
typedef enum braze_error_kind {
  BRAZE_ERROR_ARGUMENT,     /* A bad shape, dtype, value or handle, or reading an array that has no value. */
  BRAZE_ERROR_INDEX,        /* An index or an axis is out of range. */
  BRAZE_ERROR_MEMORY,       /* There was not enough. */
  BRAZE_ERROR_FILE,         /* A file, a reader or a writer cannot be read or written, or its contents are refused. */
  BRAZE_ERROR_NO_SUCH_FILE, /* The file to be read does not exist. */
  BRAZE_ERROR_RUNTIME,      /* Anything else, such as a singular matrix, a missing library or the host's own error. */
} braze_error_kind;

/* A run of bytes within a message. */
typedef struct braze_span {
  int start, size;
} braze_span;

typedef struct braze_error {
  braze_error_kind kind;
  braze_span op, cause; /* In "[op] cause at file:line". An error from mlx_error has no op. */
} braze_error;

/* The latest error that this thread has reported. The handler may call this. */
braze_error braze_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
