/* The counters and limits of array memory. */
#include "capi/call.h"

static int get(const char *name, size_t *res, size_t value) {
  Scope s = bz_scope(name);
  return LEAVE_VALUE(&s, res, value);
}

int mlx_get_active_memory(size_t *res) { return get(__func__, res, bz_active_memory()); }
int mlx_get_peak_memory(size_t *res) { return get(__func__, res, bz_peak_memory()); }
int mlx_get_cache_memory(size_t *res) { return get(__func__, res, bz_cache_memory()); }
int mlx_get_memory_limit(size_t *res) { return get(__func__, res, bz_memory_limit()); }

static int set_limit(const char *name, size_t *res, size_t (*set)(size_t), size_t limit) {
  Scope s = bz_scope(name);
  if (bz_require(&s, res, "old limit")) *res = set(limit);
  return bz_finish(&s);
}

int mlx_set_memory_limit(size_t *res, size_t limit) { return set_limit(__func__, res, bz_set_memory_limit, limit); }
int mlx_set_cache_limit(size_t *res, size_t limit) { return set_limit(__func__, res, bz_set_cache_limit, limit); }

/* Only Metal wires memory. */
int mlx_set_wired_limit(size_t *res, size_t limit) { return get(__func__, res, 0); }

int mlx_reset_peak_memory(void) {
  bz_reset_peak_memory();
  return 0;
}

int mlx_clear_cache(void) {
  bz_clear_buffer_cache();
  return 0;
}
