/* braze.fast. */
#include "braze/layers.h"
#include "ops.h"

ROW("fast.rms_norm(x: array, weight: array | None, eps: float, " TO_ARRAY,
    "RMS normalization: divide by the root mean square of the last axis, and multiply by `weight`. `eps` is added "
    "to the mean square.",
    mlx_fast_rms_norm, a[0].array, a[1].array, (float)a[2].real)

ROW("fast.layer_norm(x: array, weight: array | None, bias: array | None, eps: float, " TO_ARRAY,
    "Layer normalization: normalize the last axis to mean 0 and variance 1, multiply by `weight` and add `bias`. "
    "`eps` is added to the variance.",
    mlx_fast_layer_norm, a[0].array, a[1].array, a[2].array, (float)a[3].real)

OP("fast.rope(a: array, dims: int, *, traditional: bool, base: float | None, scale: float, offset: SupportsIndex | "
   "array, "
   "freqs: array | None = None, " STREAM ") -> array",
   "Rotary position embedding: rotate pairs among the first `dims` features by angles that grow with the "
   "position.\n\n"
   "Features are the last axis, and positions the one before it. Give exactly one of `base` and `freqs`. `offset` "
   "is the first position: one number, or one for each entry of the batch. `scale` multiplies the positions. "
   "`traditional` pairs adjacent features. Otherwise the first half is paired with the second.") {
  mlx_optional_float base = optional_float(a[3]);
  float scale = (float)a[4].real;
  if (is_array(a[5].object))
    return give(c, CALL(mlx_fast_rope_dynamic, a[0].array, a[1].integer, a[2].flag, base, scale, handle_of(a[5].object),
                        a[6].array));
  return give(
      c, CALL(mlx_fast_rope, a[0].array, a[1].integer, a[2].flag, base, scale, to_int(c, a[5].object), a[6].array));
}

OP("fast.scaled_dot_product_attention(q: array, k: array, v: array, *, scale: float, window_size: int = -1, "
   "mask: str | array | None = None, sinks: array | None = None, force_fused: bool = False, " STREAM ") -> array",
   "softmax(scale * q @ k.T) @ v, for arrays of shape (batch, heads, length, features).\n\n"
   "Several query heads may share one head of keys and values. `mask` is 'causal', an array of bools that is True "
   "where a query may attend, or an array to add to the scores. With a `window_size`, a query attends only to keys "
   "that are fewer than that many positions away. `sinks` has one extra score for each head, which joins the "
   "softmax but has no value vector. `force_fused` has no effect.") {
  PyObject *given = a[5].object;
  mlx_array mask = given && is_array(given) ? handle_of(given) : NO_ARRAY;
  bool is_causal = given && !mask.ctx;
  if (is_causal && (!PyUnicode_Check(given) || PyUnicode_CompareWithASCIIString(given, "causal")))
    return fail(c, PyUnicode_Check(given) ? PyExc_ValueError : PyExc_TypeError,
                "the mask must be 'causal' or an array, got %R", given);
  const char *mode = is_causal ? "causal" : "";
  float scale = (float)a[3].real;
  if (a[4].integer != -1)
    return give(c, CALL(braze_sliding_window_attention, a[0].array, a[1].array, a[2].array, scale, a[4].integer, mode,
                        mask, a[6].array));
  return give(c, CALL(mlx_fast_scaled_dot_product_attention, a[0].array, a[1].array, a[2].array, scale, mode, mask,
                      a[6].array, a[7].flag));
}

ROW("fast.cross_entropy(logits: array, targets: array, " TO_ARRAY,
    "The cross-entropy loss of each row of logits, in float32: minus the log-probability of the class whose index "
    "is in `targets`.",
    mlx_fast_cross_entropy, a[0].array, a[1].array)

OP("fast.gated_delta_update(q: array, k: array, v: array, gamma: array, beta: array, "
   "initial_state: array | None = None, mask: array | None = None, " STREAM ") -> list[array]",
   "Run the recurrence of a gated delta network. Returns the outputs, and the last state in float32 or wider.\n\n"
   "`q` and `k` have shape (batch, time, key heads, key width), and `v` (batch, time, heads, width). The state has "
   "shape (batch, heads, width, key width), and by default starts as zeros. Each step multiplies the state by "
   "`gamma`, and then moves the value that it stores for the key toward `v` by the fraction `beta`. A step where "
   "`mask` is False leaves the state unchanged, and outputs zeros.") {
  return give_list(c, CALL_VECTOR(braze_gated_delta_update, a[0].array, a[1].array, a[2].array, a[3].array, a[4].array,
                                  a[5].array, a[6].array));
}
