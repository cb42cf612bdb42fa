/* det and its derivatives, at singular matrices too. */
#include "support/exported.h"
#include "support/matrices.h"

#define SAMPLE TEST_DATA "determinant.mlxfn"
#define SINGULAR "[[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 2], [0, 0, 0, 0]]"

USE(det, OP(mlx_linalg_det, x[0]), WITHIN(-1, 1, 2, 4, 4))
USE(small_det, OP(mlx_linalg_det, x[0]), WITHIN(-1, 1, 2, 3, 3))

FORMULA(det, OP(mlx_linalg_det, x[0]))

TEST(determinants_of_every_size_and_dtype) {
  EXPECT_F32(OP(mlx_linalg_det, counting(MLX_FLOAT32, SHAPE(0, 0))), "1");
  EXPECT_F32(OP(mlx_linalg_det, I32("[[[3]], [[-2]]]")), "[3, -2]");
  EXPECT_F32(OP(mlx_linalg_det, I32("[[1, 2, 3], [4, 5, 6], [7, 8, 10]]")), "-3");
  EXPECT_F32(OP(mlx_linalg_det, F32("[[0, 2, 0, 0], [3, 0, 0, 0], [0, 0, 5, 1], [0, 0, 0, 7]]")), "-210");
  EXPECT(OP(mlx_linalg_det, C64("[[0, 3+4j], [1, 7]]")), MLX_COMPLEX64, "-3-4j");
  EXPECT(OP(mlx_linalg_det, OP(mlx_identity, 5, MLX_BFLOAT16)), MLX_BFLOAT16, "1");
  EXPECT(PAIR(mlx_linalg_slogdet, OP(mlx_identity, 5, MLX_FLOAT16)).at[1], MLX_FLOAT16, "0");
  mlx_array out = NO_ARRAY;
  FAILS("[det]|square|(2,3)", mlx_linalg_det(&out, counting(MLX_FLOAT32, SHAPE(2, 3)), test_stream));
}

TEST(a_determinant_that_fits_does_not_overflow_on_the_way) {
  EXPECT_F32(OP(mlx_linalg_det, OP(mlx_diag, F32("[0x1p-100, 0x1p100, 0x1p100]"), 0)), "0x1p100");
  EXPECT_F32(OP(mlx_linalg_det, OP(mlx_diag, F32("[0x1p100, 0x1p100, 0x1p-100, 0x1p-100]"), 0)), "1");
}

/* The determinant, its gradient, and the gradient of the sum of that. */
static mlx_array with_derivatives(const mlx_array *x) {
  mlx_closure slope = gradient(closure(det));
  mlx_array value = OP(mlx_broadcast_to, det(x), INTS(4, 4));
  return OP(mlx_stack, VECTOR(value, CALL(slope, x[0]), CALL(gradient(slope), x[0])));
}

CHILD(write_determinant) {
  OK(mlx_export_function("determinant.mlxfn", closure(with_derivatives), VECTOR(F32(SINGULAR)), false));
}

TEST(the_derivatives_at_a_singular_matrix_are_exact_and_their_sample_still_opens) {
  mlx_closure f = closure(with_derivatives), forms[] = {f, compiled(f), shapeless(f), imported(SAMPLE)};
  FOR_EACH(form, forms)
    EXPECT_NEAR(CALL(*form, F32(SINGULAR)), MLX_FLOAT32,
                "[[[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],"
                " [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [-2, 0, 0, 0]],"
                " [[2, -2, 0, 0], [0, 2, -2, 0], [0, 0, 1, -1], [-2, 0, 1, 1]]]",
                1e-6);
}
