/* The planner's passes, in the order in which they run, and what they share. All their memory is in arenas.
 *
 * Ops become values. Fusion puts each value in a stage, which is one loop or one core. Consecutive stages are gathered
 * in groups, each group becomes a step, and each value that has to be stored is given a slot. */
#pragma once

#include "plan/device.h"

#include <limits.h>

typedef enum {
  VALUE_LEAF,
  VALUE_POSITION, /* Has a layout but no memory. Each element is its own offset: see TermKind. */
  VALUE_VIEW,
  VALUE_ELEMENT,
  VALUE_REDUCE,
  /* A table for each segment of its AxisRun. The inputs are those of TERM_SCATTER, or for an overlap-add the terms and
   * a position, which says where in its table each goes. */
  VALUE_SCATTER,
  VALUE_SCAN,   /* Along the last axis of a dense input. It is alone in its loop, but can share a kernel. */
  VALUE_JOINED, /* A concatenation. Its inputs are its pieces: elements that have it as their base. */
  VALUE_CORE,   /* A branch, a loop, or a core with several results has no elements, */
  VALUE_PART,   /* and is followed by one of these for each result. */
} ValueKind;

enum { NOWHERE = INT_MAX, INLINED = -1 };
/* Elements. A kernel's block has at least one unit, and should stay in the second-level cache. */
enum { LARGEST_UNIT = 16384 };

/* The attribute of a VALUE_REDUCE, which merges the `count` axes from `first` on. See Loop for the rest. */
typedef struct {
  Combine combine;
  int first, count;
  int fold;
  int64_t segment;
} AxisRun;

/* The attribute of bz_prim_item_at. */
typedef struct {
  int array;     /* A value. */
  int64_t reach; /* The offsets lie from 0 to this, unless it is negative. */
} Lookup;

/* The element ops that only the planner makes. The first gives its input as it is. The others are TERM_INDEX, whose
 * attribute is an IndexCheck, and TERM_GATHER. */
extern const Prim bz_prim_same, bz_prim_checked_index, bz_prim_item_at;

typedef struct {
  Flow flow;
  const Bodies *bodies;
  Ints inputs; /* All the flow's inputs. Fusion leaves only the live ones in its op. */
  bool *live_inputs, *live_outputs;
} FlowValue;

/* An op of the graph, with programs spliced in and identities gone. Inputs are earlier values. */
typedef struct {
  ValueKind kind;
  Op op;
  int64_t size;
  int entry, constant; /* The tape entry, and any program's constant, that the value came from: see Slot. */
  int base;            /* The value whose memory it lies in: itself, unless it is a view or a piece. */
  int origin;          /* The value that its offset counts from: its base, or the latest slice with a dynamic offset. */
  Layout layout;
  const Node *known;     /* Of a program's constant: its value, if the planner can read that. */
  bool kept;             /* The value is a result of the plan, or the base of one. */
  bool unfused;          /* The value must be computed by a step of its own. */
  bool donated, aligned; /* Of a leaf. */
  bool compacts;         /* Of a view: some primitive between it and its base `compacts` (see Prim). */
  Backing backing;       /* Of a leaf. */
  int64_t copied_out;    /* How many bytes of this base are stored as copies, in place of small views. */
  Routine routine;
  int part_count; /* Of a core with several results: how many. */
  FlowValue *flow;

  /* Fusion. A stage's position is the number of its last value. Until bz_fuse_cores, stages run in that order. */
  int weight, streams; /* If it is cheap to recompute: its cost, and how many arrays of its size it reads. */
  /* The latest core or reduction that it depends on through views and element ops, or -1. */
  int source;
  int first_reader, last_reader; /* Positions of the loops that use it as an operand of a term. */
  int first_barrier;             /* Position of the first stage that needs all of it in memory. */
  int stage;                     /* The last stage that computes it, INLINED if each reader does, or NOWHERE. */
  int next_member;               /* The next value that its stage computes, or NOWHERE. */
  bool stored;                   /* Its stage writes it to memory. */
  int last_product;              /* The first stage of the latest step that has it as a first factor, or NOWHERE. */
  int term, term_stage;          /* Its latest term, and the stage whose loop has that term. */

  /* Memory. */
  int last_stage;   /* The last stage that reads or writes the value, or -1. */
  int storage;      /* Its place among the planner's storages, or -1. */
  bool internal;    /* It only passes from a prologue to its core, or from a core to an epilogue. */
  bool overwritten; /* A later value takes over its storage. */
  int slot;         /* Only of a value that is its own origin. */
} Value;

/* An operand of a loop, before its memory is known. */
typedef struct {
  int value;
  TermKind kind;
  int64_t *strides; /* In items, along the loop's shape. */
  int owner;        /* Of TERM_INDEX and TERM_GATHER: the value that the term gives. */
} Use;

/* One loop, or one core. */
typedef struct {
  int position;                                    /* The number of the stage's last value. */
  int first_member, member_count, reduction_count; /* The values that it computes, linked by `next_member`. */
  Ints shape;
  LIST(Term) terms;
  LIST(Use) uses;
  Loop loop;
  int64_t cost; /* About how many instructions an element takes. */
  int prefetch_count;
  bool follows; /* The stage is a further product, or an epilogue, in the same step as the stage before it. */
  int step;     /* The number of its group, and so of its step. */
} Stage;

/* The stages of one step: a kernel's loops, and then any cores, each set of which may be followed by its epilogue. */
typedef struct {
  int first_stage, stage_count, loop_count;
  int64_t units, largest; /* See Kernel; and the size of its largest loop. */
  int64_t block_units, block_bytes, segment;
} Group;

/* Memory that holds one value, or several in turn. */
typedef struct {
  int value; /* The first to live here. */
  bool kept;
  int first_step, last_step;
  int slot;
  int64_t block_offset; /* For BLOCK_SLOT: where the storage lies in a thread's block. */
} Storage;

typedef struct {
  int entry, index, value, copied_from; /* See Result. */
} Wanted;

typedef struct {
  const Request *request;
  const Device *device; /* The one that the plan is shaped for: the GPU, if there is one. */
  Arena *arena;         /* For what does not outlive planning. */
  Plan *plan;
  LIST(Value) values;
  LIST(Wanted) wanted;
  LIST(Stage) stages;
  LIST(Group) groups;
  LIST(Storage) storages;
  int position_slot; /* NO_SLOT until a loop needs it. */
} Planner;

/* ---- The passes ---- */

/* Turns the tape into values, and works out the layout of each view. */
void bz_list_values(Planner *p);
/* Decides which loop computes each value, and which values are stored. */
void bz_fuse(Planner *p);
/* Writes the terms of a stage's loop, and lists its operands. */
void bz_write_terms(Planner *p, int stage);
/* Gives cores their epilogues, joins products of one array, and reorders the stages to suit. */
void bz_fuse_cores(Planner *p);
/* Moves small loops out of the way of large ones that could share a kernel. */
void bz_schedule(Planner *p);
/* If a scan's body is one narrow loop, lets it keep the state in registers. */
void bz_mark_recurrence(Planner *p);
/* Gathers consecutive loops into kernels, and makes some of those the prologues of cores. */
void bz_group(Planner *p);
/* Gives each stored value a slot. */
void bz_place(Planner *p);
/* Chooses the results to allocate late, and the inputs to free early. */
void bz_shorten_lifetimes(Planner *p);
/* Writes a step for each group, and has a device prepare it. */
void bz_write_steps(Planner *p);
/* Records the planning that began at `start`, and describes the plan's steps. */
__attribute__((cold)) void bz_profile_plan(Planner *p, int64_t start);

/* ---- What one pass asks of another ---- */

Plan *bz_plan_new(const Request *request);
Backing bz_backing_of(const Node *leaf);
/* Given the live outputs of a flow, marks the inputs and states that they need as live too. */
void bz_find_live(Arena *arena, FlowValue *f);
/* Tells each value which stage it is in, after the stages have changed places. */
void bz_number_stages(const Planner *p);
/* Whether the value is a core whose routine finishes its result tile by tile. Its step lists epilogues. */
bool bz_finishes_tiles(const Value *v);
/* Whether this use of such a core may be given an epilogue. */
bool bz_takes_epilogue(const Planner *p, const Value *v);
/* Whether the value is a core that converts its first input as it packs it, and so can have a prologue. */
bool bz_takes_prologue(const Planner *p, const Value *v);
/* The value whose memory `value` can take over, or null. */
Value *bz_overwritten_by(const Planner *p, int value);
/* How many of the kernel's loops matter to the cache. One that is far smaller than the largest, such as the check of
 * the indices of whole rows, does not. */
int bz_count_large_loops(const Planner *p, const Group *group);
/* Adds prefetches to a kernel's loops, and chooses the stores that bypass the cache. */
void bz_add_prefetches(Planner *p, const Group *group);
Place bz_place_of(const Planner *p, int value);
/* Writes the call of a branch or a loop, and plans its bodies. */
const FlowCall *bz_write_flow(Planner *p, int value);

static inline Value *bz_value(const Planner *p, int v) { return &p->values.v[v]; }
static inline Value *bz_base(const Planner *p, int v) { return bz_value(p, bz_value(p, v)->base); }
static inline Value *bz_input(const Planner *p, const Value *v, int k) { return bz_value(p, v->op.inputs.v[k]); }
static inline int64_t bz_value_bytes(const Value *v) { return v->size * bz_itemsize(v->op.dtype); }
static inline int bz_first_use(const Value *v) { return MIN(v->first_reader, v->first_barrier); }
static inline bool bz_is_position(const Planner *p, const Value *v) {
  return bz_value(p, v->base)->kind == VALUE_POSITION;
}
static inline bool bz_is_piece(const Planner *p, const Value *v) {
  return v->kind == VALUE_ELEMENT && v != bz_value(p, v->base);
}
static inline bool bz_is_far_smaller(const Stage *t, int64_t size) { return t->loop.size <= size / 16; }
static inline bool bz_touches_memory(const Use *use) { return bz_term_reads(use->kind) || bz_term_writes(use->kind); }
/* -1 for a value that no step touches. */
static inline int bz_last_step(const Planner *p, const Value *v) {
  return v->last_stage < 0 ? -1 : p->stages.v[v->last_stage].step;
}

/* Whether the value is all of its base, in the order in which that lies. */
static inline bool bz_fills_base(const Planner *p, const Value *v) {
  const Value *base = bz_value(p, v->base);
  return v->size == base->size && v->origin == v->base && v->layout.offset == 0 &&
         bz_is_dense(v->op.shape, v->layout.strides) && bz_is_dense(base->op.shape, base->layout.strides);
}

static inline bool bz_is_loop(const Planner *p, const Stage *t) { return bz_value(p, t->position)->kind != VALUE_CORE; }
/* A core's inputs. A loop has none: it lists its operands as uses. */
static inline Ints bz_core_inputs(const Planner *p, const Stage *t) {
  return bz_is_loop(p, t) ? NO_INTS : bz_value(p, t->position)->op.inputs;
}
static inline Stage *bz_first_stage(const Planner *p, const Group *g) { return &p->stages.v[g->first_stage]; }
static inline Stage *bz_stages_end(const Planner *p, const Group *g) { return bz_first_stage(p, g) + g->stage_count; }
static inline bool bz_has_core(const Group *g) { return g->stage_count > g->loop_count; }
