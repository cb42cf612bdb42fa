/* Devices, the default device, and what is known about the hardware. */
#include "capi/device.h"

#include "base/lock.h"
#include "capi/vector.h"

#include <sys/utsname.h>

Device bz_arg_device(Scope *s, mlx_device device) {
  const Device *slot = bz_slot(s, device.ctx, "mlx_device");
  return slot ? *slot : (Device){MLX_CPU, 0};
}

int bz_leave_device(Scope *s, mlx_device *res, Device device) {
  bz_exchange(s, res, &device, sizeof device);
  return bz_finish(s);
}

static void check_type(Scope *s, mlx_device_type type) {
  if (type != MLX_CPU && type != MLX_GPU) bz_fail(s, "%d is not a device type", (int)type);
}

/* ---- Handles ---- */

mlx_device mlx_device_new(void) { return (mlx_device){NULL}; }

mlx_device mlx_device_new_type(mlx_device_type type, int index) {
  Scope s = bz_scope(__func__);
  check_type(&s, type);
  if (index < 0) bz_fail(&s, "a device's index cannot be negative, got %d", index);
  mlx_device res = {NULL};
  bz_leave_device(&s, &res, (Device){type, index});
  return res;
}

int mlx_device_set(mlx_device *dev, const mlx_device src) {
  Scope s = bz_scope(__func__);
  return bz_leave_device(&s, dev, bz_arg_device(&s, src));
}

int mlx_device_free(mlx_device dev) {
  free(dev.ctx);
  return 0;
}

int mlx_device_tostring(mlx_string *str, mlx_device dev) {
  Scope s = bz_scope(__func__);
  Device device = bz_arg_device(&s, dev);
  return bz_leave_text(&s, str, "Device(%s, %d)", bz_device_type_name(device), device.index);
}

bool mlx_device_equal(mlx_device lhs, mlx_device rhs) {
  Scope s = bz_scope(__func__);
  Device a = bz_arg_device(&s, lhs), b = bz_arg_device(&s, rhs);
  return bz_finish(&s) == 0 && a.type == b.type && a.index == b.index;
}

int mlx_device_get_index(int *index, mlx_device dev) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, index, bz_arg_device(&s, dev).index);
}

int mlx_device_get_type(mlx_device_type *type, mlx_device dev) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, type, bz_arg_device(&s, dev).type);
}

/* ---- The default ---- */

static Device default_device = {MLX_CPU, 0}; /* Guarded by LOCK_HOST. */

int mlx_get_default_device(mlx_device *dev) {
  Scope s = bz_scope(__func__);
  bz_lock(LOCK_HOST);
  Device device = default_device;
  bz_unlock(LOCK_HOST);
  return bz_leave_device(&s, dev, device);
}

int mlx_set_default_device(mlx_device dev) {
  Scope s = bz_scope(__func__);
  Device device = bz_arg_device(&s, dev);
  bz_lock(LOCK_HOST);
  if (!bz_failed(&s)) default_device = device;
  bz_unlock(LOCK_HOST);
  return bz_finish(&s);
}

/* ---- Availability ---- */

static int device_count(mlx_device_type type) { return type == MLX_CPU ? 1 : 0; }

int mlx_device_count(int *count, mlx_device_type type) {
  Scope s = bz_scope(__func__);
  check_type(&s, type);
  return LEAVE_VALUE(&s, count, device_count(type));
}

int mlx_device_is_available(bool *avail, mlx_device dev) {
  Scope s = bz_scope(__func__);
  Device device = bz_arg_device(&s, dev);
  return LEAVE_VALUE(&s, avail, device.index < device_count(device.type));
}

int mlx_metal_is_available(bool *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, false);
}

int mlx_cuda_is_available(bool *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, false);
}

/* ---- Metal captures, which have nothing to record ---- */

int mlx_metal_start_capture(const char *path) {
  Scope s = bz_scope(__func__);
  bz_require(&s, path, "path");
  return bz_finish(&s);
}

int mlx_metal_stop_capture(void) { return 0; }

/* ---- Information ---- */

enum { INFO_NAME, INFO_ARCHITECTURE, INFO_COUNT };
static const char *const info_keys[INFO_COUNT] = {"device_name", "architecture"};

/* What the slot of an mlx_device_info holds. */
typedef struct {
  char values[INFO_COUNT][80];
} Info;

_Static_assert(sizeof(Info) <= MAX_SLOT_SIZE, "the information must fit a slot");

static Info describe_processor(void) {
  Info info = {{"cpu", "unknown"}};
  struct utsname system;
  if (uname(&system) == 0) snprintf(info.values[INFO_ARCHITECTURE], sizeof info.values[0], "%s", system.machine);

  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return info;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %79[^\n]", info.values[INFO_NAME]) == 1) break;
  fclose(file);
  return info;
}

/* Null if the key is missing or the scope has failed. */
static const char *look_up(Scope *s, mlx_device_info handle, const char *key) {
  const Info *info = bz_slot(s, handle.ctx, "mlx_device_info");
  if (!bz_require(s, key, "key")) return NULL;
  for (int i = 0; i < INFO_COUNT; i++)
    if (strcmp(key, info_keys[i]) == 0) return info->values[i];
  return NULL;
}

mlx_device_info mlx_device_info_new(void) { return (mlx_device_info){NULL}; }

int mlx_device_info_get(mlx_device_info *info, mlx_device dev) {
  Scope s = bz_scope(__func__);
  bz_arg_device(&s, dev);
  Info value = describe_processor();
  bz_exchange(&s, info, &value, sizeof value);
  return bz_finish(&s);
}

int mlx_device_info_free(mlx_device_info info) {
  free(info.ctx);
  return 0;
}

int mlx_device_info_has_key(bool *exists, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, exists, look_up(&s, info, key) != NULL);
}

int mlx_device_info_is_string(bool *is_string, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  if (!look_up(&s, info, key) && !bz_failed(&s)) return NOT_FOUND;
  return LEAVE_VALUE(&s, is_string, true);
}

int mlx_device_info_get_string(const char **value, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  const char *text = look_up(&s, info, key);
  if (!text && !bz_failed(&s)) return NOT_FOUND;
  return LEAVE_VALUE(&s, value, text);
}

/* Every value that a CPU reports is a string. */
int mlx_device_info_get_size(size_t *value, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  look_up(&s, info, key);
  bz_require(&s, value, "result");
  return bz_failed(&s) ? bz_finish(&s) : NOT_FOUND;
}

int mlx_device_info_get_keys(mlx_vector_string *keys, mlx_device_info info) {
  Scope s = bz_scope(__func__);
  bz_slot(&s, info.ctx, "mlx_device_info");
  bz_vector_store(&s, &bz_string_items, keys, info_keys, INFO_COUNT);
  return bz_finish(&s);
}
