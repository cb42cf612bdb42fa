#include "transforms/compile/bundle.h"

#include "base/cache.h"
#include "base/key.h"
#include "graph/trace.h"
#include "transforms/compile/record.h"

static Cache programs = {.limits = {LOCK_COMPILE, .max_entries = 256, .max_bytes = 16 << 20}};

typedef struct {
  Function function;
  Formula *formula;
  Nodes in;
  const void *settings;
} Bundle;

/* `given` leaves out the inputs that are null. */
static Nodes apply(Scope *s, Function *self, Nodes given) {
  const Bundle *b = (const Bundle *)self;
  Node *in[MOST_BUNDLE_INPUTS] = {0};
  for (int i = 0, next = 0; i < b->in.n; i++) in[i] = b->in.v[i] ? given.v[next++] : NULL;
  return bz_join(s, NODES(b->formula(s, in, b->settings)), NO_NODES);
}

static Program *program_for(Scope *s, Bundle *b, Nodes given, Bytes settings) {
  uint32_t words[3 + LARGEST_SETTINGS / 4 + MOST_BUNDLE_INPUTS * (2 + BZ_MAX_RANK)];
  Key key = {NULL, words, 0, COUNT(words)};
  bz_key_add_wide(&key, (uintptr_t)b->formula);
  bz_key_add_bytes(&key, settings);
  for (int i = 0; i < b->in.n; i++) {
    bz_key_add(&key, b->in.v[i] ? b->in.v[i]->dtype : BZ_DTYPE_COUNT);
    if (b->in.v[i]) bz_key_add_ints(&key, bz_extents(b->in.v[i]));
  }
  Program *program = bz_cache_find(&programs, bz_key_bytes(&key));
  if (program) return program;
  program = bz_record(s, &b->function, given, false, COMPILE_ENABLED, NULL);
  if (!program) return NULL;
  program->on_gpu = false; /* The program serves every stream. */
  for (int i = 0; i < program->op_count; i++)
    if (program->constants[i]) bz_buffer_stop_counting(program->constants[i]->buffer);
  bz_cache_store(&programs, bz_key_bytes(&key), program, program->arena.bytes + program->folded_bytes);
  return program;
}

Node *bz_bundled(Scope *s, Formula *formula, Nodes in, Bytes settings) {
  Node *present[MOST_BUNDLE_INPUTS];
  Nodes given = {present, 0};
  for (int i = 0; i < in.n; i++)
    if (in.v[i]) present[given.n++] = in.v[i];
  if (bz_failed(s) || bz_tracing() || bz_any_traced(given)) return formula(s, in.v, settings.data);
  Program *program = program_for(s, &(Bundle){{.call = apply}, formula, in, settings.data}, given, settings);
  Nodes results = program ? bz_program_call(s, program, given) : NO_NODES;
  bz_unref(program);
  return results.n ? results.v[0] : bz_poison();
}
