/* A tape lists the nodes that some outputs depend on, each after its inputs. Every pass over a graph reads one:
 * it is made without recursion, and it stays as it is whatever other threads evaluate. */
#pragma once

#include "graph/prim.h"

typedef struct {
  Op op; /* With no inputs, and bz_prim_data, where the walk stopped. */
  Node *node;
} TapeEntry;

typedef struct {
  TapeEntry *v;
  int n;
  Ints outputs;
  bool on_gpu; /* Some op was asked for on a GPU's stream. */
} Tape;

typedef struct {
  /* Goes on through nodes that this trace, or a later one, reaches and that are still traced. With 0, goes on through
   * every lazy node instead. */
  uint64_t trace;
  /* Links a result straight to the node that holds its value, when there is one, and leaves its tuple out. */
  bool skip_tuples;
  bool skips_listed; /* Stops at listed readers, whose lazy inputs are listed too. */
  bool is_cold;      /* Another thread built the graph, so it is not in this core's cache. */
  Nodes ends;        /* Distinct nodes to stop at. They are the tape's first entries. */
} Walk;

/* The caller holds LOCK_GRAPH. The tape holds a reference to each node and payload. False when memory runs out. */
bool bz_tape_record(Tape *tape, Arena *arena, Nodes outputs, Walk walk);
/* The caller holds no lock. */
void bz_tape_release(Tape *tape);

/* Gives a leaf the error of its node, and any other entry that of an input. This replaces an entry's own, which came of
 * reading what the failed input left behind. */
void bz_spread_errors(const Tape *tape, Error **errors);

/* A tape whose memory and nodes belong to the scope. Empty on failure. It does not hold payloads: that of a traced
 * tuple lasts as long as the trace, and no other may be read. */
Tape bz_tape(Scope *s, Nodes outputs, Walk walk);
/* What the rules of entry `i` are given. */
Site bz_site(Scope *s, const Tape *tape, int i);
/* For each input of entry `i`, its item in a list that has one for each entry. */
Nodes bz_inputs_in(Scope *s, const Tape *tape, int i, Node *const *per_entry);
