#include "proxy.h"

#include "op.h"

Tracing *tracings;

static uint64_t ticks;                   /* Orders births, starts and ends, and numbers the families. */
static _Thread_local uint64_t hidden_by; /* The start of the last tracing that showed this thread an original. */

static Tracing *innermost_tracing(void) {
  Tracing *t = tracings;
  while (t && !is_mine(t)) t = t->older;
  return t;
}

void record_birth(Array *a) {
  a->maker = PyThread_get_thread_ident();
  a->birth = ++ticks;
  a->hidden_by = hidden_by;
  for (Tracing *t = tracings; t; t = t->older)
    if (t->thread == a->maker) t->last_birth = a->birth;
}

Array *member_of(const Tracing *t, uint64_t family) {
  PyObject *key = PyLong_FromUnsignedLongLong(family);
  PyObject *member = key ? PyDict_GetItem(t->by_family, key) : NULL;
  Py_XDECREF(key);
  return (Array *)member;
}

/* ---- What a thread sees ---- */

/* A proxy that had ended, or that `own` replaced, is not in the place of `own`. Whoever holds it means a constant. */
static bool may_have_displaced(const Array *other, const Array *own) {
  if (!is_live(other) && other->proxy->end < own->birth) return false;
  for (int i = 0; i < own->proxy->predecessor_count; i++)
    if (own->proxy->predecessors[i] == other->birth) return false;
  return true;
}

static Array *own_proxy_for(const Array *other) {
  for (Tracing *t = tracings; t; t = t->older) {
    Array *own = is_mine(t) ? member_of(t, other->family) : NULL;
    if (own && may_have_displaced(other, own)) return own;
  }
  return NULL;
}

/* For an array that was made during another thread's tracing. Null if that does not hide it. */
static PyObject *hidden_original(const Tracing *t, Array *a) {
  bool is_tracing = innermost_tracing();
  Array *member = a->proxy && (is_tracing || !t->is_public) ? member_of(t, a->family) : NULL;
  if (!member) return t->capture.before ? value_before(&t->capture, (PyObject *)a) : NULL;
  if (!is_tracing) hidden_by = t->start;
  return member->proxy->original;
}

Array *resolve(Array *a) {
  if (a->stands_for) return seen_here(a->stands_for);
  if (a->maker == PyThread_get_thread_ident()) return a;
  Array *own = a->proxy ? own_proxy_for(a) : NULL;
  if (own) return own;
  for (Tracing *t = tracings; t; t = t->older) {
    PyObject *original = was_made_in(a, t) ? hidden_original(t, a) : NULL;
    if (original) return seen_here(original);
  }
  for (Tracing *t = tracings; t; t = t->older)
    if (is_mine(t) && (t->capture.state ? a->birth > t->start : a->hidden_by == t->start)) t->used_other_thread = true;
  return a;
}

/* ---- Filling places ---- */

static bool has_live_member(uint64_t family, uint64_t birth) {
  for (Tracing *t = tracings; t; t = t->older) {
    Array *member = member_of(t, family);
    if (member && member->birth == birth) return true;
  }
  return false;
}

static Proxy *make_proxy(Call *c, Tracing *t, Array *tracer, uint64_t family, int predecessor_room) {
  Proxy *proxy = PyMem_Malloc(sizeof *proxy + (size_t)predecessor_room * sizeof *proxy->predecessors);
  if (!proxy) return fail(c, PyExc_MemoryError, "out of memory"), NULL;
  if (!check(c, PyList_Append(t->proxies, (PyObject *)tracer))) return PyMem_Free(proxy), NULL;
  *proxy = (Proxy){.tracing = t, .aliased = tracer};
  record_birth(tracer);
  tracer->family = family;
  return tracer->proxy = proxy;
}

/* An array that stands in several places has a tracer in each, and so a family for each. */
static uint64_t family_for(const Tracing *t, Array *a) {
  static const uint64_t next_place = (uint64_t)1 << 48;
  if (!a->family) a->family = ++ticks;
  uint64_t family = a->family;
  if (is_live(a) && a->proxy->tracing == t) return family; /* The same place, reached again. */
  while (member_of(t, family)) family += next_place;
  return family;
}

/* Another thread's proxy may end first, so the original is sought behind it. */
static PyObject *original_behind(Array *a) {
  while (is_live(a)) a = (Array *)a->proxy->aliased->proxy->original;
  return (PyObject *)a;
}

typedef struct {
  Tracing *tracing;
  Leaves *tracers;
  bool were_displaced;
} Filling;

static PyObject *proxy_for(Call *c, PyObject *array, void *context) {
  Filling *filling = context;
  Array *old = (Array *)array;
  PyObject *tracer = next_leaf(c, array, filling->tracers);
  if (!tracer) return NULL;
  int inherited = old->proxy ? old->proxy->predecessor_count : 0;
  uint64_t family = family_for(filling->tracing, old);
  Proxy *proxy = make_proxy(c, filling->tracing, (Array *)tracer, family, inherited + 1);
  if (!proxy) return Py_DECREF(tracer), NULL;

  for (int i = 0; i < inherited; i++)
    if (has_live_member(old->family, old->proxy->predecessors[i]))
      proxy->predecessors[proxy->predecessor_count++] = old->proxy->predecessors[i];
  if (is_live(old)) proxy->predecessors[proxy->predecessor_count++] = old->birth;
  bool is_repeat = is_live(old) && old->proxy->tracing == filling->tracing;
  proxy->is_contended = is_repeat ? old->proxy->is_contended : is_live(old) && !is_mine(old->proxy->tracing);
  proxy->original = Py_NewRef(is_repeat ? old->proxy->original : proxy->is_contended ? original_behind(old) : array);

  PyObject *key = PyLong_FromUnsignedLongLong(family);
  if (!check(c, !key || PyDict_SetItem(filling->tracing->by_family, key, tracer))) Py_CLEAR(tracer);
  Py_XDECREF(key);
  return tracer;
}

void fill_with_proxies(Call *c, Tracing *t, PyObject *tree, Leaves *tracers) {
  Py_XSETREF(t->filled, Py_NewRef(tree));
  own_object(c, map_arrays(c, tree, proxy_for, &(Filling){t, tracers, false}));
}

/* ---- Restoring places ---- */

/* A contended place goes to the newest live proxy, since every thread that still has one takes that for its own. */
static PyObject *successor(const Array *a, bool is_contended) {
  Array *newest = NULL;
  for (Tracing *t = tracings; is_contended && t; t = t->older) {
    Array *member = t == a->proxy->tracing ? NULL : member_of(t, a->family);
    if (member && (!newest || member->birth > newest->birth)) newest = member;
  }
  return newest ? (PyObject *)newest : a->proxy->original;
}

static PyObject *original_for(Call *c, PyObject *array, void *context) {
  const Filling *filling = context;
  Array *a = (Array *)array;
  if (!a->proxy || a->proxy->tracing != filling->tracing) return Py_NewRef(array);
  Array *aliased = a->proxy->aliased;
  return Py_NewRef(successor(aliased, aliased->proxy->is_contended || aliased != a || filling->were_displaced));
}

PyObject *without_proxies(Call *c, Tracing *t, PyObject *tree, bool were_displaced) {
  return own_object(c, map_arrays(c, tree, original_for, &(Filling){t, NULL, were_displaced}));
}

/* ---- Tracings ---- */

static void free_tracing(Tracing *t) {
  Py_XDECREF(t->filled);
  Py_XDECREF(t->proxies);
  Py_XDECREF(t->by_family);
  PyMem_Free(t);
}

/* It is on the heap because a forked child keeps those of threads whose stacks it reuses. */
Tracing *begin_tracing(Call *c) {
  Tracing *t = c->failed ? NULL : PyMem_Calloc(1, sizeof *t);
  if (!t) return fail(c, PyExc_MemoryError, "out of memory"), NULL;
  if (!check(c, !(t->proxies = PyList_New(0)) || !(t->by_family = PyDict_New()))) return free_tracing(t), NULL;
  t->older = tracings;
  t->thread = PyThread_get_thread_ident();
  t->start = ++ticks;
  hidden_by = 0;
  return tracings = t;
}

/* Releasing an original may run Python code, so none goes until every proxy has ended. */
static void end_proxies(Tracing *t) {
  uint64_t end = ++ticks;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(t->proxies); i++) {
    Proxy *proxy = ((Array *)PyList_GET_ITEM(t->proxies, i))->proxy;
    if (!proxy || !proxy->tracing) continue;
    proxy->tracing = NULL;
    proxy->end = end;
  }
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(t->proxies); i++) {
    Proxy *proxy = ((Array *)PyList_GET_ITEM(t->proxies, i))->proxy;
    if (proxy) Py_CLEAR(proxy->original);
  }
}

void end_tracing(Tracing *t) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Call call, *c = &call;
  begin_call(c, "transform");
  if (t->filled) without_proxies(c, t, t->filled, false);
  Tracing **link = &tracings;
  while (*link != t) link = &(*link)->older;
  *link = t->older;
  Tracing *capture = innermost_capture();
  if (capture && !c->failed) check(c, PyList_SetSlice(capture->proxies, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, t->proxies));
  end_proxies(t);
  end_call(c, NULL);
  free_tracing(t);
  PyErr_Restore(type, value, traceback);
}

bool prepare_to_assign(Call *c, Array *a) {
  if (is_live(a)) return true;
  if (!remember_value(c, a)) return false;
  PyMem_Free(a->proxy);
  a->proxy = NULL;
  record_birth(a);
  return true;
}

/* ---- For the transforms that are written in Python ---- */

/* A function may hand its work to other threads, which get originals and so would contribute no gradient. That shows
 * only when it uses what they made. It then runs again, with the tracers in plain view. */
OP("_with_proxies(fun: Callable[[], object]) -> Any", "What `fun` gives. The proxies that it makes end with it.") {
  for (bool is_public = false;; is_public = true) {
    Tracing *t = begin_tracing(c);
    if (!t) return NULL;
    t->is_public = is_public;
    PyObject *result = PyObject_CallNoArgs(a[0].object);
    bool must_repeat = result && t->used_other_thread && !is_public;
    end_tracing(t);
    if (!must_repeat) return result;
    Py_DECREF(result);
  }
}

OP("_fill_with_proxies(tree: object, tracers: Sequence[array]) -> None",
   "Inside _with_proxies, put these new arrays in the places of the tree's.") {
  Tracing *t = innermost_tracing();
  if (!t || t->filled) return fail(c, PyExc_RuntimeError, "must be called once, inside _with_proxies");
  fill_with_proxies(c, t, a[0].object, &(Leaves){own_object(c, PySequence_List(a[1].object)), 0});
  Py_RETURN_NONE;
}

OP("_make_aliases(tracers: Sequence[array], arrays: Sequence[array]) -> None",
   "Wherever one of `arrays` is a live proxy, make the new array in its position stand for it.") {
  PyObject *tracers = own_object(c, PySequence_List(a[0].object)),
           *arrays = own_object(c, PySequence_List(a[1].object));
  for (Py_ssize_t i = 0; !c->failed && i < Py_MIN(PyList_GET_SIZE(tracers), PyList_GET_SIZE(arrays)); i++) {
    Array *alias = (Array *)PyList_GET_ITEM(tracers, i), *seen = seen_here(PyList_GET_ITEM(arrays, i));
    if (alias->proxy || !is_live(seen) || !is_mine(seen->proxy->tracing)) continue;
    if (make_proxy(c, seen->proxy->tracing, alias, seen->family, 0)) alias->proxy->aliased = seen->proxy->aliased;
  }
  Py_RETURN_NONE;
}
