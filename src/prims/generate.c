/* Primitives that make values: evenly spaced ones, and random bits. */
#include "base/threefry.h"
#include "prims/rules.h"

#include <limits.h>
#include <math.h>

/* ---- Evenly spaced values. The start and the step are inputs, so new ones need no new plan. ---- */

static void iota_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  bz_shape_append(s, out, *(const int *)attr);
}

static const Prim prim_iota = {.name = "arange", .lowering = LOWER_IOTA, .shape = iota_shape};
REGISTER(prim_iota, .no_inputs = true, .unsaved = "it is stored as a constant");

static Node *iota(Scope *s, Dtype dtype, int count) {
  return bz_astype(s, bz_node(s, &prim_iota, BZ_I32, NO_NODES, BYTES_OF(count)), dtype);
}

static Node *integer_sequence(Scope *s, Dtype dtype, uint64_t start, uint64_t step, int count) {
  Node *x = iota(s, dtype, count);
  if (step != 1) x = bz_mul(s, x, bz_int_scalar(s, dtype, (int64_t)step));
  return start ? bz_add(s, x, bz_int_scalar(s, dtype, (int64_t)start)) : x;
}

static bool is_int32(double x) { return x == trunc(x) && fabs(x) <= INT32_MAX; }

/* Each value is rounded from float64. Where int32 holds them all exactly, it does as well and fills twice the lanes. */
static Node *float_sequence(Scope *s, double start, double step, int count) {
  if (is_int32(start) && is_int32(step) && is_int32(start + step * count) && !(start == 0 && signbit(start)))
    return integer_sequence(s, BZ_I32, bz_to_uint64(start), bz_to_uint64(step), count);
  return bz_add(s, bz_scalar(s, BZ_F64, start), bz_mul(s, iota(s, BZ_F64, count), bz_scalar(s, BZ_F64, step)));
}

/* An integer sequence counts exactly, from a start and a step that are truncated as MLX truncates them. */
static uint64_t integer_step(double start, double step) {
  return step == (double)bz_to_int64(step) ? bz_to_uint64(step) : bz_to_uint64(start + step) - bz_to_uint64(start);
}

Node *bz_sequence(Scope *s, Dtype dtype, double start, double step, int count) {
  if (!bz_is_integer(dtype) && !bz_is_float(dtype)) return bz_fail(s, "cannot count in %s", bz_dtype_name(dtype));
  Dtype wide = bz_wide(dtype);
  Node *x = bz_is_float(dtype) ? float_sequence(s, start, step, count)
                               : integer_sequence(s, wide, bz_to_uint64(start), integer_step(start, step), count);
  return bz_astype(s, bz_astype(s, x, wide), dtype);
}

/* ---- Random bits ---- */

/* As bz_threefry_block. */
static void encrypt(V key0, V key1, V x[2]) {
  const V schedule[3] = {key0, key1, v_xor(v_xor(key0, key1), v_int(key0, THREEFRY_PARITY))};
  for (unsigned group = 0; group <= THREEFRY_GROUPS; group++) {
    x[0] = v_add(x[0], schedule[group % 3]);
    x[1] = v_add(x[1], v_add(schedule[(group + 1) % 3], v_int(key0, group)));
    for (int round = 0; group < THREEFRY_GROUPS && round < 4; round++) {
      unsigned rotation = bz_threefry_rotations[group % 2][round];
      x[0] = v_add(x[0], x[1]);
      V high = v_shl(x[1], rotation);
      x[1] = v_xor(v_or(high, v_shr(x[1], 32 - rotation)), x[0]);
    }
  }
}

/* Block i of a draw encrypts the numbers of its two words: word i, and its counterpart in the second half. If the count
 * is odd, the last block has 0 in place of the second number. A huge draw has numbers of 64 bits, and mixes the high
 * bits of the first into the second, so that no block repeats. */
static V random_word(Args x) {
  V number = x.c, count = x.d, half = v_sub(count, v_shr(count, 1)), is_first = v_less(number, half);
  V first = v_sub(number, v_zero_where(is_first, half)), second = v_add(first, half);
  second = v_zero_where(v_equal(second, count), second);
  if (number.type == LANE_U64) second = v_xor(second, v_shr(first, 32));
  V block[2] = {v_convert(first, LANE_U32), v_convert(second, LANE_U32)};
  encrypt(x.a, x.b, block);
  return v_select(is_first, block[0], block[1]);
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
                                   .lowering = LOWER_RANDOM_BITS,
                                   .body = random_word,
                                   .cost = 120,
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
