/* An element op: one definition for every dtype, instruction set and transform. */
#pragma once

#include "ops/complex/complex.h"
#include "prims/rules.h"

/* The dtype that the operands, once promoted to a common one, are cast to. */
typedef enum {
  ANY_TYPE,
  NO_BOOL,
  TO_FLOAT,
  TO_BOOL,
  INTEGERS,          /* Bool too. */
  INTEGERS_NOT_BOOL, /* Bool becomes uint8. */
} Promotion;

/* What a chain rule is given: the operands `a` and `b`, the result `y`, a tangent or cotangent `t`, and which operand
 * `arg` to differentiate by. */
typedef struct {
  Node *a, *b, *y, *t;
  int arg, operand_count;
} Chain;

struct Element {
  Prim prim;
  Promotion promote;
  bool predicate; /* The result is bool. */
  /* `t` times the partial derivative for operand `arg`. It serves as both jvp and vjp; null means zero. It may give
   * a wider dtype, which is then rounded. */
  Node *(*chain)(Scope *s, Chain d);
  Node *(*on_complex)(Scope *s, Node *const *operands);
  /* A cheaper op that gives the same bits for these inputs in this dtype, or null. */
  const Element *(*special_case)(Nodes inputs, Dtype dtype);
};

/* Whether a special case may depend on the value of `x`. */
static inline bool bz_is_constant(const Node *x) {
  return x->rank == 0 && bz_is_readable(x) && !x->trace && !x->buffer->managed;
}

void bz_element_shape(Scope *s, Nodes in, const void *attr, Shape *out);
Node *bz_element_jvp(Scope *s, const Site *at, Node *const *tangents);
Node *bz_element_vjp(Scope *s, const Site *at, Node *cotangent, int arg);

/* What ops cost, to a planner that must choose between computing one twice and storing it. */
enum { CHEAP = 1, COSTLY = 20 };

#define ELEMENT_PRIM(text, expansion, weight, jvp_rule, vjp_rule)                                                \
  {                                                                                                              \
    .name = (text), .lowering = LOWER_ELEMENT, .shape = bz_element_shape, .body = (expansion), .cost = (weight), \
    .jvp = (jvp_rule), .vjp = (vjp_rule), .vmap = bz_vmap_aligned                                                \
  }

/* Defines bz_element_NAME, whose expansion is el_NAME. */
#define ELEMENT(name, cost, ...)                                                                                   \
  const Element bz_element_##name = {.prim = ELEMENT_PRIM(#name, el_##name, cost, bz_element_jvp, bz_element_vjp), \
                                     __VA_ARGS__}

static inline Chain bz_chain_at(const Site *at, Node *t, int arg) {
  return (Chain){at->in.v[0], at->in.v[at->in.n - 1], at->out, t, arg, at->in.n};
}

/* For a rule of several steps. If `d` is in a half type, gives it in float32, with the result computed again. The rule
 * then rounds once, and no step leaves float16's range early. */
Chain bz_widened(Scope *s, Chain d);

/* A constant of the result's dtype, inside a chain rule. */
static inline Node *bz_constant(Scope *s, Chain d, double value) { return bz_scalar_like(s, d.y, value); }
