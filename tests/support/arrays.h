/* Making arrays, reading them back, and comparing them. Everything returned belongs to the pool. */
#pragma once

#include "dtypes.h"

typedef int (*UnaryOp)(mlx_array *, mlx_array, mlx_stream);
typedef int (*BinaryOp)(mlx_array *, mlx_array, mlx_array, mlx_stream);

#define NO_ARRAY ((mlx_array){0})
#define NO_DTYPE ((mlx_optional_dtype){0})

/* ---- Shapes ---- */

enum { MAX_RANK = 8 };

typedef struct {
  int rank;
  int dim[MAX_RANK];
} Shape;

/* INTS, NO_INTS and DIMS each stand for two arguments: a pointer and a count. */
#define INTS(...) (const int[]){__VA_ARGS__}, COUNT(((int[]){__VA_ARGS__}))
#define NO_INTS NULL, 0
#define DIMS(shape) (shape).dim, (shape).rank
#define SHAPE(...) ((Shape){COUNT(((int[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((Shape){0, {0}})

Shape shape_of(mlx_array x);
size_t size_of(Shape shape);
const char *shape_text(Shape shape);
/* The position of the i-th element in row-major order. */
Shape position_of(Shape shape, size_t i);
/* The reverse, with broadcasting: `position` may have more axes, and axes of length 1 ignore it. */
size_t offset_of(Shape shape, Shape position);
/* False if the two do not broadcast. */
bool broadcast_shapes(Shape a, Shape b, Shape *both);

/* ---- Values held by the test, in row-major order ---- */

typedef struct {
  mlx_dtype dtype;
  Shape shape;
  size_t size;
  Number *at;
} Host;

Host host_zeros(mlx_dtype dtype, Shape shape);
/* From text such as "2.5", "[1-2j, nan]" or "[[1, 2], [3, 4]]". */
Host host_parse(mlx_dtype dtype, const char *text);
/* Uniform in [low, high). Unsigned dtypes start no lower than 0, and bool ignores the range. */
Host host_random(mlx_dtype dtype, Shape shape, double low, double high);
Host host_of(mlx_array x);

/* The source of sample data, on each thread. Every test starts from the same seed. */
void seed_samples(uint64_t seed);
uint64_t random_word(void);
int random_below(int limit);
double random_between(double low, double high);

/* ---- Arrays ---- */

typedef enum { DENSE, TRANSPOSED, REVERSED, STRIDED, LAYOUT_COUNT } Layout;
#define FOR_EACH_LAYOUT(layout) for (Layout layout = DENSE; layout < LAYOUT_COUNT; layout++)

mlx_array array_of(Host host);
/* The same values, as a view of data that is stored another way. */
mlx_array array_in_layout(Host host, Layout layout);
mlx_array random_array(mlx_dtype dtype, Shape shape, double low, double high);
/* 0, 1, 2, ... */
mlx_array counting(mlx_dtype dtype, Shape shape);
mlx_array scalar(mlx_dtype dtype, Number value);
mlx_array scalar_like(mlx_array x, Number value);
mlx_array evaluated(mlx_array x);
bool is_available(mlx_array x);
/* Null on failure. */
const void *data_of(mlx_array x);
/* The only element, or NaN on failure. */
double item_of(mlx_array x);

#define ARRAY(dtype, text) array_of(host_parse(dtype, text))
#define BOOLS(text) ARRAY(MLX_BOOL, text)
#define I32(text) ARRAY(MLX_INT32, text)
#define F32(text) ARRAY(MLX_FLOAT32, text)
#define C64(text) ARRAY(MLX_COMPLEX64, text)

/* ---- Lists of arrays ---- */

enum { MAX_ARRAYS = 12 };

typedef struct {
  int count;
  mlx_array at[MAX_ARRAYS];
} Arrays;

#define ARRAYS(...) arrays_from((mlx_array[]){__VA_ARGS__}, COUNT(((mlx_array[]){__VA_ARGS__})))
#define NO_ARRAYS ((Arrays){0})
#define VECTOR(...) vector_of(ARRAYS(__VA_ARGS__))
/* As OP, for an operation with several results. */
#define OPS(...) arrays_in(GET(mlx_vector_array, __VA_ARGS__, test_stream))

Arrays arrays_from(const mlx_array *items, size_t count);
Arrays arrays_in(mlx_vector_array vector);
mlx_vector_array vector_of(Arrays arrays);

/* ---- Comparing: dtype, shape and every element. NaN equals NaN ---- */

/* Rounds `want` to its dtype, and allows an error of tolerance * max(1, |want|). */
void expect_values(Place place, mlx_array got, Host want, double tolerance);
void expect_same_bits(Place place, mlx_array got, mlx_array want);
void expect_shape(Place place, mlx_array got, Shape want);

#define EXPECT(got, dtype, text) expect_values(HERE, got, host_parse(dtype, text), 0)
#define EXPECT_NEAR(got, dtype, text, tolerance) expect_values(HERE, got, host_parse(dtype, text), tolerance)
#define EXPECT_BOOLS(got, text) EXPECT(got, MLX_BOOL, text)
#define EXPECT_I32(got, text) EXPECT(got, MLX_INT32, text)
#define EXPECT_F32(got, text) EXPECT(got, MLX_FLOAT32, text)
#define EXPECT_HOST(got, want, tolerance) expect_values(HERE, got, want, tolerance)
#define EXPECT_CLOSE(got, want, tolerance) expect_values(HERE, got, host_of(want), tolerance)
#define EXPECT_SAME(got, want) expect_same_bits(HERE, got, want)
#define EXPECT_SHAPE(got, ...) expect_shape(HERE, got, SHAPE(__VA_ARGS__))
