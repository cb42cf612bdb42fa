/* The attribute of as_strided, and of the overlap-add that is its transpose. */
#pragma once

#include "base/shape.h"

/* A view of an array's last axis, along which the strides and the offset count. An axis of extent 1 has stride 0. */
typedef struct {
  Shape shape;
  int strides[BZ_MAX_RANK], offset;
} Windows;

/* The first of the last axes that together cover consecutive positions. */
static inline int bz_first_consecutive_axis(const Windows *w) {
  int axis = w->shape.rank;
  for (int64_t covered = 1; axis > 0 && (w->shape.dim[axis - 1] == 1 || w->strides[axis - 1] == covered); axis--)
    covered *= w->shape.dim[axis - 1];
  return axis;
}
