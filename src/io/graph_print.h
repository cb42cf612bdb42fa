/* Prints the lazy graph behind some arrays, as text or for Graphviz. */
#pragma once

#include "graph/scope.h"

#include <stdio.h>

/* The names that the host has chosen. Other arrays are named by bz_letters, from number `count` on. */
typedef struct {
  const char *(*find)(void *context, const Node *x); /* Null if there is none. */
  void *context;
  int count;
} Names;

/* A, B, ..., Z, AA, ... for 0, 1, ... */
const char *bz_letters(Scope *s, int64_t number);

void bz_print_graph(Scope *s, FILE *to, Names names, Nodes outputs);
void bz_print_dot(Scope *s, FILE *to, Names names, Nodes outputs);
