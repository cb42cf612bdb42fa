#include "functions.h"

/* ---- Closures ---- */

typedef struct {
  Formula formula; /* Or null, to use the other two. */
  Body body;
  void *context;
} Callback;

static bool lacks_any(Arrays arrays) {
  for (int i = 0; i < arrays.count; i++)
    if (!arrays.at[i].ctx) return true;
  return false;
}

static int run_callback(mlx_vector_array *res, const mlx_vector_array vector, void *payload) {
  const Callback *callback = payload;
  size_t mark = pool_mark();
  Arrays inputs = arrays_in(vector);
  Arrays outputs = callback->formula ? ARRAYS(callback->formula(inputs.at)) : callback->body(inputs, callback->context);
  bool failed = outputs.count == 0 || lacks_any(inputs) || lacks_any(outputs);
  int status = failed ? 1 : mlx_vector_array_set_data(res, outputs.at, outputs.count);
  pool_release(mark);
  return status;
}

static mlx_closure closure_of(Callback callback) {
  Callback *payload = malloc(sizeof callback);
  if (!payload) abort();
  *payload = callback;
  mlx_closure f = mlx_closure_new_func_payload(run_callback, payload, free);
  if (!f.ctx) free(payload);
  return OWN(f);
}

mlx_closure closure(Formula formula) { return closure_of((Callback){.formula = formula}); }

mlx_closure closure_with(Body body, void *context) { return closure_of((Callback){.body = body, .context = context}); }

/* Leaves the pool with one handle to each array, so that DROP really frees it. */
static Arrays unpack(mlx_vector_array vector) {
  Arrays arrays = arrays_in(vector);
  OK(mlx_vector_array_free(vector));
  return arrays;
}

Arrays apply(mlx_closure f, Arrays inputs) {
  mlx_vector_array in = vector_of(inputs), out = {0};
  OK(mlx_closure_apply(&out, f, in));
  DROP(in);
  return unpack(out);
}

Arrays attempt(mlx_closure f, Arrays inputs) {
  expect_errors();
  Arrays outputs = apply(f, inputs);
  mlx_eval(vector_of(outputs));
  return stop_expecting_errors() == 0 ? outputs : NO_ARRAYS;
}

int apply_status(mlx_closure f, Arrays inputs) {
  mlx_vector_array out = OWN(mlx_vector_array_new());
  return mlx_closure_apply(&out, f, vector_of(inputs));
}

/* ---- Transforms ---- */

Derived jvp(mlx_closure f, Arrays primals, Arrays tangents) {
  mlx_vector_array values = {0}, derivatives = {0};
  OK(mlx_jvp(&values, &derivatives, f, vector_of(primals), vector_of(tangents)));
  return (Derived){unpack(values), unpack(derivatives)};
}

Derived vjp(mlx_closure f, Arrays primals, Arrays cotangents) {
  mlx_vector_array values = {0}, derivatives = {0};
  OK(mlx_vjp(&values, &derivatives, f, vector_of(primals), vector_of(cotangents)));
  return (Derived){unpack(values), unpack(derivatives)};
}

Derived value_and_grad(mlx_closure f, Arrays inputs, const int *argnums, size_t count) {
  mlx_closure_value_and_grad both = GET(mlx_closure_value_and_grad, mlx_value_and_grad, f, argnums, count);
  mlx_vector_array values = {0}, derivatives = {0};
  OK(mlx_closure_value_and_grad_apply(&values, &derivatives, both, vector_of(inputs)));
  return (Derived){unpack(values), unpack(derivatives)};
}

Arrays vmap(mlx_closure f, Arrays inputs, const int *in_axes, int out_axis) {
  mlx_vector_array in = vector_of(inputs);
  mlx_vector_array placeholders = {0}, traced = {0};
  int status = mlx_detail_vmap_trace(&placeholders, &traced, f, in, in_axes, inputs.count);
  check_status(HERE, "mlx_detail_vmap_trace", status);
  if (status != 0) return NO_ARRAYS;
  OWN(placeholders);
  OWN(traced);
  int out_axes[MAX_ARRAYS];
  FOR_EACH(axis, out_axes) *axis = out_axis;
  return arrays_in(GET(mlx_vector_array, mlx_detail_vmap_replace, in, placeholders, traced, in_axes, inputs.count,
                       out_axes, mlx_vector_array_size(traced)));
}

mlx_closure compiled(mlx_closure f) { return GET(mlx_closure, mlx_compile, f, false); }

mlx_closure shapeless(mlx_closure f) { return GET(mlx_closure, mlx_compile, f, true); }

mlx_closure checkpointed(mlx_closure f) { return GET(mlx_closure, mlx_checkpoint, f); }

static Arrays sum_body(Arrays inputs, void *f) { return ARRAYS(SUM(first(apply((mlx_closure){f}, inputs)))); }

static Arrays gradient_body(Arrays inputs, void *f) {
  static const int argnums[MAX_ARRAYS] = {0, 1, 2, 3, 4, 5, 6, 7};
  return value_and_grad(closure_with(sum_body, f), inputs, argnums, inputs.count).derivatives;
}

mlx_closure gradient(mlx_closure f) { return closure_with(gradient_body, f.ctx); }

static Arrays sine_of(Arrays x, void *f) { return ARRAYS(OP(mlx_sin, first(apply((mlx_closure){f}, x)))); }

mlx_closure sine_gradient(mlx_closure f) { return gradient(closure_with(sine_of, f.ctx)); }

static Arrays batched_body(Arrays inputs, void *f) { return vmap((mlx_closure){f}, inputs, (int[MAX_ARRAYS]){0}, 0); }

mlx_closure batched(mlx_closure f) { return closure_with(batched_body, f.ctx); }

mlx_array unfused(Formula formula, Arrays inputs) {
  OK(mlx_set_compile_mode(MLX_COMPILE_MODE_NO_FUSE));
  mlx_array result = evaluated(first(apply(compiled(closure(formula)), inputs)));
  OK(mlx_set_compile_mode(MLX_COMPILE_MODE_ENABLED));
  return result;
}

braze_counters cost_of(Arrays outputs) {
  start_counting();
  OK(mlx_eval(vector_of(outputs)));
  return counted();
}

/* ---- Formulas ---- */

mlx_array plus(mlx_array x, Number amount) { return ADD(x, scalar_like(x, amount)); }

mlx_array times(mlx_array x, Number factor) { return MUL(x, scalar_like(x, factor)); }

Arrays add_captured(Arrays x, void *captured) { return ARRAYS(ADD(x.at[0], *(mlx_array *)captured)); }
Arrays times_captured(Arrays x, void *captured) { return ARRAYS(MUL(x.at[0], *(mlx_array *)captured)); }

mlx_array gelu(const mlx_array *x) { return MUL(times(x[0], 0.5), plus(OP(mlx_erf, times(x[0], M_SQRT1_2)), 1)); }

mlx_array softmax_by_hand(const mlx_array *x) {
  mlx_array weights = OP(mlx_exp, SUB(x[0], OP(mlx_max_axis, x[0], -1, true)));
  return DIV(weights, OP(mlx_sum_axis, weights, -1, true));
}

mlx_array layer_norm(const mlx_array *x) {
  mlx_array centred = SUB(x[0], OP(mlx_mean_axis, x[0], -1, true));
  mlx_array variance = OP(mlx_mean_axis, OP(mlx_square, centred), -1, true);
  return MUL(centred, OP(mlx_rsqrt, plus(variance, 1e-5)));
}
