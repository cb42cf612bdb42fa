/* The runnable form of a loop, either machine code or IR for the interpreter, and the cache of those. */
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
  int most_columns; /* The most columns in one call, or 0 for no limit. */
  void *pages;      /* The machine code, or null if the loop is interpreted. */
  size_t page_bytes;
  Arena arena; /* Holds the IR of an interpreted loop. */
  Ir ir;
};

/* A new reference to the code for these terms, cached or newly generated. Null when memory runs out. */
Code *bz_code_for(Isa isa, Terms terms);

/* The width of the code's vectors, or 0 if it is interpreted. */
int64_t bz_vector_bytes(Isa isa);

RunFn bz_interpret;
size_t bz_interpreter_workspace(const Ir *ir);
