/* The fused layers of fast.h. */
#include "base/settings.h"
#include "capi/call.h"
#include "graph/prim.h"
#include "ops/layers.h"
#include "prims/model.h"
#include "transforms/bundle.h"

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

static int leave_attention(Scope *s, mlx_array *res, Node *q, mlx_array keys, mlx_array values, float scale,
                           const char *mask_mode, mlx_array mask, mlx_array sinks) {
  const char *mode = bz_require(s, mask_mode, "mask mode") ? mask_mode : "";
  bool causal = strcmp(mode, "causal") == 0;
  if (!causal && *mode && strcmp(mode, "array") != 0)
    bz_fail(s, "the mask mode is 'causal', 'array' or empty, got '%s'", mode);
  return bz_leave(s, res,
                  bz_attention(s, q, bz_arg(s, keys), bz_arg(s, values), scale, causal, bz_optional_arg(mask),
                               bz_optional_arg(sinks)));
}

/* The stream is never looked at: newer ollama passes a flag in its place. So it runs where its queries were made, or if
 * no op made them, on the default device. */
int mlx_fast_scaled_dot_product_attention(mlx_array *res, const mlx_array queries, const mlx_array keys,
                                          const mlx_array values, float scale, const char *mask_mode,
                                          const mlx_array mask_arr, const mlx_array sinks, const mlx_stream stream) {
  Scope s = bz_scope("scaled_dot_product_attention");
  Node *q = bz_arg(&s, queries);
  s.on_gpu = q->prim->lowering == LOWER_LEAF ? !bz_prefers_cpu : q->on_gpu;
  return leave_attention(&s, res, q, keys, values, scale, mask_mode, mask_arr, sinks);
}

int braze_attention(mlx_array *res, const mlx_array queries, const mlx_array keys, const mlx_array values, float scale,
                    const char *mask_mode, const mlx_array mask_arr, const mlx_array sinks, const mlx_stream stream) {
  Scope s = bz_enter("scaled_dot_product_attention", stream);
  return leave_attention(&s, res, bz_arg(&s, queries), keys, values, scale, mask_mode, mask_arr, sinks);
}
