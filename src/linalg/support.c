/* Where a cotangent may differ from 0 near this point, and not only at it.
 *
 * A 0 that comes from slicing or masking lasts as the input moves, so it may meet a derivative that does not exist. One
 * that is computed from the input may not: its change times an infinite slope is part of the gradient. Only the graph
 * can tell them apart, so its last few ops are applied again, to masks that are positive wherever a value may not be 0.
 * A null mask is positive everywhere, which is the answer for anything that is not understood. */
#include "graph/program.h"
#include "graph/trace.h"
#include "linalg/parts.h"

enum { DEEPEST = 24, MOST_VISITS = 256 };

typedef enum {
  UNKNOWN,
  AS_FIRST,    /* It is 0 where its first input is. */
  AS_EITHER,   /* Where both are. */
  AS_BOTH,     /* Where either is. */
  AS_PRODUCT,  /* Of matrices. */
  MOVES_FIRST, /* Moves or adds up the elements of its first input. */
  MOVES_ALL,   /* The same for all its inputs of floats. */
} Spread;

/* Not "copy", which is what marks a constant as the input that moves. */
static Spread spread_of(const Node *x) {
  static const struct {
    Spread spread;
    const char *names[10];
  } kinds[] = {
      {AS_FIRST, {"neg", "div", "astype", "real", "imag", "contiguous", "same_shape"}},
      {AS_EITHER, {"add", "sub", "complex"}},
      {AS_BOTH, {"mul"}},
      {AS_PRODUCT, {"matmul"}},
      {MOVES_FIRST, {"transpose", "reshape", "flatten", "expand_dims", "squeeze", "broadcast_to", "slice", "gather"}},
      {MOVES_FIRST, {"broadcast_like", "sum_like", "reshape_like", "part_like"}},
      {MOVES_ALL, {"slice_update", "concatenate", "where"}},
  };
  const char *name = x->prim->name;
  if (!strcmp(name, "reduce") || !strcmp(name, "scatter")) return ATTR(Combine, x) == COMBINE_SUM ? MOVES_ALL : UNKNOWN;
  for (size_t k = 0; k < COUNT(kinds); k++)
    for (const char *const *known = kinds[k].names; *known; known++)
      if (!strcmp(name, *known)) return kinds[k].spread;
  return UNKNOWN;
}

typedef struct {
  Scope *s;
  int count;
  struct Visit {
    Node *x, *mask;
  } visits[MOST_VISITS];
} Search;

static Node *mask_of(Search *q, Node *x, int depth);

static Node *spelled_out(Scope *s, Node *mask, Node *x) {
  return bz_broadcast_like(s, mask ? mask : bz_scalar(s, BZ_F32, 1), x);
}

static Node *meet(Scope *s, Node *a, Node *b) { return a && b ? bz_mul(s, a, b) : a ? a : b; }
static Node *along(Scope *s, Node *mask, int axis) { return mask ? bz_sum(s, mask, INTS(axis), KEEP_DIMS) : NULL; }

static Node *moved(Search *q, Node *x, int count, int depth) {
  Nodes in = bz_join(q->s, x->inputs, NO_NODES);
  bool has_zeros = false;
  for (int i = 0; i < MIN(count, in.n); i++) {
    if (!bz_is_inexact(in.v[i]->dtype)) continue;
    Node *mask = mask_of(q, in.v[i], depth);
    has_zeros |= mask != NULL;
    in.v[i] = spelled_out(q->s, mask, in.v[i]);
  }
  return has_zeros ? bz_rebuild(q->s, &(Op){.prim = x->prim, .attr = x->attr, .dtype = BZ_F32}, in) : NULL;
}

/* `x` is being traced, so no eval drops its inputs. */
static Node *from_inputs(Search *q, Node *x, int depth) {
  Spread spread = spread_of(x);
  if (spread == UNKNOWN) return NULL;
  if (spread >= MOVES_FIRST) return moved(q, x, spread == MOVES_ALL ? x->inputs.n : 1, depth);
  Node *a = mask_of(q, x->inputs.v[0], depth);
  if (spread == AS_FIRST || (spread == AS_EITHER && !a)) return a;
  Node *b = mask_of(q, x->inputs.v[1], depth);
  if (spread == AS_EITHER) return b ? bz_add(q->s, a, b) : NULL;
  return spread == AS_BOTH ? meet(q->s, a, b) : meet(q->s, along(q->s, a, -1), along(q->s, b, -2));
}

static Node *mask_of(Search *q, Node *x, int depth) {
  for (int i = 0; i < q->count; i++)
    if (q->visits[i].x == x) return q->visits[i].mask;
  if (depth == DEEPEST || q->count == MOST_VISITS || bz_failed(q->s)) return NULL;
  struct Visit *visit = &q->visits[q->count++];
  *visit = (struct Visit){x, NULL};
  Node *mask = bz_is_traced(x) ? from_inputs(q, x, depth + 1) : bz_astype(q->s, bz_astype(q->s, x, BZ_BOOL), BZ_F32);
  if (mask) visit->mask = spelled_out(q->s, mask, x);
  return visit->mask;
}

Node *bz_used_along(Scope *s, Node *cotangent, int axis) {
  Node *mask = mask_of(&(Search){.s = s}, cotangent, 0);
  return bz_astype(s, along(s, spelled_out(s, mask, cotangent), axis), BZ_BOOL);
}
