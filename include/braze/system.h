/* What braze computes with. The strings that these give are never freed. */
#ifndef BRAZE_SYSTEM_H
#define BRAZE_SYSTEM_H

#ifdef __cplusplus
extern "C" {
#endif

/* The path of the LAPACK library in use. This loads it, and fails as linear algebra would if there is none. */
int braze_get_lapack(const char **res);

/* Why no GPU is used, or null if one is. This starts the driver. mlx_device_info_get describes the GPU. */
int braze_get_gpu_absence(const char **res);

#ifdef __cplusplus
}
#endif

#endif
