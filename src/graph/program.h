/* A program is a traced function as a list of ops, independent of the nodes that it was traced on. Only a verbatim
 * program may hold a host's closure. */
#pragma once

#include "graph/tape.h"

/* An extent that a shapeless program assumes. */
typedef struct {
  int op, axis;
} Assumption;

typedef struct Program {
  Object object;
  Arena arena;
  uint64_t id; /* Never reused, so that it can stand for the program in a plan's key. */
  Op *ops;     /* The inputs come first. */
  int op_count, input_count;
  Node **constants; /* For each op, its evaluated value if it is a constant, and otherwise null. */
  Ints outputs;
  const int *first_equal_outputs; /* For each output, the first that is the same op. */
  Assumption *assumptions;
  int assumption_count;
  int nesting;         /* How deep its branches and loops go. */
  bool fuses;          /* False makes each op a kernel of its own. */
  bool on_gpu;         /* Some op was asked for on a GPU's stream. */
  bool cheap;          /* Element ops, views and reductions only. */
  bool adapts;         /* Some op, perhaps in a body, is LOWER_ADAPTIVE. */
  bool has_effect;     /* Some op, perhaps in a body, has a side effect. */
  bool may_not_end;    /* Some op, perhaps in a body, is a while loop. */
  bool borrows;        /* A constant lies in memory that the host manages. */
  size_t folded_bytes; /* The size of the constants that constant folding made. */
  /* If the program draws from the global random key, the key is an input after its arguments, and `advance` computes
   * the next key. That is a separate program so that the key neither keeps a call's arrays alive nor inherits its
   * failures. */
  struct Program *advance;
  /* Constants that depend on a while loop, which may not end, and so are not folded. Each call supplies them as further
   * inputs, after all the others. They are computed once, by an ordinary evaluation, which can be interrupted. */
  Nodes deferred;
} Program;

typedef struct {
  /* The tape's outputs are the program's, and then the node of each pin. Its leaves, other than the inputs, are
   * evaluated. */
  const Tape *tape;
  Nodes inputs; /* Placeholders, and then the deferred constants. */
  Ints pinned_axes;
  bool simplifies, fuses;
  bool closed;   /* The inputs, which may be any nodes, are the tape's first entries and its only leaves. */
  bool verbatim; /* Keeps every op that the transforms need. Such a program can be replayed, but not run. */
  int deferred_count;
} Recording;

/* Null if the scope has failed. */
Program *bz_program_new(Scope *s, const Recording *recording);

/* Whether a LOWER_ADAPTIVE op on these inputs must stay unresolved, because their extents are not final. */
bool bz_must_wait(Nodes inputs);
/* The same op on other inputs. */
Node *bz_rebuild(Scope *s, const Op *op, Nodes in);
/* Builds the program's ops again on inputs that may have other extents. Fails the scope if they do not suit an op.
 * `broken`, if given, receives the first assumption that does not hold, or null. If one is broken the outputs are
 * meaningless. */
Nodes bz_program_replay(Scope *s, const Program *program, Nodes inputs, const Assumption **broken);

/* Adds one node that runs the program, and gives its results. `inputs` leaves out the deferred constants. */
Nodes bz_program_call(Scope *s, Program *program, Nodes inputs);
static inline bool bz_is_tuple_call(const Op *op) {
  return op->prim->lowering == LOWER_CALL && ((const Program *)op->payload)->outputs.n != 1;
}
