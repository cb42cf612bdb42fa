/* Turns a traced graph into a Signature. capture.c stores the ops, and capture_rules.c the rules of custom
 * functions. */
#pragma once

#include "export/export.h"
#include "graph/tape.h"
#include "graph/trace.h"

/* What is known of each entry of the tape. */
typedef struct {
  const Registered *op;
  /* The entry that stands for this one in the file: itself, unless it is a result of a dropped tuple. */
  int source;
  uint32_t pinned;     /* The axes whose extents the trace assumed, less those that follow from earlier assumptions. */
  bool settled;        /* Its extents are the same at every call that keeps the assumptions. */
  bool live;           /* The file must hold the entry. */
  bool differentiable; /* A derivative may pass through the entry, and not only bypass it by a custom rule. */
  int value;           /* The number of its value, or of its first result. Negative until it has one. */
} EntryInfo;

typedef struct {
  Scope *s;
  Trace *trace;         /* Of the exported function. */
  bool fixes_arguments; /* Every extent of the arguments is assumed, since the export is not shapeless. */
  int depth;            /* How many bodies and rules enclose the graph. */
  int order;            /* How many of the enclosing rules are a vjp or a jvp. */
  Signature *t;         /* Where the graph is being stored. */
  Tape tape;
  EntryInfo *infos;
} Capture;

/* One call of a function on placeholders: what it returned, and which extents it assumed. */
typedef struct {
  Nodes arguments, outputs;
  Node *key, *next_key; /* The global random key, before and after. */
  const Pin *pins;
  int pin_count;
} TracedCall;

Nodes bz_pinned_nodes(Scope *s, TracedCall traced);
/* A capture that stores, in `t`, a body or a rule within the graph of `c`. */
Capture bz_inner_capture(const Capture *c, Signature *t);
void bz_capture_call(Capture *c, TracedCall traced);
/* Stores the rules of the custom function at `entry`. Arrays that only the rules capture become further inputs of the
 * op. */
void bz_capture_rules(Capture *c, int entry, StoredOp *stored);
