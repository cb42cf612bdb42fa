/* A compiled function's state while it is traced.
 *
 * The inputs hold proxies. What the function then writes to the state, other threads see as the array that was in that
 * place before, until the call ends and it gets its real value. Two traces cannot write to one place, so they take
 * turns.
 *
 * The other places of the outputs hold markers, which stand for the arrays that were there. A place that still has its
 * marker afterwards was not written, not even with the array that it had, so calls leave it alone. */
#include "op.h"
#include "proxy.h"

#include <unistd.h>

enum { POLL_MICROSECONDS = 500, POLLS_UNTIL_STALLED = 1000 };

static Array *unmarked(PyObject *array) { return (Array *)(((Array *)array)->stands_for ?: array); }
static PyObject *same_array(Call *c, PyObject *array, void *unused) { return Py_NewRef(array); }

/* Unlike assignment, this sets the very object, whatever it stands for. */
static void settle(Call *c, PyObject *array, PyObject *value) { set_handle(c, (Array *)array, handle_of(value)); }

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

/* From `first` on, another thread's capture that has a list or dict of this state. */
static Tracing *find_rival(Call *c, Tracing *first, PyObject *inputs, PyObject *outputs) {
  if (!next_rival(first)) return NULL;
  PyObject *state = PyTuple_Pack(2, inputs, outputs), *containers = state ? container_addresses(c, state) : NULL;
  Tracing *rival = check(c, !containers) ? next_rival(first) : NULL;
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

/* An inner gradient's proxies stay, since it would lose track of them. */
static bool is_tracer_of(const Tracing *t, const Array *a) {
  return was_made_in(a, t) && (!is_live(a) || a->proxy->tracing == t);
}

static PyObject *value_for_tracer(Call *c, PyObject *array, void *values) {
  PyObject *value = PyDict_GetItem(values, own_object(c, PyLong_FromVoidPtr(unmarked(array))) ?: Py_None);
  return Py_NewRef(value ?: array);
}

/* Gives the state the values that it would have by now if the function were not compiled. */
static void make_state_real(Call *c, Tracing *t) {
  PyObject *arrays = own_object(c, list_arrays(c, t->capture.state)), *values = own_object(c, PyDict_New());
  mlx_vector_array tracers = own_vector(c, mlx_vector_array_new()), real = {NULL};
  for (Py_ssize_t i = 0; !c->failed && i < PyList_GET_SIZE(arrays); i++) {
    Array *a = unmarked(PyList_GET_ITEM(arrays, i));
    if (is_tracer_of(t, a)) check(c, mlx_vector_array_append_value(tracers, own_handle(a)));
  }
  if (!c->failed) check(c, braze_traced_values(&real, tracers));
  Leaves found = {own_object(c, give_list(c, own_vector(c, real))), 0};
  for (Py_ssize_t i = 0; !c->failed && i < PyList_GET_SIZE(arrays); i++) {
    Array *a = unmarked(PyList_GET_ITEM(arrays, i));
    if (!is_tracer_of(t, a)) continue;
    PyObject *value = PyList_GET_ITEM(found.items, found.used++), *address = own_object(c, PyLong_FromVoidPtr(a));
    if (address && check(c, PyDict_SetItem(values, address, value))) settle(c, (PyObject *)a, value);
  }
  own_object(c, map_arrays(c, t->capture.state, value_for_tracer, values));
  PyObject *now = copy_tree(c, t->capture.state, same_array, NULL);
  if (now) Py_SETREF(t->capture.before, now);
}

/* A stalled trace may be waiting for this very call. So the two go on as if neither were compiled. */
static void overtake(Call *c, Tracing *rival, PyObject *inputs, PyObject *outputs) {
  for (; rival; rival = find_rival(c, rival->older, inputs, outputs)) {
    for (Tracing *t = tracings; t; t = t->older)
      if (t->thread == rival->thread) t->capture.was_overtaken = true;
    make_state_real(c, rival);
  }
}

static void set_waiting(bool is_waiting) {
  for (Tracing *t = tracings; t; t = t->older)
    if (is_mine(t)) t->capture.is_waiting = is_waiting;
}

/* Polling keeps the wait open to Ctrl-C, and leaves no lock for a fork to copy. A trace that makes no arrays for long
 * has stalled. */
bool take_turn(Call *c, PyObject *inputs, PyObject *outputs) {
  uint64_t progress = 0;
  int idle_polls = 0;
  for (Tracing *rival; (rival = find_rival(c, tracings, inputs, outputs));) {
    if (outputs == Py_None) return false;
    if (rival->capture.is_waiting && innermost_capture())
      return fail(c, PyExc_RuntimeError, "two threads are tracing, and each needs state that another holds"), false;
    idle_polls = rival->last_birth == progress ? idle_polls + 1 : 0;
    progress = rival->last_birth;
    if (rival->capture.was_overtaken || idle_polls == POLLS_UNTIL_STALLED)
      return overtake(c, rival, inputs, outputs), false;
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
    PyObject *address = own_object(c, PyLong_FromVoidPtr(a)), *value = own_object(c, give(c, own_handle(a)));
    PyObject *pair = c->failed ? NULL : own_object(c, PyTuple_Pack(2, a, value));
    if (pair) check(c, !PyDict_SetDefault(t->capture.assigned, address, pair));
  }
  return !c->failed;
}

/* What `branch` has in the place that next_child has just passed in another, or null. */
static PyObject *child_in_place(PyObject *branch, PyObject *key, Py_ssize_t at) {
  PyObject *child = NULL;
  if (!branch || !is_branch(branch) || !PyDict_Check(branch) != !key) return NULL;
  if (key) return PyDict_GetItem(branch, key);
  next_child(branch, &(Py_ssize_t){at - 1}, &key, &child);
  return child;
}

/* It follows `before`, which unlike `now` cannot contain itself. */
static PyObject *find_counterpart(PyObject *now, PyObject *before, PyObject *array) {
  if (now == array) return is_array(before) ? before : NULL;
  if (!is_branch(now) || !is_branch(before)) return NULL;
  PyObject *key = NULL, *old, *found = NULL;
  for (Py_ssize_t at = 0; !found && next_child(before, &at, &key, &old);) {
    PyObject *child = child_in_place(now, key, at);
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

static PyObject *marker_for(Call *c, PyObject *array, void *markers) {
  if (is_live((Array *)array) || ((Array *)array)->stands_for) return Py_NewRef(array);
  PyObject *marker = array_type->tp_new(array_type, NULL, NULL);
  if (!check(c, !marker || PyList_Append(markers, marker))) return Py_XDECREF(marker), NULL;
  ((Array *)marker)->stands_for = Py_NewRef(array);
  return marker;
}

Tracing *begin_capture(Call *c, PyObject *inputs, PyObject *outputs, Leaves *placeholders) {
  Tracing *t = begin_tracing(c);
  if (!t) return NULL;
  Capture *capture = &t->capture;
  capture->process = getpid();
  if (!check(c, !(capture->state = PyTuple_Pack(2, inputs, outputs)) || !(capture->assigned = PyDict_New()))) return t;
  capture->containers = container_addresses(c, capture->state);
  fill_with_proxies(c, t, inputs, placeholders);
  if (check(c, !(capture->markers = PyList_New(0))))
    own_object(c, map_arrays(c, outputs, marker_for, capture->markers));
  capture->before = copy_tree(c, capture->state, same_array, NULL);
  return t;
}

/* Lists the written arrays, and moves `kept` on by a flag for each array. */
static void sort_places(Call *c, Tracing *t, PyObject *now, PyObject *before, char **kept) {
  if (is_array(now)) {
    bool is_kept = now == before && !was_made_in(unmarked(now), t);
    *(*kept)++ = (char)is_kept;
    if (!is_kept) check(c, PyList_Append(t->capture.written, (PyObject *)unmarked(now)));
  }
  PyObject *key = NULL, *child;
  for (Py_ssize_t at = 0; is_branch(now) && next_child(now, &at, &key, &child);)
    sort_places(c, t, child, child_in_place(before, key, at), kept);
}

static void find_written(Call *c, Tracing *t) {
  Capture *capture = &t->capture;
  PyObject *outputs = PyTuple_GET_ITEM(capture->state, 1), *all = own_object(c, list_arrays(c, outputs));
  char *flags = all ? allocate(c, (size_t)PyList_GET_SIZE(all)) : NULL, *end = flags;
  if (!flags || !check(c, !(capture->written = PyList_New(0)))) return;
  sort_places(c, t, outputs, PyTuple_GET_ITEM(capture->before, 1), &end);
  bool keeps_any = PyList_GET_SIZE(capture->written) < end - flags;
  check(c, !(capture->kept = keeps_any ? PyBytes_FromStringAndSize(flags, end - flags) : Py_NewRef(Py_None)));
}

PyObject *run_captured(Call *c, Tracing *t, PyObject *fun, PyObject *arguments, PyObject *names) {
  PyObject *run = c->failed ? NULL : own_object(c, import_name("braze._capture", "run_traced"));
  PyObject *ran =
      run ? PyObject_CallFunction(run, "OOOO", fun, arguments, names ? names : Py_None, t->capture.state) : NULL;
  PyObject *result, *undo;
  if (!own_object(c, ran) || !check(c, !PyArg_ParseTuple(ran, "OO", &result, &undo))) return NULL;
  t->capture.undo = Py_NewRef(undo);
  find_written(c, t);
  return c->failed ? NULL : result;
}

typedef struct {
  const char *kept, *end;
  Leaves values;
} Update;

static PyObject *next_output(Call *c, PyObject *array, void *context) {
  Update *update = context;
  return update->kept < update->end && *update->kept++ ? Py_NewRef(array) : next_leaf(c, array, &update->values);
}

void update_outputs(Call *c, PyObject *outputs, PyObject *kept, Leaves values) {
  if (c->failed) return;
  const char *flags = kept == Py_None ? "" : PyBytes_AS_STRING(kept);
  Update update = {flags, flags + (kept == Py_None ? 0 : PyBytes_GET_SIZE(kept)), values};
  own_object(c, map_arrays(c, outputs, next_output, &update));
}

static PyObject *without_marker(Call *c, PyObject *array, void *tracing) {
  Array *a = (Array *)array;
  return Py_NewRef(a->stands_for && was_made_in(a, tracing) ? a->stands_for : array);
}

/* Whoever has taken a marker from the state is left with the value that it stood for. */
static void remove_markers(Call *c, const Tracing *t) {
  own_object(c, map_arrays(c, t->capture.state, without_marker, (void *)t));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(t->capture.markers); i++) {
    Array *marker = (Array *)PyList_GET_ITEM(t->capture.markers, i);
    settle(c, (PyObject *)marker, marker->stands_for);
    Py_CLEAR(marker->stands_for);
  }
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
  if (!c->failed) update_outputs(c, PyTuple_GET_ITEM(capture.state, 1), capture.kept, values);
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Call cleanup;
  begin_call(&cleanup, c->name);
  if (c->failed) roll_back(&cleanup, &capture);
  settle_tracers(&cleanup, t, c->failed ? NULL : &values);
  if (capture.markers) remove_markers(&cleanup, t);
  end_tracing(t);
  end_call(&cleanup, NULL);
  PyObject *members[] = {capture.state,   capture.before,  capture.containers, capture.assigned,
                         capture.markers, capture.written, capture.kept,       capture.undo};
  for (int i = 0; i < COUNT(members); i++) Py_XDECREF(members[i]);
  PyErr_Restore(type, value, traceback);
}
