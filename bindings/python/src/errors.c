/* The library's errors, as exceptions. The handler may run without the GIL, so it only keeps the text. */
#include "call.h"

#include <pthread.h>

/* Each thread's is on the heap, since a module's thread-local data is fastest while it is small. */
static pthread_key_t latest_message;
static bool has_key;

static void keep_message(const char *message, void *unused) {
  char *old = has_key ? pthread_getspecific(latest_message) : NULL, *copy = strdup(message);
  free(has_key && pthread_setspecific(latest_message, copy) == 0 ? old : copy);
}

void install_error_handler(void) {
  has_key = has_key || pthread_key_create(&latest_message, free) == 0;
  mlx_set_error_handler(keep_message, NULL, NULL);
}

/* Where MLX raises ValueError for one op, and another exception for the rest. */
static const struct {
  const char *op;
  braze_error_kind kind;
} value_errors[] = {{"flatten", BRAZE_ERROR_INDEX},          {"slice", BRAZE_ERROR_INDEX},
                    {"slice_update", BRAZE_ERROR_INDEX},     {"tensordot", BRAZE_ERROR_INDEX},
                    {"load_gguf", BRAZE_ERROR_NO_SUCH_FILE}, {"load_npz", BRAZE_ERROR_NO_SUCH_FILE}};

static PyObject *exception_for(const char *op, braze_error_kind kind) {
  for (int i = 0; i < COUNT(value_errors); i++)
    if (value_errors[i].kind == kind && strcmp(value_errors[i].op, op) == 0) return PyExc_ValueError;
  switch (kind) {
  case BRAZE_ERROR_ARGUMENT: return PyExc_ValueError;
  case BRAZE_ERROR_INDEX: return PyExc_IndexError;
  case BRAZE_ERROR_MEMORY: return PyExc_MemoryError;
  default: return PyExc_RuntimeError;
  }
}

/* Ends the span where it lies. */
static const char *cut_out(char *message, braze_span span) {
  if (!span.size) return "";
  message[span.start + span.size] = '\0';
  return message + span.start;
}

/* The file and line are left out, since Python's traceback says better where the error happened. */
PyObject *raise_library_error_in(const char *name) {
  if (PyErr_Occurred()) return NULL;
  char *message = has_key ? pthread_getspecific(latest_message) : NULL;
  if (!message) return PyErr_NoMemory();
  braze_error error = braze_last_error();
  const char *op = cut_out(message, error.op), *cause = cut_out(message, error.cause);
  bool is_c_name = !*op || strncmp(op, "mlx_", 4) == 0 || strncmp(op, "braze_", 6) == 0;
  return PyErr_Format(exception_for(op, error.kind), "[%s] %s", is_c_name ? name : op, cause);
}

PyObject *fail(Call *c, PyObject *type, const char *format, ...) {
  c->failed = true;
  if (PyErr_Occurred()) return NULL;
  va_list arguments;
  va_start(arguments, format);
  PyObject *cause = PyUnicode_FromFormatV(format, arguments);
  va_end(arguments);
  if (cause) PyErr_Format(type, "[%s] %U", c->name, cause);
  Py_XDECREF(cause);
  return NULL;
}
