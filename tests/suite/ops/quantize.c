/* Quantization against the formats' definitions. */
#include "support/quantized.h"

TEST(codes_decode_to_near_what_was_quantized) {
  FOR_EACH(f, formats)
    FOR_EACH(dtype, single_and_half) {
      describe("%s %d %d %s", f->mode, f->bits, f->group, dtypes[*dtype].name);
      Host x = host_random(*dtype, SHAPE(2, 2, 256), -1, 1);
      Arrays w = quantized(array_in_layout(x, TRANSPOSED), f);
      Host values = decoded(w, f);
      double step = w.count == 3 ? 2.0 / ((1 << f->bits) - 1) : 0.25;
      EXPECT_CLOSE(array_of(values), OP(mlx_astype, array_of(x), MLX_FLOAT64), step + 3 * epsilon_of(*dtype));
      values.dtype = *dtype;
      EXPECT_HOST(OP(mlx_dequantize, STORED(w), FORMAT(f), NO_ARRAY, AS(*dtype)), values,
                  w.count == 3 ? 2 * epsilon_of(*dtype) : 0);
    }
}

static mlx_array padded_row(const char *start, int length) {
  Host row = host_zeros(MLX_FLOAT32, SHAPE(1, length)), given = host_parse(MLX_FLOAT32, start);
  memcpy(row.at, given.at, given.size * sizeof *row.at);
  return array_of(row);
}

TEST(the_affine_bias_is_the_end_further_from_zero) {
  Arrays w = quantized(padded_row("[12, -3, 4.5, 5.5]", 32), &(Format){"affine", 4, 32});
  EXPECT(w.at[0], MLX_UINT32, "[[3435948272, 3435973836, 3435973836, 3435973836]]"); /* 0xcccc68f0: ties go to even. */
  EXPECT_F32(w.at[1], "[[-1]]");
  EXPECT_F32(w.at[2], "[[12]]");
  w = quantized(padded_row("[-2, 1]", 32), &(Format){"affine", 2, 32});
  EXPECT_F32(w.at[1], "[[1]]");
  EXPECT_F32(w.at[2], "[[-2]]");
}

TEST(four_bit_floats_break_ties_to_even) {
  const Format f = {"nvfp4", 4, 16};
  Arrays w = quantized(padded_row("[6, 0.75, 3.5, -0.1, -5, -5.1, 0.25, 1.3]", 16), &f);
  EXPECT(w.at[1], MLX_UINT8, "[[56]]");
  mlx_array values = OP(mlx_dequantize, STORED(w), USUAL, USUAL, "nvfp4", NO_ARRAY, OWN_DTYPE);
  EXPECT_SAME(values, OP(mlx_astype, padded_row("[6, 1, 4, -0.0, -4, -6, 0, 1.5]", 16), MLX_BFLOAT16));
  w = quantized(padded_row("[0]", 16), &f);
  EXPECT(w.at[0], MLX_UINT32, "[[0, 0]]");
  EXPECT(w.at[1], MLX_UINT8, "[[0]]");
}

TEST(a_power_of_two_scale_is_rounded_up) {
  mlx_array x = padded_row("[6.5, 1.5, 7, -0.2]", 32), ones = OP(mlx_ones_like, x);
  Arrays w = OPS(mlx_quantize, x, USUAL, USUAL, "mxfp4", NO_ARRAY);
  EXPECT(w.at[1], MLX_UINT8, "[[128]]");
  EXPECT(w.at[0], MLX_UINT32, "[[34341, 0, 0, 0]]"); /* 0x8625 */
  EXPECT_F32(OP(mlx_qqmm, x, ones, NO_ARRAY, USUAL, USUAL, "mxfp4", NO_ARRAY, NO_ARRAY), "[[16]]");
}

TEST(a_group_too_small_for_a_float16_scale_keeps_its_signs) {
  mlx_array x = OP(mlx_astype, padded_row("[1e-7, -1e-7]", 32), MLX_FLOAT16);
  EXPECT(OPS(mlx_quantize, x, USUAL, USUAL, "mxfp4", NO_ARRAY).at[0], MLX_UINT32, "[[128, 0, 0, 0]]");
  EXPECT(OPS(mlx_quantize, x, USUAL, USUAL, "mxfp8", NO_ARRAY).at[0], MLX_UINT32, "[[32768, 0, 0, 0, 0, 0, 0, 0]]");
}

TEST(a_global_scale_keeps_tiny_values) {
  mlx_array x = padded_row("[6e-6, -3e-6, 1e-6]", 16), scale = F32("6e-6");
  Arrays w = OPS(mlx_quantize, x, USUAL, USUAL, "nvfp4", scale);
  EXPECT(w.at[1], MLX_UINT8, "[[126]]");
  EXPECT_CLOSE(times(OP(mlx_dequantize, STORED(w), USUAL, USUAL, "nvfp4", scale, OWN_DTYPE), 1e6), times(x, 1e6), 1e-6);
}

TEST(every_fp8_code_and_every_tie) {
  Host values = host_zeros(MLX_FLOAT32, SHAPE(256)), ties = host_zeros(MLX_FLOAT32, SHAPE(126)),
       even = host_zeros(MLX_UINT8, SHAPE(126));
  for (unsigned code = 0; code < 256; code++) values.at[code] = code % 128 == 127 ? NAN : minifloat(code, 8);
  for (unsigned code = 0; code < 126; code++) {
    ties.at[code] = (values.at[code] + values.at[code + 1]) / 2;
    even.at[code] = code + code % 2;
  }
  FOR_EACH_ISA {
    EXPECT_HOST(OP(mlx_from_fp8, counting(MLX_UINT8, SHAPE(256)), MLX_FLOAT32), values, 0);
    EXPECT_HOST(OP(mlx_to_fp8, array_of(ties)), even, 0);
    EXPECT(OP(mlx_to_fp8, F32("[448, 500, inf, -inf, nan, -0.0, -1]")), MLX_UINT8,
           "[126, 126, 126, 254, 127, 128, 184]");
  }
}

TEST(bad_formats_shapes_and_indices_are_named) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(2, 64), -1, 1), out = NO_ARRAY;
  mlx_vector_array list = {0};
  Arrays w = OPS(mlx_quantize, x, USUAL, USUAL, "affine", NO_ARRAY);
  FAILS("quantize|'int4'", mlx_quantize(&list, x, USUAL, USUAL, "int4", NO_ARRAY, test_stream));
  FAILS("mode", mlx_quantize(&list, x, USUAL, USUAL, NULL, NO_ARRAY, test_stream));
  FAILS("bits|7", mlx_quantize(&list, x, USUAL, SOME(7), "affine", NO_ARRAY, test_stream));
  FAILS("group size|0", mlx_quantize(&list, x, SOME(0), USUAL, "mxfp4", NO_ARRAY, test_stream));
  FAILS("128|(2,64)", mlx_quantize(&list, x, SOME(128), USUAL, "affine", NO_ARRAY, test_stream));
  FAILS("only nvfp4", mlx_quantize(&list, x, USUAL, USUAL, "affine", F32("1"), test_stream));
  FAILS("needs biases",
        mlx_dequantize(&out, w.at[0], w.at[1], NO_ARRAY, USUAL, USUAL, "affine", NO_ARRAY, OWN_DTYPE, test_stream));
  FAILS("(2,8)|(2,1)|8 bits", mlx_quantized_matmul(&out, x, STORED(w), true, USUAL, SOME(8), "affine", test_stream));
  FAILS("inner extents", mlx_quantized_matmul(&out, x, STORED(w), false, USUAL, USUAL, "affine", test_stream));
  FAILS("integers|float32",
        mlx_gather_qmm(&out, x, STORED(w), NO_ARRAY, F32("0"), true, USUAL, USUAL, "affine", false, test_stream));
  FAILS("index 1 is out of range",
        mlx_array_eval(OP(mlx_gather_qmm, x, STORED(w), NO_ARRAY, I32("[0, 1]"), true, USUAL, USUAL, "affine", false)));
  FAILS("uint8|float32", mlx_from_fp8(&out, x, MLX_FLOAT32, test_stream));
}

/* ---- For the transforms ---- */

USE(dequantize, OP(mlx_dequantize, x[0], x[1], x[2], TWO_BITS, NO_ARRAY, OWN_DTYPE), WORDS(2, 4), ANY(2, 2), ANY(2, 2))
USE(quantize, OPS(mlx_quantize, OP(mlx_astype, x[0], MLX_FLOAT32), TWO_BITS, NO_ARRAY).at[0], WHOLE(-99, 99, 2, 32))
USE(fp8, OP(mlx_from_fp8, OP(mlx_to_fp8, SINGLE(x[0])), MLX_FLOAT64), WHOLE(-99, 99, 2, 3))
