/* Shapes, and the strides that lay them out in memory. */
#pragma once

#include "base/common.h"

/* A list with an entry per axis, held by value: extents, a permutation, or axis numbers. */
typedef struct {
  int rank;
  int dim[BZ_MAX_RANK];
} Shape;

static inline Ints bz_ints(const Shape *shape) { return (Ints){shape->dim, shape->rank}; }
/* `list` has at most BZ_MAX_RANK entries. */
Shape bz_shape_from(Ints list);
bool bz_ints_equal(Ints a, Ints b);
int64_t bz_product(Ints list);
/* The entries from `first` up to but not including `end`. */
static inline Ints bz_sublist(Ints list, int first, int end) { return (Ints){list.v + first, end - first}; }

/* Widens `shape` to cover `other` by NumPy's rule. False if they conflict. */
bool bz_broadcast_with(Shape *shape, Ints other);

/* Strides count elements. */
void bz_dense_strides(Ints shape, int64_t *strides);
bool bz_is_dense(Ints shape, const int64_t *strides);
/* The strides that broadcast an array of `shape` to the larger `rank`: 0 along each repeated axis. */
void bz_broadcast_strides(Ints shape, const int64_t *strides, int rank, int64_t *result);
/* The strides of a view of shape `to` with the same elements in the same order. False if the reshape needs a copy. */
bool bz_reshape_strides(Ints from, const int64_t *strides, Ints to, int64_t *result);
/* The offset, in elements, of the element whose row-major number is `index`. */
int64_t bz_offset_of(Ints shape, const int64_t *strides, int64_t index);
