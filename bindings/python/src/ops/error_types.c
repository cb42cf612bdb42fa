/* Which exception each of the library's errors becomes. The first matching rule wins, and the default is ValueError. */
#include "call.h"

typedef struct {
  const char *ops;    /* Each between spaces, or null for any op. */
  const char *phrase; /* Part of the message. */
  PyObject **type;
} Rule;

static const Rule rules[] = {
    /* These come first, since their messages quote names from files, which might match any phrase. */
    {" load_gguf load_npz ", "No such file", &PyExc_ValueError},
    {" load_npz ", "': it is not a zip archive", &PyExc_ValueError},
    {" load_npz save_npz ", "", &PyExc_RuntimeError},
    {" load load_gguf load_safetensors save save_gguf save_safetensors import_function ", "", &PyExc_RuntimeError},
    {" flatten slice slice_update tensordot  ", "is out of range for an array", &PyExc_ValueError},
    {" argpartition partition ", "is out of range for axis", &PyExc_ValueError},
    {NULL, "is out of range for a", &PyExc_IndexError},
    {" gumbel uniform ", "not float64", &PyExc_RuntimeError},
    {" cholesky_inv inv tri_inv ", "singular", &PyExc_RuntimeError},
    {" distributed split ", " group ", &PyExc_RuntimeError},
    {" export_function exporter ", "cannot save", &PyExc_RuntimeError},
    {" export_function ", "already", &PyExc_RuntimeError},
};

PyObject *error_type(const char *op, const char *cause) {
  static const char no_memory[] = "] out of memory";
  const char *after_op = strchr(cause, ']');
  if (after_op && strncmp(after_op, no_memory, sizeof no_memory - 1) == 0) return PyExc_MemoryError;
  char word[80];
  snprintf(word, sizeof word, " %s ", op);
  for (const Rule *rule = rules; rule < rules + COUNT(rules); rule++)
    if ((!rule->ops || strstr(rule->ops, word)) && strstr(cause, rule->phrase)) return *rule->type;
  return PyExc_ValueError;
}
