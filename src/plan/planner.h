/* The planner's passes, in the order they run, and what they share. All their memory is in arenas. */
#pragma once

#include "plan/accelerator.h"
#include "plan/backend.h"

#include <limits.h>

typedef enum { VALUE_LEAF, VALUE_VIEW, VALUE_ELEMENT, VALUE_REDUCE, VALUE_ROUTINE, VALUE_PART } ValueKind;

enum { NOWHERE = INT_MAX, INLINED = -1 };

/* The attribute of a VALUE_REDUCE, which merges the `count` axes from `first` on. See Loop for the rest. */
typedef struct {
  Combine combine;
  int first, count;
  int fold;
  int64_t segment;
} AxisRun;

/* A branch or a loop is a routine without a result. A VALUE_PART follows it for each of its own. */
typedef struct {
  Flow flow;
  const Bodies *bodies;
  Ints inputs; /* Its op is left with only the live ones. */
  bool *live_inputs, *live_outputs;
} FlowValue;

/* An op of the graph, with programs spliced in and identities gone. Inputs are earlier values. */
typedef struct {
  ValueKind kind;
  Op op;
  int64_t size;
  int entry, constant; /* Where it came from: see Slot. */
  int base;            /* The value whose memory it lies in: itself, unless it is a view. */
  int origin; /* The value that its offset counts from: its base, or the latest dynamic_offset slice of that. */
  Layout layout;
  bool kept;             /* It outlives the run. */
  bool alone;            /* It must not be fused. */
  bool donated, aligned; /* Of a leaf. */
  bool is_one;           /* In every element. Only a program's constants are known to be. */
  bool compacts;         /* Of a view: it comes by way of a primitive that does. */
  Backing backing;       /* Of a leaf. */
  int64_t copied_out;    /* The bytes of its small views that are stored as copies. */
  Routine routine;
  FlowValue *flow;

  /* Fusion. A task's position is the number of its last value, and tasks run in that order, siblings aside. */
  int weight, streams;           /* If it is light: its cost, and how many arrays of its own size it reads. */
  int first_reader, last_reader; /* Positions of the loops that use it as an operand of a term. */
  int first_barrier;             /* Position of the first task that needs all of it in memory. */
  int task;                      /* The task that computes it, INLINED if each reader does, or NOWHERE. */
  int next_member;
  bool stored;
  int last_product;    /* The latest task so far that multiplies it, and may have siblings. */
  int term, term_task; /* Its term in the loop being written. */

  /* Memory. */
  int last_step, storage;
  bool overwritten;
  int slot; /* Of an origin. */
} Value;

/* An operand of a loop, before its memory is known. */
typedef struct {
  int value;
  TermKind kind;
  int64_t *strides; /* In items, along the loop's shape. */
} Use;

/* One loop, or one routine. */
typedef struct {
  int position;
  int first_member, member_count, reduction_count;
  Ints shape;
  LIST(Term) terms;
  LIST(Use) uses;
  Loop loop;
  int64_t cost; /* About how many instructions an element takes. */
  int prefetch_count;
  int elder_count, sibling; /* How many siblings go before it; and, until they move, the next one, or 0. */
  int step;
} Task;

/* Tasks that run as one step. */
typedef struct {
  int first_task, task_count;
  int64_t units, largest; /* See Kernel; and the size of its largest loop. */
  int64_t block_units, block_bytes, segment;
} Group;

typedef struct {
  int value; /* The first value to live here. */
  bool kept;
  int first_step, last_step;
  int slot;
  int64_t block_offset;
} Storage;

typedef struct {
  int entry, index, value, copied_from; /* See Result. */
} Wanted;

typedef struct {
  const Request *request;
  Arena *arena; /* For what does not outlive planning. */
  Plan *plan;
  LIST(Value) values;
  LIST(Wanted) wanted;
  LIST(Task) tasks;
  LIST(Group) groups;
  LIST(Storage) storages;
  int spare_slot; /* See Offer. */
} Planner;

/* Turns the tape into values, and works out the layout of each view. */
void bz_list_values(Planner *p);
Backing bz_backing_of(const Node *leaf);
/* Decides which loop computes each value, and which values are stored. */
void bz_fuse(Planner *p);
/* Tells each value which task it is in, after the tasks have changed places. */
void bz_number_tasks(const Planner *p);
/* Makes products of the same few rows consecutive. */
void bz_gather_siblings(Planner *p);
/* From the outputs that are marked as live already, to the inputs and states that they need. */
void bz_find_live(Arena *arena, FlowValue *f);
/* Writes the terms of a task's loop, and lists its operands. */
void bz_write_terms(Planner *p, int task);
/* If a scan's body is one narrow loop, lets it keep the state in registers. */
void bz_mark_recurrence(Planner *p);
/* Gathers consecutive loops into kernels, and siblings into steps. */
void bz_group(Planner *p);
/* The value whose memory this one can take over. Null if there is none. */
Value *bz_overwritten_by(const Planner *p, int value);
/* Gives each stored value a slot. */
void bz_place(Planner *p);
/* Chooses the results to allocate late, and the inputs to free early. */
void bz_choose_handovers(Planner *p);
/* Adds prefetches to a kernel's loops, and chooses the stores that bypass the cache. */
void bz_add_prefetches(Planner *p, const Group *group);

/* Lays out a task's loop, all but where its operands are, and compiles it. */
void bz_finish_loop(Planner *p, const Group *group, Task *task);

/* Fills in where a loop's operands are. */
void bz_locate_operands(const Planner *p, const Group *group, const Task *task, Operand *operands);

/* With an accelerator. Offering gives false, and leaves the group's tasks as they were, if it will not take the step.
 */
void bz_add_spare_slot(Planner *p);
bool bz_offer_kernel(Planner *p, const Group *group, Step *step);
bool bz_offer(Planner *p, Step *step);
void bz_finish_offers(Planner *p);

/* Whether one call of its code can run the whole loop. */
static inline bool bz_runs_in_one_go(const Group *g, const Loop *loop) {
  return g->units > 0 && g->block_units == g->units && loop->rank <= 2 && !loop->staged_count && loop->inner <= 1;
}

/* Whether the last axes, with `count` indices between them, have a single stride of 0 or 1. */
bool bz_is_one_row(Ints shape, const int64_t *strides, int64_t count);

/* If the loop reads a large array across its rows, how many elements use whole cache lines of it. Otherwise 0. */
int64_t bz_transposing_block(const Task *t);

Place bz_place_of(const Planner *p, int value);
/* Plans the bodies too. */
const FlowCall *bz_write_flow(Planner *p, int value);

/* Records the planning that began at `start`, and describes the plan's steps. */
__attribute__((cold)) void bz_profile_plan(Planner *p, int64_t start);

Plan *bz_plan_new(const Request *request);

static inline Value *bz_value(const Planner *p, int v) { return &p->values.v[v]; }
static inline Value *bz_input(const Planner *p, const Value *v, int k) { return bz_value(p, v->op.inputs.v[k]); }
static inline bool bz_is_loop(const Planner *p, const Task *t) {
  return bz_value(p, t->position)->kind != VALUE_ROUTINE;
}
static inline int64_t bz_value_bytes(const Value *v) { return v->size * bz_itemsize(v->op.dtype); }
