/* The body of a loop as the planner writes it, a term for each op, and its expansion into the IR.
 *
 * Terms name no extents, strides or values, so they are the key of a loop's code: a new shape needs no new code. */
#pragma once

#include "kernel/ir.h"

typedef enum {
  TERM_LOAD,       /* An operand whose columns are adjacent. */
  TERM_BROADCAST,  /* An operand with one item for each row. */
  TERM_APPLY,      /* An element op. */
  TERM_PREFETCH,   /* Asks for an operand whose columns are adjacent, without waiting for it. */
  TERM_STORE,      /* To an operand whose columns are adjacent. */
  TERM_BYPASS,     /* The same, past the cache. Rows start at a multiple of BYPASS_ALIGNMENT items. */
  TERM_REDUCE,     /* Combines a row, and stores one item. */
  TERM_ACCUMULATE, /* Combines into what the operand holds already. */
  TERM_NARROW,     /* Says that the loop has only `operand` columns, which is NARROW_COLUMNS at most. */
} TermKind;

enum { BYPASS_ALIGNMENT = 16, NARROW_COLUMNS = 8 };

/* A recurrence is a narrow loop, and some of its loads read what a store wrote in the row before: those with the same
 * `carry`, from 1 up. Such operands are one piece of memory, in every row. A consumer may ignore all this. */
enum { MOST_CARRIES = 6 };

typedef struct {
  TermKind kind;
  Dtype dtype;
  int in[3]; /* Earlier terms, or NO_VALUE. */
  int operand;
  union {
    Body *body;
    uintptr_t carry;   /* Of a load or a store, or 0. */
    uintptr_t steady;  /* Of a recurrence: whether what it broadcasts is the same in every row. */
    uintptr_t combine; /* A Combine, as wide as the pointer so that terms can be compared bytewise. */
  };
} Term;

typedef struct {
  const Term *v;
  int n;
} Terms;

/* Expands the terms, and finishes the IR. */
void bz_lower_terms(Ir *ir, Terms terms);

/* How a dtype is held in lanes. Half types are float32; bool is a mask; complex64 is its 64 bits. */
Lane bz_lane_of(Dtype dtype);
/* The micro-op of a sum, a product, a max or a min. */
MicroOp bz_fold_of(Combine combine);
