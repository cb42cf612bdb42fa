/* One small use of every op, for the tests that apply a transform to all of them. Any test file may add some. */
#pragma once

#include "functions.h"

typedef struct {
  mlx_dtype dtype;
  double low, high;
  Shape shape;
} Input;

typedef struct Use {
  const char *name;
  Formula formula;
  bool is_single; /* It passes through complex64 or float32, so it has float32's accuracy. */
  int input_count;
  Input inputs[MAX_ARRAYS];
  const struct Use *next;
} Use;

extern const Use *catalogue;

/* Runs the check on each use, under its name and in a pool of its own. */
void for_each_use(void (*check)(const Use *use));

mlx_array sample_input(Input input);
Arrays sample_inputs(const Use *use);
/* How far two ways of computing the use's result may differ. */
double rounding_of(const Use *use);

#define DEFINE_USE(label, single, expression, ...)                                                       \
  FORMULA(use_##label, expression)                                                                       \
  __attribute__((constructor)) static void add_##label(void) {                                           \
    static Use use;                                                                                      \
    use = (Use){#label, use_##label, single, COUNT(((Input[]){__VA_ARGS__})), {__VA_ARGS__}, catalogue}; \
    catalogue = &use;                                                                                    \
  }

/* A name, an expression in x[0], x[1], ..., and a description of each input. */
#define USE(label, ...) DEFINE_USE(label, false, __VA_ARGS__)
#define SINGLE_USE(label, ...) DEFINE_USE(label, true, __VA_ARGS__)

#define WITHIN(low, high, ...) ((Input){MLX_FLOAT64, low, high, SHAPE(__VA_ARGS__)})
#define ANY(...) WITHIN(-2, 2, __VA_ARGS__)
#define POSITIVE(...) WITHIN(0.5, 2, __VA_ARGS__)
#define ANY_SCALAR ((Input){MLX_FLOAT64, -2, 2, SCALAR})
#define WHOLE(low, high, ...) ((Input){MLX_INT32, low, high, SHAPE(__VA_ARGS__)})
#define MASK(...) ((Input){MLX_BOOL, 0, 2, SHAPE(__VA_ARGS__)})
#define KEY ((Input){MLX_UINT32, 0, 4e9, SHAPE(2)})

/* `x`, unless an argument that the op may do without is empty. Every input of a use must be needed. */
static inline mlx_array needing(mlx_array optional, mlx_array x) { return optional.ctx ? x : NO_ARRAY; }
