/* Evaluation, without the GIL and open to Ctrl-C. */
#include "op.h"
#include "tree.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* ---- Noticing Ctrl-C ----
 * Asking Python would need the GIL, whose holder may be waiting for this very evaluation. So a handler in front of
 * Python's counts the interrupts. */

static void (*_Atomic next_handler)(int);
static atomic_uint interrupts;

static void count_interrupt(int number) {
  next_handler(number);
  interrupts++;
}

/* signal.signal puts Python's handler back. Any other may lead to this one, so it is left alone. True if this
 * call put ours in front. */
static bool watch_interrupts(void) {
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) || action.sa_flags & SA_SIGINFO) return false;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return false;
  if (next_handler && action.sa_handler != next_handler) return false;
  next_handler = action.sa_handler;
  action.sa_handler = count_interrupt;
  return sigaction(SIGINT, &action, NULL) == 0;
}

/* Python handles signals only in the main thread. */
static bool was_interrupted(void *earlier_count) {
  if (gettid() != getpid()) return false;
  if (watch_interrupts()) interrupts++; /* One may have gone uncounted until now, which only Python can tell. */
  return interrupts != *(unsigned *)earlier_count;
}

/* ---- Evaluating ---- */

static bool evaluate(Call *c, mlx_vector_array arrays) {
  static bool has_watched;
  if (!has_watched) watch_interrupts();
  has_watched = true;
  while (!c->failed) {
    unsigned earlier_count = interrupts;
    PyThreadState *thread = PyEval_SaveThread();
    int status = braze_eval_until(arrays, was_interrupted, &earlier_count);
    PyEval_RestoreThread(thread);
    if (!status || interrupts == earlier_count) return check(c, status);
    check(c, PyErr_CheckSignals()); /* If the handler raises nothing, the work starts again. */
  }
  return false;
}

bool evaluate_array(Call *c, mlx_array x) {
  bool ready = false;
  if (c->failed || !check(c, _mlx_array_is_available(&ready, x)) || ready) return ready;
  mlx_vector_array alone = mlx_vector_array_new_value(x);
  if (check(c, !alone.ctx)) evaluate(c, alone);
  mlx_vector_array_free(alone);
  return !c->failed;
}

static mlx_vector_array arrays_in(Call *c, Arg trees) {
  mlx_vector_array arrays = own_vector(c, mlx_vector_array_new());
  for (Py_ssize_t i = 0; i < trees.count; i++) collect_arrays(c, trees.items[i], arrays);
  return arrays;
}

OP("eval(*args: object) -> None",
   "Compute the arrays among the arguments, which may be nested lists, tuples and dicts. Other leaves are ignored.") {
  evaluate(c, arrays_in(c, a[0]));
  Py_RETURN_NONE;
}

OP("async_eval(*args: object) -> None",
   "Like `eval`, but compute in the background and return at once. Reading one of the arrays waits for its result.") {
  mlx_vector_array arrays = arrays_in(c, a[0]);
  if (c->failed) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  int status = mlx_async_eval(arrays);
  PyEval_RestoreThread(thread);
  return give_none(c, status);
}

OP("synchronize(" STREAM ") -> None", "Wait for all that async_eval has started, on any stream.") {
  PyThreadState *thread = PyEval_SaveThread();
  int status = mlx_synchronize(c->stream);
  PyEval_RestoreThread(thread);
  return give_none(c, status);
}
