/* Primitives that make values: evenly spaced ones, and random bits. */
#include "prims/rules.h"

static void sequence_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  bz_shape_append(s, out, (int)((const Sequence *)attr)->count);
}

static const Prim prim_sequence = {
    .name = "arange", .lowering = LOWER_ROUTINE, .routine = ROUTINE_SEQUENCE, .shape = sequence_shape};
REGISTER(prim_sequence, .no_inputs = true, .unsaved = "it is stored as a constant");

Node *bz_sequence(Scope *s, Dtype dtype, double start, double step, int count) {
  if (!bz_is_integer(dtype) && !bz_is_float(dtype)) return bz_fail(s, "cannot count in %s", bz_dtype_name(dtype));
  Sequence sequence = {start, step, count};
  return bz_astype(s, bz_node(s, &prim_sequence, bz_wide(dtype), NO_NODES, BYTES_OF(sequence)), dtype);
}

static void threefry_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints keys = bz_extents(in.v[0]), drawn = bz_ints(attr);
  if (in.v[0]->dtype != BZ_U32 || keys.n == 0 || keys.v[keys.n - 1] != 2) {
    bz_fail(s, "a key is uint32 of shape (2), got %s %s", bz_dtype_name(in.v[0]->dtype), bz_ints_text(s, keys));
    return;
  }
  *out = bz_shape_from(bz_sublist(keys, 0, keys.n - 1));
  for (int i = 0; i < drawn.n; i++) bz_shape_append(s, out, drawn.v[i]);
}

static const Prim prim_threefry = {.name = "random_bits",
                                   .lowering = LOWER_ROUTINE,
                                   .routine = ROUTINE_THREEFRY,
                                   .shape = threefry_shape,
                                   .vmap = bz_vmap_leading};

Node *bz_threefry(Scope *s, Node *keys, Dtype dtype, Ints shape) {
  if (!bz_check_shape(s, shape)) return bz_poison();
  Shape drawn = bz_shape_from(shape);
  return bz_node(s, &prim_threefry, dtype, NODES(keys), bz_bytes_of_shape(&drawn));
}

static Node *threefry_form(Scope *s, Form *f) {
  Shape drawn = bz_form_list(s, f, SAVED(Shape, f));
  bz_form_needs(s, bz_is_unsigned(f->dtype) && f->dtype != BZ_U64, "a result of uint8, uint16 or uint32");
  return bz_threefry(s, f->in.v[0], f->dtype, bz_ints(&drawn));
}
REGISTER(prim_threefry, threefry_form, 1, .no_derivative = true);
