/* Fuses element ops and reductions into loops.
 *
 * The pass works backwards, so all the readers of a value are placed before the value is. A value joins the loop of its
 * first reader if it can, and is stored only if something else needs it. Every other reader runs later, so no cycle
 * forms.
 *
 * A cheap value joins no loop: each loop that reads it computes it again, which beats a trip through memory. */
#include "plan/planner.h"

enum {
  CHEAP_WEIGHT = 4,
  CHEAP_SCALAR_WEIGHT = 24, /* A scalar is computed once a row. */
  MOST_MEMBERS = 64,
  MOST_MEMBERS_IF_UNRELATED = 16, /* For a value that joins a loop only because the two have one shape. */
  MOST_REDUCTIONS = 2,            /* In one loop, so that their partial results stay in registers. */
  MOST_LEVELS = 8,                /* Of a split reduction. */
};

static bool is_given(const Value *v) { return v->kind == VALUE_LEAF || v->kind == VALUE_POSITION; }

static void find_source(const Planner *p, int id) {
  Value *v = bz_value(p, id);
  bool passes_on = v->kind == VALUE_ELEMENT || v->kind == VALUE_VIEW;
  v->source = passes_on || is_given(v) ? -1 : id;
  for (int k = 0; passes_on && k < v->op.inputs.n; k++) v->source = MAX(v->source, bz_input(p, v, k)->source);
}

static bool could_be_epilogue(const Planner *p, const Value *v) {
  return v->source >= 0 && bz_value(p, v->source)->size == v->size && bz_takes_epilogue(p, bz_value(p, v->source));
}

/* Whether the value casts a core's result to a narrower dtype. An epilogue should store such a cast once, so it does
 * not count as cheap. */
static bool narrows_core(const Planner *p, const Value *v) {
  const Value *in = bz_input(p, v, 0);
  return v->op.inputs.n == 1 && bz_itemsize(v->op.dtype) < bz_itemsize(in->op.dtype) && bz_takes_epilogue(p, in);
}

/* Sets the weight of an element op, if it is cheap enough to recompute. */
static void weigh(const Planner *p, Value *v) {
  if (narrows_core(p, v)) return;
  int weight = v->op.prim->cost, streams = 0;
  for (int k = 0; k < v->op.inputs.n; k++) {
    const Value *in = bz_input(p, v, k);
    weight += in->weight;
    if (in->size == v->size && !bz_is_position(p, in) && (k == 0 || v->op.inputs.v[k] != v->op.inputs.v[0]))
      streams += in->weight ? in->streams : 1;
  }
  if (v->size == 1 ? weight > CHEAP_SCALAR_WEIGHT : weight > CHEAP_WEIGHT || streams > 1) return;
  v->weight = weight;
  v->streams = streams;
}

static void need(Value *v, int position) { v->first_barrier = MIN(v->first_barrier, position); }

static void read_inputs(const Planner *p, const Value *v, int first, int last) {
  for (int k = 0; k < v->op.inputs.n; k++) {
    Value *in = bz_input(p, v, k);
    in->first_reader = MIN(in->first_reader, first);
    in->last_reader = MAX(in->last_reader, last);
  }
  if (v->op.prim == &bz_prim_item_at) need(bz_value(p, ATTR(Lookup, &v->op).array), first);
}

static void need_inputs(const Planner *p, const Value *v, int position) {
  for (int k = 0; k < v->op.inputs.n; k++) need(bz_input(p, v, k), position);
}

static int new_stage(Planner *p, int position, Ints shape) {
  *PUSH(p->arena, p->stages) = (Stage){.position = position, .first_member = NOWHERE, .shape = shape};
  return p->stages.n - 1;
}

static bool must_be_stored(const Value *v, const Stage *t) {
  return v->kept || v->first_barrier != NOWHERE || v->first_reader != t->position || v->last_reader != t->position;
}

static void join(Planner *p, int id, int stage) {
  Value *v = bz_value(p, id);
  Stage *t = &p->stages.v[stage];
  v->stage = stage;
  v->next_member = t->first_member;
  t->first_member = id;
  t->member_count++;
  t->reduction_count += v->kind == VALUE_REDUCE || v->kind == VALUE_SCATTER || v->kind == VALUE_SCAN;
  v->stored = must_be_stored(v, t);
  if (v->kind == VALUE_CORE || v->kind == VALUE_SCAN)
    need_inputs(p, v, t->position);
  else
    read_inputs(p, v, t->position, t->position);
}

/* Whether the value may join the stage. A loop that reduces cannot be an epilogue, so it is not given a value that an
 * epilogue could store at no cost. */
static bool has_room(const Planner *p, const Stage *t, const Value *v, int most_members) {
  if (t->reduction_count && must_be_stored(v, t) && could_be_epilogue(p, v)) return false;
  const Value *last = bz_value(p, t->position);
  return bz_is_loop(p, t) && last->kind != VALUE_SCAN && !v->unfused && !last->unfused &&
         t->member_count < most_members && t->position < v->first_barrier;
}

/* Whether the latest stage, which would run straight after a new one, has this shape and room for the value. */
static bool fits_next_stage(const Planner *p, const Value *v, Ints shape) {
  if (!p->stages.n) return false;
  const Stage *t = &p->stages.v[p->stages.n - 1];
  return has_room(p, t, v, MOST_MEMBERS_IF_UNRELATED) && bz_ints_equal(t->shape, shape);
}

static int stage_for_element(Planner *p, int id) {
  const Value *v = bz_value(p, id);
  if (v->first_reader != NOWHERE) {
    int stage = bz_value(p, v->first_reader)->stage;
    const Stage *t = &p->stages.v[stage];
    if (has_room(p, t, v, MOST_MEMBERS) && bz_product(t->shape) == v->size) return stage;
  }
  return fits_next_stage(p, v, v->op.shape) ? p->stages.n - 1 : new_stage(p, id, v->op.shape);
}

static bool same_run(const Value *a, const Value *b) {
  AxisRun x = ATTR(AxisRun, &a->op), y = ATTR(AxisRun, &b->op);
  return x.first == y.first && x.count == y.count && x.segment == y.segment;
}

static bool can_share(const Planner *p, const Stage *t, const Value *v, Ints shape) {
  return has_room(p, t, v, MOST_MEMBERS_IF_UNRELATED) && bz_ints_equal(t->shape, shape) &&
         bz_value(p, t->position)->kind == VALUE_REDUCE && t->reduction_count < MOST_REDUCTIONS &&
         t->position < v->first_reader && same_run(v, bz_value(p, t->position));
}

/* A later level of a split reduction looks past the next few stages. When the last levels of two reductions share a
 * stage, their first levels are neighbours, and share one pass over memory. */
static int stage_for_reduction(Planner *p, int id) {
  const Value *v = bz_value(p, id), *in = bz_input(p, v, 0);
  int reach = in->kind == VALUE_REDUCE ? MOST_LEVELS : 1;
  for (int stage = p->stages.n - 1; stage >= MAX(p->stages.n - reach, 0); stage--)
    if (can_share(p, &p->stages.v[stage], v, in->op.shape)) return stage;
  return new_stage(p, id, in->op.shape);
}

/* Gives a branch or a loop a stage, which stores the results that are read and the states that those results need. */
static void place_flow(Planner *p, int id) {
  Value *v = bz_value(p, id);
  FlowValue *f = v->flow;
  int stage = new_stage(p, id, NO_INTS), *inputs = ARENA_NEW(p->arena, int, f->inputs.n), count = 0;
  bz_find_live(p->arena, f);
  for (int k = 0; k < f->inputs.n; k++)
    if (f->live_inputs[k]) inputs[count++] = f->inputs.v[k];
  v->op.inputs = (Ints){inputs, count};
  for (int k = 0; k < f->flow.result_count; k++)
    if (f->live_outputs[k]) join(p, id + 1 + k, stage);
  join(p, id, stage);
  v->stored = false;
}

static void place_core(Planner *p, int id) {
  Value *v = bz_value(p, id);
  int stage = new_stage(p, id, v->op.shape);
  for (int k = 1; k <= v->part_count; k++) join(p, id + k, stage);
  join(p, id, stage);
  v->stored = !v->part_count;
}

static void place_value(Planner *p, int id) {
  Value *v = bz_value(p, id);
  if (v->kind == VALUE_VIEW) {
    need_inputs(p, v, bz_first_use(v));
  } else if (v->kind == VALUE_JOINED) {
    need_inputs(p, v, MIN(bz_first_use(v), p->values.n));
  } else if (v->kind == VALUE_PART) {
    int place = ATTR(int, &v->op);
    Value *whole = bz_value(p, id - 1 - place);
    if (whole->flow) whole->flow->live_outputs[place] = true;
    whole->first_barrier = id;
  } else if (v->flow) {
    place_flow(p, id);
  } else if (v->kind == VALUE_CORE) {
    place_core(p, id);
  } else if (v->kind == VALUE_REDUCE) {
    join(p, id, stage_for_reduction(p, id));
  } else if (v->kind == VALUE_SCATTER) {
    join(p, id, new_stage(p, id, bz_input(p, v, 1)->op.shape));
  } else if (v->kind == VALUE_SCAN) {
    join(p, id, new_stage(p, id, v->op.shape));
  } else if (v->weight && !v->kept && v->first_barrier == NOWHERE) {
    v->stage = INLINED;
    read_inputs(p, v, v->first_reader, v->last_reader);
  } else {
    join(p, id, stage_for_element(p, id));
  }
}

static void reverse_stages(Planner *p) {
  int last = p->stages.n - 1;
  for (int i = 0; i < last - i; i++) {
    Stage t = p->stages.v[i];
    p->stages.v[i] = p->stages.v[last - i];
    p->stages.v[last - i] = t;
  }
}

void bz_number_stages(const Planner *p) {
  for (int i = 0; i < p->stages.n; i++)
    for (int id = p->stages.v[i].first_member; id != NOWHERE; id = bz_value(p, id)->next_member)
      bz_value(p, id)->stage = bz_base(p, id)->stage = i;
}

void bz_fuse(Planner *p) {
  for (int id = 0; id < p->values.n; id++) {
    find_source(p, id);
    if (bz_value(p, id)->kind == VALUE_ELEMENT && !bz_value(p, id)->unfused) weigh(p, bz_value(p, id));
  }
  for (int id = p->values.n - 1; id >= 0; id--) {
    Value *v = bz_value(p, id);
    if (v->flow && bz_op_has_effect(&v->op)) v->first_barrier = id;
    v->kept |= v->op.prim->has_effect && bz_first_use(v) == NOWHERE;
    if (!is_given(v) && v->size > 0 && (v->kept || bz_first_use(v) != NOWHERE)) place_value(p, id);
  }
  reverse_stages(p);
  bz_number_stages(p);
}
