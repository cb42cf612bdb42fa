#include "array.h"

#include <stdatomic.h>

mlx_stream device_streams[MLX_GPU + 1], default_stream;

PyObject *end_call(Call *c, PyObject *result) {
  while (c->count) {
    Temporary last = c->temporaries[--c->count];
    last.release(last.pointer);
  }
  if (c->temporaries != c->local) PyMem_Free(c->temporaries);
  if (c->failed) Py_CLEAR(result);
  return result;
}

/* ---- Temporaries ---- */

static void grow(Call *c) {
  Temporary *larger = PyMem_New(Temporary, (size_t)c->room * 2);
  if (!larger) {
    fail(c, PyExc_MemoryError, "out of memory");
    return;
  }
  memcpy(larger, c->temporaries, (size_t)c->count * sizeof *larger);
  if (c->temporaries != c->local) PyMem_Free(c->temporaries);
  c->temporaries = larger;
  c->room *= 2;
}

void *own(Call *c, void (*release)(void *), void *pointer) {
  if (!check(c, !pointer && !c->failed) && !pointer) return NULL;
  if (c->count == c->room) grow(c);
  if (c->failed) {
    release(pointer);
    return NULL;
  }
  c->temporaries[c->count++] = (Temporary){release, pointer};
  return pointer;
}

static void free_array(void *ctx) { mlx_array_free((mlx_array){ctx}); }
static void free_vector(void *ctx) { mlx_vector_array_free((mlx_vector_array){ctx}); }
static void free_object(void *object) { Py_DECREF(object); }

mlx_array own_array(Call *c, mlx_array x) { return (mlx_array){own(c, free_array, x.ctx)}; }
mlx_vector_array own_vector(Call *c, mlx_vector_array v) { return (mlx_vector_array){own(c, free_vector, v.ctx)}; }
PyObject *own_object(Call *c, PyObject *object) { return own(c, free_object, object); }

void *allocate(Call *c, size_t size) {
  void *memory = PyMem_Malloc(size);
  if (!memory) fail(c, PyExc_MemoryError, "out of memory: cannot allocate %zu bytes", size);
  return own(c, PyMem_Free, memory);
}

/* ---- Results ---- */

mlx_array detach(Call *c, mlx_array x) {
  if (c->failed) return NO_ARRAY;
  if (c->count && c->temporaries[c->count - 1].pointer == x.ctx) {
    c->count--;
    return x;
  }
  mlx_array copy = NO_ARRAY;
  check(c, mlx_array_set(&copy, x));
  return copy;
}

PyObject *give(Call *c, mlx_array x) {
  x = detach(c, x);
  return c->failed ? NULL : wrap_array(x);
}

static PyObject *give_sequence(Call *c, mlx_vector_array vector, PyObject *(*make)(Py_ssize_t)) {
  if (c->failed) return NULL;
  size_t count = mlx_vector_array_size(vector);
  PyObject *sequence = make((Py_ssize_t)count);
  for (size_t i = 0; sequence && i < count; i++)
    if (!(PySequence_Fast_ITEMS(sequence)[i] = wrap_item(vector, i))) Py_CLEAR(sequence);
  return sequence;
}

PyObject *give_list(Call *c, mlx_vector_array vector) { return give_sequence(c, vector, PyList_New); }
PyObject *give_tuple(Call *c, mlx_vector_array vector) { return give_sequence(c, vector, PyTuple_New); }

PyObject *give_ints(Call *c, Ints ints) {
  PyObject *tuple = c->failed ? NULL : PyTuple_New((Py_ssize_t)ints.n);
  for (size_t i = 0; tuple && i < ints.n; i++)
    if (!(PySequence_Fast_ITEMS(tuple)[i] = PyLong_FromLong(ints.v[i]))) Py_CLEAR(tuple);
  return tuple;
}

PyObject *give_none(Call *c, int status) { return check(c, status) ? Py_NewRef(Py_None) : NULL; }

/* ---- Python objects in the library's hands ---- */

typedef struct Orphan {
  struct Orphan *next;
  PyObject *object;
} Orphan;

static _Atomic(Orphan *) orphans;

static int release_orphans(void *unused) {
  for (Orphan *orphan = atomic_exchange(&orphans, NULL), *next; orphan; orphan = next) {
    next = orphan->next;
    Py_DECREF(orphan->object);
    free(orphan);
  }
  return 0;
}

/* The thread that holds the GIL may be waiting for this one, so without the GIL the object is left to the interpreter.
 * If that cannot be arranged, it waits for the next such object or leaks. */
void release_object(void *object) {
  if (!Py_IsInitialized()) return;
  if (PyGILState_Check()) {
    Py_DECREF(object);
    return;
  }
  Orphan *orphan = malloc(sizeof *orphan);
  if (!orphan) return;
  *orphan = (Orphan){orphans, object};
  while (!atomic_compare_exchange_weak(&orphans, &orphan->next, orphan)) continue;
  Py_AddPendingCall(release_orphans, NULL);
}

PyObject *import_name(const char *module, const char *name) {
  PyObject *imported = PyImport_ImportModule(module);
  PyObject *value = imported ? PyObject_GetAttrString(imported, name) : NULL;
  Py_XDECREF(imported);
  return value;
}
