/* Linear algebra under the transforms, and where it has no derivative. */
#include "support/matrices.h"

/* ---- The catalogue ---- */

#define SMALL(...) WITHIN(-0.5, 0.5, __VA_ARGS__)
#define A dominant(x[0])
#define KEY_ONE GET(mlx_array, mlx_random_key, 1)

/* Every result in one vector. */
static mlx_array joined(Arrays results) {
  for (int i = 0; i < results.count; i++) results.at[i] = OP(mlx_flatten, results.at[i], 0, -1);
  return OP(mlx_concatenate_axis, vector_of(results), 0);
}

/* Rolling the rows makes elimination swap them. */
static mlx_array rolled(mlx_array a) { return OP(mlx_take_axis, a, I32("[1, 2, 0]"), -2); }
static mlx_array lu_of(mlx_array a) { return first(PAIR(mlx_linalg_lu_factor, a)); }
static mlx_array qr_of(mlx_array a) { return joined(PAIR(mlx_linalg_qr, a)); }

static mlx_array factors_of_lu(mlx_array a) {
  Arrays plu = OPS(mlx_linalg_lu, a);
  return joined(ARRAYS(plu.at[1], plu.at[2]));
}

/* What is free of the vectors' signs and phases. */
static mlx_array svd_of(mlx_array a) {
  Arrays usv = OPS(mlx_linalg_svd, a, true);
  int k = extent(usv.at[1], -1);
  mlx_array u = MUL(first_columns(usv.at[0], k), AS_ROW(OP(mlx_sqrt, usv.at[1])));
  return MATMUL(u, ADJOINT(first_columns(ADJOINT(usv.at[2]), k)));
}

static mlx_array eigh_of(mlx_array a, const char *triangle) {
  Arrays pair = PAIR(mlx_linalg_eigh, a, triangle);
  return MATMUL(MUL(pair.at[1], AS_ROW(OP(mlx_log, pair.at[0]))), ADJOINT(pair.at[1]));
}

static mlx_array complex_of(mlx_array re, mlx_array im) {
  return ADD(OP(mlx_astype, re, MLX_COMPLEX64), MUL(im, C64("1j")));
}

static mlx_array mixed(mlx_array z) {
  return OP(mlx_astype, times(ADD(OP(mlx_real, z), times(OP(mlx_imag, z), 2)), 0.1), MLX_FLOAT64);
}

static mlx_array complex_factors(mlx_array a) {
  Arrays determinant = PAIR(mlx_linalg_slogdet, a);
  return joined(ARRAYS(qr_of(a), lu_of(a), OP(mlx_linalg_cholesky, a, true), OP(mlx_linalg_cholesky_inv, a, false),
                       OP(mlx_linalg_solve, a, ADJOINT(OP(mlx_linalg_inv, a))), determinant.at[0], determinant.at[1]));
}

static mlx_array complex_spectra(mlx_array a) {
  mlx_array tall = first_columns(a, 2);
  return joined(ARRAYS(eigh_of(a, "U"), svd_of(tall), OP(mlx_linalg_pinv, tall), OP(mlx_linalg_eigvals, a)));
}

static mlx_array correlated(const mlx_array *x) {
  mlx_array key = KEY_ONE;
  return OP(mlx_astype, OP(mlx_random_multivariate_normal, needing(key, x[1]), A, INTS(3), MLX_FLOAT32, key),
            MLX_FLOAT64);
}

USE(inv, OP(mlx_linalg_inv, rolled(A)), SMALL(2, 3, 3))
USE(tri_inv, OP(mlx_linalg_tri_inv, A, true), SMALL(2, 2))
USE(cholesky, OP(mlx_linalg_cholesky, A, false), SMALL(2, 3, 3))
USE(cholesky_inv, OP(mlx_linalg_cholesky_inv, OP(mlx_linalg_cholesky, A, true), true), SMALL(2, 2))
USE(solve, OP(mlx_linalg_solve, rolled(A), x[1]), SMALL(3, 3), ANY(2, 3, 2))
USE(solve_triangular, OP(mlx_linalg_solve_triangular, A, x[1], false), SMALL(3, 2, 2), ANY(2))
USE(lu_tall, factors_of_lu(rolled(A)), SMALL(3, 2))
USE(lu_wide, lu_of(rolled(A)), SMALL(2, 3, 4))
USE(qr_tall, qr_of(A), SMALL(2, 4, 3))
USE(qr_wide, qr_of(A), SMALL(2, 3))
USE(slogdet, joined(PAIR(mlx_linalg_slogdet, rolled(A))), SMALL(2, 3, 3))
USE(eigh, joined(PAIR(mlx_linalg_eigh, A, "L")), SMALL(2, 3, 3))
USE(eigvalsh, OP(mlx_linalg_eigvalsh, A, "U"), SMALL(2, 2))
USE(svd_with_one_spare_vector, joined(OPS(mlx_linalg_svd, A, true)), SMALL(2, 4, 3))
USE(svd_wide, svd_of(A), SMALL(2, 5))
USE(pinv, OP(mlx_linalg_pinv, A), SMALL(2, 3))
USE(pinv_of_low_rank, OP(mlx_linalg_pinv, MATMUL(A, dominant(x[1]))), SMALL(4, 1), SMALL(1, 3))
USE(norm_l2, OP(mlx_linalg_norm_l2, x[0], INTS(0), false), ANY(2, 3))
USE(norm_of_order_3, OP(mlx_linalg_norm, x[0], 3, INTS(-1), true), ANY(2, 3))
USE(norm_of_columns, OP(mlx_linalg_norm, x[0], 1, NO_INTS, false), ANY(2, 3))
USE(spectral_norm, OP(mlx_linalg_norm, x[0], 2, INTS(2, 0), false), ANY(3, 2, 4))
USE(nuclear_norm, OP(mlx_linalg_norm_matrix, A, "nuc", NO_INTS, false), SMALL(2, 3))
USE(cross, OP(mlx_linalg_cross, x[0], x[1], -1), ANY(2, 3), ANY(2))
SINGLE_USE(eig, mixed(joined(PAIR(mlx_linalg_eig, complex_of(A, x[1])))), SMALL(3, 3), SMALL(3, 3))
SINGLE_USE(eigvals_in_pairs, mixed(OP(mlx_linalg_eigvals, ADD(x[0], F32("[[0, -3, 0], [3, 0, 0], [0, 0, 5]]")))),
           SMALL(3, 3))
SINGLE_USE(complex_factors, mixed(complex_factors(complex_of(A, x[1]))), SMALL(3, 3), SMALL(3, 3))
SINGLE_USE(complex_spectra, mixed(complex_spectra(complex_of(A, x[1]))), SMALL(3, 3), SMALL(3, 3))
SINGLE_USE(multivariate_normal, correlated(x), SMALL(2, 2), ANY(2))

/* ---- Awkward points ---- */

FORMULA(eigenvalues, first(PAIR(mlx_linalg_eigh, x[0], "L")))
FORMULA(any_eigenvalues, OP(mlx_real, OP(mlx_linalg_eigvals, x[0])))
FORMULA(eigenvectors, PAIR(mlx_linalg_eigh, x[0], "L").at[1])

/* The first column of the projection on the first eigenvector. */
static mlx_array first_eigenvector(const mlx_array *x) {
  mlx_array vector = first_columns(eigenvectors(x), 1);
  return first_columns(MATMUL(vector, ADJOINT(vector)), 1);
}

FORMULA(singular_values, OPS(mlx_linalg_svd, x[0], true).at[1])
FORMULA(left_vectors, first(OPS(mlx_linalg_svd, x[0], true)))
FORMULA(log_determinant, PAIR(mlx_linalg_slogdet, x[0]).at[1])
FORMULA(first_log_determinant, first_columns(log_determinant(x), 1))
FORMULA(orthogonal_factor, first(PAIR(mlx_linalg_qr, x[0])))
FORMULA(triangular_factors, lu_of(x[0]))
FORMULA(length, OP(mlx_linalg_norm_l2, x[0], NO_INTS, false))

/* Each multiplies the factors back together. At 0 the entry below the diagonal gives them all a cotangent of 0. */
static mlx_array lower_entry(mlx_array a) { return OP(mlx_tril, a, -1); }

static mlx_array eigh_product(const mlx_array *x) {
  Arrays wv = PAIR(mlx_linalg_eigh, x[0], "L");
  return lower_entry(MATMUL(MUL(wv.at[1], wv.at[0]), ADJOINT(wv.at[1])));
}

static mlx_array svd_product(const mlx_array *x) {
  Arrays usv = OPS(mlx_linalg_svd, x[0], true);
  return lower_entry(MATMUL(MUL(usv.at[0], usv.at[1]), usv.at[2]));
}

/* The same, with the values from elsewhere. */
static mlx_array spectral_product(mlx_array vectors, mlx_array values) {
  return lower_entry(MATMUL(MUL(vectors, values), ADJOINT(vectors)));
}

static mlx_array right_vectors(const mlx_array *x) { return ADJOINT(OPS(mlx_linalg_svd, x[0], true).at[2]); }
static mlx_array values_alone(const mlx_array *x) { return first(OPS(mlx_linalg_svd, x[0], false)); }

FORMULA(eigh_in_two_calls, spectral_product(eigenvectors(x), OP(mlx_linalg_eigvalsh, x[0], "L")))
FORMULA(eigh_sliced, spectral_product(first_columns(eigenvectors(x), 2), first_columns(eigenvalues(x), 2)))
FORMULA(eigh_checkpointed, spectral_product(CALL(checkpointed(closure(eigenvectors)), x[0]), eigenvalues(x)))
FORMULA(svd_in_three_calls, lower_entry(MATMUL(MUL(left_vectors(x), values_alone(x)), ADJOINT(right_vectors(x)))))
FORMULA(svd_on_the_right, spectral_product(right_vectors(x), values_alone(x)))

static mlx_array eigh_without_values(const mlx_array *x) {
  mlx_array v = eigenvectors(x);
  return spectral_product(v, OP(mlx_sum_axis, MUL(v, MATMUL(x[0], v)), 0, false));
}

/* Each uses only the first vector, by a slice or a mask that comes after other ops. */
static mlx_array corner(mlx_array a) { return OP(mlx_slice, a, INTS(1, 0), INTS(2, 1), INTS(1, 1)); }
static mlx_array times_first_row(mlx_array v) { return MUL(v, OP(mlx_take_axis, v, I32("0"), 0)); }

FORMULA(sliced_late, corner(times_first_row(eigenvectors(x))))
FORMULA(masked_late, MUL(times_first_row(eigenvectors(x)), F32("[[0, 0, 0], [1, 0, 0], [0, 0, 0]]")))
FORMULA(projected, corner(MATMUL(OP(mlx_identity, 3, MLX_FLOAT32), times_first_row(eigenvectors(x)))))
FORMULA(first_left_vector, corner(times_first_row(left_vectors(x))))
FORMULA(first_right_vector, corner(times_first_row(right_vectors(x))))

static mlx_array qr_product(const mlx_array *x) {
  Arrays qr = PAIR(mlx_linalg_qr, x[0]);
  return lower_entry(MATMUL(qr.at[0], qr.at[1]));
}

static mlx_array lu_product(const mlx_array *x) {
  Arrays plu = OPS(mlx_linalg_lu, x[0]);
  return lower_entry(MATMUL(plu.at[1], plu.at[2]));
}

static mlx_array determinant(const mlx_array *x) {
  Arrays parts = PAIR(mlx_linalg_slogdet, x[0]);
  return MUL(parts.at[0], OP(mlx_exp, parts.at[1]));
}

TEST(what_has_a_gradient_keeps_it_beside_what_has_none) {
  static const struct {
    Formula f;
    const char *at, *want;
  } cases[] = {
      {eigenvalues, "[[2, 0], [0, 2]]", "[[1, 0], [0, 1]]"},
      {any_eigenvalues, "[[2, 0], [0, 2]]", "[[1, 0], [0, 1]]"},
      {singular_values, "[[2, 0, 0, 0], [0, 2, 0, 0]]", "[[1, 0, 0, 0], [0, 1, 0, 0]]"},
      {first_eigenvector, "[[1, 0, 0], [0, 2, 0], [0, 0, 2]]", "[[0, 0, 0], [-1, 0, 0], [-1, 0, 0]]"},
      {sliced_late, "[[1, 0, 0], [0, 2, 0], [0, 0, 2]]", "[[0, 0, 0], [-1, 0, 0], [0, 0, 0]]"},
      {masked_late, "[[1, 0, 0], [0, 2, 0], [0, 0, 2]]", "[[0, 0, 0], [-1, 0, 0], [0, 0, 0]]"},
      {projected, "[[1, 0, 0], [0, 2, 0], [0, 0, 2]]", "[[0, 0, 0], [-1, 0, 0], [0, 0, 0]]"},
      {first_left_vector, "[[3, 0, 0], [0, 1, 0], [0, 0, 1]]", "[[0, 0.125, 0], [0.375, 0, 0], [0, 0, 0]]"},
      {first_right_vector, "[[3, 0, 0], [0, 1, 0], [0, 0, 1]]", "[[0, 0.375, 0], [0.125, 0, 0], [0, 0, 0]]"},
      {first_log_determinant, "[[[2]], [[0]]]", "[[[0.5]], [[0]]]"},
      {length, "[0, 0]", "[0, 0]"},
  };
  FOR_EACH(c, cases) {
    describe("case %td, at %s", c - cases, c->at);
    mlx_closure slope = gradient(closure(c->f)), forms[] = {slope, compiled(slope), shapeless(slope)};
    FOR_EACH(form, forms) EXPECT_NEAR(CALL(*form, F32(c->at)), MLX_FLOAT32, c->want, 1e-6);
  }
}

TEST(a_missing_gradient_is_an_error_and_a_missing_tangent_is_nan) {
  static const struct {
    Formula f;
    const char *at, *words;
  } cases[] = {
      {eigenvectors, "[[2, 0], [0, 2]]", "eigenvalue is repeated"},
      {left_vectors, "[[2, 0], [0, 2]]", "singular vector|repeated"},
      {left_vectors, "[[1], [2], [3]]", "min(rows, columns)"},
      {log_determinant, "[[1, 2], [2, 4]]", "slogdet|full rank"},
      {orthogonal_factor, "[[1, 0], [2, 0]]", "qr|full rank"},
      {triangular_factors, "[[0, 1], [0, 2]]", "lu|full rank"},
      {eigh_product, "[[0, 0], [0, 0]]", "eigenvalue is repeated"},
      {svd_product, "[[0, 0], [0, 0]]", "singular vector|repeated"},
      {eigh_in_two_calls, "[[0, 0], [0, 0]]", "eigenvalue is repeated"},
      {eigh_sliced, "[[0, 0, 0], [0, 0, 0], [0, 0, 1]]", "eigenvalue is repeated"},
      {eigh_checkpointed, "[[0, 0], [0, 0]]", "eigenvalue is repeated"},
      {eigh_without_values, "[[0, 0], [0, 0]]", "eigenvalue is repeated"},
      {svd_in_three_calls, "[[0, 0], [0, 0]]", "singular vector|repeated"},
      {svd_on_the_right, "[[0, 0], [0, 0]]", "singular vector|repeated"},
      {qr_product, "[[0, 0], [0, 0]]", "qr|full rank"},
      {lu_product, "[[0, 0], [0, 0]]", "lu|full rank"},
      {determinant, "[[1, 2], [2, 4]]", "slogdet|full rank"},
  };
  FOR_EACH(c, cases) {
    describe("case %td, at %s", c - cases, c->at);
    mlx_closure f = closure(c->f);
    mlx_array at = F32(c->at), tangent = first(jvp(f, ARRAYS(at), ARRAYS(OP(mlx_ones_like, at))).derivatives);
    EXPECT_BOOLS(OP(mlx_any, OP(mlx_isnan, tangent), false), "1");
    FAILS(c->words, mlx_array_eval(CALL(gradient(f), at)));
    FAILS(c->words, mlx_array_eval(CALL(compiled(batched(gradient(f))), OP(mlx_stack, VECTOR(at, at)))));
  }
}

FORMULA(squared_eigenvalues, OP(mlx_square, eigenvalues(x)))
FORMULA(squared_eigvalsh, OP(mlx_square, OP(mlx_linalg_eigvalsh, x[0], "L")))
FORMULA(squared_eigvals, OP(mlx_square, any_eigenvalues(x)))
FORMULA(squared_singular_values, OP(mlx_square, singular_values(x)))

TEST(a_second_derivative_of_repeated_values_is_an_error) {
  static const Formula formulas[] = {squared_eigenvalues, squared_eigvalsh, squared_eigvals, squared_singular_values};
  FOR_EACH(f, formulas) {
    FAILS("repeated", mlx_array_eval(CALL(gradient(gradient(closure(*f))), F32("[[0, 0], [0, 0]]"))));
  }
}

/* At the identity, the square root of a symmetric matrix changes half as fast as the matrix. */
FORMULA(draw, OP(mlx_random_multivariate_normal, F32("[0, 0]"), x[0], NO_INTS, MLX_FLOAT32, KEY_ONE))

TEST(a_draw_has_a_derivative_at_the_identity) {
  mlx_array change = F32("[[2, 4], [4, 6]]");
  Derived found = jvp(closure(draw), ARRAYS(F32("[[1, 0], [0, 1]]")), ARRAYS(change));
  EXPECT_CLOSE(first(found.derivatives), MATMUL(first(found.values), times(change, 0.5)), 1e-6);
}
