/* Matrix products whose second factor may be quantized, and whose batches may be chosen by index. */
#include "prims/model.h"
#include "prims/rules.h"

#include <limits.h>

bool bz_check_format(Scope *s, Format f) {
  if ((unsigned)f.coding >= CODING_COUNT) {
    bz_fail(s, "%d is not a quantization mode", (int)f.coding);
  } else if (f.coding == CODING_AFFINE) {
    if (f.group != 32 && f.group != 64 && f.group != 128)
      bz_fail(s, "the group size must be 32, 64 or 128, got %d", f.group);
    if (f.bits < 2 || f.bits > 8 || f.bits == 7)
      bz_fail(s, "the number of bits must be 2, 3, 4, 5, 6 or 8, got %d", f.bits);
  } else if (f.bits != bz_usual_format(f.coding).bits || f.group != bz_usual_format(f.coding).group) {
    bz_fail(s, "%s has %d bits and a group size of %d, got %d and %d", bz_coding_name(f.coding),
            bz_usual_format(f.coding).bits, bz_usual_format(f.coding).group, f.bits, f.group);
  }
  return !bz_failed(s);
}

/* The number of values in a row. */
static int64_t row_length(const Weights *w) {
  int64_t last = w->stored[0]->extents[w->stored[0]->rank - 1];
  return w->format.coding == CODING_PLAIN ? last : last * 32 / w->format.bits;
}

static void check_scales(Scope *s, const Weights *w) {
  const Node *codes = w->stored[0], *scales = w->stored[1], *biases = w->stored[2];
  int last = codes->rank - 1;
  bool affine = w->format.coding == CODING_AFFINE;
  if (codes->dtype != BZ_U32) bz_fail(s, "quantized weights are uint32, got %s", bz_dtype_name(codes->dtype));
  if (affine ? !bz_is_float(scales->dtype) : scales->dtype != BZ_U8)
    bz_fail(s, "the scales of %s are %s, got %s", bz_coding_name(w->format.coding), affine ? "floats" : "uint8",
            bz_dtype_name(scales->dtype));
  if (scales->rank != codes->rank ||
      !bz_ints_equal(bz_sublist(bz_extents(codes), 0, last), bz_sublist(bz_extents(scales), 0, last)) ||
      (int64_t)codes->extents[last] * 32 != (int64_t)scales->extents[last] * w->format.group * w->format.bits ||
      row_length(w) > INT_MAX)
    bz_fail(s, "weights of shape %s and scales of shape %s do not match, with %d bits and a group size of %d",
            bz_shape_text(s, codes), bz_shape_text(s, scales), w->format.bits, w->format.group);
  if (affine != (biases != NULL))
    bz_fail(s, "%s %s biases", bz_coding_name(w->format.coding), affine ? "needs" : "takes no");
  if (biases && !bz_ints_equal(bz_extents(biases), bz_extents(scales)))
    bz_fail(s, "scales of shape %s and biases of shape %s do not match", bz_shape_text(s, scales),
            bz_shape_text(s, biases));
}

bool bz_check_weights(Scope *s, const Weights *w) {
  if (w->stored[0]->rank < 2)
    bz_fail(s, "the weights need at least 2 axes, got shape %s", bz_shape_text(s, w->stored[0]));
  if (bz_check_format(s, w->format) && w->stored[1]) check_scales(s, w);
  return !bz_failed(s);
}

/* ---- The primitive ---- */

typedef struct {
  Node *x;
  Weights w;
  bool transposed;
  Nodes indices;
} Factors;

static Factors factors_of(const GeneralMatmul *how, Nodes in) {
  int stored = bz_stored_count(how->format);
  Factors f = {in.v[0], {.format = how->format}, how->transposed, {in.v + 1 + stored, in.n - 1 - stored}};
  for (int k = 0; k < stored; k++) f.w.stored[k] = in.v[1 + k];
  return f;
}

static Node *multiply(Scope *s, const Factors *f) {
  return bz_general_matmul(s, f->x, &f->w, f->transposed, f->indices);
}
static Ints batch_of(const Node *x) { return bz_sublist(bz_extents(x), 0, x->rank - 2); }

static void general_matmul_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Factors f = factors_of(attr, in);
  if (!bz_check_weights(s, &f.w)) return;
  const Node *x = f.x, *w = f.w.stored[0];
  int rows = w->extents[w->rank - 2], length = (int)row_length(&f.w);
  if (x->extents[x->rank - 1] != (f.transposed ? length : rows))
    bz_fail(s, "cannot multiply %s by matrices of %d by %d: the inner extents differ", bz_shape_text(s, x),
            f.transposed ? length : rows, f.transposed ? rows : length);
  Ints left = f.indices.n ? bz_extents(f.indices.v[0]) : batch_of(x),
       right = f.indices.n ? bz_extents(f.indices.v[1]) : batch_of(w);
  *out = bz_shape_from(left);
  if (!bz_broadcast_with(out, right))
    bz_fail(s, "the batches %s and %s do not broadcast", bz_ints_text(s, left), bz_ints_text(s, right));
  bz_shape_append(s, out, x->extents[x->rank - 2]);
  bz_shape_append(s, out, f.transposed ? rows : length);
}

/* The product is linear in x, and in the plain weights or in the scales and biases together. */
static Node *general_matmul_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Factors f = factors_of(at->out->attr.data, at->in), through_x = f;
  through_x.x = tangents[0];
  Node *left = tangents[0] ? multiply(s, &through_x) : NULL;
  if (f.w.format.coding == CODING_PLAIN && tangents[1]) {
    f.w.stored[0] = tangents[1];
  } else if (f.w.format.coding == CODING_AFFINE && (tangents[2] || tangents[3])) {
    for (int k = 1; k < 3; k++) f.w.stored[k] = tangents[1 + k] ? tangents[1 + k] : bz_zeros_like(s, f.w.stored[k]);
  } else {
    return left;
  }
  return bz_add_or_keep(s, left, multiply(s, &f));
}

static Node *as_one_batch(Scope *s, Node *x) {
  return x->rank == 2 ? bz_expand_dims(s, x, INTS(0)) : bz_flatten(s, x, 0, -3);
}

/* Adds up what each use of a matrix contributes, in the shape of `like`. */
static Node *sum_uses(Scope *s, Node *uses, Node *like, Node *indices) {
  if (!indices) return bz_sum_like(s, uses, like);
  Shape added = bz_axis_range(0, uses->rank - 2 - indices->rank);
  Node *places = bz_expand_dims(s, indices, bz_ints(&added)), *zeros = bz_zeros_like(s, as_one_batch(s, like));
  return bz_reshape_like(
      s, bz_scatter(s, COMBINE_SUM, zeros, NODES(places), INTS(0), bz_expand_dims(s, uses, INTS(-3))), like);
}

/* The place of each matrix of the result. */
static Node *own_places(Scope *s, Node *out) {
  Shape shape = bz_shape(s, out);
  Ints batch = bz_sublist(bz_ints(&shape), 0, shape.rank - 2);
  return bz_reshape(s, bz_sequence(s, BZ_I32, 0, 1, (int)bz_product(batch)), batch);
}

/* The cotangent of the weights' values, in float32. `like` has their shape. */
static Node *value_cotangent(Scope *s, const Factors *f, Node *cotangent, Node *like) {
  Node *x = bz_astype(s, f->indices.n ? bz_take(s, as_one_batch(s, f->x), f->indices.v[0], 0) : f->x, BZ_F32);
  cotangent = bz_astype(s, cotangent, BZ_F32);
  if (!f->indices.n && like->rank == 2) { /* One product over all the rows does the sum over the batch as well. */
    x = bz_flatten(s, x, 0, -2);
    cotangent = bz_flatten(s, cotangent, 0, -2);
  }
  Node *uses =
      bz_batched_matmul(s, bz_swapaxes(s, f->transposed ? cotangent : x, -1, -2), f->transposed ? x : cotangent);
  return sum_uses(s, uses, bz_astype(s, like, BZ_F32), f->indices.n ? f->indices.v[1] : NULL);
}

static Node *input_cotangent(Scope *s, const Site *at, const Factors *f, Node *cotangent) {
  Node *indices[] = {f->indices.n ? own_places(s, at->out) : NULL, f->indices.n ? f->indices.v[1] : NULL};
  Node *uses = bz_general_matmul(s, cotangent, &f->w, !f->transposed, (Nodes){indices, f->indices.n});
  return sum_uses(s, uses, f->x, f->indices.n ? f->indices.v[0] : NULL);
}

static Node *sum_groups(Scope *s, Node *each, Node *like, int group) {
  Node *grouped = bz_unflatten(s, each, -1, INTS(bz_dim(s, like, -1), group));
  return bz_astype(s, bz_sum(s, grouped, INTS(-1), DROP_DIMS), like->dtype);
}

/* The cotangents of the scales and of the biases come from one product. */
static void general_matmul_vjp(Scope *s, const Site *at, Node *cotangent, Nodes cotangents) {
  Factors f = factors_of(at->out->attr.data, at->in);
  Node *const *stored = f.w.stored;
  if (at->varies[0]) cotangents.v[0] = input_cotangent(s, at, &f, cotangent);
  if (at->varies[1] && bz_is_float(stored[0]->dtype))
    cotangents.v[1] = bz_astype(s, value_cotangent(s, &f, cotangent, stored[0]), stored[0]->dtype);
  if (f.w.format.coding != CODING_AFFINE || !(at->varies[2] || at->varies[3])) return;
  Node *codes = bz_unpack_codes(s, stored[0], f.w.format.bits), *each = value_cotangent(s, &f, cotangent, codes);
  if (at->varies[2]) cotangents.v[2] = sum_groups(s, bz_mul(s, each, codes), stored[1], f.w.format.group);
  if (at->varies[3]) cotangents.v[3] = sum_groups(s, each, stored[2], f.w.format.group);
}

/* Batches an index array. If the operand that it indexes is `mapped` too, each member's indices are offset to that
 * member's own matrices. An index that is out of range stays out of range. */
static Node *batch_index(Scope *s, const Site *at, Node *const *batched, int arg, Node *mapped) {
  int size = bz_batch_size(s, at, batched), rank = at->out->rank - 2;
  Node *index = bz_align_batch(s, bz_batched_input(s, at, batched, arg), rank);
  if (!mapped) return index;
  Shape shape = bz_shape(s, mapped);
  double each = (double)bz_product(bz_sublist(bz_ints(&shape), 1, shape.rank - 2));
  Node *count = bz_scalar(s, BZ_I64, each), *zero = bz_scalar(s, BZ_I64, 0), *own = bz_astype(s, index, BZ_I64);
  if (index->dtype != BZ_U64) own = bz_where(s, bz_less(s, own, zero), bz_add(s, own, count), own);
  Node *moved = bz_add(s, own, bz_align_batch(s, bz_sequence(s, BZ_I64, 0, each, size), rank));
  Node *inside = bz_logical_and(s, bz_less(s, own, count), bz_greater_equal(s, own, zero));
  return bz_where(s, inside, moved, bz_scalar(s, BZ_I64, each * size));
}

static Node *general_matmul_vmap(Scope *s, const Site *at, Node *const *batched) {
  Factors f = factors_of(at->out->attr.data, at->in);
  int stored = bz_stored_count(f.w.format);
  bool maps_weights = false;
  for (int k = 0; k < stored; k++) maps_weights |= batched[1 + k] != NULL;
  for (int k = 0; maps_weights && k < stored; k++) {
    f.w.stored[k] = bz_batched_input(s, at, batched, 1 + k);
    if (!f.indices.n) f.w.stored[k] = bz_align_batch(s, f.w.stored[k], at->out->rank);
  }
  if (batched[0]) f.x = f.indices.n ? batched[0] : bz_align_batch(s, batched[0], at->out->rank);
  if (!f.indices.n) return multiply(s, &f);
  f.indices = NODES(batch_index(s, at, batched, 1 + stored, batched[0]),
                    batch_index(s, at, batched, 2 + stored, maps_weights ? f.w.stored[0] : NULL));
  return multiply(s, &f);
}

static const Prim prim_general_matmul = {.name = "projection",
                                         .lowering = LOWER_ROUTINE,
                                         .routine = ROUTINE_GENERAL_MATMUL,
                                         .shape = general_matmul_shape,
                                         .jvp = general_matmul_jvp,
                                         .vjp_all = general_matmul_vjp,
                                         .vmap = general_matmul_vmap};

static bool is_single_or_half(const Node *x) { return bz_is_float(x->dtype) && x->dtype != BZ_F64; }

Node *bz_general_matmul(Scope *s, Node *x, const Weights *w, bool transposed, Nodes indices) {
  if (!bz_check_weights(s, w)) return bz_poison();
  Coding coding = w->format.coding;
  Node *in[6] = {x}, *floats = coding == CODING_PLAIN ? w->stored[0] : coding == CODING_AFFINE ? w->stored[1] : x;
  if (x->rank < 2 || !is_single_or_half(x) || !is_single_or_half(floats) ||
      (coding == CODING_AFFINE && w->stored[2]->dtype != floats->dtype))
    return bz_fail(s, "needs matrices of float32 or a half type, got %s %s and weights of %s", bz_dtype_name(x->dtype),
                   bz_shape_text(s, x), bz_dtype_name(floats->dtype));
  int count = 1;
  for (int k = 0; k < bz_stored_count(w->format); k++) in[count++] = w->stored[k];
  for (int k = 0; k < indices.n; k++) {
    if (!bz_is_integer(indices.v[k]->dtype))
      return bz_fail(s, "indices must be integers, got %s", bz_dtype_name(indices.v[k]->dtype));
    in[count++] = indices.v[k];
  }
  GeneralMatmul how = {w->format, transposed, indices.n > 0};
  return bz_node(s, &prim_general_matmul, x->dtype, (Nodes){in, count}, BYTES_OF(how));
}

static Node *general_matmul_form(Scope *s, Form *f) {
  GeneralMatmul how = SAVED(GeneralMatmul, f);
  how.format.coding = bz_form_choice(s, f, how.format.coding,
                                     INTS(CODING_PLAIN, CODING_AFFINE, CODING_MXFP4, CODING_MXFP8, CODING_NVFP4));
  FORM_INTS(s, f, &how.format.bits, &how.format.group);
  how.transposed = bz_form_flag(s, f, how.transposed);
  int indices = f->in.n - 1 - bz_stored_count(how.format);
  if (!bz_form_needs(s, indices == 0 || indices == 2, "x, the weights' arrays, and two indices or none"))
    return bz_poison();
  Factors factors = factors_of(&how, f->in);
  return multiply(s, &factors);
}
REGISTER(prim_general_matmul, general_matmul_form, 2, .or_more = true);
