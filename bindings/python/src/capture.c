/* A compiled function's state while it is traced.
 *
 * The inputs hold proxies. What the function then writes to the state, other threads see as the array that was in that
 * place before, until the call ends and it gets its real value. Two traces cannot write to one place, so they take
 * turns. */
#include "op.h"
#include "proxy.h"

#include <unistd.h>

enum { POLL_MICROSECONDS = 500 };

Tracing *innermost_capture(void) {
  Tracing *t = tracings;
  while (t && !(t->capture.before && is_mine(t))) t = t->older;
  return t;
}

/* ---- Taking turns ---- */

static Tracing *next_rival(Tracing *t) {
  while (t && !(t->capture.containers && !is_mine(t) && t->capture.process == getpid())) t = t->older;
  return t;
}

/* Another thread's capture that has a list or dict of this state. */
static Tracing *find_rival(Call *c, PyObject *inputs, PyObject *outputs) {
  if (!next_rival(tracings)) return NULL;
  PyObject *state = PyTuple_Pack(2, inputs, outputs), *containers = state ? container_addresses(c, state) : NULL;
  Tracing *rival = check(c, !containers) ? next_rival(tracings) : NULL;
  for (; rival; rival = next_rival(rival->older)) {
    PyObject *shared = PyNumber_And(containers, rival->capture.containers);
    bool overlaps = check(c, !shared) && PySet_GET_SIZE(shared);
    Py_XDECREF(shared);
    if (overlaps || c->failed) break;
  }
  Py_XDECREF(containers);
  Py_XDECREF(state);
  return c->failed ? NULL : rival;
}

static void set_waiting(bool is_waiting) {
  for (Tracing *t = tracings; t; t = t->older)
    if (is_mine(t)) t->capture.is_waiting = is_waiting;
}

/* Polling keeps the wait open to Ctrl-C, and leaves no lock for a fork to copy. */
bool take_turn(Call *c, PyObject *inputs, PyObject *outputs) {
  for (Tracing *rival; (rival = find_rival(c, inputs, outputs));) {
    if (outputs == Py_None) return false;
    if (rival->capture.is_waiting && innermost_capture())
      return fail(c, PyExc_RuntimeError, "two threads are tracing, and each needs state that another holds"), false;
    set_waiting(true);
    PyThreadState *thread = PyEval_SaveThread();
    usleep(POLL_MICROSECONDS);
    PyEval_RestoreThread(thread);
    set_waiting(false);
    if (!check(c, PyErr_CheckSignals())) break;
  }
  return !c->failed;
}

/* ---- Writes ---- */

bool remember_value(Call *c, Array *a) {
  for (Tracing *t = tracings; t && !c->failed; t = t->older) {
    if (!t->capture.before || !is_mine(t) || was_made_in(a, t)) continue;
    PyObject *address = own_object(c, PyLong_FromVoidPtr(a)), *value = own_object(c, give(c, a->handle));
    PyObject *pair = c->failed ? NULL : own_object(c, PyTuple_Pack(2, a, value));
    if (pair) check(c, !PyDict_SetDefault(t->capture.assigned, address, pair));
  }
  return !c->failed;
}

/* It follows `before`, which unlike `now` cannot contain itself. */
static PyObject *find_counterpart(PyObject *now, PyObject *before, PyObject *array) {
  if (now == array) return is_array(before) ? before : NULL;
  if (!is_branch(now) || !is_branch(before) || !PyDict_Check(now) != !PyDict_Check(before)) return NULL;
  PyObject *key = NULL, *old, *found = NULL;
  for (Py_ssize_t at = 0; !found && next_child(before, &at, &key, &old);) {
    PyObject *child = key ? PyDict_GetItem(now, key) : NULL;
    if (!key) next_child(now, &(Py_ssize_t){at - 1}, &key, &child);
    if (child) found = find_counterpart(child, old, array);
  }
  return found;
}

PyObject *value_before(const Capture *capture, PyObject *array) {
  PyObject *address = PyLong_FromVoidPtr(array), *pair = address ? PyDict_GetItem(capture->assigned, address) : NULL;
  Py_XDECREF(address);
  return pair ? PyTuple_GET_ITEM(pair, 1) : find_counterpart(capture->state, capture->before, array);
}

OP("_put_back(container: object, key: object, child: object) -> None",
   "Undo what the function being traced wrote in this place. What another thread wrote there stays.") {
  Tracing *t = innermost_capture();
  PyObject *key = a[1].object, *child = a[2].object;
  if (!t) return fail(c, PyExc_RuntimeError, "no function with state is being traced");
  PyObject *now = own_object(c, PyObject_GetItem(a[0].object, key));
  if (!now) return NULL;
  if (is_array(now) && ((Array *)now)->birth > t->start && !was_made_in((Array *)now, t)) Py_RETURN_NONE;
  if (now == child) Py_RETURN_NONE;
  if (!PyList_Check(child) && !PyDict_Check(child)) child = without_proxies(c, t, child, true);
  if (child) check(c, PyObject_SetItem(a[0].object, key, child));
  Py_RETURN_NONE;
}

/* ---- Beginning and ending ---- */

static PyObject *same_array(Call *c, PyObject *array, void *unused) { return Py_NewRef(array); }

Tracing *begin_capture(Call *c, PyObject *inputs, PyObject *outputs, Leaves *placeholders) {
  Tracing *t = begin_tracing(c);
  if (!t) return NULL;
  Capture *capture = &t->capture;
  capture->process = getpid();
  if (!check(c, !(capture->state = PyTuple_Pack(2, inputs, outputs)) || !(capture->assigned = PyDict_New()))) return t;
  capture->containers = container_addresses(c, capture->state);
  fill_with_proxies(c, t, inputs, placeholders);
  capture->before = copy_tree(c, capture->state, same_array, NULL);
  return t;
}

PyObject *run_captured(Call *c, Tracing *t, PyObject *fun, PyObject *arguments, PyObject *names) {
  PyObject *run = c->failed ? NULL : own_object(c, import_name("braze._capture", "run_traced"));
  PyObject *ran =
      run ? PyObject_CallFunction(run, "OOOO", fun, arguments, names ? names : Py_None, t->capture.state) : NULL;
  PyObject *result, *undo;
  if (!own_object(c, ran) || !check(c, !PyArg_ParseTuple(ran, "OO", &result, &undo))) return NULL;
  t->capture.undo = Py_NewRef(undo);
  t->capture.written = list_arrays(c, PyTuple_GET_ITEM(t->capture.state, 1));
  return result;
}

/* Unlike assignment, this sets the very object, whatever it stands for. */
static void settle(Call *c, PyObject *array, PyObject *value) {
  if (!c->failed) check(c, mlx_array_set(&((Array *)array)->handle, handle_of(value)));
}

/* Another thread may have taken a tracer from the state and have yet to use it, so each gets its real value. */
static void settle_tracers(Call *c, const Tracing *t, const Leaves *values) {
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(t->proxies); i++) {
    Array *a = (Array *)PyList_GET_ITEM(t->proxies, i), *member = a->proxy ? member_of(t, a->family) : NULL;
    if (member) settle(c, (PyObject *)a, member->proxy->original);
  }
  for (Py_ssize_t i = 0; values && i < PyList_GET_SIZE(t->capture.written); i++) {
    PyObject *array = PyList_GET_ITEM(t->capture.written, i);
    if (was_made_in((Array *)array, t)) settle(c, array, PyList_GET_ITEM(values->items, values->used + i));
  }
}

static void roll_back(Call *c, const Capture *capture) {
  PyObject *pair;
  for (Py_ssize_t at = 0; capture->assigned && PyDict_Next(capture->assigned, &at, NULL, &pair);)
    settle(c, PyTuple_GET_ITEM(pair, 0), PyTuple_GET_ITEM(pair, 1));
  if (capture->undo && !c->failed) own_object(c, PyObject_CallNoArgs(capture->undo));
}

void end_capture(Call *c, Tracing *t, Leaves values) {
  Capture capture = t->capture;
  if (!c->failed) own_object(c, refill(c, PyTuple_GET_ITEM(capture.state, 1), &(Leaves){values.items, values.used}));
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Call cleanup;
  begin_call(&cleanup, c->name);
  if (c->failed) roll_back(&cleanup, &capture);
  settle_tracers(&cleanup, t, c->failed ? NULL : &values);
  end_tracing(t);
  end_call(&cleanup, NULL);
  PyObject *members[] = {capture.state,    capture.before,  capture.containers,
                         capture.assigned, capture.written, capture.undo};
  for (int i = 0; i < COUNT(members); i++) Py_XDECREF(members[i]);
  PyErr_Restore(type, value, traceback);
}
