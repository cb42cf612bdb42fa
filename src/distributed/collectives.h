/* The ops that communicate between processes. In a group of one, a collective returns its input. */
#pragma once

#include "distributed/mpi.h"
#include "graph/scope.h"

Node *bz_all_sum(Scope *s, Node *x, Group group);
Node *bz_all_max(Scope *s, Node *x, Group group);
Node *bz_all_min(Scope *s, Node *x, Group group);
Node *bz_all_gather(Scope *s, Node *x, Group group);
Node *bz_sum_scatter(Scope *s, Node *x, Group group); /* Pins. */

Node *bz_send(Scope *s, Node *x, int to, Group group);
Node *bz_receive(Scope *s, Ints shape, Dtype dtype, int from, Group group);
Node *bz_receive_like(Scope *s, Node *like, int from, Group group); /* Pins. */
