/* A plan is a graph made ready to run: a list of steps over numbered slots of memory. It holds no array. */
#pragma once

#include "base/settings.h"
#include "graph/flow.h"
#include "graph/routine.h"
#include "kernel/loop.h"

/* ---- Memory ---- */

typedef enum {
  SLOT_INPUT,     /* A leaf of the tape, a constant of a program that the tape calls, or an input of a body. */
  SLOT_RESULT,    /* A buffer of its own, which outlives the run. */
  SLOT_TEMPORARY, /* A part of the run's one arena. */
  SLOT_SLICE,     /* A slice of an earlier slot, at a dynamic offset that each run reads from the tape. */
  SLOT_POSITIONS, /* No memory, at address 0: see TermKind. */
} SlotKind;

typedef struct {
  SlotKind kind;
  int entry;              /* Inputs and slices: the place on the tape, or among a body's inputs. */
  int constant;           /* Inputs: the op of the called program that is this constant, or -1. */
  int64_t bytes, offset;  /* Results and temporaries: the size; and where a temporary lies in the arena. */
  int parent;             /* Slices: the slot that is sliced, */
  const int64_t *strides; /* and its strides in bytes. */
  bool in_slab;           /* A result that may share huge pages with others. */
  bool donated;           /* An input that the run may overwrite. */
  bool aligned;           /* On a GPU: it starts at a multiple of SLOT_ALIGNMENT in every run. */
  bool late;              /* The slot is bound by a MemoryEvent, and not when the run begins. */
} Slot;

/* What stands for a slot when a value never leaves its step, or is not used at all. */
enum {
  BLOCK_SLOT = -1, /* The value passes between a kernel's loops. Each thread keeps one block of it in cache. */
  CORE_SLOT = -2,  /* The value passes from a prologue to its core, or from the core to an epilogue. */
  NO_SLOT = -3,
};

/* Just before a step, a donated input is freed, or a late slot is bound. */
typedef struct {
  int step, slot;
} MemoryEvent;

/* An array in a slot. */
typedef struct {
  int slot;
  Dtype dtype;
  int64_t offset; /* In bytes. */
  Ints shape;
  const int64_t *strides;
} Place;

/* The data is null for CORE_SLOT. */
Tensor bz_tensor(char *const *slots, const Place *place);

/* ---- Loops ---- */

/* An array that a loop reads or writes. */
typedef struct {
  int slot, itemsize;
  Dtype dtype;
  int64_t offset;     /* In bytes, from the slot or from the start of the thread's block memory. */
  int64_t unit_bytes; /* BLOCK_SLOT, and a prologue's result: the value's size per unit. */
  int64_t *strides;   /* In bytes, along the loop's `shape`. The CPU rewrites them to follow its `extents`. */
  int core_output;    /* In an epilogue, for CORE_SLOT: which of the core's outputs this is. */
  TermKind kind;      /* Of the term that uses it, as the planner wrote that. */
  bool written, reduced;
  /* Filled in by the CPU. */
  uint64_t identity; /* What a reduction starts from. */
  /* Null, or how to copy between the operand and the dense tiles that the code uses in its place. In a loop that only
   * copies, a written operand has one, which copies from operand `source`. */
  const struct Copy *copy;
  int source;
  bool stays_transposed; /* In an interchanged loop: the operand is in the block, and is kept there as a tile. */
  int64_t period;        /* Of a packed operand: it repeats after this many of the loop's elements. */
  Object *fold;          /* Of a reduction in an interchanged loop: code that combines one tile into another. */
} Operand;

/* Evaluates its terms at each index of `shape`. */
typedef struct {
  Terms terms; /* The loop's body. Valid only until a device has prepared the step. */
  Ints shape;
  int64_t size;
  Operand *operands;
  int operand_count;
  /* A loop that reduces sees itself as (outer, length, inner), and merges `segment` indices of the middle axis at a
   * time. Its results are laid out as (segments, outer, inner). Other loops have a segment of 0. */
  int64_t outer, length, inner, segment;
  /* If not 0, the loop scatters each segment into a table of this many items, in place of reducing it. */
  int64_t table_size;
  const Along *scan; /* Null unless the loop has a TERM_SCAN. */
  int fold;          /* If above 1, the loop takes that many rows of the array as one row. The last may be short. */
  /* If the loop reads a large transposed array: how many elements a block needs to use whole cache lines. Otherwise
   * 0. */
  int64_t transposing_block;
  bool may_be_narrow; /* The loop is in a flow's body, so may get code for its exact width: see TERM_NARROW. */
  bool recurs;        /* The loop is a recurrence (see Term), whose terms already say which loads are broadcasts. */

  /* Filled in by the CPU. */
  Object *code; /* Null if the loop only copies, or scans. */
  int64_t workspace_bytes;
  int interchanged;  /* If not 0, the loop has rows of this many elements, and its code runs down them. */
  bool carries_sums; /* See TERM_ACCUMULATE_ROWS. */
  int rank;
  const int64_t *extents; /* `shape`, with axes merged wherever the operands allow. */
  int packed_count;
  int64_t packed_elements; /* How many of each packed operand are copied at a time. */
} Loop;

/* Whether each call of the loop's code reduces a whole row, or a whole segment of one. */
static inline bool bz_reduces_rows(const Loop *loop) { return loop->segment && loop->inner == 1 && !loop->table_size; }
static inline bool bz_has_segments(const Loop *loop) { return loop->segment < loop->length; }
static inline bool bz_reduces_whole_rows(const Loop *loop) { return bz_reduces_rows(loop) && !bz_has_segments(loop); }

/* Loops that divide into the same number of units, such as rows, where each unit reads only its own share of what
 * earlier loops wrote. So all the loops run over one block of units before any runs over the next. */
typedef struct {
  Loop *loops;
  int loop_count;
  int64_t units;                    /* 0 for a lone loop whose reduction is long or empty. */
  int64_t block_units, block_bytes; /* The units in a block, and a thread's memory for its BLOCK_SLOT values. */
  /* If not 0, units are rows and some loop reduces this many at a time, so one thread must run each such segment. */
  int64_t segment;
  int64_t work;   /* About how many instructions a processor with one lane would run. */
  Isa isa;        /* On the CPU: the instruction set that it was prepared for. */
  bool in_one_go; /* On the CPU: the kernel is one block, and each loop is a single call of its code. */
} Kernel;

/* Whether the last `count` or more elements of an operand can be read as one row: either all `adjacent` apart, or all
 * the same element. */
static inline bool bz_is_one_row(Ints shape, const int64_t *strides, int64_t adjacent, int64_t count) {
  int64_t covered = 1, step = -1;
  for (int axis = shape.n - 1; axis >= 0 && covered < count; axis--) {
    if (shape.v[axis] == 1) continue;
    if (covered == 1) step = strides[axis];
    if ((step != 0 && step != adjacent) || strides[axis] != step * covered) return false;
    covered *= shape.v[axis];
  }
  return true;
}

/* Rows below this length waste much of each vector. */
enum { SHORT_ROW = 16 };
/* A loop with more elements than this takes a transposed array a block at a time: see Loop. */
enum { TRANSPOSED_ELEMENTS = 16384 };

/* ---- Steps ---- */

/* One test of indices against their range. Its record is a uint64, which is 0 until an index fails, and then holds
 * that index. Index 0 is never out of range. */
typedef struct {
  const char *op;
  int entry; /* On the tape: the array that gets the error. */
  Dtype dtype;
  int axis; /* Or BATCH_AXES, if the indices choose among a batch of matrices. */
  int block;
  int64_t extent;
} IndexCheck;

enum { BATCH_AXES = -1 };

enum { MOST_PRODUCTS = 4 };

/* One use of a hand-written routine. A matmul may make up to MOST_PRODUCTS products of its first input: each has an
 * output, and the arrays of their second factors follow one another among the inputs. */
typedef struct {
  Routine routine;
  Bytes attr;
  Place *inputs, *outputs; /* Outputs are dense. One may be the first input, if the primitive `updates`. */
  int input_count, output_count;
  const Prim *prim;
  Object *payload;  /* Of a host call: the payload of its tape entry, filled in for each run. */
  unsigned unsaved; /* A bit for each output that only an epilogue reads, and the core need not store. */
} Core;

/* A loop that is run on each finished tile of `count` outputs of a core, which have one shape. */
typedef struct {
  int first, count;
  Loop *loop;   /* Null for a single output that has no epilogue. */
  int64_t work; /* See Kernel. */
} Epilogue;

typedef struct Plan Plan;

/* A branch or a loop. Only the inputs and outputs that its bodies have slots for are filled in. */
typedef struct {
  Flow flow; /* Its `length` is filled in, for a scan. */
  const Plan *bodies[2];
  const Place *inputs, *outputs;
} FlowCall;

typedef struct Device Device;

/* Loops, then an optional core, then the core's epilogues; or else a branch or a loop. */
typedef struct {
  Kernel *kernel; /* Before a core, this is its prologue: it computes the core's first input, some rows at a time. */
  const Core *core;
  const Epilogue *epilogues; /* If the core is run tile by tile. In order, they cover all its outputs. */
  int epilogue_count;
  const FlowCall *flow;
  const Device *device;         /* The device that runs the step, or a flow's bodies. */
  Object *prepared;             /* What the device made when it prepared the step, if anything. */
  Ints reads, writes;           /* With a GPU: the slots that the step uses. A slice counts as its parent. */
  int entry;                    /* The tape entry that the step comes from. */
  int first_check, check_count; /* Its range of the plan's checks. */
  bool dynamic_offset;          /* Each run takes the core's attribute from the tape entry. */
  bool reads_tape;              /* Each run takes something of the core's from the tape entry: see bz_core_on_tape. */
  bool fails_alone;             /* The step computes only its own entry, so a run can go on if it fails. */
  const struct Description *description; /* Null unless the profiler is on and `reads_tape` is false. */
} Step;

typedef struct {
  int entry, index; /* The place on the tape, and which result of a tuple, or -1. */
  Place place;
  int copied_from; /* If the result is a copy of a small view of a leaf: that leaf's entry. Otherwise -1. */
} Result;

struct Plan {
  Object object;
  Arena arena;
  const Device *cpu, *gpu; /* The GPU is null unless it runs some step. */
  LIST(Step) steps;
  LIST(Slot) slots;
  LIST(Result) results;
  LIST(MemoryEvent) memory_events;
  LIST(IndexCheck) checks;
  int fault_slot;          /* If there are checks: the temporary that holds the CPU's record of each. */
  LIST(Object *) held;     /* References to the steps' code, and to the plans of flows' bodies. */
  size_t body_bytes;       /* The memory that the plans of those bodies take. */
  const int *input_slots;  /* In the plan of a body: the slot of each input, or NO_SLOT. */
  bool recurs;             /* The plan is a recurrence (see Term), which updates each state in place. */
  int64_t temporary_bytes; /* The size of the run's arena. */
  size_t slab_bytes;       /* The total size of the results that are `in_slab`. */
  /* How many steps run before one overwrites or frees an input, or has an effect. A run can be interrupted until
   * then. */
  int harmless_steps;
};

static inline size_t bz_plan_bytes(const Plan *plan) { return plan->arena.bytes + plan->body_bytes; }

/* What an eval wants of each entry of its tape. */
typedef enum {
  ROLE_PASSING, /* Nothing: it is computed only as far as others need it. */
  ROLE_STORED,  /* Its value, in memory. */
  ROLE_LENT,    /* Its value, for the host to write to. A slice stays a view if the host can see its base. */
  ROLE_DONATED, /* Nothing, and nobody will read this leaf again, so its buffer may be overwritten. */
} Role;

static inline bool bz_is_stored(Role role) { return role == ROLE_STORED || role == ROLE_LENT; }

/* What decides whether a stored view of a leaf gets memory of its own, as a set of flags. */
typedef enum {
  BACKING_LARGER = 1,      /* The leaf's buffer has more than the leaf's elements, */
  BACKING_MUCH_LARGER = 2, /* or several times as much. */
  BACKING_SHARED = 4,      /* Views of it stay views, however small. */
} Backing;

/* Asks for the plan of a flow's body. Each live output becomes a dense result, in a slot of its own or in the slot of
 * the state that it replaces. */
typedef struct {
  const Program *program;
  Flow flow;
  const int64_t *const *strides; /* For each input. Null means dense. */
  const bool *live;              /* For each output: whether anything reads it. */
  bool in_place;                 /* The body may overwrite its states. */
} BodyRequest;

typedef struct {
  const Tape *tape;
  const Role *roles;          /* For each entry of the tape. */
  const Device *cpu, *gpu;    /* The GPU, unless it is null, gets every step that it can run. */
  const bool *dynamic_offset; /* Filled in by bz_plan_for: the entries whose starts are arguments of the plan. */
  const BodyRequest *body;    /* Null, or what to plan in place of a tape. */
  const Backing *backings;    /* Filled in by bz_plan_for, for each leaf. */
} Request;

/* A reference to a plan, from the cache if it has one. Null when memory runs out. */
Plan *bz_plan_for(Request request, Arena *scratch);
