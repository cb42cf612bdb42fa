/* Convolutions and their gradients against a plain loop. */
#include "support/catalogue.h"

#include <limits.h>

/* Strides, dilations and groups that are left out stand for 1. */
typedef struct {
  Shape x, w;
  int stride[3], low[3], high[3], dilation[3], spacing[3], groups;
  bool flip;
} Case;

static Case with_defaults(Case c) {
  for (int i = 0; i < 3; i++) {
    c.stride[i] += !c.stride[i];
    c.dilation[i] += !c.dilation[i];
    c.spacing[i] += !c.spacing[i];
  }
  c.groups += !c.groups;
  return c;
}

static Arrays convolve(Arrays in, void *context) {
  const Case *c = context;
  size_t n = c->x.rank - 2;
  return ARRAYS(OP(mlx_conv_general, in.at[0], in.at[1], c->stride, n, c->low, n, c->high, n, c->dilation, n,
                   c->spacing, n, c->groups, c->flip));
}

/* ---- The reference ---- */

static Shape output_shape(const Case *c) {
  Shape y = c->x;
  y.dim[y.rank - 1] = c->w.dim[0];
  for (int i = 0; i < y.rank - 2; i++) {
    long last = (c->x.dim[i + 1] - 1L) * c->spacing[i] + c->low[i] + c->high[i];
    y.dim[i + 1] = (last - (c->w.dim[i + 1] - 1L) * c->dilation[i]) / c->stride[i] + 1;
  }
  return y;
}

/* The number of the input pixel that an output pixel meets at a tap, or -1 for padding and inserted zeros. */
static long pixel_met(const Case *c, Shape output, Shape tap) {
  long pixel = output.dim[0];
  for (int i = 0; i < c->x.rank - 2; i++) {
    long k = c->flip ? c->w.dim[i + 1] - 1 - tap.dim[i + 1] : tap.dim[i + 1];
    long at = (long)output.dim[i + 1] * c->stride[i] + k * c->dilation[i] - c->low[i];
    if (at < 0 || at % c->spacing[i] || at / c->spacing[i] >= c->x.dim[i + 1]) return -1;
    pixel = pixel * c->x.dim[i + 1] + at / c->spacing[i];
  }
  return pixel;
}

/* An operand, and the derivative for it of the sum of all products x w y. */
typedef struct {
  Host host;
  double *value, *slope;
} Operand;

/* Small whole numbers, so that every order of summing is exact. */
static Operand operand(mlx_dtype dtype, Shape shape) {
  size_t size = size_of(shape);
  Operand o = {host_zeros(dtype, shape), pool_alloc(size, sizeof(double)), pool_alloc(size, sizeof(double))};
  for (size_t i = 0; i < size; i++) o.host.at[i] = o.value[i] = random_below(15) - 7;
  return o;
}

static Host slope_of(Operand o) {
  Host slope = host_zeros(o.host.dtype, o.host.shape);
  for (size_t i = 0; i < slope.size; i++) slope.at[i] = o.slope[i];
  return slope;
}

static void find_slopes(const Case *c, Operand x, Operand w, Operand y) {
  size_t features = c->w.dim[0], channels = c->w.dim[c->w.rank - 1];
  if (features == 0 || channels == 0) return;
  size_t taps = w.host.size / features / channels;
  for (size_t p = 0; p < y.host.size / features; p++)
    for (size_t k = 0; k < taps; k++) {
      long pixel = pixel_met(c, position_of(y.host.shape, p * features), position_of(c->w, k * channels));
      for (size_t f = 0; pixel >= 0 && f < features; f++) {
        size_t xi = (pixel * c->groups + f / (features / c->groups)) * channels, wi = (f * taps + k) * channels;
        for (size_t j = 0, yi = p * features + f; j < channels; j++) {
          y.slope[yi] += x.value[xi + j] * w.value[wi + j];
          x.slope[xi + j] += y.value[yi] * w.value[wi + j];
          w.slope[wi + j] += y.value[yi] * x.value[xi + j];
        }
      }
    }
}

static void check(Case given, mlx_dtype dtype, Layout layout) {
  size_t mark = pool_mark();
  Case c = with_defaults(given);
  describe("%s %s by %s in layout %d", dtypes[dtype].name, shape_text(c.x), shape_text(c.w), layout);
  Operand x = operand(dtype, c.x), w = operand(dtype, c.w), y = operand(dtype, output_shape(&c));
  find_slopes(&c, x, w, y);
  Arrays inputs = ARRAYS(array_in_layout(x.host, layout), array_in_layout(w.host, layout));
  Arrays cotangents = ARRAYS(array_in_layout(y.host, layout));
  FOR_EACH_ISA {
    Derived got = vjp(closure_with(convolve, &c), inputs, cotangents);
    EXPECT_HOST(got.values.at[0], slope_of(y), 0);
    EXPECT_HOST(got.derivatives.at[0], slope_of(x), 0);
    EXPECT_HOST(got.derivatives.at[1], slope_of(w), 0);
  }
  pool_release(mark);
}

/* ---- Values ---- */

TEST(every_dtype_and_layout) {
  const Case cases[] = {
      {SHAPE(2, 5, 6, 9), SHAPE(19, 3, 3, 9), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(2, 7, 16), SHAPE(16, 3, 1), .groups = 16},
      {SHAPE(2, 7, 30), SHAPE(30, 3, 1), .groups = 30},
      {SHAPE(1, 3, 4, 3, 4),
       SHAPE(6, 2, 3, 1, 2),
       {1, 2, 1},
       {1, 0, 2},
       .spacing = {2, 1, 3},
       .groups = 2,
       .flip = true},
  };
  FOR_EACH(c, cases)
    FOR_EACH(dtype, real_dtypes)
      FOR_EACH_LAYOUT(layout) check(*c, *dtype, layout);
}

TEST(layers_past_the_sizes_of_blocks_and_slices) {
  const Case cases[] = {
      {SHAPE(1, 37, 35, 3), SHAPE(17, 3, 3, 3), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(2, 5, 5, 70), SHAPE(41, 3, 3, 70), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(3, 3, 3, 310), SHAPE(64, 1, 1, 310), .stride = {2, 2}},
      {SHAPE(45, 5, 5, 8), SHAPE(8, 1, 1, 8), .groups = 1},
      {SHAPE(1, 9, 8, 85), SHAPE(85, 3, 3, 1), .low = {1, 1}, .high = {1, 1}, .groups = 85},
      {SHAPE(1, 1100, 16), SHAPE(16, 4, 1), .low = {3}, .groups = 16},
      {SHAPE(2, 9, 12), SHAPE(24, 3, 1), .low = {1}, .groups = 12},
      {SHAPE(1, 6, 5, 200), SHAPE(150, 3, 3, 4), .low = {1, 1}, .groups = 50},
      {SHAPE(1, 6, 5, 72), SHAPE(72, 3, 3, 4), .low = {1, 1}, .groups = 18},
      {SHAPE(1, 900, 1), SHAPE(1, 300, 1), .flip = true},
      {SHAPE(1, 6, 7, 48), SHAPE(3, 4, 4, 48), .low = {2, 2}, .high = {2, 2}, .spacing = {2, 2}, .flip = true},
  };
  OK(braze_set_threads(3));
  FOR_EACH(c, cases) check(*c, MLX_FLOAT32, DENSE);
}

/* The count of features decides the width of a tile, and how much of the last one is used. */
TEST(channels_on_each_side_of_a_vector_and_a_tile) {
  static const int counts[] = {4, 5, 7, 8, 9, 13, 15, 16, 17, 25, 26, 31, 32, 33, 47, 49, 52, 64, 65, 129, 161};
  static const mlx_dtype precisions[] = {MLX_FLOAT32, MLX_FLOAT64};
  FOR_EACH(dtype, precisions)
    FOR_EACH(count, counts) {
      int n = *count;
      check((Case){SHAPE(1, 4, 4, 35), SHAPE(n, 3, 3, 35), .low = {1, 1}, .high = {1, 0}}, *dtype, DENSE);
      check((Case){SHAPE(2, 7, 2 * n), SHAPE(2 * n, 2, n), .low = {1}, .groups = 2}, *dtype, DENSE);
      check((Case){SHAPE(2, 9, n), SHAPE(n, 3, 1), .groups = n}, *dtype, DENSE);
      check((Case){SHAPE(2, 9, n), SHAPE(n, 3, 1), .low = {1}, .groups = n}, *dtype, DENSE);
      check((Case){SHAPE(1, 9, 7 * n), SHAPE(2 * n, 4, 7), .high = {2}, .groups = n}, *dtype, DENSE);
    }
}

TEST(few_features_borrow_lanes_from_taps_or_pixels) {
  const Case cases[] = {
      {SHAPE(2, 7, 50, 20), SHAPE(3, 3, 3, 20), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(1, 900, 12), SHAPE(1, 9, 12), .low = {-3}, .high = {20}},
      {SHAPE(1, 130, 40), SHAPE(1, 70, 40), .low = {69}, .high = {69}, .spacing = {25}, .flip = true},
      {SHAPE(2, 20, 300), SHAPE(2, 24, 300), .low = {90}, .high = {5}, .spacing = {24}},
      {SHAPE(1, 9, 11, 32), SHAPE(3, 3, 7, 32), {2}, {2, 3}, {1, 4}, {2}, .spacing = {3, 2}, .flip = true},
      {SHAPE(2, 7001, 1), SHAPE(1, 5, 1), .low = {4}, .high = {4}, .dilation = {3}},
      {SHAPE(2, 9, 71, 3), SHAPE(3, 3, 5, 1), {2}, {1, 2}, {1, 2}, .spacing = {3}, .groups = 3},
      {SHAPE(1, 3, 33, 2), SHAPE(2, 2, 1, 1), .groups = 2},
  };
  OK(braze_set_threads(3));
  FOR_EACH(c, cases) {
    check(*c, MLX_FLOAT32, DENSE);
    check(*c, MLX_FLOAT64, (c - cases) % LAYOUT_COUNT);
  }
}

TEST(bfloat16_with_even_and_odd_channels_and_batches) {
  const Case cases[] = {
      {SHAPE(2, 5, 6, 70), SHAPE(36, 3, 3, 70), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(1, 9, 36), SHAPE(40, 2, 18), .stride = {2}, .groups = 2},
      {SHAPE(1, 40, 32), SHAPE(1, 9, 32), .low = {8}, .spacing = {4}, .flip = true},
      {SHAPE(1, 9, 7), SHAPE(4, 3, 7), .groups = 1},
      {SHAPE(3, 10, 9, 35), SHAPE(41, 3, 3, 35), .low = {1, 1}, .high = {1, 1}},
      {SHAPE(2, 24, 24, 3), SHAPE(33, 5, 5, 3), .groups = 1},
      {SHAPE(4, 8, 8, 80), SHAPE(80, 3, 3, 40), .low = {2, 2}, .spacing = {2, 1}, .groups = 2},
      {SHAPE(5, 210, 40), SHAPE(48, 5, 40), .groups = 1},
      {SHAPE(2, 6, 5, 72), SHAPE(72, 3, 3, 4), .low = {1, 1}, .groups = 18},
      {SHAPE(2, 9, 45), SHAPE(45, 7, 3), .groups = 15},
      {SHAPE(2, 40, 3), SHAPE(3, 5, 1), .groups = 3},
      {SHAPE(2, 9, 8, 144), SHAPE(144, 3, 3, 1), .stride = {2, 2}, .low = {1, 1}, .groups = 144},
  };
  FOR_EACH(c, cases)
    FOR_EACH_LAYOUT(layout) check(*c, MLX_BFLOAT16, layout);
}

TEST(bfloat16_subnormals_are_not_flushed) {
  static const double factors[][2] = {{0x1p-130, 0x1p100}, {0x1p100, 0x1p-130}, {0x1p-65, 0x1p-65}};
  FOR_EACH(pair, factors) {
    mlx_array x = MUL(OP(mlx_ones, INTS(1, 1, 4), MLX_BFLOAT16), scalar(MLX_BFLOAT16, (*pair)[0]));
    mlx_array w = MUL(OP(mlx_ones, INTS(1, 1, 4), MLX_BFLOAT16), scalar(MLX_BFLOAT16, (*pair)[1]));
    FOR_EACH_ISA
      CHECK(item_of(OP(mlx_conv1d, x, w, 1, 0, 1, 1)) == 4 * (*pair)[0] * (*pair)[1]);
  }
}

TEST(a_nan_reaches_only_the_outputs_whose_windows_hold_it) {
  static const int channels[] = {1, 32};
  FOR_EACH(n, channels) {
    Host x = host_zeros(MLX_FLOAT32, SHAPE(1, 60, *n)), want = host_zeros(MLX_FLOAT32, SHAPE(1, 56, 1));
    x.at[20 * *n] = NAN;
    for (int i = 16; i <= 20; i++) want.at[i] = NAN;
    FOR_EACH_ISA
      EXPECT_HOST(OP(mlx_conv1d, array_of(x), OP(mlx_ones, INTS(1, 5, *n), MLX_FLOAT32), 1, 0, 1, 1), want, 0);
  }
}

TEST(shares_of_the_weights_gradient_with_part_of_a_tile) {
  static const int counts[] = {9, 17, 30, 41};
  FOR_EACH(n, counts) {
    check((Case){SHAPE(1, 2100, 2), SHAPE(*n, 2, 2), .low = {1}}, MLX_FLOAT32, DENSE);
    check((Case){SHAPE(1, 2100, *n), SHAPE(*n, 2, 1), .groups = *n}, MLX_FLOAT32, DENSE);
  }
}

TEST(settings_far_larger_than_the_input) {
  const Case cases[] = {
      {SHAPE(1, 4, 2), SHAPE(3, 2, 2), .stride = {1 << 28}, .low = {1 << 28}, .high = {1 << 29}},
      {SHAPE(1, 4, 2), SHAPE(3, 3, 2), .low = {1 << 28}, .high = {1 << 28}, .dilation = {1 << 28}},
      {SHAPE(1, 4, 2), SHAPE(3, 2, 2), .stride = {1 << 28}, .high = {1}, .spacing = {1 << 28}},
      {SHAPE(1, 4, 2), SHAPE(3, 1, 2), .low = {-7}, .high = {5}},
      {SHAPE(1, 2, 2), SHAPE(3, 3, 2), .stride = {2}},
  };
  FOR_EACH(c, cases) check(*c, MLX_FLOAT32, DENSE);
}

static Case random_case(void) {
  int rank = 3 + random_below(3), groups = 1 + random_below(3), channels = 1 + random_below(3);
  Case c = {{rank, {1 + random_below(2)}}, {rank, {groups * (1 + random_below(3))}}, .groups = groups};
  c.flip = random_below(2);
  c.x.dim[rank - 1] = groups * channels;
  c.w.dim[rank - 1] = channels;
  for (int i = 0; i < rank - 2; i++) {
    int inputs = c.x.dim[i + 1] = 1 + random_below(5), taps = c.w.dim[i + 1] = 1 + random_below(4);
    c.stride[i] = 1 + random_below(4);
    c.dilation[i] = 1 + random_below(4);
    c.spacing[i] = 1 + random_below(4);
    c.low[i] = random_below(7) - 2;
    int least = (taps - 1) * c.dilation[i] - (inputs - 1) * c.spacing[i] - c.low[i];
    c.high[i] = (least > -2 ? least : -2) + random_below(5);
  }
  return c;
}

TEST(random_settings) {
  for (int i = 0; i < 200; i++) check(random_case(), MLX_FLOAT32, i % LAYOUT_COUNT);
}

TEST(empty_operands) {
  const Case cases[] = {
      {SHAPE(0, 4, 2), SHAPE(3, 2, 2), .groups = 1}, {SHAPE(1, 0, 2), SHAPE(3, 1, 2), .low = {2}},
      {SHAPE(1, 4, 0), SHAPE(3, 2, 0), .groups = 1}, {SHAPE(1, 4, 2), SHAPE(0, 2, 2), .groups = 1},
      {SHAPE(1, 4, 2), SHAPE(3, 0, 2), .groups = 1},
  };
  FOR_EACH(c, cases) check(*c, MLX_FLOAT32, DENSE);
}

static void expect_case(mlx_array got, Case c, mlx_array x, mlx_array w) {
  c.x = shape_of(x);
  c = with_defaults(c);
  EXPECT_SAME(got, first(convolve(ARRAYS(x, w), &c)));
}

TEST(the_named_forms_are_cases_of_the_general_one) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(2, 9, 4), -1, 1), w = random_array(MLX_FLOAT32, SHAPE(6, 2, 2), -1, 1);
  expect_case(OP(mlx_conv1d, x, w, 2, 1, 3, 2), (Case){.stride = {2}, {1}, {1}, {3}, .groups = 2}, x, w);
  expect_case(OP(mlx_conv_transpose1d, x, w, 2, 1, 3, 1, 2), (Case){.low = {2}, {3}, {3}, {2}, 2, true}, x, w);
  x = random_array(MLX_FLOAT32, SHAPE(2, 9, 8, 4), -1, 1), w = random_array(MLX_FLOAT32, SHAPE(6, 2, 3, 2), -1, 1);
  expect_case(OP(mlx_conv2d, x, w, 2, 3, 1, 0, 1, 2, 2), (Case){.stride = {2, 3}, {1, 0}, {1, 0}, {1, 2}, .groups = 2},
              x, w);
  expect_case(OP(mlx_conv_transpose2d, x, w, 2, 3, 2, 0, 1, 2, 1, 2, 2),
              (Case){.low = {-1, 4}, {0, 6}, {1, 2}, {2, 3}, 2, true}, x, w);
  x = random_array(MLX_FLOAT32, SHAPE(1, 5, 4, 3, 2), -1, 1),
  w = random_array(MLX_FLOAT32, SHAPE(3, 2, 2, 2, 2), -1, 1);
  expect_case(OP(mlx_conv3d, x, w, 1, 2, 3, 0, 1, 2, 3, 2, 1, 1),
              (Case){.stride = {1, 2, 3}, {0, 1, 2}, {0, 1, 2}, {3, 2, 1}}, x, w);
  expect_case(OP(mlx_conv_transpose3d, x, w, 1, 2, 3, 0, 1, 2, 3, 2, 1, 0, 1, 2, 1),
              (Case){.low = {3, 1, -1}, {3, 2, 1}, {3, 2, 1}, {1, 2, 3}, 1, true}, x, w);
}

TEST(known_values_and_promotion) {
  mlx_array x = F32("[[[1], [2], [3]]]"), w = I32("[[[1], [10]]]");
  EXPECT_F32(OP(mlx_conv1d, x, w, 1, 0, 1, 1), "[[[21], [32]]]");
  EXPECT_F32(OP(mlx_conv_transpose1d, x, w, 2, 1, 1, 1, 1), "[[[10], [2], [20], [3], [30]]]");
  EXPECT_F32(OP(mlx_conv_general, x, w, NO_INTS, NO_INTS, NO_INTS, NO_INTS, NO_INTS, 1, true), "[[[12], [23]]]");
  EXPECT(OP(mlx_conv1d, x, C64("[[[1], [0+1j]]]"), 1, 0, 1, 1), MLX_COMPLEX64, "[[[1+2j], [2+3j]]]");
}

TEST(one_setting_serves_every_axis) {
  mlx_array x = counting(MLX_FLOAT32, SHAPE(1, 5, 5, 1)), w = counting(MLX_FLOAT32, SHAPE(1, 2, 2, 1));
  EXPECT_SAME(OP(mlx_conv_general, x, w, INTS(2), INTS(1), INTS(1), INTS(3), INTS(1), 1, false),
              OP(mlx_conv2d, x, w, 2, 2, 1, 1, 3, 3, 1));
}

TEST(the_thread_count_does_not_change_the_bits) {
  Case c = with_defaults((Case){SHAPE(3, 20, 20, 40), SHAPE(40, 3, 3, 40), .low = {1, 1}, .high = {1, 1}});
  Arrays inputs = ARRAYS(random_array(MLX_FLOAT32, c.x, -1, 1), random_array(MLX_FLOAT32, c.w, -1, 1));
  mlx_array results[2][3];
  for (int i = 0; i < 2; i++) {
    OK(braze_set_threads(1 + 4 * i));
    Derived got = vjp(closure_with(convolve, &c), inputs, ARRAYS(inputs.at[0]));
    results[i][0] = evaluated(got.values.at[0]);
    for (int k = 0; k < 2; k++) results[i][k + 1] = evaluated(got.derivatives.at[k]);
  }
  for (int k = 0; k < 3; k++) EXPECT_SAME(results[1][k], results[0][k]);
}

TEST(memory_does_not_grow_with_the_taps) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(1, 128, 128, 4), -1, 1);
  mlx_array w = random_array(MLX_FLOAT32, SHAPE(4, 7, 7, 4), -1, 1);
  size_t before = active_memory(), peak = 0;
  OK(braze_set_threads(1));
  OK(mlx_reset_peak_memory());
  evaluated(OP(mlx_conv2d, x, w, 1, 1, 3, 3, 1, 1, 1));
  OK(mlx_get_peak_memory(&peak));
  CHECK_RANGE(peak - before, mlx_array_nbytes(x), 2 * mlx_array_nbytes(x));
}

/* ---- Errors ---- */

TEST(bad_arguments_are_named) {
  mlx_array out = NO_ARRAY, x = counting(MLX_FLOAT32, SHAPE(1, 5, 4)), w = counting(MLX_FLOAT32, SHAPE(3, 2, 4));
  FAILS("conv1d|floating-point|int32",
        mlx_conv1d(&out, counting(MLX_INT32, SHAPE(1, 5, 4)), w, 1, 0, 1, 1, test_stream));
  FAILS("conv1d|complex64", mlx_conv1d(&out, counting(MLX_COMPLEX64, SHAPE(1, 5, 4)), w, 1, 0, 1, 1, test_stream));
  FAILS("spatial axes|(2)", mlx_conv1d(&out, F32("[1, 2]"), w, 1, 0, 1, 1, test_stream));
  FAILS("as many axes|(2)", mlx_conv1d(&out, x, F32("[1, 2]"), 1, 0, 1, 1, test_stream));
  FAILS("non-empty", mlx_conv1d(&out, x, NO_ARRAY, 1, 0, 1, 1, test_stream));
  FAILS("stride|got 0", mlx_conv1d(&out, x, w, 0, 0, 1, 1, test_stream));
  FAILS("stride|got -1", mlx_conv_transpose1d(&out, x, w, -1, 0, 1, 0, 1, test_stream));
  FAILS("kernel dilation|got -2", mlx_conv1d(&out, x, w, 1, 0, -2, 1, test_stream));
  FAILS("groups|got 0", mlx_conv1d(&out, x, w, 1, 0, 1, 0, test_stream));
  FAILS("4 channels|2 groups", mlx_conv1d(&out, x, w, 1, 0, 1, 2, test_stream));
  FAILS("3 output channels|2 groups",
        mlx_conv1d(&out, x, counting(MLX_FLOAT32, SHAPE(3, 2, 2)), 1, 0, 1, 2, test_stream));
  FAILS("span 6|only 5", mlx_conv1d(&out, x, w, 1, 0, 5, 1, test_stream));
  FAILS("too long", mlx_conv1d(&out, x, w, 1, INT_MAX, 1, 1, test_stream));
  FAILS("padding|too large", mlx_conv_transpose1d(&out, x, w, 1, INT_MIN, 1, 0, 1, test_stream));
  FAILS("stride (1,2)|1 spatial", mlx_conv2d(&out, x, w, 1, 2, 0, 0, 1, 1, 1, test_stream));
  FAILS("input dilation|got 0",
        mlx_conv_general(&out, x, w, NO_INTS, NO_INTS, NO_INTS, NO_INTS, INTS(0), 1, false, test_stream));
  CHECK(!out.ctx);
}

TEST(weights_too_many_to_pack_fail_at_evaluation) {
  mlx_array huge = OP(mlx_broadcast_to, F32("1"), INTS(1, 1 << 27, 1 << 27, 1));
  FAILS("out of memory", mlx_array_eval(OP(mlx_conv2d, huge, huge, 1, 1, 0, 0, 1, 1, 1)));
}

/* ---- Transforms ---- */

static mlx_array weights_gradient(const mlx_array *x, int groups) {
  Case c = with_defaults((Case){shape_of(x[0]), .stride = {2}, .low = {1}, .groups = groups});
  mlx_array w = OP(mlx_zeros, INTS(4, 3, 4 / groups), mlx_array_dtype(x[0]));
  return vjp(closure_with(convolve, &c), ARRAYS(x[0], w), ARRAYS(x[1])).derivatives.at[1];
}

USE(conv1d, OP(mlx_conv1d, x[0], x[1], 2, 1, 1, 1), ANY(2, 5, 3), ANY(2, 3, 3))
USE(conv1d_to_few_features, OP(mlx_conv1d, x[0], x[1], 2, 0, 1, 1), ANY(1, 3, 9), ANY(1, 2, 9))
USE(conv2d_in_groups, OP(mlx_conv2d, x[0], x[1], 1, 2, 1, 1, 1, 1, 2), ANY(1, 2, 3, 4), ANY(4, 2, 1, 2))
USE(conv_transpose1d, OP(mlx_conv_transpose1d, x[0], x[1], 2, 1, 1, 1, 3), ANY(2, 2, 3), ANY(3, 3, 1))
USE(conv_weights_gradient, weights_gradient(x, 1), ANY(1, 6, 4), ANY(1, 3, 4))
USE(conv_weights_gradient_in_groups, weights_gradient(x, 2), ANY(1, 6, 4), ANY(1, 3, 4))
