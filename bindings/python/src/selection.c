#include "selection.h"

enum { MAX_ITEMS = 2 * MAX_RANK + 1 };

typedef struct {
  Call *c;
  mlx_array x;
  Selection *s;
  int axis;         /* The next of the source. */
  int runs;         /* Of neighbouring integers and arrays. */
  bool follows_run; /* The previous item was one of those. */
} Reader;

static bool is_basic(PyObject *item) {
  return PySlice_Check(item) || PyLong_CheckExact(item) || item == Py_None || item == Py_Ellipsis;
}

static PyObject *positions_or_mask(Call *c, PyObject *item) {
  mlx_array x = to_array(c, item, ANY_DTYPE);
  if (!c->failed && PyList_Check(item) && mlx_array_size(x) == 0) x = CALL(mlx_astype, x, MLX_INT32);
  return own_object(c, give(c, x));
}

PyObject *plain_index(Call *c, PyObject *index) {
  if (is_basic(index) || is_array(index) || PyTuple_Check(index)) return index;
  if (PyBool_Check(index) || PyList_Check(index)) return positions_or_mask(c, index);
  PyObject *integer = PyIndex_Check(index) ? PyNumber_Index(index) : NULL;
  if (integer) return own_object(c, integer);
  PyErr_Clear(); /* NumPy's arrays all claim to be indices. */
  if (!PyFloat_Check(index) && is_operand(index)) return positions_or_mask(c, index);
  return fail(c, PyExc_ValueError, "cannot index with an object of type %s", Py_TYPE(index)->tp_name);
}

static int axes_used(PyObject *item) {
  if (item == Py_None || item == Py_Ellipsis) return 0;
  return is_mask(item) ? rank_of(handle_of(item)) : 1;
}

/* ---- Items ---- */

static void take_span(Reader *r, int start, int stop, int step) {
  r->s->start[r->axis] = start;
  r->s->stop[r->axis] = stop;
  r->s->step[r->axis++] = step;
  r->s->is_sliced |= start != 0 || stop != INT_MAX || step != 1;
}

static void take_whole(Reader *r, int count) {
  for (int i = 0; i < count; i++) take_span(r, 0, INT_MAX, 1);
  r->s->view_rank += count;
}

static int read_bound(Call *c, PyObject *bound, int otherwise) {
  if (bound == Py_None || c->failed) return otherwise;
  if (!PyIndex_Check(bound)) fail(c, PyExc_ValueError, "a slice needs integers or None, got %R", bound);
  int64_t value = to_int64(c, bound);
  if (value != (int)value) fail(c, PyExc_ValueError, "an index must fit 32 bits, got %R", bound);
  return (int)value;
}

static void read_slice(Reader *r, const PySliceObject *slice) {
  int step = read_bound(r->c, slice->step, 1);
  int start = read_bound(r->c, slice->start, step < 0 ? INT_MAX : 0);
  take_span(r, start, read_bound(r->c, slice->stop, step < 0 ? INT_MIN : INT_MAX), step);
  r->s->view_rank++;
}

static void read_integer(Reader *r, PyObject *item) {
  int position = read_bound(r->c, item, 0), extent = mlx_array_dim(r->x, r->axis);
  if (position < -extent || position >= extent) {
    fail(r->c, PyExc_IndexError, "%d is out of range for axis %d, which has extent %d", position, r->axis, extent);
    return;
  }
  if (position < 0) position += extent;
  r->s->dropped.v[r->s->dropped.n++] = r->axis;
  take_span(r, position, position + 1, 1);
}

/* Notes that the view's next axis belongs in `axes`. */
static void mark(Reader *r, Axes *axes) {
  if (r->s->view_rank >= MAX_RANK)
    fail(r->c, PyExc_ValueError, "the result would have more than %d axes", MAX_RANK);
  else
    axes->v[axes->n++] = r->s->view_rank;
}

static void pick(Reader *r, mlx_array positions) {
  Call *c = r->c;
  if (!r->s->positions.ctx) r->s->positions = own_vector(c, mlx_vector_array_new());
  check(c, mlx_vector_array_append_value(r->s->positions, positions));
  mark(r, &r->s->picked);
}

/* A mask stands for the positions where it is set. One with no axes adds an axis, and picks from that. */
static void read_mask(Reader *r, mlx_array mask) {
  Call *c = r->c;
  Ints shape = shape_of(mask);
  for (size_t i = 0; i < shape.n; i++) {
    int axis = r->axis + (int)i, extent = mlx_array_dim(r->x, axis);
    if (shape.v[i] != extent)
      fail(c, PyExc_ValueError, "a mask of extent %d does not fit axis %d, of extent %d", shape.v[i], axis, extent);
  }
  mlx_array ranked = CALL(mlx_atleast_1d, mask);
  if (!evaluate_array(c, ranked)) return;
  mlx_vector_array positions = CALL_VECTOR(braze_nonzero, ranked);
  for (int i = 0; i < rank_of(ranked) && !c->failed; i++) {
    pick(r, item_of(c, positions, (size_t)i));
    if (shape.n) {
      take_whole(r, 1);
    } else {
      mark(r, &r->s->added);
      r->s->view_rank++;
    }
  }
}

static void read_item(Reader *r, PyObject *item, int spare_axes) {
  bool in_run = PyLong_CheckExact(item) || is_array(item);
  /* The positions' axes replace a single run, and otherwise come first. */
  if (in_run && !r->follows_run) r->s->place = r->runs++ ? 0 : r->s->view_rank;
  r->follows_run = in_run;
  if (PySlice_Check(item)) {
    read_slice(r, (PySliceObject *)item);
  } else if (item == Py_Ellipsis) {
    take_whole(r, spare_axes);
  } else if (item == Py_None) {
    mark(r, &r->s->added);
    r->s->view_rank++;
  } else if (!is_array(item)) {
    read_integer(r, item);
  } else if (is_mask(item)) {
    read_mask(r, handle_of(item));
  } else {
    pick(r, handle_of(item));
    take_whole(r, 1);
  }
}

bool select_from(Call *c, mlx_array x, PyObject *index, Selection *s) {
  PyObject *items[MAX_ITEMS];
  Py_ssize_t count = PyTuple_Check(index) ? PyTuple_GET_SIZE(index) : 1;
  if (count > MAX_ITEMS) return fail(c, PyExc_ValueError, "an index of %zd items is too long", count);
  int used = 0, ellipses = 0;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *item = PyTuple_Check(index) ? PyTuple_GET_ITEM(index, i) : index;
    if (!(items[i] = PyTuple_Check(item) ? positions_or_mask(c, item) : plain_index(c, item))) return false;
    used += axes_used(items[i]);
    ellipses += items[i] == Py_Ellipsis;
  }
  s->rank = rank_of(x);
  if (ellipses > 1) return fail(c, PyExc_ValueError, "an index may have one ellipsis, got %d", ellipses);
  if (used > s->rank) return fail(c, PyExc_ValueError, "too many indices: %d for an array of %d axes", used, s->rank);

  s->is_sliced = false;
  s->dropped.n = s->added.n = s->picked.n = 0;
  s->view_rank = s->place = 0;
  s->positions.ctx = NULL;
  Reader r = {.c = c, .x = x, .s = s};
  for (Py_ssize_t i = 0; i < count && !c->failed; i++) read_item(&r, items[i], s->rank - used);
  if (!c->failed) take_whole(&r, s->rank - r.axis);
  return !c->failed;
}
