/* The library's errors, as exceptions. The handler may run without the GIL, so it only keeps the text. */
#include "call.h"

static _Thread_local char latest[1024];

static void keep_message(const char *message, void *unused) { snprintf(latest, sizeof latest, "%s", message); }

void install_error_handler(void) { mlx_set_error_handler(keep_message, NULL, NULL); }

/* Python's traceback says where the error happened better than the closing " at file:line" does. */
static void drop_place(char *message) {
  char *place = NULL;
  for (char *at = message; (at = strstr(at, " at ")); at++) place = at;
  if (place && strchr(place, ':') && !strchr(place + strlen(" at "), ' ')) *place = '\0';
}

PyObject *raise_library_error_in(const char *name) {
  if (PyErr_Occurred()) return NULL;
  char op[64] = "";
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
