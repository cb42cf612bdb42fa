/* Element ops whose operands and result differ in type: casts, selection, and the parts of a complex number. */
#include "kernel/loop.h"
#include "prims/element/element.h"

/* ---- astype ---- */

static V el_astype(Args x) {
  Lane lane = bz_lane_of(x.to);
  if (x.to == BZ_BOOL) return x.a;
  if (x.from == BZ_BOOL) return v_select(x.a, v_const(v_as(x.a, lane), 1), v_const(v_as(x.a, lane), 0));
  /* Narrow integers wrap from 32 bits, and uint32 from 64. */
  if (v_is_float(x.a) && bz_is_integer(x.to) && x.to != BZ_U64)
    return v_convert(v_convert(x.a, x.to == BZ_U32 || x.to == BZ_I64 ? LANE_I64 : LANE_I32), lane);
  return v_convert(x.a, lane);
}

static bool is_step_function(const Site *at) { return bz_is_float(at->in.v[0]->dtype) && !bz_is_float(at->out->dtype); }

static Node *astype_jvp(Scope *s, const Site *at, Node *const *tangents) {
  return is_step_function(at) ? NULL : bz_astype(s, tangents[0], at->out->dtype);
}

static Node *astype_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return is_step_function(at) ? NULL : bz_astype(s, cotangent, at->in.v[0]->dtype);
}

const Prim bz_prim_astype = ELEMENT_PRIM("astype", el_astype, CHEAP, astype_jvp, astype_vjp);
REGISTER_PLAIN(bz_prim_astype, bz_astype(s, x[0], f->dtype), 1);

static Node *cast_real(Scope *s, Node *x, Dtype dtype) {
  return x->dtype == dtype ? x : bz_node(s, &bz_prim_astype, dtype, NODES(x), NO_BYTES);
}

Node *bz_astype(Scope *s, Node *x, Dtype dtype) {
  if (x->dtype == dtype) return x;
  if (dtype == BZ_C64) return bz_complex(s, x, bz_scalar(s, BZ_F32, 0));
  if (x->dtype == BZ_C64 && dtype == BZ_BOOL) return bz_logical_or(s, bz_real(s, x), bz_imag(s, x));
  return cast_real(s, bz_real(s, x), dtype);
}

/* ---- where ---- */

static V el_where(Args x) { return v_select(x.a, x.b, x.c); }

static Node *where_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *zero = bz_scalar_like(s, at->out, 0);
  Node *chosen = bz_where(s, at->in.v[0], tangents[1] ? tangents[1] : zero, tangents[2] ? tangents[2] : zero);
  return bz_broadcast_like(s, chosen, at->out);
}

static Node *where_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  if (arg == 0) return NULL;
  Node *zero = bz_scalar_like(s, cotangent, 0);
  return bz_sum_like(s, bz_where(s, at->in.v[0], arg == 1 ? cotangent : zero, arg == 2 ? cotangent : zero),
                     at->in.v[arg]);
}

const Prim bz_prim_where = ELEMENT_PRIM("where", el_where, CHEAP, where_jvp, where_vjp);
REGISTER_PLAIN(bz_prim_where, bz_where(s, x[0], x[1], x[2]), 3);

Node *bz_where(Scope *s, Node *condition, Node *a, Node *b) {
  Dtype dtype = bz_promote(a->dtype, b->dtype);
  Nodes inputs = NODES(bz_astype(s, condition, BZ_BOOL), bz_astype(s, a, dtype), bz_astype(s, b, dtype));
  return bz_node(s, &bz_prim_where, dtype, inputs, NO_BYTES);
}

/* ---- Complex numbers. To the transforms one is a pair of reals, so every other complex op is a composition. ---- */

static V el_real(Args x) { return v_as(v_convert(x.a, LANE_U32), LANE_F32); }
static V el_imag(Args x) { return v_as(v_convert(v_shr(x.a, 32), LANE_U32), LANE_F32); }

static V el_complex(Args x) {
  V low = v_convert(v_as(x.a, LANE_U32), LANE_U64);
  return v_or(low, v_shl(v_convert(v_as(x.b, LANE_U32), LANE_U64), 32));
}

static Node *real_vjp(Scope *s, const Site *at, Node *cotangent, int arg) { return bz_astype(s, cotangent, BZ_C64); }

static Node *imag_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_complex(s, bz_scalar(s, BZ_F32, 0), cotangent);
}

static Node *complex_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_sum_like(s, arg == 0 ? bz_real(s, cotangent) : bz_imag(s, cotangent), at->in.v[arg]);
}

static const Prim prim_real = ELEMENT_PRIM("real", el_real, CHEAP, bz_jvp_linear, real_vjp);
static const Prim prim_imag = ELEMENT_PRIM("imag", el_imag, CHEAP, bz_jvp_linear, imag_vjp);
static const Prim prim_complex = ELEMENT_PRIM("complex", el_complex, CHEAP, bz_jvp_all_linear, complex_vjp);
REGISTER_PLAIN(prim_real, bz_real(s, x[0]), 1);
REGISTER_PLAIN(prim_imag, bz_imag(s, x[0]), 1);
REGISTER_PLAIN(prim_complex, bz_complex(s, x[0], x[1]), 2);

Node *bz_real(Scope *s, Node *x) { return x->dtype == BZ_C64 ? bz_node(s, &prim_real, BZ_F32, NODES(x), NO_BYTES) : x; }

Node *bz_imag(Scope *s, Node *x) {
  return x->dtype == BZ_C64 ? bz_node(s, &prim_imag, BZ_F32, NODES(x), NO_BYTES) : bz_zeros_like(s, x);
}

Node *bz_complex(Scope *s, Node *real, Node *imag) {
  Nodes parts = NODES(cast_real(s, bz_real(s, real), BZ_F32), cast_real(s, bz_real(s, imag), BZ_F32));
  return bz_node(s, &prim_complex, BZ_C64, parts, NO_BYTES);
}
