#include "parameters.h"

/* ---- Parsing. Signatures are constants of this module, laid out as a formatter would. ---- */

/* The first of `stops` outside any brackets. */
static const char *skip_to(const char *text, const char *stops) {
  for (int depth = 0; *text && (depth || !strchr(stops, *text)); text++)
    depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
  return text;
}

/* The common defaults skip Python's compiler, which would take longer than a first call does. */
static PyObject *parse_default(const char *start, const char *end, PyObject *globals) {
  char text[64], *after;
  snprintf(text, sizeof text, "%.*s", (int)(end - start), start);
  if (!strcmp(text, "None")) return Py_NewRef(Py_None);
  if (!strcmp(text, "True") || !strcmp(text, "False")) return PyBool_FromLong(*text == 'T');
  long integer = strtol(text, &after, 10);
  if (!*after) return PyLong_FromLong(integer);
  PyObject *global = PyDict_GetItemString(globals, text);
  return global ? Py_NewRef(global) : PyRun_String(text, Py_eval_input, globals, globals);
}

static bool parse_parameter(Parameter *parameter, const char *start, const char *end, PyObject *globals) {
  const char *colon = skip_to(start, ":,)"), *equals = skip_to(colon, "=,)");
  const char *annotation = *colon == ':' ? colon + strlen(": ") : colon;
  size_t length = (size_t)(equals - annotation) - (*equals == '=');
  choose_converter(parameter, annotation, length);
  if (!(parameter->name = PyUnicode_FromStringAndSize(start, colon - start))) return false;
  PyUnicode_InternInPlace(&parameter->name);
  if (!(parameter->annotation = PyUnicode_FromStringAndSize(annotation, (Py_ssize_t)length))) return false;
  return *equals != '=' || (parameter->fallback = parse_default(equals + strlen("= "), end, globals));
}

static bool parse_entry(Parameters *p, const char *start, const char *end, PyObject *globals) {
  size_t stars = strspn(start, "*");
  if (*start == '/') p->positional_only = p->count;
  if (stars && p->positional < 0) p->positional = p->count;
  if (*start == '/' || start + stars == end) return true;
  if (p->count == MAX_PARAMETERS) return PyErr_Format(PyExc_SystemError, "too many parameters before %s", start);
  if (stars == 1) p->rest = p->count;
  if (stars == 2) p->keywords = p->count;
  return parse_parameter(&p->v[p->count++], start + stars, end, globals);
}

static void free_parameters(Parameters *p) {
  for (Parameter *parameter = p->v; parameter < p->v + p->count; parameter++) {
    Py_XDECREF(parameter->name);
    Py_XDECREF(parameter->annotation);
    Py_XDECREF(parameter->fallback);
  }
  PyMem_Free(p);
}

Parameters *parse_parameters(const char *signature, PyObject *globals) {
  Parameters *p = PyMem_Malloc(sizeof *p);
  if (!p) return (Parameters *)PyErr_NoMemory();
  *p = (Parameters){.positional = -1, .rest = -1, .keywords = -1};
  for (const char *start = strchr(signature, '(') + 1, *end; *start != ')'; start = end + strspn(end, ", ")) {
    end = skip_to(start, ",)");
    if (parse_entry(p, start, end, globals)) continue;
    free_parameters(p);
    return NULL;
  }
  if (p->positional < 0) p->positional = p->count;
  return p;
}

/* ---- Matching ---- */

static int find_keyword(const Parameters *p, PyObject *name) {
  for (int i = p->positional_only; i < p->count; i++)
    if (p->v[i].name == name && i != p->rest && i != p->keywords) return i;
  for (int i = p->positional_only; i < p->count; i++)
    if (!PyUnicode_Compare(p->v[i].name, name) && i != p->rest && i != p->keywords) return i;
  return p->keywords;
}

static void place_keyword(Call *c, const Parameters *p, PyObject *name, PyObject *value, PyObject **given) {
  int place = find_keyword(p, name);
  if (place < 0)
    fail(c, PyExc_TypeError, "got an unexpected keyword argument %R", name);
  else if (place == p->keywords)
    check(c, PyDict_SetItem(given[place], name, value));
  else if (given[place])
    fail(c, PyExc_TypeError, "got two values for the argument %R", name);
  else
    given[place] = value;
}

static bool convert(Call *c, const Parameter *parameter, PyObject *object, Arg *arg) {
  if (!object && !(object = parameter->fallback))
    return fail(c, PyExc_TypeError, "is missing the argument %R", parameter->name);
  if (object == Py_None && parameter->takes_none) {
    *arg = (Arg){.ints = {NULL, 0}};
    return true;
  }
  arg->object = object;
  if (parameter->convert(c, object, arg) && !c->failed) return true;
  return fail(c, PyExc_TypeError, "the argument %R must be %U, got %s", parameter->name, parameter->annotation,
              Py_TYPE(object)->tp_name);
}

bool read_arguments(Call *c, const Parameters *p, PyObject *const *args, Py_ssize_t count, PyObject *names, Arg *out) {
  PyObject *given[MAX_PARAMETERS];
  Py_ssize_t placed = Py_MIN(count, p->positional);
  if (count > placed && p->rest < 0)
    return fail(c, PyExc_TypeError, "takes at most %d positional arguments, got %zd", p->positional, count);
  for (int i = 0; i < p->count; i++) given[i] = i < placed ? args[i] : NULL;
  if (p->keywords >= 0) given[p->keywords] = own_object(c, PyDict_New());
  for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names) && !c->failed; i++)
    place_keyword(c, p, PyTuple_GET_ITEM(names, i), args[count + i], given);

  for (int i = 0; i < p->count && !c->failed; i++) {
    if (i == p->rest)
      out[i] = (Arg){.items = args + placed, .count = count - placed};
    else if (i == p->keywords)
      out[i] = (Arg){.object = given[i]};
    else
      convert(c, &p->v[i], given[i], &out[i]);
  }
  return !c->failed;
}
