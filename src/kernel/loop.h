/* A loop's body as the planner writes it, with one term for each load, element op and store, and its lowering to the
 * IR.
 *
 * Terms name no extents, strides or values, so they are the key of a loop's code: a new shape needs no new code. */
#pragma once

#include "kernel/ir.h"

typedef enum {
  TERM_LOAD,              /* An operand whose columns are adjacent. */
  TERM_BROADCAST,         /* An operand with one item for each row. */
  TERM_APPLY,             /* An element op. */
  TERM_PREFETCH,          /* Prefetches an operand whose columns are adjacent. */
  TERM_STORE,             /* To an operand whose columns are adjacent. */
  TERM_STORE_NONTEMPORAL, /* A store past the cache. Rows start at a multiple of NONTEMPORAL_ALIGNMENT. */
  TERM_REDUCE,            /* Combines a row, and stores one item. */
  TERM_ACCUMULATE,        /* Combines into what the operand holds already. */
  TERM_NARROW,            /* Fixes the loop's width at `operand` columns, at most NARROW_COLUMNS. */
} TermKind;

enum { NONTEMPORAL_ALIGNMENT = 16, NARROW_COLUMNS = 8 };

/* A recurrence is a narrow loop with loop-carried values: a load reads what the store with the same `carry`, numbered
 * from 1, wrote in the previous row. Both operands are the same memory in every row, so a back end may keep the value
 * in a register, or ignore `carry` altogether. */
enum { MOST_CARRIES = 6 };

typedef struct {
  TermKind kind;
  Dtype dtype;
  int in[3]; /* Earlier terms, or NO_VALUE. */
  int operand;
  union {
    Body *body;
    uintptr_t carry;   /* Of a load or a store, or 0. */
    uintptr_t steady;  /* Of TERM_NARROW: whether the broadcast operands are the same in every row. */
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
/* The micro-op that combines two values of a sum, a product, a max or a min. */
MicroOp bz_fold_of(Combine combine);
