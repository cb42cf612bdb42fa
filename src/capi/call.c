#include "capi/call.h"

#include <limits.h>

int bz_arg_count(Scope *s, const void *items, size_t count) {
  if (count > INT_MAX) bz_fail(s, "a list of %zu items is too long", count);
  if (count > 0 && !items) bz_fail(s, "got a null pointer for a list of %zu items", count);
  return bz_failed(s) ? 0 : (int)count;
}

Dtype bz_arg_dtype(Scope *s, mlx_dtype dtype) {
  if ((unsigned)dtype < BZ_DTYPE_COUNT) return (Dtype)dtype;
  bz_fail(s, "%d is not a dtype", (int)dtype);
  return BZ_F32;
}

void bz_exchange_pair(Scope *s, void *res_0, void *value_0, void *res_1, void *value_1, size_t size) {
  if (!bz_require(s, res_0, "first result") || !bz_require(s, res_1, "second result")) return;
  /* Only an empty handle can fail to take a value, so the second one's box is made before the first one changes. */
  void **second = res_1;
  void *spare = *second ? NULL : bz_take_block(size);
  if (spare) memset(spare, 0, size);
  if (!*second && !spare) bz_out_of_memory(s);
  bz_exchange(s, res_0, value_0, size);
  if (bz_failed(s) || *second)
    free(spare);
  else
    *second = spare;
  bz_exchange(s, res_1, value_1, size);
}

void bz_store(Scope *s, mlx_array *res, Node *x) {
  if (bz_failed(s)) return;
  bz_retain(x);
  bz_exchange(s, res, &x, sizeof x);
  bz_release(x);
}

int bz_leave(Scope *s, mlx_array *res, Node *x) {
  bz_store(s, res, x);
  return bz_finish(s);
}

int bz_leave_pair(Scope *s, mlx_array *res_0, mlx_array *res_1, Nodes pair) {
  if (bz_failed(s)) return bz_finish(s);
  Node *first = bz_retain(pair.v[0]), *second = bz_retain(pair.v[1]);
  bz_exchange_pair(s, res_0, &first, res_1, &second, sizeof(Node *));
  bz_release(first);
  bz_release(second);
  return bz_finish(s);
}

int bz_leave_bytes(Scope *s, void *res, Bytes value) {
  if (bz_require(s, res, "result")) memcpy(res, value.data, value.size);
  return bz_finish(s);
}
