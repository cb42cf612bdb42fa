/* Evaluation, without the GIL and open to Ctrl-C. */
#include "op.h"
#include "tree.h"

typedef struct {
  PyThreadState *thread;
  bool interrupted;
} Watch;

/* Only notes the signal. Its handler might evaluate something, so it runs once this evaluation has stopped. */
static bool was_interrupted(void *payload) {
  Watch *watch = payload;
  PyEval_RestoreThread(watch->thread);
  watch->interrupted |= PyOS_InterruptOccurred() != 0;
  watch->thread = PyEval_SaveThread();
  return watch->interrupted;
}

bool evaluate(Call *c, mlx_vector_array arrays) {
  while (!c->failed) {
    Watch watch = {PyEval_SaveThread(), false};
    int status = braze_eval_until(arrays, was_interrupted, &watch);
    PyEval_RestoreThread(watch.thread);
    if (!watch.interrupted) return check(c, status);
    PyErr_SetInterrupt();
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

OP("async_eval(*args: object) -> None", "Start what eval would do, and return. Reading an array waits for it.") {
  mlx_vector_array arrays = arrays_in(c, a[0]);
  if (c->failed) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  int status = mlx_async_eval(arrays);
  PyEval_RestoreThread(thread);
  return give_none(c, status);
}

OP("synchronize(" STREAM ") -> None", "Wait for all that async_eval has started, on any stream.") {
  PyThreadState *thread = PyEval_SaveThread();
  int status = mlx_synchronize(any_stream);
  PyEval_RestoreThread(thread);
  return give_none(c, status);
}
