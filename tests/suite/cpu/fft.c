/* Fourier transforms, against the defining sum in double precision. */
#include "support/catalogue.h"

#include <complex.h>

#define BACKWARD MLX_FFT_NORM_BACKWARD
#define ORTHO MLX_FFT_NORM_ORTHO

typedef int (*OneAxis)(mlx_array *, mlx_array, int, int, mlx_fft_norm, mlx_stream);
typedef int (*ManyAxes)(mlx_array *, mlx_array, const int *, size_t, const int *, size_t, mlx_fft_norm, mlx_stream);

typedef struct {
  const char *name;
  OneAxis one;
  ManyAxes two, many;
  bool inverse, real;
} Transform;

static const Transform transforms[] = {
    {"fft", mlx_fft_fft, mlx_fft_fft2, mlx_fft_fftn, false, false},
    {"ifft", mlx_fft_ifft, mlx_fft_ifft2, mlx_fft_ifftn, true, false},
    {"rfft", mlx_fft_rfft, mlx_fft_rfft2, mlx_fft_rfftn, false, true},
    {"irfft", mlx_fft_irfft, mlx_fft_irfft2, mlx_fft_irfftn, true, true},
};

static int extent_read(const Transform *t, int n) { return t->real && t->inverse ? n / 2 + 1 : n; }
static mlx_dtype dtype_read(const Transform *t) { return t->real && !t->inverse ? MLX_FLOAT32 : MLX_COMPLEX64; }

/* Complex noise, or its real part. */
static mlx_array noise(mlx_dtype dtype, Shape shape) {
  mlx_array key = GET(mlx_array, mlx_random_key, random_word());
  shape.dim[shape.rank - 1] *= dtype == MLX_COMPLEX64 ? 2 : 1;
  return evaluated(OP(mlx_view, OP(mlx_random_uniform, F32("-1"), F32("1"), DIMS(shape), MLX_FLOAT32, key), dtype));
}

static double complex element(const float *data, mlx_dtype dtype, size_t i) {
  return dtype == MLX_COMPLEX64 ? data[2 * i] + I * (double)data[2 * i + 1] : data[i];
}

/* Element k of the orthonormal transform of the line that starts at element `first`. */
static double complex defining_sum(const Transform *t, const float *x, size_t first, int n, int k) {
  double complex total = 0, power = 1, root = cexp((t->inverse ? 2 : -2) * M_PI * I * k / n);
  for (int j = 0; j < extent_read(t, n); j++, power *= root) {
    bool mirrored = t->real && t->inverse && j != 0 && 2 * j != n;
    total += (mirrored ? 2 : 1) * element(x, dtype_read(t), first + (size_t)j) * power;
  }
  return (t->real && t->inverse ? creal(total) : total) / sqrt(n);
}

/* Checks both ends of the result, and some elements between. */
static void check_rows(const Transform *t, mlx_array x, int n, mlx_array result) {
  int rows = mlx_array_dim(x, 0), written = t->real && !t->inverse ? n / 2 + 1 : n;
  EXPECT_SHAPE(result, rows, written);
  const float *in = data_of(x), *out = data_of(result);
  for (int i = 0, size = rows * written; in && out && i < 6; i++) {
    int at = i == 0 ? 0 : i == 1 ? size - 1 : random_below(size);
    double complex want = defining_sum(t, in, (size_t)(at / written) * (size_t)extent_read(t, n), n, at % written);
    CHECK_RANGE(cabs(element(out, mlx_array_dtype(result), (size_t)at) - want), 0, 2e-6);
  }
}

static void check_length(int rows, int n) {
  FOR_EACH(t, transforms) {
    size_t mark = pool_mark();
    describe("%s of %d lines of length %d", t->name, rows, n);
    mlx_array x = noise(dtype_read(t), SHAPE(rows, extent_read(t, n)));
    mlx_array columns = OP(mlx_contiguous, OP(mlx_transpose, x), false);
    check_rows(t, x, n, OP(t->one, x, n, 1, ORTHO));
    if (rows > 1) check_rows(t, x, n, OP(mlx_transpose, OP(t->one, columns, n, 0, ORTHO)));
    pool_release(mark);
  }
}

TEST(every_short_length_in_bands) {
  FOR_EACH_ISA
    for (int n = 1; n <= 70; n++) check_length(11, n);
}

TEST(lengths_that_take_each_method) {
  static const int lengths[] = {64, 67, 74, 77, 128, 134, 243, 268, 1000, 1024, 2310, 4099, 67 * 71, 8198};
  FOR_EACH_ISA
    FOR_EACH(n, lengths) {
      check_length(1, *n);
      check_length(2, *n);
      if (*n < 2000) check_length(9, *n);
    }
}

/* Every element, against the same lines in a band of their own. A lane's arithmetic does not depend on its company. */
static void check_company(const Transform *t, Shape shape, int axis, int n) {
  size_t mark = pool_mark();
  shape.dim[axis] = extent_read(t, n);
  describe("%s of %s along axis %d", t->name, shape_text(shape), axis);
  mlx_array x = noise(dtype_read(t), shape);
  mlx_array lines = OP(mlx_reshape, OP(mlx_swapaxes, x, axis, 2), INTS(-1, shape.dim[axis]));
  mlx_array got = OP(mlx_flatten, OP(mlx_swapaxes, OP(t->one, x, n, axis, ORTHO), axis, 2), 0, 1);
  for (int count = mlx_array_dim(lines, 0), next = 0; next < count; next += 8) {
    int begin = next + 8 <= count ? next : count - 8;
    mlx_array band = OP(mlx_slice, lines, INTS(begin, 0), INTS(begin + 8, shape.dim[axis]), INTS(1, 1));
    EXPECT_SAME(OP(mlx_slice, got, INTS(begin, 0), INTS(begin + 8, mlx_array_dim(got, 1)), INTS(1, 1)),
                OP(t->one, band, n, 1, ORTHO));
  }
  pool_release(mark);
}

TEST(lines_on_each_side_of_a_wide_band) {
  static const int counts[] = {9, 15, 16, 17, 25, 32, 33, 40, 41}, lengths[] = {7, 8, 15, 16, 17, 30, 67};
  FOR_EACH_ISA
    FOR_EACH(t, transforms)
      FOR_EACH(count, counts)
        FOR_EACH(n, lengths) {
          check_company(t, SHAPE(1, *count, 0), 2, *n);
          check_company(t, SHAPE(1, 0, *count), 1, *n);
          check_company(t, SHAPE(2, 0, *count), 1, *n);
        }
}

/* Its matrix has sides that take wide bands, narrow ones or one of each, whole or in part. */
TEST(a_line_alone_agrees_with_a_band_everywhere) {
  static const int lengths[] = {7 * 11,  8 * 16,  9 * 9,   15 * 16, 16 * 17,
                                17 * 31, 25 * 25, 33 * 37, 4 * 131, 2 * 9 * 41};
  FOR_EACH_ISA
    FOR_EACH(t, transforms)
      FOR_EACH(n, lengths) {
        describe("%s of length %d", t->name, *n);
        mlx_array x = noise(dtype_read(t), SHAPE(1, extent_read(t, *n)));
        mlx_array copies = OP(t->one, OP(mlx_broadcast_to, x, INTS(13, extent_read(t, *n))), *n, 1, ORTHO);
        CHECK_RANGE(item_of(OP(mlx_max, OP(mlx_abs, SUB(copies, OP(t->one, x, *n, 1, ORTHO))), false)), 0, 2e-6);
      }
}

TEST(threads_change_no_bits) {
  const Shape shapes[] = {SHAPE(1, 1 << 17), SHAPE(1, 65537), SHAPE(700, 60), SHAPE(7, 6000), SHAPE(16, 4006)};
  FOR_EACH(shape, shapes) {
    int n = shape->dim[1];
    describe("%s", shape_text(*shape));
    mlx_array x = noise(MLX_FLOAT32, *shape), results[2];
    for (int i = 0; i < 2; i++) {
      OK(braze_set_threads(1 + 2 * i));
      results[i] = evaluated(OP(mlx_fft_rfft, x, n, 1, ORTHO));
    }
    CHECK(memcmp(data_of(results[0]), data_of(results[1]), mlx_array_nbytes(results[0])) == 0);
    mlx_array back = OP(mlx_fft_irfft, results[1], n, 1, ORTHO);
    CHECK_RANGE(item_of(OP(mlx_max, OP(mlx_abs, SUB(back, x)), false)), 0, 3e-6);
  }
}

TEST(any_layout_and_axis) {
  FOR_EACH(t, transforms)
    FOR_EACH_LAYOUT(layout)
      for (int axis = 0; axis < 3; axis++) {
        describe("%s, layout %d, axis %d", t->name, layout, axis);
        Host x = host_random(dtype_read(t), SHAPE(3, 6, 5), -1, 1);
        int n = t->real && t->inverse ? 2 * x.shape.dim[axis] - 1 : x.shape.dim[axis];
        mlx_array last = OP(mlx_contiguous, OP(mlx_swapaxes, array_of(x), axis, 2), false);
        EXPECT_SAME(OP(t->one, array_in_layout(x, layout), n, axis - 3, BACKWARD),
                    OP(mlx_swapaxes, OP(t->one, last, n, 2, BACKWARD), axis, 2));
      }
}

TEST(several_axes_are_one_after_another) {
  FOR_EACH(t, transforms) {
    describe("%s", t->name);
    mlx_array x = noise(dtype_read(t), SHAPE(5, 2, 3));
    mlx_array want = t->inverse ? OP(t->one, OP(mlx_fft_ifft, x, 7, 2, BACKWARD), 4, 0, BACKWARD)
                                : OP(mlx_fft_fft, OP(t->one, x, 4, 0, BACKWARD), 7, 2, BACKWARD);
    EXPECT_CLOSE(OP(t->two, x, INTS(7, 4), INTS(-1, 0), BACKWARD), want, 1e-6);
    EXPECT_CLOSE(OP(t->many, x, INTS(7, 4), INTS(-1, 0), BACKWARD), want, 1e-6);
    EXPECT_SAME(OP(t->many, x, NO_INTS, NO_INTS, BACKWARD), x);
  }
}

TEST(norms_lengths_and_dtypes) {
  mlx_array x = I32("[1, 2, 3, 4]");
  EXPECT(OP(mlx_fft_fft, x, 4, 0, BACKWARD), MLX_COMPLEX64, "[10, -2+2j, -2, -2-2j]");
  EXPECT(OP(mlx_fft_rfft, x, 4, 0, MLX_FFT_NORM_FORWARD), MLX_COMPLEX64, "[2.5, -0.5+0.5j, -0.5]");
  EXPECT(OP(mlx_fft_ifft, x, 2, 0, BACKWARD), MLX_COMPLEX64, "[1.5, -0.5]");
  EXPECT(OP(mlx_fft_ifft, x, 2, 0, MLX_FFT_NORM_FORWARD), MLX_COMPLEX64, "[3, -1]");
  EXPECT(OP(mlx_fft_rfft, C64("[1+5j, 2]"), 4, 0, BACKWARD), MLX_COMPLEX64, "[3, 1-2j, -1]");
  EXPECT_F32(OP(mlx_fft_irfft, ARRAY(MLX_FLOAT16, "[8]"), 4, 0, BACKWARD), "[2, 2, 2, 2]");
  EXPECT(OP(mlx_fft_fft, F32("[]"), 2, 0, BACKWARD), MLX_COMPLEX64, "[0, 0]");
  EXPECT_SHAPE(evaluated(OP(mlx_fft_rfft, counting(MLX_FLOAT32, SHAPE(0, 6)), 6, 1, BACKWARD)), 0, 4);
}

TEST(frequencies_and_shifts) {
  EXPECT_F32(OP(mlx_fft_fftfreq, 5, 0.5), "[0, 0.4, 0.8, -0.8, -0.4]");
  EXPECT_F32(OP(mlx_fft_fftfreq, 4, 1), "[0, 0.25, -0.5, -0.25]");
  EXPECT_F32(OP(mlx_fft_rfftfreq, 4, 1), "[0, 0.25, 0.5]");
  mlx_array x = I32("[[0, 1, 2], [3, 4, 5]]");
  EXPECT_I32(OP(mlx_fft_fftshift, x, INTS(0, -1)), "[[5, 3, 4], [2, 0, 1]]");
  EXPECT_I32(OP(mlx_fft_ifftshift, x, INTS(1)), "[[1, 2, 0], [4, 5, 3]]");
  EXPECT_F32(OP(mlx_fft_fftshift, F32("[]"), INTS(0)), "[]");
}

TEST(bad_arguments) {
  mlx_array x = F32("[[1, 2], [3, 4]]"), res = NO_ARRAY;
  FAILS("[fft]|positive|0", mlx_fft_fft(&res, x, 0, 0, BACKWARD, test_stream));
  FAILS("[irfft]|axis|2", mlx_fft_irfft(&res, x, 2, 2, BACKWARD, test_stream));
  FAILS("scalar", mlx_fft_rfft(&res, F32("1"), 1, 0, BACKWARD, test_stream));
  FAILS("7 is not a norm", mlx_fft_ifft(&res, x, 2, 0, (mlx_fft_norm)7, test_stream));
  FAILS("1 lengths for 2 axes", mlx_fft_fft2(&res, x, INTS(2), INTS(0, 1), BACKWARD, test_stream));
  FAILS("[fftn]", mlx_fft_fftn(&res, x, INTS(2, 2), INTS(0, -2), BACKWARD, test_stream));
  FAILS("positive|-1", mlx_fft_fftfreq(&res, -1, 1, test_stream));
  FAILS("spacing", mlx_fft_rfftfreq(&res, 4, 0, test_stream));
  FAILS("axis|5", mlx_fft_fftshift(&res, x, INTS(5), test_stream));
  CHECK(!res.ctx);
}

/* ---- For the catalogue, whose derivatives take and give float64 ---- */

static mlx_array joined(const mlx_array *x) {
  return ADD(OP(mlx_astype, x[0], MLX_COMPLEX64), MUL(OP(mlx_astype, x[1], MLX_COMPLEX64), C64("0+1j")));
}

static mlx_array parts(mlx_array z) {
  return OP(mlx_astype, ADD(OP(mlx_real, z), times(OP(mlx_imag, z), 0.5)), MLX_FLOAT64);
}

#define SMALL(...) WITHIN(-0.5, 0.5, __VA_ARGS__)

SINGLE_USE(fft, parts(OP(mlx_fft_fft, joined(x), 4, 1, ORTHO)), SMALL(2, 3), SMALL(2, 3))
SINGLE_USE(ifft2, parts(OP(mlx_fft_ifft2, joined(x), INTS(2, 3), INTS(0, 1), BACKWARD)), SMALL(2, 3), SMALL(2, 3))
SINGLE_USE(rfft_even, parts(OP(mlx_fft_rfft, x[0], 6, 1, ORTHO)), SMALL(2, 6))
SINGLE_USE(rfft_odd, parts(OP(mlx_fft_rfft, x[0], 5, 0, ORTHO)), SMALL(6, 2))
SINGLE_USE(irfft_even, parts(OP(mlx_fft_irfft, joined(x), 4, 1, BACKWARD)), SMALL(2, 3), SMALL(2, 3))
SINGLE_USE(irfftn_odd, parts(OP(mlx_fft_irfftn, joined(x), INTS(2, 5), INTS(0, 1), ORTHO)), SMALL(2, 3), SMALL(2, 3))
USE(fftshift, OP(mlx_fft_fftshift, x[0], INTS(0, 1)), ANY(2, 3))
