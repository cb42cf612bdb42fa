/* Transforms, control flow and placeholders, while memory is refused. */
#include "support/control.h"
#include "support/exported.h"
#include "survive.h"

FORMULA(wave, MUL(OP(mlx_sin, x[0]), x[1]))
FORMULA(centred, SUB(x[0], OP(mlx_mean_axis, MUL(x[0], x[1]), -1, true)))

/* ---- Compile ---- */

/* The closure outlives each failure, so a half-made trace would show in the next call. */
TEST(a_compiled_function) { survive("compiled", compiled(closure(centred)), ARRAYS(FLOATS(2, 3), FLOATS(3))); }

static Arrays with_constants_and_draws(Arrays x, void *unused) {
  mlx_array folded = OP(mlx_exp, F32("[1, 2, 3]")), noise = OP(mlx_random_bits, INTS(3), 1, NO_ARRAY);
  return ARRAYS(ADD(x.at[0], folded), ADD(x.at[0], noise));
}

PROGRAM(a_function_with_constants_and_draws_is_compiled_and_erased, FLOATS(3)) {
  mlx_closure f = GET(mlx_closure, mlx_detail_compile, closure_with(with_constants_and_draws, NULL), 7, false,
                      (uint64_t[]){1, 2}, 2);
  Arrays results = joined(apply(f, x), apply(f, x));
  OK(mlx_detail_compile_erase(compile_cache(), 7));
  return results;
}

FORMULA(times_its_length, times(x[0], mlx_array_dim(x[0], 0)))

PROGRAM(a_shapeless_function_adapts_and_traces_again, FLOATS(2, 3), FLOATS(2, 4), FLOATS(3, 4)) {
  mlx_closure f = shapeless(closure(times_its_length));
  return ARRAYS(CALL(f, x.at[0]), CALL(f, x.at[1]), CALL(f, x.at[2]));
}

FORMULA(times_a_pinned_number, times(x[0], item_of(GET(mlx_array, braze_array_pinned, ADD(x[1], x[1])))))

PROGRAM(a_trace_pins_a_value, FLOATS(3), I32("2"), I32("3")) {
  mlx_closure f = compiled(closure(times_a_pinned_number));
  return ARRAYS(CALL(f, x.at[0], x.at[1]), CALL(f, x.at[0], x.at[2]));
}

/* ---- Derivatives and custom rules ---- */

PROGRAM(transforms_nest, FLOATS(2, 3), FLOATS(2, 3)) {
  return apply(compiled(batched(gradient(checkpointed(closure(wave))))), x);
}

static int swap_slopes(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                       const mlx_vector_array outputs) {
  return mlx_vector_array_set(res, primals);
}

static int pass_a_tangent(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array tangents,
                          const int *argnums, size_t count) {
  return mlx_vector_array_set_value(res, first(arrays_in(tangents)));
}

static int pass_a_batch(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array inputs, const int *axes,
                        size_t count) {
  return mlx_vector_array_set_value(res, first(arrays_in(inputs))) || mlx_vector_int_set_value(res_axes, axes[0]);
}

static Arrays use_each_rule(Arrays x, bool is_exported) {
  mlx_closure_custom vjp_rule = OWN(mlx_closure_custom_new_func(swap_slopes));
  mlx_closure_custom_jvp jvp_rule = OWN(mlx_closure_custom_jvp_new_func(pass_a_tangent));
  mlx_closure_custom_vmap vmap_rule = OWN(mlx_closure_custom_vmap_new_func(pass_a_batch));
  if (!vjp_rule.ctx || !jvp_rule.ctx || !vmap_rule.ctx) return NO_ARRAYS; /* An empty rule is no error. */
  mlx_closure f = GET(mlx_closure, mlx_custom_function, closure(wave), vjp_rule, jvp_rule, vmap_rule);
  mlx_closure g = is_exported ? round_trip(f, x, true) : f;
  return ARRAYS(first(apply(gradient(g), x)), first(jvp(g, x, x).derivatives), first(apply(batched(f), x)));
}

PROGRAM(a_custom_function_uses_each_rule, FLOATS(2, 3), FLOATS(2, 3)) { return use_each_rule(x, false); }
PROGRAM(an_imported_function_uses_its_rules, FLOATS(2, 3), FLOATS(2, 3)) { return use_each_rule(x, true); }

/* ---- Control flow ---- */

FORMULA(product, MUL(x[0], x[1]))
FORMULA(is_small, OP(mlx_less, SUM(OP(mlx_abs, x[0])), F32("99")))
FORMULA(doubled, ADD(x[0], x[0]))
FORMULA(branching, first(cond(is_small(x), closure(wave), closure(product), ARRAYS(x[0], x[1]))))
FORMULA(looping, first(while_loop(closure(is_small), closure(doubled), ARRAYS(x[0]))))

static Arrays step(Arrays x, void *captured) {
  mlx_array state = ADD(product(x.at), *(mlx_array *)captured);
  return ARRAYS(state, state);
}

static mlx_array scanning(const mlx_array *x) {
  mlx_array start = OP(mlx_sum_axis, x[0], 0, false);
  return scan(closure_with(step, &start), ARRAYS(start), ARRAYS(x[1]), NO_LENGTH, false).at[1];
}

#define TWO_MATRICES FLOATS(2, 3), FLOATS(2, 3)

PROGRAM(a_branch_and_its_gradient, TWO_MATRICES) { return apply(gradient(closure(branching)), x); }
PROGRAM(a_batched_branch, TWO_MATRICES) { return apply(batched(closure(branching)), x); }
PROGRAM(a_loop_and_its_derivative, FLOATS(3)) { return jvp(closure(looping), x, x).derivatives; }
PROGRAM(a_batched_loop, FLOATS(2, 3)) { return apply(batched(closure(looping)), x); }
PROGRAM(a_shapeless_scan, TWO_MATRICES) { return apply(shapeless(closure(scanning)), x); }
PROGRAM(a_batched_scan, TWO_MATRICES) { return apply(batched(closure(scanning)), x); }
PROGRAM(the_gradient_of_a_scan, TWO_MATRICES) { return apply(gradient(closure(scanning)), x); }
PROGRAM(a_loop_with_a_large_state, FLOATS(9000)) { return ARRAYS(looping(x.at)); }

/* ---- Placeholders ---- */

PROGRAM(a_function_is_built_from_placeholders, FLOATS(2, 3), FLOATS(3)) {
  Arrays in = ARRAYS(PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 3), PLACEHOLDER(MLX_FLOAT32, 3));
  mlx_vector_array loss = VECTOR(SUM(centred(in.at)));
  Arrays slopes = arrays_in(GET(mlx_vector_array, braze_gradients, loss, vector_of(in), (mlx_vector_array){0}));
  return apply(compiled(graph(in, slopes)), x);
}
