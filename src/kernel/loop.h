/* A loop's body as the planner writes it, with one term for each load, element op and store, and its lowering to the
 * IR.
 *
 * Terms name no extents, strides or values, so they are the key of a loop's code: a new shape needs no new code. */
#pragma once

#include "kernel/ir.h"

/* A position is a number that is linear in the loop's indices, such as a column's. It is an operand without memory:
 * its value is what its address would be, if its items took one byte and the first had address 0. So a position with
 * no strides is a constant that the code does not name. */
typedef enum {
  TERM_APPLY,        /* An element op. */
  TERM_NARROW,       /* Fixes the loop's width at `operand` columns, at most NARROW_COLUMNS. */
  TERM_SCAN,         /* Scans whole rows. Its loop only loads, scans and stores, and is never lowered to the IR. */
  TERM_LOAD,         /* An operand whose columns are adjacent. */
  TERM_BROADCAST,    /* An operand with one item for each row. */
  TERM_POSITION,     /* A position that rises by 1 with each column. */
  TERM_ROW_POSITION, /* A position that is the same throughout a row. */
  /* From an index, an extent, the last valid index and optionally a stride, gives index * stride. A negative index
   * counts back from the extent. One out of range counts as 0, and is recorded in the operand: see IR_FAULT. */
  TERM_INDEX,
  TERM_GATHER,            /* From an offset and a position, the item that lies at their sum in the operand. */
  TERM_PREFETCH,          /* Prefetches an operand whose columns are adjacent. */
  TERM_STORE,             /* To an operand whose columns are adjacent. */
  TERM_STORE_NONTEMPORAL, /* A store past the cache. Rows start at a multiple of NONTEMPORAL_ALIGNMENT. */
  TERM_REDUCE,            /* Combines a row, and stores one item. */
  TERM_ACCUMULATE,        /* Combines into what the operand holds already. */
  TERM_ACCUMULATE_ROWS,   /* The same, where that is a loop-carried value: see below. */
  TERM_SCATTER,           /* Combines its third input into the item that TERM_GATHER would read. */
} TermKind;

static inline bool bz_term_has_operand(TermKind kind) { return kind >= TERM_LOAD; }
static inline bool bz_term_reads(TermKind kind) { return kind == TERM_LOAD || kind == TERM_GATHER; }
static inline bool bz_term_writes(TermKind kind) { return kind >= TERM_STORE; }
static inline bool bz_term_reduces(TermKind kind) { return kind >= TERM_REDUCE; }

enum { NONTEMPORAL_ALIGNMENT = 16, NARROW_COLUMNS = 8 };

/* A recurrence is a narrow loop with loop-carried values: a load reads what the store with the same `carry`, numbered
 * from 1, wrote in the previous row. Both operands are the same memory in every row, so a back end may keep the value
 * in a register, or ignore `carry` altogether. */
enum { MOST_CARRIES = 6 };

typedef struct {
  TermKind kind;
  Dtype dtype;
  int arity, in[4]; /* Earlier terms. */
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

/* The kind of a load or a position whose operand is the same throughout each row. */
static inline TermKind bz_once_a_row(TermKind kind) {
  return kind == TERM_LOAD ? TERM_BROADCAST : kind == TERM_POSITION ? TERM_ROW_POSITION : kind;
}

/* Expands the terms, and finishes the IR. */
void bz_lower_terms(Ir *ir, Terms terms);

/* How a dtype is held in lanes. Half types are float32; bool is a mask; complex64 is its 64 bits. */
Lane bz_lane_of(Dtype dtype);
/* The micro-op that combines two values of a sum, a product, a max or a min. */
MicroOp bz_fold_of(Combine combine);
