#include "base/settings.h"

#include "base/cgroup.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

_Atomic uint64_t bz_stats[STAT_COUNT];
atomic_bool bz_prefers_cpu;

static const char *const isa_names[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};
static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_int threads, current_isa;
static Isa best_isa;
static atomic_bool rounds_activations;
static bool cpu_only;
static GpuKernels gpu_kernels;
static unsigned topics;

static Isa detect_isa(void) {
#ifdef __x86_64__
  unsigned a, b, c, d;
  bool f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
  bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512vnni");
  if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx512 ? ISA_AVX512 : ISA_AVX2;
#elif defined(__aarch64__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMD) return ISA_NEON;
#endif
  return ISA_PORTABLE;
}

static bool can_run(Isa isa) {
  return isa == ISA_PORTABLE || isa == best_isa || (isa == ISA_AVX2 && best_isa == ISA_AVX512);
}

static int usable_cores(void) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
  int64_t quota = bz_cgroup_cores("");
  return (int)MIN(MAX(MIN(cores, quota), 1), BZ_MAX_THREADS);
}

static bool choose_threads(long count) {
  if (count < 1 || count > BZ_MAX_THREADS) return false;
  threads = (int)count;
  return true;
}

static bool parse_threads(const char *text) {
  char *end;
  long count = strtol(text, &end, 10);
  return !*end && choose_threads(count);
}

static bool choose_isa(const char *name) {
  for (int isa = 0; isa < ISA_COUNT; isa++) {
    if (!can_run((Isa)isa) || strcmp(name, isa_names[isa]) != 0) continue;
    current_isa = isa;
    return true;
  }
  return false;
}

static bool choose_activations(const char *name) {
  bool rounds = strcmp(name, "int8") == 0;
  if (!rounds && strcmp(name, "exact") != 0) return false;
  rounds_activations = rounds;
  return true;
}

static bool parse_device(const char *text) {
  cpu_only = strcmp(text, "cpu") == 0;
  return cpu_only || strcmp(text, "gpu") == 0;
}

static bool parse_gpu_kernels(const char *text) {
  gpu_kernels = !strcmp(text, "compiled")      ? KERNELS_COMPILED
                : !strcmp(text, "interpreted") ? KERNELS_INTERPRETED
                                               : KERNELS_TIERED;
  return gpu_kernels != KERNELS_TIERED || !strcmp(text, "tiered");
}

static bool parse_topics(const char *text) {
  topics = (strstr(text, "compile") ? LOG_COMPILE : 0u) | (strstr(text, "kernels") ? LOG_KERNELS : 0u) |
           (strstr(text, "device") ? LOG_DEVICE : 0u);
  return topics != 0;
}

static void read_variable(const char *name, bool (*apply)(const char *), const char *expected) {
  const char *text = getenv(name);
  if (text && *text && !apply(text)) fprintf(stderr, "braze: ignoring %s=%s: expected %s\n", name, text, expected);
}

static void start(void) {
  static const char *const isa_choices[ISA_COUNT] = {"portable on this processor", "portable or avx2",
                                                     "portable, avx2 or avx512", "portable or neon"};
  best_isa = detect_isa();
  current_isa = (int)best_isa;
  threads = usable_cores();
  read_variable("BRAZE_THREADS", parse_threads, "a number from 1 to 256");
  read_variable("BRAZE_ISA", choose_isa, isa_choices[best_isa]);
  read_variable("BRAZE_ACTIVATIONS", choose_activations, "exact or int8");
  read_variable("BRAZE_DEVICE", parse_device, "cpu or gpu");
  read_variable("BRAZE_GPU_KERNELS", parse_gpu_kernels, "tiered, compiled or interpreted");
  read_variable("BRAZE_LOG", parse_topics, "one or more of compile, kernels and device");
}

int bz_thread_count(void) {
  pthread_once(&once, start);
  return threads;
}

bool bz_set_thread_count(int count) {
  pthread_once(&once, start);
  return choose_threads(count);
}

static size_t usable_memory(void) {
  static atomic_size_t known; /* Threads that race to measure it keep the first answer. */
  if (known) return known;
  size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  size_t limit = (size_t)bz_cgroup_memory("");
  atomic_compare_exchange_strong(&known, &(size_t){0}, MAX(MIN(physical, limit), 1));
  return known;
}

size_t bz_default_memory_limit(void) { return usable_memory() / 10 * 8; }
size_t bz_default_cache_limit(void) { return usable_memory() / 8; }

Isa bz_isa(void) {
  pthread_once(&once, start);
  return (Isa)current_isa;
}

const char *bz_isa_name(Isa isa) { return isa_names[isa]; }

bool bz_isa_supported(Isa isa) {
  pthread_once(&once, start);
  return can_run(isa);
}

bool bz_set_isa(const char *name) {
  pthread_once(&once, start);
  return choose_isa(name);
}

bool bz_rounds_activations(void) {
  pthread_once(&once, start);
  return rounds_activations;
}

bool bz_set_activations(const char *name) {
  pthread_once(&once, start);
  return choose_activations(name);
}

bool bz_may_use_gpu(void) {
  pthread_once(&once, start);
  return !cpu_only;
}

GpuKernels bz_gpu_kernels(void) {
  pthread_once(&once, start);
  return gpu_kernels;
}

bool bz_logs(LogTopic topic) {
  pthread_once(&once, start);
  return topics & topic;
}
