/* The fused layers of fast.h and layers.h. */
#include "braze/layers.h"
#include "capi/handles/vector.h"
#include "derived/gated_delta.h"
#include "ops/layers.h"
#include "prims/model.h"
#include "transforms/compile/bundle.h"

/* ---- Norms ---- */

typedef struct {
  float eps;
  int centred;
} Norm;

static Node *norm(Scope *s, Node *const *in, const void *settings) {
  const Norm *how = settings;
  return bz_norm(s, in[0], how->centred, in[1], in[2], how->eps);
}

int mlx_fast_rms_norm(mlx_array *res, const mlx_array x, const mlx_array weight, float eps, const mlx_stream stream) {
  Scope s = bz_enter("rms_norm", stream);
  Norm how = {eps, false};
  return bz_leave(&s, res, bz_bundled(&s, norm, NODES(bz_arg(&s, x), bz_optional_arg(weight), NULL), BYTES_OF(how)));
}

int mlx_fast_layer_norm(mlx_array *res, const mlx_array x, const mlx_array weight, const mlx_array bias, float eps,
                        const mlx_stream stream) {
  Scope s = bz_enter("layer_norm", stream);
  Norm how = {eps, true};
  return bz_leave(
      &s, res,
      bz_bundled(&s, norm, NODES(bz_arg(&s, x), bz_optional_arg(weight), bz_optional_arg(bias)), BYTES_OF(how)));
}

/* ---- RoPE ---- */

static Node *rope(Scope *s, Node *const *in, const void *settings) {
  return bz_rope(s, in[0], *(const Rope *)settings, in[1], in[2]);
}

static int leave_rope(Scope *s, mlx_array *res, mlx_array x, Rope how, mlx_optional_float base, Node *offset,
                      mlx_array freqs) {
  if (base.has_value == (freqs.ctx != NULL))
    bz_fail(s, "needs either a base or freqs, got %s", base.has_value ? "both" : "neither");
  how.base = base.has_value ? base.value : 0;
  return bz_leave(s, res, bz_bundled(s, rope, NODES(bz_arg(s, x), offset, bz_optional_arg(freqs)), BYTES_OF(how)));
}

int mlx_fast_rope(mlx_array *res, const mlx_array x, int dims, bool traditional, mlx_optional_float base, float scale,
                  int offset, const mlx_array freqs, const mlx_stream stream) {
  Scope s = bz_enter("rope", stream);
  return leave_rope(&s, res, x, (Rope){dims, traditional, .scale = scale}, base, bz_int_scalar(&s, BZ_I32, offset),
                    freqs);
}

int mlx_fast_rope_dynamic(mlx_array *res, const mlx_array x, int dims, bool traditional, mlx_optional_float base,
                          float scale, const mlx_array offset, const mlx_array freqs, const mlx_stream stream) {
  Scope s = bz_enter("rope", stream);
  return leave_rope(&s, res, x, (Rope){dims, traditional, .scale = scale}, base, bz_arg(&s, offset), freqs);
}

/* ---- Attention ---- */

static bool arg_is_causal(Scope *s, const char *mask_mode) {
  const char *mode = bz_require(s, mask_mode, "mask mode") ? mask_mode : "";
  bool causal = strcmp(mode, "causal") == 0;
  if (!causal && *mode && strcmp(mode, "array") != 0)
    bz_fail(s, "the mask mode is 'causal', 'array' or empty, got '%s'", mode);
  return causal;
}

int mlx_fast_scaled_dot_product_attention(mlx_array *res, const mlx_array queries, const mlx_array keys,
                                          const mlx_array values, float scale, const char *mask_mode,
                                          const mlx_array mask_arr, const mlx_array sinks, bool force_fused,
                                          const mlx_stream stream) {
  Scope s = bz_enter("scaled_dot_product_attention", stream);
  return bz_leave(&s, res,
                  bz_attention(&s, bz_arg(&s, queries), bz_arg(&s, keys), bz_arg(&s, values), scale,
                               arg_is_causal(&s, mask_mode), bz_optional_arg(mask_arr), bz_optional_arg(sinks)));
}

int braze_sliding_window_attention(mlx_array *res, const mlx_array queries, const mlx_array keys,
                                   const mlx_array values, float scale, int window_size, const char *mask_mode,
                                   const mlx_array mask_arr, const mlx_array sinks, const mlx_stream stream) {
  Scope s = bz_enter("scaled_dot_product_attention", stream);
  return bz_leave(&s, res,
                  bz_sliding_window_attention(&s, bz_arg(&s, queries), bz_arg(&s, keys), bz_arg(&s, values), scale,
                                              window_size, arg_is_causal(&s, mask_mode), bz_optional_arg(mask_arr),
                                              bz_optional_arg(sinks)));
}

/* ---- Others ---- */

int mlx_fast_cross_entropy(mlx_array *res, const mlx_array logits, const mlx_array targets, const mlx_stream stream) {
  Scope s = bz_enter("cross_entropy", stream);
  return bz_leave(&s, res, bz_cross_entropy(&s, bz_arg(&s, logits), bz_arg(&s, targets)));
}

int braze_gated_delta_update(mlx_vector_array *res, const mlx_array queries, const mlx_array keys,
                             const mlx_array values, const mlx_array gates, const mlx_array beta,
                             const mlx_array initial_state, const mlx_array mask, const mlx_stream stream) {
  Scope s = bz_enter("gated_delta_update", stream);
  GatedDelta in = {.queries = bz_arg(&s, queries),
                   .keys = bz_arg(&s, keys),
                   .values = bz_arg(&s, values),
                   .gates = bz_arg(&s, gates),
                   .beta = bz_arg(&s, beta),
                   .state = bz_optional_arg(initial_state),
                   .mask = bz_optional_arg(mask)};
  return bz_leave_list(&s, res, bz_gated_delta_update(&s, in));
}
