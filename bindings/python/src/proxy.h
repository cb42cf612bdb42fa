/* Tracers in lists and dicts that other threads can see.
 *
 * A gradient's arguments and a compiled function's state are filled with tracers in place, since the function may reach
 * them by any path: a model is a dict with methods. Each such tracer is a *proxy* for the array whose place it took.
 * Only its own thread sees the tracer in it. Other threads see that original array, or their own tracer for it.
 *
 * A proxy, its original and the other proxies for that original are a *family*. Threads that differentiate one model
 * overwrite each other's proxies, so a thread finds its own through the family of whichever is in the place.
 *
 * The GIL guards all of this, and no Python code runs while places are filled or restored. */
#pragma once

#include "tree.h"

/* What a compiled function's trace needs to keep its writes from other threads. See capture.c. */
typedef struct {
  PyObject *state;      /* The inputs and the outputs, as a pair. Null in a gradient's trace. */
  PyObject *before;     /* A copy of them from before the function ran. */
  PyObject *containers; /* The addresses of their lists and dicts, as a set. */
  PyObject *assigned;   /* For each older array that was changed in place, by address: it and its earlier value. */
  PyObject *markers;    /* A list of the arrays that stand for those of the outputs. */
  PyObject *written;    /* Once the function has run: a list of the arrays that it put in the outputs. */
  PyObject *kept; /* And bytes, one for each array there, set if it left that place alone. None if it left none. */
  PyObject *undo; /* And a function that puts the lists and dicts back as they were. */
  pid_t process;
  bool is_waiting;    /* Its thread waits for another's trace. */
  bool was_overtaken; /* Another thread stopped waiting for it, so the trace serves this call alone. */
} Capture;

/* One thread's run of a function with proxies. */
typedef struct Tracing {
  struct Tracing *older;
  unsigned long thread;
  uint64_t start, last_birth; /* The second is that of the latest array that its thread made. */
  PyObject *filled;           /* The tree that holds the proxies, or null. */
  PyObject *proxies;          /* A list of all that were made for it, and in a capture those of inner traces too. */
  PyObject *by_family;        /* A dict of those that have an original. */
  bool is_public;             /* Threads that are not tracing see the tracers. */
  bool used_other_thread;     /* It read something that another thread made, which may have missed the tracers. */
  Capture capture;
} Tracing;

struct Proxy {
  Tracing *tracing; /* Null once that has ended. */
  uint64_t end;
  PyObject *original; /* Until the end. Null in an alias, which stands for another proxy inside a checkpoint. */
  Array *aliased;     /* The proxy that an alias stands for. Otherwise, itself. */
  bool is_contended;  /* Another thread's proxy may have been in its place. */
  int predecessor_count;
  uint64_t predecessors[]; /* The births of the live proxies that were in its place before it. */
};

/* Null on failure. A thread's tracings nest. */
Tracing *begin_tracing(Call *c);
/* Puts the originals back and frees it. An exception that is set stays set. */
void end_tracing(Tracing *t);
/* Makes proxies of `tracers`, and puts them in the places of the tree's arrays. */
void fill_with_proxies(Call *c, Tracing *t, PyObject *tree, Leaves *tracers);
/* The tree with what belongs in the places of this tracing's proxies once they go. It changes in place. */
PyObject *without_proxies(Call *c, Tracing *t, PyObject *tree, bool were_displaced);
/* The tracing's proxy in that family, or null. */
Array *member_of(const Tracing *t, uint64_t family);

static inline bool is_live(const Array *a) { return a->proxy && a->proxy->tracing; }
static inline bool is_mine(const Tracing *t) { return t->thread == PyThread_get_thread_ident(); }
static inline bool was_made_in(const Array *a, const Tracing *t) {
  return a->maker == t->thread && a->birth >= t->start;
}

/* ---- Captured state (capture.c) ---- */

/* Whether a compiled function may use this state now. While another thread traces over any of it, one that has
 * outputs waits, unless that trace has stalled. A refusal without an error means that it must run uncompiled. */
bool take_turn(Call *c, PyObject *inputs, PyObject *outputs);
/* Fills `inputs` with proxies. The caller ends the capture, even after a failure, unless it is null. */
Tracing *begin_capture(Call *c, PyObject *inputs, PyObject *outputs, Leaves *placeholders);
/* This thread's, or null. */
Tracing *innermost_capture(void);
/* Runs the function, and gives its result as a temporary. `written` and `kept` are then set. */
PyObject *run_captured(Call *c, Tracing *t, PyObject *fun, PyObject *arguments, PyObject *names);
/* Puts `values` in the places of the outputs that `kept` does not mark. */
void update_outputs(Call *c, PyObject *outputs, PyObject *kept, Leaves values);
/* Puts `values` in the outputs, unless the call has failed, in which case the state is as it was. */
void end_capture(Call *c, Tracing *t, Leaves values);
/* What other threads see for an array that the capture made or changed. Null if it is no part of the state. */
PyObject *value_before(const Capture *capture, PyObject *array);
/* Before an array is changed in place. */
bool remember_value(Call *c, Array *a);
