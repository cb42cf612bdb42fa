/* Layers of networks, written as compositions so that the planner fuses them with each other and with their
 * neighbours. */
#pragma once

#include "prims/prims.h"

/* The weight and the bias may be null. Only layer norm, which is `centred`, takes a bias. */
Node *bz_norm(Scope *s, Node *x, bool centred, Node *weight, Node *bias, float eps);

typedef struct {
  int dims, traditional;
  float base, scale;
} Rope;

/* `offset` holds one integer, or one for each index of axis 0. `periods`, if not null, take the place of the base. Pins
 * the last axis. */
Node *bz_rope(Scope *s, Node *x, Rope rope, Node *offset, Node *periods);

/* As bz_attention, over the keys that lie less than `window` from each query. It pins both lengths. */
Node *bz_sliding_window_attention(Scope *s, Node *q, Node *k, Node *v, float scale, int window, bool causal, Node *mask,
                                  Node *sinks);

/* As mlx_fast_cross_entropy. It pins the shape of the targets. */
Node *bz_cross_entropy(Scope *s, Node *logits, Node *targets);
