/* Exporting and importing: signatures, constants, draws, transforms, and files that must be refused. */
#include "braze/export.h"

#include "support/exported.h"

#define PATH scratch("function.mlxfn")

static mlx_array captured;

FORMULA(affine, ADD(OP(mlx_matmul, x[0], OP(mlx_transpose, captured)), x[1]))
FORMULA(doubled, times(x[0], 2))
FORMULA(identity, x[0])

static mlx_map_string_to_array keywords(const char *a, mlx_array x, const char *b, mlx_array y) {
  mlx_map_string_to_array map = OWN(mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(map, a, x));
  OK(mlx_map_string_to_array_insert(map, b, y));
  return map;
}

static int scale_and_shift(mlx_vector_array *res, const mlx_vector_array args, const mlx_map_string_to_array kwargs) {
  mlx_array scale = GET(mlx_array, mlx_map_string_to_array_get, kwargs, "scale");
  mlx_array shift = GET(mlx_array, mlx_map_string_to_array_get, kwargs, "shift");
  return mlx_vector_array_set_value(res, ADD(MUL(first(arrays_in(args)), scale), shift));
}

/* ---- Signatures ---- */

TEST(keywords_are_matched_by_name_in_any_order) {
  mlx_closure_kwargs fun = OWN(mlx_closure_kwargs_new_func(scale_and_shift));
  mlx_vector_array x = VECTOR(F32("[1, 2]")), out = {0};
  OK(mlx_export_function_kwargs(PATH, fun, x, keywords("shift", F32("0"), "scale", F32("0")), false));
  mlx_imported_function f = mlx_imported_function_new(PATH);
  mlx_vector_array y =
      GET(mlx_vector_array, mlx_imported_function_apply_kwargs, f, x, keywords("scale", F32("3"), "shift", F32("10")));
  EXPECT_F32(first(arrays_in(y)), "[13, 16]");
  FAILS("no signature|'size': float32 ()|'scale': float32 ()",
        mlx_imported_function_apply_kwargs(&out, f, x, keywords("size", F32("3"), "shift", F32("1"))));
  FAILS("no signature", mlx_imported_function_apply(&out, f, VECTOR(F32("[1, 2]"), F32("3"), F32("10"))));
  CHECK(out.ctx == NULL);
  mlx_imported_function_free(f);
}

TEST(a_keyword_serves_for_the_only_unnamed_argument_that_it_fits) {
  captured = F32("[[2]]");
  OK(mlx_export_function(PATH, closure(affine), VECTOR(F32("[[0]]"), F32("0")), false));
  mlx_imported_function f = mlx_imported_function_new(PATH);
  mlx_vector_array y = GET(mlx_vector_array, mlx_imported_function_apply_kwargs, f, OWN(mlx_vector_array_new()),
                           keywords("bias", F32("1"), "x", F32("[[10]]")));
  EXPECT_F32(first(arrays_in(y)), "[[21]]");
  mlx_imported_function_free(f);
}

TEST(an_exporter_adds_signatures_that_share_constants) {
  captured = random_array(MLX_FLOAT32, SHAPE(50, 40), -1, 1);
  Arrays one = ARRAYS(random_array(MLX_FLOAT32, SHAPE(1, 40), -1, 1), F32("1")),
         two = ARRAYS(random_array(MLX_FLOAT32, SHAPE(2, 40), -1, 1), F32("1"));
  mlx_function_exporter e = mlx_function_exporter_new(PATH, closure(affine), false);
  OK(mlx_function_exporter_apply(e, vector_of(one)));
  FAILS("no signature|float32 (2,40)|float32 (1,40)", apply_status(imported(PATH), two));
  FAILS("exported already", mlx_function_exporter_apply(e, vector_of(one)));
  FAILS("inner extents", mlx_function_exporter_apply(e, VECTOR(F32("[[1]]"), F32("1"))));
  OK(mlx_function_exporter_apply_kwargs(e, vector_of(two), OWN(mlx_map_string_to_array_new())));
  OK(mlx_function_exporter_free(e));
  CHECK_RANGE(file_contents(PATH).size, 8000, 9000);
  mlx_closure f = imported(PATH);
  EXPECT_CLOSE(first(apply(f, one)), affine(one.at), 1e-5);
  EXPECT_CLOSE(first(apply(f, two)), affine(two.at), 1e-5);
  FAILS("no signature|int32 ()", apply_status(f, ARRAYS(one.at[0], I32("1"))));
}

static int nothing(mlx_vector_array *res, const mlx_vector_array x) { return mlx_vector_array_set(res, x); }
static Arrays only_captured(Arrays x, void *unused) { return ARRAYS(captured, captured); }

TEST(a_function_may_lack_arguments_results_or_ops) {
  CHECK_EQUAL(apply(round_trip(OWN(mlx_closure_new_func(nothing)), NO_ARRAYS, false), NO_ARRAYS).count, 0);
  EXPECT_F32(CALL(round_trip(closure(identity), ARRAYS(F32("0")), true), F32("4")), "4");
  captured = F32("[]");
  EXPECT_F32(apply(round_trip(closure_with(only_captured, NULL), NO_ARRAYS, false), NO_ARRAYS).at[1], "[]");
}

/* ---- Constants ---- */

FORMULA(powers, ADD(OP(mlx_power, x[0], F32("2")), OP(mlx_power, x[0], F32("2.5"))))

TEST(a_power_keeps_its_constant_exponent) {
  EXPECT_F32(CALL(round_trip(closure(powers), ARRAYS(F32("0")), false), F32("4")), "48");
}

TEST(constants_keep_their_values_in_every_dtype_and_layout) {
  for (mlx_dtype dtype = MLX_BOOL; dtype <= MLX_COMPLEX64; dtype++)
    FOR_EACH_LAYOUT(layout) {
      captured = array_in_layout(host_random(dtype, SHAPE(3, 5), 0, 100), layout);
      EXPECT_SAME(first(apply(round_trip(closure_with(only_captured, NULL), NO_ARRAYS, false), NO_ARRAYS)), captured);
    }
}

TEST(a_broadcast_constant_is_stored_once) {
  captured = OP(mlx_broadcast_to, F32("[1, 2, 3]"), INTS(1000, 3));
  OK(mlx_export_function(PATH, closure_with(only_captured, NULL), vector_of(NO_ARRAYS), false));
  CHECK_RANGE(file_contents(PATH).size, 12, 200);
  EXPECT_SAME(first(apply(imported(PATH), NO_ARRAYS)), captured);
}

static Arrays turned(Arrays x, void *unused) {
  return ARRAYS(OP(mlx_transpose_axes, captured, INTS(2, 0, 1)), captured, OP(mlx_transpose, captured));
}

TEST(an_array_and_its_transposes_are_stored_once_and_share_memory) {
  enum { BYTES = 4 * 10 * 30 * 40 };
  captured = evaluated(random_array(MLX_FLOAT32, SHAPE(10, 30, 40), -1, 1));
  OK(mlx_export_function(PATH, closure_with(turned, NULL), vector_of(NO_ARRAYS), false));
  CHECK_RANGE(file_contents(PATH).size, BYTES, BYTES + 1000);
  size_t before = active_memory();
  Arrays got = apply(imported(PATH), NO_ARRAYS), want = turned(NO_ARRAYS, NULL);
  OK(mlx_eval(vector_of(got)));
  CHECK_RANGE(active_memory() - before, BYTES, 1.25 * BYTES);
  for (int i = 0; i < want.count; i++) EXPECT_SAME(got.at[i], want.at[i]);
}

/* ---- Shapeless traces ---- */

FORMULA(centred, SUB(x[0], OP(mlx_mean, x[0], false)))
FORMULA(by_length, times(x[0], mlx_array_dim(x[0], 0)))
FORMULA(by_joint_length, by_length((mlx_array[]){OP(mlx_concatenate, VECTOR(x[0], x[1]))}))

TEST(a_shapeless_trace_adapts_or_names_its_assumption) {
  mlx_closure f = round_trip(closure(centred), ARRAYS(F32("[0, 0]")), true);
  EXPECT_F32(CALL(f, F32("[1, 2, 3, 6]")), "[-2, -1, 0, 3]");
  FAILS("no signature|float32 (?)", apply_status(f, ARRAYS(F32("[[1]]"))));
  f = round_trip(closure(by_length), ARRAYS(F32("[[0], [0]]")), true);
  EXPECT_F32(CALL(f, F32("[[1, 2], [3, 4]]")), "[[2, 4], [6, 8]]");
  FAILS("float32 (1,1)|assuming [float32 (2,?)]", apply_status(f, ARRAYS(F32("[[1]]"))));
  f = round_trip(closure(by_joint_length), ARRAYS(F32("[0]"), F32("[0, 0]")), true);
  EXPECT_F32(CALL(f, F32("[1, 2]"), F32("[3]")), "[3, 6, 9]");
  FAILS("axis 0 of a result of concatenate has extent 3|(2)", apply_status(f, ARRAYS(F32("[1]"), F32("[1]"))));
}

TEST(a_shapeless_compile_does_not_keep_the_choice_of_a_signature) {
  mlx_function_exporter e = mlx_function_exporter_new(PATH, closure(by_length), true);
  OK(mlx_function_exporter_apply(e, VECTOR(F32("[0]"))));
  OK(mlx_function_exporter_apply(e, VECTOR(F32("[0, 0]"))));
  mlx_function_exporter_free(e);
  mlx_closure f = shapeless(imported(PATH));
  EXPECT_F32(CALL(f, F32("[5]")), "[5]");
  EXPECT_F32(CALL(f, F32("[5, 6]")), "[10, 12]");
  FAILS("no signature", apply_status(f, ARRAYS(F32("[5, 6, 7]"))));
}

TEST(metadata_comes_back) {
  const char *const texts[] = {"", "{\"layers\": 2}"};
  FOR_EACH(text, texts) {
    mlx_function_exporter e = mlx_function_exporter_new(PATH, closure(by_length), false);
    FAILS("null pointer", braze_function_exporter_set_metadata(e, NULL));
    OK(braze_function_exporter_set_metadata(e, *text));
    OK(mlx_function_exporter_apply(e, VECTOR(F32("[0]"))));
    mlx_function_exporter_free(e);
    mlx_imported_function f = mlx_imported_function_new(PATH);
    CHECK(!strcmp(mlx_string_data(GET(mlx_string, braze_imported_function_metadata, f)), *text));
    mlx_imported_function_free(f);
  }
}

/* ---- Calls and transforms ---- */

FORMULA(noisy, ADD(x[0], OP(mlx_random_uniform, F32("0"), F32("1"), INTS(3), MLX_FLOAT32, NO_ARRAY)))

TEST(draws_follow_the_global_key_of_the_caller) {
  mlx_array x = F32("1");
  OK(mlx_random_seed(5));
  mlx_array want[] = {noisy(&x), noisy(&x), noisy(&x), noisy(&x)};
  OK(mlx_random_seed(5));
  mlx_closure f = round_trip(closure(noisy), ARRAYS(x), false);
  EXPECT_SAME(CALL(f, x), want[0]);
  EXPECT_SAME(CALL(compiled(f), x), want[1]);
  EXPECT_SAME(first(jvp(f, ARRAYS(x), ARRAYS(x)).values), want[2]);
  EXPECT_SAME(CALL(f, x), want[3]);
}

TEST(a_plain_call_is_traced_once_and_runs_as_one_kernel) {
  mlx_array x = evaluated(F32("[-1, 0.5, 2]"));
  mlx_closure f = round_trip(closure(gelu), ARRAYS(x), false);
  EXPECT_CLOSE(CALL(f, x), gelu(&x), 1e-6);
  start_counting();
  evaluated(CALL(f, x));
  CHECK_EQUAL(counted().traces, 0);
  CHECK_EQUAL(counted().cache_hits, 1);
  CHECK_EQUAL(counted().launches, 1);
}

FORMULA(half_stopped, MUL(x[0], OP(mlx_stop_gradient, x[0])))
FORMULA(cubed, MUL(x[0], OP(mlx_square, x[0])))

TEST(derivatives_pass_through_an_imported_function) {
  mlx_array x = F32("[1, 2]");
  EXPECT_F32(CALL(gradient(round_trip(closure(half_stopped), ARRAYS(x), false)), x), "[1, 2]");
  mlx_closure f = round_trip(checkpointed(closure(cubed)), ARRAYS(x), false);
  EXPECT_F32(CALL(compiled(gradient(gradient(checkpointed(f)))), x), "[6, 12]");
  EXPECT_F32(first(jvp(f, ARRAYS(x), ARRAYS(F32("[1, -1]"))).derivatives), "[3, -12]");
  EXPECT_F32(CALL(round_trip(gradient(f), ARRAYS(x), false), x), "[3, 12]");
}

/* ---- Failures ---- */

FORMULA(peeking, mlx_array_eval(x[0]) ? NO_ARRAY : x[0])

static Arrays exporting(Arrays x, void *unused) {
  FAILS("being transformed", mlx_export_function(PATH, closure(doubled), vector_of(x), false));
  return x;
}

TEST(a_failed_export_leaves_the_old_file) {
  mlx_vector_array x = VECTOR(captured = F32("[[1]]"), F32("1"));
  OK(mlx_export_function(PATH, closure(doubled), x, false));
  Blob before = file_contents(PATH);
  FAILS("also captured", mlx_export_function(PATH, closure(affine), x, false));
  FAILS("non-zero", mlx_export_function(PATH, closure(peeking), x, false));
  FAILS("mlx_closure", mlx_export_function(PATH, (mlx_closure){0}, x, false));
  FAILS("null pointer", mlx_export_function(NULL, closure(doubled), x, false));
  FAILS("missing/f", mlx_export_function(scratch("missing/f"), closure(doubled), x, false));
  FAILS("mlx_function_exporter", mlx_function_exporter_apply((mlx_function_exporter){0}, x));
  FAILS_WITH("mlx_closure_kwargs", !braze_function_exporter_new_kwargs(PATH, (mlx_closure_kwargs){0}, false).ctx);
  CALL(compiled(closure_with(exporting, NULL)), F32("1"));
  CHECK(blobs_equal(file_contents(PATH), before));
}

/* Written by hand from docs/export.md: x[1::2] of a float32 vector of 4. */
#define WORD(byte) byte "\0\0\0"
#define ONE "\0\0\0\0\0\0\xf0\x3f"
#define TWO "\0\0\0\0\0\0\0\x40"
/* clang-format off */
#define HEADER(version) "\x89" "BZF\r\n\x1a\n" WORD(version)
#define VECTOR_OF(length, fixed) WORD("\x0a") WORD("\1") WORD(length) WORD(fixed)
#define SLICING(name, input, start, length) HEADER("\1") \
  WORD("\0") WORD("\1")                                                     /* No array, one signature. */ \
  WORD("\1") WORD("\0") WORD("\0") WORD("\0")                               /* One argument, and nothing else. */ \
  WORD("\2") VECTOR_OF("\4", "\1") VECTOR_OF(length, "\0")                  /* Values. */ \
  WORD("\1") WORD("\5") name WORD("\1") WORD(input) WORD("\3") start TWO TWO /* Ops. */ \
  WORD("\1") WORD("\1") WORD("\0")                                          /* One output, no metadata. */

/* Ends after the first constant. */
#define CONSTANT(array, axes) HEADER("\1") \
  WORD("\1") WORD("\0") WORD("\2") WORD("\1") WORD("\1") "\1" /* One array: a bool matrix of 1 by 1. */ \
  WORD("\1") WORD("\0") WORD("\0") WORD("\0")                 /* One signature, without arguments. */ \
  WORD("\1") WORD(array) WORD("\2") axes
/* clang-format on */

TEST(files_are_read_as_the_manual_says_or_refused_with_the_cause) {
  static const struct {
    Blob contents;
    const char *words;
  } bad[] = {
      {BLOB(""), "truncated"},
      {BLOB("some other file"), "not an exported function"},
      {BLOB("\6\0\0\0\0\0\0\0"
            "0.32.5\1\0\0\0\0"),
       "exported by MLX"},
      {BLOB(HEADER("\4")), "version 4"},
      {BLOB(HEADER("\1") "\xff\xff\xff\x7f"), "truncated"},
      {BLOB(HEADER("\1") WORD("\0") WORD("\0")), "no signature"},
      {BLOB(CONSTANT("\1", WORD("\1") WORD("\0"))), "array 1, but there are only 1"},
      {BLOB(CONSTANT("\0", WORD("\1") WORD("\1"))), "(1,1) is not an order of the 2 axes"},
      {BLOB(SLICING("slic\n", "\0", ONE, "\2")), "'slic\\x0a'|does not know"},
      {BLOB(SLICING("slice", "\1", ONE, "\2")), "value 1 is used before it is made"},
      {BLOB(SLICING("slice", "\0", TWO, "\2")), "slice|within its input"},
      {BLOB(SLICING("slice", "\0", "\0\0\0\0\0\0\xf8\x3f", "\2")), "integer|1.5"},
      {BLOB(SLICING("slice", "\0", ONE, "\3")), "float32 (2), but is recorded as float32 (3)"},
      {BLOB(SLICING("where", "\0", ONE, "\2")), "where|needs 3 inputs, got 1"},
      {BLOB(SLICING("slice", "\0", ONE, "\2") "!"), "1 bytes follow"},
  };
  EXPECT_F32(
      CALL(imported(put_file("good", sealed((Blob)BLOB(SLICING("slice", "\0", ONE, "\2"))))), F32("[1, 2, 3, 4]")),
      "[2, 4]");
  FOR_EACH(row, bad) FAILS_WITH(row->words, !imports(put_file("bad", sealed(row->contents))));
  FAILS_WITH("absent|No such file", !imports(scratch("absent")));
  FAILS_WITH("null pointer", !imports(NULL));
}

TEST(the_checksum_finds_a_wrong_bit_in_an_array) {
  captured = random_array(MLX_FLOAT32, SHAPE(120, 100), -1, 1);
  OK(mlx_export_function(PATH, closure_with(only_captured, NULL), vector_of(NO_ARRAYS), false));
  Blob file = file_contents(PATH);
  CHECK(blobs_equal(file, sealed((Blob){file.data, file.size - sizeof(uint32_t)})));
  CHECK(imports(PATH));
  file.data[file.size - 1000] ^= 1;
  FAILS_WITH("bit.mlxfn|damaged|checksum", !imports(put_file("bit.mlxfn", file)));
}

FORMULA(tangled,
        OP(mlx_cumsum_axis, OP(mlx_take_axis, OP(mlx_transpose, x[0]), I32("[2, 0]"), 0), 1, true, false, NO_DTYPE))

TEST(a_file_that_is_cut_short_or_has_a_wrong_byte_does_no_harm) {
  Arrays x = ARRAYS(counting(MLX_FLOAT32, SHAPE(2, 3)));
  OK(mlx_export_function(PATH, closure(tangled), vector_of(x), true));
  Blob good = file_contents(PATH), body = {good.data, good.size - sizeof(uint32_t)};
  size_t refused = 0;
  for (size_t i = 0; i < good.size; i++) {
    size_t mark = pool_mark();
    FAILS_WITH("truncated", !imports(put_file("short", (Blob){good.data, i})));
    good.data[i] ^= 0x42;
    FAILS_WITH("unsealed", !imports(put_file("unsealed", good)));
    expect_errors();
    mlx_eval(vector_of(apply(imported(put_file("wrong", sealed(body))), x)));
    refused += stop_expecting_errors() > 0;
    good.data[i] ^= 0x42;
    pool_release(mark);
    remove(scratch("short")); /* Overwriting a file waits for the disk. */
    remove(scratch("unsealed"));
    remove(scratch("wrong"));
  }
  CHECK_RANGE(refused, good.size * 9 / 10, good.size);
}
