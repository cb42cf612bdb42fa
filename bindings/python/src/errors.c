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

/* Python's traceback says where the error happened better than the closing " at file:line" does. */
static void drop_place(char *message) {
  char *place = NULL;
  for (char *at = message; (at = strstr(at, " at ")); at++) place = at;
  if (place && strchr(place, ':') && !strchr(place + strlen(" at "), ' ')) *place = '\0';
}

PyObject *raise_library_error_in(const char *name) {
  if (PyErr_Occurred()) return NULL;
  char op[64] = "", *latest = has_key ? pthread_getspecific(latest_message) : NULL;
  if (!latest) return PyErr_NoMemory();
  drop_place(latest);
  sscanf(latest, "[%63[^]]", op);
  if (strncmp(op, "mlx_", 4) != 0 && strncmp(op, "braze_", 6) != 0)
    return PyErr_Format(error_type(op, latest), "%s", latest);
  return PyErr_Format(error_type(op, latest), "[%s%s", name, latest + 1 + strlen(op));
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
