/* Devices as arguments and results. */
#pragma once

#include "capi/call.h"

DeviceId bz_arg_device(Scope *s, mlx_device device);
int bz_leave_device(Scope *s, mlx_device *res, DeviceId device);

static inline const char *bz_device_type_name(DeviceId device) { return device.type == MLX_GPU ? "gpu" : "cpu"; }
