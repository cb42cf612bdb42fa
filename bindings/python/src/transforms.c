/* The library's transforms, for Python functions from a list of arrays to a list of arrays. braze/_transforms.py
 * and braze/_control.py build the public ones, over trees, on these.
 *
 * Callbacks run on the calling thread, which holds the GIL. One that raises leaves its exception set, and the failure
 * that follows in the library does not replace it. */
#include "op.h"
#include "tree.h"

/* ---- Callbacks ---- */

static PyObject *listed(Call *c, mlx_vector_array arrays) { return own_object(c, give_list(c, arrays)); }

/* The arguments end at the first null. */
static PyObject *call_back(Call *c, void *function, PyObject *first, PyObject *second, PyObject *third) {
  return c->failed ? NULL : own_object(c, PyObject_CallFunctionObjArgs(function, first, second, third, NULL));
}

static int finish_callback(Call *c, mlx_vector_array *res, PyObject *result) {
  if (result && !c->failed && check(c, !(*res = mlx_vector_array_new()).ctx)) collect_arrays(c, result, *res);
  end_call(c, NULL);
  return c->failed;
}

static int call_function(mlx_vector_array *res, mlx_vector_array inputs, void *function) {
  Call c;
  begin_call(&c, "transform");
  return finish_callback(&c, res, call_back(&c, function, listed(&c, inputs), NULL, NULL));
}

_Thread_local bool rules_are_on_trial;

/* An exporter stores why a rule failed, and goes on. So the exception becomes an error of the library's. */
static void report_exception(void) {
  if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)) return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  PyObject *text = PyObject_Repr(value);
  const char *cause = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
  mlx_error("%s", cause ? cause : "it raised an exception");
  PyErr_Clear();
  Py_XDECREF(text);
  Py_XDECREF(type);
  Py_XDECREF(value);
  Py_XDECREF(traceback);
}

/* Gives whether the rule is on trial. Those that it causes to be called are not: their exceptions go to it. */
static bool begin_rule(Call *c, const char *name) {
  begin_call(c, name);
  c->failed = PyErr_Occurred() != NULL; /* An earlier rule was interrupted. */
  bool on_trial = rules_are_on_trial;
  rules_are_on_trial = false;
  return on_trial;
}

static int finish_rule(Call *c, bool on_trial, mlx_vector_array *res, PyObject *result) {
  int status = finish_callback(c, res, result);
  if (status && on_trial) report_exception();
  rules_are_on_trial = on_trial;
  return status;
}

static int call_vjp(mlx_vector_array *res, mlx_vector_array primals, mlx_vector_array cotangents,
                    mlx_vector_array outputs, void *rule) {
  Call c;
  bool on_trial = begin_rule(&c, "custom vjp");
  return finish_rule(&c, on_trial, res,
                     call_back(&c, rule, listed(&c, primals), listed(&c, cotangents), listed(&c, outputs)));
}

static int call_jvp(mlx_vector_array *res, mlx_vector_array primals, mlx_vector_array tangents, const int *argnums,
                    size_t count, void *rule) {
  Call c;
  bool on_trial = begin_rule(&c, "custom jvp");
  PyObject *places = own_object(&c, give_ints(&c, (Ints){argnums, count}));
  return finish_rule(&c, on_trial, res, call_back(&c, rule, listed(&c, primals), listed(&c, tangents), places));
}

/* The rule gives a pair: the arrays, and their axes. */
static int call_vmap(mlx_vector_array *res, mlx_vector_int *res_axes, mlx_vector_array inputs, const int *axes,
                     size_t count, void *rule) {
  Call c;
  bool on_trial = begin_rule(&c, "custom vmap");
  PyObject *pair = call_back(&c, rule, listed(&c, inputs), own_object(&c, give_ints(&c, (Ints){axes, count})), NULL);
  PyObject *out_axes = pair ? own_object(&c, PySequence_GetItem(pair, 1)) : NULL;
  Ints ints = to_ints(&c, out_axes);
  if (!c.failed) check(&c, mlx_vector_int_set_data(res_axes, (int *)ints.v, ints.n));
  return finish_rule(&c, on_trial, res, pair);
}

/* A closure of the call that keeps `function` alive, or an empty one for null. */
#define CLOSURE_OF(name, type, callback)                                        \
  static void free_##name(void *ctx) { type##_free((type){ctx}); }              \
  static type name(Call *c, PyObject *function) {                               \
    if (!function || c->failed) return (type){NULL};                            \
    type closure = type##_new_func_payload(callback, function, release_object); \
    if (closure.ctx) Py_INCREF(function);                                       \
    return (type){own(c, free_##name, closure.ctx)};                            \
  }

CLOSURE_OF(closure_of, mlx_closure, call_function)
CLOSURE_OF(vjp_rule, mlx_closure_custom, call_vjp)
CLOSURE_OF(jvp_rule, mlx_closure_custom_jvp, call_jvp)
CLOSURE_OF(vmap_rule, mlx_closure_custom_vmap, call_vmap)

/* ---- Transforms ---- */

#define FUNCTION "fun: Callable[[list[array]], object]"
#define RULE "Callable[..., object] | None"
#define TO_LISTS ") -> tuple[list[array], list[array]]"

typedef struct {
  mlx_vector_array first, second;
} Lists;

static PyObject *give_lists(Call *c, int status, const Lists *lists) {
  check(c, status);
  mlx_vector_array first = own_vector(c, lists->first), second = own_vector(c, lists->second);
  PyObject *a = listed(c, first), *b = listed(c, second);
  return c->failed ? NULL : PyTuple_Pack(2, a, b);
}

OP("_jvp(" FUNCTION ", primals: Sequence[array], tangents: Sequence[array]" TO_LISTS,
   "The outputs and their tangents.") {
  Lists out = {0};
  return give_lists(c, mlx_jvp(&out.first, &out.second, closure_of(c, a[0].object), a[1].arrays, a[2].arrays), &out);
}

OP("_vjp(" FUNCTION ", primals: Sequence[array], cotangents: Sequence[array]" TO_LISTS,
   "The outputs, and the primals' cotangents.") {
  Lists out = {0};
  return give_lists(c, mlx_vjp(&out.first, &out.second, closure_of(c, a[0].object), a[1].arrays, a[2].arrays), &out);
}

OP("_value_and_grad(" FUNCTION ", primals: Sequence[array]" TO_LISTS, "The outputs, and the first one's gradients.") {
  size_t count = mlx_vector_array_size(a[1].arrays);
  int *all = allocate(c, count * sizeof *all);
  for (size_t i = 0; all && i < count; i++) all[i] = (int)i;
  mlx_closure_value_and_grad gradient = {NULL};
  if (!check(c, mlx_value_and_grad(&gradient, closure_of(c, a[0].object), all, count))) return NULL;
  Lists out = {0};
  int status = mlx_closure_value_and_grad_apply(&out.first, &out.second, gradient, a[1].arrays);
  PyObject *result = give_lists(c, status, &out);
  mlx_closure_value_and_grad_free(gradient);
  return result;
}

OP("_vmap_trace(" FUNCTION ", inputs: Sequence[array], in_axes: Sequence[int]" TO_LISTS,
   "Placeholders for one item of the batch, and the outputs for them.") {
  Lists out = {0};
  mlx_closure fun = closure_of(c, a[0].object);
  return give_lists(c, mlx_detail_vmap_trace(&out.first, &out.second, fun, a[1].arrays, SPREAD(a[2].ints)), &out);
}

OP("_vmap_replace(inputs: Sequence[array], placeholders: Sequence[array], outputs: Sequence[array], "
   "in_axes: Sequence[int], out_axes: Sequence[int]) -> list[array]",
   "The outputs of that trace, for the whole batch.") {
  mlx_vector_array out = {NULL};
  check(c, mlx_detail_vmap_replace(&out, a[0].arrays, a[1].arrays, a[2].arrays, SPREAD(a[3].ints), SPREAD(a[4].ints)));
  return give_list(c, own_vector(c, out));
}

/* Takes over the closure. */
static PyObject *apply_once(Call *c, mlx_closure closure, mlx_vector_array inputs) {
  mlx_vector_array out = {NULL};
  if (own(c, free_closure_of, closure.ctx)) check(c, mlx_closure_apply(&out, closure, inputs));
  return give_list(c, own_vector(c, out));
}

OP("_checkpoint(" FUNCTION ", inputs: Sequence[array]) -> list[array]",
   "The outputs, whose gradient runs `fun` again.") {
  mlx_closure closure = {NULL};
  check(c, mlx_checkpoint(&closure, closure_of(c, a[0].object)));
  return apply_once(c, closure, a[1].arrays);
}

OP("_custom(" FUNCTION ", inputs: Sequence[array], vjp: " RULE ", jvp: " RULE ", vmap: " RULE ") -> list[array]",
   "The outputs, which transforms treat by the given rules.") {
  mlx_closure closure = {NULL};
  check(c, mlx_custom_function(&closure, closure_of(c, a[0].object), vjp_rule(c, a[2].object), jvp_rule(c, a[3].object),
                               vmap_rule(c, a[4].object)));
  return apply_once(c, closure, a[1].arrays);
}

/* ---- Branches and loops ---- */

#define BODY "Callable[[list[array]], object]"

OP("_cond(pred: array, on_true: " BODY ", on_false: " BODY ", operands: Sequence[array]) -> list[array]",
   "The outputs of the branch that is taken.") {
  mlx_closure on_true = closure_of(c, a[1].object), on_false = closure_of(c, a[2].object);
  return give_list(c, CALL_VECTOR(braze_cond, a[0].array, on_true, on_false, a[3].arrays));
}

OP("_while_loop(test: " BODY ", body: " BODY ", state: Sequence[array]) -> list[array]", "The final state.") {
  mlx_closure test = closure_of(c, a[0].object), body = closure_of(c, a[1].object);
  return give_list(c, CALL_VECTOR(braze_while_loop, test, body, a[2].arrays));
}

OP("_scan(body: " BODY ", state: Sequence[array], xs: Sequence[array], length: int | None, reverse: bool" TO_LISTS,
   "The final state, and the stacked outputs.") {
  Lists out = {0};
  mlx_closure body = closure_of(c, a[0].object);
  mlx_optional_int length = {a[3].integer, a[3].object != NULL};
  return give_lists(
      c, braze_scan(&out.first, &out.second, body, a[1].arrays, a[2].arrays, length, a[4].flag, c->stream), &out);
}
