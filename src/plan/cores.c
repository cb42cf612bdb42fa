/* Fusion around matmuls and convolutions.
 *
 * A loop that reads a core's result element by element becomes its epilogue, and runs on each tile while that is still
 * in cache. Products of one array, such as a layer's queries, keys and values, become one core (horizontal fusion), so
 * that the array is packed once and the threads are started once. One epilogue may read several of those products. */
#include "base/key.h"
#include "graph/convolution.h"
#include "plan/planner.h"

#include <stdlib.h>

enum {
  FEW_ROWS = 16, /* An epilogue's rows may be short, if there are no more than this. */
  /* A product that moves up past other work stays alive for longer. At any time such products have at most so many
   * elements, or so many times those of the array that they multiply. */
  SMALL_HOISTED = 1 << 16,
  HOISTED_PER_INPUT = 2,
};

/* Which step a stage will join, and when that step will run. Stages keep their numbers from before any has moved. */
typedef struct {
  int leader;      /* The first core of its step, or the stage itself. */
  int epilogue;    /* Of a core: the stage that is its epilogue, or 0. */
  int64_t hoisted; /* The elements of all the products so far, this stage included, that have moved past other work. */
  /* Of a leader: */
  int time;     /* The stage in whose place the step runs. */
  int products; /* How many cores the step has, or 0 if it cannot have an epilogue. */
  int needed;   /* The position of the first stage that uses one of those cores' results. */
} Destination;

typedef struct {
  Planner *p;
  Destination *to;
} Fuser;

/* ---- What each core can do ---- */

static int64_t columns_of(const Value *v) { return v->op.shape.v[v->op.shape.n - 1]; }
static bool is_product(const Value *v) { return v->routine == ROUTINE_MATMUL || v->routine == ROUTINE_GENERAL_MATMUL; }

static bool converts_first_input(const Planner *p, const Value *product) {
  return product->routine == ROUTINE_GENERAL_MATMUL || bz_itemsize(bz_input(p, product, 0)->op.dtype) == 2;
}

static bool has_one_matrix(const Planner *p, const Value *product) {
  Ints shape = bz_input(p, product, 1)->op.shape;
  return bz_product(bz_sublist(shape, 0, shape.n - 2)) == 1;
}

bool bz_finishes_tiles(const Value *v) {
  return v->kind == VALUE_CORE && !v->flow && (is_product(v) || v->routine == ROUTINE_CONVOLVE);
}

bool bz_takes_epilogue(const Planner *p, const Value *v) {
  if (!bz_finishes_tiles(v) || v->unfused || !p->device->fuses_cores) return false;
  if (v->routine == ROUTINE_CONVOLVE) return !ATTR(Convolution, &v->op).finds_weights;
  if (v->routine == ROUTINE_GENERAL_MATMUL) return !ATTR(GeneralMatmul, &v->op).gathered;
  /* A scan sets up a product with a vector once for all its steps, which saves more than an epilogue would. */
  return !p->request->body || converts_first_input(p, v) || (columns_of(v) > 1 && v->size > columns_of(v));
}

bool bz_takes_prologue(const Planner *p, const Value *v) {
  return bz_takes_epilogue(p, v) && is_product(v) && converts_first_input(p, v) && has_one_matrix(p, v);
}

/* ---- Choosing ---- */

static const Value *value_at(const Fuser *f, int stage) { return bz_value(f->p, f->p->stages.v[stage].position); }
static Destination *step_of(const Fuser *f, int stage) { return &f->to[f->to[stage].leader]; }

/* When the step runs that computes the value. -1 for a leaf. */
static int time_of(const Fuser *f, int value) {
  int stage = bz_base(f->p, value)->stage;
  return stage == NOWHERE ? -1 : step_of(f, stage)->time;
}

static bool is_next_to(const Fuser *f, int stage, int leader) { return f->to[stage - 1].leader == leader; }

static bool can_join_product(const Fuser *f, int stage, int leader) {
  const Value *v = value_at(f, stage), *first = value_at(f, leader);
  if (f->to[leader].products == MOST_PRODUCTS || v->op.prim != first->op.prim ||
      !bz_bytes_equal(v->op.attr, first->op.attr))
    return false;
  for (int k = 1; k < v->op.inputs.n; k++)
    if (time_of(f, v->op.inputs.v[k]) >= f->to[leader].time) return false;
  int64_t alive = f->to[stage].hoisted - f->to[f->to[leader].time].hoisted + v->size;
  return is_next_to(f, stage, leader) || alive <= MAX(SMALL_HOISTED, HOISTED_PER_INPUT * bz_input(f->p, v, 0)->size);
}

static void place_core(const Fuser *f, int stage) {
  const Value *v = value_at(f, stage);
  if (is_product(v) && has_one_matrix(f->p, v)) {
    int *latest = &bz_input(f->p, v, 0)->last_product;
    if (*latest == NOWHERE || !can_join_product(f, stage, *latest)) *latest = stage;
    f->to[stage].leader = *latest;
    if (*latest != stage && !is_next_to(f, stage, *latest)) f->to[stage].hoisted += v->size;
  }
  step_of(f, stage)->products++;
  step_of(f, stage)->needed = MIN(step_of(f, stage)->needed, bz_first_use(v));
}

/* The core that the loop might be the epilogue of, or -1: the latest that it reads. The loop must come straight after
 * that core's step, but for smaller loops, such as those that prepare a scale for each channel. */
static int candidate_core(const Fuser *f, int stage) {
  const Stage *t = &f->p->stages.v[stage];
  int core = -1;
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    const Value *base = bz_base(f->p, use->value);
    if (bz_is_piece(f->p, bz_value(f->p, use->value))) return -1; /* Pieces keep their order: see Value.stage. */
    if (base->kind == VALUE_CORE && step_of(f, base->stage)->products) core = MAX(core, base->stage);
  }
  for (int i = stage - 1; core >= 0 && f->to[i].leader != f->to[core].leader; i--)
    if (!bz_is_loop(f->p, &f->p->stages.v[i]) || f->p->stages.v[i].loop.size >= t->loop.size) return -1;
  return core;
}

/* Whether each tile of a result with this many columns is a rectangle of every operand, which the code can read in
 * place. */
static bool suits_tiles(const Stage *t, int64_t columns) {
  int64_t covered = 1;
  for (int axis = t->shape.n - 1; axis >= 0 && covered < columns; axis--) covered *= t->shape.v[axis];
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++)
    if (!bz_is_one_row(t->shape, use->strides, 1, MAX(columns, 2))) return false;
  return covered % columns == 0 && (columns >= SHORT_ROW || t->loop.size <= FEW_ROWS * columns);
}

/* Whether `use` reads a core's result that has no epilogue yet, whole and in order. */
static bool reads_in_order(const Fuser *f, const Stage *t, const Use *use, int64_t columns) {
  const Value *v = bz_value(f->p, use->value), *base = bz_base(f->p, use->value);
  return use->kind == TERM_LOAD && base->kind == VALUE_CORE && !f->to[base->stage].epilogue &&
         columns_of(base) == columns && v->size == t->loop.size && bz_fills_base(f->p, v) &&
         bz_is_dense(t->shape, use->strides);
}

static void place_loop(const Fuser *f, int stage) {
  const Stage *t = &f->p->stages.v[stage];
  int core = t->reduction_count || value_at(f, stage)->unfused ? -1 : candidate_core(f, stage);
  if (core < 0) return;
  Destination *step = step_of(f, core);
  int64_t columns = columns_of(value_at(f, core));
  bool waits = false; /* The loop also reads something that is computed after the core. */
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    int time = bz_term_reads(use->kind) ? time_of(f, use->value) : -1;
    if (time == step->time && !reads_in_order(f, t, use, columns)) return;
    waits |= time > step->time;
  }
  if (!suits_tiles(t, columns) || (waits && step->needed < t->position)) return;
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++)
    if (use->kind == TERM_LOAD && time_of(f, use->value) == step->time)
      f->to[bz_base(f->p, use->value)->stage].epilogue = stage;
  if (waits) step->time = stage;
  f->to[stage].leader = f->to[core].leader;
}

/* ---- Reordering ---- */

/* Within a step, the products that an epilogue reads come just before it. */
typedef struct {
  int time, part, stage;
} SortKey;

static int compare_keys(const void *a, const void *b) {
  const SortKey *x = a, *y = b;
  return x->time != y->time ? x->time - y->time : x->part != y->part ? x->part - y->part : x->stage - y->stage;
}

static void reorder(const Fuser *f) {
  Planner *p = f->p;
  SortKey *keys = ARENA_NEW(p->arena, SortKey, p->stages.n);
  bool sorted = true;
  for (int i = 0; i < p->stages.n; i++) {
    keys[i] = (SortKey){step_of(f, i)->time, f->to[i].epilogue ? f->to[i].epilogue : i, i};
    sorted &= i == 0 || compare_keys(&keys[i - 1], &keys[i]) < 0;
  }
  if (!sorted) {
    qsort(keys, (size_t)p->stages.n, sizeof *keys, compare_keys);
    const Stage *old = bz_arena_copy(p->arena, p->stages.v, (size_t)p->stages.n * sizeof(Stage));
    for (int i = 0; i < p->stages.n; i++) p->stages.v[i] = old[keys[i].stage];
    bz_number_stages(p);
  }
  for (int i = 1; i < p->stages.n; i++) p->stages.v[i].follows = keys[i].time == keys[i - 1].time;
}

void bz_fuse_cores(Planner *p) {
  Fuser f = {p, ARENA_NEW(p->arena, Destination, p->stages.n)};
  bool any = false;
  for (int i = 0; i < p->stages.n; i++) {
    f.to[i] = (Destination){.leader = i, .time = i, .needed = NOWHERE, .hoisted = i ? f.to[i - 1].hoisted : 0};
    bool is_tiled = bz_takes_epilogue(p, value_at(&f, i));
    if (is_tiled) place_core(&f, i);
    if (any && bz_is_loop(p, &p->stages.v[i])) place_loop(&f, i);
    any |= is_tiled;
  }
  if (any) reorder(&f);
}
