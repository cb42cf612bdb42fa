/* braze.fast. */
#include "braze/layers.h"
#include "ops.h"

ROW("fast.rms_norm(x: array, weight: array | None, eps: float, " TO_ARRAY,
    "Divide by the root mean square of the last axis, then multiply by the weight.", mlx_fast_rms_norm, a[0].array,
    a[1].array, (float)a[2].real)

ROW("fast.layer_norm(x: array, weight: array | None, bias: array | None, eps: float, " TO_ARRAY,
    "Give the last axis mean 0 and variance 1, then apply the weight and the bias.", mlx_fast_layer_norm, a[0].array,
    a[1].array, a[2].array, (float)a[3].real)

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
  const char *mode = is_causal ? "causal" : "";
  float scale = (float)a[3].real;
  if (a[4].integer != -1)
    return give(c, CALL(braze_sliding_window_attention, a[0].array, a[1].array, a[2].array, scale, a[4].integer, mode,
                        mask, a[6].array));
  return give(c, CALL(mlx_fast_scaled_dot_product_attention, a[0].array, a[1].array, a[2].array, scale, mode, mask,
                      a[6].array, a[7].flag));
}

ROW("fast.cross_entropy(logits: array, targets: array, " TO_ARRAY,
    "For each row of logits, minus the log-probability of the class that `targets` names, in float32.",
    mlx_fast_cross_entropy, a[0].array, a[1].array)

OP("fast.gated_delta_update(q: array, k: array, v: array, gamma: array, beta: array, "
   "initial_state: array | None = None, mask: array | None = None, " STREAM ") -> list[array]",
   "The outputs of a gated delta network, and its last state in float32 at least.\n\n"
   "Queries and keys are (batch, time, key heads, key width), and values (batch, time, heads, width). At each step the "
   "state, (batch, heads, width, key width), decays by `gamma`, and what it recalls for the key moves toward the value "
   "by the fraction `beta`. Steps where the mask is False leave the state alone and give zeros.") {
  return give_list(c, CALL_VECTOR(braze_gated_delta_update, a[0].array, a[1].array, a[2].array, a[3].array, a[4].array,
                                  a[5].array, a[6].array));
}
