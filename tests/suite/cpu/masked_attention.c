/* Keys and values that a mask hides may hold anything, and change neither results nor derivatives. */
#include "support/catalogue.h"

enum { FEATURES = 8 };

typedef struct {
  int queries, keys, first_hidden, end_hidden;
} Sizes;

static const Sizes spans[] = {{1, 5, 3, 5}, {2, 300, 0, 200}, {3, 140, 70, 140}, {20, 130, 0, 100}, {50, 9, 4, 6}};
static const double junk[] = {NAN, INFINITY, -3e38};

typedef struct {
  mlx_array mask; /* Or none, for a causal one. */
  int queries_read;
} Setup;

static Arrays attend(Arrays x, void *context) {
  const Setup *setup = context;
  mlx_array out = OP(mlx_fast_scaled_dot_product_attention, x.at[0], x.at[1], x.at[2], 1,
                     setup->mask.ctx ? "array" : "causal", setup->mask, NO_ARRAY, false);
  return ARRAYS(OP(mlx_slice, out, INTS(0, 0, 0, 0), INTS(1, 4, setup->queries_read, FEATURES), INTS(1, 1, 1, 1)));
}

static Arrays operands(mlx_dtype dtype, int queries, int keys) {
  return ARRAYS(random_array(dtype, SHAPE(1, 4, queries, FEATURES), -1, 1),
                random_array(dtype, SHAPE(1, 2, keys, FEATURES), -1, 1),
                random_array(dtype, SHAPE(1, 2, keys, FEATURES), -1, 1));
}

static mlx_array filled(mlx_array x, int first, int end, double value) {
  Host h = host_of(x);
  for (size_t i = 0; i < h.size; i++) {
    int position = position_of(h.shape, i).dim[2];
    if (position >= first && position < end) h.at[i] = value;
  }
  return array_of(h);
}

static Arrays as_batch(Arrays x) {
  for (int k = 0; k < x.count; k++) x.at[k] = OP(mlx_expand_dims, x.at[k], 0);
  return x;
}

static void expect_no_difference(Setup *setup, Arrays clean, Arrays spoilt) {
  mlx_closure f = closure_with(attend, setup);
  double tolerance = 16 * epsilon_of(mlx_array_dtype(clean.at[0]));
  FOR_EACH_ISA
    EXPECT_CLOSE(first(apply(f, spoilt)), first(apply(f, clean)), tolerance);
  EXPECT_CLOSE(first(apply(batched(f), as_batch(spoilt))), first(apply(batched(f), as_batch(clean))), tolerance);
  EXPECT_CLOSE(first(jvp(f, spoilt, clean).derivatives), first(jvp(f, clean, clean).derivatives), tolerance);
  Arrays got = apply(gradient(f), spoilt), want = apply(gradient(f), clean);
  for (int k = 0; k < want.count; k++) EXPECT_CLOSE(got.at[k], want.at[k], tolerance);
}

/* A term of 0 stands for a mask of bools. */
static mlx_array hiding(const Sizes *n, mlx_dtype dtype, double term) {
  Host mask = host_zeros(term ? dtype : MLX_BOOL, SHAPE(n->keys));
  for (int j = 0; j < n->keys; j++) mask.at[j] = j >= n->first_hidden && j < n->end_hidden ? term : !term;
  return array_of(mask);
}

TEST(junk_under_a_mask_array_changes_nothing) {
  const double terms[] = {0, -INFINITY, -1e4};
  const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_BFLOAT16, MLX_FLOAT64};
  FOR_EACH(n, spans)
    FOR_EACH(term, terms)
      FOR_EACH(value, junk) {
        size_t mark = pool_mark();
        mlx_dtype dtype = kinds[(n - spans + (term - terms) + (value - junk)) % COUNT(kinds)];
        describe("%d queries, %d keys, %s, %g under %g", n->queries, n->keys, dtypes[dtype].name, *value, *term);
        Arrays clean = operands(dtype, n->queries, n->keys), spoilt = clean;
        for (int k = 1; k < 3; k++) spoilt.at[k] = filled(clean.at[k], n->first_hidden, n->end_hidden, *value);
        expect_no_difference(&(Setup){hiding(n, dtype, *term), n->queries}, clean, spoilt);
        pool_release(mark);
      }
}

TEST(padding_under_a_causal_mask_changes_nothing_before_it) {
  const int lengths[] = {3, 110};
  FOR_EACH(length, lengths)
    FOR_EACH(dtype, real_dtypes) {
      describe("%d of %s", *length, dtypes[*dtype].name);
      Arrays clean = operands(*dtype, *length, *length), spoilt = clean;
      for (int k = 0; k < 3; k++) spoilt.at[k] = filled(clean.at[k], *length - 2, *length, NAN);
      expect_no_difference(&(Setup){NO_ARRAY, *length - 2}, clean, spoilt);
    }
}

static bool is_finite(mlx_array x) { return item_of(OP(mlx_all, OP(mlx_isfinite, x), false)) != 0; }

TEST(a_nan_reaches_the_queries_that_see_it_and_their_gradients) {
  const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_FLOAT64};
  FOR_EACH(dtype, kinds)
    for (int length = 3; length < 30; length += 20)
      for (int way = 0; way < 6; way++) {
        describe("%d of %s, way %d", length, dtypes[*dtype].name, way);
        Arrays x = operands(*dtype, length, length);
        x.at[way / 2] = filled(x.at[way / 2], length - 1, length, NAN);
        Setup setup = {way % 2 ? OP(mlx_tri, length, length, 0, MLX_BOOL) : NO_ARRAY, length};
        mlx_closure f = closure_with(attend, &setup);
        Host want = host_zeros(MLX_BOOL, SHAPE(1, 4, length, FEATURES));
        for (size_t i = 0; i < want.size; i++) want.at[i] = position_of(want.shape, i).dim[2] == length - 1;
        EXPECT_HOST(OP(mlx_isnan, first(apply(f, x))), want, 0);
        CHECK(!is_finite(apply(gradient(f), x).at[way < 2]));
      }
}

TEST(a_query_that_sees_nothing_stays_finite) {
  FOR_EACH(dtype, real_dtypes)
    for (int length = 3; length < 30; length += 20) {
      Arrays x = operands(*dtype, length, length);
      for (int k = 0; k < 3; k++) x.at[k] = filled(x.at[k], 0, 1, NAN);
      Host mask = host_zeros(MLX_BOOL, SHAPE(length, length));
      for (size_t i = length; i < mask.size; i++) mask.at[i] = i % length > 0;
      CHECK(is_finite(first(attend(x, &(Setup){array_of(mask), length}))));
    }
}
