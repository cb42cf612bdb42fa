/* Sorting, partitioning and searching. Each runs in a dtype of at least 32 bits. */
#include "prims/sort.h"

#include "prims/rules.h"

static Node *widened(Scope *s, Node *x) { return bz_astype(s, x, bz_wide(x->dtype)); }

/* ---- sort ---- */

static const Prim prim_argsort = {.name = "argsort",
                                  .lowering = LOWER_ROUTINE,
                                  .routine = ROUTINE_ARGSORT,
                                  .shape = bz_shape_of_input,
                                  .vmap = bz_vmap_along};

Node *bz_argsort(Scope *s, Node *x, int axis) {
  Along along = {.axis = bz_axis(s, axis, x->rank)};
  return bz_node(s, &prim_argsort, BZ_U32, NODES(widened(s, x)), BYTES_OF(along));
}

/* The gradient of the take sends each cotangent back to where its element came from. */
static Node *sort_decompose(Scope *s, const Op *op, Nodes in) {
  int axis = ATTR(Along, op).axis;
  return bz_take_along_axis(s, in.v[0], bz_argsort(s, in.v[0], axis), axis);
}

static const Prim prim_sort = {.name = "sort",
                               .lowering = LOWER_ROUTINE,
                               .routine = ROUTINE_SORT,
                               .shape = bz_shape_of_input,
                               .vmap = bz_vmap_along,
                               .decompose = sort_decompose};

Node *bz_sort(Scope *s, Node *x, int axis) {
  Along along = {.axis = bz_axis(s, axis, x->rank)};
  return bz_astype(s, bz_node(s, &prim_sort, bz_wide(x->dtype), NODES(widened(s, x)), BYTES_OF(along)), x->dtype);
}

static Node *sort_form(Scope *s, Form *f) {
  return (f->prim == &prim_sort ? bz_sort : bz_argsort)(s, f->in.v[0], bz_form_int(s, f, SAVED(Along, f).axis));
}
REGISTER(prim_sort, sort_form, 1);
REGISTER(prim_argsort, sort_form, 1, .no_derivative = true);

/* ---- partition ---- */

static void partition_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Partition *p = attr;
  *out = bz_shape_from(bz_extents(in.v[0]));
  int extent = out->dim[p->along.axis];
  if (p->kth < -extent || p->kth >= extent)
    bz_fail(s, "position %d is out of range for axis %d of shape %s", p->kth, p->along.axis, bz_shape_text(s, in.v[0]));
}

static Node *partition_vmap(Scope *s, const Site *at, Node *const *batched) {
  Partition p = ATTR(Partition, at->out);
  p.along.axis += 1;
  return bz_node(s, at->out->prim, at->out->dtype, NODES(batched[0]), BYTES_OF(p));
}

static Node *partition_decompose(Scope *s, const Op *op, Nodes in) {
  Partition p = ATTR(Partition, op);
  return bz_take_along_axis(s, in.v[0], bz_argpartition(s, in.v[0], p.kth, p.along.axis), p.along.axis);
}

static const Prim prim_argpartition = {.name = "argpartition",
                                       .lowering = LOWER_ROUTINE,
                                       .routine = ROUTINE_PARTITION,
                                       .shape = partition_shape,
                                       .vmap = partition_vmap};

static const Prim prim_partition = {.name = "partition",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_PARTITION,
                                    .shape = partition_shape,
                                    .vmap = partition_vmap,
                                    .decompose = partition_decompose};

Node *bz_argpartition(Scope *s, Node *x, int kth, int axis) {
  Partition p = {{.axis = bz_axis(s, axis, x->rank)}, kth, .positions = true};
  return bz_node(s, &prim_argpartition, BZ_U32, NODES(widened(s, x)), BYTES_OF(p));
}

Node *bz_partition(Scope *s, Node *x, int kth, int axis) {
  Partition p = {{.axis = bz_axis(s, axis, x->rank)}, kth, .positions = false};
  return bz_astype(s, bz_node(s, &prim_partition, bz_wide(x->dtype), NODES(widened(s, x)), BYTES_OF(p)), x->dtype);
}

static Node *partition_form(Scope *s, Form *f) {
  Partition p = SAVED(Partition, f);
  FORM_INTS(s, f, &p.along.axis, &p.kth);
  return (f->prim == &prim_partition ? bz_partition : bz_argpartition)(s, f->in.v[0], p.kth, p.along.axis);
}
REGISTER(prim_partition, partition_form, 1);
REGISTER(prim_argpartition, partition_form, 1, .no_derivative = true);

/* ---- sorted_top ---- */

static void top_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Top *top = attr;
  *out = bz_shape_from(bz_extents(in.v[0]));
  int *extent = &out->dim[top->along.axis];
  if (top->count > *extent) bz_fail(s, "cannot take the top %d of %d elements", top->count, *extent);
  *extent = top->count;
}

static Node *top_vmap(Scope *s, const Site *at, Node *const *batched) {
  Top top = ATTR(Top, at->out);
  return bz_sorted_top(s, batched[0], top.count, top.along.axis + 1);
}

static Node *top_decompose(Scope *s, const Op *op, Nodes in) {
  int axis = ATTR(Top, op).along.axis, count = ATTR(Top, op).count;
  Node *positions = bz_slice_axis(s, bz_argpartition(s, in.v[0], -count, axis), axis, -count, INT32_MAX);
  Node *top = bz_take_along_axis(s, in.v[0], positions, axis);
  return bz_take_along_axis(s, top, bz_argsort(s, top, axis), axis);
}

static const Prim prim_sorted_top = {.name = "sorted_top",
                                     .lowering = LOWER_ROUTINE,
                                     .routine = ROUTINE_TOP,
                                     .shape = top_shape,
                                     .vmap = top_vmap,
                                     .decompose = top_decompose};

Node *bz_sorted_top(Scope *s, Node *x, int count, int axis) {
  Top top = {{.axis = bz_axis(s, axis, x->rank)}, count};
  return bz_astype(s, bz_node(s, &prim_sorted_top, bz_wide(x->dtype), NODES(widened(s, x)), BYTES_OF(top)), x->dtype);
}

static Node *top_form(Scope *s, Form *f) {
  Top top = SAVED(Top, f);
  FORM_INTS(s, f, &top.along.axis, &top.count);
  bz_form_needs(s, top.count >= 1 && top.count <= MOST_TOP, "a count from 1 to 16");
  return bz_sorted_top(s, f->in.v[0], top.count, top.along.axis);
}
REGISTER(prim_sorted_top, top_form, 1);

/* ---- searchsorted ---- */

static void search_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints lines = bz_extents(in.v[0]), values = bz_extents(in.v[1]);
  if (!lines.n || lines.n != values.n ||
      !bz_ints_equal(bz_sublist(lines, 0, lines.n - 1), bz_sublist(values, 0, lines.n - 1)))
    bz_fail(s, "cannot search %s for %s: the batch axes differ", bz_ints_text(s, lines), bz_ints_text(s, values));
  *out = bz_shape_from(values);
}

static Node *search_vmap(Scope *s, const Site *at, Node *const *batched) {
  return bz_reapply(s, at, NODES(bz_batched_input(s, at, batched, 0), bz_batched_input(s, at, batched, 1)));
}

static const Prim prim_search = {.name = "searchsorted",
                                 .lowering = LOWER_ROUTINE,
                                 .routine = ROUTINE_SEARCH,
                                 .shape = search_shape,
                                 .vmap = search_vmap};

Node *bz_searchsorted(Scope *s, Node *sorted, Node *values, bool after_equals) {
  if (sorted->rank != 1) return bz_fail(s, "the sorted array must be a vector, got shape %s", bz_shape_text(s, sorted));
  Dtype dtype = bz_promote(sorted->dtype, values->dtype);
  Search search = {after_equals};
  Nodes inputs = NODES(widened(s, bz_astype(s, sorted, dtype)), widened(s, bz_astype(s, bz_ravel(s, values), dtype)));
  return bz_reshape_like(s, bz_node(s, &prim_search, BZ_U32, inputs, BYTES_OF(search)), values);
}

static Node *search_form(Scope *s, Form *f) {
  Search search = SAVED(Search, f);
  search.after_equals = bz_form_flag(s, f, search.after_equals);
  Dtype dtype = f->in.v[0]->dtype;
  bz_form_needs(s, f->in.v[1]->dtype == dtype && bz_wide(dtype) == dtype, "inputs of one dtype, of 32 bits or more");
  return bz_node(s, &prim_search, BZ_U32, f->in, BYTES_OF(search));
}
REGISTER(prim_search, search_form, 2, .no_derivative = true);
