/* What an index means, by NumPy's rules.
 *
 * Its slices, integers and Nones make a *view* of the source. Its arrays then pick from axes of that view. */
#pragma once

#include "array.h"

typedef struct {
  int v[MAX_RANK];
  size_t n;
} Axes;

typedef struct {
  int rank; /* Of the source, which the next three follow. */
  int start[MAX_RANK], stop[MAX_RANK], step[MAX_RANK];
  bool is_sliced; /* Some axis is not taken whole. */
  Axes dropped;   /* Axes of the source that an integer removes. */
  int view_rank;
  Axes added;  /* Axes of the view that None adds. */
  Axes picked; /* Axes of the view that have an array of positions. */
  mlx_vector_array positions;
  int place; /* Where the positions' own axes go in the result. */
} Selection;

#define BOUNDS(s) (s)->start, (size_t)(s)->rank, (s)->stop, (size_t)(s)->rank, (s)->step, (size_t)(s)->rank

/* A whole index or one of its items, with any list or foreign array made into an array. */
PyObject *plain_index(Call *c, PyObject *index);
static inline bool is_mask(PyObject *index) { return is_array(index) && kind_of(handle_of(index)) == KIND_BOOL; }
bool select_from(Call *c, mlx_array x, PyObject *index, Selection *s);

/* A view of the array, unless the index has arrays. */
PyObject *give_items(Call *c, PyObject *array, PyObject *index);

/* How new values meet the old ones. */
typedef struct {
  __typeof__(mlx_slice_update) *slice;
  __typeof__(mlx_scatter) *scatter;
} Update;

/* `x` with the selected items updated. The value has the dtype of `x`. */
mlx_array update_items(Call *c, mlx_array x, PyObject *index, mlx_array value, Update update);
mlx_array set_items(Call *c, mlx_array x, PyObject *index, mlx_array value);
