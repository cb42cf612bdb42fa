#include "derived/gated_delta.h"

#include "ops/ops.h"
#include "transforms/control/flow.h"

enum { BATCH, TIME, HEAD, FEATURE };

/* The inputs of a step. Each broadcasts against the state, which is (batch, heads, width, key width). */
enum { STATE, QUERY, KEY, VALUE, GATE, BETA, MASK };

static Node *recall(Scope *s, Node *state, Node *key) { return bz_sum(s, bz_mul(s, state, key), INTS(-1), KEEP_DIMS); }

/* Gives the next state and the output. */
static Nodes step(Scope *s, Function *self, Nodes inputs) {
  Node *const *x = inputs.v;
  Node *decayed = bz_mul(s, x[STATE], x[GATE]);
  Node *change = bz_mul(s, bz_sub(s, x[VALUE], recall(s, decayed, x[KEY])), x[BETA]);
  Node *state = bz_add(s, decayed, bz_mul(s, change, x[KEY])), *output = recall(s, state, x[QUERY]);
  if (inputs.n > MASK) {
    state = bz_where(s, x[MASK], state, x[STATE]);
    output = bz_zero_unless(s, x[MASK], output);
  }
  return bz_join(s, NODES(state, bz_squeeze(s, output, INTS(-1))), NO_NODES);
}

static void check_shape(Scope *s, const char *what, Node *x, Ints wanted) {
  if (!x) return;
  Shape shape = bz_shape(s, x);
  if (!bz_ints_equal(bz_ints(&shape), wanted))
    bz_fail(s, "the %s must have shape %s, got %s", what, bz_ints_text(s, wanted), bz_shape_text(s, x));
}

/* Gives the shape of the state. */
static Shape check_shapes(Scope *s, GatedDelta in) {
  Shape query_shape = bz_shape(s, in.queries), value_shape = bz_shape(s, in.values);
  const int *q = query_shape.dim, *v = value_shape.dim;
  if (query_shape.rank != 4 || value_shape.rank != 4 || q[BATCH] != v[BATCH] || q[TIME] != v[TIME] || !q[HEAD] ||
      v[HEAD] % q[HEAD]) {
    bz_fail(s, "queries of shape %s do not suit values of shape %s", bz_shape_text(s, in.queries),
            bz_shape_text(s, in.values));
    return (Shape){0};
  }
  Shape state = bz_shape_from(INTS(v[BATCH], v[HEAD], v[FEATURE], q[FEATURE]));
  check_shape(s, "keys", in.keys, bz_ints(&query_shape));
  check_shape(s, "gates", in.gates,
              bz_sublist(INTS(v[BATCH], v[TIME], v[HEAD], q[FEATURE]), 0, in.gates->rank == 4 ? 4 : 3));
  check_shape(s, "beta", in.beta, INTS(v[BATCH], v[TIME], v[HEAD]));
  check_shape(s, "initial state", in.state, bz_ints(&state));
  check_shape(s, "mask", in.mask, INTS(v[BATCH], v[TIME]));
  return state;
}

/* The inputs of the steps after the state, each with time as its first axis. */
static Nodes sequences(Scope *s, GatedDelta in, Dtype dtype) {
  int sharing = bz_dim(s, in.values, HEAD) / bz_dim(s, in.queries, HEAD);
  Node *all[] = {
      [QUERY] = bz_expand_dims(s, bz_repeat(s, in.queries, sharing, HEAD), INTS(-2)),
      [KEY] = bz_expand_dims(s, bz_repeat(s, in.keys, sharing, HEAD), INTS(-2)),
      [VALUE] = bz_expand_dims(s, in.values, INTS(-1)),
      [GATE] = bz_expand_dims(s, in.gates, in.gates->rank == 4 ? INTS(-2) : INTS(-2, -1)),
      [BETA] = bz_expand_dims(s, in.beta, INTS(-2, -1)),
      [MASK] = in.mask ? bz_expand_dims(s, in.mask, INTS(-3, -2, -1)) : NULL,
  };
  Nodes list = bz_nodes(s, in.mask ? MASK : BETA);
  for (int i = 0; i < list.n; i++)
    list.v[i] = bz_swapaxes(s, bz_astype(s, all[QUERY + i], QUERY + i == MASK ? BZ_BOOL : dtype), BATCH, TIME);
  return list;
}

/* A scan's body is traced and planned for each call, which a few steps do not repay. */
enum { MOST_UNROLLED_STEPS = 16 };

/* The same results as the scan, from a copy of the body for each step. */
static Nodes unrolled(Scope *s, Function *body, Node *state, Nodes slices, int steps) {
  Nodes outputs = bz_nodes(s, steps), inputs = bz_join(s, NODES(state), slices);
  for (int t = 0; t < outputs.n && !bz_failed(s); t++) {
    for (int i = 0; i < slices.n; i++)
      inputs.v[QUERY + i] = bz_squeeze(s, bz_slice_axis(s, slices.v[i], 0, t, t + 1), INTS(0));
    Nodes results = bz_call(s, body, inputs);
    if (!results.n) return NO_NODES;
    inputs.v[STATE] = results.v[0];
    outputs.v[t] = results.v[1];
  }
  return bz_failed(s) ? NO_NODES : bz_join(s, NODES(inputs.v[STATE], bz_stack(s, outputs, 0)), NO_NODES);
}

Nodes bz_gated_delta_update(Scope *s, GatedDelta in) {
  Shape state_shape = check_shapes(s, in);
  if (bz_failed(s)) return NO_NODES;
  Dtype dtype = bz_inexact_of(bz_promote(in.queries->dtype, in.keys->dtype)), wide = bz_wide(dtype);
  Node *state = bz_full(s, bz_ints(&state_shape), in.state ? in.state : bz_scalar(s, wide, 0), wide);
  in.values = bz_astype(s, in.values, dtype); /* As in MLX. The gates and beta keep their precision. */
  Function body = {.call = step};
  Nodes slices = sequences(s, in, wide);
  int steps = bz_dim(s, in.values, TIME);
  Nodes results = steps > 0 && steps <= MOST_UNROLLED_STEPS ? unrolled(s, &body, state, slices, steps)
                                                            : bz_scan_loop(s, &body, NODES(state), slices, -1, false);
  if (!results.n) return NO_NODES;
  return bz_join(s, NODES(bz_astype(s, bz_swapaxes(s, results.v[1], BATCH, TIME), dtype), results.v[0]), NO_NODES);
}
