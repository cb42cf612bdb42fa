/* The libraries that braze has found at run time. */
#include "braze/system.h"

#include "capi/call.h"
#include "cpu/lapack/loading.h"
#include "cuda/cuda.h"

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
