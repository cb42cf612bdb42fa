/* Linear algebra against the identities that define it, against known values, and on matrices that have no answer. */
#include "support/matrices.h"

static const mlx_dtype matrix_dtypes[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_COMPLEX64};

/* ---- Identities ---- */

static double tolerance;

static void expect_identity(mlx_array x) {
  mlx_array identity = OP(mlx_identity, extent(x, -1), mlx_array_dtype(x));
  EXPECT_CLOSE(x, OP(mlx_broadcast_to, identity, DIMS(shape_of(x))), tolerance);
}

static mlx_array triangle(mlx_array x, bool upper) { return upper ? OP(mlx_triu, x, 0) : OP(mlx_tril, x, 0); }

/* NaN wherever the op must not read. */
static mlx_array only_triangle(mlx_array x, bool upper) {
  return OP(mlx_where, triangle(OP(mlx_ones_like, x), upper), x, scalar_like(x, NAN));
}

static void check_lu(mlx_array a) {
  Arrays plu = OPS(mlx_linalg_lu, a), packed = PAIR(mlx_linalg_lu_factor, a);
  mlx_array lower = plu.at[1], upper = plu.at[2], rows = OP(mlx_expand_dims, plu.at[0], -1);
  EXPECT_CLOSE(MATMUL(OP(mlx_take_along_axis, lower, rows, -2), upper), a, tolerance);
  EXPECT_CLOSE(lower, triangle(lower, false), 0);
  EXPECT_CLOSE(upper, triangle(upper, true), 0);
  EXPECT_CLOSE(OP(mlx_tril, first_columns(packed.at[0], extent(lower, -1)), -1), OP(mlx_tril, lower, -1), 0);
}

static void check_svd(mlx_array a) {
  Arrays usv = OPS(mlx_linalg_svd, a, true);
  int k = extent(usv.at[1], -1);
  mlx_array scaled = MUL(first_columns(usv.at[0], k), AS_ROW(usv.at[1]));
  EXPECT_CLOSE(MATMUL(scaled, ADJOINT(first_columns(ADJOINT(usv.at[2]), k))), a, tolerance);
  expect_identity(MATMUL(usv.at[0], ADJOINT(usv.at[0])));
  expect_identity(MATMUL(ADJOINT(usv.at[2]), usv.at[2]));
  EXPECT_CLOSE(first(OPS(mlx_linalg_svd, a, false)), usv.at[1], tolerance);
}

static void check_qr(mlx_array a) {
  Arrays qr = PAIR(mlx_linalg_qr, a);
  EXPECT_CLOSE(MATMUL(qr.at[0], qr.at[1]), a, tolerance);
  EXPECT_CLOSE(qr.at[1], triangle(qr.at[1], true), 0);
  expect_identity(MATMUL(ADJOINT(qr.at[0]), qr.at[0]));
}

static void check_rectangular(mlx_array a) {
  check_lu(a);
  check_qr(a);
  check_svd(a);
  mlx_array x = OP(mlx_linalg_pinv, a);
  expect_identity(extent(a, -1) <= extent(a, -2) ? MATMUL(x, a) : MATMUL(a, x));
}

static void check_triangle(mlx_array a, mlx_array b, bool upper) {
  mlx_array t = triangle(a, upper), positive = ADD(a, ADJOINT(a)), half = only_triangle(positive, upper);
  expect_identity(MATMUL(OP(mlx_linalg_tri_inv, only_triangle(a, upper), upper), t));
  EXPECT_CLOSE(MATMUL(t, OP(mlx_linalg_solve_triangular, only_triangle(a, upper), b, upper)), b, tolerance);
  mlx_array factor = OP(mlx_linalg_cholesky, half, upper);
  EXPECT_CLOSE(factor, triangle(factor, upper), 0);
  EXPECT_CLOSE(upper ? MATMUL(ADJOINT(factor), factor) : MATMUL(factor, ADJOINT(factor)), positive, tolerance);
  expect_identity(MATMUL(OP(mlx_linalg_cholesky_inv, factor, upper), positive));
}

static void check_hermitian(mlx_array positive, bool upper) {
  mlx_array half = only_triangle(positive, upper);
  Arrays pair = PAIR(mlx_linalg_eigh, half, upper ? "U" : "L");
  EXPECT_CLOSE(MATMUL(MUL(pair.at[1], AS_ROW(pair.at[0])), ADJOINT(pair.at[1])), positive, 4 * tolerance);
  expect_identity(MATMUL(ADJOINT(pair.at[1]), pair.at[1]));
  EXPECT_CLOSE(OP(mlx_linalg_eigvalsh, half, upper ? "U" : "L"), pair.at[0], tolerance);
}

/* The reversed matrix needs its rows swapped. */
static void check_systems(mlx_array raw) {
  int n = extent(raw, -1);
  mlx_array a = dominant(raw), b = OP(mlx_sin, OP(mlx_concatenate_axis, VECTOR(raw, first_columns(raw, n / 2)), -1));
  mlx_array reversed = OP(mlx_take_axis, a, OP(mlx_arange, n - 1, -1, -1, MLX_INT32), -2);
  expect_identity(MATMUL(OP(mlx_linalg_inv, reversed), reversed));
  EXPECT_CLOSE(MATMUL(reversed, OP(mlx_linalg_solve, reversed, b)), b, tolerance);
  check_triangle(a, b, false);
  check_triangle(a, b, true);
}

/* The raw matrix has complex eigenvalues. */
static void check_square(mlx_array raw) {
  check_systems(raw);
  mlx_array a = dominant(raw);
  check_hermitian(ADD(a, ADJOINT(a)), false);
  check_hermitian(ADD(a, ADJOINT(a)), true);
  Arrays pair = PAIR(mlx_linalg_eig, raw);
  EXPECT_CLOSE(MATMUL(raw, pair.at[1]), MUL(pair.at[1], AS_ROW(pair.at[0])), 2e-5);
  mlx_array lengths = OP(mlx_linalg_norm_l2, pair.at[1], INTS(-2), false);
  EXPECT_CLOSE(lengths, OP(mlx_ones_like, lengths), 2e-5);
  EXPECT_CLOSE(OP(mlx_linalg_eigvals, raw), pair.at[0], 2e-5);
}

TEST(factors_and_solutions_satisfy_their_definitions) {
  const Shape shapes[] = {SHAPE(1, 1),    SHAPE(2, 3, 4, 4), SHAPE(2, 19, 19), SHAPE(3, 5, 3), SHAPE(3, 5),
                          SHAPE(20, 9),   SHAPE(2, 9, 20),   SHAPE(0, 0),      SHAPE(3, 0),    SHAPE(2, 0, 3),
                          SHAPE(0, 2, 2), SHAPE(2, 27, 5),   SHAPE(2, 70, 33), SHAPE(9, 40)};
  int turn = 0;
  FOR_EACH(dtype, matrix_dtypes) {
    FOR_EACH(shape, shapes) {
      describe("%s %s", dtypes[*dtype].name, shape_text(*shape));
      size_t mark = pool_mark();
      tolerance = 500 * epsilon_of(*dtype);
      mlx_array a = array_in_layout(host_random(*dtype, *shape, -1, 1), (Layout)(turn++ % LAYOUT_COUNT));
      check_rectangular(a);
      if (extent(a, -1) == extent(a, -2)) check_square(a);
      pool_release(mark);
    }
  }
}

static void check_eliminations(mlx_array raw) {
  check_lu(raw);
  check_qr(raw);
  if (extent(raw, -1) == extent(raw, -2)) check_systems(raw);
}

/* Batches that fill lanes or leave some spare, and extents around a tile, a strip, a panel, a block and a layer. */
TEST(lanewise_and_blocked_methods_satisfy_their_definitions) {
  const Shape shapes[] = {SHAPE(37, 2, 2),  SHAPE(3, 7, 5, 5), SHAPE(17, 16, 16), SHAPE(17, 32, 32), SHAPE(18, 32, 3),
                          SHAPE(18, 4, 31), SHAPE(9, 9),       SHAPE(2, 33, 33),  SHAPE(49, 49),     SHAPE(100, 100),
                          SHAPE(300, 17),   SHAPE(40, 3),      SHAPE(21, 230),    SHAPE(53, 150),    SHAPE(3, 70)};
  static const mlx_dtype precisions[] = {MLX_FLOAT32, MLX_FLOAT64};
  int turn = 0;
  OK(braze_set_threads(3));
  FOR_EACH(dtype, precisions)
    FOR_EACH(shape, shapes) {
      describe("%s %s", dtypes[*dtype].name, shape_text(*shape));
      size_t mark = pool_mark();
      tolerance = 1000 * epsilon_of(*dtype);
      Host a = host_random(*dtype, *shape, -1, 1);
      FOR_EACH_ISA
        check_eliminations(array_in_layout(a, (Layout)(turn++ % LAYOUT_COUNT)));
      pool_release(mark);
    }
  tolerance = 5000 * epsilon_of(MLX_FLOAT64);
  check_eliminations(random_array(MLX_FLOAT64, SHAPE(301, 301), -1, 1));
}

/* Gives `check` random matrices of each shape, in both real precisions. */
static void check_spectra(void (*check)(Host h), const Shape *shapes, size_t count) {
  static const mlx_dtype precisions[] = {MLX_FLOAT32, MLX_FLOAT64};
  FOR_EACH(dtype, precisions)
    for (const Shape *shape = shapes; shape < shapes + count; shape++) {
      describe("%s %s", dtypes[*dtype].name, shape_text(*shape));
      size_t mark = pool_mark();
      tolerance = 500 * epsilon_of(*dtype);
      check(host_random(*dtype, *shape, -1, 1));
      pool_release(mark);
    }
}

/* Among the random matrices are some that are 0, have rank 1 or repeated values, or are huge or tiny. */
static void check_tiny_spectra(Host h) {
  int n = h.shape.dim[h.shape.rank - 1], items = n * h.shape.dim[h.shape.rank - 2];
  for (int i = 0; i < items; i++) h.at[i] = 0, h.at[items + i] = 1, h.at[2 * items + i] = i / n == i % n;
  mlx_array a = array_of(h), values = first(OPS(mlx_linalg_svd, a, false));
  FOR_EACH_ISA {
    check_svd(a);
    for (int upper = 0; items == n * n && upper < 2; upper++) check_hermitian(ADD(a, ADJOINT(a)), upper);
  }
  EXPECT_SAME(OP(mlx_negative, OP(mlx_sort_axis, OP(mlx_negative, values), -1)), values);
  for (int power = -100; power <= 100; power += 200) {
    mlx_array factor = scalar_like(a, ldexp(1, power));
    EXPECT_CLOSE(OP(mlx_divide, first(OPS(mlx_linalg_svd, MUL(a, factor), false)), factor), values, tolerance);
  }
}

TEST(batches_of_tiny_spectra_satisfy_their_definitions) {
  const Shape shapes[] = {SHAPE(33, 1, 1),   SHAPE(35, 2, 2), SHAPE(5, 7, 3, 3), SHAPE(17, 16, 16),
                          SHAPE(16, 32, 32), SHAPE(33, 7, 3), SHAPE(33, 2, 9)};
  check_spectra(check_tiny_spectra, shapes, COUNT(shapes));
}

/* The matrices are 0, of rank 1, graded, diagonal with repeated values, and random. */
static void check_larger_spectra(Host h) {
  int n = h.shape.dim[2], items = n * h.shape.dim[1];
  for (int i = 0; i < items; i++) {
    h.at[i] = 0;
    h.at[items + i] = 0.125;
    h.at[2 * items + i] *= ldexp(1, -(i / n + i % n));
    h.at[3 * items + i] = i / n == i % n ? i % n % 3 : 0;
  }
  mlx_array a = array_of(h), symmetric = items == n * n ? ADD(a, ADJOINT(a)) : NO_ARRAY;
  FOR_EACH_ISA {
    if (!symmetric.ctx) check_svd(a), check_qr(a);
    for (int upper = 0; symmetric.ctx && upper < 2; upper++) check_hermitian(symmetric, upper);
  }
  for (int power = -100; symmetric.ctx && power <= 100; power += 200) {
    mlx_array factor = scalar_like(a, ldexp(1, power));
    EXPECT_CLOSE(OP(mlx_divide, OP(mlx_linalg_eigvalsh, MUL(symmetric, factor), "L"), factor),
                 OP(mlx_linalg_eigvalsh, symmetric, "L"), tolerance);
  }
}

TEST(larger_spectra_satisfy_their_definitions) {
  const Shape shapes[] = {SHAPE(6, 9, 9),  SHAPE(6, 32, 32), SHAPE(6, 67, 67), SHAPE(6, 75, 35),
                          SHAPE(6, 8, 41), SHAPE(6, 50, 5),  SHAPE(6, 3, 64)};
  check_spectra(check_larger_spectra, shapes, COUNT(shapes));
}

/* ---- Known values ---- */

TEST(conventions_are_those_of_mlx) {
  mlx_array a = F32("[[1, 2], [3, 14]]"), cycle = F32("[[0, 0, 1], [2, 0, 0], [0, 4, 0]]");
  EXPECT_NEAR(PAIR(mlx_linalg_qr, a).at[1], MLX_FLOAT32, "[[-3.162278, -13.914022], [0, 2.529822]]", 1e-5);
  EXPECT_NEAR(OP(mlx_linalg_eigvalsh, a, "U"), MLX_FLOAT32, "[0.699265, 14.300735]", 1e-5);
  EXPECT_NEAR(OP(mlx_linalg_eigvals, F32("[[1, -2], [2, 1]]")), MLX_COMPLEX64, "[1+2j, 1-2j]", 1e-6);
  EXPECT(first(OPS(mlx_linalg_lu, cycle)), MLX_UINT32, "[2, 0, 1]");
  EXPECT(PAIR(mlx_linalg_lu_factor, cycle).at[1], MLX_UINT32, "[1, 2, 2]");
  EXPECT_NEAR(OP(mlx_linalg_pinv, F32("[[1, 1], [1, 1]]")), MLX_FLOAT32, "[[0.25, 0.25], [0.25, 0.25]]", 1e-6);
  EXPECT_F32(OP(mlx_linalg_pinv, F32("[[1, 0], [0, 2e-6]]")), "[[1, 0], [0, 0]]");
  EXPECT_F32(OP(mlx_linalg_pinv, F32("[[0, 0]]")), "[[0], [0]]");
}

TEST(qr_of_columns_that_are_huge_tiny_or_zero) {
  Arrays qr = PAIR(mlx_linalg_qr, F32("[[[3e30], [4e30]], [[-3e-30], [4e-30]], [[0], [0]]]"));
  EXPECT_NEAR(qr.at[0], MLX_FLOAT32, "[[[-0.6], [-0.8]], [[-0.6], [0.8]], [[1], [0]]]", 1e-6);
  EXPECT_NEAR(MUL(qr.at[1], F32("[[[1e-30]], [[1e30]], [[1]]]")), MLX_FLOAT32, "[[[-5]], [[5]], [[0]]]", 1e-6);
  mlx_array a = random_array(MLX_FLOAT32, SHAPE(40, 10), -1, 1),
            powers = F32("[1e30, 1, 1e-30, 1e10, 1, 1, 1e-10, 1, 1, 0]");
  Arrays plain = PAIR(mlx_linalg_qr, a), scaled = PAIR(mlx_linalg_qr, MUL(a, powers));
  EXPECT_CLOSE(first_columns(scaled.at[0], 9), first_columns(plain.at[0], 9), 1e-5);
  EXPECT_CLOSE(OP(mlx_divide, first_columns(scaled.at[1], 9), first_columns(powers, 9)), first_columns(plain.at[1], 9),
               1e-5);
  tolerance = 1e-5;
  expect_identity(MATMUL(ADJOINT(scaled.at[0]), scaled.at[0]));
}

TEST(systems_broadcast_and_promote) {
  mlx_array one = F32("[[2, 0], [0, 4]]"), two = F32("[[[2, 0], [0, 4]], [[0, 1], [1, 0]]]");
  EXPECT_F32(OP(mlx_linalg_solve, one, I32("[2, 8]")), "[1, 2]");
  EXPECT_F32(OP(mlx_linalg_solve, two, F32("[2, 8]")), "[[1, 2], [8, 2]]");
  EXPECT_F32(OP(mlx_linalg_solve, one, F32("[[[2], [8]], [[4], [4]]]")), "[[[1], [2]], [[2], [1]]]");
  EXPECT_F32(OP(mlx_linalg_solve, two, F32("[[[[2], [8]]], [[[4], [4]]]]")),
             "[[[[1], [2]], [[8], [2]]], [[[2], [1]], [[4], [4]]]]");
  EXPECT(OP(mlx_linalg_solve_triangular, one, C64("[2+2j, 8]"), true), MLX_COMPLEX64, "[1+1j, 2]");
}

TEST(determinants) {
  Arrays real =
      PAIR(mlx_linalg_slogdet, F32("[[[1, 2], [3, 4]], [[1e30, 0], [0, 1e30]], [[1, 2], [2, 4]], [[nan, 0], [0, 1]]]"));
  EXPECT_F32(real.at[0], "[-1, 1, 0, nan]");
  EXPECT_NEAR(real.at[1], MLX_FLOAT32, "[0.693147, 138.155106, -inf, nan]", 1e-6);
  Arrays turned = PAIR(mlx_linalg_slogdet, C64("[[0, 3+4j], [1, 7]]"));
  EXPECT_NEAR(turned.at[0], MLX_COMPLEX64, "-0.6-0.8j", 1e-6);
  EXPECT_NEAR(turned.at[1], MLX_FLOAT32, "1.609438", 1e-6);
  Arrays empty = PAIR(mlx_linalg_slogdet, counting(MLX_FLOAT32, SHAPE(0, 0)));
  EXPECT_F32(empty.at[0], "1");
  EXPECT_F32(empty.at[1], "0");
}

/* The values are NumPy's. */
TEST(norms) {
  static const struct {
    double order;
    const char *of_rows, *of_matrix;
  } cases[] = {
      {1, "[7, 15]", "12"},
      {-1, "[0, 1.212121]", "5"},
      {2, "[5, 9.643651]", "10.089691"},
      {-2, "[0, 1.808863]", "4.024690"},
      {INFINITY, "[4, 8]", "15"},
      {-INFINITY, "[0, 2]", "7"},
      {0, "[2, 3]", NULL},
      {3, "[4.497941, 8.640123]", NULL},
  };
  mlx_array a = I32("[[3, 0, -4], [2, -5, 8]]");
  FOR_EACH(c, cases) {
    describe("order %g", c->order);
    EXPECT_NEAR(OP(mlx_linalg_norm, a, c->order, INTS(1), false), MLX_FLOAT32, c->of_rows, 1e-5);
    if (c->of_matrix) EXPECT_NEAR(OP(mlx_linalg_norm, a, c->order, NO_INTS, false), MLX_FLOAT32, c->of_matrix, 1e-5);
  }
  describe("named norms");
  EXPECT_NEAR(OP(mlx_linalg_norm_matrix, a, "fro", NO_INTS, true), MLX_FLOAT32, "[[10.862780]]", 1e-5);
  EXPECT_NEAR(OP(mlx_linalg_norm_matrix, a, "nuc", NO_INTS, false), MLX_FLOAT32, "14.114381", 1e-5);
  EXPECT_F32(OP(mlx_linalg_norm, a, 1, INTS(1, 0), false), "15");
  EXPECT_SHAPE(OP(mlx_linalg_norm, counting(MLX_FLOAT32, SHAPE(2, 3, 4)), 2, INTS(2, 0), true), 1, 3, 1);
  EXPECT_F32(OP(mlx_linalg_norm_l2, C64("[[[3+4j, 12]]]"), NO_INTS, false), "13");
  EXPECT(OP(mlx_linalg_norm_l2, ARRAY(MLX_FLOAT16, "[300, 400]"), NO_INTS, false), MLX_FLOAT16, "500");
}

TEST(cross_products) {
  EXPECT_I32(OP(mlx_linalg_cross, I32("[[1, 2, 3], [1, 0, 0]]"), I32("[4, 5, 6]"), -1), "[[-3, 6, -3], [0, -6, 5]]");
  EXPECT_F32(OP(mlx_linalg_cross, F32("[1, 2]"), F32("[4, 5, 6]"), 0), "[12, -6, -3]");
  EXPECT_F32(OP(mlx_linalg_cross, F32("[1, inf]"), F32("[4, 5]"), 0), "[0, 0, -inf]");
  EXPECT_I32(OP(mlx_linalg_cross, I32("[[1, 1], [2, 0], [3, 0]]"), I32("[4, 5, 6]"), 0), "[[-3, 0], [6, -6], [-3, 5]]");
}

/* ---- Matrices that have no answer ---- */

static Arrays all_results(mlx_array a, int op) {
  switch (op) {
  case 0:
    return ARRAYS(OP(mlx_linalg_inv, a), OP(mlx_linalg_tri_inv, a, false), OP(mlx_linalg_cholesky_inv, a, false),
                  OP(mlx_linalg_pinv, a));
  case 1:
    return ARRAYS(OP(mlx_linalg_solve, a, a), OP(mlx_linalg_solve_triangular, a, a, false),
                  OP(mlx_linalg_cholesky, a, false));
  case 2:
    return ARRAYS(first(PAIR(mlx_linalg_lu_factor, a)), first(PAIR(mlx_linalg_qr, a)),
                  PAIR(mlx_linalg_slogdet, a).at[1]);
  case 3:
    return ARRAYS(OP(mlx_linalg_eigvals, a), OP(mlx_linalg_eigvalsh, a, "L"), first(OPS(mlx_linalg_svd, a, false)));
  case 4:
    return ARRAYS(PAIR(mlx_linalg_eig, a).at[1], PAIR(mlx_linalg_eigh, a, "L").at[1],
                  first(OPS(mlx_linalg_svd, a, true)));
  default: return NO_ARRAYS;
  }
}

static mlx_array member(mlx_array batch, int place) { return OP(mlx_take_axis, batch, scalar(MLX_INT32, place), 0); }

static void check_spoiled(mlx_dtype dtype, int n, double bad) {
  describe("%s, %d rows, with %g", dtypes[dtype].name, n, bad);
  mlx_array good = evaluated(dominant(random_array(dtype, SHAPE(n, n), -0.5, 0.5)));
  Host spoiled = host_of(good);
  spoiled.at[n] = bad;
  mlx_array batch = OP(mlx_stack, VECTOR(array_of(spoiled), good));
  Arrays got;
  for (int op = 0; (got = all_results(batch, op)).count; op++) {
    Arrays want = all_results(good, op);
    for (int i = 0; i < got.count; i++) {
      EXPECT_BOOLS(OP(mlx_all, OP(mlx_isnan, member(got.at[i], 0)), false), "1");
      EXPECT_CLOSE(member(got.at[i], 1), want.at[i], 1e-5);
    }
  }
}

TEST(a_matrix_that_is_not_finite_gives_nan_and_spares_its_batch) {
  check_spoiled(MLX_FLOAT32, 2, INFINITY);
  check_spoiled(MLX_FLOAT64, 13, NAN);
  check_spoiled(MLX_FLOAT32, 50, INFINITY);
  check_spoiled(MLX_COMPLEX64, 3, -INFINITY);
  EXPECT_F32(OP(mlx_linalg_inv, F32("[[3e38, 3e38], [-3e38, 3e38]]")), "[[nan, nan], [nan, nan]]");
  EXPECT_BOOLS(OP(mlx_isnan, OP(mlx_linalg_solve, C64("[[3e38+3e38j]]"), C64("[3e38]"))), "[1]");
}

TEST(a_nan_spares_the_spectra_in_the_other_lanes) {
  Host h = host_random(MLX_FLOAT32, SHAPE(20, 5, 5), -1, 1);
  Arrays got[2];
  for (int spoiled = 0; spoiled < 2; spoiled++) {
    if (spoiled) h.at[5] = NAN;
    Arrays usv = OPS(mlx_linalg_svd, array_of(h), true), eigen = PAIR(mlx_linalg_eigh, array_of(h), "L");
    got[spoiled] = ARRAYS(usv.at[0], usv.at[1], usv.at[2], eigen.at[0], eigen.at[1]);
  }
  for (int i = 0; i < got[0].count; i++) {
    EXPECT_BOOLS(OP(mlx_all, OP(mlx_isnan, member(got[1].at[i], 0)), false), "1");
    for (int place = 1; place < 20; place++) EXPECT_SAME(member(got[1].at[i], place), member(got[0].at[i], place));
  }
}

TEST(a_failed_cholesky_or_solve_gives_nan_for_that_matrix) {
  mlx_array a = F32("[[[4, 0], [0, 1]], [[1, 2], [2, 4]], [[1, 0], [0, 0]]]"), b = F32("[4, 2]");
  EXPECT_F32(OP(mlx_linalg_cholesky, a, false),
             "[[[2, 0], [0, 1]], [[nan, nan], [nan, nan]], [[nan, nan], [nan, nan]]]");
  EXPECT_F32(OP(mlx_linalg_solve, a, b), "[[1, 2], [nan, nan], [nan, nan]]");
  EXPECT_F32(OP(mlx_linalg_solve_triangular, a, b, false), "[[1, 2], [4, -1.5], [nan, nan]]");
  mlx_array negative = OP(mlx_negative, OP(mlx_identity, 13, MLX_FLOAT64));
  EXPECT_BOOLS(OP(mlx_all, OP(mlx_isnan, OP(mlx_linalg_cholesky, negative, true)), false), "1");
}

TEST(a_singular_inverse_names_the_op_and_the_matrix) {
  mlx_array a = F32("[[[[1, 0], [0, 1]], [[2, 0], [0, 1]]], [[[1, 0], [1, 0]], [[0, 0], [0, 0]]]]");
  FAILS("[inv]|2 by 2 matrix at (1,0) is singular", mlx_array_eval(OP(mlx_linalg_inv, a)));
  FAILS("[tri_inv]|at (1,0) is singular", mlx_array_eval(OP(mlx_linalg_tri_inv, a, false)));
  FAILS("[cholesky_inv]|at (1,0) is singular", mlx_array_eval(OP(mlx_linalg_cholesky_inv, a, true)));
  FAILS("[inv]|the 13 by 13 matrix is singular",
        mlx_array_eval(OP(mlx_linalg_inv, OP(mlx_ones, INTS(13, 13), MLX_FLOAT32))));
}

TEST(bad_arguments) {
  mlx_array out = NO_ARRAY, other = NO_ARRAY, square = F32("[[1, 0], [0, 1]]"), wide = F32("[[1, 2, 3], [4, 5, 6]]");
  mlx_array vast = OP(mlx_zeros, INTS(50000, 50000), MLX_FLOAT32);
  FAILS("[inv]|int32", mlx_linalg_inv(&out, I32("[[1]]"), test_stream));
  FAILS("[qr]|2 axes|(2)", mlx_linalg_qr(&out, &other, F32("[1, 2]"), test_stream));
  FAILS("[slogdet]|square|(2,3)", mlx_linalg_slogdet(&out, &other, wide, test_stream));
  FAILS("32-bit|(50000,50000)", mlx_linalg_cholesky(&out, vast, false, test_stream));
  FAILS("UPLO|'X'", mlx_linalg_eigh(&out, &other, square, "X", test_stream));
  FAILS("null", mlx_linalg_eigvalsh(&out, square, NULL, test_stream));
  FAILS("null", mlx_linalg_eig(&out, NULL, square, test_stream));
  FAILS("rows differ", mlx_linalg_solve(&out, square, F32("[1, 2, 3]"), test_stream));
  FAILS("scalar", mlx_linalg_solve_triangular(&out, square, F32("1"), false, test_stream));
  FAILS("broadcast", mlx_linalg_solve(&out, counting(MLX_FLOAT32, SHAPE(2, 1, 1)),
                                      counting(MLX_FLOAT32, SHAPE(3, 1, 1)), test_stream));
  FAILS("order|3", mlx_linalg_norm(&out, square, 3, NO_INTS, false, test_stream));
  FAILS("repeated", mlx_linalg_norm(&out, square, 1, INTS(0, -2), false, test_stream));
  FAILS("one axis or two", mlx_linalg_norm(&out, F32("1"), 1, NO_INTS, false, test_stream));
  FAILS("'max'", mlx_linalg_norm_matrix(&out, square, "max", NO_INTS, false, test_stream));
  FAILS("two axes", mlx_linalg_norm_matrix(&out, square, "fro", INTS(0), false, test_stream));
  FAILS("two axes|3", mlx_linalg_norm_l2(&out, square, INTS(0, 1, 2), false, test_stream));
  FAILS("2 or 3|(4)", mlx_linalg_cross(&out, F32("[1, 2, 3, 4]"), F32("[1, 2, 3]"), 0, test_stream));
  CHECK(!out.ctx && !other.ctx);
}

/* ---- Threads ---- */

static Arrays eliminations(mlx_array raw, mlx_array positive) {
  Arrays qr = PAIR(mlx_linalg_qr, raw);
  return ARRAYS(OP(mlx_linalg_inv, raw), OP(mlx_linalg_solve, raw, positive), OP(mlx_linalg_cholesky, positive, false),
                OP(mlx_linalg_tri_inv, positive, true), qr.at[0], qr.at[1],
                OP(mlx_linalg_pinv, first_columns(raw, 100)));
}

/* Large enough for the widest panels. */
TEST(threads_that_share_one_matrix_do_not_change_its_results) {
  mlx_array raw = evaluated(random_array(MLX_FLOAT32, SHAPE(650, 650), -1, 1));
  mlx_array positive = evaluated(dominant(ADD(raw, ADJOINT(raw))));
  OK(braze_set_threads(1));
  Arrays alone = eliminations(raw, positive);
  OK(mlx_eval(vector_of(alone)));
  OK(braze_set_threads(5));
  Arrays shared = eliminations(raw, positive);
  for (int i = 0; i < alone.count; i++) EXPECT_SAME(shared.at[i], alone.at[i]);
  EXPECT_CLOSE(MATMUL(shared.at[2], ADJOINT(shared.at[2])), positive, 1e-4);
  EXPECT_CLOSE(MATMUL(shared.at[4], shared.at[5]), raw, 1e-4);
}

TEST(results_do_not_depend_on_the_thread_count) {
  const Shape shapes[] = {SHAPE(700, 2, 2), SHAPE(5, 36, 36)};
  FOR_EACH(shape, shapes) {
    mlx_array a = evaluated(dominant(random_array(MLX_FLOAT32, *shape, -0.5, 0.5)));
    Arrays alone;
    for (int op = 0; (alone = all_results(a, op)).count; op++) {
      OK(braze_set_threads(1));
      OK(mlx_eval(vector_of(alone)));
      OK(braze_set_threads(3));
      Arrays shared = all_results(a, op);
      for (int i = 0; i < alone.count; i++) EXPECT_SAME(shared.at[i], alone.at[i]);
    }
  }
}
