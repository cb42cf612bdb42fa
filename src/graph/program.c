#include "graph/program.h"

#include "base/key.h"
#include "graph/flow.h"

#include <stdlib.h>

static _Atomic uint64_t last_id;

static void destroy(Object *object) {
  Program *program = (Program *)object;
  for (int i = 0; i < program->op_count; i++) {
    bz_release(program->constants[i]);
    bz_unref(program->ops[i].payload);
  }
  for (int i = 0; i < program->deferred.n; i++) bz_release(program->deferred.v[i]);
  bz_unref(program->advance);
  bz_arena_free(&program->arena);
  free(program);
}

enum { NO_READER = 0, MANY_READERS = -1 }; /* Op 0 has no inputs, so 0 names no reader. */

typedef struct {
  const Recording *recording;
  Program *program;
  Table seen;
  Key key;
  int *place;  /* For each entry of the tape, its op. */
  int *reader; /* For each op: the only one that has it as first input, NO_READER, or MANY_READERS. */
} Builder;

static void note_traits(Program *program, const Op *op) {
  Lowering lowering = op->prim->lowering;
  program->cheap &= !bz_is_costly(lowering);
  program->adapts |= lowering == LOWER_ADAPTIVE;
  program->has_effect |= bz_op_has_effect(op);
  program->may_not_end |= bz_op_may_not_end(op);
  const Bodies *bodies = (const Bodies *)op->payload;
  for (int b = 0; lowering == LOWER_FLOW && b < bodies->count; b++) {
    program->adapts |= bodies->v[b]->adapts;
    program->nesting = MAX(program->nesting, bodies->v[b]->nesting + 1);
  }
}

static int append(Program *program, Op op, Node *constant) {
  op.attr = bz_copy_of_bytes(&program->arena, op.attr);
  Ints inherited = op.inputs.n ? program->ops[op.inputs.v[0]].shape : NO_INTS;
  op.shape = bz_ints_equal(op.shape, inherited) ? inherited : bz_copy_of_list(&program->arena, op.shape);
  op.inputs = bz_copy_of_list(&program->arena, op.inputs);
  bz_ref(op.payload);
  program->borrows |= constant && constant->buffer->managed;
  if (constant) bz_freeze(constant);
  program->ops[program->op_count] = op;
  program->constants[program->op_count] = constant ? bz_retain(constant) : NULL;
  return program->op_count++;
}

/* The key under which equal ops are merged. Scalars are compared by value, and other leaves by identity. Loops that
 * differ only in how many of their results they expose are equal. */
static Bytes identify(Builder *b, const Op *op, const Node *leaf) {
  b->key.count = 0;
  bz_key_add_wide(&b->key, (uintptr_t)op->prim);
  bz_key_add(&b->key, op->dtype);
  bz_key_add_ints(&b->key, op->inputs);
  if (op->prim->lowering == LOWER_FLOW) {
    bz_key_add_wide(&b->key, (uintptr_t)op->payload);
    return bz_key_bytes(&b->key);
  }
  bool scalar = leaf && leaf->rank == 0 && bz_is_readable(leaf) && !leaf->buffer->managed;
  bz_key_add_bytes(&b->key, scalar ? (Bytes){leaf->data, (size_t)bz_itemsize(leaf->dtype)} : op->attr);
  if (leaf && !scalar) bz_key_add_wide(&b->key, (uintptr_t)leaf);
  return bz_key_bytes(&b->key);
}

static void add_input(Builder *b, const Node *placeholder) {
  Op op = {.prim = &bz_prim_data, .dtype = placeholder->dtype, .shape = bz_extents(placeholder)};
  int place = append(b->program, op, NULL);
  if (!b->recording->closed) bz_table_intern(&b->seen, identify(b, &op, placeholder), place);
}

/* Common subexpression elimination: returns the earlier op that `op` repeats, or else the index that `op` will take.
 * Duplicates have the same first input, and most values have only one reader, so an op enters the hash table only once
 * its first input has a second reader. */
static int find_duplicate(Builder *b, const Op *op, const Node *leaf) {
  int next = b->program->op_count, *reader = op->inputs.n ? &b->reader[op->inputs.v[0]] : NULL;
  if (reader && *reader == NO_READER) return *reader = next;
  if (reader && *reader != MANY_READERS) {
    bz_table_intern(&b->seen, identify(b, &b->program->ops[*reader], NULL), *reader);
    *reader = MANY_READERS;
  }
  return bz_table_intern(&b->seen, identify(b, op, leaf), next);
}

/* An identity with further inputs stays: it keeps a checkpoint's second run from merging with the first. */
static bool passes_on_input(const Builder *b, const Op *op) {
  if (b->recording->verbatim) return false;
  if (op->prim->lowering == LOWER_RESULT) return !b->recording->tape->v[op->inputs.v[0]].op.prim->tuple;
  return op->prim->lowering == LOWER_IDENTITY && op->inputs.n == 1;
}

static int merge(Builder *b, int earlier, const Op *op) {
  if (op->prim->lowering == LOWER_FLOW && bz_result_count(op) > bz_result_count(&b->program->ops[earlier]))
    b->program->ops[earlier].attr.data = bz_arena_copy(&b->program->arena, op->attr.data, op->attr.size);
  return earlier;
}

static int add_entry(Builder *b, const TapeEntry *entry) {
  Op op = entry->op;
  Lowering lowering = op.prim->lowering;
  if (passes_on_input(b, &op)) return b->place[op.inputs.v[0]];
  if (lowering == LOWER_FLOW && !b->recording->verbatim) op.payload = &bz_lean_bodies(&op)->object;
  int *inputs = ARENA_NEW(b->key.arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = b->place[op.inputs.v[k]];
  op.inputs.v = inputs;
  Node *leaf = lowering == LOWER_LEAF ? entry->node : NULL;
  if (leaf || b->recording->simplifies) {
    int earlier = find_duplicate(b, &op, leaf);
    if (earlier < b->program->op_count) return merge(b, earlier, &op);
  }
  note_traits(b->program, &op);
  return append(b->program, op, leaf);
}

static void add_outputs(Builder *b) {
  Program *program = b->program;
  Ints ends = b->recording->tape->outputs, axes = b->recording->pinned_axes;
  int count = ends.n - axes.n, *outputs = ARENA_NEW(&program->arena, int, count);
  for (int i = 0; i < count; i++) outputs[i] = b->place[ends.v[i]];
  program->outputs = (Ints){outputs, count};
  int *first_output = ARENA_NEW(b->key.arena, int, program->op_count), *firsts = ARENA_NEW(&program->arena, int, count);
  for (int i = count - 1; i >= 0; i--) first_output[outputs[i]] = i;
  for (int i = 0; i < count; i++) firsts[i] = first_output[outputs[i]];
  program->first_equal_outputs = firsts;
  program->assumptions = ARENA_NEW(&program->arena, Assumption, axes.n);
  for (int i = 0; i < axes.n; i++) program->assumptions[i] = (Assumption){b->place[ends.v[count + i]], axes.v[i]};
  program->assumption_count = axes.n;
}

static void keep_deferred(Program *program, Nodes inputs, int count) {
  program->deferred = (Nodes){ARENA_NEW(&program->arena, Node *, count), count};
  for (int i = 0; i < count; i++) bz_freeze(program->deferred.v[i] = bz_retain(inputs.v[inputs.n - count + i]));
}

static void build(void *builder) {
  Builder *b = builder;
  const Tape *tape = b->recording->tape;
  Nodes inputs = b->recording->inputs;
  b->place = ARENA_NEW(b->key.arena, int, tape->n);
  b->reader = ARENA_NEW(b->key.arena, int, inputs.n + tape->n);
  b->program->ops = bz_arena_take(&b->program->arena, (size_t)(inputs.n + tape->n) * sizeof(Op));
  b->program->constants = ARENA_NEW(&b->program->arena, Node *, inputs.n + tape->n);
  for (int i = 0; i < inputs.n; i++) add_input(b, inputs.v[i]);
  for (int i = 0; i < tape->n; i++) b->place[i] = b->recording->closed && i < inputs.n ? i : add_entry(b, &tape->v[i]);
  add_outputs(b);
  if (b->recording->deferred_count) keep_deferred(b->program, inputs, b->recording->deferred_count);
}

Program *bz_program_new(Scope *s, const Recording *recording) {
  Program *program = bz_new_object(s, sizeof *program, destroy);
  if (!program) return NULL;
  program->id = ++last_id;
  program->input_count = recording->inputs.n;
  program->fuses = recording->fuses;
  program->on_gpu = recording->tape->on_gpu;
  program->cheap = true;
  _Alignas(16) char memory[8192];
  Arena scratch = bz_arena_in(memory, sizeof memory);
  Builder b = {recording, program, {.arena = &scratch}, {.arena = &scratch}, NULL, NULL};
  bool built = bz_arena_try(&scratch, &program->arena, build, &b);
  bz_arena_free(&scratch);
  if (built) return program;
  bz_unref(program);
  bz_out_of_memory(s);
  return NULL;
}
