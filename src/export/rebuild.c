/* Builds a stored trace again. Each op goes through its form, and so through the checks that a user's op gets.
 * Nothing here trusts the recorded types: they are only compared. */
#include "export/export.h"
#include "graph/build.h"
#include "graph/random_state.h"
#include "graph/trace.h"
#include "io/text.h"
#include "prims/prims.h"

typedef struct {
  Scope *s;
  const Signature *t;
  Object *owner;
  bool exact; /* The arguments have the recorded extents, so every value must. */
  Nodes values;
  int count;
} Rebuilding;

static void check_assumptions(Rebuilding *r, Node *x, const char *origin) {
  ValueType type = r->t->types[r->count];
  for (int axis = 0; axis < x->rank && !bz_failed(r->s); axis++) {
    if (!bz_has_axis(type.fixed, axis) || bz_dim(r->s, x, axis) == type.shape.v[axis]) continue;
    const char *what = origin ? bz_format(r->s, "a result of %s", origin) : bz_format(r->s, "argument %d", r->count);
    bz_fail(r->s, "the function was traced assuming that axis %d of %s has extent %d, but its shape is %s", axis, what,
            type.shape.v[axis], bz_shape_text(r->s, x));
  }
}

/* `origin` names the op, or is null for an argument. */
static void add_value(Rebuilding *r, Node *x, const char *origin) {
  if (bz_failed(r->s)) return;
  ValueType type = r->t->types[r->count];
  if (x->dtype != type.dtype || x->rank != type.shape.n || (r->exact && !bz_ints_equal(bz_extents(x), type.shape)))
    bz_fail(r->s, "value %d is %s %s, but is recorded as %s %s", r->count, bz_dtype_name(x->dtype),
            bz_shape_text(r->s, x), bz_dtype_name(type.dtype), bz_ints_text(r->s, type.shape));
  check_assumptions(r, x, origin);
  r->values.v[r->count++] = x;
}

static Nodes values_at(Rebuilding *r, Ints places) {
  Nodes found = bz_nodes(r->s, places.n);
  for (int i = 0; i < found.n; i++) {
    if (places.v[i] >= r->count) bz_fail(r->s, "value %d is used before it is made", places.v[i]);
    if (bz_failed(r->s)) return NO_NODES;
    found.v[i] = r->values.v[places.v[i]];
  }
  return found;
}

static bool has_room(Rebuilding *r, int count) {
  if (count > r->t->value_count - r->count) bz_fail(r->s, "only %d values are recorded", r->t->value_count);
  return !bz_failed(r->s);
}

static Nodes rebuild(Scope *s, const Signature *t, Object *owner, Nodes inputs, bool exact);

typedef struct {
  Function function;
  const Signature *t;
  const Rebuilding *outer;
} StoredBody;

static Nodes call_body(Scope *s, Function *self, Nodes inputs) {
  const StoredBody *body = (const StoredBody *)self;
  return rebuild(s, body->t, body->outer->owner, inputs, body->outer->exact);
}

static void add_op(Rebuilding *r, const StoredOp *stored) {
  Scope *s = r->s;
  const Registered *op = stored->op;
  Nodes in = values_at(r, stored->inputs);
  if (in.n < op->inputs || (in.n > op->inputs && !op->or_more))
    bz_fail(s, "needs %d inputs%s, got %d", op->inputs, op->or_more ? " or more" : "", in.n);
  if (!has_room(r, 1)) return;
  Form form = {op->prim, in, r->t->types[r->count].dtype, .count = stored->number_count};
  memcpy(form.numbers, stored->numbers, (size_t)form.count * sizeof(double));
  StoredBody bodies[2];
  for (int b = 0; b < op->bodies; b++) {
    bodies[b] = (StoredBody){{.call = call_body}, &stored->bodies[b], r};
    form.bodies[b] = &bodies[b].function;
  }
  if (op->has_rules) form.rules = bz_stored_rules(s, stored, r->owner);
  Node *only = op->form(s, &form);
  bz_unref(form.rules);
  if (form.used < form.count) bz_fail(s, "needs %d numbers, got %d", form.used, form.count);
  Nodes results = only ? (Nodes){&only, 1} : form.results;
  if (!has_room(r, results.n)) return;
  for (int i = 0; i < results.n; i++) add_value(r, results.v[i], op->prim->name);
}

/* An error names the op that is being built, and not the caller. */
static void add_ops(Rebuilding *r) {
  const char *caller = r->s->name;
  for (int i = 0; i < r->t->op_count && !bz_failed(r->s); i++) {
    r->s->name = r->t->ops[i].op->prim->name;
    add_op(r, &r->t->ops[i]);
  }
  r->s->name = caller;
}

/* `inputs` ends with the random key, if the signature draws. */
static Nodes rebuild(Scope *s, const Signature *t, Object *owner, Nodes inputs, bool exact) {
  Rebuilding r = {s, t, owner, exact, bz_nodes(s, t->value_count), 0};
  if (!r.values.v) return NO_NODES;
  for (int i = 0; i < inputs.n; i++) add_value(&r, inputs.v[i], NULL);
  for (int i = 0; i < t->constants.n && !bz_failed(s); i++) {
    bz_freeze(t->constants.v[i]);
    add_value(&r, bz_broadcast_to(s, t->constants.v[i], t->types[r.count].shape), "a constant");
  }
  add_ops(&r);
  if (r.count < t->value_count) bz_fail(s, "%d values are recorded, but %d are made", t->value_count, r.count);
  Nodes outputs = values_at(&r, t->outputs);
  const Node *key = outputs.n ? outputs.v[outputs.n - 1] : bz_poison();
  if (t->draws && (key->dtype != BZ_U32 || !bz_ints_equal(bz_extents(key), INTS(2))))
    bz_fail(s, "the last output must be the next random key");
  return bz_failed(s) ? NO_NODES : outputs;
}

/* Outputs are copies, since compile tells a new key from the old, and an argument from a constant, by identity. */
Nodes bz_rebuild_trace(Scope *s, const Signature *t, Object *owner, Nodes arguments) {
  Nodes inputs = t->draws ? bz_join(s, arguments, NODES(bz_random_state(s))) : arguments;
  Nodes outputs = rebuild(s, t, owner, inputs, false);
  for (int i = 0; i < outputs.n; i++) outputs.v[i] = bz_copy(s, outputs.v[i]);
  if (t->draws && !bz_failed(s) && outputs.n) bz_set_random_state(s, outputs.v[--outputs.n]);
  return outputs;
}

void bz_check_trace(Scope *s, const Signature *t) {
  Trace *trace = bz_trace_begin(s);
  Nodes inputs = bz_nodes(s, bz_first_constant(t));
  for (int i = 0; i < inputs.n; i++)
    inputs.v[i] = i < t->argument_count ? bz_placeholder(s, trace, t->types[i].dtype, t->types[i].shape, 0)
                                        : bz_placeholder(s, trace, BZ_U32, INTS(2), 0);
  rebuild(s, t, NULL, inputs, true);
  bz_trace_end(trace);
}
