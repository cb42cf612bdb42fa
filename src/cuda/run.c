/* Runs a stretch of steps: launch by launch at first, and as one CUDA graph once its addresses recur. */
#include "base/lock.h"
#include "base/pool.h"
#include "base/settings.h"
#include "cuda/blas.h"
#include "cuda/replays.h"

#include <stdlib.h>

enum { CAPTURE_RELAXED = 2, PINNED_AND_MAPPED = 2 };

static Offload *offload_of(const Step *step) { return (Offload *)step->offload; }

/* ---- Loading ---- */

typedef struct {
  Module **v;
  int n;
  _Atomic(Error *) error;
} Backlog;

/* Counts, and if there is room lists, the modules that are not loaded. Another thread may load some meanwhile. */
static int find_unloaded(const Plan *plan, Backlog *backlog, int room) {
  int count = 0;
  for (const Step *step = plan->steps.v; step < plan->steps.v + plan->steps.n; step++)
    for (int i = 0; step->offload && i < offload_of(step)->commands.n; i++) {
      Module *module = offload_of(step)->commands.v[i].module;
      if (!module || module->function) continue;
      count++;
      int at = 0;
      while (at < backlog->n && backlog->v[at] != module) at++;
      if (at == backlog->n && at < room) backlog->v[backlog->n++] = module;
    }
  return count;
}

static void load_one(void *context, int64_t task, int worker) {
  Backlog *backlog = context;
  Error *none = NULL, *error = bz_load_module(backlog->v[task]);
  if (error && !atomic_compare_exchange_strong(&backlog->error, &none, error)) bz_unref(error);
}

Error *bz_load_offloads(const Plan *plan) {
  Backlog backlog = {0};
  int count = find_unloaded(plan, &backlog, 0);
  if (!count) return NULL;
  if (!(backlog.v = malloc((size_t)count * sizeof(Module *)))) return bz_error("eval", "out of memory");
  find_unloaded(plan, &backlog, count);
  bz_parallel_for(bz_thread_count(), backlog.n, load_one, &backlog);
  free(backlog.v);
  return backlog.error;
}

/* ---- Faults. All of this is guarded by LOCK_GPU. ---- */

static GpuAddress faults; /* One for each step of a stretch. */
static volatile uint32_t *alarm_word;

static Error *clear_faults(int count) {
  *alarm_word = 0;
  return bz_gpu_error(bz_driver.fill(faults, 0xff, (size_t)count * sizeof(Fault), bz_driver.stream), "start");
}

static Error *prepare_faults(void) {
  if (faults) return NULL;
  Status status =
      alarm_word ? 0 : bz_driver.allocate_pinned((void **)&alarm_word, sizeof *alarm_word, PINNED_AND_MAPPED);
  Error *error =
      status ? bz_gpu_error(status, "start") : bz_cuda_memory.allocate(&faults, LONGEST_STRETCH * sizeof(Fault));
  return error ? error : clear_faults(LONGEST_STRETCH);
}

static Error *report_faults(const Stretch *s) {
  for (int i = 0; i < s->count; i++) {
    const Step *step = &s->steps[i];
    Fault fault;
    if (!offload_of(step)->explain) continue;
    Error *error = bz_cuda_memory.download(&fault, faults + (size_t)i * sizeof fault, sizeof fault);
    if (error) return error;
    if (fault.low == UINT64_MAX) continue;
    uint64_t value = fault.high << 32 | (uint32_t)fault.low;
    bz_note_failure(s->run, step, offload_of(step)->explain(step->call, (uint32_t)(fault.low >> 32), value));
  }
  return clear_faults(s->count);
}

/* ---- Launching ---- */

static void find_varying(const Stretch *s, const Step *step, uint64_t values[2]) {
  CallRoom room;
  values[0] = values[1] = 0;
  if (offload_of(step)->vary) offload_of(step)->vary(bz_call_on_tape(step, s->tape, &room), s->run->addresses, values);
}

static Error *issue_step(const Stretch *s, const Step *step, Handle stream) {
  static uint64_t words[MOST_ARGUMENTS];
  uint64_t varying[2];
  find_varying(s, step, varying);
  const uint64_t others[] = {[-NO_SLOT] = 0,
                             [-FIRST_VARYING] = varying[0],
                             [-SECOND_VARYING] = varying[1],
                             [-FAULT_SLOT] = faults + (size_t)(step - s->steps) * sizeof(Fault),
                             [-ALARM_SLOT] = (uintptr_t)alarm_word};
  const Offload *offload = offload_of(step);
  Error *error = NULL;
  for (const Command *c = offload->commands.v; !error && c < offload->commands.v + offload->commands.n; c++) {
    for (int k = 0; k < c->argument_count; k++) {
      Argument a = c->arguments[k];
      words[k] = (uint64_t)a.value + (a.slot < 0 ? others[-a.slot] : s->run->addresses[a.slot]);
    }
    error = c->product ? bz_issue_product(c->product, words, stream)
                       : bz_gpu_error(bz_driver.launch(c->module->function, c->blocks, 1, 1, c->threads, 1, 1,
                                                       c->shared_bytes, stream, (void *[]){words}, NULL),
                                      "launch a kernel");
  }
  return error;
}

static Error *issue(const Stretch *s, Handle stream) {
  Error *error = NULL;
  for (int i = 0; i < s->count && !error; i++) error = issue_step(s, &s->steps[i], stream);
  return error;
}

/* Null if it cannot be had, and the steps are then launched singly. */
static Handle capture(const Stretch *s) {
  const Driver *d = &bz_driver;
  Handle graph = NULL, replay = NULL;
  if (d->begin_capture(d->capture_stream, CAPTURE_RELAXED)) return NULL;
  Error *error = issue(s, d->capture_stream);
  if (d->end_capture(d->capture_stream, &graph) || error || d->instantiate(&replay, graph, 0)) replay = NULL;
  if (graph) d->free_graph(graph);
  bz_unref(error);
  return replay;
}

/* All that differs from one run of the stretch to the next. Empty when memory runs out. */
static Bytes write_key(const Stretch *s) {
  size_t count = (size_t)s->plan->slots.n;
  uint64_t *key = malloc((count + 1 + 2 * (size_t)s->count) * sizeof *key);
  if (!key) return NO_BYTES;
  memcpy(key, s->run->addresses, count * sizeof *key);
  key[count++] = (uint64_t)s->count;
  for (const Step *step = s->steps; step < s->steps + s->count; step++) {
    if (!offload_of(step)->vary) continue;
    find_varying(s, step, key + count);
    count += 2;
  }
  return (Bytes){key, count * sizeof *key};
}

static Handle replay_for(const Stretch *s) {
  Replays **replays = &offload_of(s->steps)->replays;
  Bytes key = write_key(s);
  Handle replay = key.size ? bz_find_replay(*replays, key) : NULL;
  if (key.size && !replay && bz_recurs(replays, key) && (replay = capture(s)) &&
      !bz_keep_replay(*replays, key, replay)) {
    bz_driver.free_replay(replay);
    replay = NULL;
  }
  free((void *)key.data);
  return replay;
}

static Error *run_locked(const Stretch *s) {
  Error *error = prepare_faults();
  if (error) return error;
  Handle replay = s->count > 1 ? replay_for(s) : NULL;
  bz_count(STAT_GPU_STEPS, (uint64_t)s->count);
  bz_count(STAT_GPU_REPLAYS, replay != NULL);
  error = replay ? bz_gpu_error(bz_driver.launch_replay(replay, bz_driver.stream), "launch a graph")
                 : issue(s, bz_driver.stream);
  Status status = bz_driver.synchronize(bz_driver.stream);
  if (!error) error = bz_gpu_error(status, "run a kernel");
  Error *unreported = *alarm_word ? report_faults(s) : NULL;
  if (error) bz_unref(unreported);
  return error ? error : unreported;
}

Error *bz_run_offloads(const Stretch *stretch) {
  Error *error = bz_enter_gpu();
  if (error) return error;
  bz_lock(LOCK_GPU);
  error = run_locked(stretch);
  bz_unlock(LOCK_GPU);
  bz_leave_gpu();
  return error;
}
