/* Closures as arguments and results. The box of every kind of closure holds one reference to an Object. */
#pragma once

#include "capi/handles/vector.h"
#include "transforms/transforms.h"

/* What an mlx_closure_value_and_grad holds, as an mlx_closure holds a Function. */
typedef struct Differentiator {
  Object object;
  Differentiated (*call)(Scope *s, struct Differentiator *self, Nodes inputs);
} Differentiator;

/* Borrowed. Null for an empty closure. */
static inline void *bz_object_in(void *ctx) { return ctx ? *(void **)ctx : NULL; }

/* Borrowed. Null on failure. */
static inline void *bz_arg_object(Scope *s, void *ctx, const char *type) {
  void **box = bz_box(s, ctx, type);
  return box ? *box : NULL;
}

static inline Function *bz_arg_function(Scope *s, mlx_closure closure) {
  return bz_arg_object(s, closure.ctx, "mlx_closure");
}

/* Stores `object`, whose reference it takes over, in the closure at `res`, and finishes. */
int bz_leave_object(Scope *s, void *res, void *object);
/* Frees a handle's box, and its reference. Takes null. */
int bz_free_object_box(void *ctx);
