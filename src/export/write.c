/* Writes signatures in the format of docs/export.md. */
#include "base/key.h"
#include "eval/eval.h"
#include "export/export.h"
#include "prims/prims.h"

#include <stdlib.h>

typedef struct {
  Scope *s;
  Sink *sink;
  Nodes constants; /* Of every signature and rule, in the file's order, each with its axes in memory order. */
  int *numbers;    /* For each constant, the array that stores it, numbered by first appearance. */
  int array_count, constants_written;
} Writer;

static void put(Writer *w, uint32_t word) { bz_sink_write(w->s, w->sink, BYTES_OF(word)); }

static void put_list(Writer *w, const void *items, int count, size_t size) {
  put(w, (uint32_t)count);
  if (count) bz_sink_write(w->s, w->sink, (Bytes){items, (size_t)count * size});
}

static void put_ints(Writer *w, Ints list) { put_list(w, list.v, list.n, sizeof(int)); }
static void put_text(Writer *w, const char *text) { put_list(w, text, (int)strlen(text), 1); }

/* ---- Arrays ---- */

/* Counts a signature's constants, and also stores them if `list` has memory. */
static void list_constants(Nodes *list, const Signature *t) {
  for (int i = 0; list->v && i < t->constants.n; i++) list->v[list->n + i] = t->constants.v[i];
  list->n += t->constants.n;
  for (const StoredOp *stored = t->ops; stored < t->ops + t->op_count; stored++) {
    for (int b = 0; b < stored->op->bodies; b++) list_constants(list, &stored->bodies[b]);
    for (int r = 0; r < stored->rule_count; r++)
      if (!stored->rules[r].refusal) list_constants(list, &stored->rules[r].trace);
  }
}

static Nodes all_constants(Scope *s, const Signature *first) {
  Nodes list = NO_NODES;
  for (const Signature *t = first; t; t = t->next) list_constants(&list, t);
  list = (Nodes){bz_nodes(s, list.n).v, 0};
  for (const Signature *t = first; list.v && t; t = t->next) list_constants(&list, t);
  return list;
}

/* The axes of an evaluated array, from the longest stride to the shortest. Storing it in this order lets a matrix and
 * its transpose, such as tied embeddings, share one array. */
static Shape axes_by_stride(const Node *x) {
  Shape order = {.rank = x->rank};
  for (int axis = 0; axis < x->rank; axis++) {
    int place = axis;
    for (; place && llabs(x->strides[order.dim[place - 1]]) < llabs(x->strides[axis]); place--)
      order.dim[place] = order.dim[place - 1];
    order.dim[place] = axis;
  }
  return order;
}

/* Lets equal constants share an array. Each trace has its own view of a captured array, so constants count as equal if
 * they have the same address, dtype, shape and strides. */
static void number_constants(void *writer) {
  Writer *w = writer;
  Table seen = {.arena = &w->s->arena};
  Key key = {.arena = &w->s->arena};
  w->numbers = ARENA_NEW(key.arena, int, w->constants.n);
  for (int i = 0; i < w->constants.n; i++) {
    const Node *x = w->constants.v[i];
    key.count = 0;
    bz_key_add_wide(&key, (uintptr_t)x->data);
    bz_key_add(&key, x->dtype);
    bz_key_add_ints(&key, bz_extents(x));
    bz_key_add_bytes(&key, (Bytes){x->strides, (size_t)x->rank * sizeof *x->strides});
    w->numbers[i] = bz_table_intern(&seen, bz_key_bytes(&key), w->array_count);
    w->array_count += w->numbers[i] == w->array_count;
  }
}

/* An axis with a stride of 0 is stored with an extent of 1. */
static void put_array(Writer *w, Node *x) {
  Node *compact = x;
  for (int axis = 0; axis < x->rank; axis++)
    if (x->strides[axis] == 0 && x->extents[axis] > 1) compact = bz_slice_axis(w->s, compact, axis, 0, 1);
  put(w, compact->dtype);
  put_ints(w, bz_extents(compact));
  bz_sink_write_array(w->s, w->sink, compact);
}

static void reorder_constants(Writer *w) {
  bz_eval(w->s, w->constants);
  Nodes reordered = bz_nodes(w->s, w->constants.n);
  for (int i = 0; i < reordered.n && !bz_failed(w->s); i++) {
    Shape order = axes_by_stride(w->constants.v[i]);
    reordered.v[i] = bz_transpose(w->s, w->constants.v[i], bz_ints(&order));
  }
  if (!bz_failed(w->s)) bz_eval(w->s, w->constants = reordered);
}

static void put_arrays(Writer *w) {
  put(w, (uint32_t)w->array_count);
  for (int i = 0, written = 0; i < w->constants.n && !bz_failed(w->s); i++) {
    if (w->numbers[i] < written) continue;
    put_array(w, w->constants.v[i]);
    written++;
  }
}

/* ---- Signatures ---- */

static void put_constant(Writer *w, const Node *x, int array) {
  Shape order = axes_by_stride(x), back = order;
  for (int i = 0; i < order.rank; i++) back.dim[order.dim[i]] = i;
  put(w, (uint32_t)array);
  put_ints(w, bz_ints(&back));
}

static void put_signature(Writer *w, const Signature *t);

static void put_rules(Writer *w, const StoredOp *stored) {
  put(w, (uint32_t)stored->rule_count);
  for (const StoredRule *rule = stored->rules; rule < stored->rules + stored->rule_count; rule++) {
    put(w, (uint32_t)rule->kind);
    put_text(w, rule->refusal ? rule->refusal : "");
    if (!rule->refusal) put_signature(w, &rule->trace);
  }
}

static void put_graph(Writer *w, const Signature *t) {
  put(w, (uint32_t)t->value_count);
  for (const ValueType *type = t->types; type < t->types + t->value_count; type++) {
    put(w, type->dtype);
    put_ints(w, type->shape);
    put(w, type->fixed);
  }
  put(w, (uint32_t)t->op_count);
  for (const StoredOp *stored = t->ops; stored < t->ops + t->op_count; stored++) {
    put_text(w, stored->op->prim->name);
    put_ints(w, stored->inputs);
    put_list(w, stored->numbers, stored->number_count, sizeof(double));
    for (int b = 0; b < stored->op->bodies; b++) put_graph(w, &stored->bodies[b]);
    if (stored->op->has_rules) put_rules(w, stored);
  }
  put_ints(w, t->outputs);
}

static void put_signature(Writer *w, const Signature *t) {
  put(w, (uint32_t)t->argument_count);
  put(w, (uint32_t)t->keyword_count);
  for (int i = 0; i < t->keyword_count; i++) put_text(w, t->keywords[i]);
  put(w, t->draws);
  put(w, (uint32_t)t->constants.n);
  for (int i = 0; i < t->constants.n; i++) put_constant(w, t->constants.v[i], w->numbers[w->constants_written++]);
  put_graph(w, t);
}

void bz_write_signatures(Scope *s, Sink *sink, const Signature *first, const char *metadata) {
  Writer w = {.s = s, .sink = sink, .constants = all_constants(s, first)};
  uint32_t count = 0, checksum = 0;
  for (const Signature *t = first; t; t = t->next) count++;
  reorder_constants(&w);
  if (bz_failed(s) || !bz_arena_try(&s->arena, NULL, number_constants, &w)) {
    bz_out_of_memory(s);
    return;
  }
  sink->checksum = &checksum;
  bz_sink_write(s, sink, (Bytes){EXPORT_MAGIC, sizeof EXPORT_MAGIC - 1});
  put(&w, NEWEST_VERSION);
  put_arrays(&w);
  put(&w, count);
  for (const Signature *t = first; t && !bz_failed(s); t = t->next) put_signature(&w, t);
  put_text(&w, metadata ? metadata : "");
  sink->checksum = NULL;
  put(&w, checksum);
}
