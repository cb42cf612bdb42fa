/* Gather and scatter, each of which is the other's transpose. Index arrays, which broadcast together, give the
 * positions of blocks of an array. */
#include "ops/zero_factors.h"
#include "prims/rules.h"

/* An op's inputs and attribute, in the form that the builders take. */
typedef struct {
  Node *x, *updates;
  Nodes indices;
  Shape axes;
} Access;

static Bytes bytes_of_indexing(const Indexing *indexing, int rank) {
  return (Bytes){indexing, offsetof(Indexing, axis) + (size_t)rank * sizeof indexing->axis[0]};
}

static Indexing make_indexing(Scope *s, Combine combine, const Node *x, Nodes indices, Ints axes) {
  Indexing indexing = {.combine = combine};
  for (int i = 0; i < x->rank; i++) indexing.axis[i].index = -1;
  if (indices.n != axes.n) bz_fail(s, "got %d index arrays for the axes %s", indices.n, bz_ints_text(s, axes));
  bz_axes(s, axes, x->rank);
  for (int k = 0; k < indices.n && !bz_failed(s); k++) {
    if (!bz_is_integer(indices.v[k]->dtype))
      bz_fail(s, "indices must be integers, got %s", bz_dtype_name(indices.v[k]->dtype));
    indexing.axis[bz_axis(s, axes.v[k], x->rank)].index = k;
  }
  return indexing;
}

/* The axis of each index array. */
static Shape indexed_axes(const Indexing *indexing, int rank) {
  Shape axes = {0};
  for (int i = 0; i < rank; i++) {
    if (indexing->axis[i].index < 0) continue;
    axes.dim[indexing->axis[i].index] = i;
    axes.rank++;
  }
  return axes;
}

static Access access_at(const Site *at) {
  bool scatters = at->out->prim->updates;
  Access a = {at->in.v[0], scatters ? at->in.v[at->in.n - 1] : NULL, {at->in.v + 1, at->in.n - 1 - scatters}, {0}};
  a.axes = indexed_axes(at->out->attr.data, a.x->rank);
  return a;
}

static int index_rank(Nodes indices) {
  int rank = 0;
  for (int k = 0; k < indices.n; k++) rank = MAX(rank, indices.v[k]->rank);
  return rank;
}

static void broadcast_indices(Scope *s, Nodes indices, Shape *shape) {
  for (int k = 0; k < indices.n; k++) {
    Shape before = *shape;
    if (!bz_broadcast_with(shape, bz_extents(indices.v[k])))
      bz_fail(s, "indices of shape %s cannot be broadcast with %s", bz_shape_text(s, indices.v[k]),
              bz_ints_text(s, bz_ints(&before)));
  }
}

static void check_block(Scope *s, const Node *x, Ints block) {
  for (int i = 0; i < x->rank; i++)
    if (block.v[i] < 0 || block.v[i] > x->extents[i])
      bz_fail(s, "a block of shape %s does not fit in shape %s", bz_ints_text(s, block), bz_shape_text(s, x));
}

/* The indices with the batch on their first axis. If `x` is batched too, one more index picks each member's own. */
static Access batch_access(Scope *s, const Site *at, Node *const *batched, Node *batched_x) {
  Access a = access_at(at);
  int rank = index_rank(a.indices);
  Nodes indices = bz_nodes(s, a.indices.n);
  for (int k = 0; k < indices.n; k++)
    indices.v[k] = batched[1 + k] ? bz_align_batch(s, batched[1 + k], rank) : a.indices.v[k];
  a.indices = indices;
  if (!batched_x) return a;
  a.x = batched_x;
  Node *members = bz_sequence(s, BZ_I32, 0, 1, bz_dim(s, batched_x, 0));
  a.indices = bz_join(s, indices, NODES(bz_align_batch(s, members, rank)));
  for (int k = 0; k < a.axes.rank; k++) a.axes.dim[k] += 1;
  bz_shape_append(s, &a.axes, 0);
  return a;
}

/* ---- gather ---- */

static void gather_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Indexing *indexing = attr;
  const Node *x = in.v[0];
  Shape block = {.rank = x->rank};
  for (int i = 0; i < x->rank; i++)
    block.dim[i] = indexing->axis[i].block == WHOLE_AXIS ? x->extents[i] : indexing->axis[i].block;
  broadcast_indices(s, bz_nodes_after(in, 1), out);
  if (!bz_check_shape(s, bz_ints(out))) return;
  if (bz_product(bz_ints(out)) > 0) check_block(s, x, bz_ints(&block));
  for (int i = 0; i < x->rank; i++) bz_shape_append(s, out, block.dim[i]);
}

Node *bz_scatter_sum(Scope *s, Node *x, Nodes indices, Ints axes, Node *updates) {
  if (x->dtype != BZ_C64) return bz_scatter(s, COMBINE_SUM, x, indices, axes, updates);
  Node *real = bz_scatter(s, COMBINE_SUM, bz_real(s, x), indices, axes, bz_real(s, updates));
  return bz_complex(s, real, bz_scatter(s, COMBINE_SUM, bz_imag(s, x), indices, axes, bz_imag(s, updates)));
}

static Node *scatter_sum(Scope *s, Node *x, const Access *a, Node *updates) {
  return bz_scatter_sum(s, x, a->indices, bz_ints(&a->axes), updates);
}

static Node *gather_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Access a = access_at(at);
  return arg == 0 ? scatter_sum(s, bz_zeros_like(s, a.x), &a, cotangent) : NULL;
}

static Node *gather_add_vjp(Scope *s, const Site *at, Node *cotangent, Node *total) {
  Access a = access_at(at);
  return scatter_sum(s, total, &a, cotangent);
}

static Node *gather_vmap(Scope *s, const Site *at, Node *const *batched) {
  Access a = batch_access(s, at, batched, batched[0]);
  Shape block = {.rank = batched[0] != NULL, .dim = {1}};
  const Indexing *indexing = at->out->attr.data;
  for (int i = 0; i < at->in.v[0]->rank; i++) bz_shape_append(s, &block, indexing->axis[i].block);
  Node *blocks = bz_gather(s, a.x, a.indices, bz_ints(&a.axes), bz_ints(&block));
  return batched[0] ? bz_squeeze(s, blocks, INTS(index_rank(a.indices))) : blocks;
}

static const Prim prim_gather = {.name = "gather",
                                 .lowering = LOWER_GATHER,
                                 .shape = gather_shape,
                                 .jvp = bz_jvp_linear,
                                 .vjp = gather_vjp,
                                 .add_vjp = gather_add_vjp,
                                 .vmap = gather_vmap};

Node *bz_gather(Scope *s, Node *x, Nodes indices, Ints axes, Ints block) {
  Indexing indexing = make_indexing(s, COMBINE_REPLACE, x, indices, axes);
  if (block.n != x->rank)
    return bz_fail(s, "slice sizes %s do not match shape %s", bz_ints_text(s, block), bz_shape_text(s, x));
  for (int i = 0; i < x->rank; i++) indexing.axis[i].block = block.v[i];
  return bz_node(s, &prim_gather, x->dtype, bz_join(s, NODES(x), indices), bytes_of_indexing(&indexing, x->rank));
}

static Node *gather_form(Scope *s, Form *f) {
  Indexing indexing = SAVED(Indexing, f);
  Shape block = {.rank = f->in.v[0]->rank}, axes = bz_form_list(s, f, indexed_axes(&indexing, block.rank));
  for (int i = 0; i < block.rank; i++) block.dim[i] = bz_form_int(s, f, indexing.axis[i].block);
  return bz_gather(s, f->in.v[0], bz_nodes_after(f->in, 1), bz_ints(&axes), bz_ints(&block));
}
REGISTER(prim_gather, gather_form, 1, .or_more = true);

/* ---- scatter ---- */

static void scatter_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Node *x = in.v[0], *updates = in.v[in.n - 1];
  Nodes indices = {in.v + 1, in.n - 2};
  int leading = index_rank(indices);
  *out = bz_shape_from(bz_extents(x));
  if (updates->rank != leading + x->rank) {
    bz_fail(s, "updates of shape %s need %d axes for the indices and %d for the array", bz_shape_text(s, updates),
            leading, x->rank);
    return;
  }
  Shape places = bz_shape_from(bz_sublist(bz_extents(updates), 0, leading));
  broadcast_indices(s, indices, &places);
  if (bz_check_shape(s, bz_ints(&places)) && bz_product(bz_ints(&places)) > 0)
    check_block(s, x, bz_sublist(bz_extents(updates), leading, updates->rank));
}

static Node *write_to(Scope *s, Combine combine, Node *x, const Access *a, Node *updates) {
  return bz_scatter(s, combine, x, a->indices, bz_ints(&a->axes), updates);
}

/* The updates, repeated so that each place has its own. */
static Node *spread(Scope *s, const Access *a, Node *updates) {
  for (int k = 0; k < a->indices.n; k++) {
    Shape block_axes = bz_axis_range(a->indices.v[k]->rank, a->indices.v[k]->rank + a->x->rank);
    updates = bz_broadcast_like(s, updates, bz_expand_dims(s, a->indices.v[k], bz_ints(&block_axes)));
  }
  return updates;
}

/* What lies in `x` under each update. */
static Node *read_from(Scope *s, Node *x, const Access *a) {
  Shape block = {.rank = a->x->rank};
  for (int i = 0; i < block.rank; i++) block.dim[i] = bz_dim(s, a->updates, i - block.rank);
  return bz_broadcast_like(s, bz_gather(s, x, a->indices, bz_ints(&a->axes), bz_ints(&block)), a->updates);
}

/* The result's derivative by the array, and by each spread update. Null stands for 1. */
typedef struct {
  Node *x, *updates;
} Slopes;

static Node *filled_like(Scope *s, Node *like, Dtype dtype, double value) {
  return bz_broadcast_like(s, bz_scalar(s, dtype, value), like);
}

/* Of several updates to one place only the last counts. Scattering their numbers shows which that is. */
static Slopes replace_slopes(Scope *s, const Access *a) {
  Node *updates = spread(s, a, a->updates);
  Node *numbers = bz_reshape_like(s, bz_iota_like(s, bz_flatten(s, updates, 0, -1), 0), updates);
  Node *winners = write_to(s, COMBINE_REPLACE, filled_like(s, a->x, BZ_I32, -1), a, numbers);
  return (Slopes){bz_less(s, winners, bz_scalar(s, BZ_I32, 0)), bz_equal(s, read_from(s, winners, a), numbers)};
}

/* Tied values share alike. */
static Slopes extreme_slopes(Scope *s, const Access *a, Node *out) {
  Dtype dtype = bz_inexact_of(out->dtype);
  Node *x = bz_astype(s, bz_equal(s, a->x, out), dtype);
  Node *updates = bz_astype(s, bz_equal(s, a->updates, read_from(s, out, a)), dtype);
  Node *ties = scatter_sum(s, x, a, updates);
  return (Slopes){bz_div(s, x, ties), bz_div(s, updates, read_from(s, ties, a))};
}

/* For each update, the factors that are 0 among the other updates to its place. */
static Zeros other_zeros(Scope *s, const Access *a) {
  Zeros own = bz_zeros_among(s, a->updates), all = bz_scatter_zeros(s, own, a->x, a->indices, bz_ints(&a->axes));
  return (Zeros){bz_sub(s, read_from(s, all.count, a), own.count), bz_sub(s, read_from(s, all.sum, a), own.sum),
                 bz_sub(s, read_from(s, all.squares, a), own.squares)};
}

/* An update's slope is the product of the other factors. The update's own factor is divided out in float64, since the
 * product of all the factors may overflow or vanish where the slope does not. */
static Slopes product_slopes(Scope *s, const Access *a) {
  Node *factors = bz_astype(s, a->updates, BZ_F64);
  factors = bz_replaced_where(s, bz_is_zero(s, factors), 1, factors);
  Node *others = bz_div(s, read_from(s, write_to(s, COMBINE_PROD, bz_astype(s, a->x, BZ_F64), a, factors), a), factors);
  return (Slopes){write_to(s, COMBINE_PROD, filled_like(s, a->x, a->x->dtype, 1), a, a->updates),
                  bz_times_zeros(s, others, other_zeros(s, a))};
}

static Slopes slopes_at(Scope *s, const Site *at, const Access *a) {
  switch (ATTR(Combine, at->out)) {
  case COMBINE_SUM: return (Slopes){NULL, NULL};
  case COMBINE_REPLACE: return replace_slopes(s, a);
  case COMBINE_PROD: return product_slopes(s, a);
  default: return extreme_slopes(s, a, at->out);
  }
}

static Node *scaled(Scope *s, Node *t, Node *slope) {
  if (!slope) return t;
  return slope->dtype == BZ_BOOL ? bz_zero_unless(s, slope, t) : bz_astype(s, bz_mul(s, t, slope), t->dtype);
}

static Node *scatter_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Access a = access_at(at);
  Node *x = tangents[0] ? tangents[0] : bz_zeros_like(s, a.x);
  Node *updates = tangents[at->in.n - 1] ? tangents[at->in.n - 1] : bz_zeros_like(s, a.updates);
  if (ATTR(Combine, at->out) == COMBINE_REPLACE) return write_to(s, COMBINE_REPLACE, x, &a, updates);
  Slopes slopes = slopes_at(s, at, &a);
  return scatter_sum(s, scaled(s, x, slopes.x), &a, scaled(s, updates, slopes.updates));
}

static Node *scatter_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  if (arg != 0 && arg != at->in.n - 1) return NULL;
  Access a = access_at(at);
  Slopes slopes = slopes_at(s, at, &a);
  if (arg == 0) return scaled(s, cotangent, slopes.x);
  return bz_sum_like(s, scaled(s, read_from(s, cotangent, &a), slopes.updates), a.updates);
}

static Node *scatter_vmap(Scope *s, const Site *at, Node *const *batched) {
  Access a = batch_access(s, at, batched, bz_batched_input(s, at, batched, 0));
  Node *updates = bz_expand_dims(s, bz_batched_input(s, at, batched, at->in.n - 1), INTS(index_rank(a.indices)));
  return write_to(s, ATTR(Combine, at->out), a.x, &a, updates);
}

static const Prim prim_scatter = {.name = "scatter",
                                  .lowering = LOWER_ROUTINE,
                                  .routine = ROUTINE_SCATTER,
                                  .updates = true,
                                  .shape = scatter_shape,
                                  .jvp = scatter_jvp,
                                  .vjp = scatter_vjp,
                                  .vmap = scatter_vmap};

Node *bz_scatter(Scope *s, Combine combine, Node *x, Nodes indices, Ints axes, Node *updates) {
  Indexing indexing = make_indexing(s, combine, x, indices, axes);
  if (combine != COMBINE_REPLACE && x->dtype == BZ_C64) return bz_fail(s, "this scatter is not defined for complex64");
  /* Combining is done in the wide type, so half types accumulate in float32. */
  Dtype dtype = combine == COMBINE_REPLACE ? x->dtype : bz_wide(x->dtype);
  Nodes inputs = bz_join(s, NODES(bz_astype(s, x, dtype)), indices);
  inputs = bz_join(s, inputs, NODES(bz_astype(s, bz_astype(s, updates, x->dtype), dtype)));
  return bz_astype(s, bz_node(s, &prim_scatter, dtype, inputs, bytes_of_indexing(&indexing, x->rank)), x->dtype);
}

static Node *scatter_form(Scope *s, Form *f) {
  Indexing indexing = SAVED(Indexing, f);
  Combine combine = bz_form_choice(s, f, indexing.combine,
                                   INTS(COMBINE_SUM, COMBINE_PROD, COMBINE_MAX, COMBINE_MIN, COMBINE_REPLACE));
  Shape axes = bz_form_list(s, f, indexed_axes(&indexing, f->in.v[0]->rank));
  return bz_scatter(s, combine, f->in.v[0], bz_nodes_at(f->in, 1, f->in.n - 2), bz_ints(&axes), f->in.v[f->in.n - 1]);
}
REGISTER(prim_scatter, scatter_form, 2, .or_more = true);
