/* Finds the structural zeros of a cotangent: entries that are 0 near this input, and not only at it.
 *
 * A 0 that comes from slicing or masking stays 0 as the input moves, so it may safely meet a derivative that does not
 * exist. A 0 that is computed from the input may not, since its change times an infinite slope is part of the gradient.
 * Only the graph can tell the two apart. So the cotangent's last few ops are applied again, to masks that are positive
 * wherever a value may be nonzero. A null mask is positive everywhere, which is the answer for any op that is not
 * understood. */
#include "graph/program.h"
#include "graph/trace.h"
#include "linalg/parts.h"
#include "prims/element/element.h"

enum { DEEPEST = 24, MOST_VISITS = 256 };

/* How an op passes on the zeros of its inputs. */
typedef enum {
  UNKNOWN,
  ZERO_IF_FIRST,  /* The result is 0 where the first input is. */
  ZERO_IF_BOTH,   /* The result is 0 where both inputs are. */
  ZERO_IF_EITHER, /* The result is 0 where either input is. */
  MATMUL,         /* A matmul. */
  MOVES_FIRST,    /* Moves or adds up the elements of its first input. */
  MOVES_ALL,      /* Moves or adds up the elements of all its float inputs. */
} Spread;

static Spread spread_of_element(const Node *x) {
  static const struct {
    const Element *op;
    Spread spread;
  } ops[] = {{&bz_element_neg, ZERO_IF_FIRST},
             {&bz_element_div, ZERO_IF_FIRST},
             {&bz_element_add, ZERO_IF_BOTH},
             {&bz_element_sub, ZERO_IF_BOTH},
             {&bz_element_mul, ZERO_IF_EITHER}};
  for (size_t i = 0; i < COUNT(ops); i++)
    if (x->prim == &ops[i].op->prim) return ops[i].spread;
  if (x->prim == &bz_prim_where) return MOVES_ALL;
  if (x->prim == &bz_prim_astype || x->prim->jvp == bz_jvp_linear) return ZERO_IF_FIRST;
  return x->prim->jvp == bz_jvp_all_linear ? ZERO_IF_BOTH : UNKNOWN;
}

static Spread spread_of_combine(const Node *x) { return ATTR(Combine, x) == COMBINE_SUM ? MOVES_ALL : UNKNOWN; }

static Spread spread_of_routine(const Node *x) {
  switch (x->prim->routine) {
  case ROUTINE_MATMUL: return MATMUL;
  case ROUTINE_SLICE_UPDATE: return MOVES_ALL;
  case ROUTINE_SCATTER: return spread_of_combine(x);
  default: return UNKNOWN;
  }
}

/* An identity is UNKNOWN, since a copy is what marks a constant as the input being differentiated. */
static Spread spread_of(const Node *x) {
  switch (x->prim->lowering) {
  case LOWER_VIEW:
  case LOWER_OVERLAP_ADD:
  case LOWER_GATHER: return MOVES_FIRST;
  case LOWER_CONCATENATE: return MOVES_ALL;
  case LOWER_ADAPTIVE: return x->prim->jvp ? MOVES_FIRST : UNKNOWN;
  case LOWER_ELEMENT: return spread_of_element(x);
  case LOWER_REDUCE: return spread_of_combine(x);
  case LOWER_ROUTINE: return spread_of_routine(x);
  default: return UNKNOWN;
  }
}

typedef struct {
  Scope *s;
  int count;
  struct Visit {
    Node *x, *mask;
  } visits[MOST_VISITS];
} MaskWalk;

static Node *mask_of(MaskWalk *q, Node *x, int depth);

static Node *full_mask(Scope *s, Node *mask, Node *x) {
  return bz_broadcast_like(s, mask ? mask : bz_scalar(s, BZ_F32, 1), x);
}

static Node *meet(Scope *s, Node *a, Node *b) { return a && b ? bz_mul(s, a, b) : a ? a : b; }
static Node *along(Scope *s, Node *mask, int axis) { return mask ? bz_sum(s, mask, INTS(axis), KEEP_DIMS) : NULL; }

static Node *moved(MaskWalk *q, Node *x, int count, int depth) {
  Nodes in = bz_join(q->s, x->inputs, NO_NODES);
  bool has_zeros = false;
  for (int i = 0; i < MIN(count, in.n); i++) {
    if (!bz_is_inexact(in.v[i]->dtype)) continue;
    Node *mask = mask_of(q, in.v[i], depth);
    has_zeros |= mask != NULL;
    in.v[i] = full_mask(q->s, mask, in.v[i]);
  }
  return has_zeros ? bz_rebuild(q->s, &(Op){.prim = x->prim, .attr = x->attr, .dtype = BZ_F32}, in) : NULL;
}

/* `x` is being traced, so no eval drops its inputs. */
static Node *from_inputs(MaskWalk *q, Node *x, int depth) {
  Spread spread = spread_of(x);
  if (spread == UNKNOWN) return NULL;
  if (spread >= MOVES_FIRST) return moved(q, x, spread == MOVES_ALL ? x->inputs.n : 1, depth);
  Node *a = mask_of(q, x->inputs.v[0], depth);
  if (spread == ZERO_IF_FIRST || (spread == ZERO_IF_BOTH && !a)) return a;
  Node *b = mask_of(q, x->inputs.v[1], depth);
  if (spread == ZERO_IF_BOTH) return b ? bz_add(q->s, a, b) : NULL;
  return spread == ZERO_IF_EITHER ? meet(q->s, a, b) : meet(q->s, along(q->s, a, -1), along(q->s, b, -2));
}

static Node *mask_of(MaskWalk *q, Node *x, int depth) {
  for (int i = 0; i < q->count; i++)
    if (q->visits[i].x == x) return q->visits[i].mask;
  if (depth == DEEPEST || q->count == MOST_VISITS || bz_failed(q->s)) return NULL;
  struct Visit *visit = &q->visits[q->count++];
  *visit = (struct Visit){x, NULL};
  Node *mask = bz_is_traced(x) ? from_inputs(q, x, depth + 1) : bz_astype(q->s, bz_astype(q->s, x, BZ_BOOL), BZ_F32);
  if (mask) visit->mask = full_mask(q->s, mask, x);
  return visit->mask;
}

Node *bz_needed(Scope *s, Primals at, int result) {
  Node *cotangent = at.cotangents ? at.cotangents[result] : NULL;
  if (at.jointly || !cotangent) return at.jointly;
  return bz_astype(s, full_mask(s, mask_of(&(MaskWalk){.s = s}, cotangent, 0), cotangent), BZ_BOOL);
}

Node *bz_needed_along(Scope *s, Primals at, int result, int axis) {
  Node *needed = bz_needed(s, at, result);
  return needed && needed->rank ? bz_any(s, needed, INTS(axis), KEEP_DIMS) : needed;
}
