/* Forward and reverse derivatives. The function runs on marked copies of its inputs; then each node that depends on
 * one has its rule applied, in order for jvp and backwards for vjp. Rules build ordinary nodes, so transforms nest. */
#include "graph/tape.h"
#include "graph/trace.h"
#include "prims/rules.h"
#include "transforms/propagate.h"
#include "transforms/transforms.h"

typedef struct {
  Scope *s;
  Trace *trace;
  Nodes followed; /* The inputs with respect to which the function is differentiated, marked as this trace's. */
  Nodes outputs;
  Tape tape;    /* Its outputs are the marked inputs, then the function's outputs. */
  bool *varies; /* For each entry: whether it depends on a marked input through rules that have derivatives. */
  bool *is_input;
  Propagated propagated; /* Tangents or cotangents. */
  int *term_counts;      /* For each entry: how many cotangents have been added up. */
} Derivation;

static bool has_derivative(const TapeEntry *entry) {
  const Prim *prim = entry->op.prim;
  if (prim->tuple) return prim->tuple->jvp != NULL;
  return (prim->jvp || prim->decompose || prim->lowering == LOWER_RESULT) && entry->op.dtype != BZ_BOOL;
}

static void find_varying(Derivation *d) {
  for (int i = 0; i < d->followed.n; i++) d->varies[d->tape.outputs.v[i]] = d->is_input[d->tape.outputs.v[i]] = true;
  for (int i = 0; i < d->tape.n; i++) {
    const TapeEntry *entry = &d->tape.v[i];
    for (int k = 0; has_derivative(entry) && k < entry->op.inputs.n; k++)
      d->varies[i] |= d->varies[entry->op.inputs.v[k]];
  }
}

/* `chosen` says which inputs to follow; null means all. Gives the function's arguments. */
static Nodes mark_inputs(Derivation *d, Nodes inputs, const bool *chosen) {
  Nodes marked = bz_nodes(d->s, inputs.n), followed = bz_nodes(d->s, inputs.n);
  if (!marked.v || !followed.v) return NO_NODES;
  d->followed.v = followed.v;
  for (int i = 0; i < inputs.n; i++) {
    bool follows = !chosen || chosen[i];
    marked.v[i] = follows ? bz_follow(d->s, d->trace, bz_copy(d->s, inputs.v[i])) : inputs.v[i];
    if (follows) followed.v[d->followed.n++] = marked.v[i];
  }
  return marked;
}

static void read_graph(Derivation *d, uint64_t trace) {
  d->tape = bz_tape(d->s, bz_join(d->s, d->followed, d->outputs), (Walk){.trace = trace});
  d->varies = bz_alloc(d->s, (size_t)d->tape.n);
  d->is_input = bz_alloc(d->s, (size_t)d->tape.n);
  d->propagated = bz_propagated(d->s, &d->tape);
  d->term_counts = bz_alloc(d->s, (size_t)d->tape.n * sizeof(int));
  if (!bz_failed(d->s)) find_varying(d);
}

/* Runs the function on marked inputs, and reads its graph. The caller ends the trace, even after a failure. */
static Derivation derive(Scope *s, Function *f, Nodes inputs, const bool *chosen) {
  Derivation d = {.s = s, .trace = bz_trace_begin(s)};
  d.outputs = bz_call(s, f, mark_inputs(&d, inputs, chosen));
  if (!bz_failed(s)) read_graph(&d, d.trace->id);
  return d;
}

/* The tape entries of the function's outputs. Empty after a failure. */
static Ints output_entries(const Derivation *d) {
  return d->tape.outputs.v ? bz_sublist(d->tape.outputs, d->followed.n, d->tape.outputs.n) : NO_INTS;
}

/* The derivatives of `nodes`, which are the tape's outputs from `first` on, with arrays of zeros in place of null. */
static Nodes collect(const Derivation *d, Nodes nodes, int first) {
  if (!d->tape.n) return NO_NODES;
  Nodes found = bz_nodes(d->s, nodes.n);
  for (int i = 0; i < found.n; i++) {
    Node *derivative = d->propagated.nodes[d->tape.outputs.v[first + i]];
    found.v[i] = derivative ? bz_astype(d->s, derivative, nodes.v[i]->dtype) : bz_zeros_like(d->s, nodes.v[i]);
  }
  return found;
}

static Differentiated finish(Derivation *d, Nodes derivatives) {
  bz_trace_end(d->trace);
  return bz_failed(d->s) ? (Differentiated){NO_NODES, NO_NODES} : (Differentiated){d->outputs, derivatives};
}

static Node *checked(Scope *s, const char *rule, const Prim *prim, Node *derivative, const Node *primal) {
  if (!derivative || (derivative->dtype == primal->dtype && bz_ints_equal(bz_extents(derivative), bz_extents(primal))))
    return derivative;
  return bz_fail(s, "the %s of %s gave %s %s for %s %s", rule, prim->name, bz_dtype_name(derivative->dtype),
                 bz_shape_text(s, derivative), bz_dtype_name(primal->dtype), bz_shape_text(s, primal));
}

/* ---- Forward ---- */

static Node *jvp_of_decomposition(Scope *s, const Op *op, const Site *at, Nodes tangents) {
  Decomposition parts = bz_decomposition(op);
  Nodes found = bz_jvp_of_some(s, &parts.function, at->in, tangents).derivatives;
  return found.n ? found.v[0] : NULL;
}

static void push_tangent(Derivation *d, int i) {
  Scope *s = d->s;
  const Op *op = &d->tape.v[i].op;
  Node **tangent = &d->propagated.nodes[i];
  if (op->prim->lowering == LOWER_RESULT) {
    *tangent = *bz_propagated_result(&d->propagated, op);
    return;
  }
  Site at = bz_site(s, &d->tape, i);
  Nodes tangents = bz_inputs_in(s, &d->tape, i, d->propagated.nodes);
  if (bz_failed(s) || !bz_has_any(tangents)) return;
  if (op->prim->tuple)
    op->prim->tuple->jvp(s, &at, tangents, d->propagated.tuples[i]);
  else
    *tangent =
        checked(s, "jvp", op->prim,
                op->prim->jvp ? op->prim->jvp(s, &at, tangents.v) : jvp_of_decomposition(s, op, &at, tangents), at.out);
}

/* The entries whose tangents some rule reads. A custom function's rule differentiates the function's ops by itself, and
 * doing so here as well would double the work at each level of nesting. */
static const bool *find_needed_tangents(const Derivation *d) {
  bool *needed = bz_alloc(d->s, (size_t)d->tape.n);
  for (int i = 0; needed && i < d->tape.outputs.n; i++) needed[d->tape.outputs.v[i]] = true;
  for (int i = d->tape.n - 1; needed && i >= 0; i--) {
    const Op *op = &d->tape.v[i].op;
    int count = op->inputs.n - (op->prim->tuple && op->prim->tuple->replaces_ops ? ATTR(int, op) : 0);
    for (int k = 0; needed[i] && k < count; k++) needed[op->inputs.v[k]] = true;
  }
  return needed;
}

Differentiated bz_jvp(Scope *s, Function *f, Nodes primals, Nodes tangents) {
  return bz_jvp_of_some(s, f, primals, bz_matched(s, tangents, primals, "tangent", "input"));
}

Differentiated bz_jvp_of_some(Scope *s, Function *f, Nodes primals, Nodes tangents) {
  Derivation d = derive(s, f, primals, NULL);
  for (int i = 0; i < tangents.n && !bz_failed(s); i++) d.propagated.nodes[d.tape.outputs.v[i]] = tangents.v[i];
  const bool *needed = find_needed_tangents(&d);
  for (int i = 0; i < d.tape.n && !bz_failed(s); i++)
    if (needed[i] && d.varies[i] && !d.is_input[i]) push_tangent(&d, i);
  return finish(&d, collect(&d, d.outputs, d.followed.n));
}

/* ---- Reverse ---- */

/* Counts one more term of an entry's cotangent, and gives their total so far. From the third term on, the total is
 * in the summing dtype until it is read. Two terms are rounded only once anyway. */
static Node *total_for_next_term(Derivation *d, int entry) {
  Node *total = d->propagated.nodes[entry];
  return ++d->term_counts[entry] > 2 ? bz_astype(d->s, total, bz_summing_dtype(total->dtype)) : total;
}

static void add_cotangent(Derivation *d, int entry, Node *cotangent) {
  if (d->varies[entry] && cotangent)
    d->propagated.nodes[entry] = bz_add_or_keep(d->s, total_for_next_term(d, entry), cotangent);
}

static void add_in_place(Derivation *d, const Op *op, const Site *at, Node *cotangent) {
  Node *total = total_for_next_term(d, op->inputs.v[0]);
  Node *sum = op->prim->add_vjp(d->s, at, bz_astype(d->s, cotangent, total->dtype), total);
  d->propagated.nodes[op->inputs.v[0]] = checked(d->s, "vjp", op->prim, sum, total);
}

static const bool *varying_inputs(const Derivation *d, const Op *op) {
  bool *varies = bz_alloc(d->s, (size_t)op->inputs.n);
  for (int k = 0; varies && k < op->inputs.n; k++) varies[k] = d->varies[op->inputs.v[k]];
  return varies;
}

static void pull_through_tuple(Derivation *d, int i) {
  const Op *op = &d->tape.v[i].op;
  Site at = bz_site(d->s, &d->tape, i);
  at.varies = varying_inputs(d, op);
  Nodes cotangents = bz_nodes(d->s, at.in.n);
  if (bz_failed(d->s) || !bz_has_any(d->propagated.tuples[i])) return;
  op->prim->tuple->vjp(d->s, &at, d->propagated.tuples[i], cotangents);
  for (int k = 0; k < cotangents.n; k++) add_cotangent(d, op->inputs.v[k], cotangents.v[k]);
}

static void vjp_of_decomposition(Scope *s, const Op *op, const Site *at, Node *cotangent, Nodes cotangents) {
  Decomposition parts = bz_decomposition(op);
  Nodes found = bz_vjp_of_some(s, &parts.function, at->in, at->varies, NODES(cotangent)).derivatives;
  for (int k = 0, next = 0; k < cotangents.n && next < found.n; k++)
    if (at->varies[k]) cotangents.v[k] = found.v[next++];
}

static void pull_all_at_once(Derivation *d, const Op *op, Site at, Node *cotangent) {
  at.varies = varying_inputs(d, op);
  Nodes cotangents = bz_nodes(d->s, at.in.n);
  if (bz_failed(d->s)) return;
  if (op->prim->vjp_all)
    op->prim->vjp_all(d->s, &at, cotangent, cotangents);
  else
    vjp_of_decomposition(d->s, op, &at, cotangent, cotangents);
  for (int k = 0; k < cotangents.n; k++)
    add_cotangent(d, op->inputs.v[k], checked(d->s, "vjp", op->prim, cotangents.v[k], at.in.v[k]));
}

static void pull_cotangent(Derivation *d, int i) {
  const Op *op = &d->tape.v[i].op;
  Node *cotangent = d->propagated.nodes[i];
  if (op->prim->tuple) pull_through_tuple(d, i);
  if (!cotangent) return;
  cotangent = bz_astype(d->s, cotangent, op->dtype);
  if (op->prim->lowering == LOWER_RESULT) {
    *bz_propagated_result(&d->propagated, op) = cotangent;
    return;
  }
  Site at = bz_site(d->s, &d->tape, i);
  if (!op->prim->vjp) pull_all_at_once(d, op, at, cotangent);
  for (int k = 0; op->prim->vjp && k < at.in.n && !bz_failed(d->s); k++) {
    int input = op->inputs.v[k];
    if (!d->varies[input]) continue;
    if (k == 0 && d->propagated.nodes[input] && op->prim->add_vjp)
      add_in_place(d, op, &at, cotangent);
    else
      add_cotangent(d, input, checked(d->s, "vjp", op->prim, op->prim->vjp(d->s, &at, cotangent, k), at.in.v[k]));
  }
}

static Differentiated pull_back(Derivation *d) {
  for (int i = d->tape.n - 1; i >= 0 && !bz_failed(d->s); i--)
    if (d->varies[i] && !d->is_input[i]) pull_cotangent(d, i);
  return finish(d, collect(d, d->followed, 0));
}

/* As in MLX, the cotangents may leave out the outputs that come straight from stop_gradient. */
static void seed(Derivation *d, Nodes cotangents) {
  Scope *s = d->s;
  Nodes seeded = bz_nodes(s, d->outputs.n);
  int *entries = bz_alloc(s, (size_t)seeded.n * sizeof(int));
  if (!seeded.v || !entries) return;
  seeded.n = 0;
  Ints all = output_entries(d);
  for (int i = 0; i < MIN(all.n, d->outputs.n); i++) {
    if (cotangents.n != d->outputs.n && d->outputs.v[i]->prim == &bz_prim_stop_gradient) continue;
    entries[seeded.n] = all.v[i];
    seeded.v[seeded.n++] = d->outputs.v[i];
  }
  cotangents = bz_matched(s, cotangents, seeded, "cotangent", "output");
  for (int i = 0; i < cotangents.n; i++) add_cotangent(d, entries[i], cotangents.v[i]);
}

Differentiated bz_vjp(Scope *s, Function *f, Nodes primals, Nodes cotangents) {
  Derivation d = derive(s, f, primals, NULL);
  seed(&d, cotangents);
  return pull_back(&d);
}

Differentiated bz_vjp_of_some(Scope *s, Function *f, Nodes primals, const bool *chosen, Nodes cotangents) {
  Derivation d = derive(s, f, primals, chosen);
  Ints entries = output_entries(&d);
  for (int i = 0; i < MIN(entries.n, cotangents.n) && !bz_failed(s); i++)
    add_cotangent(&d, entries.v[i], cotangents.v[i]);
  return pull_back(&d);
}

Nodes bz_pull_back_graph(Scope *s, uint64_t trace, Nodes inputs, Nodes outputs, Nodes cotangents) {
  Derivation d = {.s = s, .followed = inputs, .outputs = outputs};
  read_graph(&d, trace);
  seed(&d, cotangents);
  return pull_back(&d).derivatives;
}

static const bool *choose_inputs(Scope *s, Ints argnums, int count) {
  bool *chosen = bz_alloc(s, (size_t)count);
  for (int i = 0; i < argnums.n && !bz_failed(s); i++) {
    int arg = argnums.v[i] < 0 ? argnums.v[i] + count : argnums.v[i];
    if (arg < 0 || arg >= count)
      bz_fail(s, "argument %d is out of range for %d inputs", argnums.v[i], count);
    else if (chosen[arg])
      bz_fail(s, "argument %d is repeated in %s", argnums.v[i], bz_ints_text(s, argnums));
    else
      chosen[arg] = true;
  }
  return chosen;
}

Differentiated bz_value_and_grad(Scope *s, Function *f, Nodes inputs, Ints argnums) {
  Derivation d = derive(s, f, inputs, choose_inputs(s, argnums, inputs.n));
  if (d.outputs.n == 0)
    bz_fail(s, "the function must return a scalar, got no arrays");
  else if (d.outputs.v[0]->rank != 0)
    bz_fail(s, "the first output must be a scalar, got shape %s", bz_shape_text(s, d.outputs.v[0]));
  Ints entries = output_entries(&d);
  if (entries.n && !bz_failed(s)) add_cotangent(&d, entries.v[0], bz_scalar_like(s, d.outputs.v[0], 1));
  return pull_back(&d);
}
