/* The code of a loop: machine code, or IR for the interpreter. */
#pragma once

#include "base/settings.h"
#include "kernel/loop.h"

/* An operand's first row, and the bytes from one row to the next. The code may change `data`. */
typedef struct {
  char *data;
  int64_t row_stride;
} Cursor;

typedef struct Code Code;

/* `rows` and `columns` are at least 1. The workspace is aligned to 64 bytes, and is the calling thread's alone. */
typedef void RunFn(Cursor *cursors, int64_t rows, int64_t columns, char *workspace, const Code *self);

struct Code {
  Object object;
  RunFn *run;
  size_t workspace_bytes;
  int most_columns; /* That a call may have, if there is a limit. Otherwise 0. */
  void *pages;      /* Of machine code. */
  size_t page_bytes;
  Arena arena; /* Holds the IR, if that is interpreted. */
  Ir ir;
};

/* A reference to the code for these terms, from the cache if it has it. Null when memory runs out. */
Code *bz_code_for(Isa isa, Terms terms);

RunFn bz_interpret;
size_t bz_interpreter_workspace(const Ir *ir);
