#include "scope.h"

#include "system.h"

Scope scope_open(void) {
  Scope s = {.stream = mlx_stream_new()};
  mlx_device device = mlx_device_new();
  mlx_get_default_device(&device);
  mlx_get_default_stream(&s.stream, device);
  mlx_device_free(device);
  return s;
}

void scope_close(Scope *s) {
  for (size_t i = 0; i < s->count; i++) mlx_array_free(s->handles[i]);
  free(s->handles);
  mlx_stream_free(s->stream);
}

mlx_array keep(Scope *s, mlx_array x) {
  if (s->count == s->capacity) {
    s->capacity = 2 * s->capacity + 32;
    s->handles = resize(s->handles, s->capacity, sizeof(mlx_array));
  }
  s->handles[s->count++] = x;
  return x;
}

void unpack(Scope *s, mlx_vector_array vector, mlx_array *arrays) {
  for (size_t i = 0, count = mlx_vector_array_size(vector); i < count; i++) {
    mlx_array element = mlx_array_new();
    mlx_vector_array_get(&element, vector, i);
    arrays[i] = keep(s, element);
  }
}

mlx_array scalar(Scope *s, float value) { return keep(s, mlx_array_new_float32(value)); }

mlx_array unary(Scope *s, UnaryOp op, mlx_array x) {
  mlx_array result = mlx_array_new();
  op(&result, x, s->stream);
  return keep(s, result);
}

mlx_array binary(Scope *s, BinaryOp op, mlx_array a, mlx_array b) {
  mlx_array result = mlx_array_new();
  op(&result, a, b, s->stream);
  return keep(s, result);
}

mlx_array reshape(Scope *s, mlx_array x, const int *shape, size_t rank) {
  mlx_array result = mlx_array_new();
  mlx_reshape(&result, x, shape, rank, s->stream);
  return keep(s, result);
}

mlx_array swap_axes(Scope *s, mlx_array x, int first, int second) {
  mlx_array result = mlx_array_new();
  mlx_swapaxes(&result, x, first, second, s->stream);
  return keep(s, result);
}

mlx_array take(Scope *s, mlx_array x, mlx_array indices, int axis) {
  mlx_array result = mlx_array_new();
  mlx_take_axis(&result, x, indices, axis, s->stream);
  return keep(s, result);
}

mlx_array per_row(Scope *s, AxisOp op, mlx_array x) {
  mlx_array result = mlx_array_new();
  op(&result, x, -1, true, s->stream);
  return keep(s, result);
}
