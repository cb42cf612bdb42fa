/* Reading and updating the items that an index selects. */
#include "selection.h"
#include "views.h"

static mlx_array insert_axes(Call *c, mlx_array x, const Axes *axes) {
  return axes->n ? CALL(mlx_expand_dims_axes, x, SPREAD(*axes)) : x;
}

static mlx_array remove_axes(Call *c, mlx_array x, const Axes *axes) {
  return axes->n ? CALL(mlx_squeeze_axes, x, SPREAD(*axes)) : x;
}

static Axes shifted(Axes axes, int by) {
  for (size_t i = 0; i < axes.n; i++) axes.v[i] += by;
  return axes;
}

static Axes first_axes(int count) {
  Axes axes = {.n = (size_t)count};
  for (int i = 0; i < count; i++) axes.v[i] = i;
  return axes;
}

/* Moves `count` axes that start at `from` so that they start at `to`, where one of the two is 0. */
static mlx_array move_axes(Call *c, mlx_array x, int count, int from, int to) {
  if (from == to || !count) return x;
  Axes order = first_axes(rank_of(x));
  int span = count + from + to;
  for (int i = 0; i < span && !c->failed; i++) order.v[i] = (i + (from ? from : count)) % span;
  return CALL(mlx_transpose_axes, x, SPREAD(order));
}

/* A selection's view as numbers: the lengths of these lists, and then the lists. */
enum { STARTS, STOPS, STEPS, DROPPED, ADDED, VIEW_LISTS, VIEW_NUMBERS = VIEW_LISTS * (1 + MAX_RANK) };

static Ints pack_view(const Selection *s, int *numbers) {
  size_t sliced = s->is_sliced ? (size_t)s->rank : 0, count = VIEW_LISTS;
  Ints lists[] = {{s->start, sliced}, {s->stop, sliced}, {s->step, sliced}, {SPREAD(s->dropped)}, {SPREAD(s->added)}};
  for (int i = 0; i < VIEW_LISTS; i++) {
    numbers[i] = (int)lists[i].n;
    for (size_t k = 0; k < lists[i].n; k++) numbers[count++] = lists[i].v[k];
  }
  return (Ints){numbers, count};
}

static mlx_array indexed(Call *c, mlx_array x, Ints numbers) {
  Ints lists[VIEW_LISTS];
  const int *next = numbers.v + VIEW_LISTS;
  for (int i = 0; i < VIEW_LISTS; next += numbers.v[i++]) lists[i] = (Ints){next, (size_t)numbers.v[i]};
  if (lists[STARTS].n) x = CALL(mlx_slice, x, SPREAD(lists[STARTS]), SPREAD(lists[STOPS]), SPREAD(lists[STEPS]));
  if (lists[DROPPED].n) x = CALL(mlx_squeeze_axes, x, SPREAD(lists[DROPPED]));
  return lists[ADDED].n ? CALL(mlx_expand_dims_axes, x, SPREAD(lists[ADDED])) : x;
}

static mlx_array view_of(Call *c, mlx_array x, const Selection *s) {
  int numbers[VIEW_NUMBERS];
  return indexed(c, x, pack_view(s, numbers));
}

/* ---- Reading ---- */

static mlx_array gather(Call *c, mlx_array view, const Selection *s) {
  if (s->picked.n == 1 && s->place == s->picked.v[0])
    return CALL(mlx_take_axis, view, item_of(c, s->positions, 0), s->place);
  Ints shape = shape_of(view);
  int block[MAX_RANK];
  for (size_t i = 0; i < shape.n; i++) block[i] = shape.v[i];
  for (size_t i = 0; i < s->picked.n; i++) block[s->picked.v[i]] = 1;
  mlx_array blocks = CALL(mlx_gather, view, s->positions, SPREAD(s->picked), block, shape.n);
  int position_rank = rank_of(blocks) - s->view_rank;
  Axes ones = shifted(s->picked, position_rank);
  mlx_array items = move_axes(c, remove_axes(c, blocks, &ones), position_rank, 0, s->place);
  return s->place ? CALL(mlx_contiguous, items, false) : items;
}

PyObject *give_items(Call *c, PyObject *array, PyObject *index) {
  Selection s;
  if (!select_from(c, handle_of(array), index, &s)) return NULL;
  if (s.picked.n) return give(c, gather(c, view_of(c, handle_of(array), &s), &s));
  int numbers[VIEW_NUMBERS];
  return give_view(c, array, indexed, pack_view(&s, numbers));
}

/* ---- Updating ---- */

/* A value may have more axes than its place, if the extra ones come first and have extent 1. */
static mlx_array at_most_rank(Call *c, mlx_array value, int rank) {
  if (rank_of(value) <= rank) return value;
  Axes extra = first_axes(rank_of(value) - rank);
  return remove_axes(c, value, &extra);
}

/* Gives a value for the view the axes of the source. */
static mlx_array undo_view(Call *c, mlx_array value, const Selection *s) {
  value = at_most_rank(c, value, s->view_rank);
  if (!rank_of(value) && s->view_rank) return value;
  if (!s->added.n && !s->dropped.n) return value;
  Axes missing = first_axes(Py_MIN(s->view_rank - rank_of(value), MAX_RANK));
  return insert_axes(c, remove_axes(c, insert_axes(c, value, &missing), &s->added), &s->dropped);
}

/* The value in the shape that reading would give. Building that read computes nothing. */
static mlx_array scatter(Call *c, mlx_array view, const Selection *s, mlx_array value, Update update) {
  Ints shape = shape_of(gather(c, view, s));
  if (c->failed) return NO_ARRAY;
  int position_rank = (int)shape.n - s->view_rank + (int)s->picked.n;
  value = CALL(mlx_broadcast_to, at_most_rank(c, value, (int)shape.n), SPREAD(shape));
  Axes ones = shifted(s->picked, position_rank);
  mlx_array blocks = insert_axes(c, move_axes(c, value, position_rank, s->place, 0), &ones);
  return CALL(update.scatter, view, s->positions, blocks, SPREAD(s->picked));
}

mlx_array update_items(Call *c, mlx_array x, PyObject *index, mlx_array value, Update update) {
  Selection s;
  if (c->failed || !select_from(c, x, index, &s)) return NO_ARRAY;
  if (!s.picked.n) return CALL(update.slice, x, undo_view(c, value, &s), BOUNDS(&s));
  mlx_array part = undo_view(c, scatter(c, view_of(c, x, &s), &s, value, update), &s);
  return s.is_sliced ? CALL(mlx_slice_update, x, part, BOUNDS(&s)) : part;
}

/* A lone mask is not evaluated, so it works under compile and vmap. */
static mlx_array set_masked(Call *c, mlx_array x, mlx_array mask, mlx_array value) {
  int item_rank = Py_MAX(rank_of(x) - rank_of(mask), 0);
  if (rank_of(value) > item_rank && mlx_array_dim(value, -item_rank - 1) == 1)
    value = at_most_rank(c, value, item_rank);
  return CALL(mlx_masked_scatter, x, mask, at_most_rank(c, value, item_rank + 1));
}

mlx_array set_items(Call *c, mlx_array x, PyObject *index, mlx_array value) {
  if (c->failed || !(index = plain_index(c, index))) return NO_ARRAY;
  if (is_mask(index)) return set_masked(c, x, handle_of(index), value);
  return update_items(c, x, index, value, (Update){mlx_slice_update, mlx_scatter});
}
