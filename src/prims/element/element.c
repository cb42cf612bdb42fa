/* What all element ops share: promotion, broadcasting, and their transform rules. */
#include "prims/element/element.h"

void bz_element_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  for (int i = 0; i < in.n; i++) {
    if (bz_broadcast_with(out, bz_extents(in.v[i]))) continue;
    int other = 0;
    for (Shape pair = bz_shape_from(bz_extents(in.v[i])); bz_broadcast_with(&pair, bz_extents(in.v[other]));) other++;
    bz_fail(s, "shapes %s and %s cannot be broadcast", bz_shape_text(s, in.v[other]), bz_shape_text(s, in.v[i]));
    return;
  }
}

static Dtype operand_type(Scope *s, const Element *op, Nodes inputs) {
  Dtype common = inputs.n == 1 ? inputs.v[0]->dtype : bz_promote(inputs.v[0]->dtype, inputs.v[1]->dtype);
  if (op->promote == TO_BOOL) return BZ_BOOL;
  bool wants_integers = op->promote == INTEGERS || op->promote == INTEGERS_NOT_BOOL;
  if ((op->promote == NO_BOOL && common == BZ_BOOL) || (wants_integers && bz_is_inexact(common)) ||
      (common == BZ_C64 && !op->on_complex))
    bz_fail(s, "%s is not defined for %s", op->prim.name, bz_dtype_name(common));
  if (op->promote == TO_FLOAT) return bz_inexact_of(common);
  return op->promote == INTEGERS_NOT_BOOL && common == BZ_BOOL ? BZ_U8 : common;
}

Node *bz_element(Scope *s, const Element *op, Nodes inputs) {
  Dtype dtype = operand_type(s, op, inputs);
  Node *operands[2];
  for (int i = 0; i < inputs.n; i++) operands[i] = bz_astype(s, inputs.v[i], dtype);
  if (bz_failed(s)) return bz_poison();
  if (dtype == BZ_C64) return op->on_complex(s, operands);
  const Element *special = op->special_case ? op->special_case(inputs, dtype) : NULL;
  return bz_node(s, &(special ? special : op)->prim, op->predicate ? BZ_BOOL : dtype, (Nodes){operands, inputs.n},
                 NO_BYTES);
}

static Node *in_float32(Scope *s, Node *x) { return bz_astype(s, x, BZ_F32); }

Chain bz_widened(Scope *s, Chain d) {
  if (d.y->dtype != BZ_F16 && d.y->dtype != BZ_BF16) return d;
  Node *a = in_float32(s, d.a), *b = d.b == d.a ? a : in_float32(s, d.b);
  Node *y = bz_node(s, d.y->prim, BZ_F32, (Nodes){(Node *[]){a, b}, d.operand_count}, NO_BYTES);
  return (Chain){a, b, y, in_float32(s, d.t), d.arg, d.operand_count};
}

static Node *chain(Scope *s, const Site *at, Node *t, int arg) {
  const Element *op = (const Element *)at->out->prim;
  if (!t || !op->chain) return NULL;
  return op->chain(s, bz_chain_at(at, t, arg));
}

Node *bz_element_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *total = NULL;
  for (int arg = 0; arg < at->in.n; arg++) total = bz_add_or_keep(s, total, chain(s, at, tangents[arg], arg));
  if (!total) return NULL;
  total = bz_astype(s, total, at->out->dtype);
  return at->in.n > 1 ? bz_broadcast_like(s, total, at->out) : total;
}

Node *bz_element_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Node *spread = chain(s, at, cotangent, arg);
  if (!spread) return NULL;
  return bz_astype(s, at->in.n > 1 ? bz_sum_like(s, spread, at->in.v[arg]) : spread, at->in.v[arg]->dtype);
}

static Node *element_form(Scope *s, Form *f) { return bz_element(s, (const Element *)f->prim, f->in); }

#define REGISTER_UNARY(name) REGISTER_AS(name, &bz_element_##name.prim, element_form, 1);
#define REGISTER_BINARY(name) REGISTER_AS(name, &bz_element_##name.prim, element_form, 2);
BZ_UNARY_ELEMENTS(REGISTER_UNARY)
BZ_BINARY_ELEMENTS(REGISTER_BINARY)
