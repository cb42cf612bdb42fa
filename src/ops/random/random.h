/* Random numbers. A key gives the same values as in MLX, wherever those have the right distribution. */
#pragma once

#include "graph/scope.h"

/* The key for one draw: the caller's, or else half of the thread's global key. */
typedef struct {
  Node *key;
  Node *next_state; /* Null if the caller gave the key. */
} Draw;

/* `key` may be null. The global key advances only in bz_end_draw, and only if the scope has not failed. */
Draw bz_begin_draw(Scope *s, Node *key);
void bz_end_draw(Scope *s, Draw draw);

/* `count` new keys, as the rows of a matrix. */
Node *bz_random_split(Scope *s, Node *key, int count);
Node *bz_random_row(Scope *s, Node *keys, int row);

/* Parameters that are arrays must broadcast to `shape`. */
Node *bz_random_bits(Scope *s, Node *key, Ints shape, int width);
Node *bz_random_uniform(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high);
Node *bz_random_randint(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high);
Node *bz_random_bernoulli(Scope *s, Node *key, Ints shape, Node *p);
Node *bz_random_gumbel(Scope *s, Node *key, Ints shape, Dtype dtype);
Node *bz_random_truncated_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high);
/* `loc` and `scale` may be null. */
Node *bz_random_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *loc, Node *scale);
Node *bz_random_laplace(Scope *s, Node *key, Ints shape, Dtype dtype, Node *loc, Node *scale);

/* Classes drawn along `axis`: one per row of logits, `count` per row on a new last axis, or enough to fill `shape`. */
Node *bz_random_categorical(Scope *s, Node *key, Node *logits, int axis);
Node *bz_random_categorical_samples(Scope *s, Node *key, Node *logits, int axis, int count);
Node *bz_random_categorical_shape(Scope *s, Node *key, Node *logits, int axis, Ints shape);

Node *bz_random_order(Scope *s, Node *key, int count); /* 0 to count - 1, shuffled. */
Node *bz_random_permutation(Scope *s, Node *key, Node *x, int axis);
