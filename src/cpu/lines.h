/* Calls a function on each line of an array along one axis, on several threads. Scans, sorts and argmax are built on
 * this. */
#pragma once

#include "cpu/routines.h"

/* A line of the first input, and the same line of the last input and of the output. Steps count items. */
typedef struct {
  const char *in, *last;
  char *out;
  int64_t length, in_step, last_step, out_step;
  int64_t in_across, out_across; /* The steps from one of `width` lines to the next. */
  int width;                     /* The number of lines to do at once. */
  Dtype dtype;                   /* Of the inputs. */
  Along along;
  const void *attr; /* The whole attribute, which starts with `along`. */
  char *scratch;
  const void *context;
} Line;

typedef struct {
  void (*visit)(Line line);
  int cost;             /* About how many instructions an element takes. */
  int widest;           /* The largest Line.width that `visit` accepts. */
  size_t scratch_bytes; /* For each thread. */
  bool any_spacing;     /* Without this, lines are done at once only if they are one item apart in `in` and in `out`. */
  bool uses_threads;    /* `visit` shares its work among threads itself, so only the caller calls it. */
  const void *context;
} LineVisitor;

Error *bz_for_each_line(const Invocation *run, LineVisitor visitor);
