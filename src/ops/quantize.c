/* Quantizing and dequantizing. Checkpoints depend on every rounding here: docs/quantization.md has the formats. */
#include "ops/quantize.h"

#include "ops/ops.h"

#include <math.h>

static Node *in_groups(Scope *s, Node *x, Format f) {
  return bz_unflatten(s, x, -1, INTS(bz_dim(s, x, -1) / f.group, f.group));
}
static Node *ungrouped(Scope *s, Node *x) { return bz_flatten(s, x, -2, -1); }
static Node *single(Scope *s, double value) { return bz_scalar(s, BZ_F32, value); }

/* A global scale stands for the largest E4M3 scale times the largest E2M1 value. */
static Node *nvfp4_range(Scope *s) { return single(s, 448 * 6); }

static Node *checked_global_scales(Scope *s, Format f, Node *scales) {
  if (f.coding != CODING_NVFP4) return bz_fail(s, "only nvfp4 takes a global scale");
  if (scales->dtype != BZ_F32) return bz_fail(s, "a global scale is float32, got %s", bz_dtype_name(scales->dtype));
  return scales;
}

static Node *one_global_scale(Scope *s, Format f, Node *scale) {
  scale = checked_global_scales(s, f, scale);
  if (bz_size(s, scale) != 1) return bz_fail(s, "needs one global scale, got shape %s", bz_shape_text(s, scale));
  return bz_reshape(s, scale, NO_INTS);
}

Node *bz_global_factors(Scope *s, Format format, Node *global_scales) {
  return bz_div(s, checked_global_scales(s, format, global_scales), nvfp4_range(s));
}

/* ---- Quantizing. Each of these gives the codes and the scales, and any biases, by groups. ---- */

/* The end that is further from zero is the bias, and the step is adjusted so that zero has a code too. */
static void quantize_affine(Scope *s, Node *groups, Weights *w) {
  Node *x = bz_astype(s, groups, BZ_F32), *levels = single(s, (1 << w->format.bits) - 1), *zero = single(s, 0);
  Node *low = bz_min(s, x, INTS(-1), KEEP_DIMS), *high = bz_max(s, x, INTS(-1), KEEP_DIMS);
  Node *from_low = bz_greater(s, bz_abs(s, low), bz_abs(s, high)), *anchor = bz_where(s, from_low, low, high);
  Node *step = bz_maximum(s, bz_div(s, bz_sub(s, high, low), levels), single(s, 1e-7));
  step = bz_where(s, from_low, step, bz_neg(s, step));
  Node *steps = bz_rint(s, bz_div(s, anchor, step)), *anchored = bz_not_equal(s, steps, zero);
  Node *scale = bz_where(s, anchored, bz_div(s, anchor, steps), step), *bias = bz_where(s, anchored, anchor, zero);
  w->stored[0] = bz_astype(s, bz_clip(s, bz_rint(s, bz_div(s, bz_sub(s, x, bias), scale)), zero, levels), BZ_U8);
  w->stored[1] = bz_astype(s, scale, groups->dtype);
  w->stored[2] = bz_astype(s, bias, groups->dtype);
}

static Node *decode_scales(Scope *s, Node *bytes, Format f) {
  return f.coding == CODING_NVFP4 ? bz_from_e4m3(s, bytes) : bz_from_e8m0(s, bytes);
}

/* The E8M0 code of the least power of two that is at least x. Any fraction carries into the exponent. */
static Node *next_power_of_two(Scope *s, Node *x) {
  Node *carried = bz_add(s, bz_bitcast(s, bz_astype(s, x, BZ_F32), BZ_U32), bz_int_scalar(s, BZ_U32, 0x7fffff));
  Node *exponent = bz_right_shift(s, carried, bz_int_scalar(s, BZ_U32, 23));
  return bz_astype(s, bz_minimum(s, exponent, bz_int_scalar(s, BZ_U32, 254)), BZ_U8);
}

static void quantize_floats(Scope *s, Node *x, Weights *w, Node *global_scale) {
  Format f = w->format;
  Node *largest = bz_max(s, bz_abs(s, x), INTS(-1), KEEP_DIMS);
  Node *ratio = bz_div(s, largest, bz_scalar_like(s, x, f.bits == 4 ? 6 : 448));
  Node *factor = global_scale ? bz_div(s, nvfp4_range(s), global_scale) : NULL;
  w->stored[1] =
      f.coding == CODING_NVFP4 ? bz_to_e4m3(s, factor ? bz_mul(s, ratio, factor) : ratio) : next_power_of_two(s, ratio);
  Node *scale = bz_astype(s, decode_scales(s, w->stored[1], f), x->dtype), *scaled = bz_div(s, x, scale);
  if (factor) scaled = bz_mul(s, scaled, factor);
  /* An E8M0 scale is 0 only where float16 cannot hold it. The values then round to zeros that keep their signs. */
  Node *unscaled = f.coding == CODING_NVFP4 ? bz_scalar_like(s, scaled, 0) : x;
  scaled = bz_where(s, bz_equal(s, scale, bz_scalar_like(s, x, 0)), unscaled, scaled);
  w->stored[0] = (f.bits == 8 ? bz_to_e4m3 : bz_to_even_e2m1)(s, scaled);
}

Weights bz_quantize(Scope *s, Node *x, Format format, Node *global_scale) {
  Weights w = {format, {bz_poison(), bz_poison(), NULL}};
  if (!bz_check_format(s, format)) return w;
  if (!bz_is_float(x->dtype) || x->rank < 2 || bz_dim(s, x, -1) % format.group)
    bz_fail(s, "needs matrices of real floats whose rows are a multiple of the group size %d, got %s %s", format.group,
            bz_dtype_name(x->dtype), bz_shape_text(s, x));
  if (global_scale) global_scale = one_global_scale(s, format, global_scale);
  Node *groups = in_groups(s, bz_stop_gradient(s, x), format);
  if (format.coding == CODING_AFFINE)
    quantize_affine(s, groups, &w);
  else
    quantize_floats(s, groups, &w, global_scale);
  w.stored[0] = bz_pack_codes(s, ungrouped(s, w.stored[0]), format.bits);
  for (int k = 1; k < bz_stored_count(format); k++) w.stored[k] = ungrouped(s, w.stored[k]);
  return w;
}

/* ---- Dequantizing ---- */

/* Groups are quantized in float32, so a group of float16 values may span more than float16 holds. A code times its
 * scale then overflows although the value fits, and the value is computed in float32 instead. */
static Node *affine_values(Scope *s, Node *codes, Node *scales, Node *biases) {
  Node *product = bz_mul(s, bz_astype(s, codes, scales->dtype), scales), *values = bz_add(s, product, biases);
  if (values->dtype != BZ_F16) return values;
  Node *wide = bz_add(s, bz_mul(s, bz_astype(s, codes, BZ_F32), scales), biases);
  return bz_where(s, bz_isinf(s, product), bz_astype(s, wide, BZ_F16), values);
}

Node *bz_dequantize(Scope *s, const Weights *w, Node *global_scale, const Dtype *dtype) {
  if (dtype && !bz_is_float(*dtype))
    return bz_fail(s, "the result must be a real float, got %s", bz_dtype_name(*dtype));
  for (int k = 0; k < 3; k++) /* Pins them, since the ops below would broadcast shapes that the check refuses. */
    if (w->stored[k]) bz_shape(s, w->stored[k]);
  if (!bz_check_weights(s, w)) return bz_poison();
  Format f = w->format;
  Node *factor = global_scale ? bz_global_factors(s, f, one_global_scale(s, f, global_scale)) : NULL;
  Node *codes = in_groups(s, bz_unpack_codes(s, w->stored[0], f.bits), f),
       *scales = bz_expand_dims(s, w->stored[1], INTS(-1));
  if (f.coding == CODING_AFFINE) {
    Node *values = affine_values(s, codes, scales, bz_expand_dims(s, w->stored[2], INTS(-1)));
    return ungrouped(s, bz_astype(s, values, dtype ? *dtype : values->dtype));
  }
  scales = decode_scales(s, scales, f);
  Node *values = bz_mul(s, f.bits == 4 ? bz_from_e2m1(s, codes) : bz_from_e4m3(s, codes),
                        factor ? bz_mul(s, scales, factor) : scales);
  return ungrouped(s, bz_astype(s, values, dtype ? *dtype : factor ? BZ_F32 : BZ_BF16));
}

/* ---- Plain E4M3 ---- */

static Node *nan_code(Scope *s) { return bz_int_scalar(s, BZ_U8, 0x7f); }

Node *bz_to_fp8(Scope *s, Node *x) {
  Node *codes = bz_to_e4m3(s, x);
  return bz_where(s, bz_isnan(s, x), bz_bitwise_or(s, codes, nan_code(s)), codes);
}

Node *bz_from_fp8(Scope *s, Node *codes) {
  Node *is_nan = bz_equal(s, bz_bitwise_and(s, codes, nan_code(s)), nan_code(s));
  return bz_where(s, is_nan, single(s, NAN), bz_from_e4m3(s, codes));
}
