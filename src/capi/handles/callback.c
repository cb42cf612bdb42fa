#include "capi/handles/callback.h"

/* Calls the host's function on the arguments, and then its payload if it takes one. `TYPES` lists the arguments' types
 * in parentheses. */
#define UNWRAP(...) __VA_ARGS__
#define INVOKE(callback, TYPES, ...)                                                                  \
  ((callback)->host.takes_payload                                                                     \
       ? ((int (*)(UNWRAP TYPES, void *))(callback)->host.fun)(__VA_ARGS__, (callback)->host.payload) \
       : ((int(*) TYPES)(callback)->host.fun)(__VA_ARGS__))

/* ---- Calling the host ---- */

/* A vector for a callback to borrow. Empty on failure. */
static mlx_vector_array lend(Scope *s, Nodes list) {
  mlx_vector_array vector = {NULL};
  bz_store_list(s, &vector, list);
  return vector;
}

static void check_status(Scope *s, const char *type, int status) {
  if (status != 0) bz_fail(s, "%s returned a non-zero value (%d)", type, status);
}

static void check_filled(Scope *s, const char *type, const void *ctx, const char *result_type) {
  if (!ctx) bz_fail(s, "expected a non-empty %s as the result of the %s", result_type, type);
}

/* Moves a callback's result into the scope. */
static Nodes collect(Scope *s, const char *type, mlx_vector_array result) {
  check_filled(s, type, result.ctx, "mlx_vector_array");
  Nodes list = bz_copy_list(s, result);
  mlx_vector_array_free(result);
  return list;
}

Nodes bz_call_host_function(Scope *s, Function *self, Nodes inputs) {
  const char *type = "mlx_closure";
  Callback *callback = (Callback *)self;
  mlx_vector_array in = lend(s, inputs), out = {NULL};
  if (!bz_failed(s)) check_status(s, type, INVOKE(callback, (mlx_vector_array *, mlx_vector_array), &out, in));
  mlx_vector_array_free(in);
  return collect(s, type, out);
}

Nodes bz_call_host_unary(Scope *s, Function *self, Nodes inputs) {
  const char *type = "mlx_closure";
  Callback *callback = (Callback *)self;
  if (inputs.n != 1) {
    bz_fail(s, "a unary %s needs exactly one input, got %d", type, inputs.n);
    return NO_NODES;
  }
  mlx_array in = {NULL}, out = {NULL};
  bz_store(s, &in, inputs.v[0]);
  if (!bz_failed(s)) check_status(s, type, INVOKE(callback, (mlx_array *, mlx_array), &out, in));
  check_filled(s, type, out.ctx, "mlx_array");
  Nodes outputs = bz_nodes(s, 1);
  if (outputs.n) outputs.v[0] = bz_keep(s, bz_arg(s, out));
  mlx_array_free(in);
  mlx_array_free(out);
  return outputs;
}

Nodes bz_call_host_kwargs(Scope *s, Callback *callback, Nodes inputs, mlx_map_string_to_array kwargs) {
  const char *type = "mlx_closure_kwargs";
  mlx_vector_array in = lend(s, inputs), out = {NULL};
  if (bz_box(s, kwargs.ctx, "mlx_map_string_to_array"))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_map_string_to_array), &out, in, kwargs));
  mlx_vector_array_free(in);
  return collect(s, type, out);
}

Differentiated bz_call_host_value_and_grad(Scope *s, Differentiator *self, Nodes inputs) {
  const char *type = "mlx_closure_value_and_grad";
  Callback *callback = (Callback *)self;
  mlx_vector_array in = lend(s, inputs), values = {NULL}, gradients = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array *, mlx_vector_array), &values, &gradients, in));
  mlx_vector_array_free(in);
  return (Differentiated){collect(s, type, values), collect(s, type, gradients)};
}

Nodes bz_call_host_vjp(Scope *s, Callback *callback, Nodes primals, Nodes cotangents, Nodes outputs) {
  const char *type = "mlx_closure_custom";
  mlx_vector_array in[] = {lend(s, primals), lend(s, cotangents), lend(s, outputs)}, out = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_vector_array, mlx_vector_array), &out,
                        in[0], in[1], in[2]));
  for (size_t i = 0; i < COUNT(in); i++) mlx_vector_array_free(in[i]);
  return collect(s, type, out);
}

Nodes bz_call_host_jvp(Scope *s, Callback *callback, Nodes primals, Nodes tangents, Ints argnums) {
  const char *type = "mlx_closure_custom_jvp";
  mlx_vector_array in[] = {lend(s, primals), lend(s, tangents)}, out = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t), &out,
                        in[0], in[1], argnums.v, (size_t)argnums.n));
  for (size_t i = 0; i < COUNT(in); i++) mlx_vector_array_free(in[i]);
  return collect(s, type, out);
}

Nodes bz_call_host_vmap(Scope *s, Callback *callback, Nodes inputs, Ints axes, Ints *out_axes) {
  const char *type = "mlx_closure_custom_vmap";
  mlx_vector_array in = lend(s, inputs), out = {NULL};
  mlx_vector_int new_axes = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_int *, mlx_vector_array, const int *, size_t), &out,
                        &new_axes, in, axes.v, (size_t)axes.n));
  mlx_vector_array_free(in);
  check_filled(s, type, new_axes.ctx, "mlx_vector_int");
  *out_axes = bz_copy_ints(s, new_axes);
  mlx_vector_int_free(new_axes);
  return collect(s, type, out);
}

/* ---- Custom rules ---- */

typedef struct {
  Rules rules;
  Callback *vjp, *jvp, *vmap;
} HostRules;

static Nodes vjp_rule(Scope *s, Rules *self, Nodes primals, Nodes cotangents, Nodes outputs) {
  return bz_call_host_vjp(s, ((HostRules *)self)->vjp, primals, cotangents, outputs);
}

static Nodes jvp_rule(Scope *s, Rules *self, Nodes primals, Nodes tangents, Ints argnums) {
  return bz_call_host_jvp(s, ((HostRules *)self)->jvp, primals, tangents, argnums);
}

static Nodes vmap_rule(Scope *s, Rules *self, Nodes inputs, Ints axes, Ints *out_axes) {
  return bz_call_host_vmap(s, ((HostRules *)self)->vmap, inputs, axes, out_axes);
}

static void destroy_rules(Object *object) {
  HostRules *host = (HostRules *)object;
  bz_unref(host->vjp);
  bz_unref(host->jvp);
  bz_unref(host->vmap);
  free(host);
}

Rules *bz_host_rules(Scope *s, mlx_closure_custom vjp, mlx_closure_custom_jvp jvp, mlx_closure_custom_vmap vmap) {
  HostRules *host = bz_new_object(s, sizeof *host, destroy_rules);
  if (!host) return NULL;
  if ((host->vjp = bz_ref(bz_object_in(vjp.ctx)))) host->rules.vjp = vjp_rule;
  if ((host->jvp = bz_ref(bz_object_in(jvp.ctx)))) host->rules.jvp = jvp_rule;
  if ((host->vmap = bz_ref(bz_object_in(vmap.ctx)))) host->rules.vmap = vmap_rule;
  return &host->rules;
}
