/* What braze says that it computes with. */
#include "braze/system.h"
#include "support/harness.h"

#include <dlfcn.h>
#include <stdio.h>

TEST(the_path_of_lapack_is_that_of_a_loaded_library) {
  const char *path = "";
  OK(braze_get_lapack(&path));
  void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  CHECK(path[0] == '/' && library && (dlsym(library, "sgetrf_") || dlsym(library, "scipy_sgetrf_")));
}

CHILD(print_why_there_is_no_gpu) {
  const char *absence = NULL;
  OK(braze_get_gpu_absence(&absence));
  printf("%s", absence ? absence : "there is one");
}

TEST(a_gpu_is_either_available_or_has_a_reason_not_to_be) {
  bool available = false;
  const char *absence = "";
  OK(mlx_cuda_is_available(&available));
  OK(braze_get_gpu_absence(&absence));
  CHECK(available == !absence);
  CHECK_TEXT(run_child("print_why_there_is_no_gpu", "BRAZE_DEVICE=cpu").out, "BRAZE_DEVICE is cpu");
}
