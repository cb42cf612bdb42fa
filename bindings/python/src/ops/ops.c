#include "ops.h"

Ints axes_or_all(Call *c, Arg axes, mlx_array x) {
  if (axes.object) return axes.ints;
  int rank = rank_of(x), *all = allocate(c, (size_t)rank * sizeof *all);
  for (int axis = 0; all && axis < rank; axis++) all[axis] = axis;
  return (Ints){all, all ? (size_t)rank : 0};
}

Ints one_for_each(Call *c, Ints values, size_t count, const char *what) {
  static const int zeros[MAX_RANK];
  if (values.n == count) return values;
  if (values.n != 1) fail(c, PyExc_ValueError, "%s needs 1 or %zu entries, got %zu", what, count, values.n);
  int *each = allocate(c, count * sizeof *each);
  for (size_t i = 0; each && i < count; i++) each[i] = values.v[0];
  return each ? (Ints){each, count} : (Ints){zeros, Py_MIN(count, MAX_RANK)};
}

mlx_array operand_as(Call *c, PyObject *object, mlx_dtype dtype) {
  return CALL(mlx_astype, operand_like(c, object, dtype), dtype);
}

PyObject *give_pair(Call *c, mlx_array first, mlx_array second) {
  if (c->failed) return NULL;
  return give_tuple(c, own_vector(c, mlx_vector_array_new_data((mlx_array[]){first, second}, 2)));
}
