/* What the files of the planner's first pass share. Each function gives the number of the value that it adds.
 *
 * No node has the primitives that these files define, so they have no rules and are not registered. */
#pragma once

#include "plan/planner.h"

/* How many elements of a long row are reduced at a time. */
enum { ROW_SEGMENT = 4096 };

/* Where the values that are being added come from. */
typedef struct {
  Planner *p;
  int entry; /* On the tape. */
  bool unfused;
} Provenance;

/* Adds a value that is dense, and its own base. Pointers to earlier values become invalid. */
int bz_add_value(const Provenance *at, ValueKind kind, Op op);
/* A view that starts at the first element of `of`. */
int bz_add_view_of(const Provenance *at, int of, Ints shape, const int64_t *strides);
/* The same, with the strides of a dense array. `shape` is copied. */
int bz_add_dense_view(const Provenance *at, int of, Ints shape);
/* `inputs` is copied. */
int bz_add_element(const Provenance *at, const Prim *prim, Dtype dtype, Ints shape, Ints inputs);
/* The element op that merges two values as `combine` does. */
int bz_add_combined(const Provenance *at, Combine combine, Ints shape, int first, int second);
/* `start` plus each index times its stride. */
int bz_add_position(const Provenance *at, Dtype dtype, Ints shape, int64_t start, const int64_t *strides);
/* If the value is a view of a cheap op, gives that op on views of its inputs, which is dense. Otherwise the value. */
int bz_without_view(const Provenance *at, int id);
int bz_lower_iota(const Provenance *at, Op op);
int bz_lower_random_bits(const Provenance *at, Op op);
int bz_lower_gather(const Provenance *at, Op op);
/* `length` items along an axis with a stride of 1. Each line has a start of its own, which must be in range. */
int bz_add_dynamic_slice(const Provenance *at, int array, int axis, int starts, int length);
int bz_lower_scatter(const Provenance *at, Op op);
int bz_lower_overlap_add(const Provenance *at, Op op);
int bz_lower_concatenate(const Provenance *at, Op op);
/* If the value is a transposed element op, gives the same array, stored densely by the op's loop. Otherwise NOWHERE. */
int bz_add_stored_transposed(const Provenance *at, int id);
/* The bytes of an array, in row-major order, as an array of this type. */
int bz_add_bytes_of(const Provenance *at, int of, Dtype dtype, Ints shape);
int bz_add_reduction(const Provenance *at, Op op);
/* A reduction over one run of axes, as element ops. NOWHERE if it does not suit that. */
int bz_add_unrolled(const Provenance *at, Op op, AxisRun run);
/* The result of a core, by cheaper means. NOWHERE if there are none. */
int bz_add_simplified(const Provenance *at, Op op);

/* An integer that is part of the plan, but not of a loop's code. */
static inline int bz_add_number(const Provenance *at, Dtype dtype, int64_t number) {
  return bz_add_position(at, dtype, NO_INTS, number, NULL);
}

/* `shape`, with another extent along one axis. */
static inline Ints bz_with_extent(Arena *arena, Ints shape, int axis, int extent) {
  int *extents = bz_arena_copy(arena, shape.v, (size_t)shape.n * sizeof(int));
  extents[axis] = extent;
  return (Ints){extents, shape.n};
}

/* `shape`, with an extent of 1 along each axis that these strides repeat. */
static inline Ints bz_distinct_shape(Arena *arena, Ints shape, const int64_t *strides) {
  int *extents = ARENA_NEW(arena, int, shape.n);
  for (int axis = 0; axis < shape.n; axis++) extents[axis] = strides[axis] ? shape.v[axis] : MIN(shape.v[axis], 1);
  return (Ints){extents, shape.n};
}

/* A new list: `first`, and then `rest`. */
static inline Ints bz_list_of(Arena *arena, int first, Ints rest) {
  int *list = ARENA_NEW(arena, int, rest.n + 1);
  for (int i = 0; i <= rest.n; i++) list[i] = i ? rest.v[i - 1] : first;
  return (Ints){list, rest.n + 1};
}

/* Each makes a value one of the plan's results. `index` is its place among a body's or a tuple's, or else -1. */
void bz_want_in_body(const Provenance *at, int index, int value, bool is_own_state);
void bz_want_on_tape(const Provenance *at, int index, int value);
