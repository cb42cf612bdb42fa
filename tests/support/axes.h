/* Sets of axes, and the lines of elements along one, for references written as plain loops. */
#pragma once

#include "arrays.h"

/* A set of axes is a bit mask. */
static inline Shape axes_in(unsigned mask) {
  Shape axes = SCALAR;
  for (int axis = 0; mask >> axis; axis++)
    if (mask >> axis & 1) axes.dim[axes.rank++] = axis;
  return axes;
}

static inline Shape reduced_shape(Shape shape, unsigned mask, bool keepdims) {
  Shape result = SCALAR;
  for (int axis = 0; axis < shape.rank; axis++) {
    bool reduced = mask >> axis & 1;
    if (!reduced || keepdims) result.dim[result.rank++] = reduced ? 1 : shape.dim[axis];
  }
  return result;
}

typedef struct {
  size_t start, step;
  int length;
} Line;

static inline size_t line_count(Shape shape, int axis) { return size_of(shape) / shape.dim[axis]; }

static inline Line line_of(Shape shape, int axis, size_t number) {
  size_t step = 1;
  for (int later = axis + 1; later < shape.rank; later++) step *= shape.dim[later];
  return (Line){number / step * step * shape.dim[axis] + number % step, step, shape.dim[axis]};
}

static inline Number *on_line(Host x, Line line, int i) { return &x.at[line.start + i * line.step]; }
