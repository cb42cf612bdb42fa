/* The norms and RoPE. They are compositions, which the planner fuses with each other and with their neighbours. */
#pragma once

#include "prims/prims.h"

/* The weight and the bias may be null. Only layer norm, which is `centred`, takes a bias. */
Node *bz_norm(Scope *s, Node *x, bool centred, Node *weight, Node *bias, float eps);

typedef struct {
  int dims, traditional;
  float base, scale;
} Rope;

/* `offset` holds one integer, or one for each index of axis 0. `periods`, if not null, take the place of the base. It
 * pins the last axis. */
Node *bz_rope(Scope *s, Node *x, Rope rope, Node *offset, Node *periods);
