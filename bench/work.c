#include "work.h"

#include <string.h>

#include "layers.h"
#include "system.h"

static mlx_array chain_step(Scope *s, char step, mlx_array value, const mlx_array *in) {
  switch (step) {
  case 'a': return add(s, value, in[1]);
  case 's': return subtract(s, value, in[0]);
  case 'm': return multiply(s, value, in[1]);
  case 'x': return binary(s, mlx_maximum, value, in[0]);
  case 't': return unary(s, mlx_tanh, value);
  case 'g': return unary(s, mlx_sigmoid, value);
  default: die("no step is called '%c'", step);
  }
}

static mlx_array chain_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array value = in[0];
  for (const char *step = work->steps; *step; step++) value = chain_step(s, *step, value, in);
  return value;
}

static mlx_array sum_body(Scope *s, const Work *work, const mlx_array *in) {
  return add(s, add(s, in[0], in[1]), in[2]);
}
static mlx_array gelu_body(Scope *s, const Work *work, const mlx_array *in) { return gelu(s, in[0]); }
static mlx_array softmax_body(Scope *s, const Work *work, const mlx_array *in) { return softmax(s, in[0]); }
static mlx_array matmul_body(Scope *s, const Work *work, const mlx_array *in) { return matmul(s, in[0], in[1]); }

static mlx_array layer_norm_body(Scope *s, const Work *work, const mlx_array *in) {
  return layer_norm(s, in[0], in[1], in[2]);
}

static mlx_array arctan2_body(Scope *s, const Work *work, const mlx_array *in) {
  return binary(s, mlx_arctan2, in[0], in[1]);
}

static mlx_array remainder_body(Scope *s, const Work *work, const mlx_array *in) {
  return binary(s, mlx_remainder, in[0], in[1]);
}

static mlx_array argmax_body(Scope *s, const Work *work, const mlx_array *in) {
  return per_row(s, mlx_argmax_axis, in[0]);
}

static mlx_array column_means_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_mean_axis(&result, in[0], 0, false, s->stream);
  return keep(s, result);
}

static mlx_array cumsum_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_cumsum_axis(&result, in[0], 1, false, true, (mlx_optional_dtype){0}, s->stream);
  return keep(s, result);
}

static mlx_array sort_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_sort_axis(&result, in[0], 1, s->stream);
  return keep(s, result);
}

static mlx_array transpose_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_contiguous(&result, swap_axes(s, in[0], 0, 1), false, s->stream);
  return keep(s, result);
}

static mlx_array roll_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_roll_axis(&result, in[0], INTS(1), 1, s->stream);
  return keep(s, result);
}

static mlx_array repeat_body(Scope *s, const Work *work, const mlx_array *in) {
  mlx_array result = mlx_array_new();
  mlx_repeat_axis(&result, in[0], 2, 1, s->stream);
  return keep(s, result);
}

static const Work works[] = {
    {"chain", chain_body, .matrices = 2},
    {"sum", sum_body, .matrices = 3},
    {"gelu", gelu_body, .matrices = 1},
    {"softmax", softmax_body, .matrices = 1},
    {"layer_norm", layer_norm_body, .matrices = 1, .vectors = 2},
    {"matmul", matmul_body, .matrices = 2},
    {"arctan2", arctan2_body, .matrices = 2},
    {"remainder", remainder_body, .matrices = 2},
    {"argmax", argmax_body, .matrices = 1},
    {"column_means", column_means_body, .matrices = 1},
    {"cumsum", cumsum_body, .matrices = 1},
    {"sort", sort_body, .matrices = 1},
    {"transpose", transpose_body, .matrices = 1},
    {"roll", roll_body, .matrices = 1},
    {"repeat", repeat_body, .matrices = 1},
};

Work work_named(const char *name) {
  char head[16] = "";
  Work found = {0};
  sscanf(name, "%15[^:]", head);
  for (size_t i = 0; i < sizeof works / sizeof works[0]; i++)
    if (strcmp(works[i].name, head) == 0) found = works[i];
  if (!found.body) die("no function is called '%s'", name);
  sscanf(name, "%*[^:]:%63s", found.steps);
  return found;
}

static int trace(mlx_vector_array *result, mlx_vector_array arguments, void *payload) {
  const Work *work = payload;
  Scope s = scope_open();
  mlx_array in[MAX_INPUTS];
  unpack(&s, arguments, in);
  int status = mlx_vector_array_set_value(result, work->body(&s, work, in));
  scope_close(&s);
  return status;
}

mlx_closure work_compile(Work *work) {
  mlx_closure plain = mlx_closure_new_func_payload(trace, work, NULL), compiled = mlx_closure_new();
  mlx_compile(&compiled, plain, false);
  mlx_closure_free(plain);
  return compiled;
}

/* A value in [-2, 2), by arithmetic that NumPy repeats exactly. */
static float noise(uint32_t input, uint32_t index) {
  uint32_t hash = (index + 1 + (input << 26)) * 2654435761u;
  hash = (hash ^ hash >> 15) * 2246822519u;
  return (float)(hash >> 8) / (1 << 22) - 2;
}

static mlx_array noise_array(int input, const int *shape, size_t rank) {
  size_t size = 1;
  for (size_t axis = 0; axis < rank; axis++) size *= shape[axis];
  float *values = resize(NULL, size, sizeof(float));
  for (size_t i = 0; i < size; i++) values[i] = noise(input, i);
  mlx_array array = mlx_array_new_data(values, shape, (int)rank, MLX_FLOAT32);
  free(values);
  return array;
}

Inputs work_inputs(Scope *s, const Work *work, int rows, int columns) {
  Inputs inputs = {.count = work->matrices + work->vectors};
  for (int i = 0; i < inputs.count; i++)
    inputs.arrays[i] =
        keep(s, i < work->matrices ? noise_array(i, INTS(rows, columns)) : noise_array(i, INTS(columns)));
  return inputs;
}
