/* Branches and loops in a file, which version 2 allows.
 *
 * tests/data/version2.mlxfn was written by `braze-tests --child write_control_sample` from `tangle` below. It is never
 * written again. */
#include "support/control.h"
#include "support/exported.h"

#define SAMPLE TEST_DATA "version2.mlxfn"
#define LESS(a, b) OP(mlx_less, a, b)

static void expect_agreement(Arrays got, Arrays want) {
  CHECK_EQUAL(got.count, want.count);
  for (int i = 0; i < got.count && i < want.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], 1e-5);
}

/* ---- A cond in a scan, which uses a weight from outside ---- */

FORMULA(root, OP(mlx_sqrt, x[0]))
FORMULA(half_stopped, MUL(x[0], OP(mlx_stop_gradient, x[0])))

static Arrays step(Arrays x, void *weight) {
  mlx_array bent = first(cond(LESS(F32("0"), SUM(x.at[1])), closure(root), checkpointed(closure(half_stopped)),
                              ARRAYS(OP(mlx_abs, x.at[1]))));
  return ARRAYS(ADD(MUL(x.at[0], *(mlx_array *)weight), bent), OP(mlx_sin, x.at[0]));
}

static mlx_array recurrence(const mlx_array *x) {
  Arrays out = scan(closure_with(step, (void *)&x[1]), ARRAYS(F32("[1, 2]")), ARRAYS(x[0]), NO_LENGTH, true);
  return ADD(out.at[0], out.at[1]);
}

static Arrays rows(int count) { return ARRAYS(random_array(MLX_FLOAT32, SHAPE(count, 2), -2, 2), F32("0.5")); }

TEST(an_imported_scan_takes_any_length_under_every_transform) {
  mlx_closure plain = closure(recurrence), f = round_trip(plain, rows(3), true), again = round_trip(f, rows(2), true);
  mlx_closure slope = round_trip(gradient(plain), rows(3), true);
  Arrays symbols = ARRAYS(PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 2), SCALAR_PLACEHOLDER(MLX_FLOAT32));
  mlx_closure ways[] = {f, again, shapeless(f), graph(symbols, apply(f, symbols)),
                        round_trip(graph(symbols, apply(plain, symbols)), rows(3), true)};
  for (int length = 0; length < 6; length++) {
    Arrays in = rows(length),
           batch = ARRAYS(random_array(MLX_FLOAT32, SHAPE(4, length, 2), -2, 2), F32("[1, 2, 0, 1]"));
    FOR_EACH(way, ways) expect_agreement(apply(*way, in), apply(plain, in));
    expect_agreement(apply(gradient(f), in), apply(gradient(plain), in));
    expect_agreement(apply(slope, in), apply(gradient(plain), in));
    expect_agreement(jvp(f, in, in).derivatives, jvp(plain, in, in).derivatives);
    expect_agreement(apply(batched(f), batch), apply(batched(plain), batch));
    expect_agreement(apply(round_trip(batched(plain), batch, false), batch), apply(batched(plain), batch));
  }
  FAILS("float32 (?,2)", apply_status(f, ARRAYS(F32("[[1], [2]]"), F32("1"))));
  FAILS("float32 (3,2)", apply_status(round_trip(plain, rows(3), false), rows(4)));
}

static Arrays add_up(Arrays x, void *unused) { return ARRAYS(ADD(x.at[0], x.at[1]), x.at[0]); }
static mlx_array over_its_length(const mlx_array *x) {
  mlx_array sums = scan(closure_with(add_up, NULL), ARRAYS(F32("0")), ARRAYS(x[0]), NO_LENGTH, false).at[1];
  return times(sums, 1.0 / mlx_array_dim(sums, 0));
}

TEST(reading_the_length_of_what_a_scan_stacked_is_an_assumption) {
  mlx_closure f = round_trip(closure(over_its_length), ARRAYS(F32("[0, 0]")), true);
  EXPECT_F32(CALL(f, F32("[4, 1]")), "[0, 2]");
  FAILS("assuming|scan_loop|extent 2", apply_status(f, ARRAYS(F32("[4, 1, 1]"))));
}

/* ---- A while loop in a scan that draws ---- */

FORMULA(is_small, LESS(x[0], F32("10")))
FORMULA(grown, plus(times(x[0], 1.5), 1))

static Arrays noisy_step(Arrays x, void *unused) {
  mlx_array noise = OP(mlx_random_uniform, F32("0"), F32("1"), NO_INTS, MLX_FLOAT32, NO_ARRAY);
  return ARRAYS(ADD(x.at[0], noise), first(while_loop(closure(is_small), closure(grown), x)));
}

static Arrays tangle(Arrays x, void *unused) {
  Arrays walk = scan(closure_with(noisy_step, NULL), ARRAYS(x.at[1]), NO_ARRAYS, LENGTH(4), false);
  return joined(walk, ARRAYS(recurrence(x.at), first(while_loop(closure(is_small), closure(grown), ARRAYS(x.at[1]))),
                             first(cond(x.at[1], closure(root), closure(grown), ARRAYS(x.at[1])))));
}

CHILD(write_control_sample) {
  OK(mlx_export_function("sample.mlxfn", closure_with(tangle, NULL), vector_of(rows(3)), true));
}

TEST(version_2_gives_the_values_and_the_draws_of_the_function_that_it_was_traced_from) {
  mlx_closure plain = closure_with(tangle, NULL), ways[] = {imported(SAMPLE), round_trip(plain, rows(2), true)};
  Arrays in = rows(5), batch = ARRAYS(random_array(MLX_FLOAT32, SHAPE(3, 1, 2), -2, 2), F32("[0, 4, 20]"));
  FOR_EACH(f, ways) {
    OK(mlx_random_seed(3));
    Arrays want[] = {apply(plain, in), jvp(plain, in, in).derivatives, apply(batched(plain), batch)};
    OK(mlx_random_seed(3));
    expect_agreement(apply(*f, in), want[0]);
    expect_agreement(jvp(*f, in, in).derivatives, want[1]);
    expect_agreement(apply(batched(*f), batch), want[2]);
  }
}

/* ---- Files ---- */

enum { VERSION_AT = 8 };

TEST(every_file_is_written_as_version_3_and_version_1_has_no_bodies) {
  CHECK_EQUAL(exported_bytes(closure(grown), ARRAYS(F32("1"))).data[VERSION_AT], 3);
  Blob file = exported_bytes(closure(recurrence), rows(1));
  CHECK_EQUAL(file.data[VERSION_AT], 3);
  file.data[VERSION_AT] = 1;
  FAILS_WITH("scan_loop|version 1", !imports(put_file("older", sealed(file))));
}

static Blob words(const int *list, size_t count) { return blob_join((Blob)BLOB(""), (Blob){(char *)list, count * 4}); }
#define WORDS(...) words(INTS(__VA_ARGS__))
/* Version 2, no array, and one signature with one argument. */
#define START blob_join((Blob)BLOB("\x89\x42ZF\r\n\x1a\n"), WORDS(2, 0, 1, 1, 0, 0, 0))
#define BOOL_TYPE MLX_BOOL, 0, 0

/* Written by hand from docs/export.md: conds on a bool, each in the first body of the last, that all give it back. */
static Blob nested_conds(int depth) {
  Blob plain = WORDS(1, BOOL_TYPE, 0, 1, 0), inner = plain;
  Blob op = blob_join(blob_join(WORDS(2, BOOL_TYPE, BOOL_TYPE, 1, 4), (Blob)BLOB("cond")), WORDS(1, 0, 0));
  for (int i = 0; i < depth; i++) inner = blob_join(blob_join(op, inner), blob_join(plain, WORDS(1, 1)));
  return sealed(blob_join(blob_join(START, inner), WORDS(0)));
}

TEST(bodies_are_read_as_the_manual_says_to_a_bounded_depth) {
  EXPECT_SAME(CALL(imported(put_file("deep", nested_conds(32))), BOOLS("1")), BOOLS("1"));
  FAILS_WITH("nested more than 32 deep", !imports(put_file("deeper", nested_conds(33))));
}

static void call(mlx_closure f, Arrays in) { apply(f, in); }
static void run(mlx_closure f, Arrays in) { mlx_eval(vector_of(apply(f, in))); }

TEST(a_wrong_byte_in_a_branch_or_a_loop_does_no_harm) {
  try_wrong_bytes(closure(recurrence), rows(2), run);
  try_wrong_bytes(closure_with(tangle, NULL), rows(2), call); /* Its while loops may have become endless. */
}

/* A loop on a bool, whose body gives it back. */
static Blob lone_loop(Blob name, Blob numbers) {
  Blob op =
      blob_join(blob_join(WORDS(2, BOOL_TYPE, BOOL_TYPE, 1, (int)name.size), name), WORDS(1, 0, (int)numbers.size / 8));
  return sealed(blob_join(blob_join(START, op), blob_join(numbers, WORDS(1, BOOL_TYPE, 0, 1, 0, 1, 1, 0))));
}
#define LOOP(name, ...) \
  put_file("loop",      \
           lone_loop((Blob)BLOB(name), (Blob){(char *)(double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__})}))

TEST(the_numbers_of_a_loop_are_checked) {
  EXPECT_SAME(CALL(imported(LOOP("scan_loop", 1, 0, 3, 0)), BOOLS("1")), BOOLS("1"));
  EXPECT_SAME(CALL(imported(LOOP("while_loop", 1)), BOOLS("0")), BOOLS("0"));
  FAILS_WITH("a state of 2|1 inputs", !imports(LOOP("scan_loop", 2, 0, 3, 0)));
  FAILS_WITH("-1 arrays to scan", !imports(LOOP("scan_loop", 1, -1, 3, 0)));
  FAILS_WITH("is a scalar", !imports(LOOP("scan_loop", 0, 1, 0, 0)));
  FAILS_WITH("-3|negative", !imports(LOOP("scan_loop", 1, 0, -3, 0)));
  FAILS_WITH("needs a state", !imports(LOOP("while_loop", 0)));
  FAILS_WITH("a state of 2", !imports(LOOP("while_loop", 2)));
}
