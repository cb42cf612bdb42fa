/* Which exception each of the library's errors becomes. The first matching rule wins, and the default is ValueError. */
#include "call.h"

typedef struct {
  const char *ops;    /* Each between spaces, or null for any op. */
  const char *phrase; /* Part of the message. */
  PyObject **type;
} Rule;

static const Rule rules[] = {
    {NULL, "] out of memory", &PyExc_MemoryError},
    {" all any logsumexp max mean min moveaxis prod std sum swapaxes var ", "is out of range for an array",
     &PyExc_IndexError},
    {NULL, "is out of range for axis", &PyExc_IndexError},
};

PyObject *error_type(const char *op, const char *cause) {
  char word[80];
  snprintf(word, sizeof word, " %s ", op);
  for (const Rule *rule = rules; rule < rules + COUNT(rules); rule++)
    if ((!rule->ops || strstr(rule->ops, word)) && strstr(cause, rule->phrase)) return *rule->type;
  return PyExc_ValueError;
}
