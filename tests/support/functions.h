/* Closures made from plain C functions, and the transforms as functions from closure to closure. */
#pragma once

#include "arrays.h"

/* A function of the arrays x[0], x[1], ... with one result. */
typedef mlx_array (*Formula)(const mlx_array *x);
#define FORMULA(name, expression) \
  static mlx_array name(const mlx_array *x) { return expression; }

/* The general case. An empty handle among the results makes the closure fail. */
typedef Arrays (*Body)(Arrays inputs, void *context);

/* The handles that a callback pools are freed when it returns. The context must outlast any backward pass. */
mlx_closure closure(Formula formula);
mlx_closure closure_with(Body body, void *context);

Arrays apply(mlx_closure f, Arrays inputs);
/* The first result. */
#define CALL(f, ...) first(apply(f, ARRAYS(__VA_ARGS__)))
static inline mlx_array first(Arrays arrays) { return arrays.at[0]; }
/* For a call that should fail: the status alone. */
int apply_status(mlx_closure f, Arrays inputs);
/* No results if the call or its evaluation fails. */
Arrays attempt(mlx_closure f, Arrays inputs);

typedef struct {
  Arrays values, derivatives;
} Derived;

Derived jvp(mlx_closure f, Arrays primals, Arrays tangents);
Derived vjp(mlx_closure f, Arrays primals, Arrays cotangents);
Derived value_and_grad(mlx_closure f, Arrays inputs, const int *argnums, size_t count);

enum { NOT_MAPPED = -1 };
/* Puts the batch of every result on `out_axis`. */
Arrays vmap(mlx_closure f, Arrays inputs, const int *in_axes, int out_axis);

mlx_closure compiled(mlx_closure f);
mlx_closure shapeless(mlx_closure f);
mlx_closure checkpointed(mlx_closure f);
/* The gradient of the sum of f's only result, for each input. */
mlx_closure gradient(mlx_closure f);
/* That of the sine of the result, whose cotangent is then no constant. */
mlx_closure sine_gradient(mlx_closure f);
/* Maps axis 0 of every input. */
mlx_closure batched(mlx_closure f);

/* The evaluated result, with each op as a step of its own. */
mlx_array unfused(Formula formula, Arrays inputs);

/* What evaluating these arrays adds to the counters. */
braze_counters cost_of(Arrays outputs);
#define COST(...) cost_of(ARRAYS(__VA_ARGS__))

/* ---- Shorthand for formulas ---- */

#define ADD(a, b) OP(mlx_add, a, b)
#define SUB(a, b) OP(mlx_subtract, a, b)
#define MUL(a, b) OP(mlx_multiply, a, b)
#define DIV(a, b) OP(mlx_divide, a, b)
#define SUM(a) OP(mlx_sum, a, false)

mlx_array plus(mlx_array x, Number amount);
mlx_array times(mlx_array x, Number factor);

/* Bodies whose context is the address of an array. */
Arrays add_captured(Arrays x, void *captured);
Arrays times_captured(Arrays x, void *captured);

/* Layers written out op by op, as a host would: each works along the last axis of x[0]. */
mlx_array gelu(const mlx_array *x);
mlx_array softmax_by_hand(const mlx_array *x);
mlx_array layer_norm(const mlx_array *x);
