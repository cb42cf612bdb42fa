#include "cuda/driver/compile.h"

#include "base/lock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "cuda/driver/exit_guard.h"
#include "cuda/interpreter/interpreter.h"
#include "threads/pool.h"

/* ---- At once ---- */

typedef struct {
  Arena arena;
  const Plan *plan;
  LIST(Module *) modules;
  _Atomic(Error *) error;
} Backlog;

static void add_to_backlog(Backlog *backlog, Module *module) {
  for (int i = 0; i < backlog->modules.n; i++)
    if (backlog->modules.v[i] == module) return;
  *PUSH(&backlog->arena, backlog->modules) = module;
}

static void list_backlog(void *context) {
  Backlog *backlog = context;
  const Plan *plan = backlog->plan;
  for (const Step *step = plan->steps.v; step < plan->steps.v + plan->steps.n; step++)
    for (int i = 0; step->prepared && i < bz_offload_of(step)->commands.n; i++) {
      const Command *command = &bz_offload_of(step)->commands.v[i];
      if (!bz_is_compiled(command) && !bz_can_interpret(command)) add_to_backlog(backlog, command->module);
    }
}

static void load_one(void *context, int64_t task, int worker) {
  Backlog *backlog = context;
  Error *none = NULL, *error = bz_load_module(backlog->modules.v[task]);
  if (error && !atomic_compare_exchange_strong(&backlog->error, &none, error)) bz_unref(error);
}

Error *bz_load_offloads(const Plan *plan) {
  Backlog backlog = {.plan = plan};
  if (!bz_arena_try(&backlog.arena, NULL, list_backlog, &backlog))
    backlog.error = bz_no_memory("eval");
  else if (backlog.modules.n)
    bz_parallel_for(bz_exit_has_begun() ? 1 : bz_thread_count(), backlog.modules.n, load_one, &backlog);
  bz_arena_free(&backlog.arena);
  return backlog.error;
}

/* ---- In the background. A kernel that fails to compile there goes on being interpreted. ---- */

enum { MOST_COMPILERS = 8 };

/* Guarded by LOCK_GPU_CODE. */
static struct {
  Module *first, *last;
  int compilers;
} queue;

static void *compile_queued(void *unused) {
  bz_lock(LOCK_GPU_CODE);
  for (Module *module; (module = queue.first);) {
    queue.first = module->next;
    bz_unlock(LOCK_GPU_CODE);
    if (module->object.refs > 1 && !bz_exit_has_begun())
      bz_log_fallback(bz_load_module(module), "a kernel stays interpreted");
    bz_unref(module);
    bz_lock(LOCK_GPU_CODE);
  }
  queue.compilers--;
  bz_unlock(LOCK_GPU_CODE);
  return NULL;
}

static void enqueue(Module *module) {
  int most = MIN(MAX(bz_thread_count() - 1, 1), MOST_COMPILERS);
  bz_lock(LOCK_GPU_CODE);
  *(queue.first ? &queue.last->next : &queue.first) = bz_ref(module);
  queue.last = module;
  if (queue.compilers < most) queue.compilers += bz_start_thread(compile_queued, NULL) == 0;
  bz_unlock(LOCK_GPU_CODE);
}

void bz_note_interpreted(const Dispatch *dispatch) {
  for (const Step *step = dispatch->steps; step < dispatch->steps + dispatch->count; step++)
    for (int i = 0; i < bz_offload_of(step)->commands.n; i++) {
      const Command *command = &bz_offload_of(step)->commands.v[i];
      if (bz_is_compiled(command) || command->module->uses == 2) continue;
      if (++command->module->uses == 2 && bz_gpu_kernels() == KERNELS_TIERED) enqueue(command->module);
    }
}
