/* What emit.c puts inside the loops that it writes. */
#pragma once

#include "cpu/jit/emit.h"

enum { MOST_COPIES = 4, MOST_REGISTERS = 32, NO_GROUP = -1 };

typedef struct {
  const Target *target;
  const Ir *ir;
  Assembler a;
  int *home; /* For each constant and reduction: its offset in the image. */

  /* The first registers hold reductions' partial results, or what a recurrence carries. The next is a spare. */
  int partials_each, spare, first_free;

  /* The copy of the body being written. */
  int copies;
  bool tail;
  int pass, passes;                        /* One turn of a loop may hold the body several times over. */
  int group_count, holder[MOST_REGISTERS]; /* The value in each group of registers, or NO_VALUE. */
  int *group;                              /* For each value. */
} Emitter;

/* Computes the invariants, and starts the reductions. */
void bz_emit_row_start(Emitter *e);
/* For `copies` vectors side by side, or for one that is only partly filled. */
void bz_emit_body(Emitter *e, int copies, bool tail);
/* Folds and stores the reductions. */
void bz_emit_row_end(Emitter *e);

size_t bz_workspace_bytes(const Emitter *e);
