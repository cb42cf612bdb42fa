/* Fusion works backwards, so that each value knows all its readers when it is placed. It joins the loop of the first
 * of them if it can, and is stored only if something else needs it. Every other reader runs later, so no cycle forms.
 *
 * A light value is not placed at all: each loop that reads it computes it again, which beats a trip through memory. */
#include "plan/planner.h"

enum {
  LIGHT_WEIGHT = 4,
  LIGHT_SCALAR_WEIGHT = 24, /* A scalar is computed once a row. */
  MOST_MEMBERS = 64,
  MOST_MEMBERS_FOR_A_STRANGER = 16,
  MOST_REDUCTIONS = 2, /* Their partial results stay in registers. */
};

static void weigh(const Planner *p, Value *v) {
  int weight = v->op.prim->cost, streams = 0;
  for (int k = 0; k < v->op.inputs.n; k++) {
    const Value *in = bz_input(p, v, k);
    weight += in->weight;
    if (in->size == v->size && (k == 0 || v->op.inputs.v[k] != v->op.inputs.v[0]))
      streams += in->weight ? in->streams : 1;
  }
  if (v->size == 1 ? weight > LIGHT_SCALAR_WEIGHT : weight > LIGHT_WEIGHT || streams > 1) return;
  v->weight = weight;
  v->streams = streams;
}

static void read_inputs(const Planner *p, const Value *v, int first, int last) {
  for (int k = 0; k < v->op.inputs.n; k++) {
    Value *in = bz_input(p, v, k);
    in->first_reader = MIN(in->first_reader, first);
    in->last_reader = MAX(in->last_reader, last);
  }
}

static void need_inputs(const Planner *p, const Value *v, int position) {
  for (int k = 0; k < v->op.inputs.n; k++) {
    Value *in = bz_input(p, v, k);
    in->first_barrier = MIN(in->first_barrier, position);
  }
}

static int first_use(const Value *v) { return MIN(v->first_reader, v->first_barrier); }

static int new_task(Planner *p, int position, Ints shape) {
  *PUSH(p->arena, p->tasks) = (Task){.position = position, .first_member = NOWHERE, .shape = shape};
  return p->tasks.n - 1;
}

static void join(Planner *p, int id, int task) {
  Value *v = bz_value(p, id);
  Task *t = &p->tasks.v[task];
  v->task = task;
  v->next_member = t->first_member;
  t->first_member = id;
  t->member_count++;
  t->reduction_count += v->kind == VALUE_REDUCE;
  v->stored = v->kept || v->first_barrier != NOWHERE || v->first_reader != t->position || v->last_reader != t->position;
  if (v->kind == VALUE_ROUTINE)
    need_inputs(p, v, t->position);
  else
    read_inputs(p, v, t->position, t->position);
}

static bool has_room(const Planner *p, const Task *t, const Value *v, int most_members) {
  return bz_is_loop(p, t) && !v->alone && !bz_value(p, t->position)->alone && t->member_count < most_members &&
         t->position < v->first_barrier;
}

/* Whether the task that would run straight after a new one has room, and this shape. */
static bool fits_next_task(const Planner *p, const Value *v, Ints shape) {
  if (!p->tasks.n) return false;
  const Task *t = &p->tasks.v[p->tasks.n - 1];
  return has_room(p, t, v, MOST_MEMBERS_FOR_A_STRANGER) && bz_ints_equal(t->shape, shape);
}

static int task_for_element(Planner *p, int id) {
  const Value *v = bz_value(p, id);
  if (v->first_reader != NOWHERE) {
    int task = bz_value(p, v->first_reader)->task;
    const Task *t = &p->tasks.v[task];
    if (has_room(p, t, v, MOST_MEMBERS) && bz_product(t->shape) == v->size) return task;
  }
  return fits_next_task(p, v, v->op.shape) ? p->tasks.n - 1 : new_task(p, id, v->op.shape);
}

static bool same_axes(const Value *a, const Value *b) {
  AxisRun x = ATTR(AxisRun, &a->op), y = ATTR(AxisRun, &b->op);
  return x.first == y.first && x.count == y.count;
}

static int task_for_reduction(Planner *p, int id) {
  const Value *v = bz_value(p, id);
  Ints shape = bz_input(p, v, 0)->op.shape;
  if (!fits_next_task(p, v, shape)) return new_task(p, id, shape);
  const Task *t = &p->tasks.v[p->tasks.n - 1];
  bool shares = t->reduction_count > 0 && t->reduction_count < MOST_REDUCTIONS && t->position < v->first_reader &&
                same_axes(v, bz_value(p, t->position));
  return shares ? p->tasks.n - 1 : new_task(p, id, shape);
}

/* Its task stores the results that are read, and the states that those need. */
static void place_flow(Planner *p, int id) {
  Value *v = bz_value(p, id);
  FlowValue *f = v->flow;
  int task = new_task(p, id, NO_INTS), *inputs = ARENA_NEW(p->arena, int, f->inputs.n), count = 0;
  bz_find_live(p->arena, f);
  for (int k = 0; k < f->inputs.n; k++)
    if (f->live_inputs[k]) inputs[count++] = f->inputs.v[k];
  v->op.inputs = (Ints){inputs, count};
  for (int k = 0; k < f->flow.result_count; k++)
    if (f->live_outputs[k]) join(p, id + 1 + k, task);
  join(p, id, task);
  v->stored = false;
}

static void place_value(Planner *p, int id) {
  Value *v = bz_value(p, id);
  if (v->kind == VALUE_VIEW) {
    need_inputs(p, v, first_use(v));
  } else if (v->kind == VALUE_PART) {
    int place = ATTR(int, &v->op);
    Value *whole = bz_value(p, id - 1 - place);
    whole->flow->live_outputs[place] = true;
    whole->first_barrier = id;
  } else if (v->flow) {
    place_flow(p, id);
  } else if (v->kind == VALUE_ROUTINE) {
    join(p, id, new_task(p, id, v->op.shape));
  } else if (v->kind == VALUE_REDUCE) {
    join(p, id, task_for_reduction(p, id));
  } else if (v->weight && !v->kept && v->first_barrier == NOWHERE) {
    v->task = INLINED;
    read_inputs(p, v, v->first_reader, v->last_reader);
  } else {
    join(p, id, task_for_element(p, id));
  }
}

static void reverse_tasks(Planner *p) {
  int last = p->tasks.n - 1;
  for (int i = 0; i < last - i; i++) {
    Task t = p->tasks.v[i];
    p->tasks.v[i] = p->tasks.v[last - i];
    p->tasks.v[last - i] = t;
  }
}

void bz_number_tasks(const Planner *p) {
  for (int i = 0; i < p->tasks.n; i++)
    for (int id = p->tasks.v[i].first_member; id != NOWHERE; id = bz_value(p, id)->next_member)
      bz_value(p, id)->task = i;
}

void bz_fuse(Planner *p) {
  for (int id = 0; id < p->values.n; id++)
    if (bz_value(p, id)->kind == VALUE_ELEMENT && !bz_value(p, id)->alone) weigh(p, bz_value(p, id));
  for (int id = p->values.n - 1; id >= 0; id--) {
    Value *v = bz_value(p, id);
    if (v->flow && bz_op_has_effect(&v->op)) v->first_barrier = id;
    v->kept |= v->op.prim->has_effect && first_use(v) == NOWHERE;
    if (v->kind != VALUE_LEAF && v->size > 0 && (v->kept || first_use(v) != NOWHERE)) place_value(p, id);
  }
  reverse_tasks(p);
  bz_number_tasks(p);
}
