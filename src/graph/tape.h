/* A tape lists the nodes that some outputs depend on, in topological order. Every pass over a graph reads a tape: it is
 * made without recursion, and is a snapshot that other threads' evaluations do not change. */
#pragma once

#include "graph/prim.h"

typedef struct {
  Op op; /* Where the walk stopped, this is bz_prim_data with no inputs. */
  Node *node;
} TapeEntry;

typedef struct {
  TapeEntry *v;
  int n;
  Ints outputs;
  bool on_gpu; /* Some op was asked for on a GPU's stream. */
} Tape;

typedef struct {
  /* Walks through nodes that are still traced, and that this trace or a later one reaches. With 0, walks through every
   * lazy node instead. */
  uint64_t trace;
  /* Links a result straight to the node that holds its value, when there is one, and leaves its tuple out. */
  bool skip_tuples;
  bool skips_listed; /* Stops at listed readers, whose lazy inputs are listed too. */
  Nodes ends;        /* Distinct nodes to stop at. They are the tape's first entries. */
} Walk;

/* The caller holds LOCK_GRAPH. The tape holds a reference to each node and payload. False when memory runs out. */
bool bz_tape_record(Tape *tape, Arena *arena, Nodes outputs, Walk walk);
/* The caller holds no lock. */
void bz_tape_release(Tape *tape);

/* Propagates errors: a leaf gets its node's error, and any other entry that of a failed input. An input's error
 * replaces the entry's own, which came from reading the garbage that the input left. */
void bz_spread_errors(const Tape *tape, Error **errors);

/* A tape whose memory and nodes belong to the scope. Empty on failure. It holds no references to payloads, so only that
 * of a traced tuple may be read, which lasts as long as the trace. */
Tape bz_tape(Scope *s, Nodes outputs, Walk walk);
/* What the rules of entry `i` are given. */
Site bz_site(Scope *s, const Tape *tape, int i);
/* For each input of entry `i`, its item in a list that has one for each entry. */
Nodes bz_inputs_in(Scope *s, const Tape *tape, int i, Node *const *per_entry);
