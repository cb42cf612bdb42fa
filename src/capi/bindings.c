/* What language bindings need beyond MLX's C API. */
#include "braze/host.h"

#include "capi/handles/vector.h"
#include "eval/compaction.h"
#include "eval/eval.h"
#include "eval/loans.h"
#include "graph/random_state.h"
#include "io/atomic_file.h"
#include "io/text.h"
#include "transforms/compile/pinned.h"

#include <errno.h>

int braze_eval_until(const mlx_vector_array outputs, bool (*stop)(void *payload), void *payload) {
  Scope s = bz_scope("eval");
  bz_eval_until(&s, bz_copy_list(&s, outputs), (Stop){stop, payload});
  return bz_finish(&s);
}

int braze_array_layout(const void **data, int64_t *strides, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  Node *x = bz_arg(&s, arr);
  if (x->rank) bz_require(&s, strides, "strides");
  if (bz_require(&s, data, "data")) bz_eval(&s, NODES(x));
  for (int axis = 0; axis < x->rank && !bz_failed(&s); axis++) strides[axis] = x->strides[axis];
  return LEAVE_VALUE(&s, data, x->data);
}

int braze_array_begin_loan(const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bz_lend(&s, bz_arg(&s, arr));
  return bz_finish(&s);
}

int braze_array_end_loan(const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bz_take_back(&s, bz_arg(&s, arr));
  return bz_finish(&s);
}

int braze_array_is_on_loan(bool *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  bool is_on_loan = bz_is_on_loan(bz_arg(&s, arr));
  return LEAVE_VALUE(&s, res, is_on_loan);
}

int braze_compact_views(mlx_vector_array *res, const mlx_vector_array views) {
  Scope s = bz_scope(__func__);
  return bz_leave_list(&s, res, bz_compact_views(&s, bz_copy_list(&s, views)));
}

int braze_array_unshared(mlx_array *res, const mlx_array arr, int handles) {
  Scope s = bz_scope(__func__);
  return bz_leave(&s, res, bz_unshared(&s, bz_arg(&s, arr), MIN(MAX(handles, 1), INT16_MAX)));
}

int braze_array_copy(mlx_array *res, const mlx_array arr, const mlx_stream stream) {
  Scope s = bz_enter("array", stream);
  return bz_leave(&s, res, bz_independent_copy(&s, bz_arg(&s, arr)));
}

int braze_array_pinned(mlx_array *res, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  return bz_leave(&s, res, bz_pinned_value(&s, bz_arg(&s, arr)));
}

int braze_traced_values(mlx_vector_array *res, const mlx_vector_array arrays) {
  Scope s = bz_scope(__func__);
  return bz_leave_list(&s, res, bz_traced_values(&s, bz_copy_list(&s, arrays)));
}

int braze_get_random_state(mlx_array *res) {
  Scope s = bz_scope(__func__);
  return bz_leave(&s, res, bz_random_state(&s));
}

int braze_set_random_state(const mlx_array key) {
  Scope s = bz_scope(__func__);
  Node *x = bz_arg(&s, key);
  if (x->dtype != BZ_U32 || !bz_ints_equal(bz_extents(x), INTS(2)))
    bz_fail(&s, "a key is uint32 of shape (2), got %s %s", bz_dtype_name(x->dtype), bz_shape_text(&s, x));
  if (!bz_failed(&s)) bz_set_random_state(&s, x);
  return bz_finish(&s);
}

int braze_replace_file(const char *file, int (*fill)(int descriptor, void *payload), void *payload) {
  Scope s = bz_scope(__func__);
  if (!fill) bz_fail(&s, "needs a function to fill the file");
  /* A copy, since `fill` may free it. */
  const char *path = bz_require(&s, file, "file name") ? bz_format(&s, "%s", file) : "";
  AtomicFile replacement = {0};
  if (fill && bz_open_atomic_file(&s, &replacement, path)) {
    int filled = fill(replacement.descriptor, payload);
    if (filled) bz_fail(&s, "cannot save %s: fill returned a non-zero value (%d)", bz_quoted(&s, path), filled);
    bz_close_atomic_file(&s, &replacement);
  }
  int status = bz_finish(&s);
  if (status) errno = replacement.cause; /* Last, since the error handler may change it. */
  return status;
}
