/* A concatenation is an array that several loops fill. Each piece is an element op whose layout is its place in the
 * whole, so whatever computes the piece stores it there, and no copy follows. */
#include "plan/lower/values.h"

/* A concatenation of concatenations, such as a pad on two axes, takes over their pieces. The limit keeps a list that
 * grows one piece at a time from being planned again at each length. */
enum { MOST_INHERITED = 16 };

typedef struct {
  const Provenance *at;
  int64_t strides[BZ_MAX_RANK]; /* Of the whole. */
  LIST(int) pieces;
} Joiner;

/* A piece that is a reshaped array keeps the array's own shape if it can, so that the two share a loop. */
static void add_piece(Joiner *j, int source, int64_t offset, const int64_t *strides) {
  Planner *p = j->at->p;
  const Value *v = bz_value(p, source), *base = bz_value(p, v->base);
  int64_t *own = ARENA_NEW(p->arena, int64_t, MAX(v->op.shape.n, base->op.shape.n));
  if (base->kind == VALUE_ELEMENT && bz_fills_base(p, v) &&
      bz_reshape_strides(v->op.shape, strides, base->op.shape, own))
    v = bz_value(p, source = v->base);
  else
    memcpy(own, strides, (size_t)v->op.shape.n * sizeof *own);
  int id = bz_add_element(j->at, &bz_prim_same, v->op.dtype, v->op.shape, INTS(source));
  bz_value(p, id)->layout = (Layout){offset, own};
  *PUSH(p->arena, j->pieces) = id;
}

static void inherit_pieces(Joiner *j, Op inner, int64_t offset) {
  for (int k = 0; k < inner.inputs.n; k++) {
    const Value *piece = bz_value(j->at->p, inner.inputs.v[k]);
    int64_t strides[BZ_MAX_RANK];
    for (int axis = 0; axis < piece->op.shape.n; axis++)
      strides[axis] = bz_offset_of(inner.shape, j->strides, piece->layout.strides[axis]);
    add_piece(j, piece->op.inputs.v[0], offset + bz_offset_of(inner.shape, j->strides, piece->layout.offset), strides);
  }
}

/* Whether the piece's index along each of the whole's axes is linear in its own, so that it has strides in a larger
 * array too. A reshaped piece may instead run on from one row into the next. */
static bool is_box_in(const Value *piece, Ints whole) {
  int64_t unit = 1;
  for (int i = whole.n - 1; i >= 0; unit *= whole.v[i--]) {
    int64_t last = piece->layout.offset / unit % whole.v[i];
    for (int axis = 0; axis < piece->op.shape.n; axis++)
      last += piece->layout.strides[axis] / unit % whole.v[i] * (piece->op.shape.v[axis] - 1);
    if (last >= whole.v[i]) return false;
  }
  return true;
}

static bool can_inherit(const Planner *p, const Value *v) {
  bool can = v->kind == VALUE_JOINED && !v->kept && v->op.inputs.n <= MOST_INHERITED;
  for (int k = 0; can && k < v->op.inputs.n; k++) can = is_box_in(bz_input(p, v, k), v->op.shape);
  return can;
}

static int add_whole(const Joiner *j, Op op) {
  Planner *p = j->at->p;
  op.inputs = (Ints){j->pieces.v, j->pieces.n};
  int whole = bz_add_value(j->at, VALUE_JOINED, op);
  for (int k = 0; k < op.inputs.n; k++) bz_value(p, op.inputs.v[k])->base = bz_value(p, op.inputs.v[k])->origin = whole;
  return whole;
}

int bz_lower_concatenate(const Provenance *at, Op op) {
  Planner *p = at->p;
  Joiner j = {.at = at};
  bz_dense_strides(op.shape, j.strides);
  int axis = ATTR(int, &op);
  int64_t offset = 0;
  for (int k = 0; k < op.inputs.n; k++) {
    const Value *in = bz_value(p, op.inputs.v[k]);
    int64_t start = offset;
    offset += in->op.shape.v[axis] * j.strides[axis];
    if (can_inherit(p, in))
      inherit_pieces(&j, in->op, start);
    else if (in->size > 0)
      add_piece(&j, op.inputs.v[k], start, j.strides);
  }
  return add_whole(&j, op);
}

/* The stride in a dense copy of `view` of each axis of its base. False unless the view only reorders those axes. */
static bool find_permutation(const Value *view, const Value *base, const int64_t *dense, int64_t *strides) {
  if (view->size != base->size || view->origin != view->base || view->layout.offset) return false;
  for (int axis = 0; axis < base->op.shape.n; axis++) {
    int extent = base->op.shape.v[axis], i = 0;
    while (i < view->op.shape.n &&
           (view->op.shape.v[i] != extent || view->layout.strides[i] != base->layout.strides[axis]))
      i++;
    if (i == view->op.shape.n && extent > 1) return false;
    strides[axis] = extent > 1 ? dense[i] : 0;
  }
  return true;
}

/* The dense array is a concatenation with one piece, whose strides undo the transpose. A loop whose rows would not stay
 * whole is left to a copy, which transposes large arrays better. */
int bz_add_stored_transposed(const Provenance *at, int id) {
  const Value view = *bz_value(at->p, id), *base = bz_value(at->p, view.base);
  Joiner j = {.at = at};
  int64_t strides[BZ_MAX_RANK];
  if (base->kind != VALUE_ELEMENT || base->op.dtype != view.op.dtype || at->unfused || !view.size ||
      bz_is_dense(view.op.shape, view.layout.strides))
    return NOWHERE;
  bz_dense_strides(view.op.shape, j.strides);
  if (!find_permutation(&view, base, j.strides, strides) || !bz_is_one_row(base->op.shape, strides, 1, 2))
    return NOWHERE;
  add_piece(&j, view.base, 0, strides);
  return add_whole(&j, (Op){&bz_prim_same, .dtype = view.op.dtype, view.op.shape});
}
