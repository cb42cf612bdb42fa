/* Runs a dispatch of steps: launch by launch at first, and as one CUDA graph once its addresses recur. */
#include "base/lock.h"
#include "base/settings.h"
#include "cuda/driver/blas.h"
#include "cuda/driver/dependencies.h"
#include "cuda/driver/loading.h"
#include "cuda/driver/replays.h"
#include "cuda/interpreter/interpreter.h"

#include <stdlib.h>

enum { CAPTURE_RELAXED = 2, REPLACE_ENDS = 1, PINNED_AND_MAPPED = 2 };

/* ---- Faults. All of this is guarded by LOCK_GPU. ---- */

static GpuAddress faults; /* One for each step of a dispatch. */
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
      status ? bz_gpu_error(status, "start") : bz_cuda_memory.allocate(&faults, LONGEST_DISPATCH * sizeof(Fault));
  return error ? error : clear_faults(LONGEST_DISPATCH);
}

static Error *report_faults(const Dispatch *s) {
  for (int i = 0; i < s->count; i++) {
    const Step *step = &s->steps[i];
    Fault fault;
    if (!bz_offload_of(step)->explain) continue;
    Error *error = bz_cuda_memory.download(&fault, faults + (size_t)i * sizeof fault, sizeof fault);
    if (error) return error;
    if (fault.low == UINT64_MAX) continue;
    uint64_t value = fault.high << 32 | (uint32_t)fault.low;
    bz_note_failure(s->run, step, bz_offload_of(step)->explain(step->core, (uint32_t)(fault.low >> 32), value));
  }
  return clear_faults(s->count);
}

/* ---- Launching ---- */

static void find_varying(const Dispatch *s, const Step *step, uint64_t values[2]) {
  CoreCopy room;
  values[0] = values[1] = 0;
  if (bz_offload_of(step)->vary)
    bz_offload_of(step)->vary(bz_core_on_tape(step, s->tape, &room), s->run->addresses, values);
}

static Error *issue_step(const Dispatch *s, const Step *step, Handle stream) {
  static uint64_t words[MOST_ARGUMENTS];
  uint64_t varying[2];
  find_varying(s, step, varying);
  const uint64_t others[] = {[-NO_SLOT] = 0,
                             [-FIRST_VARYING] = varying[0],
                             [-SECOND_VARYING] = varying[1],
                             [-FAULT_SLOT] = faults + (size_t)(step - s->steps) * sizeof(Fault),
                             [-ALARM_SLOT] = (uintptr_t)alarm_word};
  const Offload *offload = bz_offload_of(step);
  Error *error = NULL;
  for (const Command *c = offload->commands.v; !error && c < offload->commands.v + offload->commands.n; c++) {
    for (int k = 0; k < c->argument_count; k++) {
      Argument a = c->arguments[k];
      words[k] = (uint64_t)a.value + (a.slot < 0 ? others[-a.slot] : s->run->addresses[a.slot]);
    }
    error = c->product          ? bz_issue_product(c->product, words, stream)
            : bz_is_compiled(c) ? bz_launch_function(c->module->function, c, words, stream)
                                : bz_interpret_command(c, words);
  }
  return error;
}

static Error *issue(const Dispatch *s) {
  Error *error = NULL;
  for (int i = 0; i < s->count && !error; i++) error = issue_step(s, &s->steps[i], bz_driver.stream);
  return error;
}

/* A place in a graph: the nodes that something follows. */
typedef LIST(Handle) Nodeset;

typedef struct {
  Arena arena;
  const Dispatch *dispatch;
  Error *error;
} Capture;

/* Each step follows only those that it has to, so small ones run side by side. */
static void issue_in_order(void *context) {
  Capture *c = context;
  const Driver *d = &bz_driver;
  const Ints *earlier = bz_find_order(&c->arena, c->dispatch);
  Nodeset *ends = ARENA_NEW(&c->arena, Nodeset, c->dispatch->count);
  for (int i = 0; i < c->dispatch->count; i++) {
    Nodeset start = {0};
    for (const int *j = earlier[i].v; j < earlier[i].v + earlier[i].n; j++)
      for (int k = 0; k < ends[*j].n; k++) *PUSH(&c->arena, start) = ends[*j].v[k];
    c->error =
        bz_gpu_error(d->set_capture_ends(d->capture_stream, start.v, (size_t)start.n, REPLACE_ENDS), "order a graph");
    if (c->error || (c->error = issue_step(c->dispatch, &c->dispatch->steps[i], d->capture_stream))) return;
    const Handle *nodes;
    size_t count;
    c->error =
        bz_gpu_error(d->get_capture_ends(d->capture_stream, &(int){0}, NULL, NULL, &nodes, &count), "order a graph");
    if (c->error) return;
    ends[i] = (Nodeset){bz_arena_copy(&c->arena, nodes, count * sizeof *nodes), .n = (int)count};
  }
}

static Error *capture(const Dispatch *s, Handle *replay) {
  const Driver *d = &bz_driver;
  Capture c = {.dispatch = s, .error = bz_gpu_error(d->begin_capture(d->capture_stream, CAPTURE_RELAXED), "capture")};
  if (c.error) return c.error;
  if (!bz_arena_try(&c.arena, NULL, issue_in_order, &c)) c.error = bz_no_memory("eval");
  bz_arena_free(&c.arena);
  Handle graph = NULL;
  Status status = d->end_capture(d->capture_stream, &graph);
  if (!c.error) c.error = bz_gpu_error(status ? status : d->instantiate(replay, graph, 0), "make a graph");
  if (graph) d->free_graph(graph);
  return c.error;
}

/* Null if it cannot be had, and the steps are then launched singly for good. */
static Handle new_replay(const Dispatch *s, Bytes key) {
  Offload *first = bz_offload_of(s->steps);
  Handle replay = NULL;
  Error *error = capture(s, &replay);
  if (!error && bz_keep_replay(first->replays, key, replay)) return replay;
  if (!error) bz_driver.free_replay(replay);
  first->defies_capture = true;
  bz_log_setback(error, "a plan is launched step by step");
  return NULL;
}

/* All that differs from one run of the dispatch to the next. Empty when memory runs out. */
static Bytes write_key(const Dispatch *s) {
  size_t count = (size_t)s->plan->slots.n;
  uint64_t *key = malloc((count + 1 + 2 * (size_t)s->count) * sizeof *key);
  if (!key) return NO_BYTES;
  memcpy(key, s->run->addresses, count * sizeof *key);
  key[count++] = (uint64_t)s->count;
  for (const Step *step = s->steps; step < s->steps + s->count; step++) {
    if (!bz_offload_of(step)->vary) continue;
    find_varying(s, step, key + count);
    count += 2;
  }
  return (Bytes){key, count * sizeof *key};
}

static Handle replay_for(const Dispatch *s) {
  Replays **replays = &bz_offload_of(s->steps)->replays;
  Bytes key = write_key(s);
  Handle replay = key.size ? bz_find_replay(*replays, key) : NULL;
  if (key.size && !replay && bz_recurs(replays, key)) replay = new_replay(s, key);
  free((void *)key.data);
  return replay;
}

static bool is_compiled(const Dispatch *s) {
  for (const Step *step = s->steps; step < s->steps + s->count; step++)
    for (int i = 0; i < bz_offload_of(step)->commands.n; i++)
      if (!bz_is_compiled(&bz_offload_of(step)->commands.v[i])) return false;
  return true;
}

static Error *run_locked(const Dispatch *s) {
  Error *error = prepare_faults();
  if (error) return error;
  bool compiled = is_compiled(s);
  Handle replay = compiled && s->count > 1 && !bz_offload_of(s->steps)->defies_capture ? replay_for(s) : NULL;
  bz_count(STAT_GPU_STEPS, (uint64_t)s->count);
  bz_count(STAT_GPU_REPLAYS, replay != NULL);
  error = replay ? bz_gpu_error(bz_driver.launch_replay(replay, bz_driver.stream), "launch a graph") : issue(s);
  Status status = bz_driver.synchronize(bz_driver.stream);
  if (!error) error = bz_gpu_error(status, "run a kernel");
  if (!compiled) bz_note_interpreted(s);
  Error *unreported = *alarm_word ? report_faults(s) : NULL;
  if (error) bz_unref(unreported);
  return error ? error : unreported;
}

Error *bz_run_offloads(const Device *self, const Dispatch *dispatch) {
  Error *error = bz_enter_gpu();
  if (error) return error;
  bz_lock(LOCK_GPU);
  error = run_locked(dispatch);
  bz_unlock(LOCK_GPU);
  bz_leave_gpu();
  return error;
}
