/* The rules of custom functions in a file, which version 3 allows.
 *
 * tests/data/version3.mlxfn was written by `braze-tests --child write_rules_sample` from `quantizers` below. It is
 * never written again. */
#include "support/control.h"
#include "support/exported.h"

#define SAMPLE TEST_DATA "version3.mlxfn"

FORMULA(rounded_product, OP(mlx_round, MUL(x[0], x[1]), 0))

/* Gives 3 x[1] and the output, each times the cotangent. */
static int crossed_vjp(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                       const mlx_vector_array outputs) {
  mlx_array seed = first(arrays_in(cotangents));
  return mlx_vector_array_set(
      res, VECTOR(times(MUL(seed, arrays_in(primals).at[1]), 3), MUL(seed, first(arrays_in(outputs)))));
}

/* Gives the sum of tangent * 10 * (argument number + 1). */
static int weighted_jvp(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array tangents,
                        const int *argnums, size_t count) {
  mlx_array total = F32("0");
  for (size_t i = 0; i < count; i++) total = ADD(total, times(arrays_in(tangents).at[i], 10 * (argnums[i] + 1)));
  return mlx_vector_array_set_value(res, total);
}

static int evaluating_vjp(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                          const mlx_vector_array outputs) {
  return mlx_eval(cotangents) || mlx_vector_array_set(res, primals);
}

static mlx_closure ruled(void) {
  return GET(mlx_closure, mlx_custom_function, closure(rounded_product), OWN(mlx_closure_custom_new_func(crossed_vjp)),
             OWN(mlx_closure_custom_jvp_new_func(weighted_jvp)), OWN(mlx_closure_custom_vmap_new()));
}

static mlx_closure evaluating(void) {
  return GET(mlx_closure, mlx_custom_vjp, closure(rounded_product), OWN(mlx_closure_custom_new_func(evaluating_vjp)));
}

/* Rules at the top, in a branch with a lone tangent, and refused. Only the last output depends on x[2]. */
FORMULA(by_itself, CALL(ruled(), OP(mlx_ones_like, x[0]), x[0]))
static Arrays quantizers(Arrays x, void *unused) {
  return ARRAYS(CALL(ruled(), x.at[0], x.at[1]),
                first(cond(BOOLS("1"), closure(by_itself), closure(by_itself), ARRAYS(x.at[0]))),
                CALL(evaluating(), x.at[2], x.at[2]));
}

static Arrays point(void) { return ARRAYS(F32("[1.2, 2]"), F32("[2, 4]"), F32("3")); }

CHILD(write_rules_sample) {
  OK(mlx_export_function("sample.mlxfn", closure_with(quantizers, NULL), vector_of(point()), true));
}

static Arrays first_two(Arrays x, void *f) {
  Arrays out = apply((mlx_closure){f}, ARRAYS(x.at[0], x.at[1], F32("3")));
  return ARRAYS(ADD(out.at[0], out.at[1]));
}

TEST(version_3_gives_the_derivatives_of_the_rules_that_it_was_traced_from) {
  expect_errors();
  mlx_closure ways[] = {imported(SAMPLE), round_trip(closure_with(quantizers, NULL), point(), true)};
  stop_expecting_errors();
  Arrays in = ARRAYS(F32("[1.2, 2]"), F32("[2, 4]")), ones = ARRAYS(F32("[1, 1]"), F32("[1, 1]"));
  FOR_EACH(way, ways) {
    mlx_closure f = closure_with(first_two, way->ctx);
    EXPECT_F32(first(apply(f, in)), "[3, 10]");
    Arrays slopes = apply(gradient(f), in);
    EXPECT_F32(slopes.at[0], "[7, 14]");
    EXPECT_F32(slopes.at[1], "[2, 8]");
    EXPECT_F32(first(jvp(f, in, ones).derivatives), "[50, 50]");
    Arrays out = apply(*way, point());
    EXPECT_F32(out.at[2], "9");
    mlx_vector_array values = vector_of(NO_ARRAYS), found = vector_of(NO_ARRAYS);
    FAILS("custom vjp|could not be exported|has no value",
          mlx_vjp(&values, &found, *way, vector_of(point()), vector_of(out)));
  }
}

CHILD(export_a_rule_that_evaluates) {
  Arrays in = ARRAYS(F32("2"), F32("3.1"));
  printf("%g", item_of(first(apply(round_trip(evaluating(), in, false), in))));
}

TEST(an_error_in_a_rule_does_not_end_a_process_that_exports_with_the_default_handler) {
  Outcome outcome = run_child("export_a_rule_that_evaluates", NULL);
  CHECK_EQUAL(outcome.status, 0);
  CHECK_TEXT(outcome.out, "6");
}

/* ---- Files ---- */

TEST(version_2_has_no_rules) {
  enum { VERSION_AT = 8 };
  Blob file = exported_bytes(ruled(), ARRAYS(F32("1"), F32("2")));
  file.data[VERSION_AT] = 2;
  FAILS_WITH("custom_function|version 2", !imports(put_file("older", sealed(file))));
}

static Arrays lone_first(Arrays x, void *f) { return apply((mlx_closure){f}, ARRAYS(x.at[0], F32("[1, 2]"))); }

static void derive(mlx_closure f, Arrays in) {
  mlx_vector_array values = vector_of(NO_ARRAYS), found = vector_of(NO_ARRAYS), one = VECTOR(in.at[0]);
  if (!mlx_vjp(&values, &found, f, vector_of(in), one)) mlx_eval(found);
  if (!mlx_jvp(&values, &found, f, vector_of(in), vector_of(in))) mlx_eval(found);
  if (!mlx_jvp(&values, &found, closure_with(lone_first, f.ctx), one, one)) mlx_eval(found);
}

TEST(a_wrong_byte_in_a_rule_does_no_harm) { try_wrong_bytes(ruled(), ARRAYS(F32("[1, 2]"), F32("[3, 4]")), derive); }
