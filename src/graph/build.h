/* Creates nodes, and gives ops the means to read and check their inputs' shapes. */
#pragma once

#include "graph/scope.h"

/* Applies a primitive, whose shape rule checks the inputs. `attr` is copied, and is compared bytewise, so it must have
 * no padding. */
Node *bz_node(Scope *s, const Prim *prim, Dtype dtype, Nodes inputs, Bytes attr);

/* While the host has any memory on loan, each new node is shown to eval/loans.c before anyone else sees it. */
typedef struct {
  atomic_int count;
  void (*_Atomic on_new_op)(Scope *s, Node *x);
} Loans;
extern Loans bz_loans;

/* Evaluated arrays. bz_new_array leaves `data` for the caller to fill, if the scope has not failed. */
Node *bz_new_array(Scope *s, Dtype dtype, Ints shape);
Node *bz_from_data(Scope *s, Dtype dtype, Ints shape, const void *data);
/* On failure `release` is not called, and the memory stays the caller's. */
Node *bz_from_managed(Scope *s, Dtype dtype, Ints shape, void *data, void (*release)(void *), void *payload);
/* An array with the dtype, shape and strides of `like`, whose first element is at `data` in `buffer`. */
Node *bz_leaf_in(Scope *s, const Node *like, Buffer *buffer, char *data);
Node *bz_scalar(Scope *s, Dtype dtype, double value);
Node *bz_int_scalar(Scope *s, Dtype dtype, int64_t value);
static inline Node *bz_scalar_like(Scope *s, const Node *x, double value) { return bz_scalar(s, x->dtype, value); }

/* Under a shapeless trace, reading an extent pins it: a later call in which that extent differs is traced again. */
int bz_dim(Scope *s, Node *x, int axis); /* A negative axis counts from the end. Gives 1 on failure. */
Shape bz_shape(Scope *s, Node *x);
int64_t bz_size(Scope *s, Node *x);

/* Checks that fail the scope and name the offending value. */
bool bz_check_rank(Scope *s, int rank);
bool bz_check_shape(Scope *s, Ints shape); /* Rank, signs, and a size that fits. */
int bz_axis(Scope *s, int axis, int rank); /* From -rank..rank-1 to 0..rank-1. Gives 0 on failure. */
/* As bz_axis for a list of distinct axes, which it returns as a bit set. Empty on failure. */
uint32_t bz_axes(Scope *s, Ints axes, int rank);

/* Lists of axes. */
Shape bz_axis_range(int first, int end); /* Up to but not including `end`. */
static inline Shape bz_all_axes(int rank) { return bz_axis_range(0, rank); }
Shape bz_axis_list(uint32_t axes);
/* Inserts an entry before `place`, or fails the scope if the list is full. */
void bz_shape_insert(Scope *s, Shape *shape, int place, int value);
static inline void bz_shape_append(Scope *s, Shape *shape, int value) { bz_shape_insert(s, shape, shape->rank, value); }
