/* Consecutive loops become one kernel when each reads only nearby parts of what the others write. The test is on
 * addresses, so it sees through views: a softmax is one kernel however its sums are reshaped and broadcast. */
#include "plan/planner.h"

enum {
  LARGEST_UNIT = 16384, /* Elements. A block has at least one unit, and should stay in the second-level cache. */
  BLOCK_ELEMENTS = 4096,
  LONE_BLOCK_ELEMENTS = 16384, /* With one loop, nothing has to stay cached. */
  MOST_LOOPS = 32,
  WIDEST_BLOCK = 1024, /* As many threads as share a block on an accelerator. */
  FEWEST_SEGMENTS = 8, /* Fewer would leave threads idle that the other loops could use. */
};

static int64_t gcd(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* If the loop reduces whole rows into one, a segment at a time, how many. It can then go on from block to block, as the
 * gradient of a layer's gains does beside that of its inputs. */
static int64_t rows_per_segment(const Planner *p, const Loop *loop) {
  bool suits =
      !p->request->accelerator && loop->outer == 1 && loop->inner > 1 && loop->inner <= LARGEST_UNIT && loop->fold == 1;
  return suits && loop->length >= FEWEST_SEGMENTS * loop->segment ? loop->segment : 0;
}

/* The most units that a loop can be divided into, or 0 if it must run alone. */
static int64_t own_units(const Planner *p, const Task *t) {
  const Loop *loop = &t->loop;
  if (!bz_is_loop(p, t)) return 0;
  if (!loop->segment) return loop->size;
  if (rows_per_segment(p, loop)) return loop->length;
  bool whole = loop->segment == loop->length && loop->fold == 1 && loop->size > 0;
  return whole && (loop->inner == 1 || loop->length * loop->inner <= LARGEST_UNIT) ? loop->outer : 0;
}

/* The most units for which the i-th part of the loop reads only the i-th part of the operand's memory. */
static int64_t local_units(const Planner *p, const Task *t, const Use *use) {
  const Value *v = bz_value(p, use->value);
  int64_t part = bz_value(p, v->base)->size, units = 1, low = v->layout.offset, high = low;
  int axis = 0;
  for (; axis < t->shape.n; axis++) {
    int extent = t->shape.v[axis];
    if (extent == 1) continue;
    if (use->strides[axis] * extent != part) break;
    units *= extent;
    part /= extent;
  }
  for (; axis < t->shape.n; axis++) {
    int64_t reach = use->strides[axis] * (t->shape.v[axis] - 1);
    *(reach < 0 ? &low : &high) += reach;
  }
  return low >= 0 && high < part ? units : 1;
}

/* An accelerator runs a unit on one of its many cores, which is slower than another launch if units have to grow. */
static int64_t largest_unit(const Planner *p, const Group *g, const Task *t) {
  if (!p->request->accelerator) return LARGEST_UNIT;
  return MIN(MAX(MAX(g->largest / g->units, t->loop.size / own_units(p, t)), WIDEST_BLOCK), LARGEST_UNIT);
}

static bool try_to_join(const Planner *p, Group *g, const Task *t) {
  int64_t units = own_units(p, t);
  if (!units || !g->units || g->task_count == MOST_LOOPS) return false;
  if (bz_value(p, t->position)->alone || bz_value(p, p->tasks.v[g->first_task].position)->alone) return false;
  units = gcd(units, g->units);
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    const Value *v = bz_value(p, use->value);
    int source = bz_value(p, v->base)->task;
    if (use->kind != TERM_LOAD || source == NOWHERE || source < g->first_task) continue;
    if (v->origin != v->base) return false; /* Where a dynamic_offset slice reads is not known until the plan runs. */
    units = gcd(units, local_units(p, t, use));
  }
  int64_t largest = MAX(g->largest, t->loop.size);
  int64_t segment = rows_per_segment(p, &t->loop);
  if (largest / units > largest_unit(p, g, t) || (g->segment && units != g->units)) return false;
  if (segment && (units != t->loop.length || (g->segment && segment != g->segment))) return false;
  *g = (Group){g->first_task, g->task_count + 1, units, largest, .segment = MAX(segment, g->segment)};
  return true;
}

static int64_t block_elements(const Planner *p, const Group *g) {
  if (p->request->accelerator) return p->request->accelerator->block_elements(g->largest);
  int64_t elements = g->task_count > 1 ? BLOCK_ELEMENTS : LONE_BLOCK_ELEMENTS;
  for (int i = 0; i < g->task_count; i++)
    elements = MAX(elements, bz_transposing_block(&p->tasks.v[g->first_task + i]));
  return elements;
}

void bz_group(Planner *p) {
  for (int i = 0; i < p->tasks.n; i++) {
    Task *t = &p->tasks.v[i];
    if (t->elder_count)
      p->groups.v[p->groups.n - 1].task_count++;
    else if (!p->groups.n || !try_to_join(p, &p->groups.v[p->groups.n - 1], t))
      *PUSH(p->arena, p->groups) = (Group){.first_task = i,
                                           .task_count = 1,
                                           .units = own_units(p, t),
                                           .largest = t->loop.size,
                                           .segment = rows_per_segment(p, &t->loop)};
    t->step = p->groups.n - 1;
  }
  for (Group *g = p->groups.v; g && g < p->groups.v + p->groups.n; g++) {
    if (g->segment && g->task_count == 1) g->units = g->segment = 0; /* Alone, it can divide its columns too. */
    if (!g->units) continue;
    int64_t fitting = block_elements(p, g) / (g->largest / g->units);
    g->block_units = MIN(MAX(fitting, 1), g->segment ? g->segment : g->units);
  }
}
