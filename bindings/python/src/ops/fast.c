/* braze.fast. */
#include "ops.h"

ROW("fast.rms_norm(x: array, weight: array | None, eps: float, " TO_ARRAY,
    "Divide by the root mean square of the last axis, then multiply by the weight.", mlx_fast_rms_norm, a[0].array,
    a[1].array, (float)a[2].real)

OP("fast.layer_norm(x: array, weight: array | None, bias: array | None, eps: float, " TO_ARRAY,
   "Give the last axis mean 0 and variance 1, then apply the weight and the bias.") {
  mlx_array x = a[0].array, bias = a[2].array;
  /* Without a weight, the bias does not widen the result. */
  if (bias.ctx && !a[1].object && dtype_of(bias) != dtype_of(x)) bias = CALL(mlx_astype, bias, dtype_of(x));
  return give(c, CALL(mlx_fast_layer_norm, x, a[1].array, bias, (float)a[3].real));
}

OP("fast.rope(a: array, dims: int, *, traditional: bool, base: float | None, scale: float, offset: SupportsIndex | "
   "array, "
   "freqs: array | None = None, " STREAM ") -> array",
   "Rotate the first `dims` features by angles that grow with the position, which is the last axis but one.\n\n"
   "Give either `base` or `freqs`. The offset is the first position: one for all, or one for each entry of the batch. "
   "`traditional` pairs neighbouring features, and not the two halves.") {
  mlx_optional_float base = optional_float(a[3]);
  float scale = (float)a[4].real;
  if (is_array(a[5].object))
    return give(c, CALL(mlx_fast_rope_dynamic, a[0].array, a[1].integer, a[2].flag, base, scale, handle_of(a[5].object),
                        a[6].array));
  return give(
      c, CALL(mlx_fast_rope, a[0].array, a[1].integer, a[2].flag, base, scale, to_int(c, a[5].object), a[6].array));
}

/* Narrows a mask to the keys that lie less than `size` from each query. The last query lines up with the last key. */
static mlx_array windowed(Call *c, mlx_array mask, bool is_causal, int queries, int keys, int size) {
  mlx_array query = CALL(mlx_expand_dims, CALL(mlx_arange, keys - queries, keys, 1, MLX_INT32), 1);
  mlx_array behind = CALL(mlx_subtract, query, CALL(mlx_arange, 0, keys, 1, MLX_INT32));
  mlx_array near = CALL(mlx_logical_and, CALL(mlx_less, behind, int_scalar(c, size)),
                        CALL(mlx_greater, behind, int_scalar(c, is_causal ? -1 : -size)));
  if (!mask.ctx) return near;
  if (dtype_of(mask) == MLX_BOOL) return CALL(mlx_logical_and, mask, near);
  return CALL(mlx_where, near, mask, float_scalar(c, -INFINITY, dtype_of(mask)));
}

OP("fast.scaled_dot_product_attention(q: array, k: array, v: array, *, scale: float, window_size: int = -1, "
   "mask: str | array | None = None, sinks: array | None = None, force_fused: bool = False, " STREAM ") -> array",
   "softmax(scale * q @ k.T) @ v, for arrays of shape (batch, heads, length, features).\n\n"
   "Several query heads may share a head of keys and values. The mask is 'causal', an array of bools, or an array to "
   "add to the scores. With a `window_size`, a query sees only the keys less than that far from it. `sinks` holds an "
   "extra score for each head, which has no value. `force_fused` changes nothing.") {
  PyObject *given = a[5].object;
  mlx_array mask = given && is_array(given) ? handle_of(given) : NO_ARRAY;
  bool is_causal = given && !mask.ctx;
  if (is_causal && (!PyUnicode_Check(given) || PyUnicode_CompareWithASCIIString(given, "causal")))
    return fail(c, PyUnicode_Check(given) ? PyExc_ValueError : PyExc_TypeError,
                "the mask must be 'causal' or an array, got %R", given);
  int window = a[4].integer;
  if (window < 1 && window != -1)
    return fail(c, PyExc_ValueError, "window_size must be positive or -1, got %d", window);
  if (window > 0 && rank_of(a[0].array) == 4 && rank_of(a[1].array) == 4) {
    mask = windowed(c, mask, is_causal, extent_of(a[0].array, 2), extent_of(a[1].array, 2), window);
    is_causal = false;
  }
  return give(c, CALL(braze_attention, a[0].array, a[1].array, a[2].array, (float)a[3].real, is_causal ? "causal" : "",
                      mask, a[6].array));
}
