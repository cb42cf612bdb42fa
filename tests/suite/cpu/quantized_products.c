/* The products that read quantized or gathered matrices, against float64 matmul. */
#include "braze/layers.h"
#include "support/quantized.h"

#include <sys/mman.h>
#include <unistd.h>

static Host product(mlx_array x, mlx_array values, bool transpose) {
  Host want =
      host_of(OP(mlx_matmul, OP(mlx_astype, x, MLX_FLOAT64), transpose ? OP(mlx_swapaxes, values, -1, -2) : values));
  want.dtype = mlx_array_dtype(x);
  return want;
}

static double tolerance_for(mlx_dtype dtype) { return dtype == MLX_FLOAT32 ? 3e-5 : epsilon_of(dtype); }

static void check_quantized_products(const Format *f, mlx_dtype dtype, Shape shape) {
  size_t mark = pool_mark();
  Arrays w = quantized(random_array(dtype, shape, -1, 1), f);
  mlx_array values = array_of(decoded(w, f));
  const int rows[] = {1, 3, 19};
  FOR_EACH(m, rows)
    for (int transpose = 0; transpose < 2; transpose++) {
      describe("%s %d %d %s: %d rows by %s, %d", f->mode, f->bits, f->group, dtypes[dtype].name, *m, shape_text(shape),
               transpose);
      mlx_array x = random_array(dtype, SHAPE(*m, shape.dim[transpose]), -1, 1);
      Host want = product(x, values, transpose);
      FOR_EACH_ISA
        EXPECT_HOST(OP(mlx_quantized_matmul, x, STORED(w), transpose, FORMAT(f)), want, tolerance_for(dtype));
    }
  pool_release(mark);
}

TEST(every_format_at_one_row_a_few_and_many) {
  FOR_EACH(f, formats) {
    check_quantized_products(f, MLX_FLOAT32, SHAPE(37, 640));
    check_quantized_products(f, MLX_BFLOAT16, SHAPE(50, 3 * f->group));
    check_quantized_products(f, MLX_FLOAT16, SHAPE(5, 128));
    check_quantized_products(f, MLX_BFLOAT16, SHAPE(9, 20 * f->group)); /* More groups than a vector holds. */
  }
}

/* Rows that end in half a chunk, and that take several passes with many vectors. */
TEST(bfloat16_meets_codes_at_every_length_of_row) {
  const int runs[] = {1, 3, 9, 17};
  FOR_EACH(f, formats)
    FOR_EACH(n, runs)
      if (f->bits == 4 || f->bits == 8)
        check_quantized_products(f, MLX_BFLOAT16, SHAPE(19, *n * (f->group > 64 ? 128 : 64)));
}

TEST(large_products_do_not_depend_on_the_threads) {
  const Format f = {"affine", 4, 64};
  Arrays w = quantized(random_array(MLX_FLOAT32, SHAPE(200, 1088), -1, 1), &f);
  mlx_array values = array_of(decoded(w, &f));
  const int rows[] = {2, 270};
  FOR_EACH(m, rows)
    for (int transpose = 0; transpose < 2; transpose++) {
      mlx_array x = random_array(MLX_FLOAT32, SHAPE(*m, transpose ? 1088 : 200), -1, 1), results[2];
      for (int i = 0; i < 2; i++) {
        OK(braze_set_threads(1 + 2 * i));
        results[i] = evaluated(OP(mlx_quantized_matmul, x, STORED(w), transpose, FORMAT(&f)));
      }
      EXPECT_SAME(results[0], results[1]);
      EXPECT_HOST(results[0], product(x, values, transpose), 1e-4);
    }
}

TEST(half_activations_keep_their_small_items_beside_large_ones) {
  const Format f = {"affine", 4, 64};
  Arrays w =
      quantized(OP(mlx_astype, OP(mlx_remainder, counting(MLX_INT32, SHAPE(5, 128)), I32("16")), MLX_BFLOAT16), &f);
  const double sizes[] = {1, 255.0 / 128, 0x1p100, 0x1p-90};
  FOR_EACH_ISA
    FOR_EACH(size, sizes) {
      Host x = host_zeros(MLX_BFLOAT16, SHAPE(1, 128));
      x.at[1] = *size; /* With weights of 1, these two cancel, and leave the third. */
      x.at[17] = -*size;
      x.at[33] = *size * 0x1p-13;
      Host got = host_of(OP(mlx_quantized_matmul, array_of(x), STORED(w), true, FORMAT(&f)));
      CHECK_RANGE(creall(got.at[4] / x.at[33]), 0.99, 1.01);
      x.at[70] = NAN;
      CHECK(isnan(item_of(OP(mlx_min, OP(mlx_quantized_matmul, array_of(x), STORED(w), true, FORMAT(&f)), false))));
    }
}

/* Codes and biases nearly cancel, so an item must be lost to both or to neither. */
TEST(subnormal_activations_give_nothing_larger_than_their_product) {
  const Format f = {"affine", 4, 64};
  Arrays w = quantized(random_array(MLX_BFLOAT16, SHAPE(8, 128), -1, 1), &f);
  for (int rows = 1; rows < 10; rows += 8) {
    mlx_array x = random_array(MLX_BFLOAT16, SHAPE(rows, 128), 5e-39, 1e-38);
    mlx_array got = OP(mlx_astype, OP(mlx_quantized_matmul, x, STORED(w), true, FORMAT(&f)), MLX_FLOAT64);
    CHECK_RANGE(item_of(OP(mlx_max, OP(mlx_abs, got), false)), 0, 3e-37);
  }
}

/* Each group is whole multiples of a unit, and reaches 127 of them, so rounding to 8 bits loses nothing. */
static mlx_array whole_bytes(int rows, int depth, int group) {
  Host x = host_random(MLX_INT8, SHAPE(rows, depth), -127, 128);
  for (size_t i = 0; i < x.size; i++) x.at[i] = (i % (size_t)group ? x.at[i] : -127) / (256 << i / (size_t)group % 3);
  x.dtype = MLX_FLOAT32;
  return array_of(x);
}

TEST(activations_are_rounded_to_eight_bits_only_on_request) {
  const int rows[] = {1, 3, 35};
  FOR_EACH(f, formats)
    FOR_EACH(m, rows) {
      size_t mark = pool_mark();
      describe("%s %d %d: %d rows", f->mode, f->bits, f->group, *m);
      Arrays w = quantized(random_array(MLX_FLOAT32, SHAPE(53, 1152), -1, 1), f);
      mlx_array values = array_of(decoded(w, f)), whole = whole_bytes(*m, 1152, f->group);
      mlx_array any = random_array(MLX_FLOAT32, SHAPE(*m, 1152), -0.1, 0.1);
      OK(braze_set_activations("int8"));
      Host of_whole = product(whole, values, true), of_any = product(any, values, true);
      FOR_EACH_ISA {
        EXPECT_HOST(OP(mlx_quantized_matmul, whole, STORED(w), true, FORMAT(f)), of_whole, 3e-5);
        EXPECT_HOST(OP(mlx_quantized_matmul, any, STORED(w), true, FORMAT(f)), of_any, 0.03);
      }
      OK(braze_set_activations("exact"));
      EXPECT_HOST(OP(mlx_quantized_matmul, any, STORED(w), true, FORMAT(f)), of_any, 3e-5);
      pool_release(mark);
    }
  const char *name = "";
  FAILS("exact|int8|int4", braze_set_activations("int4"));
  OK(braze_get_activations(&name));
  CHECK_TEXT(name, "exact");
}

TEST(batches_broadcast_in_any_layout) {
  const Format f = {"affine", 8, 32};
  Arrays w = quantized(random_array(MLX_FLOAT32, SHAPE(3, 5, 64), -1, 1), &f), moved = w;
  FOR_EACH_LAYOUT(layout) {
    for (int k = 0; k < 3; k++) moved.at[k] = array_in_layout(host_of(w.at[k]), layout);
    mlx_array x = array_in_layout(host_random(MLX_FLOAT32, SHAPE(2, 1, 6, 64), -1, 1), layout);
    EXPECT_HOST(OP(mlx_quantized_matmul, x, STORED(moved), true, FORMAT(&f)),
                product(x, array_of(decoded(w, &f)), true), 1e-5);
  }
  w = quantized(random_array(MLX_FLOAT64, SHAPE(5, 64), -1, 1), &f);
  mlx_array vector = random_array(MLX_FLOAT64, SHAPE(64), -1, 1);
  EXPECT_HOST(OP(mlx_quantized_matmul, vector, STORED(w), true, FORMAT(&f)),
              product(vector, array_of(decoded(w, &f)), true), 1e-13);
}

TEST(gathered_products_choose_their_matrices) {
  const Format f = {"mxfp4", 4, 32};
  mlx_array left = random_array(MLX_UINT32, SHAPE(30, 1), 0, 4), right = random_array(MLX_INT32, SHAPE(30, 2), 0, 3);
  FOR_EACH(dtype, single_and_half) {
    mlx_array x = random_array(*dtype, SHAPE(4, 1, 64), -1, 1), plain = random_array(*dtype, SHAPE(3, 64, 9), -1, 1);
    Arrays w = quantized(OP(mlx_swapaxes, plain, 1, 2), &f);
    mlx_array rows = OP(mlx_take_axis, x, left, 0);
    EXPECT_HOST(OP(mlx_gather_mm, x, plain, left, right, false),
                product(rows, OP(mlx_take_axis, plain, right, 0), false), tolerance_for(*dtype));
    Host want = product(rows, OP(mlx_take_axis, array_of(decoded(w, &f)), right, 0), true);
    EXPECT_HOST(OP(mlx_gather_qmm, x, STORED(w), left, right, true, FORMAT(&f), false), want, tolerance_for(*dtype));
    EXPECT_HOST(OP(mlx_gather_qmm, rows, STORED(w), NO_ARRAY, right, true, FORMAT(&f), true), want,
                tolerance_for(*dtype));
  }
}

FORMULA(gathered, OP(mlx_gather_mm, x[0], x[1], NO_ARRAY, x[2], false))

TEST(a_negative_index_counts_from_the_last_matrix) {
  FOR_EACH(dtype, real_dtypes) {
    mlx_array x = ARRAY(*dtype, "[[1]]"), w = ARRAY(*dtype, "[[[1]], [[2]], [[3]]]"),
              both = OP(mlx_stack, VECTOR(w, OP(mlx_negative, w)));
    EXPECT(OP(mlx_gather_mm, x, w, I32("-1"), I32("[-1, -3]"), false), *dtype, "[[[3]], [[1]]]");
    FAILS("index -4 is out of range", mlx_array_eval(OP(mlx_gather_mm, x, w, NO_ARRAY, I32("-4"), false)));
    const int axes[] = {-1, 0, 0};
    EXPECT(vmap(closure(gathered), ARRAYS(x, both, I32("[-1, -3]")), axes, 0).at[0], *dtype, "[[[3]], [[-1]]]");
    FAILS("out of range", mlx_array_eval(vmap(closure(gathered), ARRAYS(x, both, I32("[0, -4]")), axes, 0).at[0]));
  }
}

enum { FENCED_BYTES = 1 << 20 };
static void unmap(void *pages) { munmap(pages, 2 * (size_t)FENCED_BYTES); }

/* A copy that ends where unreadable memory starts. */
static mlx_array fenced(mlx_array x) {
  char *pages = mmap(NULL, 2 * (size_t)FENCED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages, FENCED_BYTES, PROT_READ | PROT_WRITE) == 0);
  size_t bytes = mlx_array_nbytes(x);
  void *data = memcpy(pages + FENCED_BYTES - bytes, mlx_array_data_uint8(evaluated(x)), bytes);
  return OWN(mlx_array_new_data_managed_payload(data, mlx_array_shape(x), (int)mlx_array_ndim(x), mlx_array_dtype(x),
                                                pages, unmap));
}

static void check_fenced_products(const Format *f, mlx_dtype dtype, int columns, int depth) {
  size_t mark = pool_mark();
  describe("%s %d %d in %s: %d by %d", f->mode, f->bits, f->group, dtypes[dtype].name, columns, depth);
  Arrays w = quantized(random_array(dtype, SHAPE(columns, depth), -1, 1), f), copy = w;
  for (size_t k = 0; k < (size_t)w.count; k++) copy.at[k] = fenced(w.at[k]);
  for (int rows = 1; rows < 10; rows += 8)
    for (int transpose = 0; transpose < 2; transpose++) {
      mlx_array x = random_array(dtype, SHAPE(rows, transpose ? depth : columns), -1, 1);
      EXPECT_SAME(OP(mlx_quantized_matmul, fenced(x), STORED(copy), transpose, FORMAT(f)),
                  OP(mlx_quantized_matmul, x, STORED(w), transpose, FORMAT(f)));
    }
  pool_release(mark);
}

TEST(products_read_nothing_past_their_arrays) {
  const char *const activations[] = {"int8", "exact"};
  FOR_EACH(name, activations) {
    OK(braze_set_activations(*name));
    FOR_EACH_ISA
      FOR_EACH(f, formats)
        FOR_EACH(dtype, single_and_half) {
          check_fenced_products(f, *dtype, 4, f->group < 32 ? 32 : f->group);
          check_fenced_products(f, *dtype, 7, 384);
          check_fenced_products(f, *dtype, 16, f->group > 64 ? 128 : 192);
        }
  }
}

TEST(qqmm_rounds_both_factors) {
  const Format f = {"nvfp4", 4, 16};
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(3, 64), -1, 1), plain = random_array(MLX_FLOAT32, SHAPE(5, 64), -1, 1);
  Arrays w = quantized(plain, &f);
  Host want =
      product(OP(mlx_astype, array_of(decoded(quantized(x, &f), &f)), MLX_FLOAT32), array_of(decoded(w, &f)), true);
  EXPECT_HOST(OP(mlx_qqmm, x, w.at[0], w.at[1], FORMAT(&f), NO_ARRAY, NO_ARRAY), want, 1e-5);
  EXPECT_HOST(OP(mlx_qqmm, x, plain, NO_ARRAY, FORMAT(&f), NO_ARRAY, NO_ARRAY), want, 1e-5);
}

static mlx_array matrix_at(mlx_array batch, int index) { return OP(mlx_take_axis, batch, scalar(MLX_INT32, index), 0); }

TEST(each_gathered_matrix_has_its_own_global_scale) {
  const Format f = {"nvfp4", 4, 16};
  /* The largest codes and scales, whose product is beyond float16 until the global scale meets it. */
  Arrays w = quantized(random_array(MLX_FLOAT32, SHAPE(3, 5, 64), 2000, 2688), &f);
  mlx_array values = array_of(decoded(w, &f)), chosen = I32("[2, 0, -2, 2]");
  FOR_EACH(dtype, single_and_half) {
    mlx_array x = random_array(*dtype, SHAPE(2, 64), 0.5, 1), global[] = {F32("[1, 2, 0.25]"), F32("3")};
    FOR_EACH(scale, global) {
      mlx_array scaled = times(MUL(values, OP(mlx_reshape, *scale, INTS(-1, 1, 1))), 1.0 / 2688);
      mlx_array want = OP(mlx_astype, OP(mlx_matmul, x, OP(mlx_swapaxes, scaled, -1, -2)), *dtype);
      double tolerance = 1e-6 + epsilon_of(*dtype);
      EXPECT_CLOSE(OP(braze_gather_qmm, x, STORED(w), NO_ARRAY, NO_ARRAY, true, FORMAT(&f), *scale, false), want,
                   tolerance);
      want = OP(mlx_take_axis, want, chosen, 0);
      EXPECT_CLOSE(OP(braze_gather_qmm, x, STORED(w), NO_ARRAY, chosen, true, FORMAT(&f), *scale, false), want,
                   tolerance);
      EXPECT_CLOSE(OP(braze_gather_qmm, matrix_at(x, 1), STORED(w), NO_ARRAY, chosen, true, FORMAT(&f), *scale, false),
                   matrix_at(OP(mlx_swapaxes, want, 0, 1), 1), tolerance);
    }
  }
  mlx_array out = NO_ARRAY;
  FAILS("global scale|(3)|(2)", braze_gather_qmm(&out, counting(MLX_FLOAT32, SHAPE(1, 64)), STORED(w), NO_ARRAY, chosen,
                                                 true, FORMAT(&f), F32("[1, 2]"), false, test_stream));
}

TEST(gather_qqmm_is_qqmm_of_the_chosen_matrices) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(2, 3, 64), -1, 1),
            plain = random_array(MLX_FLOAT32, SHAPE(3, 5, 64), -1, 1);
  const struct {
    const char *mode;
    mlx_array scale;
  } kinds[] = {{"mxfp4", NO_ARRAY}, {"mxfp8", NO_ARRAY}, {"nvfp4", NO_ARRAY}, {"nvfp4", F32("1.5")}};
  FOR_EACH(k, kinds) {
    describe("%s", k->mode);
    Arrays w = OPS(mlx_quantize, plain, USUAL, USUAL, k->mode, k->scale);
    mlx_array want =
        OP(mlx_qqmm, matrix_at(x, 1), matrix_at(plain, 2), NO_ARRAY, USUAL, USUAL, k->mode, k->scale, k->scale);
    for (int packed = 0; packed < 2; packed++) {
      mlx_array got = OP(mlx_gather_qqmm, x, packed ? w.at[0] : plain, packed ? w.at[1] : NO_ARRAY, I32("[0, 1]"),
                         I32("[0, 2]"), USUAL, USUAL, k->mode, k->scale, k->scale, false);
      EXPECT_CLOSE(matrix_at(got, 1), want, 1e-5);
    }
  }
}

/* ---- For the transforms ---- */

#define DOUBLE(x) OP(mlx_astype, x, MLX_FLOAT64)
#define SMALL(...) WITHIN(-0.1, 0.1, __VA_ARGS__)

SINGLE_USE(quantized_matmul,
           DOUBLE(OP(mlx_quantized_matmul, SINGLE(x[0]), x[1], SINGLE(x[2]), SINGLE(x[3]), true, TWO_BITS)),
           SMALL(2, 1, 64), WORDS(3, 4), SMALL(3, 2), SMALL(3, 2))
SINGLE_USE(gather_qmm,
           DOUBLE(OP(mlx_gather_qmm, needing(x[4], SINGLE(x[0])), x[1], SINGLE(x[2]), SINGLE(x[3]), NO_ARRAY, x[4],
                     false, TWO_BITS, false)),
           SMALL(2, 1, 3), WORDS(2, 3, 2), SMALL(2, 3, 1), SMALL(2, 3, 1), WHOLE(0, 2, 3, 2))

static mlx_array with_global_scales(const mlx_array *x) {
  mlx_array scales = OP(mlx_astype, I32("[[80], [90]]"), MLX_UINT8), global = SINGLE(x[3]);
  return OP(braze_gather_qmm, needing(x[2], needing(global, SINGLE(x[0]))), x[1], OP(mlx_tile, scales, INTS(3, 1, 1)),
            NO_ARRAY, NO_ARRAY, x[2], true, USUAL, USUAL, "nvfp4", global, false);
}

SINGLE_USE(gather_qmm_with_global_scales, DOUBLE(with_global_scales(x)), ANY(1, 16), WORDS(3, 2, 2), WHOLE(0, 3, 2),
           POSITIVE(3))
USE(gather_qqmm,
    OP(mlx_gather_qqmm, needing(x[2], SINGLE(x[0])), SINGLE(x[1]), NO_ARRAY, NO_ARRAY, x[2], USUAL, USUAL, "mxfp4",
       NO_ARRAY, NO_ARRAY, false),
    WHOLE(-9, 9, 1, 32), WHOLE(-9, 9, 3, 2, 32), WHOLE(0, 3, 2))
SINGLE_USE(gather_mm,
           DOUBLE(OP(mlx_gather_mm, needing(x[2], needing(x[3], SINGLE(x[0]))), SINGLE(x[1]), x[2], x[3], false)),
           WITHIN(-1, 1, 2, 2, 2, 3), WITHIN(-1, 1, 3, 3, 2), WHOLE(0, 4, 2), WHOLE(0, 3, 3, 1))
USE(gather_mm_in_float64, OP(mlx_gather_mm, needing(x[2], x[0]), x[1], NO_ARRAY, x[2], false), ANY(2, 2, 3),
    ANY(3, 3, 2), WHOLE(0, 3, 2))
