/* Ops that rearrange an array's axes, and that join, cut and extend arrays. */
#include "ops.h"
#include "views.h"

/* ---- Views ---- */

#define MAKE_VIEW(name, ...) \
  mlx_array name(Call *c, mlx_array x, Ints n) { return CALL(__VA_ARGS__); }

/* clang-format off */
MAKE_VIEW(reshaped, mlx_reshape, x, SPREAD(n))
MAKE_VIEW(transposed, mlx_transpose_axes, x, SPREAD(n))
MAKE_VIEW(with_axes_reversed, mlx_transpose, x)
static MAKE_VIEW(flattened, mlx_flatten, x, n.v[0], n.v[1])
static MAKE_VIEW(unflattened, mlx_unflatten, x, n.v[0], n.v + 1, n.n - 1)
static MAKE_VIEW(expanded, mlx_expand_dims_axes, x, SPREAD(n))
static MAKE_VIEW(squeezed, mlx_squeeze_axes, x, SPREAD(n))
static MAKE_VIEW(all_squeezed, mlx_squeeze, x)
static MAKE_VIEW(moved, mlx_moveaxis, x, n.v[0], n.v[1])
static MAKE_VIEW(swapped, mlx_swapaxes, x, n.v[0], n.v[1])
static MAKE_VIEW(flipped, mlx_flip_axes, x, SPREAD(n))
static MAKE_VIEW(all_flipped, mlx_flip, x)
static MAKE_VIEW(broadcast, mlx_broadcast_to, x, SPREAD(n))
    /* clang-format on */

    OP("reshape(a: array, /, shape: Sequence[int], " TO_ARRAY,
       "The same elements in another shape. One extent may be -1.") {
  return give_view(c, a[0].object, reshaped, a[1].ints);
}

OP("flatten(a: array, /, start_axis: int = 0, end_axis: int = -1, " TO_ARRAY,
   "Merge the axes from `start_axis` to `end_axis`, inclusive, into one.") {
  return give_view(c, a[0].object, flattened, INTS(a[1].integer, a[2].integer));
}

OP("unflatten(a: array, /, axis: int, shape: Sequence[int], " TO_ARRAY,
   "Split an axis into several. One extent may be -1.") {
  int *numbers = allocate(c, (1 + a[2].ints.n) * sizeof *numbers);
  if (!numbers) return NULL;
  numbers[0] = a[1].integer;
  for (size_t i = 0; i < a[2].ints.n; i++) numbers[1 + i] = a[2].ints.v[i];
  return give_view(c, a[0].object, unflattened, (Ints){numbers, 1 + a[2].ints.n});
}

OP("expand_dims(a: array, /, axis: Ints, " TO_ARRAY,
   "Insert axes of length 1. `axis` gives their positions in the result.") {
  return give_view(c, a[0].object, expanded, a[1].ints);
}

OP("squeeze(a: array, /, axis: Ints | None = None, " TO_ARRAY,
   "Remove the given axes, which must have length 1. By default, remove every axis of length 1.") {
  return give_view(c, a[0].object, a[1].object ? squeezed : all_squeezed, a[1].ints);
}

static PyObject *give_raised(Call *c, MakeView *raise, Arg arrays) {
  to_vector(c, arrays.items, arrays.count); /* Checks their types. */
  PyObject *raised = own_object(c, PyList_New(arrays.count));
  for (Py_ssize_t i = 0; i < arrays.count && !c->failed; i++)
    PyList_SET_ITEM(raised, i, give_view(c, arrays.items[i], raise, (Ints){0}));
  return c->failed ? NULL : Py_NewRef(arrays.count == 1 ? PyList_GET_ITEM(raised, 0) : raised);
}

#define AT_LEAST(rank)                                                                                         \
  static mlx_array at_least_##rank(Call *c, mlx_array x, Ints n) { return CALL(mlx_atleast_##rank##d, x); }    \
  OP("atleast_" #rank "d(*arys: array, " STREAM ") -> Any",                                                    \
     "Add axes of length 1 to each array until its rank is at least " #rank ". Several arrays give a list.") { \
    return give_raised(c, at_least_##rank, a[0]);                                                              \
  }

AT_LEAST(1)
AT_LEAST(2)
AT_LEAST(3)

OP("transpose(a: array, /, axes: Sequence[int] | None = None, " TO_ARRAY, "The axes in the given order, or reversed.") {
  return give_view(c, a[0].object, a[1].object ? transposed : with_axes_reversed, a[1].ints);
}

PyObject *give_matrix_transpose(Call *c, PyObject *array) {
  int rank = rank_of(handle_of(array));
  if (rank < 2) return fail(c, PyExc_ValueError, "needs at least 2 axes, got %d", rank);
  return give_view(c, array, swapped, INTS(-1, -2));
}

OP("matrix_transpose(a: array, /, " TO_ARRAY, "Swap the last two axes.") {
  return give_matrix_transpose(c, a[0].object);
}

OP("moveaxis(a: array, /, source: int, destination: int, " TO_ARRAY, "Move one axis, and keep the others in order.") {
  return give_view(c, a[0].object, moved, INTS(a[1].integer, a[2].integer));
}

OP("swapaxes(a: array, /, axis1: int, axis2: int, " TO_ARRAY, "Exchange two axes.") {
  return give_view(c, a[0].object, swapped, INTS(a[1].integer, a[2].integer));
}

OP("flip(a: array, /, axis: Ints | None = None, " TO_ARRAY, "Reverse the given axes, or all.") {
  return give_view(c, a[0].object, a[1].object ? flipped : all_flipped, a[1].ints);
}

OP("broadcast_to(a: Operand, /, shape: Sequence[int], " TO_ARRAY,
   "Broadcast `a` to a shape, by repeating it along new leading axes and along axes of length 1.") {
  PyObject *base = is_array(a[0].object) ? a[0].object : own_object(c, give(c, operand(c, a[0].object)));
  return base ? give_view(c, base, broadcast, a[1].ints) : NULL;
}

OP("broadcast_arrays(*arrays: array, " STREAM ") -> tuple[array, ...]", "The arrays, broadcast to one shape.") {
  return give_tuple(c, CALL_VECTOR(mlx_broadcast_arrays, to_vector(c, a[0].items, a[0].count)));
}

/* ---- Joining and cutting ---- */

OP("concatenate(arrays: Sequence[array], axis: int | None = 0, " TO_ARRAY,
   "Join arrays along an axis. With None, they are flattened first.") {
  return give(c,
              a[1].object ? CALL(mlx_concatenate_axis, a[0].arrays, a[1].integer) : CALL(mlx_concatenate, a[0].arrays));
}

ROW("stack(arrays: Sequence[array], axis: int | None = 0, " TO_ARRAY, "Join arrays of one shape along a new axis.",
    mlx_stack_axis, a[0].arrays, a[1].integer)

/* The numbers are an axis, and where along it the part starts and stops. */
static mlx_array part(Call *c, mlx_array x, Ints n) {
  int rank = rank_of(x), axis = n.v[0] < 0 ? n.v[0] + rank : n.v[0], start[MAX_RANK], stop[MAX_RANK], step[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    start[i] = i == axis ? n.v[1] : 0;
    stop[i] = i == axis ? n.v[2] : INT_MAX;
    step[i] = 1;
  }
  return CALL(mlx_slice, x, start, (size_t)rank, stop, (size_t)rank, step, (size_t)rank);
}

static mlx_array entry(Call *c, mlx_array x, Ints n) { return CALL(mlx_squeeze_axis, part(c, x, n), n.v[0]); }

/* Without `cuts`, the parts are equal. */
static PyObject *give_parts(Call *c, PyObject *whole, mlx_vector_array parts, MakeView *make, int axis,
                            const int *cuts) {
  int count = c->failed ? 0 : (int)mlx_vector_array_size(parts);
  int length = count && !cuts ? mlx_array_dim(handle_of(whole), axis) / count : 0;
  PyObject *list = own_object(c, PyList_New(count));
  for (int i = 0, start = 0, stop; i < count && !c->failed; i++, start = stop) {
    stop = i == count - 1 ? INT_MAX : cuts ? cuts[i] : start + length;
    PyList_SET_ITEM(list, i, adopt_view(c, whole, item_of(c, parts, (size_t)i), make, INTS(axis, start, stop)));
  }
  return Py_XNewRef(list);
}

OP("unstack(x: array, /, *, axis: int = 0, " STREAM ") -> tuple[array, ...]",
   "Split an array into its entries along an axis, each without that axis. This undoes `stack`.") {
  mlx_vector_array parts = CALL_VECTOR(mlx_unstack_axis, a[0].array, a[1].integer);
  PyObject *list = own_object(c, give_parts(c, a[0].object, parts, entry, a[1].integer, NULL));
  return list ? PyList_AsTuple(list) : NULL;
}

OP("split(a: array, /, indices_or_sections: Ints, axis: int = 0, " TO_LIST,
   "Split along an axis. An integer gives that many equal parts, and a list gives the indices at which to split.") {
  mlx_vector_array parts = a[1].is_single
                               ? CALL_VECTOR(mlx_split, a[0].array, a[1].ints.v[0], a[2].integer)
                               : CALL_VECTOR(mlx_split_sections, a[0].array, SPREAD(a[1].ints), a[2].integer);
  return give_parts(c, a[0].object, parts, part, a[2].integer, a[1].is_single ? NULL : a[1].ints.v);
}

/* ---- Extending ---- */

OP("repeat(array: array, repeats: int, axis: int | None = None, " TO_ARRAY,
   "Repeat each element `repeats` times in a row, along an axis or in the flattened array.") {
  if (!a[2].object) return give(c, CALL(mlx_repeat, a[0].array, a[1].integer));
  return give(c, CALL(mlx_repeat_axis, a[0].array, a[1].integer, a[2].integer));
}

ROW("tile(a: array, reps: Ints, /, " TO_ARRAY,
    "Repeat the whole array. `reps` gives the number of copies along each of the last axes.", mlx_tile, a[0].array,
    SPREAD(a[1].ints))

OP("roll(a: array, /, shift: Ints, axis: Ints | None = None, " TO_ARRAY,
   "Shift elements by `shift` places along the given axes, or along the flattened array. Elements that pass one "
   "end wrap around to the other.") {
  Ints shifts = a[1].ints, axes = a[2].ints;
  if (!a[2].object) return give(c, CALL(mlx_roll, a[0].array, SPREAD(shifts)));
  if (a[2].is_single) return give(c, CALL(mlx_roll_axis, a[0].array, SPREAD(shifts), axes.v[0]));
  if (a[1].is_single) shifts = one_for_each(c, shifts, axes.n, "the shift");
  return give(c, CALL(mlx_roll_axes, a[0].array, SPREAD(shifts), SPREAD(axes)));
}

/* Appends the integers of a number or of nested sequences, and gives how deeply they were nested. */
static int collect_widths(Call *c, PyObject *object, PyObject *widths, int depth) {
  if (!(object = to_plain(c, object))) return 0;
  if (depth == 2 || !PySequence_Check(object) || PySequence_Size(object) < 0) {
    PyErr_Clear();
    check(c, PyList_Append(widths, object));
    return depth;
  }
  PyObject *items = own_object(c, PySequence_Tuple(object));
  if (!items) return 0;
  if (depth == 1 && PyTuple_GET_SIZE(items) != 2)
    fail(c, PyExc_TypeError, "the widths of an axis must be a pair, got %R", object);
  int deepest = depth + 1;
  for (Py_ssize_t i = 0; !c->failed && i < PyTuple_GET_SIZE(items); i++) {
    int found = collect_widths(c, PyTuple_GET_ITEM(items, i), widths, depth + 1);
    if (i && found != deepest) fail(c, PyExc_TypeError, "the widths %R mix numbers and pairs", object);
    deepest = found;
  }
  return deepest;
}

OP("pad(a: array, pad_width: Ints | Sequence[Ints], mode: str = 'constant', constant_values: Operand = 0, " TO_ARRAY,
   "Pad each axis at both ends.\n\n"
   "`pad_width` is one number, one (before, after) pair, or a pair for each axis. The mode is 'constant', which "
   "pads with `constant_values`, or 'edge', 'reflect', 'symmetric' or 'wrap', as in NumPy.") {
  PyObject *found = own_object(c, PyList_New(0));
  int depth = found ? collect_widths(c, a[1].object, found, 0) : 0, rank = rank_of(a[0].array);
  Ints widths = to_ints(c, found), axes = axes_or_all(c, (Arg){0}, a[0].array);
  bool is_shared = widths.n == 1 || widths.n == 2;
  if (!is_shared && (widths.n != 2 * (size_t)rank || (depth < 2 && widths.n)))
    fail(c, depth < 2 && widths.n ? PyExc_TypeError : PyExc_ValueError, "the widths %R do not suit an array of %d axes",
         a[1].object, rank);
  int *before = allocate(c, 2 * (size_t)rank * sizeof *before);
  if (!before) return NULL;
  int *after = before + rank;
  for (size_t axis = 0; widths.n && axis < axes.n; axis++) {
    before[axis] = widths.v[2 * axis % widths.n];
    after[axis] = widths.v[(2 * axis + 1) % widths.n];
  }
  mlx_array fill = operand_like(c, a[3].object, dtype_of(a[0].array));
  return give(c, CALL(mlx_pad, a[0].array, SPREAD(axes), before, axes.n, after, axes.n, fill, a[2].text));
}
