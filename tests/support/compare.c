/* Comparing arrays with what they should hold. */
#include "arrays.h"

static bool has_shape(Place place, mlx_array got, Shape want) {
  Shape shape = shape_of(got);
  if (shape.rank == want.rank && memcmp(shape.dim, want.dim, want.rank * sizeof(int)) == 0) return true;
  report(place, "the shape is %s, expected %s", shape_text(shape), shape_text(want));
  return false;
}

void expect_shape(Place place, mlx_array got, Shape want) { has_shape(place, got, want); }

/* The array's elements, or null after reporting why they cannot be compared. */
static const void *comparable_data(Place place, mlx_array got, mlx_dtype dtype, Shape shape) {
  const void *data = got.ctx ? data_of(got) : NULL;
  if (!data)
    report(place, "the array cannot be read");
  else if (mlx_array_dtype(got) != dtype)
    report(place, "the dtype is %s, expected %s", dtypes[mlx_array_dtype(got)].name, dtypes[dtype].name);
  else if (has_shape(place, got, shape))
    return data;
  return NULL;
}

static void report_element(Place place, mlx_dtype dtype, Shape shape, size_t i, Number got, Number want) {
  const char *position = shape_text(position_of(shape, i));
  if (dtype == MLX_COMPLEX64)
    report(place, "element %s is %.9Lg%+.9Lgj, expected %.9Lg%+.9Lgj", position, creall(got), cimagl(got), creall(want),
           cimagl(want));
  else
    report(place, "%s element %s is %.20Lg, expected %.20Lg", dtypes[dtype].name, position, creall(got), creall(want));
}

static bool is_near(long double got, long double want, long double allowed) {
  return got == want || (isnan(got) && isnan(want)) || (isfinite(want) && fabsl(got - want) <= allowed);
}

void expect_values(Place place, mlx_array got, Host want, double tolerance) {
  const void *data = comparable_data(place, got, want.dtype, want.shape);
  for (size_t i = 0; data && i < want.size; i++) {
    Number a = load_element(want.dtype, data, i), b = round_to(want.dtype, want.at[i]);
    if (a == b) continue;
    long double allowed = tolerance * fmaxl(1, fmaxl(fabsl(creall(b)), fabsl(cimagl(b))));
    if (is_near(creall(a), creall(b), allowed) && is_near(cimagl(a), cimagl(b), allowed)) continue;
    report_element(place, want.dtype, want.shape, i, a, b);
    return;
  }
}

static bool is_identical(long double a, long double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

void expect_same_bits(Place place, mlx_array got, mlx_array want) {
  mlx_dtype dtype = mlx_array_dtype(want);
  const char *expected = data_of(want), *data = comparable_data(place, got, dtype, shape_of(want));
  if (!data || !expected || memcmp(data, expected, mlx_array_nbytes(want)) == 0) return;
  for (size_t i = 0, n = mlx_array_size(want), size = dtypes[dtype].size; i < n; i++) {
    if (memcmp(data + i * size, expected + i * size, size) == 0) continue;
    Number a = load_element(dtype, data, i), b = load_element(dtype, expected, i);
    if (is_identical(creall(a), creall(b)) && is_identical(cimagl(a), cimagl(b))) continue;
    report_element(place, dtype, shape_of(want), i, a, b);
    return;
  }
}
