#include "cuda/driver/module.h"

#include "base/cache.h"
#include "base/profile.h"
#include "base/settings.h"
#include "cuda/interpreter/bytecode.h"

#include <stdlib.h>

enum { JIT_ERROR_LOG = 5, JIT_ERROR_LOG_SIZE = 6, FUNCTION_MOST_SHARED = 8 };

static Cache modules = {.limits = {LOCK_KERNELS, .max_entries = 4096, .max_bytes = 128 << 20}};

static void destroy(Object *object) {
  Module *module = (Module *)object;
  if (module->loaded && bz_try_to_enter_gpu()) {
    bz_driver.unload_module(module->loaded);
    bz_leave_gpu();
  }
  free((void *)module->bytecode.data);
  free(module);
}

Module *bz_module_for(Bytes text) {
  Module *module = bz_cache_find(&modules, text);
  if (module || !(module = calloc(1, sizeof *module + text.size + 1))) return module;
  bz_object_init(&module->object, destroy);
  memcpy(module->text, text.data, text.size);
  bz_count(STAT_KERNELS_EMITTED, 1);
  if (bz_logs(LOG_KERNELS)) fprintf(stderr, "braze: kernel, for the GPU\n%s", module->text);
  bz_cache_store(&modules, text, module, text.size);
  return module;
}

static Error *compile(Module *module) {
  char log[400] = "";
  Handle loaded, function, none = NULL;
  void *values[] = {log, (void *)(sizeof log - 1)}; /* NOLINT(performance-no-int-to-ptr) */
  Status status = bz_driver.load_module(&loaded, module->text, 2, (int[]){JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE}, values);
  if (status)
    return *log ? bz_error("eval", "the GPU could not load a kernel: %s", log) : bz_gpu_error(status, "load a kernel");
  status = bz_driver.get_function(&function, loaded, "kernel");
  if (!status) status = bz_driver.set_attribute(function, FUNCTION_MOST_SHARED, bz_card()->most_shared);
  if (!status && atomic_compare_exchange_strong(&module->function, &none, function))
    module->loaded = loaded;
  else
    bz_driver.unload_module(loaded);
  return bz_gpu_error(status, "load a kernel");
}

Error *bz_load_module(Module *module) {
  if (module->function) return NULL;
  Error *error = bz_enter_gpu();
  if (error) return error;
  int64_t start = bz_profile_start();
  error = compile(module);
  if (start) bz_profile(&(Event){"emit", "load PTX", start, .end = bz_profile_clock()});
  bz_leave_gpu();
  return error;
}

Bytes bz_bytecode_of(Module *module) {
  bz_lock(LOCK_GPU_CODE);
  if (!module->is_assembled) module->bytecode = bz_assemble(module->text);
  module->is_assembled = true;
  bz_unlock(LOCK_GPU_CODE);
  return module->bytecode;
}
