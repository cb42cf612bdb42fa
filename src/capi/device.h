/* Devices as arguments and results. */
#pragma once

#include "capi/call.h"

Device bz_arg_device(Scope *s, mlx_device device);
int bz_leave_device(Scope *s, mlx_device *res, Device device);

static inline const char *bz_device_type_name(Device device) { return device.type == MLX_GPU ? "gpu" : "cpu"; }
