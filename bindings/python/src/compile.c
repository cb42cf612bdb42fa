/* Compiled functions.
 *
 * The library's cache tells calls apart by their arrays. Above it, a function has a *variant* for each arrangement of
 * its arguments, its constants and its captured inputs. Each of a variant's traces has an *outcome*: the tree that it
 * returned and the captured outputs that it left, less the arrays. Nearly always all traces have the same one. A trace
 * with another says so through an extra last output, an empty array whose shape holds the outcome's number, and sees to
 * it that its count of outputs differs from the first outcome's. */
#include "op.h"
#include "proxy.h"

enum { MAX_VARIANTS = 1024, MAX_OUTCOMES = 256, MAX_OVERTAKEN = 2 };

/* Both are tuples, so that the collector sees into them. */
enum { VARIANT_KEY, VARIANT_CLOSURE, VARIANT_OUTCOMES, VARIANT_ARGUMENTS, VARIANT_STATE };
enum { OUTCOME_KEY, OUTCOME_SKELETON, OUTCOME_COUNT, OUTCOME_STATE_KEY, OUTCOME_STATE, OUTCOME_KEPT };

typedef struct {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject *fun;
  PyObject *inputs, *outputs; /* Captured state, or None. */
  PyObject *variants;         /* A dict by key, oldest first. */
  PyObject *latest;           /* The variant of the last call, or null. */
  PyObject *attributes, *weak_references;
  int overtaken_count; /* Of its latest traces in a row. A function that keeps stalling is no longer compiled. */
  bool shapeless;
} Compiled;

typedef struct {
  Compiled *f;
  PyObject *const *args;
  Py_ssize_t count;
  PyObject *names;
  PyObject *variant;
  Description *description;
  size_t state_start; /* Where the captured inputs begin in the description. */
  Tracing *tracing;   /* Set by a trace with state, until the call ends. */
  bool must_run_plainly;
} Invocation;

static _Thread_local Invocation *innermost;
static bool is_disabled;

static Py_ssize_t field(PyObject *outcome, int which) { return PyLong_AsSsize_t(PyTuple_GET_ITEM(outcome, which)); }
static bool has_state(const Compiled *f) { return f->inputs != Py_None || f->outputs != Py_None; }
static Py_ssize_t name_count(const Invocation *call) { return call->names ? PyTuple_GET_SIZE(call->names) : 0; }

/* The values of the keyword arguments come last. */
static PyObject *all_arguments(Call *c, const Invocation *call) {
  PyObject *tuple = own_object(c, PyTuple_New(call->count + name_count(call)));
  for (Py_ssize_t i = 0; tuple && i < PyTuple_GET_SIZE(tuple); i++)
    PyTuple_SET_ITEM(tuple, i, Py_NewRef(call->args[i]));
  return tuple;
}

/* ---- Tracing ---- */

static Py_ssize_t find_outcome(PyObject *outcomes, const Description *result, const Description *state,
                               PyObject *kept) {
  Py_ssize_t number = 0;
  for (; number < PyList_GET_SIZE(outcomes); number++) {
    PyObject *outcome = PyList_GET_ITEM(outcomes, number);
    if (description_is(result, 0, PyTuple_GET_ITEM(outcome, OUTCOME_KEY)) &&
        description_is(state, 0, PyTuple_GET_ITEM(outcome, OUTCOME_STATE_KEY)) &&
        PyObject_RichCompareBool(kept, PyTuple_GET_ITEM(outcome, OUTCOME_KEPT), Py_EQ) == 1)
      break;
  }
  return number;
}

static void record_outcome(Call *c, const Invocation *call, PyObject *result, mlx_vector_array outputs) {
  PyObject *outcomes = PyTuple_GET_ITEM(call->variant, VARIANT_OUTCOMES), *state = call->f->outputs;
  PyObject *kept = call->tracing ? call->tracing->capture.kept : Py_None;
  Description d, places;
  begin_description(&d, false);
  begin_description(&places, false);
  describe_tree(c, result, &d, outputs);
  describe_state(c, state, &places, (mlx_vector_array){NULL});
  if (call->tracing) collect_arrays(c, call->tracing->capture.written, outputs);
  Py_ssize_t count = (Py_ssize_t)mlx_vector_array_size(outputs);
  PyObject *key = description_bytes(c, &d), *skeleton = own_object(c, rebuild(c, result, &(Leaves){0}));
  PyObject *state_key = description_bytes(c, &places), *state_skeleton = own_object(c, rebuild(c, state, &(Leaves){0}));
  PyObject *outcome = c->failed ? NULL : Py_BuildValue("OOnOOO", key, skeleton, count, state_key, state_skeleton, kept);
  if (!own_object(c, outcome)) return;
  Py_ssize_t number = find_outcome(outcomes, &d, &places, kept);
  if (number == PyList_GET_SIZE(outcomes)) check(c, PyList_Append(outcomes, outcome));
  if (!number || c->failed) return;
  mlx_array tag = own_array(c, mlx_array_new_data(NULL, (int[]){0, (int)number}, 2, MLX_BOOL));
  int copies = count + 1 == field(PyList_GET_ITEM(outcomes, 0), OUTCOME_COUNT) ? 2 : 1;
  for (int i = 0; i < copies; i++) check(c, mlx_vector_array_append_value(outputs, tag));
}

/* The placeholders of the arguments come before those of the captured inputs. */
static PyObject *run(Call *c, Invocation *call, Leaves *placeholders) {
  Compiled *f = call->f;
  PyObject *given = own_object(c, rebuild(c, all_arguments(c, call), placeholders));
  if (c->failed) return NULL;
  if (!has_state(f))
    return own_object(c, PyObject_Vectorcall(f->fun, PySequence_Fast_ITEMS(given), (size_t)call->count, call->names));
  call->tracing = begin_capture(c, f->inputs, f->outputs, placeholders);
  return run_captured(c, call->tracing, f->fun, given, call->names);
}

/* The library calls this for a new trace, and for every call under another transform. */
static int trace(mlx_vector_array *res, mlx_vector_array placeholders) {
  Invocation *call = innermost;
  Call scope, *c = &scope;
  begin_call(c, "compile");
  PyObject *result = run(c, call, &(Leaves){own_object(c, give_list(c, placeholders)), 0});
  if (result && check(c, !(*res = mlx_vector_array_new()).ctx)) record_outcome(c, call, result, *res);
  end_call(c, NULL);
  /* What another thread wrote to the state meanwhile, or made from it, would be frozen in this trace. One that was
   * overtaken is not kept, and running the function again might repeat the call that it waited for. */
  const Tracing *t = call->tracing;
  call->must_run_plainly = !c->failed && t && t->used_other_thread && !t->capture.was_overtaken;
  return c->failed || call->must_run_plainly;
}

/* ---- Variants ---- */

static void free_closure(PyObject *capsule) { mlx_closure_free((mlx_closure){PyCapsule_GetPointer(capsule, NULL)}); }

static PyObject *new_closure(Call *c, bool shapeless) {
  mlx_closure traced = mlx_closure_new_func(trace), compiled = {NULL};
  check(c, !traced.ctx || mlx_compile(&compiled, traced, shapeless));
  mlx_closure_free(traced);
  PyObject *capsule = c->failed ? NULL : PyCapsule_New(compiled.ctx, NULL, free_closure);
  if (!capsule) mlx_closure_free(compiled);
  return own_object(c, capsule);
}

static void forget(Call *c, Compiled *f, PyObject *variant) {
  PyObject *key = own_object(c, Py_NewRef(PyTuple_GET_ITEM(variant, VARIANT_KEY)));
  if (key && PyDict_GetItem(f->variants, key)) check(c, PyDict_DelItem(f->variants, key));
  Py_CLEAR(f->latest);
}

static PyObject *new_variant(Call *c, const Invocation *call, PyObject *key) {
  Compiled *f = call->f;
  PyObject *oldest;
  if (PyDict_GET_SIZE(f->variants) >= MAX_VARIANTS && PyDict_Next(f->variants, &(Py_ssize_t){0}, NULL, &oldest))
    forget(c, f, oldest);
  PyObject *closure = new_closure(c, f->shapeless);
  PyObject *skeleton = own_object(c, rebuild(c, all_arguments(c, call), &(Leaves){0}));
  PyObject *state = own_object(c, rebuild(c, f->inputs, &(Leaves){0}));
  PyObject *variant = c->failed ? NULL : own_object(c, Py_BuildValue("OO[]OO", key, closure, skeleton, state));
  return variant && check(c, PyDict_SetItem(f->variants, key, variant)) ? variant : NULL;
}

/* A temporary, since another thread or a nested call may evict it. */
static PyObject *variant_for(Call *c, const Invocation *call, const Description *d) {
  Compiled *f = call->f;
  if (c->failed) return NULL;
  if (f->latest && description_is(d, 0, PyTuple_GET_ITEM(f->latest, VARIANT_KEY)))
    return own_object(c, Py_NewRef(f->latest));
  PyObject *key = description_bytes(c, d);
  PyObject *variant = key ? PyDict_GetItem(f->variants, key) : NULL;
  variant = variant ? own_object(c, Py_NewRef(variant)) : key ? new_variant(c, call, key) : NULL;
  Py_XSETREF(f->latest, Py_XNewRef(variant));
  return variant;
}

/* ---- Calling ---- */

static mlx_vector_array apply(Call *c, Invocation *call) {
  Description *d = call->description;
  begin_description(d, true);
  mlx_vector_array inputs = own_vector(c, mlx_vector_array_new()), outputs = {NULL};
  for (Py_ssize_t i = 0; i < call->count + name_count(call); i++) describe_tree(c, call->args[i], d, inputs);
  describe_tree(c, call->names ? call->names : Py_None, d, inputs);
  call->state_start = d->count;
  d->only_constants = false;
  if (call->f->inputs != Py_None) describe_state(c, call->f->inputs, d, inputs);
  if (!(call->variant = variant_for(c, call, d))) return outputs;

  mlx_closure closure = {PyCapsule_GetPointer(PyTuple_GET_ITEM(call->variant, VARIANT_CLOSURE), NULL)};
  Invocation *outer = innermost;
  innermost = call;
  check(c, mlx_closure_apply(&outputs, closure, inputs));
  innermost = outer;
  return own_vector(c, outputs);
}

static PyObject *outcome_of(Call *c, const Invocation *call, mlx_vector_array outputs) {
  if (c->failed) return NULL;
  PyObject *outcomes = PyTuple_GET_ITEM(call->variant, VARIANT_OUTCOMES), *first = PyList_GET_ITEM(outcomes, 0);
  if (PyList_GET_SIZE(outcomes) == 1) return first;
  if (PyList_GET_SIZE(outcomes) > MAX_OUTCOMES) forget(c, call->f, call->variant);
  size_t count = mlx_vector_array_size(outputs);
  if ((Py_ssize_t)count == field(first, OUTCOME_COUNT)) return first;
  int number = mlx_array_dim(item_of(c, outputs, count - 1), 1);
  return c->failed ? NULL : PyList_GET_ITEM(outcomes, number);
}

/* Whether the captured outputs have the places that the trace left them with. */
static bool fits_state(Call *c, const Invocation *call, PyObject *outcome) {
  if (!outcome || call->tracing || call->f->outputs == Py_None) return true;
  PyObject *key = PyTuple_GET_ITEM(outcome, OUTCOME_STATE_KEY);
  if (call->f->outputs == call->f->inputs) return description_is(call->description, call->state_start, key);
  Description d;
  begin_description(&d, false);
  describe_state(c, call->f->outputs, &d, (mlx_vector_array){NULL});
  return c->failed || description_is(&d, 0, key);
}

static void end_trace(Call *c, const Invocation *call, Leaves values) {
  bool was_overtaken = call->tracing->capture.was_overtaken;
  call->f->overtaken_count = was_overtaken ? call->f->overtaken_count + 1 : 0;
  if (was_overtaken && !c->failed) forget(c, call->f, call->variant);
  end_capture(c, call->tracing, values);
}

static PyObject *invoke(Call *c, Invocation *call) {
  mlx_vector_array outputs = apply(c, call);
  PyObject *outcome = outcome_of(c, call, outputs);
  if (!fits_state(c, call, outcome)) {
    forget(c, call->f, call->variant);
    outputs = apply(c, call);
    outcome = outcome_of(c, call, outputs);
  }
  PyObject *skeleton = c->failed ? NULL : PyTuple_GET_ITEM(outcome, OUTCOME_SKELETON);
  if (skeleton == hole && call->f->outputs == Py_None && !call->tracing) return wrap_item(outputs, 0);
  Leaves leaves = {own_object(c, give_list(c, outputs)), 0};
  PyObject *result = rebuild(c, skeleton, &leaves);
  if (call->tracing)
    end_trace(c, call, leaves);
  else if (call->f->outputs != Py_None && !c->failed)
    update_outputs(c, call->f->outputs, PyTuple_GET_ITEM(outcome, OUTCOME_KEPT), leaves);
  return result;
}

static PyObject *call_compiled(PyObject *self, PyObject *const *args, size_t count, PyObject *names) {
  Compiled *f = (Compiled *)self;
  if (is_disabled || f->overtaken_count >= MAX_OVERTAKEN) return PyObject_Vectorcall(f->fun, args, count, names);
  Description description;
  Invocation call = {f, args, PyVectorcall_NARGS(count), names, .description = &description};
  Call c;
  begin_call(&c, "compile");
  if (tracings && has_state(f)) call.must_run_plainly = !take_turn(&c, f->inputs, f->outputs) && !c.failed;
  PyObject *result = end_call(&c, c.failed || call.must_run_plainly ? NULL : invoke(&c, &call));
  if (!call.must_run_plainly) return result;
  PyErr_Clear(); /* The library's report of an abandoned trace. */
  return PyObject_Vectorcall(f->fun, args, count, names);
}

/* ---- The type ---- */

/* The collector breaks cycles at the dicts, lists and functions that these lead to, so there is no tp_clear. */
static int traverse(PyObject *self, visitproc visit, void *arg) {
  Compiled *f = (Compiled *)self;
  PyObject *members[] = {f->fun, f->inputs, f->outputs, f->variants, f->latest, f->attributes};
  for (int i = 0; i < COUNT(members); i++) Py_VISIT(members[i]);
  return 0;
}

static int release_member(PyObject *member, void *unused) { return Py_DECREF(member), 0; }

static void dealloc(PyObject *self) {
  PyObject_GC_UnTrack(self);
  if (((Compiled *)self)->weak_references) PyObject_ClearWeakRefs(self);
  traverse(self, release_member, NULL);
  PyObject_GC_Del(self);
}

/* What it lacks, it takes from the function, which may be an object with methods. */
static PyObject *get_attribute(PyObject *self, PyObject *name) {
  PyObject *value = PyObject_GenericGetAttr(self, name);
  if (value || !PyErr_ExceptionMatches(PyExc_AttributeError)) return value;
  PyErr_Clear();
  return PyObject_GetAttr(((Compiled *)self)->fun, name);
}

static PyObject *repr(PyObject *self) { return PyUnicode_FromFormat("<compiled %R>", ((Compiled *)self)->fun); }
static PyObject *itself(PyObject *self, PyObject *unused) { return Py_NewRef(self); }
static PyObject *reduce(PyObject *self, PyObject *unused) { return PyObject_GetAttrString(self, "__qualname__"); }

static PyTypeObject compiled_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "braze.compiled",
    .tp_basicsize = sizeof(Compiled),
    .tp_flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_vectorcall_offset = offsetof(Compiled, vectorcall),
    .tp_dictoffset = offsetof(Compiled, attributes),
    .tp_weaklistoffset = offsetof(Compiled, weak_references),
    .tp_call = PyVectorcall_Call,
    .tp_traverse = traverse,
    .tp_dealloc = dealloc,
    .tp_getattro = get_attribute,
    .tp_repr = repr,
    .tp_getset = (PyGetSetDef[]){{.name = "__dict__", .get = PyObject_GenericGetDict}, {0}},
    /* Like any function, it is copied by reference and pickled by name. */
    .tp_methods = (PyMethodDef[]){{"__deepcopy__", itself, METH_O, NULL},
                                  {"__copy__", itself, METH_NOARGS, NULL},
                                  {"__reduce__", reduce, METH_NOARGS, NULL},
                                  {0}},
};

int prepare_compile(void) {
  is_disabled = getenv("MLX_DISABLE_COMPILE") != NULL;
  return PyType_Ready(&compiled_type);
}

OP("_compile(fun: object, inputs: object, outputs: object, shapeless: bool) -> Any", "A compiled function.") {
  PyObject *variants = own_object(c, PyDict_New());
  Compiled *f = variants ? (Compiled *)PyType_GenericAlloc(&compiled_type, 0) : NULL;
  if (!f) return NULL;
  f->vectorcall = call_compiled;
  f->fun = Py_NewRef(a[0].object);
  f->inputs = Py_NewRef(a[1].object);
  f->outputs = Py_NewRef(a[2].object);
  f->variants = Py_NewRef(variants);
  f->shapeless = a[3].flag;
  return (PyObject *)f;
}

OP("disable_compile() -> None",
   "Make compiled functions run uncompiled. Setting MLX_DISABLE_COMPILE does the same at startup.") {
  is_disabled = true;
  return give_none(c, mlx_disable_compile());
}

OP("enable_compile() -> None", "Undo disable_compile, or MLX_DISABLE_COMPILE.") {
  is_disabled = false;
  return give_none(c, mlx_enable_compile());
}
