/* Ops as Python callables: functions of a module, and methods of arrays. */
#include "parameters.h"

#include <structmember.h>

typedef struct {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  Op *op;
  char owner[16]; /* "" for the top level, or the name of a submodule or a class. */
  char name[48];
} Function;

static Op *ops;
static PyObject *globals;

void register_op(Op *op) {
  op->next = ops;
  ops = op;
}

static PyObject *call_op(PyObject *self, PyObject *const *args, size_t count, PyObject *names) {
  Function *function = (Function *)self;
  Op *op = function->op;
  if (!op->parameters && !(op->parameters = parse_parameters(op->signature, globals))) return NULL;
  Call c;
  Arg a[MAX_PARAMETERS];
  begin_call(&c, function->name + (function->name[0] == '_' && function->name[1] != '_'));
  bool read = read_arguments(&c, op->parameters, args, PyVectorcall_NARGS(count), names, a);
  return end_call(&c, read ? op->body(&c, a) : NULL);
}

/* ---- Introspection ---- */

static bool is_method(const Function *f) { return f->ob_base.ob_type->tp_flags & Py_TPFLAGS_METHOD_DESCRIPTOR; }

static PyObject *get_name(PyObject *self, void *unused) { return PyUnicode_FromString(((Function *)self)->name); }

static PyObject *get_qualified_name(PyObject *self, void *unused) {
  Function *f = (Function *)self;
  return is_method(f) ? PyUnicode_FromFormat("%s.%s", f->owner, f->name) : get_name(self, NULL);
}

static PyObject *get_module(PyObject *self, void *unused) {
  Function *f = (Function *)self;
  return *f->owner && !is_method(f) ? PyUnicode_FromFormat("braze.%s", f->owner) : PyUnicode_FromString("braze");
}

static PyObject *get_doc(PyObject *self, void *unused) { return PyUnicode_FromString(((Function *)self)->op->doc); }

static PyObject *get_declaration(PyObject *self, void *unused) {
  return PyUnicode_FromString(strchr(((Function *)self)->op->signature, '('));
}

static PyObject *get_signature(PyObject *self, void *unused) {
  PyObject *signature_of = import_name("braze._stubs", "signature_of");
  PyObject *signature = signature_of ? PyObject_CallOneArg(signature_of, self) : NULL;
  Py_XDECREF(signature_of);
  return signature;
}

static PyObject *function_repr(PyObject *self) {
  Function *f = (Function *)self;
  return PyUnicode_FromFormat("<function braze.%s%s%s>", f->owner, *f->owner ? "." : "", f->name);
}

static PyObject *reduce(PyObject *self, PyObject *unused) { return get_qualified_name(self, NULL); }

/* A function stays unbound in a class, as a built-in one does. Having the slot makes `inspect` see a routine. */
static PyObject *stay_unbound(PyObject *self, PyObject *instance, PyObject *type) { return Py_NewRef(self); }

static PyObject *bind(PyObject *self, PyObject *instance, PyObject *type) {
  return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyGetSetDef attributes[] = {
    {.name = "__name__", .get = get_name},
    {.name = "__qualname__", .get = get_qualified_name},
    {.name = "__module__", .get = get_module},
    {.name = "__doc__", .get = get_doc},
    {.name = "__signature__", .get = get_signature},
    {.name = "_declaration", .get = get_declaration},
    {0},
};

static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, NULL}, {0}};

#define CALLABLE_TYPE(name, flags, get)                                                                               \
  {                                                                                                                   \
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = name, .tp_basicsize = sizeof(Function),                                  \
                                .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |                         \
                                            Py_TPFLAGS_DISALLOW_INSTANTIATION | (flags),                              \
                                .tp_vectorcall_offset = offsetof(Function, vectorcall), .tp_call = PyVectorcall_Call, \
                                .tp_repr = function_repr, .tp_getset = attributes, .tp_methods = methods,             \
                                .tp_descr_get = get                                                                   \
  }

static PyTypeObject function_type = CALLABLE_TYPE("braze.function", 0, stay_unbound);
static PyTypeObject method_type = CALLABLE_TYPE("braze.method", Py_TPFLAGS_METHOD_DESCRIPTOR, bind);

/* ---- Filling the module ---- */

/* The reference is borrowed. A submodule is made when it is first asked for. */
static PyObject *find_owner(PyObject *module, const char *owner) {
  if (!*owner) return module;
  PyObject *found = PyDict_GetItemString(globals, owner);
  if (found) return found;
  char name[64];
  snprintf(name, sizeof name, "braze._core.%s", owner);
  return PyImport_AddModule(name);
}

static int add_function(PyObject *module, Op *op, const char *owner, const char *name) {
  PyObject *target = find_owner(module, owner);
  Function *f = target ? PyObject_New(Function, PyType_Check(target) ? &method_type : &function_type) : NULL;
  if (!f) return -1;
  f->vectorcall = call_op;
  f->op = op;
  snprintf(f->owner, sizeof f->owner, "%s", owner);
  snprintf(f->name, sizeof f->name, "%.*s", (int)strcspn(name, "("), name);
  int status = PyObject_SetAttrString(target, f->name, (PyObject *)f);
  Py_DECREF(f);
  return status;
}

int add_ops(PyObject *module) {
  globals = Py_NewRef(PyModule_GetDict(module));
  if (PyType_Ready(&function_type) < 0 || PyType_Ready(&method_type) < 0) return -1;
  for (Op *op = ops; op; op = op->next) {
    char owner[16] = "";
    const char *name = op->signature, *end = name + strcspn(name, ".(");
    if (*end == '.') {
      snprintf(owner, sizeof owner, "%.*s", (int)(end - name), name);
      name = end + 1;
    }
    if (add_function(module, op, owner, name) < 0) return -1;
  }
  return 0;
}

int add_method(PyObject *module, const char *name) {
  Function *function = (Function *)PyDict_GetItemString(globals, name);
  return function ? add_function(module, function->op, "array", name) : 0;
}
