/* Process-wide settings, which start from the environment, and the counters behind braze_stats. */
#pragma once

#include "base/common.h"

enum { BZ_MAX_THREADS = 256 };

/* AVX-512 means its F, BW, DQ, VL and VNNI parts. A processor with those runs AVX2 too. */
typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } Isa;
typedef enum { LOG_COMPILE = 1, LOG_KERNELS = 2, LOG_DEVICE = 4 } LogTopic;

int bz_thread_count(void);
/* False, with nothing changed, unless 1 <= count <= BZ_MAX_THREADS. */
bool bz_set_thread_count(int count);

/* Both are fractions of the memory that the process may use: the machine's, or less if a cgroup says so. */
size_t bz_default_memory_limit(void);
size_t bz_default_cache_limit(void);

Isa bz_isa(void);
const char *bz_isa_name(Isa isa);
bool bz_isa_supported(Isa isa);
/* False, with nothing changed, if the name is unknown or this processor lacks the instruction set. */
bool bz_set_isa(const char *name);

/* Whether quantized matmuls may round their activations to 8 bits. */
bool bz_rounds_activations(void);
/* False, with nothing changed, unless `name` is "exact" or "int8". */
bool bz_set_activations(const char *name);

/* False under BRAZE_DEVICE=cpu. */
bool bz_may_use_gpu(void);
/* How a GPU runs its kernels. Tiered ones are interpreted until the driver has compiled them. */
typedef enum { KERNELS_TIERED, KERNELS_COMPILED, KERNELS_INTERPRETED } GpuKernels;
GpuKernels bz_gpu_kernels(void);
/* Whether the host has made the CPU its default device, where there may be a GPU. */
extern atomic_bool bz_prefers_cpu;

bool bz_logs(LogTopic topic);

typedef enum {
  STAT_TRACES,
  STAT_CACHE_HITS,
  STAT_PLANS,
  STAT_PLAN_HITS,
  STAT_KERNELS_EMITTED,
  STAT_LAUNCHES,
  STAT_BYTES_ALLOCATED,
  STAT_GPU_STEPS,
  STAT_GPU_REPLAYS,
  STAT_COUNT
} Stat;

extern _Atomic uint64_t bz_stats[STAT_COUNT];

static inline void bz_count(Stat stat, uint64_t amount) {
  atomic_fetch_add_explicit(&bz_stats[stat], amount, memory_order_relaxed);
}
