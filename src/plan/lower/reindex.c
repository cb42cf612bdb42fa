/* Moves a view past the op that it views: the op is applied to that view of each of its inputs instead. A view needs
 * its base in memory, and this spares the base. It repeats the op for each view, so it is only for ops that cost about
 * as much as a load: a gather, and a little arithmetic on positions.
 *
 * An op's result is dense, and the order of a sum follows its input's strides. So a view that is not dense is moved
 * only for a reader that would make it dense anyway. */
#include "plan/lower/values.h"

enum { MOST_COST = 8, MOST_VIEWS = 4 /* In a chain. */ };

typedef struct {
  const Provenance *at;
  Op view;
  Ints from; /* The shape of what is viewed. */
} Reindexer;

/* Whether the value is computed from positions and scalars alone, within the budget. */
static bool is_generated(const Planner *p, const Value *v, int *budget) {
  if (v->size == 1 || bz_is_position(p, v)) return true;
  if (v->kind != VALUE_ELEMENT || v->op.attr.size) return false;
  *budget -= MAX(v->op.prim->cost, 1);
  for (int k = 0; k < v->op.inputs.n && *budget >= 0; k++)
    if (!is_generated(p, bz_input(p, v, k), budget)) return false;
  return *budget >= 0;
}

static bool is_generated_op(const Planner *p, const Value *v) {
  return v->kind == VALUE_ELEMENT && v->size > 1 && is_generated(p, v, &(int){MOST_COST});
}

/* Whether reading the view is the same as reading its base, broadcast to the view's shape. */
static bool equals_base(const Planner *p, const Value *view) {
  const Value *base = bz_value(p, view->base);
  int added = view->op.shape.n - base->op.shape.n;
  bool same = added >= 0 && view->origin == view->base && view->layout.offset == base->layout.offset &&
              view->size == base->size;
  for (int axis = 0; same && axis < base->op.shape.n; axis++)
    same = view->op.shape.v[added + axis] == base->op.shape.v[axis] &&
           (base->op.shape.v[axis] == 1 || view->layout.strides[added + axis] == base->layout.strides[axis]);
  return same;
}

static int add_view_of_input(const Reindexer *r, int id) {
  Planner *p = r->at->p;
  const Value *v = bz_value(p, id);
  int64_t from[BZ_MAX_RANK], to[BZ_MAX_RANK] = {0};
  bz_broadcast_strides(v->op.shape, v->layout.strides, r->from.n, from);
  Layout layout = {v->layout.offset, to};
  if (!r->view.prim->view(&r->view, r->from, (Layout){v->layout.offset, from}, &layout)) return NOWHERE;
  int view = bz_add_view_of(r->at, id, bz_distinct_shape(p->arena, r->view.shape, to), to);
  bz_value(p, view)->layout.offset = layout.offset;
  return equals_base(p, bz_value(p, view)) ? bz_value(p, view)->base : view;
}

/* Recurses only through generated values, whose cost bounds the depth. */
static int add_op_on_views(const Reindexer *r, int id, bool is_viewed) {
  Planner *p = r->at->p;
  Op op = bz_value(p, id)->op;
  Shape shape = bz_shape_from(is_viewed ? r->view.shape : NO_INTS);
  int *inputs = ARENA_NEW(p->arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) {
    const Value *in = bz_value(p, op.inputs.v[k]);
    inputs[k] = in->size == 1 && in->op.shape.n <= r->view.shape.n ? op.inputs.v[k]
                : is_generated_op(p, in)                           ? add_op_on_views(r, op.inputs.v[k], false)
                                                                   : add_view_of_input(r, op.inputs.v[k]);
    if (inputs[k] == NOWHERE) return NOWHERE;
    bz_broadcast_with(&shape, bz_value(p, inputs[k])->op.shape);
  }
  op.inputs.v = inputs;
  op.shape = bz_copy_of_list(p->arena, bz_ints(&shape));
  return bz_add_value(r->at, VALUE_ELEMENT, op);
}

static int add_reindexed(const Provenance *at, int id, int most_views) {
  const Value v = *bz_value(at->p, id);
  if (v.kind != VALUE_VIEW) return id;
  if (!v.op.prim->view || v.origin != v.base || v.size > bz_input(at->p, &v, 0)->size || !most_views) return NOWHERE;
  int in = add_reindexed(at, v.op.inputs.v[0], most_views - 1);
  return in == NOWHERE ? in : add_op_on_views(&(Reindexer){at, v.op, bz_value(at->p, in)->op.shape}, in, true);
}

int bz_without_view(const Provenance *at, int id) {
  const Value *v = bz_value(at->p, id), *base = bz_value(at->p, v->base);
  if (v->kind != VALUE_VIEW || base->kind != VALUE_ELEMENT || base->kept || at->unfused) return id;
  if (base->op.prim != &bz_prim_item_at && !is_generated_op(at->p, base)) return id;
  int moved = add_reindexed(at, id, MOST_VIEWS);
  return moved == NOWHERE ? id : moved;
}
