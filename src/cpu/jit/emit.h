/* Turns IR into machine code. The loop structure and register allocation are shared; a Target supplies instructions. */
#pragma once

#include "cpu/jit/lanes.h"

enum { MOST_PINNED = 8 };

/* The image being written: constants first, then code. */
typedef struct {
  Arena *arena;
  uint8_t *bytes;
  int size, capacity;
  const Ir *ir;
  bool *advances;                        /* For each operand: whether its address changes with the row. */
  int pinned[MOST_PINNED], pinned_count; /* For the target: the operands whose addresses stay in registers. */
  int vector_bytes;
  int lanes; /* In every vector of this loop: half as many if any value has 64-bit lanes. */
} Assembler;

/* The offset in the workspace of one vector of scratch memory, for the target's own use. */
enum { TARGET_SCRATCH = 0 };

void bz_put_bytes(Assembler *a, const void *bytes, int count);

/* Where a vector is: a register's number, or an offset in bytes. */
typedef struct {
  enum { IN_REGISTER, IN_WORKSPACE, IN_IMAGE } kind;
  int at;
} Loc;

static inline Loc bz_register(int number) { return (Loc){IN_REGISTER, number}; }

/* Which columns a load or a store touches. An instruction's vectors are written one after another, from 0 ahead. */
typedef struct {
  int ahead; /* The offset of the first, from the current column. */
  bool tail; /* Only the row's remaining columns, which do not fill a vector. */
} Columns;

/* An open loop or branch: where it starts, and the jump to patch when it ends. */
typedef struct {
  int top, exit_jump;
} Block;

/* A call of a LaneFn or an IndexedFn. */
typedef struct {
  uintptr_t function;
  int arguments[4]; /* Offsets in the workspace. */
  int operand;      /* Unless this is NO_VALUE, the fourth argument is the address of the operand's row. */
  int count;        /* Of lanes, or 0 for the columns that are left in a tail. */
} Call;

typedef struct {
  int vector_bytes;
  int registers;          /* The vector registers to allocate, numbered from 0. The target keeps any others. */
  bool overwrites_addend; /* A multiply-add cannot leave its result in place of a factor without a copy. */

  void (*write_tables)(Assembler *a);
  /* Starts a RunFn, and a loop over its rows, each from column 0. */
  Block (*begin_rows)(Assembler *a);
  void (*end_rows)(Assembler *a, Block rows);
  void (*leave)(Assembler *a);
  /* Begins a loop that repeats while `step` columns are left. Its body must advance by that many. */
  Block (*begin_columns)(Assembler *a, int step);
  void (*advance)(Assembler *a, int step);
  void (*end_columns)(Assembler *a, Block columns);
  /* Begins a loop that repeats until the column is a multiple of REDUCE_LANES. end_columns ends it. */
  Block (*begin_padding)(Assembler *a);
  /* Begins a block that runs once if any columns are left. */
  Block (*begin_tail)(Assembler *a);
  void (*end_tail)(Assembler *a, Block tail);
  /* Begins a block that runs if any lane of `mask` is set, and may overwrite the mask. end_tail ends it. */
  Block (*begin_if_any)(Assembler *a, Lane type, int mask);

  void (*move)(Assembler *a, Loc to, Loc from);
  void (*load)(Assembler *a, const Inst *inst, int to, Columns columns);
  void (*store)(Assembler *a, const Inst *inst, Loc from, Columns columns);
  void (*prefetch)(Assembler *a, const Inst *inst, int columns);
  /* Fills a vector with the address of the first of the columns, or of the row if `inst` is invariant. */
  void (*load_address)(Assembler *a, const Inst *inst, int to, Columns columns);
  /* Moves the operand's row forwards or back by a signed number of items, which takes `size` bytes of the workspace. */
  void (*seek)(Assembler *a, const Inst *inst, int items_at, int size, bool back);
  /* Whether `compute` handles the instruction. It must handle every op that a reduction folds with. */
  bool (*can_compute)(const Assembler *a, const Inst *inst);
  /* Whether an invariant operand is better left in memory than loaded once for all the vectors. May be null. */
  bool (*prefers_memory)(const Inst *inst, int operand);
  /* `to` may be any of the operands. */
  void (*compute)(Assembler *a, const Inst *inst, int to, const Loc in[3]);
  void (*call)(Assembler *a, Call call); /* It may overwrite every register. */

  /* Copies the lanes that hold the tail's columns, and leaves the other lanes of `to` as they are. */
  void (*merge_tail)(Assembler *a, Lane type, int to, int from);
  /* Moves the second `bytes` bytes of a vector down to its start. */
  void (*shift_down)(Assembler *a, int to, int from, int bytes);
  void (*store_first_lane)(Assembler *a, const Inst *inst, int from);
} Target;

extern const Target bz_target_avx2, bz_target_avx512, bz_target_neon;

typedef struct {
  Bytes image; /* In the IR's arena. Runs at any address that is a multiple of 64. */
  int entry;
  size_t workspace_bytes;
  int most_columns; /* See Code. */
} MachineCode;

MachineCode bz_emit(const Target *target, const Ir *ir);
