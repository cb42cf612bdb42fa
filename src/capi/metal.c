/* Metal, which is never available. Its settings are kept, and its captures have nothing to record. */
#include "base/lock.h"
#include "capi/call.h"

int mlx_metal_is_available(bool *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, false);
}

int mlx_metal_start_capture(const char *path) {
  Scope s = bz_scope(__func__);
  bz_require(&s, path, "path");
  return bz_finish(&s);
}

int mlx_metal_stop_capture(void) { return 0; }

static char *metallib_path; /* Guarded by LOCK_HOST. */

int mlx_metal_get_metallib_path(mlx_string *res) {
  Scope s = bz_scope(__func__);
  bz_lock(LOCK_HOST);
  char *path = strdup(metallib_path ? metallib_path : "");
  bz_unlock(LOCK_HOST);
  bz_store_text(&s, res, path);
  return bz_finish(&s);
}

int mlx_metal_set_metallib_path(const char *path) {
  Scope s = bz_scope(__func__);
  if (!bz_require(&s, path, "path")) return bz_finish(&s);
  char *copy = *path ? strdup(path) : NULL;
  if (*path && !copy) {
    bz_out_of_memory(&s);
    return bz_finish(&s);
  }
  bz_lock(LOCK_HOST);
  char *old = metallib_path;
  metallib_path = copy;
  bz_unlock(LOCK_HOST);
  free(old);
  return bz_finish(&s);
}
