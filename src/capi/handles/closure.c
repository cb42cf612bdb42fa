/* Making, copying and applying each kind of closure. */
#include "capi/handles/closure.h"

#include "capi/handles/callback.h"

/* ---- Making, copying and freeing ---- */

int bz_leave_object(Scope *s, void *res, void *object) {
  bz_exchange(s, res, &object, sizeof object);
  bz_unref(object);
  return bz_finish(s);
}

static void destroy_callback(Object *object) {
  HostFunction host = ((Callback *)object)->host;
  free(object);
  if (host.dtor) host.dtor(host.payload);
}

/* The box of a new closure, or null. The payload changes hands only on success. */
static void *new_closure(const char *name, const Callback *model, HostFunction host) {
  Scope s = bz_scope(name);
  Callback *callback = malloc(sizeof *callback);
  void **box = malloc(sizeof *box);
  if (!host.fun) bz_fail(&s, "got a null pointer for the function");
  if (!host.fun || !callback || !box) {
    free(callback);
    free(box);
    bz_out_of_memory(&s);
    bz_finish(&s);
    return NULL;
  }
  *callback = *model;
  callback->host = host;
  bz_object_init(&callback->object, destroy_callback);
  *box = callback;
  return box;
}

static int set_closure(const char *name, const char *type, void *res, void *source) {
  Scope s = bz_scope(name);
  return bz_leave_object(&s, res, bz_ref(bz_arg_object(&s, source, type)));
}

int bz_free_object_box(void *ctx) {
  void *object = bz_object_in(ctx);
  free(ctx);
  bz_unref(object);
  return 0;
}

#define HANDLE(Type, make, set, release)                                                    \
  Type make(void) { return (Type){NULL}; }                                                  \
  int set(Type *cls, const Type src) { return set_closure(__func__, #Type, cls, src.ctx); } \
  int release(Type cls) { return bz_free_object_box(cls.ctx); }

HANDLE(mlx_closure, mlx_closure_new, mlx_closure_set, mlx_closure_free)
HANDLE(mlx_closure_kwargs, mlx_closure_kwargs_new, mlx_closure_kwargs_set, mlx_closure_kwargs_free)
HANDLE(mlx_closure_value_and_grad, mlx_closure_value_and_grad_new, mlx_closure_value_and_grad_set,
       mlx_closure_value_and_grad_free)
HANDLE(mlx_closure_custom, mlx_closure_custom_new, mlx_closure_custom_set, mlx_closure_custom_free)
HANDLE(mlx_closure_custom_jvp, mlx_closure_custom_jvp_new, mlx_closure_custom_jvp_set, mlx_closure_custom_jvp_free)
HANDLE(mlx_closure_custom_vmap, mlx_closure_custom_vmap_new, mlx_closure_custom_vmap_set, mlx_closure_custom_vmap_free)

/* `model` is a Callback that lacks its HostFunction. The remaining arguments are the types of the parameters. */
#define CONSTRUCTORS(Type, plain, with_payload, model, ...)                                              \
  Type plain(int (*fun)(__VA_ARGS__)) {                                                                  \
    return (Type){new_closure(__func__, &model, (HostFunction){.fun = (AnyFunction)fun})};               \
  }                                                                                                      \
  Type with_payload(int (*fun)(__VA_ARGS__, void *), void *payload, void (*dtor)(void *)) {              \
    return (Type){new_closure(__func__, &model, (HostFunction){(AnyFunction)fun, true, payload, dtor})}; \
  }

static const Callback as_function = {.function.call = bz_call_host_function};
static const Callback as_unary = {.function.call = bz_call_host_unary};
static const Callback as_differentiator = {.differentiator.call = bz_call_host_value_and_grad};
static const Callback as_object;

CONSTRUCTORS(mlx_closure, mlx_closure_new_func, mlx_closure_new_func_payload, as_function, mlx_vector_array *,
             const mlx_vector_array)
CONSTRUCTORS(mlx_closure_kwargs, mlx_closure_kwargs_new_func, mlx_closure_kwargs_new_func_payload, as_object,
             mlx_vector_array *, const mlx_vector_array, const mlx_map_string_to_array)
CONSTRUCTORS(mlx_closure_value_and_grad, mlx_closure_value_and_grad_new_func,
             mlx_closure_value_and_grad_new_func_payload, as_differentiator, mlx_vector_array *, mlx_vector_array *,
             const mlx_vector_array)
CONSTRUCTORS(mlx_closure_custom, mlx_closure_custom_new_func, mlx_closure_custom_new_func_payload, as_object,
             mlx_vector_array *, const mlx_vector_array, const mlx_vector_array, const mlx_vector_array)
CONSTRUCTORS(mlx_closure_custom_jvp, mlx_closure_custom_jvp_new_func, mlx_closure_custom_jvp_new_func_payload,
             as_object, mlx_vector_array *, const mlx_vector_array, const mlx_vector_array, const int *, size_t)
CONSTRUCTORS(mlx_closure_custom_vmap, mlx_closure_custom_vmap_new_func, mlx_closure_custom_vmap_new_func_payload,
             as_object, mlx_vector_array *, mlx_vector_int *, const mlx_vector_array, const int *, size_t)

mlx_closure mlx_closure_new_unary(int (*fun)(mlx_array *, const mlx_array)) {
  return (mlx_closure){new_closure(__func__, &as_unary, (HostFunction){.fun = (AnyFunction)fun})};
}

/* ---- Applying ----
 * Each holds the closure and its inputs, since a callback may free the handles that they came in. */

int mlx_closure_apply(mlx_vector_array *res, mlx_closure cls, const mlx_vector_array input) {
  Scope s = bz_scope(__func__);
  /* Room for the lists of a cached compiled call, which then never asks the heap for any. */
  _Alignas(16) char memory[512];
  s.arena = bz_arena_in(memory, sizeof memory);
  Function *f = bz_ref(bz_arg_function(&s, cls));
  Nodes outputs = bz_call(&s, f, bz_copy_list(&s, input));
  bz_unref(f);
  return bz_leave_list(&s, res, outputs);
}

int mlx_closure_kwargs_apply(mlx_vector_array *res, mlx_closure_kwargs cls, const mlx_vector_array input,
                             const mlx_map_string_to_array kwargs) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_kwargs"));
  Nodes outputs = bz_call_host_kwargs(&s, callback, bz_arg_list(&s, input), kwargs);
  bz_unref(callback);
  return bz_leave_list(&s, res, outputs);
}

int mlx_closure_value_and_grad_apply(mlx_vector_array *values, mlx_vector_array *gradients,
                                     mlx_closure_value_and_grad cls, const mlx_vector_array input) {
  Scope s = bz_scope("value_and_grad");
  Differentiator *f = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_value_and_grad"));
  Nodes inputs = bz_copy_list(&s, input);
  Differentiated result = bz_failed(&s) ? (Differentiated){0} : f->call(&s, f, inputs);
  bz_unref(f);
  return bz_leave_lists(&s, values, result.values, gradients, result.derivatives);
}

int mlx_closure_custom_apply(mlx_vector_array *res, mlx_closure_custom cls, const mlx_vector_array primals,
                             const mlx_vector_array cotangents, const mlx_vector_array outputs) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom"));
  Nodes gradients =
      bz_call_host_vjp(&s, callback, bz_arg_list(&s, primals), bz_arg_list(&s, cotangents), bz_arg_list(&s, outputs));
  bz_unref(callback);
  return bz_leave_list(&s, res, gradients);
}

int mlx_closure_custom_jvp_apply(mlx_vector_array *res, mlx_closure_custom_jvp cls, const mlx_vector_array primals,
                                 const mlx_vector_array tangents, const int *argnums, size_t argnums_num) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom_jvp"));
  Ints varying = bz_arg_ints(&s, argnums, argnums_num);
  Nodes derivatives = bz_call_host_jvp(&s, callback, bz_arg_list(&s, primals), bz_arg_list(&s, tangents), varying);
  bz_unref(callback);
  return bz_leave_list(&s, res, derivatives);
}

int mlx_closure_custom_vmap_apply(mlx_vector_array *res, mlx_vector_int *res_axes, mlx_closure_custom_vmap cls,
                                  const mlx_vector_array input, const int *axes, size_t axes_num) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom_vmap"));
  Ints out_axes;
  Nodes outputs = bz_call_host_vmap(&s, callback, bz_arg_list(&s, input), bz_arg_ints(&s, axes, axes_num), &out_axes);
  bz_unref(callback);
  return bz_leave_list_and_ints(&s, res, outputs, res_axes, out_axes);
}
