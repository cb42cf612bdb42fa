/* Compiled functions, and the cache of their programs.
 *
 * A key is the function's identity, then its constants, then what the inputs look like. Under shapeless a trace gives
 * a general program, which is keyed on ranks; each new set of extents is served by replaying that, with no callback. */
#include "base/cache.h"
#include "base/key.h"
#include "base/settings.h"
#include "eval/eval.h"
#include "graph/random_state.h"
#include "graph/trace.h"
#include "transforms/compile_log.h"
#include "transforms/record.h"

#include <stdlib.h>

/* General programs that differ in what they assume share a few places, which are reused in turn once all are taken. */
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

/* `variant` is EXACT, or the place of a general program. */
static void write_key(Key *key, const Compiled *c, Nodes inputs, unsigned variant) {
  key->count = 0;
  bz_key_add_wide(key, c->identity.id);
  bz_key_add_wide(key, c->identity.by_host);
  bz_key_add(key, variant | (unsigned)c->shapeless << 8 | c->mode << 16);
  bz_key_add_bytes(key, (Bytes){c->constants, c->constants_size});
  for (int i = 0; i < inputs.n; i++) {
    bz_key_add(key, inputs.v[i]->dtype);
    if (variant == EXACT)
      bz_key_add_ints(key, bz_extents(inputs.v[i]));
    else
      bz_key_add(key, (uint32_t)inputs.v[i]->rank);
  }
}

static size_t longest_key(const Compiled *c, Nodes inputs) {
  size_t words = 7 + c->constants_size / sizeof(uint32_t);
  for (int i = 0; i < inputs.n; i++) words += 2 + (size_t)inputs.v[i]->rank;
  return words;
}

static Program *find(Key *key, const Compiled *c, Nodes inputs, unsigned variant) {
  write_key(key, c, inputs, variant);
  return bz_cache_find(&programs, bz_key_bytes(key));
}

static void store(Key *key, const Compiled *c, Nodes inputs, unsigned variant, Program *program) {
  write_key(key, c, inputs, variant);
  bz_cache_store(&programs, bz_key_bytes(key), program, program->arena.bytes + program->folded_bytes);
}

/* ---- Misses ---- */

static Program *adapt_a_general(Scope *s, Key *key, const Compiled *c, Nodes inputs, Miss *miss) {
  Program *program = NULL;
  for (unsigned variant = 0; variant < GENERAL_VARIANTS && !program; variant++) {
    Program *general = find(key, c, inputs, variant);
    if (!general) {
      miss->free_variant = (int)variant;
      continue;
    }
    const Assumption *broken;
    Scope attempt = bz_scope(s->name); /* If an op rejects the extents, a new trace says so, or takes another path. */
    program = bz_specialise(&attempt, general, inputs, c->mode, &broken);
    bz_unref(bz_scope_close(&attempt));
    miss->had_general = true;
    if (broken) miss->assumed = bz_describe_assumption(general, broken);
    bz_unref(general);
  }
  return program;
}

static Program *trace(Scope *s, Key *key, const Compiled *c, Nodes inputs, Miss *miss) {
  bz_count(STAT_TRACES, 1);
  if (bz_logs(LOG_COMPILE)) {
    Program *latest = bz_cache_find_latest(&programs, BYTES_OF(c->identity));
    bz_log_trace(s, c->identity.id, inputs, latest, miss);
    bz_unref(latest);
  }
  Program *traced = bz_record(s, c->inner, inputs, c->shapeless, c->mode);
  if (!traced || !c->shapeless) return traced;
  const Assumption *broken;
  Program *program = bz_specialise(s, traced, inputs, c->mode, &broken);
  unsigned variant = miss->free_variant >= 0 ? (unsigned)miss->free_variant : evictions++ % GENERAL_VARIANTS;
  if (program) store(key, c, inputs, variant, traced);
  bz_unref(traced);
  return program;
}

static Program *program_for(Scope *s, const Compiled *c, Nodes inputs) {
  uint32_t words[128];
  size_t room = longest_key(c, inputs); /* Enough that the key never has to grow. */
  Key key = {NULL, room <= COUNT(words) ? words : bz_alloc(s, room * sizeof *words), 0, room};
  if (!key.words) return NULL;
  Program *program = find(&key, c, inputs, EXACT);
  bool known = program != NULL;
  Miss miss = {.free_variant = -1};
  if (!program && c->shapeless) program = adapt_a_general(s, &key, c, inputs, &miss);
  if (program)
    bz_count(STAT_CACHE_HITS, 1);
  else
    program = trace(s, &key, c, inputs, &miss);
  if (program && !known) store(&key, c, inputs, EXACT, program);
  return program;
}

/* ---- The function ---- */

/* Gives the global key, and moves it on. The next is computed at once, so that no lazy chain of keys grows. */
static Node *draw_key(Scope *s, const Program *program) {
  Node *key = bz_random_state(s);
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
  if (!c->identity.by_host) bz_cache_erase(&programs, BYTES_OF(c->identity));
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
  bz_cache_erase(&programs, BYTES_OF(identity));
}

void bz_compile_clear(void) { bz_cache_erase(&programs, NO_BYTES); }
