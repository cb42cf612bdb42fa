/* Packs narrow codes into words, and unpacks them. The attribute is the width of a code. */
#include "prims/model.h"
#include "prims/rules.h"

#include <limits.h>

static void packed_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  int bits = *(const int *)attr;
  bool packs = in.v[0]->dtype == BZ_U8;
  *out = bz_shape_from(bz_extents(in.v[0]));
  int64_t total = (int64_t)out->dim[out->rank - 1] * (packs ? bits : 32), each = packs ? 32 : bits;
  if (total % each || total / each > INT_MAX)
    bz_fail(s, "the rows of shape %s do not hold whole %s of %d-bit codes", bz_shape_text(s, in.v[0]),
            packs ? "words" : "numbers", bits);
  out->dim[out->rank - 1] = (int)(total / each);
}

static const Prim prim_repack = {.name = "repack",
                                 .lowering = LOWER_ROUTINE,
                                 .routine = ROUTINE_CODES,
                                 .shape = packed_shape,
                                 .vmap = bz_vmap_leading};

static Node *repack(Scope *s, Node *x, Dtype from, Dtype to, int bits) {
  if (x->dtype != from || x->rank == 0 || bits < 1 || bits > 8)
    return bz_fail(s, "%d-bit codes need rows of %s, got %s %s", bits, bz_dtype_name(from), bz_dtype_name(x->dtype),
                   bz_shape_text(s, x));
  return bz_node(s, &prim_repack, to, NODES(x), BYTES_OF(bits));
}

Node *bz_pack_codes(Scope *s, Node *codes, int bits) { return repack(s, codes, BZ_U8, BZ_U32, bits); }
Node *bz_unpack_codes(Scope *s, Node *words, int bits) { return repack(s, words, BZ_U32, BZ_U8, bits); }

static Node *repack_form(Scope *s, Form *f) {
  return (f->dtype == BZ_U32 ? bz_pack_codes : bz_unpack_codes)(s, f->in.v[0], bz_form_int(s, f, SAVED(int, f)));
}
REGISTER(prim_repack, repack_form, 1, .no_derivative = true);
