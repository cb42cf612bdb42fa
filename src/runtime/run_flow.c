/* Runs a branch or a loop: points the slots of its body at each iteration's memory, and runs the body's steps.
 *
 * A loop's state is double-buffered between the memory of its result and a spare copy. A scan with a small state
 * instead writes a run of successive states one after another. Every slot then advances by a fixed amount at each
 * iteration, so the CPU can do the whole run in one call. */
#include "runtime/steps.h"

enum {
  ALIGNMENT = 64,
  SMALL_STATE = 2048,
  HISTORY_BYTES = 32 << 10,
  CORE_WORK = 2000,
  CORE_WORK_PER_ITEM = 16,
  BATCH_WORK = 1 << 26 /* The work in one run of iterations. The host may interrupt between runs. */
};

typedef struct {
  int in, out; /* The state's slots, which are equal if the body leaves it alone or updates it in place. */
  int64_t bytes;
  char *home, *spare; /* The memory of the flow's result, and any second buffer. */
} State;

typedef struct {
  const Device *cpu;
  const FlowCall *call;
  const Plan *body;
  char *const *outer; /* The slots of the plan that contains the flow. */
  Watch *watch;
  int64_t batch;     /* How many iterations to give the device's `repeat` at a time, or 0 not to use it. */
  char **slots;      /* The body's slots, and then one for each state, in case the body does not read that state. */
  int64_t *advances; /* How many bytes each slot moves on after an iteration. */
  State *states;
  int state_count;
  char *memory; /* What `take` has not yet handed out. */
} Frame;

static int64_t bytes_of(const Place *place) { return bz_product(place->shape) * bz_itemsize(place->dtype); }
static char *address(const Frame *f, const Place *place) { return f->outer[place->slot] + place->offset; }

static void *take(Frame *f, int64_t bytes) {
  char *start = f->memory;
  f->memory += bz_round_up(bytes, ALIGNMENT);
  return start;
}

/* Live states are the body's first results. */
static int count_states(const Frame *f) {
  int count = 0;
  while (count < f->body->results.n && f->body->results.v[count].index < f->call->flow.states) count++;
  return count;
}

static int64_t spare_bytes(const Frame *f) {
  if (f->body->recurs) return 0;
  int64_t bytes = 0;
  for (const Result *r = f->body->results.v; r < f->body->results.v + f->state_count; r++)
    if (f->body->slots.v[r->place.slot].kind == SLOT_RESULT) bytes += bz_round_up(bytes_of(&r->place), ALIGNMENT);
  return bytes;
}

/* A core's work is guessed from the size of its arrays. */
static double work_of(const Step *step) {
  if (!step->core) return (double)step->kernel->work;
  double items = (double)bz_product(step->core->outputs->shape);
  for (int k = 0; k < step->core->input_count; k++) items += (double)bz_product(step->core->inputs[k].shape);
  return CORE_WORK + items * CORE_WORK_PER_ITEM;
}

static int64_t choose_batch(const Frame *f, int64_t spare) {
  if (f->call->flow.kind != FLOW_SCAN || spare > SMALL_STATE) return 0;
  double work = 1;
  for (const Step *step = f->body->steps.v; step < f->body->steps.v + f->body->steps.n; step++) {
    if (step->flow || (step->core && step->core->routine == ROUTINE_ON_HOST)) return 0;
    work += work_of(step);
  }
  int64_t longest = MIN((int64_t)(BATCH_WORK / work), spare ? HISTORY_BYTES / spare : INT64_MAX);
  return MAX(MIN(longest, f->call->flow.length), 1);
}

/* ---- Binding ---- */

/* Points a slot at the first iteration's part of an array whose parts are `stride` bytes apart. */
static void bind_parts(Frame *f, int slot, const Place *whole, int64_t stride) {
  bool reverse = f->call->flow.reverse;
  f->slots[slot] = address(f, whole) + (reverse ? MAX(f->call->flow.length - 1, 0) * stride : 0);
  f->advances[slot] = reverse ? -stride : stride;
}

static void bind_state(Frame *f, int i) {
  const Result *result = &f->body->results.v[i];
  const Place *first = &f->call->inputs[result->index], *last = &f->call->outputs[result->index];
  State *state = &f->states[i];
  *state = (State){f->body->slots.n + i, result->place.slot, bytes_of(last), address(f, last), NULL};
  if (f->body->input_slots[result->index] != NO_SLOT) state->in = f->body->input_slots[result->index];
  Core copy = {ROUTINE_COPY, .inputs = (Place *)first, .outputs = (Place *)last, .input_count = 1, .output_count = 1};
  if (state->bytes) f->cpu->run(f->cpu, &(Dispatch){&(Step){.core = &copy}, 1, .slots = f->outer});
  if (state->in != state->out && !f->body->recurs)
    state->spare = take(f, bz_round_up(state->bytes, ALIGNMENT) * (f->batch + 1));
  f->slots[state->out] = state->spare ? state->spare : state->home;
  f->slots[state->in] = state->home;
}

static void bind(Frame *f) {
  const Plan *body = f->body;
  Flow flow = f->call->flow;
  int64_t count = body->slots.n + f->state_count;
  f->slots = take(f, count * (int64_t)sizeof *f->slots);
  f->advances = memset(take(f, count * 8), 0, (size_t)count * 8);
  f->states = take(f, f->state_count * (int64_t)sizeof(State));
  char *temporaries = take(f, body->temporary_bytes);
  for (int i = 0; i < body->slots.n; i++) {
    const Slot *slot = &body->slots.v[i];
    const Place *in = slot->kind == SLOT_INPUT && slot->entry >= flow.states ? &f->call->inputs[slot->entry] : NULL;
    f->slots[i] = slot->kind == SLOT_TEMPORARY ? temporaries + slot->offset : NULL;
    if (in) bind_parts(f, i, in, bz_is_sliced(flow, slot->entry) ? in->strides[0] * bz_itemsize(in->dtype) : 0);
  }
  bz_clear_faults(body, f->slots);
  for (int i = 0; i < f->state_count; i++) bind_state(f, i);
  for (const Result *r = body->results.v + f->state_count; r < body->results.v + body->results.n; r++)
    bind_parts(f, r->place.slot, &f->call->outputs[r->index], bytes_of(&r->place));
}

/* ---- Stepping ---- */

static Error *run_body(const Frame *f) {
  Error *error = bz_interruption(f->watch);
  for (int i = 0; i < f->body->steps.n && !error; i++) {
    const Step *step = &f->body->steps.v[i];
    error = bz_dispatch(&(Dispatch){step, 1, .slots = f->slots}, f->watch);
    if (!error && step->check_count) error = bz_first_fault(f->body, f->slots, step->first_check, step->check_count);
  }
  return error;
}

static bool goes_on(const Frame *f, int64_t done) {
  return f->call->flow.kind == FLOW_WHILE ? *f->slots[f->states->in] != 0 : done < f->call->flow.length;
}

static Error *iterate_singly(Frame *f) {
  for (int64_t done = 0; goes_on(f, done); done++) {
    Error *error = run_body(f);
    if (error) return error;
    for (int i = 0; i < f->body->slots.n; i++) f->slots[i] += f->advances[i];
    for (const State *state = f->states; state < f->states + f->state_count; state++) {
      char *next = f->slots[state->out];
      f->slots[state->out] = f->slots[state->in];
      f->slots[state->in] = next;
    }
  }
  return NULL;
}

static Error *iterate_in_batches(Frame *f) {
  Error *error = NULL;
  for (int64_t left = f->call->flow.length; left > 0 && !error; left -= f->batch) {
    for (const State *state = f->states; state < f->states + f->state_count; state++) {
      if (!state->spare) continue;
      f->advances[state->in] = f->advances[state->out] = bz_round_up(state->bytes, ALIGNMENT);
      f->slots[state->in] = memcpy(state->spare, f->slots[state->in], (size_t)state->bytes);
      f->slots[state->out] = state->spare + f->advances[state->out];
    }
    Repetition iterations = {MIN(left, f->batch), f->slots, f->advances, f->body->slots.n + f->state_count};
    error = bz_interruption(f->watch);
    if (!error) error = f->cpu->repeat(f->cpu, f->body, &iterations);
    if (!error) error = bz_first_fault(f->body, f->slots, 0, f->body->checks.n);
  }
  return error;
}

static Error *run_frame(Frame *f) {
  bind(f);
  Error *error = f->call->flow.kind == FLOW_COND ? run_body(f) : f->batch ? iterate_in_batches(f) : iterate_singly(f);
  for (const State *state = f->states; state < f->states + f->state_count; state++)
    if (f->slots[state->in] != state->home) memcpy(state->home, f->slots[state->in], (size_t)state->bytes);
  return error;
}

Error *bz_run_flow(const Device *cpu, const FlowCall *call, char *const *slots, Watch *watch) {
  Frame f = {cpu, call, call->bodies[0], slots, .watch = watch};
  if (call->flow.kind == FLOW_COND && !*address(&f, call->inputs)) f.body = call->bodies[1];
  f.state_count = count_states(&f);
  int64_t spare = spare_bytes(&f);
  f.batch = choose_batch(&f, spare);
  int64_t tables = (int64_t)(f.body->slots.n + f.state_count) * 16 + f.state_count * (int64_t)sizeof(State);
  size_t bytes = (size_t)(tables + 4 * (int64_t)ALIGNMENT + f.body->temporary_bytes + spare * (f.batch + 1));

  _Alignas(ALIGNMENT) char on_stack[1024];
  Buffer *buffer = NULL;
  if (bytes > sizeof on_stack && !(buffer = bz_buffer_new(bytes)))
    return bz_error_of(ERROR_MEMORY, "eval",
                       "out of memory: cannot allocate %zu bytes for the body of a branch or a loop", bytes);
  f.memory = buffer ? buffer->data : on_stack;
  Error *error = run_frame(&f);
  bz_unref(buffer);
  return error;
}
