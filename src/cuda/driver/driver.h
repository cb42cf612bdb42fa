/* NVIDIA's driver, which is loaded on first use, so that braze builds and runs without it. */
#pragma once

#include "cuda/cuda.h"

typedef int Status; /* 0 is success. */
typedef void *Handle;

enum { STATUS_OUT_OF_MEMORY = 2 };

/* Our name for each function, the driver's, and its parameters. */
#define BZ_DRIVER_FUNCTIONS(X)                                                                                  \
  X(init, cuInit, (unsigned flags))                                                                             \
  X(get_version, cuDriverGetVersion, (int *version))                                                            \
  X(explain, cuGetErrorString, (Status status, const char **text))                                              \
  X(get_device, cuDeviceGet, (int *device, int number))                                                         \
  X(get_name, cuDeviceGetName, (char *name, int size, int device))                                              \
  X(get_uuid, cuDeviceGetUuid_v2, (void *uuid, int device))                                                     \
  X(get_pci_bus_id, cuDeviceGetPCIBusId, (char *id, int size, int device))                                      \
  X(get_attribute, cuDeviceGetAttribute, (int *value, int attribute, int device))                               \
  X(get_memory, cuDeviceTotalMem_v2, (size_t * bytes, int device))                                              \
  X(get_free_memory, cuMemGetInfo_v2, (size_t * unused, size_t * total))                                        \
  X(retain_context, cuDevicePrimaryCtxRetain, (Handle * context, int device))                                   \
  X(push_context, cuCtxPushCurrent_v2, (Handle context))                                                        \
  X(pop_context, cuCtxPopCurrent_v2, (Handle * context))                                                        \
  X(new_stream, cuStreamCreate, (Handle * stream, unsigned flags))                                              \
  X(synchronize, cuStreamSynchronize, (Handle stream))                                                          \
  X(allocate, cuMemAllocAsync, (GpuAddress * result, size_t size, Handle stream))                               \
  X(release, cuMemFreeAsync, (GpuAddress address, Handle stream))                                               \
  X(allocate_pinned, cuMemHostAlloc, (void **result, size_t size, unsigned flags))                              \
  X(upload, cuMemcpyHtoDAsync_v2, (GpuAddress to, const void *from, size_t size, Handle stream))                \
  X(download, cuMemcpyDtoHAsync_v2, (void *to, GpuAddress from, size_t size, Handle stream))                    \
  X(fill, cuMemsetD8Async, (GpuAddress to, unsigned char value, size_t size, Handle stream))                    \
  X(load_module, cuModuleLoadDataEx, (Handle * module, const void *text, unsigned n, int *keys, void **values)) \
  X(unload_module, cuModuleUnload, (Handle module))                                                             \
  X(get_function, cuModuleGetFunction, (Handle * function, Handle module, const char *name))                    \
  X(set_attribute, cuFuncSetAttribute, (Handle function, int attribute, int value))                             \
  X(launch, cuLaunchKernel,                                                                                     \
    (Handle function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,                \
     unsigned shared_bytes, Handle stream, void **arguments, void **extra))                                     \
  X(begin_capture, cuStreamBeginCapture_v2, (Handle stream, int mode))                                          \
  X(set_capture_ends, cuStreamUpdateCaptureDependencies,                                                        \
    (Handle stream, Handle * nodes, size_t count, unsigned flags))                                              \
  X(get_capture_ends, cuStreamGetCaptureInfo_v2,                                                                \
    (Handle stream, int *state, uint64_t *id, Handle *graph, const Handle **nodes, size_t *count))              \
  X(end_capture, cuStreamEndCapture, (Handle stream, Handle * graph))                                           \
  X(free_graph, cuGraphDestroy, (Handle graph))                                                                 \
  X(instantiate, cuGraphInstantiateWithFlags, (Handle * exec, Handle graph, unsigned long long flags))          \
  X(launch_exec, cuGraphLaunch, (Handle exec, Handle stream))                                                   \
  X(free_exec, cuGraphExecDestroy, (Handle exec))

#define DRIVER_MEMBER(name, symbol, parameters) Status(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */

typedef struct {
  BZ_DRIVER_FUNCTIONS(DRIVER_MEMBER)
  /* These exist once bz_enter_gpu has succeeded. Everything that changes the GPU's memory is ordered by `stream`. */
  Handle stream, capture_stream, download_stream;
} Driver;

extern Driver bz_driver;

/* Null, or why there is no GPU to use. */
const char *bz_find_gpu(void);
/* True in the child of a fork, where the parent's driver cannot be used. */
bool bz_driver_is_inherited(void);

/* Every call to the driver is made between these two, which leave the host's own CUDA context as it was. They nest. */
Error *bz_enter_gpu(void);
void bz_leave_gpu(void);
/* As bz_enter_gpu, for a caller that cannot report an error. It fails rather than waits while the process is exiting,
 * so the caller may hold a lock. */
bool bz_try_to_enter_gpu(void);

/* Null for success. Otherwise "the GPU could not `action`", and the driver's reason. */
Error *bz_gpu_error(Status status, const char *action);
/* Logs, under BRAZE_LOG=device, a failure that costs only speed. Takes over the error, which may be null. */
void bz_log_fallback(Error *error, const char *outcome);

/* Fills in a struct of function pointers. Gives the name of the first that is missing, or null. */
const char *bz_find_functions(void *library, const char *const *names, size_t count, void *functions);

extern const GpuMemory bz_cuda_memory;
