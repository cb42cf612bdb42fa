#include "base/shape.h"

Shape bz_shape_from(Ints list) {
  Shape shape = {.rank = list.n};
  for (int i = 0; i < list.n; i++) shape.dim[i] = list.v[i];
  return shape;
}

bool bz_ints_equal(Ints a, Ints b) {
  if (a.n != b.n) return false;
  for (int i = 0; i < a.n; i++)
    if (a.v[i] != b.v[i]) return false;
  return true;
}

int64_t bz_product(Ints list) {
  int64_t product = 1;
  for (int i = 0; i < list.n; i++) product *= list.v[i];
  return product;
}

bool bz_broadcast_with(Shape *shape, Ints other) {
  int rank = MAX(shape->rank, other.n);
  for (int back = 1; back <= rank; back++) {
    int a = back <= shape->rank ? shape->dim[shape->rank - back] : 1;
    int b = back <= other.n ? other.v[other.n - back] : 1;
    if (a != b && a != 1 && b != 1) return false;
    shape->dim[rank - back] = a == 1 ? b : a;
  }
  shape->rank = rank;
  return true;
}

void bz_dense_strides(Ints shape, int64_t *strides) {
  int64_t stride = 1;
  for (int i = shape.n - 1; i >= 0; i--) {
    strides[i] = stride;
    stride *= shape.v[i];
  }
}

bool bz_is_dense(Ints shape, const int64_t *strides) {
  int64_t stride = 1;
  bool dense = true;
  for (int i = shape.n - 1; i >= 0; i--) {
    dense &= shape.v[i] == 1 || strides[i] == stride;
    stride *= shape.v[i];
  }
  return dense || stride == 0;
}

void bz_broadcast_strides(Ints shape, const int64_t *strides, int rank, int64_t *result) {
  int added = rank - shape.n;
  for (int i = 0; i < rank; i++) result[i] = i < added || shape.v[i - added] == 1 ? 0 : strides[i - added];
}

bool bz_reshape_strides(Ints from, const int64_t *strides, Ints to, int64_t *result) {
  if (bz_is_dense(from, strides)) {
    bz_dense_strides(to, result);
    return true;
  }
  /* Working from the last axis, merges axes of `from` into a run of `left` evenly spaced elements until the run is a
   * multiple of the next extent of `to`, and then splits that axis off the run. */
  int64_t left = 1, stride = 0;
  for (int i = from.n - 1, j = to.n - 1; j >= 0; j--) {
    for (; left % to.v[j] != 0; i--) {
      if (from.v[i] == 1) continue;
      if (left == 1)
        stride = strides[i];
      else if (strides[i] != stride * left)
        return false;
      left *= from.v[i];
    }
    result[j] = stride;
    stride *= to.v[j];
    left /= to.v[j];
  }
  return true;
}

int64_t bz_offset_of(Ints shape, const int64_t *strides, int64_t index) {
  int64_t offset = 0;
  for (int i = shape.n - 1; i >= 0 && index > 0; i--) {
    offset += index % shape.v[i] * strides[i];
    index /= shape.v[i];
  }
  return offset;
}
