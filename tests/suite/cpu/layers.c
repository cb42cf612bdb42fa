/* Attention, RoPE and the norms, against loops in long double. */
#include "braze/layers.h"
#include "support/catalogue.h"

static long double real_at(Host x, Shape position) { return creall(x.at[offset_of(x.shape, position)]); }

/* ---- Attention ---- */

typedef enum { UNMASKED, CAUSAL, KEPT, ADDED, MASKING_COUNT } Masking;

typedef struct {
  int batch, heads, shared_heads, queries, keys, features, value_features;
} Sizes;

typedef struct {
  Sizes n;
  Masking masking;
  bool has_sinks;
  Host q, k, v, mask, sinks;
} Case;

static const float scale = 0.5f;

static long double weight_of(const Case *c, int b, int h, int i, int j) {
  const Sizes *n = &c->n;
  const Number *q = &c->q.at[offset_of(c->q.shape, SHAPE(b, h, i, 0))];
  const Number *k = &c->k.at[offset_of(c->k.shape, SHAPE(b, h / (n->heads / n->shared_heads), j, 0))];
  double score = 0, mask = (double)real_at(c->mask, SHAPE(b, h, i, j));
  for (int d = 0; d < n->features; d++) score += scale * (double)creall(q[d]) * (double)creall(k[d]);
  if ((c->masking == CAUSAL && j > i + n->keys - n->queries) || (c->masking == KEPT && mask == 0)) return 1e-200;
  return exp(score + (c->masking == ADDED ? mask : 0));
}

static Host attention_by_loop(const Case *c) {
  const Sizes *n = &c->n;
  Host out = host_zeros(c->q.dtype, SHAPE(n->batch, n->heads, n->queries, n->value_features));
  for (size_t row = 0; row < out.size; row += n->value_features) {
    Shape at = position_of(out.shape, row);
    int b = at.dim[0], h = at.dim[1], i = at.dim[2];
    long double total = c->has_sinks ? expl(creall(c->sinks.at[h])) : 0;
    for (int j = 0; j < n->keys; j++) {
      long double weight = weight_of(c, b, h, i, j);
      const Number *v = &c->v.at[offset_of(c->v.shape, SHAPE(b, h / (n->heads / n->shared_heads), j, 0))];
      total += weight;
      for (int d = 0; d < n->value_features; d++) out.at[row + d] += weight * creall(v[d]);
    }
    for (int d = 0; d < n->value_features; d++) out.at[row + d] /= total;
  }
  return out;
}

static void check_attention(Sizes n, mlx_dtype dtype, Masking masking, bool has_sinks, Layout layout) {
  size_t mark = pool_mark();
  describe("%d queries, %d keys, %s, masking %d, sinks %d, layout %d", n.queries, n.keys, dtypes[dtype].name, masking,
           has_sinks, layout);
  Case c = {n,
            masking,
            has_sinks,
            host_random(dtype, SHAPE(n.batch, n.heads, n.queries, n.features), -1, 1),
            host_random(dtype, SHAPE(n.batch, n.shared_heads, n.keys, n.features), -1, 1),
            host_random(dtype, SHAPE(n.batch, n.shared_heads, n.keys, n.value_features), -1, 1),
            host_random(masking == KEPT ? MLX_BOOL : dtype, SHAPE(n.batch, 1, n.queries, n.keys), -3, 3),
            host_random(dtype, SHAPE(n.heads), 0, 4)};
  Host want = attention_by_loop(&c);
  mlx_array q = array_in_layout(c.q, layout), k = array_in_layout(c.k, layout), v = array_in_layout(c.v, layout);
  mlx_array mask = masking >= KEPT ? array_in_layout(c.mask, layout) : NO_ARRAY,
            sinks = has_sinks ? array_of(c.sinks) : NO_ARRAY;
  FOR_EACH_ISA
    EXPECT_HOST(OP(mlx_fast_scaled_dot_product_attention, q, k, v, scale, masking == CAUSAL ? "causal" : "", mask,
                   sinks, false),
                want, epsilon_of(dtype) * (dtypes[dtype].size == 2 ? 1 : 8));
  pool_release(mark);
}

TEST(attention_in_every_dtype_layout_and_masking) {
  const Sizes sizes[] = {
      {2, 4, 2, 1, 5, 16, 8}, {1, 2, 2, 3, 2, 5, 3}, {2, 3, 1, 7, 9, 16, 11}, {1, 1, 1, 12, 4, 3, 7}};
  FOR_EACH(n, sizes)
    FOR_EACH(dtype, real_dtypes)
      for (Masking masking = UNMASKED; masking < MASKING_COUNT; masking++)
        check_attention(*n, *dtype, masking, random_below(2), (Layout)random_below(LAYOUT_COUNT));
}

/* Decoding meets every length. A second head comes after the first one's last keys. */
TEST(decoding_attends_to_any_number_of_keys) {
  for (int keys = 1; keys <= 390; keys++)
    check_attention((Sizes){1, 2 + keys % 2 * 4, 2, 1, keys, 16, 16}, keys % 3 ? MLX_FLOAT32 : MLX_BFLOAT16, UNMASKED,
                    false, DENSE);
}

TEST(attention_over_several_blocks) {
  const Sizes sizes[] = {{1, 6, 2, 2, 300, 64, 72},  {1, 8, 1, 1, 150, 96, 80}, {1, 3, 1, 1, 2100, 32, 64},
                         {2, 1, 1, 7, 131, 48, 128}, {1, 2, 1, 60, 200, 8, 8},  {1, 1, 1, 101, 101, 8, 8}};
  FOR_EACH(n, sizes)
    for (Masking masking = UNMASKED; masking < MASKING_COUNT; masking++)
      check_attention(*n, masking % 2 ? MLX_FLOAT32 : MLX_BFLOAT16, masking, masking == KEPT, DENSE);
}

static mlx_array attend(mlx_array q, mlx_array k, mlx_array v, mlx_array mask) {
  return OP(mlx_fast_scaled_dot_product_attention, q, k, v, 1, "array", mask, NO_ARRAY, false);
}

TEST(a_row_of_minus_infinity_gives_nan) {
  for (int queries = 1; queries < 20; queries += 18) {
    mlx_array q = counting(MLX_FLOAT32, SHAPE(1, 1, queries, 1)), kv = F32("[[[[1], [3]]]]");
    EXPECT_BOOLS(OP(mlx_all, OP(mlx_isnan, attend(q, kv, kv, F32("-inf"))), false), "1");
    EXPECT_F32(OP(mlx_max, attend(q, kv, kv, F32("[0, -inf]")), false), "1");
  }
}

TEST(keys_whose_scores_are_far_below_the_peak_count_for_nothing) {
  enum { KEYS = 2100 };
  const double low_scores[] = {-200, -1e38, -INFINITY};
  mlx_array q = F32("[[[[1]], [[1]]]]"), v = counting(MLX_FLOAT32, SHAPE(1, 1, KEYS, 1));
  FOR_EACH(low, low_scores)
    FOR_EACH_ISA {
      describe("low scores of %g", *low);
      Host k = host_zeros(MLX_FLOAT32, SHAPE(1, 1, KEYS, 1));
      for (int i = 0; i < KEYS; i++) k.at[i] = i == 300 || i == KEYS - 2 ? 500 : *low;
      EXPECT_F32(attend(q, array_of(k), v, NO_ARRAY), "[[[[1199]], [[1199]]]]");
    }
}

static mlx_array attend_causally(mlx_array q, mlx_array k, Host v) {
  return OP(mlx_fast_scaled_dot_product_attention, q, k, array_of(v), 1, "causal", NO_ARRAY, NO_ARRAY, false);
}

TEST(a_value_that_is_not_finite_reaches_no_earlier_query) {
  static const struct {
    int queries, keys, spoilt;
  } cases[] = {{3, 3, 2}, {4, 130, 128}, {20, 20, 1}, {40, 120, 99}, {110, 110, 109}, {4, 3, 2}, {30, 20, 7}};
  const double values[] = {NAN, INFINITY};
  FOR_EACH(c, cases)
    FOR_EACH(value, values)
      FOR_EACH_ISA {
        describe("%d queries, %d keys, %g at %d", c->queries, c->keys, *value, c->spoilt);
        mlx_array q = random_array(MLX_FLOAT32, SHAPE(1, 2, c->queries, 8), -1, 1),
                  k = random_array(MLX_FLOAT32, SHAPE(1, 1, c->keys, 8), -1, 1);
        Host v = host_random(MLX_FLOAT32, SHAPE(1, 1, c->keys, 8), -1, 1), want = host_of(attend_causally(q, k, v));
        v.at[c->spoilt * 8 + 5] = *value;
        for (int row = 0; row < 2 * c->queries; row++) {
          int last_seen = row % c->queries + c->keys - c->queries;
          if (last_seen < 0 || last_seen >= c->spoilt) want.at[row * 8 + 5] = *value;
        }
        EXPECT_HOST(attend_causally(q, k, v), want, 1e-6);
      }
}

TEST(a_growing_cache_reuses_the_plan_and_is_not_copied) {
  mlx_array cache = evaluated(random_array(MLX_FLOAT32, SHAPE(1, 2, 300, 16), -1, 1)),
            q = random_array(MLX_FLOAT32, SHAPE(1, 4, 1, 16), -1, 1);
  for (int length = 2; length < 300; length += 37) {
    mlx_array seen = mlx_array_new();
    OK(mlx_slice(&seen, cache, INTS(0, 0, 0, 0), INTS(1, 2, length, 16), INTS(1, 1, 1, 1), test_stream));
    mlx_array result = attend(q, seen, seen, NO_ARRAY);
    mlx_array_free(seen);
    start_counting();
    evaluated(result);
    if (length > 2) CHECK_EQUAL(counted().plans, 0);
    CHECK_RANGE(counted().bytes_allocated, 0, 8000);
    seen = evaluated(OP(mlx_slice, cache, INTS(0, 0, 0, 0), INTS(1, 2, length, 16), INTS(1, 1, 1, 1)));
    EXPECT_SAME(result, attend(q, seen, seen, NO_ARRAY));
  }
}

TEST(attention_names_bad_arguments) {
  mlx_array q = counting(MLX_FLOAT32, SHAPE(1, 3, 2, 4)), k = counting(MLX_FLOAT32, SHAPE(1, 2, 5, 4)), out = NO_ARRAY;
  FAILS("mlx_stream",
        mlx_fast_scaled_dot_product_attention(&out, k, k, k, 1, "", NO_ARRAY, NO_ARRAY, false, (mlx_stream){0}));
  FAILS("(1,3,2,4)|multiple",
        mlx_fast_scaled_dot_product_attention(&out, q, k, k, 1, "", NO_ARRAY, NO_ARRAY, false, test_stream));
  FAILS("4 axes",
        mlx_fast_scaled_dot_product_attention(&out, F32("1"), k, k, 1, "", NO_ARRAY, NO_ARRAY, false, test_stream));
  FAILS("'sliding'",
        mlx_fast_scaled_dot_product_attention(&out, k, k, k, 1, "sliding", NO_ARRAY, NO_ARRAY, false, test_stream));
  FAILS("causal",
        mlx_fast_scaled_dot_product_attention(&out, k, k, k, 1, "causal", F32("0"), NO_ARRAY, false, test_stream));
  FAILS("mask|(2)",
        mlx_fast_scaled_dot_product_attention(&out, k, k, k, 1, "", F32("[0, 0]"), NO_ARRAY, false, test_stream));
  FAILS("sink|(1)",
        mlx_fast_scaled_dot_product_attention(&out, k, k, k, 1, "", NO_ARRAY, F32("[0]"), false, test_stream));
}

/* With equal scores, each output is the mean of the values that its query sees. */
static mlx_array window_means(int window, const char *mode, mlx_array mask) {
  mlx_array q = F32("[[[[0], [0], [0]]]]"), v = F32("[[[[1], [3], [8], [16]]]]");
  return OP(mlx_squeeze, OP(braze_sliding_window_attention, q, v, v, 1, window, mode, mask, NO_ARRAY));
}

TEST(a_sliding_window_sees_only_nearby_keys) {
  EXPECT_F32(window_means(1, "", NO_ARRAY), "[3, 8, 16]");
  EXPECT_NEAR(window_means(2, "", NO_ARRAY), MLX_FLOAT32, "[4, 9, 12]", 1e-6);
  EXPECT_F32(window_means(2, "causal", NO_ARRAY), "[2, 5.5, 12]");
  EXPECT_F32(window_means(2, "", BOOLS("[1, 1, 0, 1]")), "[2, 9.5, 16]");
  EXPECT_F32(window_means(2, "", F32("[0, 0, -inf, 0]")), "[2, 9.5, 16]");
  mlx_array x = F32("[[[[1]]]]"), out = NO_ARRAY;
  FAILS("window|0", braze_sliding_window_attention(&out, x, x, x, 1, 0, "", NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("causal", braze_sliding_window_attention(&out, x, x, x, 1, 1, "causal", x, NO_ARRAY, test_stream));
}

/* ---- RoPE ---- */

#define BASE(value) ((mlx_optional_float){value, true})
#define NO_BASE ((mlx_optional_float){0, false})

/* With a base of 100, a scale of 0.5, and offsets of 3 and then `second`. */
static Host rope_by_loop(Host x, int dims, bool traditional, int second) {
  Host out = host_zeros(x.dtype, x.shape);
  for (size_t i = 0; i < x.size; i++) {
    Shape at = position_of(x.shape, i);
    int d = at.dim[at.rank - 1], half = dims / 2, pair = traditional ? d / 2 : d % half, apart = traditional ? 1 : half;
    long double angle = (at.dim[at.rank - 2] + (at.dim[0] ? second : 3)) * 0.5L * powl(100, -2.0L * pair / dims);
    bool leads = traditional ? d % 2 == 0 : d < half;
    out.at[i] =
        d >= dims ? x.at[i] : x.at[i] * cosl(angle) + (leads ? -x.at[i + apart] : x.at[i - apart]) * sinl(angle);
  }
  return out;
}

TEST(rope_turns_each_pair) {
  FOR_EACH(dtype, real_dtypes)
    for (int way = 0; way < 4; way++) {
      int dims = way / 2 ? 4 : 8;
      Host x = host_random(*dtype, way ? SHAPE(2, 3, 5, 8) : SHAPE(2, 1, 8), -1, 1);
      mlx_array in = array_in_layout(x, (Layout)way), periods = dims == 4 ? F32("[1, 10]") : NO_ARRAY;
      double tolerance = epsilon_of(*dtype) * (dtypes[*dtype].size == 2 ? 2 : 8);
      EXPECT_HOST(OP(mlx_fast_rope, in, dims, way % 2, BASE(100), 0.5f, 3, NO_ARRAY), rope_by_loop(x, dims, way % 2, 3),
                  tolerance);
      EXPECT_HOST(
          OP(mlx_fast_rope_dynamic, in, dims, way % 2, periods.ctx ? NO_BASE : BASE(100), 0.5f, I32("[3, 0]"), periods),
          rope_by_loop(x, dims, way % 2, 0), tolerance);
    }
  mlx_array x = counting(MLX_FLOAT32, SHAPE(2, 1, 4)), out = NO_ARRAY;
  FAILS("rope|neither", mlx_fast_rope(&out, x, 4, false, NO_BASE, 1, 0, NO_ARRAY, test_stream));
  FAILS("dims|6", mlx_fast_rope(&out, x, 6, false, BASE(10), 1, 0, NO_ARRAY, test_stream));
  FAILS("freqs|(1)", mlx_fast_rope(&out, x, 4, false, NO_BASE, 1, 0, F32("[1]"), test_stream));
  FAILS("offset|(3)", mlx_fast_rope_dynamic(&out, x, 4, false, BASE(10), 1, I32("[1, 2, 3]"), NO_ARRAY, test_stream));
}

/* ---- Norms ---- */

TEST(norms_divide_by_the_root_of_the_variance_and_eps) {
  FOR_EACH(dtype, real_dtypes) {
    mlx_array x = ARRAY(*dtype, "[[1, 5], [0, 0]]"), weight = ARRAY(*dtype, "[2, 3]"), bias = ARRAY(*dtype, "[10, 20]");
    EXPECT(OP(mlx_fast_rms_norm, x, NO_ARRAY, 3), *dtype, "[[0.25, 1.25], [0, 0]]");
    EXPECT(OP(mlx_fast_rms_norm, x, weight, 3), *dtype, "[[0.5, 3.75], [0, 0]]");
    EXPECT(OP(mlx_fast_layer_norm, x, weight, bias, 12), *dtype, "[[9, 21.5], [10, 20]]");
    EXPECT(OP(mlx_fast_layer_norm, x, NO_ARRAY, bias, 12), *dtype, "[[9.5, 20.5], [10, 20]]");
  }
  EXPECT(OP(mlx_fast_rms_norm, ARRAY(MLX_FLOAT16, "[1000, -1000]"), NO_ARRAY, 0), MLX_FLOAT16, "[1, -1]");
  EXPECT(OP(mlx_fast_layer_norm, ARRAY(MLX_FLOAT16, "[1, 5]"), NO_ARRAY, F32("[10, 20]"), 12), MLX_FLOAT16,
         "[9.5, 20.5]");
  mlx_array out = NO_ARRAY;
  FAILS("rms_norm|weight|(3)", mlx_fast_rms_norm(&out, F32("[1, 2]"), F32("[1, 2, 3]"), 0, test_stream));
  FAILS("layer_norm|int32", mlx_fast_layer_norm(&out, I32("[1, 2]"), NO_ARRAY, NO_ARRAY, 0, test_stream));
}

/* ---- For the transforms ---- */

static mlx_array attend_in_float32(const mlx_array *x, const char *mode, bool masked) {
  mlx_array in[4];
  for (int i = 0; i < 4; i++) in[i] = OP(mlx_astype, x[i], MLX_FLOAT32);
  mlx_array out = OP(mlx_fast_scaled_dot_product_attention, needing(in[3], in[0]), in[1], in[2], 0.5f, mode,
                     masked ? in[3] : NO_ARRAY, masked ? NO_ARRAY : in[3], false);
  return OP(mlx_astype, out, MLX_FLOAT64);
}

SINGLE_USE(causal_attention, attend_in_float32(x, "causal", false), ANY(1, 4, 2, 3), ANY(1, 2, 3, 3), ANY(1, 2, 3, 2),
           ANY(4))
USE(sliding_window_attention,
    OP(braze_sliding_window_attention, x[0], x[1], x[2], 0.5f, 2, "causal", NO_ARRAY, NO_ARRAY), ANY(1, 2, 2, 3),
    ANY(1, 1, 4, 3), ANY(1, 1, 4, 2))
SINGLE_USE(masked_attention, attend_in_float32(x, "", true), ANY(2, 1, 2, 3), ANY(2, 1, 3, 3), ANY(2, 1, 3, 2),
           ANY(2, 3))
USE(rope, OP(mlx_fast_rope_dynamic, needing(x[2], x[0]), 4, false, x[2].ctx ? NO_BASE : BASE(2), 1, x[1], x[2]),
    ANY(2, 3, 6), WHOLE(0, 4, 2), POSITIVE(2))
USE(rms_norm, OP(mlx_fast_rms_norm, needing(x[1], x[0]), x[1], 0.1f), ANY(2, 3), ANY(3))
USE(layer_norm, OP(mlx_fast_layer_norm, needing(x[1], needing(x[2], x[0])), x[1], x[2], 0.1f), ANY(2, 3), ANY(3),
    ANY(3))
