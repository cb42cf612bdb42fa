/* How the engine calls a host's functions. */
#pragma once

#include "capi/handles/closure.h"

/* Cast back to its real type for the call. */
typedef void (*AnyFunction)(void);

/* A host's function with its payload. The kind of closure that holds it decides its signature. */
typedef struct {
  AnyFunction fun;
  bool takes_payload;
  void *payload;
  void (*dtor)(void *);
} HostFunction;

typedef struct {
  union {
    Object object;
    Function function;
    Differentiator differentiator;
  };
  HostFunction host;
} Callback;

/* One for each signature. `self` is a Callback, and the results belong to the scope. */
Nodes bz_call_host_function(Scope *s, Function *self, Nodes inputs);
Nodes bz_call_host_unary(Scope *s, Function *self, Nodes inputs);
Nodes bz_call_host_kwargs(Scope *s, Callback *callback, Nodes inputs, mlx_map_string_to_array kwargs);
Differentiated bz_call_host_value_and_grad(Scope *s, Differentiator *self, Nodes inputs);
Nodes bz_call_host_vjp(Scope *s, Callback *callback, Nodes primals, Nodes cotangents, Nodes outputs);
Nodes bz_call_host_jvp(Scope *s, Callback *callback, Nodes primals, Nodes tangents, Ints argnums);
Nodes bz_call_host_vmap(Scope *s, Callback *callback, Nodes inputs, Ints axes, Ints *out_axes);

/* The engine's form of a host's rules, any of which may be empty. The caller owns the reference. Null on failure. */
Rules *bz_host_rules(Scope *s, mlx_closure_custom vjp, mlx_closure_custom_jvp jvp, mlx_closure_custom_vmap vmap);
