/* Runs a dispatch of steps: launch by launch at first, and as one CUDA graph once its addresses recur. */
#include "base/lock.h"
#include "base/settings.h"
#include "cuda/driver/blas.h"
#include "cuda/driver/compile.h"
#include "cuda/driver/dependencies.h"
#include "cuda/driver/graph_cache.h"
#include "cuda/interpreter/interpreter.h"

#include <stdlib.h>

enum { CAPTURE_RELAXED = 2, REPLACE_ENDS = 1, PINNED_AND_MAPPED = 2 };

/* ---- Faults. All of this is guarded by LOCK_GPU. ---- */

static GpuAddress faults; /* An array with a record for each check of one dispatch. */
static volatile uint32_t *fault_flag;

static Error *clear_faults(int count) {
  *fault_flag = 0;
  return bz_gpu_error(bz_driver.fill(faults, 0xff, (size_t)count * sizeof(uint64_t), bz_driver.stream), "start");
}

static Error *prepare_faults(void) {
  if (faults) return NULL;
  Status status =
      fault_flag ? 0 : bz_driver.allocate_pinned((void **)&fault_flag, sizeof *fault_flag, PINNED_AND_MAPPED);
  Error *error =
      status ? bz_gpu_error(status, "start") : bz_cuda_memory.allocate(&faults, MOST_CHECKS * sizeof(uint64_t));
  return error ? error : clear_faults(MOST_CHECKS);
}

static GpuAddress record_of(const Dispatch *s, int check) {
  return faults + (size_t)(check - s->steps->first_check) * sizeof(uint64_t);
}

static Error *report_faults(const Dispatch *s) {
  const Step *last = &s->steps[s->count - 1];
  int first = s->steps->first_check, end = last->first_check + last->check_count;
  for (int k = first; k < end; k++) {
    const IndexCheck *check = &s->plan->checks.v[k];
    uint64_t record;
    Error *error = bz_cuda_memory.download(&record, record_of(s, k), sizeof record);
    if (error) return error;
    if (~record) bz_note_failure(s->run, check->entry, bz_index_error(check, ~record));
  }
  return clear_faults(end - first);
}

/* ---- Launching ---- */

static void find_dynamic(const Dispatch *s, const Step *step, uint64_t values[2]) {
  CoreCopy copy;
  values[0] = values[1] = 0;
  if (bz_offload_of(step)->dynamic_values)
    bz_offload_of(step)->dynamic_values(bz_core_on_tape(step, s->tape, &copy), s->run->addresses, values);
}

static Error *issue_step(const Dispatch *s, const Step *step, Handle stream) {
  static uint64_t words[MOST_ARGUMENTS];
  uint64_t dynamic[2];
  find_dynamic(s, step, dynamic);
  const uint64_t others[] = {[-NO_SLOT] = 0,
                             [-FIRST_DYNAMIC_SLOT] = dynamic[0],
                             [-SECOND_DYNAMIC_SLOT] = dynamic[1],
                             [-FAULT_SLOT] = record_of(s, step->first_check),
                             [-FAULT_FLAG_SLOT] = (uintptr_t)fault_flag};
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

/* The nodes of a CUDA graph that a later node depends on. */
typedef LIST(Handle) Nodeset;

typedef struct {
  Arena arena;
  const Dispatch *dispatch;
  Error *error;
} Capture;

/* Captures the steps with only their true dependencies, so that small ones run concurrently. */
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

static Error *capture(const Dispatch *s, Handle *exec) {
  const Driver *d = &bz_driver;
  Capture c = {.dispatch = s, .error = bz_gpu_error(d->begin_capture(d->capture_stream, CAPTURE_RELAXED), "capture")};
  if (c.error) return c.error;
  if (!bz_arena_try(&c.arena, NULL, issue_in_order, &c)) c.error = bz_no_memory("eval");
  bz_arena_free(&c.arena);
  Handle graph = NULL;
  Status status = d->end_capture(d->capture_stream, &graph);
  if (!c.error) c.error = bz_gpu_error(status ? status : d->instantiate(exec, graph, 0), "make a graph");
  if (graph) d->free_graph(graph);
  return c.error;
}

/* Captures and caches a graph. On failure returns null, and these steps are launched one by one from then on. */
static Handle new_graph(const Dispatch *s, Bytes key) {
  Offload *first = bz_offload_of(s->steps);
  Handle exec = NULL;
  Error *error = capture(s, &exec);
  if (!error && bz_cache_graph(first->graphs, key, exec)) return exec;
  if (!error) bz_driver.free_exec(exec);
  first->capture_failed = true;
  bz_log_fallback(error, "a plan is launched step by step");
  return NULL;
}

/* The key of a graph: all that may differ from one run of the steps to the next. Empty when memory runs out. */
static Bytes write_key(const Dispatch *s) {
  size_t count = (size_t)s->plan->slots.n;
  uint64_t *key = malloc((count + 1 + 2 * (size_t)s->count) * sizeof *key);
  if (!key) return NO_BYTES;
  memcpy(key, s->run->addresses, count * sizeof *key);
  key[count++] = (uint64_t)s->count;
  for (const Step *step = s->steps; step < s->steps + s->count; step++) {
    if (!bz_offload_of(step)->dynamic_values) continue;
    find_dynamic(s, step, key + count);
    count += 2;
  }
  return (Bytes){key, count * sizeof *key};
}

static Handle graph_for(const Dispatch *s) {
  GraphCache **graphs = &bz_offload_of(s->steps)->graphs;
  Bytes key = write_key(s);
  Handle exec = key.size ? bz_find_graph(*graphs, key) : NULL;
  if (key.size && !exec && bz_seen_recently(graphs, key)) exec = new_graph(s, key);
  free((void *)key.data);
  return exec;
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
  Handle exec = compiled && s->count > 1 && !bz_offload_of(s->steps)->capture_failed ? graph_for(s) : NULL;
  bz_count(STAT_GPU_STEPS, (uint64_t)s->count);
  bz_count(STAT_GPU_REPLAYS, exec != NULL);
  error = exec ? bz_gpu_error(bz_driver.launch_exec(exec, bz_driver.stream), "launch a graph") : issue(s);
  Status status = bz_driver.synchronize(bz_driver.stream);
  if (!error) error = bz_gpu_error(status, "run a kernel");
  if (!compiled) bz_note_interpreted(s);
  Error *unreported = *fault_flag ? report_faults(s) : NULL;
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
