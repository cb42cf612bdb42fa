/* A plan is a graph made ready to run: a list of steps over numbered slots of memory. It holds no array. */
#pragma once

#include "base/stop.h"
#include "graph/flow.h"
#include "graph/routine.h"
#include "kernel/loop.h"

/* ---- Memory ---- */

typedef enum {
  SLOT_INPUT,     /* A leaf of the tape, a constant of a program that the tape calls, or an input of a body. */
  SLOT_RESULT,    /* A buffer of its own, which outlives the run. */
  SLOT_TEMPORARY, /* A part of the run's one arena. */
  SLOT_SLICE,     /* An earlier slot, from where a slice on the tape starts. */
} SlotKind;

typedef struct {
  SlotKind kind;
  int entry;              /* Inputs and slices: the place on the tape, or among a body's inputs. */
  int constant;           /* Inputs: the program's op, or -1. */
  int64_t bytes, offset;  /* Results and temporaries: the size; and where a temporary lies in the arena. */
  int parent;             /* Slices: the slot that is sliced, */
  const int64_t *strides; /* and its strides in bytes. */
  bool in_slab;           /* A result that may share huge pages with others. */
  bool donated;           /* An input that the run may overwrite. */
  bool aligned;           /* For an accelerator: it starts at a multiple of SLOT_ALIGNMENT in every run. */
  bool late;              /* A handover binds it. */
} Slot;

/* Before a step, a donated input is freed, or a late slot is bound. */
typedef struct {
  int step, slot;
} Handover;

/* An array in a slot. */
typedef struct {
  int slot;
  Dtype dtype;
  int64_t offset; /* In bytes. */
  Ints shape;
  const int64_t *strides;
} Place;

static inline Tensor bz_tensor(char *const *slots, const Place *place) {
  return (Tensor){slots[place->slot] + place->offset, place->dtype, place->shape, place->strides};
}

/* ---- Kernels ---- */

/* The slot of a value that never leaves its kernel. Each thread keeps one block of it, in memory that stays cached. */
enum { BLOCK_SLOT = -1, NO_SLOT = -2 };

typedef struct {
  int slot, itemsize;
  int64_t offset;         /* In bytes, from the slot or from the start of the thread's block memory. */
  int64_t unit_bytes;     /* BLOCK_SLOT: the value's size per unit. */
  const int64_t *strides; /* In bytes, along the loop's extents. The last is the item's size, or 0. */
  /* A loop cannot read every layout. It sees such an operand as dense, and is given a copy of each piece. */
  const int64_t *staged_strides; /* In items, along the loop's `shape`. */
  bool written, reduced;
  uint64_t identity;
} Operand;

/* Runs its code over each index of `extents`, in row-major order. Whatever it stores is dense.
 *
 * An accelerator is shown the terms in place of code, and no extents: strides are along `shape`, and nothing is staged.
 */
typedef struct {
  Object *code;
  Terms terms;
  Ints shape;
  int rank;
  const int64_t *extents; /* `shape`, with axes merged wherever the operands allow. */
  int64_t size;
  Operand *operands;
  int operand_count, staged_count;
  /* A loop that reduces sees itself as (outer, length, inner), and merges `segment` indices of the middle axis at a
   * time. Its results are laid out as (segments, outer, inner). Other loops have a segment of 0. */
  int64_t outer, length, inner, segment;
  int fold;                /* If above 1, that many of the array's rows make one of these, and the last may be short. */
  int64_t staged_elements; /* How many of each staged operand are copied at a time. */
} Loop;

/* Loops that divide into the same number of units, such as rows, where each unit reads only its own share of what
 * earlier loops wrote. So all the loops run over one block of units before any runs over the next. */
typedef struct {
  Loop *loops;
  int loop_count;
  int64_t units; /* 0 for a lone loop whose reduction is long or empty. */
  int64_t block_units, block_bytes;
  int64_t segment; /* If not 0, units are rows, and some loops reduce that many at a time, so one thread takes those. */
  bool in_one_go;  /* It is one block, in which each loop is one rectangle, with nothing to stage or to clear first. */
  int64_t work;    /* About how many instructions a processor with one lane would run. */
} Kernel;

/* ---- Plans ---- */

enum { MOST_SIBLINGS = 4, MOST_SIBLING_ROWS = 8 };

typedef struct Core {
  Routine routine;
  Bytes attr;
  Place *inputs, *outputs; /* Outputs are dense. One may be the first input, if the primitive `updates`. */
  int input_count, output_count;
  const Prim *prim;
  /* Of a projection, or a matmul of half types: another to make too, with the same first input and attribute. */
  const struct Core *sibling;
} Core;

typedef struct Plan Plan;

/* A branch or a loop. Only the inputs and outputs that its bodies have slots for are filled in. */
typedef struct {
  Flow flow; /* With the length of any scan. */
  const Plan *bodies[2];
  const Place *inputs, *outputs;
} FlowCall;

typedef struct {
  const Kernel *kernel; /* One of these three. */
  const Core *core;
  const FlowCall *flow;
  Object *offload;     /* What the plan's accelerator made of it. If this is null, the CPU runs it. */
  Ints reads, writes;  /* With an accelerator: the slots that it uses, where a slice stands for its source. */
  int entry;           /* The place on the tape that a failure belongs to. */
  bool dynamic_offset; /* The call's attribute is that entry's, in each run. */
  /* Of a kernel or a flow, while the profiler is on. */
  const struct Description *description;
} Step;

typedef struct {
  int entry, index; /* The place on the tape, and which result of a tuple, or -1. */
  Place place;
  int copied_from; /* If it is a copy in place of a small view of a leaf, that leaf's entry. Otherwise -1. */
} Result;

typedef struct Backend Backend;
typedef struct Accelerator Accelerator;

struct Plan {
  Object object;
  Arena arena;
  const Backend *backend;
  const Accelerator *accelerator; /* Null unless it runs some step. */
  LIST(Step) steps;
  LIST(Slot) slots;
  LIST(Result) results;
  LIST(Handover) handovers;
  LIST(Object *) held; /* Its code, and the plans of its bodies. */
  size_t body_bytes;
  const int *input_slots; /* Of a body: for each input, or NO_SLOT. */
  bool recurs;            /* It is a recurrence (see Term), so each state goes back where it came from. */
  int64_t temporary_bytes;
  size_t slab_bytes;
  int harmless_steps; /* How many run before any overwrites or frees an input, or has an effect. */
};

static inline size_t bz_plan_bytes(const Plan *plan) { return plan->arena.bytes + plan->body_bytes; }

/* What an eval wants of each entry of its tape. */
typedef enum {
  ROLE_PASSING, /* Nothing: it is computed only as far as others need it. */
  ROLE_STORED,  /* Its value, in memory. */
  ROLE_LENT,    /* The same, of a slice for the host to write to. If the host can see its base, it stays a view. */
  ROLE_DONATED, /* Nothing, and nobody will read this leaf again, so its buffer may be overwritten. */
} Role;

static inline bool bz_is_stored(Role role) { return role == ROLE_STORED || role == ROLE_LENT; }

/* What decides whether a stored view of a leaf gets memory of its own, as a set of flags. */
typedef enum {
  BACKING_LARGER = 1,      /* The leaf's buffer has more than the leaf's elements, */
  BACKING_MUCH_LARGER = 2, /* or several times as much. */
  BACKING_SHARED = 4,      /* Views of it stay views, however small. */
} Backing;

/* A body, in place of a tape. Each live output becomes a dense result with a slot of its own, or that of its own state.
 */
typedef struct {
  const Program *program;
  Flow flow;
  const int64_t *const *strides; /* For each input. Null means dense. */
  const bool *live;
  bool in_place; /* It may overwrite its state. */
} BodyRequest;

typedef struct {
  const Tape *tape;
  const Role *roles;
  const Backend *backend;
  const bool *dynamic_offset; /* Filled in by bz_plan_for: the entries whose starts are arguments of the plan. */
  const BodyRequest *body;
  const Accelerator *accelerator; /* If not null, it gets every step that it can run. */
  const Backing *backings;        /* Filled in by bz_plan_for: that of each leaf. */
} Request;

/* A reference to a plan, from the cache if it has one. Null when memory runs out. */
Plan *bz_plan_for(Request request, Arena *scratch);

/* The memory of one run, with an item for each slot. */
typedef struct {
  char **data;
  Buffer **buffers;
  Buffer *temporaries, *slab;
  GpuAddress *addresses; /* With an accelerator: of the slots that it uses, */
  uint8_t *sides;        /* and which sides have each slot's contents. */
  Error **errors;        /* See bz_run_steps. */
  bool any_failed;
  bool stopped; /* It ended early, on request, with its inputs untouched. */
} Run;

/* Takes the memory of all but the late slots, or none, and then gives an error. */
Error *bz_run_begin(Run *run, const Plan *plan, const Tape *tape, Arena *scratch);
/* A routine's failure goes in `errors`, which has an item for each entry, and the run goes on. A kernel or a set of
 * siblings serves many entries, so its failure ends the run and is returned. */
Error *bz_run_steps(Run *run, const Plan *plan, const Tape *tape, Error **errors, Stop stop);
void bz_run_end(Run *run, const Plan *plan);
