/* Einsum and the other products beyond matmul, against plain loops. */
#include "support/catalogue.h"

static const mlx_optional_float default_scale = {0}, unit_scale = {1, true};

USE(einsum, OP(mlx_einsum, "bij,bkj->kbi", VECTOR(x[0], x[1])), ANY(2, 3, 2), ANY(2, 4, 2))
USE(einsum_of_three, OP(mlx_einsum, "...ii,ij,j", VECTOR(x[0], x[1], x[2])), ANY(2, 3, 3), ANY(3, 2), ANY(2))
USE(einsum_with_broadcast, OP(mlx_einsum, "ijk,ljk", VECTOR(x[0], x[1])), ANY(2, 1, 3), ANY(2, 4, 3))
USE(tensordot, OP(mlx_tensordot, x[0], x[1], INTS(0, 2), INTS(2, 0)), ANY(2, 3, 4), ANY(4, 2, 2))
USE(inner, OP(mlx_inner, x[0], x[1]), ANY(2, 2, 3), ANY(4, 3))
USE(outer, OP(mlx_outer, x[0], x[1]), ANY(2, 2), ANY(3))
USE(kron, OP(mlx_kron, x[0], x[1]), ANY(2, 3), ANY(2))
USE(hadamard, OP(mlx_hadamard_transform, x[0], default_scale), ANY(2, 8))
USE(hadamard_with_odd_factor, OP(mlx_hadamard_transform, x[0], default_scale), ANY(40))
USE(block_masked_mm, OP(mlx_block_masked_mm, needing(x[2], needing(x[3], x[0])), x[1], 32, x[2], NO_ARRAY, x[3]),
    ANY(2, 33), ANY(33, 1), ANY(1, 1), ANY(2, 1))
USE(segmented_mm, OP(mlx_segmented_mm, x[0], x[1], OP(mlx_sort_axis, x[2], -1)), ANY(2, 4), ANY(4, 3),
    WHOLE(0, 5, 3, 2))

/* ---- Einsum ---- */

typedef struct {
  const char *text;
  const char *spelled; /* The same with an output, and with letters in place of ellipses. Null if the text is so. */
  const char *units;   /* Labels that the first operand has with extent 1. */
} EinsumCase;

static const EinsumCase einsum_cases[] = {
    {"ij,jk", "ij,jk->ik", ""},
    {" b a , Z b ", "ba,Zb->Za", ""},
    {"ii", "ii->", ""},
    {"iji->ji", NULL, ""},
    {"ijiji,j->i", NULL, ""},
    {"ijk->j", NULL, ""},
    {",i", ",i->i", ""},
    {"i,j->ji", NULL, ""},
    {"ij,ij->i", NULL, ""},
    {"ij,jk->ik", NULL, "j"},
    {"bij,bjk->bik", NULL, "b"},
    {"...ij,...jk", "abij,bjk->abik", ""},
    {"i...j,j...->...i", "iabj,jb->abi", "b"},
    {"...i->i", "abi->i", ""},
    {"abij,jcid->dbca", NULL, ""},
    {"ia,ib,ic->abc", NULL, ""},
    {"ab,cd,bc,da->", NULL, ""},
    {"ab,de,bc,ef,cd,a,f,c,bb,ae,d->ca", NULL, ""},
};

static int extent_of(char label) { return 2 + label % 2; }

static Shape shape_for(const char *labels, const char *units) {
  Shape shape = SCALAR;
  for (; *labels && *labels != ',' && *labels != '-'; labels++)
    shape.dim[shape.rank++] = strchr(units, *labels) ? 1 : extent_of(*labels);
  return shape;
}

static Number *element(Host x, const char *labels, const char *alphabet, Shape point) {
  Shape position = {.rank = x.shape.rank};
  for (int axis = 0; axis < position.rank; axis++)
    position.dim[axis] = point.dim[strchr(alphabet, labels[axis]) - alphabet];
  return &x.at[offset_of(x.shape, position)];
}

static void check_einsum(const EinsumCase *c, mlx_dtype dtype) {
  const char *spelled = c->spelled ? c->spelled : c->text, *output = strchr(spelled, '>') + 1, *terms[16];
  char alphabet[MAX_RANK + 1] = "";
  for (const char *at = spelled; *at != '-'; at++)
    if (*at != ',' && !strchr(alphabet, *at)) alphabet[strlen(alphabet)] = *at;
  Host inputs[COUNT(terms)], want = host_zeros(dtype, shape_for(output, ""));
  mlx_vector_array operands = vector_of(NO_ARRAYS);
  int count = 0;
  for (const char *at = spelled; *at != '>'; at += inputs[count++].shape.rank + 1) {
    terms[count] = at;
    inputs[count] = host_random(dtype, shape_for(at, count ? "" : c->units), -2, 3);
    OK(mlx_vector_array_append_value(operands, array_in_layout(inputs[count], (Layout)random_below(LAYOUT_COUNT))));
  }
  Shape space = shape_for(alphabet, "");
  for (size_t i = 0; i < size_of(space); i++) {
    Number product = 1;
    for (int k = 0; k < count; k++) product *= *element(inputs[k], terms[k], alphabet, position_of(space, i));
    *element(want, output, alphabet, position_of(space, i)) += product;
  }
  EXPECT_HOST(OP(mlx_einsum, c->text, operands), want, 200 * epsilon_of(dtype));
}

TEST(einsum_matches_a_loop_over_every_label) {
  static const mlx_dtype types[] = {MLX_FLOAT64, MLX_INT32, MLX_COMPLEX64};
  FOR_EACH(c, einsum_cases)
    FOR_EACH(dtype, types) {
      describe("%s in %s", c->text, dtypes[*dtype].name);
      check_einsum(c, *dtype);
    }
}

/* From left to right, the first product would have 2^26 elements. */
TEST(einsum_chooses_an_order_with_small_intermediates) {
  enum { SIDE = 8192 };
  mlx_array u = evaluated(OP(mlx_ones, INTS(SIDE, 2), MLX_FLOAT32)), v = F32("[1, 1]");
  OK(mlx_reset_peak_memory());
  size_t before = active_memory(), peak = 0;
  CHECK_EQUAL(item_of(OP(mlx_einsum, "ia,ja,jb,ib->", VECTOR(u, u, u, u))), 4.0 * SIDE * SIDE);
  mlx_vector_array many = VECTOR(u, u, u, u, v, v, v, v);
  OK(mlx_vector_array_append_data(many, (mlx_array[]){v, v}, 2));
  CHECK_EQUAL(item_of(OP(mlx_einsum, "ia,ja,jb,ib,a,a,a,b,b,b->", many)), 4.0 * SIDE * SIDE);
  OK(mlx_get_peak_memory(&peak));
  CHECK_RANGE(peak - before, 0, 1 << 23);
}

static int attention_traces;
FORMULA(scores, (attention_traces++, OP(mlx_einsum, "bhqd,bkd->bhqk", VECTOR(x[0], x[1]))))

TEST(einsum_adapts_to_new_extents_without_a_new_trace) {
  mlx_closure f = shapeless(closure(scores));
  for (int n = 2; n < 5; n++) {
    mlx_array q = counting(MLX_FLOAT32, SHAPE(n, 2, n + 1, n)), k = counting(MLX_FLOAT32, SHAPE(n, 2 * n, n));
    attention_traces = 0;
    EXPECT_SAME(CALL(f, q, k), OP(mlx_matmul, q, OP(mlx_expand_dims, OP(mlx_swapaxes, k, 1, 2), 1)));
    CHECK_EQUAL(attention_traces, n == 2);
  }
}

TEST(bad_subscripts_are_refused) {
  static const char *const cases[][2] = {
      {"ij", "1 operands, got 2"},  {"ij,jk,kl", "3 operands"},    {"i,jk", "1 labels for operand 0|(2,3)"},
      {"ij,...jkl", "operand 1"},   {"i1,jk", "position 1"},       {"ij,jk-", "position 5"},
      {"ij,jk->i,k", "position 8"}, {"ij,jk->i->k", "position 8"}, {"..j,jk", "position 0"},
      {"......,jk", "position 3"},  {"ij,jk->iz", "label z"},      {"ij,jk->ii", "repeats the label i"},
      {"ii,jk", "label i|(2,3)"},   {"ij,ik", "label i|2 and 3"},  {"...,...", "...|extents"},
      {"%s,%n", "%s,%n"},
  };
  mlx_vector_array operands = VECTOR(counting(MLX_FLOAT32, SHAPE(2, 3)), counting(MLX_FLOAT32, SHAPE(3, 4)));
  mlx_array result = {0};
  FOR_EACH(c, cases) {
    describe("%s", (*c)[0]);
    FAILS((*c)[1], mlx_einsum(&result, (*c)[0], operands, test_stream));
  }
  FAILS("einsum|null", mlx_einsum(&result, NULL, operands, test_stream));
  FAILS("einsum|got 0", mlx_einsum(&result, "", vector_of(NO_ARRAYS), test_stream));
}

/* ---- Its special cases ---- */

TEST(tensordot_inner_outer_and_kron_give_known_values) {
  mlx_array a = F32("[[1, 2], [3, 4]]"), b = I32("[[0, 5], [6, 7]]");
  EXPECT_F32(OP(mlx_tensordot_axis, a, b, 1), "[[12, 19], [24, 43]]");
  EXPECT_I32(OP(mlx_tensordot_axis, b, b, 2), "110");
  EXPECT_SHAPE(OP(mlx_tensordot_axis, a, b, 0), 2, 2, 2, 2);
  EXPECT_F32(OP(mlx_tensordot, a, b, INTS(0, -1), INTS(1, 0)), "55");
  EXPECT_F32(OP(mlx_tensordot, a, b, INTS(0), INTS(1)), "[[15, 27], [20, 40]]");
  EXPECT_F32(OP(mlx_inner, a, b), "[[10, 20], [20, 46]]");
  EXPECT_I32(OP(mlx_inner, I32("2"), b), "[[0, 10], [12, 14]]");
  EXPECT_F32(OP(mlx_inner, F32("[[], []]"), F32("[]")), "[0, 0]");
  EXPECT(OP(mlx_inner, ARRAY(MLX_FLOAT16, "[300, 300]"), ARRAY(MLX_FLOAT16, "[300, -299]")), MLX_FLOAT16, "300");
  EXPECT_I32(OP(mlx_outer, I32("[1, -1]"), b), "[[0, 5, 6, 7], [0, -5, -6, -7]]");
  EXPECT_F32(OP(mlx_kron, a, b), "[[0, 5, 0, 10], [6, 7, 12, 14], [0, 15, 0, 20], [18, 21, 24, 28]]");
  EXPECT_I32(OP(mlx_kron, I32("[1, 10]"), b), "[[0, 5, 0, 50], [6, 7, 60, 70]]");
}

/* ---- Products of parts ---- */

static Host masked(Host x, Host mask, int block_size) {
  Host out = host_zeros(x.dtype, x.shape);
  for (size_t i = 0; i < x.size; i++) {
    Shape block = position_of(x.shape, i);
    for (int axis = block.rank - 2; axis < block.rank; axis++) block.dim[axis] /= block_size;
    out.at[i] = round_to(x.dtype, x.at[i] * mask.at[offset_of(mask.shape, block)]);
  }
  return out;
}

TEST(block_masks_clear_or_scale_their_blocks) {
  Host a = host_random(MLX_FLOAT64, SHAPE(2, 33, 65), -1, 1), b = host_random(MLX_FLOAT64, SHAPE(65, 34), -1, 1);
  Host left = host_parse(MLX_BOOL, "[[1, 0, 1], [0, 1, 1]]"), right = host_random(MLX_FLOAT32, SHAPE(3, 1), -2, 2);
  Host out = host_random(MLX_FLOAT64, SHAPE(2, 2, 2), -2, 2);
  Host product = host_of(OP(mlx_matmul, array_of(masked(a, left, 32)), array_of(masked(b, right, 32))));
  EXPECT_HOST(OP(mlx_block_masked_mm, array_of(a), array_of(b), 32, array_of(out), array_of(left), array_of(right)),
              masked(product, out, 32), 1e-13);
  EXPECT_F32(OP(mlx_block_masked_mm, F32("[[nan, 1]]"), F32("[1, 1]"), 64, NO_ARRAY, BOOLS("[[0]]"), NO_ARRAY), "[0]");
}

TEST(segments_choose_ranges_of_the_inner_axis) {
  FOR_EACH(dtype, real_dtypes) {
    mlx_array a = ARRAY(*dtype, "[[1, 2, 3, inf]]"), b = ARRAY(*dtype, "[[1, 0], [1, 10], [1, 20], [nan, 1]]");
    EXPECT(OP(mlx_segmented_mm, a, b, ARRAY(MLX_UINT32, "[[0, 2], [2, 1], [1, 3]]")), *dtype,
           "[[[3, 20]], [[0, 0]], [[5, 80]]]");
    EXPECT(OP(mlx_segmented_mm, a, b, I32("[-5, 1]")), *dtype, "[[1, 0]]");
    EXPECT(OP(mlx_segmented_mm, a, b, I32("[2, 99]")), *dtype, "[[nan, inf]]");
  }
  mlx_array a = random_array(MLX_FLOAT64, SHAPE(9, 300), -1, 1), b = random_array(MLX_FLOAT64, SHAPE(300, 20), -1, 1);
  mlx_array parts = OP(mlx_segmented_mm, a, b, I32("[[0, 7], [7, 290], [290, 300]]"));
  EXPECT_SHAPE(OP(mlx_segmented_mm, a, b, I32("[[[0, 1]], [[1, 2]]]")), 2, 1, 9, 20);
  EXPECT_CLOSE(OP(mlx_sum_axis, parts, 0, false), OP(mlx_matmul, a, b), 1e-13);
}

/* ---- The Hadamard transform ---- */

TEST(hadamard_of_a_power_of_two_uses_sylvesters_matrix) {
  for (int n = 1; n <= 128; n *= 2)
    FOR_EACH(dtype, real_dtypes) {
      describe("%d of %s", n, dtypes[*dtype].name);
      Host x = host_random(*dtype, SHAPE(2, n), -1, 1), want = host_zeros(*dtype, x.shape);
      for (int i = 0; i < 2 * n; i++)
        for (int j = 0; j < n; j++) want.at[i] += (__builtin_parity(i & j) ? -1 : 1) * x.at[i / n * n + j] / sqrtl(n);
      EXPECT_HOST(OP(mlx_hadamard_transform, array_in_layout(x, TRANSPOSED), default_scale), want,
                  4 * epsilon_of(*dtype));
    }
  EXPECT_F32(OP(mlx_hadamard_transform, I32("3"), ((mlx_optional_float){2, true})), "6");
  EXPECT(OP(mlx_hadamard_transform, C64("[1+2j, 3]"), unit_scale), MLX_COMPLEX64, "[4+2j, -2+2j]");
}

/* The values are MLX's. */
TEST(hadamard_of_other_lengths_is_orthogonal_and_matches_mlx) {
  static const struct {
    int length;
    const char *of_counting;
  } cases[] = {
      {12, "[64, -6, 0, -6, -20, -10, 0, -14, 20, -18, 0, -22]"},
      {20, "[-10, -4, 2, 8, 14, -10, -20, -10, 0, -10, 20, 30, 20, 10, 20, -100, -98, -96, -94, -92]"},
      {24, "[266, -10, -26, 2, 2, -2, -26, 2, -78, -2, -42, 2, 2, -2, -58, 2, 82, -2, -74, 2, 2, -2, -90, 2]"},
      {28, "[-84, -78, -72, -66, -60, -54, -48, -56, -46, -64, -54, -44, -62, -52, -70, -60, -50, -68, -86, -76, -66, "
           "-126, -144, -134, -124, -114, -104, -122]"},
  };
  FOR_EACH(c, cases) {
    EXPECT_F32(OP(mlx_hadamard_transform, counting(MLX_FLOAT32, SHAPE(c->length)), unit_scale), c->of_counting);
    mlx_array identity = OP(mlx_identity, 2 * c->length, MLX_FLOAT64);
    mlx_array matrix = OP(mlx_hadamard_transform, identity, default_scale);
    EXPECT_CLOSE(OP(mlx_inner, matrix, matrix), identity, 1e-14);
  }
}

TEST(products_that_do_not_fit_are_refused) {
  mlx_array result = {0}, a = counting(MLX_FLOAT32, SHAPE(2, 3)), b = OP(mlx_transpose, a), whole = I32("[[1]]");
  FAILS("tensordot|(2,3)|differ", mlx_tensordot_axis(&result, a, a, 1, test_stream));
  FAILS("tensordot|3 axes", mlx_tensordot_axis(&result, a, b, 3, test_stream));
  FAILS("tensordot|(0,1)|(1)", mlx_tensordot(&result, a, b, INTS(0, 1), INTS(1), test_stream));
  FAILS("tensordot", mlx_tensordot(&result, a, b, INTS(0, 0), INTS(1, 1), test_stream));
  FAILS("inner|(3,2)", mlx_inner(&result, a, b, test_stream));
  FAILS("block_masked_mm|16", mlx_block_masked_mm(&result, a, b, 16, whole, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("block_masked_mm|(2,3)|(1,1)", mlx_block_masked_mm(&result, a, b, 32, NO_ARRAY, a, NO_ARRAY, test_stream));
  FAILS("block_masked_mm|int32",
        mlx_block_masked_mm(&result, whole, whole, 32, whole, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("segmented_mm|(2,3)", mlx_segmented_mm(&result, a, a, I32("[0, 1]"), test_stream));
  FAILS("segmented_mm|float32 (2)", mlx_segmented_mm(&result, a, b, F32("[0, 1]"), test_stream));
  FAILS("segmented_mm|(1,1)", mlx_segmented_mm(&result, a, b, whole, test_stream));
  FAILS("hadamard_transform|got 3", mlx_hadamard_transform(&result, a, default_scale, test_stream));
  FAILS("hadamard_transform|got 36",
        mlx_hadamard_transform(&result, counting(MLX_FLOAT32, SHAPE(36)), unit_scale, test_stream));
  FAILS("hadamard_transform|got 0", mlx_hadamard_transform(&result, F32("[]"), default_scale, test_stream));
}
