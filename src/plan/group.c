/* Gathers stages into the groups that become steps.
 *
 * Consecutive loops become one kernel when each reads only nearby parts of what the others write. The test is on
 * addresses, so it sees through views: a softmax is one kernel however its sums are reshaped and broadcast. A kernel
 * that does nothing but feed the core after it becomes that core's prologue. */
#include "plan/planner.h"

enum {
  MOST_LOOPS = 32,
  LARGEST_IMAGE = 2 << 20, /* Elements. */
  FEWEST_IMAGES = 8,
  FEWEST_SEGMENTS = 8, /* With fewer, a column reduction would leave threads idle that other loops could use. */
};

static int64_t gcd(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static bool is_on_cpu(const Planner *p) { return p->device->threads_per_block == 1; }

/* If the loop reduces all its rows into one, or scatters them, a segment at a time, gives the rows in a segment, and
 * otherwise 0. Such a loop can continue from block to block, so the gradients of a layer's gains and of its inputs
 * share a kernel. */
static int64_t rows_per_segment(const Planner *p, const Loop *loop) {
  if (loop->table_size) return bz_has_segments(loop) ? loop->segment : 0;
  bool suits = is_on_cpu(p) && loop->outer == 1 && loop->inner > 1 && loop->inner <= LARGEST_UNIT && loop->fold == 1;
  return suits && loop->length >= FEWEST_SEGMENTS * loop->segment ? loop->segment : 0;
}

/* Whether the loop reduces one row that has many segments. It can join a kernel whose blocks are whole segments. */
static bool reduces_long_row(const Planner *p, const Loop *loop) {
  return is_on_cpu(p) && bz_reduces_rows(loop) && loop->outer == 1 && bz_has_segments(loop);
}

/* The most units that a loop can be divided into, or 0 if it must be a kernel of its own. */
static int64_t own_units(const Planner *p, const Stage *t) {
  const Loop *loop = &t->loop;
  if (loop->scan) return loop->size / t->shape.v[loop->scan->axis];
  if (!loop->segment || reduces_long_row(p, loop)) return loop->size;
  if (loop->table_size && !bz_has_segments(loop)) return 1;
  if (rows_per_segment(p, loop)) return loop->length;
  bool whole = loop->segment == loop->length && loop->fold == 1 && loop->size > 0;
  return whole && (loop->inner == 1 || loop->length * loop->inner <= LARGEST_UNIT) ? loop->outer : 0;
}

/* What the number of units in each block must be a multiple of, for the loops from `first` to `end`. */
static int64_t grain_of(const Planner *p, const Stage *first, const Stage *end, int64_t units) {
  int64_t grain = 1;
  for (const Stage *t = first; t < end; t++) {
    if (!reduces_long_row(p, &t->loop)) continue;
    int64_t own = t->loop.segment / gcd(t->loop.segment, t->loop.size / units);
    grain *= own / gcd(grain, own);
  }
  return grain;
}

/* The most units for which the i-th part of the loop touches only the i-th part of an array of `size` items. At each
 * index it touches items that lie from `low` to `high` beyond where the strides lead. */
static int64_t units_within(Ints shape, const int64_t *strides, int64_t size, int64_t low, int64_t high) {
  int64_t part = size, units = 1;
  int axis = 0;
  for (; axis < shape.n; axis++) {
    int extent = shape.v[axis];
    if (extent == 1) continue;
    if (strides[axis] * extent != part) break;
    units *= extent;
    part /= extent;
  }
  for (; axis < shape.n; axis++) {
    int64_t reach = strides[axis] * (shape.v[axis] - 1);
    *(reach < 0 ? &low : &high) += reach;
  }
  return low >= 0 && high < part ? units : 1;
}

static int64_t local_units(const Planner *p, const Stage *t, const Use *use) {
  const Value *v = bz_value(p, use->value);
  int64_t size = bz_value(p, v->base)->size, start = v->layout.offset;
  if (use->kind != TERM_GATHER) return units_within(t->shape, use->strides, size, start, start);
  const Value *gather = bz_value(p, use->owner), *position = bz_input(p, gather, 1);
  int64_t strides[BZ_MAX_RANK + 1], reach = ATTR(Lookup, &gather->op).reach;
  bz_broadcast_strides(position->op.shape, position->layout.strides, t->shape.n, strides);
  start += position->layout.offset;
  return reach < 0 ? 1 : units_within(t->shape, strides, size, start, start + reach);
}

/* The most units that the group can have if it passes `base` on to a later loop, as far as its stores decide that. 0 if
 * `base` is complete only when the kernel ends. */
static int64_t stored_units(const Planner *p, const Group *g, const Value *base) {
  if (base->kind != VALUE_JOINED) {
    bool combines = base->kind == VALUE_REDUCE || base->kind == VALUE_SCATTER;
    return combines && bz_has_segments(&p->stages.v[base->stage].loop) ? 0 : g->units;
  }
  int64_t units = g->units;
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++)
      if (bz_term_writes(use->kind) && bz_base(p, use->value) == base) units = gcd(units, local_units(p, t, use));
  return units;
}

/* The most elements that a unit may have once `t`, whose own unit has `own_unit`, has joined the group. A padded image,
 * or the terms of an overlap-add, may be far larger than the cache, since one for each thread is still less memory than
 * a whole batch. A GPU runs each unit on one multiprocessor, so there a second launch is faster than larger units. */
static int64_t largest_unit(const Planner *p, const Group *g, const Stage *t, int64_t own_unit, int64_t units) {
  int threads = p->device->threads_per_block;
  bool has_images = bz_is_piece(p, bz_value(p, bz_first_stage(p, g)->position)) || t->loop.table_size;
  if (threads == 1) return has_images && units >= FEWEST_IMAGES ? LARGEST_IMAGE : LARGEST_UNIT;
  return MIN(MAX(MAX(g->largest / g->units, own_unit), threads), LARGEST_UNIT);
}

static bool try_to_join(const Planner *p, Group *g, const Stage *t) {
  int64_t units = own_units(p, t);
  if (!units || !g->units || g->stage_count == MOST_LOOPS) return false;
  if (bz_value(p, t->position)->unfused || bz_value(p, p->stages.v[g->first_stage].position)->unfused) return false;
  int64_t own_unit = t->loop.size / units;
  units = gcd(units, g->units);
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    const Value *v = bz_value(p, use->value);
    int source = bz_value(p, v->base)->stage;
    if (!bz_term_reads(use->kind) || source == NOWHERE || source < g->first_stage) continue;
    int64_t stored = stored_units(p, g, bz_value(p, v->base));
    if (!stored || v->origin != v->base) return false; /* A dynamic offset is not known until the plan runs. */
    units = gcd(gcd(units, stored), local_units(p, t, use));
  }
  int64_t largest = MAX(g->largest, t->loop.size);
  int64_t segment = rows_per_segment(p, &t->loop);
  int64_t grain = grain_of(p, bz_first_stage(p, g), t + 1, units);
  /* One thread runs each segment of rows. So all the loops must agree on the segment, a unit must stay one row, and a
   * segment must be whole blocks. */
  if (largest / units * grain > largest_unit(p, g, t, own_unit, units) || (g->segment && units != g->units))
    return false;
  if (MAX(segment, g->segment) % grain) return false;
  if (segment && (units != t->loop.length || (g->segment && segment != g->segment))) return false;
  *g = (Group){
      g->first_stage, g->stage_count + 1, g->loop_count + 1, units, largest, .segment = MAX(segment, g->segment)};
  return true;
}

int bz_count_large_loops(const Planner *p, const Group *g) {
  const Stage *first = bz_first_stage(p, g);
  int count = 0;
  for (const Stage *t = first; t < first + g->loop_count; t++) count += !bz_is_far_smaller(t, g->largest);
  return count;
}

static void choose_blocks(const Planner *p, Group *g) {
  if (!g->units) return;
  const Stage *first = bz_first_stage(p, g);
  if (g->loop_count == 1 && bz_has_segments(&first->loop) && !first->loop.table_size) {
    g->units = g->segment = 0; /* A lone reduction can divide its columns too. */
    return;
  }
  int64_t elements = p->device->block_elements(g->largest, bz_count_large_loops(p, g));
  for (int i = 0; is_on_cpu(p) && i < g->loop_count; i++) elements = MAX(elements, first[i].loop.transposing_block);
  int64_t units = MAX(elements / (g->largest / g->units), 1),
          grain = grain_of(p, first, first + g->loop_count, g->units);
  if (is_on_cpu(p) && units > 4 * SHORT_ROW) units = bz_round_up(units, SHORT_ROW); /* Whole vectors of units. */
  g->block_units = MIN(grain > 1 ? bz_round_up(units, grain) : units, g->segment ? g->segment : g->units);
}

/* ---- What passes between a core and its loops ---- */

static void find_last_stages(const Planner *p) {
  for (int i = 0; i < p->stages.n; i++) {
    const Stage *t = &p->stages.v[i];
    Ints inputs = bz_core_inputs(p, t);
    for (int k = 0; k < inputs.n; k++) bz_base(p, inputs.v[k])->last_stage = i;
    for (int k = 0; k < t->uses.n; k++)
      if (bz_touches_memory(&t->uses.v[k])) bz_base(p, t->uses.v[k].value)->last_stage = i;
  }
}

/* Whether `base` is used only by the stages from `first` to `end`, and only as the first input of their cores. */
static bool only_cores_read(const Planner *p, int base, int first, int end) {
  for (const Stage *t = &p->stages.v[first]; t < &p->stages.v[end]; t++) {
    Ints inputs = bz_core_inputs(p, t);
    for (int k = 1; k < inputs.n; k++)
      if (bz_value(p, inputs.v[k])->base == base) return false;
    for (int k = 0; k < t->uses.n; k++)
      if (bz_value(p, t->uses.v[k].value)->base == base) return false;
  }
  return bz_value(p, base)->last_stage < end;
}

/* Whether the kernel's only effect is to compute the first input of the core that follows it, row by row. The core may
 * then have any rows computed, on any thread and any number of times. */
static bool is_prologue(const Planner *p, const Group *g, int core_stage, int end) {
  const Value *core = bz_value(p, p->stages.v[core_stage].position);
  if (!g->units || g->segment || !bz_takes_prologue(p, core)) return false;
  const Value *x = bz_input(p, core, 0), *base = bz_value(p, x->base);
  if (base->stage != core_stage - 1 || base->kind != VALUE_ELEMENT || base->unfused || !bz_fills_base(p, x) ||
      g->units % (x->size / x->op.shape.v[x->op.shape.n - 1]))
    return false;
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
      const Value *v = bz_value(p, use->value);
      if (bz_term_writes(use->kind) && (v->kept || bz_is_piece(p, v) || (v != base && v->last_stage >= core_stage)))
        return false;
    }
  return only_cores_read(p, x->base, core_stage, end);
}

static Group *last_group(const Planner *p) { return &p->groups.v[p->groups.n - 1]; }
static bool ends_with_kernel(const Planner *p) { return p->groups.n > 0 && !bz_has_core(last_group(p)); }

/* Adds the step of the core at stage `first`, which takes in the latest group if that is a prologue. */
static void add_core_group(Planner *p, int first) {
  int end = first + 1;
  while (end < p->stages.n && p->stages.v[end].follows) end++;
  if (ends_with_kernel(p) && is_prologue(p, last_group(p), first, end))
    bz_base(p, bz_value(p, p->stages.v[first].position)->op.inputs.v[0])->internal = true;
  else
    *PUSH(p->arena, p->groups) = (Group){.first_stage = first};
  last_group(p)->stage_count += end - first;
  for (int i = first; i < end; i++) {
    Value *v = bz_value(p, p->stages.v[i].position);
    v->internal = v->kind == VALUE_CORE && !v->kept && v->last_stage > i && v->last_stage < end;
  }
}

static void add_loop(Planner *p, int stage) {
  const Stage *t = &p->stages.v[stage];
  if (ends_with_kernel(p) && try_to_join(p, last_group(p), t)) return;
  *PUSH(p->arena, p->groups) =
      (Group){stage, 1, 1, own_units(p, t), t->loop.size, .segment = rows_per_segment(p, &t->loop)};
}

void bz_group(Planner *p) {
  find_last_stages(p);
  for (int i = 0; i < p->stages.n; i++) {
    Stage *t = &p->stages.v[i];
    if (!t->follows) (bz_is_loop(p, t) ? add_loop : add_core_group)(p, i);
    t->step = p->groups.n - 1;
  }
  for (int i = 0; i < p->groups.n; i++) choose_blocks(p, &p->groups.v[i]);
}
