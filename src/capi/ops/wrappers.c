#include "capi/ops/wrappers.h"

int bz_call_unary(const char *name, Node *(*op)(Scope *, Node *), mlx_array *res, mlx_array a, mlx_stream stream) {
  Scope s = bz_enter(name, stream);
  return bz_leave(&s, res, op(&s, bz_arg(&s, a)));
}

int bz_call_binary(const char *name, Node *(*op)(Scope *, Node *, Node *), mlx_array *res, mlx_array a, mlx_array b,
                   mlx_stream stream) {
  Scope s = bz_enter(name, stream);
  return bz_leave(&s, res, op(&s, bz_arg(&s, a), bz_arg(&s, b)));
}
