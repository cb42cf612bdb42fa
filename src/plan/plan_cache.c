/* The plan cache, through which a host that builds the same graph again reuses its plan.
 *
 * The key is everything that the planner reads. It leaves out values (scalars included), the offsets of slices and
 * their updates, and the lengths of slices that only attention reads. */
#include "base/cache.h"
#include "base/settings.h"
#include "plan/planner.h"

enum { WORDS_PER_ENTRY = 16 /* Enough for most graphs. */, ENTRIES_AHEAD = 8 };

/* A plan enters the main cache when its key is seen a second time. Until then it is kept among the four most recent. So
 * a run of shapes that never recur evicts nothing useful, and goes on reusing the same little memory. */
static Cache recent = {.limits = {LOCK_PLANS, .max_entries = 4, .max_bytes = 16 << 20}};
static Cache main_cache = {.limits = {LOCK_PLANS, .max_entries = 2048, .max_bytes = 128 << 20}};

/* Marks the entries whose offsets are arguments of the plan. A slice of what a loop computes is not one, since its
 * offset decides whether loops can share a kernel. */
static const bool *find_dynamic_offsets(const Tape *tape, Arena *arena) {
  bool *dynamic_offset = ARENA_NEW(arena, bool, 2 * tape->n), *in_memory = dynamic_offset + tape->n;
  for (int i = 0; i < tape->n; i++) {
    const Op *op = &tape->v[i].op;
    bool aliases = op->prim->lowering == LOWER_VIEW || op->prim->lowering == LOWER_IDENTITY;
    in_memory[i] = aliases ? in_memory[op->inputs.v[0]]
                           : op->prim->lowering == LOWER_LEAF ||
                                 (bz_makes_array(op->prim->lowering) && bz_is_costly(op->prim->lowering));
    dynamic_offset[i] = op->prim->has_spans && in_memory[i];
  }
  return dynamic_offset;
}

/* Marks the slices whose extents are arguments too: those with dynamic offsets that only attention reads. */
static const bool *find_dynamic_extents(const Request *request, Arena *arena) {
  const Tape *tape = request->tape;
  bool *dynamic_extent = ARENA_NEW(arena, bool, tape->n);
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    dynamic_extent[i] = request->dynamic_offset[i] && entry->op.prim->lowering == LOWER_VIEW &&
                        request->roles[i] == ROLE_PASSING && entry->node->size > 0;
    int rigid = entry->op.prim->dynamic_extents ? 1 : entry->op.inputs.n;
    for (int k = 0; k < rigid; k++) dynamic_extent[entry->op.inputs.v[k]] = false;
  }
  return dynamic_extent;
}

static void add_spans(Key *key, const Op *op, bool dynamic_extent) {
  const Span *spans = op->attr.data;
  for (int axis = 0; axis < op->shape.n; axis++)
    bz_key_add_ints(key, INTS(spans[axis].step, dynamic_extent ? 0 : spans[axis].count));
}

static void add_entry(Key *key, const Request *request, int i, bool dynamic_extent) {
  const TapeEntry *entry = &request->tape->v[i];
  const Op *op = &entry->op;
  bool leaf = op->prim->lowering == LOWER_LEAF, strided = leaf && !bz_is_dense(op->shape, entry->node->strides);
  bool unaligned = leaf && request->gpu && !bz_is_aligned(entry->node);
  bz_key_add(key, op->dtype | request->roles[i] << 8 | (unsigned)leaf << 16 | (unsigned)strided << 17 |
                      (unsigned)dynamic_extent << 18 | (unsigned)unaligned << 19 | request->backings[i] << 20);
  bz_key_add_ints(key, dynamic_extent ? NO_INTS : op->shape);
  for (int axis = 0; strided && axis < op->shape.n; axis++) bz_key_add_wide(key, (uint64_t)entry->node->strides[axis]);
  if (leaf) return;
  bz_key_add_wide(key, (uintptr_t)op->prim);
  bz_key_add_ints(key, op->inputs);
  if (op->prim->lowering == LOWER_FLOW) bz_key_add_wide(key, bz_lean_bodies(op)->v[0]->id);
  if (op->prim->lowering == LOWER_CALL)
    bz_key_add_wide(key, ((const Program *)op->payload)->id);
  else if (!request->dynamic_offset[i])
    bz_key_add_bytes(key, op->attr);
  else
    add_spans(key, op, dynamic_extent);
}

typedef struct {
  Request *request;
  Arena *scratch;
  Bytes key;
} Writing;

static void prefetch_entry(const TapeEntry *entry) {
  __builtin_prefetch(entry->op.shape.v);
  __builtin_prefetch(&entry->node->strides);
  __builtin_prefetch(entry->node + 1);
}

__attribute__((flatten)) static void write_key(void *writing) {
  Writing *w = writing;
  const Tape tape = *w->request->tape;
  Key key = {w->scratch, .capacity = WORDS_PER_ENTRY * (size_t)tape.n};
  key.words = bz_arena_take(w->scratch, key.capacity * sizeof *key.words);
  w->request->dynamic_offset = find_dynamic_offsets(&tape, w->scratch);
  bz_key_add_wide(&key, (uintptr_t)w->request->cpu);
  bz_key_add_wide(&key, (uintptr_t)w->request->gpu);
  const bool *dynamic_extent = find_dynamic_extents(w->request, w->scratch);
  Backing *backings = ARENA_NEW(w->scratch, Backing, tape.n);
  w->request->backings = backings;
  for (int i = 0; i < tape.n; i++) {
    if (i + ENTRIES_AHEAD < tape.n) prefetch_entry(&tape.v[i + ENTRIES_AHEAD]);
    if (tape.v[i].op.prim->lowering == LOWER_LEAF) backings[i] = bz_backing_of(tape.v[i].node);
    add_entry(&key, w->request, i, dynamic_extent[i]);
  }
  w->key = bz_key_bytes(&key);
}

/* A clash of hashes only makes a plan enter the main cache sooner or later. */
static bool seen_before(uint64_t hash) {
  static _Atomic uint32_t seen[1024][2];
  _Atomic uint32_t *pair = seen[hash % COUNT(seen)];
  uint32_t mark = (uint32_t)(hash >> 32);
  if (pair[0] == mark || pair[1] == mark) return true;
  pair[1] = atomic_exchange(&pair[0], mark);
  return false;
}

Plan *bz_plan_for(Request request, Arena *scratch) {
  Writing writing = {&request, .scratch = scratch};
  if (!bz_arena_try(scratch, NULL, write_key, &writing)) return NULL;
  Bytes key = writing.key;
  uint64_t hash = bz_hash(key);
  Plan *plan = bz_cache_find_hashed(&main_cache, key, hash);
  bool in_main_cache = plan != NULL;
  if (!plan) plan = bz_cache_find_hashed(&recent, key, hash);
  bz_count(plan ? STAT_PLAN_HITS : STAT_PLANS, 1);
  if (!plan) plan = bz_plan_new(&request);
  if (plan && !in_main_cache && bz_plan_bytes(plan) + key.size < main_cache.limits.max_bytes / 4)
    bz_cache_store_hashed(seen_before(hash) ? &main_cache : &recent, key, hash, plan, bz_plan_bytes(plan));
  return plan;
}
