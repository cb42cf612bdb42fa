/* Evaluation, derivatives, batching, custom functions and compile. */
#include "capi/handles/callback.h"
#include "eval/eval.h"

/* ---- Evaluation ---- */

int mlx_eval(const mlx_vector_array outputs) {
  Scope s = bz_scope("eval");
  bz_eval_until(&s, bz_arg_list(&s, outputs), NEVER_STOP);
  return bz_finish(&s);
}

int mlx_async_eval(const mlx_vector_array outputs) {
  Scope s = bz_scope("async_eval");
  bz_async_eval(&s, bz_arg_list(&s, outputs));
  return bz_finish(&s);
}

/* ---- Derivatives ---- */

static int derive(const char *name, Differentiated (*transform)(Scope *, Function *, Nodes, Nodes),
                  mlx_vector_array *values, mlx_vector_array *derivatives, mlx_closure fun, mlx_vector_array primals,
                  mlx_vector_array seeds) {
  Scope s = bz_scope(name);
  Function *f = bz_ref(bz_arg_function(&s, fun));
  Nodes inputs = bz_copy_list(&s, primals), directions = bz_copy_list(&s, seeds);
  Differentiated result = bz_failed(&s) ? (Differentiated){0} : transform(&s, f, inputs, directions);
  bz_unref(f);
  return bz_leave_lists(&s, values, result.values, derivatives, result.derivatives);
}

int mlx_jvp(mlx_vector_array *values, mlx_vector_array *derivatives, const mlx_closure fun,
            const mlx_vector_array primals, const mlx_vector_array tangents) {
  return derive("jvp", bz_jvp, values, derivatives, fun, primals, tangents);
}

int mlx_vjp(mlx_vector_array *values, mlx_vector_array *derivatives, const mlx_closure fun,
            const mlx_vector_array primals, const mlx_vector_array cotangents) {
  return derive("vjp", bz_vjp, values, derivatives, fun, primals, cotangents);
}

typedef struct {
  Differentiator differentiator;
  Function *f;
  int count;
  int argnums[];
} Gradient;

static Differentiated call_gradient(Scope *s, Differentiator *self, Nodes inputs) {
  Gradient *gradient = (Gradient *)self;
  return bz_value_and_grad(s, gradient->f, inputs, (Ints){gradient->argnums, gradient->count});
}

static void destroy_gradient(Object *object) {
  Function *f = ((Gradient *)object)->f;
  free(object);
  bz_unref(f);
}

static Gradient *new_gradient(Scope *s, Function *f, Ints argnums) {
  if (argnums.n == 0) bz_fail(s, "needs at least one argument to differentiate, got no argnums");
  size_t list_size = (size_t)argnums.n * sizeof(int);
  Gradient *gradient = bz_new_object(s, sizeof *gradient + list_size, destroy_gradient);
  if (!gradient) return NULL;
  gradient->differentiator.call = call_gradient;
  gradient->f = bz_ref(f);
  gradient->count = argnums.n;
  memcpy(gradient->argnums, argnums.v, list_size);
  return gradient;
}

int mlx_value_and_grad(mlx_closure_value_and_grad *res, const mlx_closure fun, const int *argnums, size_t argnums_num) {
  Scope s = bz_scope("value_and_grad");
  return bz_leave_object(&s, res, new_gradient(&s, bz_arg_function(&s, fun), bz_arg_ints(&s, argnums, argnums_num)));
}

/* ---- Batching ---- */

int mlx_detail_vmap_trace(mlx_vector_array *s_inputs, mlx_vector_array *s_outputs, const mlx_closure fun,
                          const mlx_vector_array inputs, const int *in_axes, size_t in_axes_num) {
  Scope s = bz_scope("vmap");
  Function *f = bz_ref(bz_arg_function(&s, fun));
  Nodes batched = bz_copy_list(&s, inputs);
  Ints axes = bz_arg_ints(&s, in_axes, in_axes_num);
  Traced traced = bz_failed(&s) ? (Traced){0} : bz_vmap_trace(&s, f, batched, axes);
  bz_unref(f);
  return bz_leave_lists(&s, s_inputs, traced.inputs, s_outputs, traced.outputs);
}

int mlx_detail_vmap_replace(mlx_vector_array *res, const mlx_vector_array inputs, const mlx_vector_array s_inputs,
                            const mlx_vector_array s_outputs, const int *in_axes, size_t in_axes_num,
                            const int *out_axes, size_t out_axes_num) {
  Scope s = bz_scope("vmap");
  Nodes batched = bz_copy_list(&s, inputs);
  Traced traced = {bz_copy_list(&s, s_inputs), bz_copy_list(&s, s_outputs)};
  Ints from = bz_arg_ints(&s, in_axes, in_axes_num), to = bz_arg_ints(&s, out_axes, out_axes_num);
  return bz_leave_list(&s, res, bz_failed(&s) ? NO_NODES : bz_vmap_replace(&s, batched, traced, from, to));
}

/* ---- Custom rules ---- */

static int leave_custom(Scope *s, mlx_closure *res, mlx_closure fun, Rules *rules) {
  Function *f = bz_arg_function(s, fun);
  Function *custom = f ? bz_custom_function(s, f, rules) : NULL;
  bz_unref(rules);
  return bz_leave_object(s, res, custom);
}

int mlx_custom_function(mlx_closure *res, const mlx_closure fun, const mlx_closure_custom fun_vjp,
                        const mlx_closure_custom_jvp fun_jvp, const mlx_closure_custom_vmap fun_vmap) {
  Scope s = bz_scope("custom_function");
  return leave_custom(&s, res, fun, bz_host_rules(&s, fun_vjp, fun_jvp, fun_vmap));
}

int mlx_custom_vjp(mlx_closure *res, const mlx_closure fun, const mlx_closure_custom fun_vjp) {
  Scope s = bz_scope("custom_vjp");
  bz_box(&s, fun_vjp.ctx, "mlx_closure_custom");
  Rules *rules = bz_host_rules(&s, fun_vjp, mlx_closure_custom_jvp_new(), mlx_closure_custom_vmap_new());
  return leave_custom(&s, res, fun, rules);
}

int mlx_checkpoint(mlx_closure *res, const mlx_closure fun) {
  Scope s = bz_scope("checkpoint");
  Function *f = bz_arg_function(&s, fun);
  return bz_leave_object(&s, res, f ? bz_checkpoint(&s, f) : NULL);
}

/* ---- Compile ---- */

int mlx_compile(mlx_closure *res, const mlx_closure fun, bool shapeless) {
  Scope s = bz_scope("compile");
  Function *f = bz_arg_function(&s, fun);
  return bz_leave_object(&s, res, f ? bz_compile(&s, f, shapeless) : NULL);
}

int mlx_detail_compile(mlx_closure *res, const mlx_closure fun, uintptr_t fun_id, bool shapeless,
                       const uint64_t *constants, size_t constants_num) {
  Scope s = bz_scope("compile");
  Bytes key = {constants, (size_t)bz_arg_count(&s, constants, constants_num) * sizeof *constants};
  Function *f = bz_arg_function(&s, fun);
  return bz_leave_object(&s, res, f ? bz_compile_as(&s, f, fun_id, shapeless, key) : NULL);
}

mlx_compile_cache mlx_compile_cache_new(void) { return (mlx_compile_cache){NULL}; }
int mlx_compile_cache_free(mlx_compile_cache cache) { return 0; }

/* There is one cache, so a handle has nothing to hold and need only not be empty. */
int mlx_detail_compile_cache(mlx_compile_cache *res) {
  static char the_cache;
  Scope s = bz_scope(__func__);
  if (bz_require(&s, res, "result")) res->ctx = &the_cache;
  return bz_finish(&s);
}

int mlx_detail_compile_erase(const mlx_compile_cache cache, uintptr_t fun_id) {
  Scope s = bz_scope(__func__);
  if (bz_box(&s, cache.ctx, "mlx_compile_cache")) bz_compile_erase(fun_id);
  return bz_finish(&s);
}

int mlx_detail_compile_clear_cache(const mlx_compile_cache cache) {
  Scope s = bz_scope(__func__);
  if (bz_box(&s, cache.ctx, "mlx_compile_cache")) bz_compile_clear();
  return bz_finish(&s);
}

int mlx_set_compile_mode(mlx_compile_mode mode) {
  Scope s = bz_scope("set_compile_mode");
  if ((unsigned)mode <= MLX_COMPILE_MODE_ENABLED)
    bz_set_compile_mode((CompileMode)mode);
  else
    bz_fail(&s, "%d is not a compile mode", (int)mode);
  return bz_finish(&s);
}

int mlx_enable_compile(void) { return mlx_set_compile_mode(MLX_COMPILE_MODE_ENABLED); }
int mlx_disable_compile(void) { return mlx_set_compile_mode(MLX_COMPILE_MODE_DISABLED); }
