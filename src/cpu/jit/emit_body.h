/* Emits a loop's body, for the loops over rows and columns that emit.c writes. */
#pragma once

#include "cpu/jit/emit.h"

enum { MOST_COPIES = 4, MOST_REGISTERS = 32, NO_GROUP = -1 };

typedef struct {
  const Target *target;
  const Ir *ir;
  Assembler a;
  int *home; /* For each constant and reduction, and for a position's lane numbers: the offset in the image. */

  /* The first registers hold the reductions' partial results, or loop-carried values. The next is a temporary. */
  int partials_each, temp, first_free;

  /* The copy of the body being written. */
  int copies;
  bool tail;
  int pass, passes;                        /* In an unrolled loop: which copy of the body this is, and of how many. */
  int group_count, holder[MOST_REGISTERS]; /* The value in each group of registers, or NO_VALUE. */
  int *group;                              /* For each value: its group of registers, or NO_GROUP. */
} Emitter;

/* Computes the invariants, and starts the reductions. */
void bz_emit_row_start(Emitter *e);
/* Emits the body for `copies` interleaved vectors, or for one partly filled vector. */
void bz_emit_body(Emitter *e, int copies, bool tail);
/* Folds and stores the reductions, and undoes the seeks. */
void bz_emit_row_end(Emitter *e);

size_t bz_workspace_bytes(const Emitter *e);
