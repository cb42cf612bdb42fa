/* Devices. Unlike in MLX, a GPU device works with no GPU: it computes on the CPU, and only the queries about
 * availability say that it is absent. */
#ifndef MLX_DEVICE_H
#define MLX_DEVICE_H

#include <stddef.h>

#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlx_device_ {
  void *ctx;
} mlx_device;

typedef enum mlx_device_type_ {
  MLX_CPU = 0,
  MLX_GPU = 1,
} mlx_device_type;

/* ---- Handles ---- */

/* Empty, to receive a result. */
mlx_device mlx_device_new(void);
mlx_device mlx_device_new_type(mlx_device_type type, int index);
int mlx_device_set(mlx_device *dev, const mlx_device src);
int mlx_device_free(mlx_device dev);

int mlx_device_get_type(mlx_device_type *type, mlx_device dev);
int mlx_device_get_index(int *index, mlx_device dev);
bool mlx_device_equal(mlx_device lhs, mlx_device rhs);

/* Text such as "Device(cpu, 0)". */
int mlx_device_tostring(mlx_string *str, mlx_device dev);

/* ---- The default, which is process-wide and starts as CPU 0 ---- */

int mlx_get_default_device(mlx_device *dev);
int mlx_set_default_device(mlx_device dev);

/* ---- Availability: one CPU and no GPU ---- */

int mlx_device_is_available(bool *avail, mlx_device dev);
int mlx_device_count(int *count, mlx_device_type type);

/* ---- Information about the hardware ---- */

/* A processor has the strings "device_name" and "architecture". A GPU also has the strings "uuid" and "pci_bus_id", and
 * the sizes "total_memory", "free_memory", "compute_capability_major" and "compute_capability_minor". */
typedef struct mlx_device_info_ {
  void *ctx;
} mlx_device_info;

mlx_device_info mlx_device_info_new(void);
int mlx_device_info_get(mlx_device_info *info, mlx_device dev);
int mlx_device_info_free(mlx_device_info info);

int mlx_device_info_get_keys(mlx_vector_string *keys, mlx_device_info info);
int mlx_device_info_has_key(bool *exists, mlx_device_info info, const char *key);

/* These return 2 if the key is missing or holds another type. A string is lent until `info` is set or freed. */
int mlx_device_info_is_string(bool *is_string, mlx_device_info info, const char *key);
int mlx_device_info_get_string(const char **value, mlx_device_info info, const char *key);
int mlx_device_info_get_size(size_t *value, mlx_device_info info, const char *key);

#ifdef __cplusplus
}
#endif

#endif
