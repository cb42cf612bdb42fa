/* Einstein notation. A label is a letter, or one of the axes that an ellipsis stands for. */
#pragma once

#include "graph/build.h"

/* Letters are numbered in ASCII order. The labels after them count an ellipsis's axes from its last. */
enum { LETTER_COUNT = 52, LABEL_COUNT = LETTER_COUNT + BZ_MAX_RANK };

typedef unsigned __int128 LabelSet;

static inline LabelSet bz_label_bit(int label) { return (LabelSet)1 << label; }

/* An array with a label for each axis. */
typedef struct {
  Node *x;
  Shape labels;
  int id; /* The operands are numbered from 0, and then the products as they are made. */
} Factor;

typedef struct {
  Factor *factors;
  int count;
  Shape output;
} Equation;

/* Fails the scope unless the text fits the operands' ranks, and the output's labels are distinct and known. */
Equation bz_parse_subscripts(Scope *s, const char *text, Nodes operands);
LabelSet bz_label_set(const Shape *labels);
/* For messages. */
const char *bz_label_text(Scope *s, int label);
