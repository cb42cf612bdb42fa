/* One call from Python into the library: its temporaries, its first error, and its result.
 *
 * A failure sets the Python exception and marks the call. Later steps then give empty handles and leave that
 * exception alone, so a function reads as its formula and checks nothing until it gives its result. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "braze/braze.h"
#include "mlx/c/mlx.h"

#define COUNT(items) ((int)(sizeof(items) / sizeof *(items)))
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define NO_ARRAY ((mlx_array){NULL})

enum { MAX_RANK = 32, LOCAL_TEMPORARIES = 12 };

typedef struct {
  const int *v;
  size_t n;
} Ints;

/* The pointer and the length, as the C API takes a list. */
#define SPREAD(ints) (ints).v, (ints).n

typedef struct {
  void (*release)(void *);
  void *pointer;
} Temporary;

typedef struct {
  const char *name;  /* For messages. */
  mlx_stream stream; /* The default one, until an argument names another. */
  bool failed;
  int count, room;
  Temporary *temporaries;
  Temporary local[LOCAL_TEMPORARIES];
} Call;

/* The streams of one device all compute alike, so one of the library's stands for them. Both are guarded by the GIL. */
extern mlx_stream device_streams[MLX_GPU + 1], default_stream;

static inline void begin_call(Call *c, const char *name) {
  c->name = name;
  c->stream = default_stream;
  c->failed = false;
  c->count = 0;
  c->room = LOCAL_TEMPORARIES;
  c->temporaries = c->local;
}

/* Releases the temporaries. Gives `result`, or null if the call failed. */
PyObject *end_call(Call *c, PyObject *result);

/* ---- Failing. All of these keep an exception that is already set. ---- */

void install_error_handler(void);
/* Set while an exporter traces the rules of custom functions, whose exceptions then do not reach its caller. */
extern _Thread_local bool rules_are_on_trial;
/* Raises the library's latest error on this thread. `name` stands in for the name of a C function. Gives null. */
PyObject *raise_library_error_in(const char *name);
static inline PyObject *raise_library_error(void) { return raise_library_error_in("array"); }

/* Raises "[name] message", with PyUnicode_FromFormat's formats. Gives null. */
PyObject *fail(Call *c, PyObject *type, const char *format, ...);

/* Takes a status from the library. False if the call has failed, now or earlier. */
static inline bool check(Call *c, int status) {
  if (status) raise_library_error_in(c->name);
  c->failed |= status != 0;
  return !c->failed;
}

/* ---- Temporaries, which last until the call ends. Each gives its argument, or null once the call has failed. ---- */

void *own(Call *c, void (*release)(void *), void *pointer);
/* A null argument stands for a failure of whatever should have made it. */
mlx_array own_array(Call *c, mlx_array x);
mlx_vector_array own_vector(Call *c, mlx_vector_array vector);
PyObject *own_object(Call *c, PyObject *object);
void *allocate(Call *c, size_t size);

#define CALL_INTO(type, keep, out, function, ...) \
  ({                                              \
    type out = {NULL};                            \
    check(c, function(&out, __VA_ARGS__));        \
    keep(c, out);                                 \
  })

/* CALL(mlx_add, x, y) supplies the result and the stream, and gives a temporary of the local `c`. Calls nest. */
#define CALL(function, ...) CALL_INTO(mlx_array, own_array, JOIN(out, __COUNTER__), function, __VA_ARGS__, c->stream)
#define CALL_VECTOR(function, ...) \
  CALL_INTO(mlx_vector_array, own_vector, JOIN(out, __COUNTER__), function, __VA_ARGS__, c->stream)

/* ---- Results: a new reference, or null if the call has failed ---- */

PyObject *give(Call *c, mlx_array x);
PyObject *give_list(Call *c, mlx_vector_array vector);
PyObject *give_tuple(Call *c, mlx_vector_array vector);
PyObject *give_ints(Call *c, Ints ints);
/* None, after checking `status`. */
PyObject *give_none(Call *c, int status);

/* ---- Python objects in the library's hands ---- */

/* A destructor for a payload. Any thread may call it, and it never waits for the GIL. */
void release_object(void *object);
/* A name from one of the package's Python modules, such as "braze._streams". The reference is new. */
PyObject *import_name(const char *module, const char *name);
