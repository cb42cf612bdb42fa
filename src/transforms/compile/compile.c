/* Compiled functions, and the cache of their programs.
 *
 * A key is the function's identity, its constants, and the dtypes and shapes of its inputs. A shapeless trace gives a
 * general program, whose key has only ranks. Each new set of extents is then served by replaying that program, with no
 * callback. A trace that pins the values of some inputs has the values in its key too, and stores a Guard that says
 * which inputs later calls must include. */
#include "base/cache.h"
#include "base/key.h"
#include "base/settings.h"
#include "eval/eval.h"
#include "graph/random_state.h"
#include "graph/trace.h"
#include "memory/mirror.h"
#include "transforms/compile/log.h"
#include "transforms/compile/pinned.h"
#include "transforms/compile/record.h"

#include <stdlib.h>

/* General programs that differ only in their assumptions share a few numbered places, which are reused in turn once all
 * are taken. EXACT is the place of a program for exact extents. */
enum { GENERAL_VARIANTS = 8, EXACT = GENERAL_VARIANTS, MODE_UNSET = -1 };

typedef struct {
  uint64_t id;
  uint64_t by_host; /* The host's ids and braze's own are separate. */
} Identity;

typedef struct {
  Function function;
  Function *inner;
  Identity identity;
  bool shapeless;
  CompileMode mode;
  size_t constants_size;
  char constants[];
} Compiled;

static Cache programs = {.limits = {LOCK_COMPILE, .max_entries = 1024, .max_bytes = 256 << 20}};
static Cache guards = {.limits = {LOCK_COMPILE, .max_entries = 1024, .max_bytes = 16 << 20}};
static atomic_int mode = MODE_UNSET;
static _Atomic uint64_t last_id;
static atomic_uint evictions;

static CompileMode current_mode(void) {
  int unset = MODE_UNSET;
  if (mode == MODE_UNSET)
    atomic_compare_exchange_strong(&mode, &unset, getenv("MLX_DISABLE_COMPILE") ? COMPILE_DISABLED : COMPILE_ENABLED);
  return (CompileMode)mode;
}

void bz_set_compile_mode(CompileMode new_mode) { mode = (int)new_mode; }

/* ---- Keys ---- */

/* One call's search of the cache. */
typedef struct {
  Scope *s;
  const Compiled *c;
  Nodes inputs;
  Bytes pinned; /* The values that the key includes. */
  Key key;      /* Sized by reserve_key, so it never grows. */
  Miss miss;
} Lookup;

static void reserve_key(Lookup *q) {
  size_t words = 9 + (q->c->constants_size + q->pinned.size) / sizeof(uint32_t);
  for (int i = 0; i < q->inputs.n; i++) words += 2 + (size_t)q->inputs.v[i]->rank;
  if (words > q->key.capacity) q->key = (Key){NULL, bz_alloc(q->s, words * sizeof(uint32_t)), 0, words};
}

/* `variant` is EXACT, or the place of a general program. */
static Bytes write_key(Lookup *q, unsigned variant) {
  Key *key = &q->key;
  key->count = 0;
  unsigned on_cpu = bz_prefers_cpu || bz_gpu_is_lost(); /* A trace names devices, and its constants lie on them. */
  bz_key_add_wide(key, q->c->identity.id);
  bz_key_add_wide(key, q->c->identity.by_host);
  bz_key_add(key, variant | (unsigned)q->c->shapeless << 8 | q->c->mode << 16 | on_cpu << 24);
  bz_key_add_bytes(key, (Bytes){q->c->constants, q->c->constants_size});
  bz_key_add_bytes(key, q->pinned);
  for (int i = 0; i < q->inputs.n; i++) {
    bz_key_add(key, q->inputs.v[i]->dtype);
    if (variant == EXACT)
      bz_key_add_ints(key, bz_extents(q->inputs.v[i]));
    else
      bz_key_add(key, (uint32_t)q->inputs.v[i]->rank);
  }
  return bz_key_bytes(key);
}

static void store(Lookup *q, unsigned variant, Program *program) {
  if (!bz_failed(q->s))
    bz_cache_store(&programs, write_key(q, variant), program, program->arena.bytes + program->folded_bytes);
}

/* ---- Pinned values ---- */

/* The inputs whose values some trace of a function has pinned, for one set of ranks and dtypes. */
typedef struct {
  Object object;
  bool marked[];
} Guard;

static void free_guard(Object *guard) { free(guard); }

static Bytes guard_key(Lookup *q) {
  q->pinned = NO_BYTES;
  return write_key(q, 0);
}

static void include_values(Lookup *q, const bool *marked) {
  q->pinned = bz_pinned_bytes(q->s, q->inputs, marked);
  reserve_key(q);
}

/* Adds what a new trace pinned to what earlier ones did, and includes all those values in the key. */
static void widen_guard(Lookup *q, const Guard *old, const bool *pinned) {
  Guard *guard = bz_new_object(q->s, sizeof *guard + (size_t)q->inputs.n, free_guard);
  if (!guard) return;
  for (int i = 0; i < q->inputs.n; i++) guard->marked[i] = pinned[i] || (old && old->marked[i]);
  bz_cache_store(&guards, guard_key(q), guard, (size_t)q->inputs.n);
  include_values(q, guard->marked);
  bz_unref(guard);
}

/* ---- Searching ---- */

static Program *specialise_cached(Lookup *q) {
  Program *program = NULL;
  q->miss = (Miss){.free_variant = -1};
  for (unsigned variant = 0; variant < GENERAL_VARIANTS && !program; variant++) {
    Program *general = bz_cache_find(&programs, write_key(q, variant));
    if (!general) {
      q->miss.free_variant = (int)variant;
      continue;
    }
    const Assumption *broken;
    Scope attempt =
        bz_scope(q->s->name); /* If an op rejects the extents, a new trace will report that or take another path. */
    program = bz_specialise(&attempt, general, q->inputs, q->c->mode, &broken);
    bz_unref(bz_scope_close(&attempt));
    q->miss.had_general = true;
    if (broken) q->miss.assumed = bz_describe_assumption(general, broken);
    bz_unref(general);
  }
  return program;
}

static Program *find(Lookup *q) {
  if (bz_failed(q->s)) return NULL;
  Program *program = bz_cache_find(&programs, write_key(q, EXACT));
  if (!program && q->c->shapeless && (program = specialise_cached(q))) store(q, EXACT, program);
  if (program) bz_count(STAT_CACHE_HITS, 1);
  return program;
}

static Program *keep_general(Lookup *q, Program *general) {
  const Assumption *broken;
  Program *program = bz_specialise(q->s, general, q->inputs, q->c->mode, &broken);
  int free_variant = q->miss.free_variant;
  if (program) store(q, free_variant >= 0 ? (unsigned)free_variant : evictions++ % GENERAL_VARIANTS, general);
  bz_unref(general);
  return program;
}

static Program *trace(Lookup *q, const Guard *guard) {
  const Compiled *c = q->c;
  bool *pinned = bz_alloc(q->s, (size_t)q->inputs.n);
  if (bz_failed(q->s)) return NULL;
  bz_count(STAT_TRACES, 1);
  if (bz_logs(LOG_COMPILE)) {
    Program *latest = bz_cache_find_latest(&programs, BYTES_OF(c->identity));
    q->miss.pins_values = guard != NULL;
    bz_log_trace(q->s, c->identity.id, q->inputs, latest, &q->miss);
    bz_unref(latest);
  }
  Program *program = bz_record(q->s, c->inner, q->inputs, c->shapeless, c->mode, pinned);
  if (program && memchr(pinned, true, (size_t)q->inputs.n)) widen_guard(q, guard, pinned);
  if (program && c->shapeless) program = keep_general(q, program);
  if (program) store(q, EXACT, program);
  return program;
}

static Program *program_for(Scope *s, const Compiled *c, Nodes inputs) {
  uint32_t words[128];
  Lookup q = {s, c, inputs, NO_BYTES, {NULL, words, 0, COUNT(words)}, {.free_variant = -1}};
  reserve_key(&q);
  Program *program = find(&q);
  if (program || bz_failed(s)) return program;
  Guard *guard = bz_cache_find(&guards, guard_key(&q));
  if (guard) include_values(&q, guard->marked);
  if (guard) program = find(&q);
  if (!program) program = trace(&q, guard);
  bz_unref(guard);
  return program;
}

static void forget(Bytes prefix) {
  bz_cache_erase(&programs, prefix);
  bz_cache_erase(&guards, prefix);
}

/* ---- The function ---- */

/* Gives the global random key, and advances it. The next key is computed at once, so that no lazy chain of keys
 * grows. */
static Node *draw_key(Scope *s, const Program *program) {
  Node *key = bz_random_state(s);
  s->on_gpu = false;
  Nodes next = bz_program_call(s, program->advance, NODES(key));
  bz_eval(s, next);
  if (next.n && !bz_failed(s)) bz_set_random_state(s, next.v[0]);
  return key;
}

static Nodes call_compiled(Scope *s, Function *self, Nodes inputs) {
  const Compiled *c = (const Compiled *)self;
  if (bz_tracing() || bz_any_traced(inputs)) return bz_call(s, c->inner, inputs);
  Program *program = program_for(s, c, inputs);
  if (!program) return NO_NODES;
  Nodes outputs =
      bz_program_call(s, program, program->advance ? bz_join(s, inputs, NODES(draw_key(s, program))) : inputs);
  bz_unref(program);
  return outputs;
}

static void destroy(Object *object) {
  Compiled *c = (Compiled *)object;
  if (!c->identity.by_host) forget(BYTES_OF(c->identity));
  bz_unref(c->inner);
  free(c);
}

static Function *new_compiled(Scope *s, Function *f, Identity identity, bool shapeless, Bytes constants) {
  if (bz_failed(s)) return NULL;
  CompileMode now = current_mode();
  if (now == COMPILE_DISABLED) return bz_ref(f);
  Compiled *c = malloc(sizeof *c + constants.size);
  if (!c) {
    bz_out_of_memory(s);
    return NULL;
  }
  *c = (Compiled){{.call = call_compiled}, bz_ref(f), identity, shapeless, now, constants.size};
  if (constants.size) memcpy(c->constants, constants.data, constants.size);
  bz_object_init(&c->function.object, destroy);
  return &c->function;
}

Function *bz_compile(Scope *s, Function *f, bool shapeless) {
  return new_compiled(s, f, (Identity){++last_id, false}, shapeless, NO_BYTES);
}

Function *bz_compile_as(Scope *s, Function *f, uintptr_t id, bool shapeless, Bytes constants) {
  return new_compiled(s, f, (Identity){id, true}, shapeless, constants);
}

void bz_compile_erase(uintptr_t id) {
  Identity identity = {id, true};
  forget(BYTES_OF(identity));
}

void bz_compile_clear(void) { forget(NO_BYTES); }
