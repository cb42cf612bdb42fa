/* The primitive that communicates, and the ops made from it. */
#include "distributed/collectives.h"

#include "graph/random_state.h"
#include "prims/rules.h"

typedef struct {
  ExchangeKind kind;
  Group group;
  int peer;
  unsigned serial; /* Unique under compile, so that identical exchanges are not merged. */
} Exchange;

static const Prim prim_exchange;

/* Compile evaluates once, as a constant, whatever depends on none of its inputs, which would freeze a received message.
 * But a function that replaces the global random key gets that key as an input. So under compile an exchange takes the
 * key as an extra input, and replaces it. Null outside compile. */
static Node *compile_anchor(Scope *s) {
  Node *key = bz_random_state(s);
  return key->flags & NODE_ABSTRACT ? key : NULL;
}

static Node *exchange(Scope *s, Node *x, Exchange e) {
  static _Atomic unsigned last_serial;
  Node *anchor = compile_anchor(s);
  e.serial = anchor ? ++last_serial : 0;
  if (e.kind != EXCHANGE_RECEIVE) x = bz_contiguous(s, x);
  if (!anchor) return bz_node(s, &prim_exchange, x->dtype, NODES(x), BYTES_OF(e));
  bz_set_random_state(s, bz_copy(s, anchor));
  return bz_node(s, &prim_exchange, x->dtype, NODES(x, anchor), BYTES_OF(e));
}

/* A gather adds a leading axis with an entry for each member, and a scatter takes one away. */
static void exchange_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Exchange *e = attr;
  *out = bz_shape_from(bz_sublist(bz_extents(in.v[0]), e->kind == EXCHANGE_SCATTER, in.v[0]->rank));
  if (e->kind == EXCHANGE_GATHER) bz_shape_insert(s, out, 0, e->group.size);
}

static Error *run_exchange(const HostCall *work) {
  Exchange e = ATTR(Exchange, work);
  Tensor part = e.kind == EXCHANGE_GATHER ? work->in[0] : work->out[0];
  return bz_mpi_transfer(&(Transfer){e.kind, e.group, e.peer, part.dtype, bz_product(part.shape), part.shape,
                                     work->in[0].data, work->out->data});
}

/* No derivative travels with a message: what is received is a constant. */
static Node *exchange_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Exchange e = ATTR(Exchange, at->out);
  if (e.kind == EXCHANGE_RECEIVE || !tangents[0]) return NULL;
  return e.kind == EXCHANGE_SEND ? tangents[0] : exchange(s, tangents[0], e);
}

/* As in MLX, a result that every member holds counts as one value, and every member has its whole cotangent. */
static Node *exchange_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Exchange e = ATTR(Exchange, at->out);
  if (e.kind == EXCHANGE_RECEIVE || arg > 0) return NULL;
  if (e.kind == EXCHANGE_GATHER)
    return bz_squeeze(s, bz_slice_axis(s, cotangent, 0, e.group.rank, e.group.rank + 1), INTS(0));
  if (e.kind == EXCHANGE_SCATTER) return exchange(s, cotangent, (Exchange){.kind = EXCHANGE_GATHER, .group = e.group});
  return cotangent;
}

static Node *exchange_vmap(Scope *s, const Site *at, Node *const *batched) {
  Exchange e = ATTR(Exchange, at->out);
  Node *x = bz_batched_input(s, at, batched, 0);
  if (e.kind == EXCHANGE_RECEIVE) return bz_receive_like(s, x, e.peer, e.group);
  Node *result = exchange(s, e.kind == EXCHANGE_SCATTER ? bz_swapaxes(s, x, 0, 1) : x, e);
  return e.kind == EXCHANGE_GATHER ? bz_swapaxes(s, result, 0, 1) : result;
}

static const Prim prim_exchange = {.name = "exchange",
                                   .lowering = LOWER_ROUTINE,
                                   .routine = ROUTINE_ON_HOST,
                                   .has_effect = true,
                                   .shape = exchange_shape,
                                   .call_host = run_exchange,
                                   .jvp = exchange_jvp,
                                   .vjp = exchange_vjp,
                                   .vmap = exchange_vmap};
REGISTER(prim_exchange, .unsaved = "a collective or a message belongs to a group of running processes");

/* ---- Collectives ---- */

/* MPI has no half types, and may saturate narrow integers, so those are summed in 32 bits. */
static Node *summed(Scope *s, Node *x, ExchangeKind kind, Group group) {
  Dtype wide = x->dtype == BZ_BOOL ? BZ_U32 : bz_wide(x->dtype);
  return bz_astype(s, exchange(s, bz_astype(s, x, wide), (Exchange){.kind = kind, .group = group}), x->dtype);
}

static Node *stacked(Scope *s, Node *x, Group group) {
  return exchange(s, x, (Exchange){.kind = EXCHANGE_GATHER, .group = group});
}

Node *bz_all_sum(Scope *s, Node *x, Group group) { return group.size == 1 ? x : summed(s, x, EXCHANGE_SUM, group); }

/* MPI's own maximum and minimum treat NaN arbitrarily, so the members could disagree. These gather and reduce
 * locally. */
Node *bz_all_max(Scope *s, Node *x, Group group) {
  return group.size == 1 ? x : bz_max(s, stacked(s, x, group), INTS(0), DROP_DIMS);
}

Node *bz_all_min(Scope *s, Node *x, Group group) {
  return group.size == 1 ? x : bz_min(s, stacked(s, x, group), INTS(0), DROP_DIMS);
}

Node *bz_all_gather(Scope *s, Node *x, Group group) {
  return group.size == 1 ? x : bz_flatten(s, stacked(s, x, group), 0, 1);
}

Node *bz_sum_scatter(Scope *s, Node *x, Group group) {
  if (group.size == 1) return x;
  if (x->rank == 0 || bz_dim(s, x, 0) % group.size != 0)
    return bz_fail(s, "cannot share axis 0 of shape %s among %d ranks", bz_shape_text(s, x), group.size);
  return summed(s, bz_unflatten(s, x, 0, INTS(group.size, bz_dim(s, x, 0) / group.size)), EXCHANGE_SCATTER, group);
}

/* ---- Messages ---- */

static Node *message(Scope *s, ExchangeKind kind, Node *x, int peer, Group group) {
  if (group.size == 1) return bz_fail(s, "a group of one has no other rank, got %d", peer);
  if (peer < 0 || peer >= group.size || peer == group.rank)
    return bz_fail(s, "rank %d of %d needs another rank of its group, got %d", group.rank, group.size, peer);
  return exchange(s, x, (Exchange){.kind = kind, .group = group, .peer = peer});
}

Node *bz_send(Scope *s, Node *x, int to, Group group) { return message(s, EXCHANGE_SEND, x, to, group); }

Node *bz_receive(Scope *s, Ints shape, Dtype dtype, int from, Group group) {
  return message(s, EXCHANGE_RECEIVE, bz_broadcast_to(s, bz_scalar(s, dtype, 0), shape), from, group);
}

/* Only the shape and dtype of `like` matter. It is an input only under vmap, whose rule then makes the message a
 * batch. */
Node *bz_receive_like(Scope *s, Node *like, int from, Group group) {
  if (like->flags & NODE_MAPPED) return message(s, EXCHANGE_RECEIVE, like, from, group);
  Shape shape = bz_shape(s, like);
  return bz_receive(s, bz_ints(&shape), like->dtype, from, group);
}
