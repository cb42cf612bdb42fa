/* Reading a graph into a signature: capture.c does that, and capture_rules.c adds the rules of custom functions. */
#pragma once

#include "export/export.h"
#include "graph/tape.h"
#include "graph/trace.h"

/* What is known of each entry of the tape. */
typedef struct {
  const Registered *op;
  int source;      /* The entry that stands for it in the file: itself, unless it is a result of a dropped tuple. */
  uint32_t pinned; /* The axes that the trace assumed, and that no earlier assumption settles. */
  bool settled;    /* Its extents are the same at every call that keeps the assumptions. */
  bool live;
  bool derived; /* A derivative of the outputs may pass through it, and not only around it by a custom rule. */
  int value;    /* Its number, or that of its first result. Negative until it has one. */
} Note;

typedef struct {
  Scope *s;
  Trace *trace; /* Of the exported function. */
  bool fixes_arguments;
  int depth; /* How many bodies and rules enclose the graph. */
  int order; /* How many of those are a vjp or a jvp. */
  Signature *t;
  Tape tape;
  Note *notes;
} Capture;

/* What a function made of its placeholders. */
typedef struct {
  Nodes arguments, outputs;
  Node *key, *next_key; /* The global random key, before and after. */
  const Pin *pins;
  int pin_count;
} Run;

Nodes bz_pinned_nodes(Scope *s, Run run);
/* For a body or a rule within the graph of `c`, which it stores in `t`. */
Capture bz_inner_capture(const Capture *c, Signature *t);
void bz_capture_run(Capture *c, Run run);
/* Gives the step of the custom function at `entry` its rules, and as further inputs what only they capture. */
void bz_capture_rules(Capture *c, int entry, Step *step);
