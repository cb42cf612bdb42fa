/* The counters and settings that braze adds to MLX's interface, and the libraries that it has found at run time. */
#include "braze/braze.h"

#include "base/settings.h"
#include "braze/system.h"
#include "capi/call.h"
#include "cpu/linalg/loading.h"
#include "cuda/cuda.h"

static uint64_t total(Stat stat) { return atomic_load_explicit(&bz_stats[stat], memory_order_relaxed); }

int braze_stats(braze_counters *res) {
  Scope s = bz_scope(__func__);
  braze_counters counters = {
      .traces = total(STAT_TRACES),
      .cache_hits = total(STAT_CACHE_HITS),
      .plans = total(STAT_PLANS),
      .plan_hits = total(STAT_PLAN_HITS),
      .kernels_emitted = total(STAT_KERNELS_EMITTED),
      .launches = total(STAT_LAUNCHES),
      .bytes_allocated = total(STAT_BYTES_ALLOCATED),
      .gpu_steps = total(STAT_GPU_STEPS),
      .gpu_replays = total(STAT_GPU_REPLAYS),
  };
  return bz_leave_bytes(&s, res, BYTES_OF(counters));
}

int braze_get_threads(int *res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_thread_count());
}

int braze_set_threads(int count) {
  Scope s = bz_scope(__func__);
  if (!bz_set_thread_count(count)) bz_fail(&s, "the count must be from 1 to %d, got %d", BZ_MAX_THREADS, count);
  return bz_finish(&s);
}

int braze_get_isa(const char **res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_isa_name(bz_isa()));
}

int braze_set_isa(const char *name) {
  Scope s = bz_scope(__func__);
  if (bz_require(&s, name, "name") && !bz_set_isa(name))
    bz_fail(&s, "\"%s\" is not an instruction set that braze can use on this processor", name);
  return bz_finish(&s);
}

int braze_get_activations(const char **res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_rounds_activations() ? "int8" : "exact");
}

int braze_set_activations(const char *name) {
  Scope s = bz_scope(__func__);
  if (bz_require(&s, name, "name") && !bz_set_activations(name))
    bz_fail(&s, "expected \"exact\" or \"int8\", got \"%s\"", name);
  return bz_finish(&s);
}

int braze_get_lapack(const char **res) {
  Error *error = bz_load_lapack(__func__);
  if (error) return bz_report(error);
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_lapack_path());
}

int braze_get_gpu_absence(const char **res) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, res, bz_gpu_absence());
}
