/* Closures: how the engine calls a host's functions, and how a host calls the engine's. */
#include "capi/closure.h"

/* Cast back to its real type for the call. */
typedef void (*AnyFunction)(void);

/* A host's function. The kind of closure that holds it says what its signature is. */
typedef struct {
  AnyFunction fun;
  bool takes_payload;
  void *payload;
  void (*dtor)(void *);
} Host;

typedef struct {
  union {
    Object object;
    Function function;
    Differentiator differentiator;
  };
  Host host;
} Callback;

/* Calls it with the payload, if it takes one, after the arguments. `TYPES` lists their types in parentheses. */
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

static Nodes call_function(Scope *s, Function *self, Nodes inputs) {
  const char *type = "mlx_closure";
  Callback *callback = (Callback *)self;
  mlx_vector_array in = lend(s, inputs), out = {NULL};
  if (!bz_failed(s)) check_status(s, type, INVOKE(callback, (mlx_vector_array *, mlx_vector_array), &out, in));
  mlx_vector_array_free(in);
  return collect(s, type, out);
}

static Nodes call_unary(Scope *s, Function *self, Nodes inputs) {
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

static Nodes call_kwargs(Scope *s, Callback *callback, Nodes inputs, mlx_map_string_to_array kwargs) {
  const char *type = "mlx_closure_kwargs";
  mlx_vector_array in = lend(s, inputs), out = {NULL};
  if (bz_slot(s, kwargs.ctx, "mlx_map_string_to_array"))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_map_string_to_array), &out, in, kwargs));
  mlx_vector_array_free(in);
  return collect(s, type, out);
}

static Derived call_value_and_grad(Scope *s, Differentiator *self, Nodes inputs) {
  const char *type = "mlx_closure_value_and_grad";
  Callback *callback = (Callback *)self;
  mlx_vector_array in = lend(s, inputs), values = {NULL}, gradients = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array *, mlx_vector_array), &values, &gradients, in));
  mlx_vector_array_free(in);
  return (Derived){collect(s, type, values), collect(s, type, gradients)};
}

static Nodes call_vjp(Scope *s, Callback *callback, Nodes primals, Nodes cotangents, Nodes outputs) {
  const char *type = "mlx_closure_custom";
  mlx_vector_array in[] = {lend(s, primals), lend(s, cotangents), lend(s, outputs)}, out = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_vector_array, mlx_vector_array), &out,
                        in[0], in[1], in[2]));
  for (size_t i = 0; i < COUNT(in); i++) mlx_vector_array_free(in[i]);
  return collect(s, type, out);
}

static Nodes call_jvp(Scope *s, Callback *callback, Nodes primals, Nodes tangents, Ints argnums) {
  const char *type = "mlx_closure_custom_jvp";
  mlx_vector_array in[] = {lend(s, primals), lend(s, tangents)}, out = {NULL};
  if (!bz_failed(s))
    check_status(s, type,
                 INVOKE(callback, (mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t), &out,
                        in[0], in[1], argnums.v, (size_t)argnums.n));
  for (size_t i = 0; i < COUNT(in); i++) mlx_vector_array_free(in[i]);
  return collect(s, type, out);
}

static Nodes call_vmap(Scope *s, Callback *callback, Nodes inputs, Ints axes, Ints *out_axes) {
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
  return call_vjp(s, ((HostRules *)self)->vjp, primals, cotangents, outputs);
}

static Nodes jvp_rule(Scope *s, Rules *self, Nodes primals, Nodes tangents, Ints argnums) {
  return call_jvp(s, ((HostRules *)self)->jvp, primals, tangents, argnums);
}

static Nodes vmap_rule(Scope *s, Rules *self, Nodes inputs, Ints axes, Ints *out_axes) {
  return call_vmap(s, ((HostRules *)self)->vmap, inputs, axes, out_axes);
}

static void destroy_rules(Object *object) {
  HostRules *host = (HostRules *)object;
  bz_unref(host->vjp);
  bz_unref(host->jvp);
  bz_unref(host->vmap);
  free(host);
}

static void *object_in(void *ctx) { return ctx ? *(void **)ctx : NULL; }

Rules *bz_host_rules(Scope *s, mlx_closure_custom vjp, mlx_closure_custom_jvp jvp, mlx_closure_custom_vmap vmap) {
  HostRules *host = malloc(sizeof *host);
  if (!host) {
    bz_out_of_memory(s);
    return NULL;
  }
  *host = (HostRules){
      .rules = {.vjp = vjp.ctx ? vjp_rule : NULL,
                .jvp = jvp.ctx ? jvp_rule : NULL,
                .vmap = vmap.ctx ? vmap_rule : NULL},
      .vjp = bz_ref(object_in(vjp.ctx)),
      .jvp = bz_ref(object_in(jvp.ctx)),
      .vmap = bz_ref(object_in(vmap.ctx)),
  };
  bz_object_init(&host->rules.object, destroy_rules);
  return &host->rules;
}

/* ---- Making, copying and freeing ---- */

int bz_leave_object(Scope *s, void *res, void *object) {
  bz_exchange(s, res, &object, sizeof object);
  bz_unref(object);
  return bz_finish(s);
}

static void destroy_callback(Object *object) {
  Host host = ((Callback *)object)->host;
  free(object);
  if (host.dtor) host.dtor(host.payload);
}

/* The slot of a new closure, or null. The payload changes hands only on success. */
static void *new_closure(const char *name, const Callback *model, Host host) {
  Scope s = bz_scope(name);
  Callback *callback = malloc(sizeof *callback);
  void **slot = malloc(sizeof *slot);
  if (!host.fun) bz_fail(&s, "got a null pointer for the function");
  if (!host.fun || !callback || !slot) {
    free(callback);
    free(slot);
    bz_out_of_memory(&s);
    bz_finish(&s);
    return NULL;
  }
  *callback = *model;
  callback->host = host;
  bz_object_init(&callback->object, destroy_callback);
  *slot = callback;
  return slot;
}

static int set_closure(const char *name, const char *type, void *res, void *source) {
  Scope s = bz_scope(name);
  return bz_leave_object(&s, res, bz_ref(bz_arg_object(&s, source, type)));
}

static int free_closure(void *ctx) {
  void *object = object_in(ctx);
  free(ctx);
  bz_unref(object);
  return 0;
}

#define HANDLE(Type, make, set, release)                                                    \
  Type make(void) { return (Type){NULL}; }                                                  \
  int set(Type *cls, const Type src) { return set_closure(__func__, #Type, cls, src.ctx); } \
  int release(Type cls) { return free_closure(cls.ctx); }

HANDLE(mlx_closure, mlx_closure_new, mlx_closure_set, mlx_closure_free)
HANDLE(mlx_closure_kwargs, mlx_closure_kwargs_new, mlx_closure_kwargs_set, mlx_closure_kwargs_free)
HANDLE(mlx_closure_value_and_grad, mlx_closure_value_and_grad_new, mlx_closure_value_and_grad_set,
       mlx_closure_value_and_grad_free)
HANDLE(mlx_closure_custom, mlx_closure_custom_new, mlx_closure_custom_set, mlx_closure_custom_free)
HANDLE(mlx_closure_custom_jvp, mlx_closure_custom_jvp_new, mlx_closure_custom_jvp_set, mlx_closure_custom_jvp_free)
HANDLE(mlx_closure_custom_vmap, mlx_closure_custom_vmap_new, mlx_closure_custom_vmap_set, mlx_closure_custom_vmap_free)

/* `model` is a Callback that lacks the host's part. The remaining arguments are the types of the parameters. */
#define CONSTRUCTORS(Type, plain, with_payload, model, ...)                                      \
  Type plain(int (*fun)(__VA_ARGS__)) {                                                          \
    return (Type){new_closure(__func__, &model, (Host){.fun = (AnyFunction)fun})};               \
  }                                                                                              \
  Type with_payload(int (*fun)(__VA_ARGS__, void *), void *payload, void (*dtor)(void *)) {      \
    return (Type){new_closure(__func__, &model, (Host){(AnyFunction)fun, true, payload, dtor})}; \
  }

static const Callback as_function = {.function.call = call_function};
static const Callback as_unary = {.function.call = call_unary};
static const Callback as_differentiator = {.differentiator.call = call_value_and_grad};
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
  return (mlx_closure){new_closure(__func__, &as_unary, (Host){.fun = (AnyFunction)fun})};
}

/* ---- Applying. Each holds the closure and its inputs, since a callback may free the handles that they came in. ----
 */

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
  Nodes outputs = call_kwargs(&s, callback, bz_arg_list(&s, input), kwargs);
  bz_unref(callback);
  return bz_leave_list(&s, res, outputs);
}

int mlx_closure_value_and_grad_apply(mlx_vector_array *values, mlx_vector_array *gradients,
                                     mlx_closure_value_and_grad cls, const mlx_vector_array input) {
  Scope s = bz_scope("value_and_grad");
  Differentiator *f = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_value_and_grad"));
  Nodes inputs = bz_copy_list(&s, input);
  Derived result = bz_failed(&s) ? (Derived){0} : f->call(&s, f, inputs);
  bz_unref(f);
  return bz_leave_lists(&s, values, result.values, gradients, result.derivatives);
}

int mlx_closure_custom_apply(mlx_vector_array *res, mlx_closure_custom cls, const mlx_vector_array primals,
                             const mlx_vector_array cotangents, const mlx_vector_array outputs) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom"));
  Nodes gradients =
      call_vjp(&s, callback, bz_arg_list(&s, primals), bz_arg_list(&s, cotangents), bz_arg_list(&s, outputs));
  bz_unref(callback);
  return bz_leave_list(&s, res, gradients);
}

int mlx_closure_custom_jvp_apply(mlx_vector_array *res, mlx_closure_custom_jvp cls, const mlx_vector_array primals,
                                 const mlx_vector_array tangents, const int *argnums, size_t argnums_num) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom_jvp"));
  Ints varying = bz_arg_ints(&s, argnums, argnums_num);
  Nodes derivatives = call_jvp(&s, callback, bz_arg_list(&s, primals), bz_arg_list(&s, tangents), varying);
  bz_unref(callback);
  return bz_leave_list(&s, res, derivatives);
}

int mlx_closure_custom_vmap_apply(mlx_vector_array *res, mlx_vector_int *res_axes, mlx_closure_custom_vmap cls,
                                  const mlx_vector_array input, const int *axes, size_t axes_num) {
  Scope s = bz_scope(__func__);
  Callback *callback = bz_ref(bz_arg_object(&s, cls.ctx, "mlx_closure_custom_vmap"));
  Ints out_axes;
  Nodes outputs = call_vmap(&s, callback, bz_arg_list(&s, input), bz_arg_ints(&s, axes, axes_num), &out_axes);
  bz_unref(callback);
  return bz_leave_list_and_ints(&s, res, outputs, res_axes, out_axes);
}
