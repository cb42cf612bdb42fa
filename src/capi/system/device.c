/* Devices, the default device, and which are available. */
#include "capi/system/device.h"

#include "base/lock.h"
#include "base/settings.h"
#include "cuda/cuda.h"

DeviceId bz_arg_device(Scope *s, mlx_device device) {
  const DeviceId *box = bz_box(s, device.ctx, "mlx_device");
  return box ? *box : (DeviceId){MLX_CPU, 0};
}

int bz_leave_device(Scope *s, mlx_device *res, DeviceId device) {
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
  bz_leave_device(&s, &res, (DeviceId){type, index});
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
  DeviceId device = bz_arg_device(&s, dev);
  return bz_leave_text(&s, str, "Device(%s, %d)", bz_device_type_name(device), device.index);
}

bool mlx_device_equal(mlx_device lhs, mlx_device rhs) {
  Scope s = bz_scope(__func__);
  DeviceId a = bz_arg_device(&s, lhs), b = bz_arg_device(&s, rhs);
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

/* Both are guarded by LOCK_HOST. Until the host chooses, the default is the GPU if there is one. */
static DeviceId default_device;
static bool is_chosen;

int mlx_get_default_device(mlx_device *dev) {
  Scope s = bz_scope(__func__);
  bz_lock(LOCK_HOST);
  DeviceId device = default_device;
  bool chosen = is_chosen;
  bz_unlock(LOCK_HOST);
  return bz_leave_device(&s, dev, chosen ? device : (DeviceId){bz_cuda() ? MLX_GPU : MLX_CPU, 0});
}

int mlx_set_default_device(mlx_device dev) {
  Scope s = bz_scope(__func__);
  DeviceId device = bz_arg_device(&s, dev);
  if (bz_failed(&s)) return bz_finish(&s);
  bool shuns_gpu = device.type == MLX_CPU && bz_may_have_gpu();
  bz_lock(LOCK_HOST);
  default_device = device;
  is_chosen = true;
  bz_prefers_cpu = shuns_gpu;
  bz_unlock(LOCK_HOST);
  return bz_finish(&s);
}

/* ---- Availability ---- */

static int device_count(mlx_device_type type) { return type == MLX_CPU || bz_cuda(); }

int mlx_device_count(int *count, mlx_device_type type) {
  Scope s = bz_scope(__func__);
  check_type(&s, type);
  return LEAVE_VALUE(&s, count, device_count(type));
}

int mlx_device_is_available(bool *avail, mlx_device dev) {
  Scope s = bz_scope(__func__);
  DeviceId device = bz_arg_device(&s, dev);
  return LEAVE_VALUE(&s, avail, device.index < device_count(device.type));
}

int mlx_cuda_is_available(bool *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_cuda() != NULL);
}
