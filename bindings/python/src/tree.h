/* Trees: lists, tuples and dicts, nested in any way. Whatever else they hold is a leaf. */
#pragma once

#include "array.h"

/* Appends the tree's arrays in order, skipping other leaves. */
void collect_arrays(Call *c, PyObject *tree, mlx_vector_array arrays);
Py_ssize_t count_arrays(Call *c, PyObject *tree);

/* A skeleton is a tree that has this in place of each array, and so keeps none alive. */
extern PyObject *const hole;

/* What goes in the places of a tree's arrays or holes, in order. With no `items`, holes do. */
typedef struct {
  PyObject *items; /* A list. */
  Py_ssize_t used;
} Leaves;

/* Both give a new reference. `rebuild` makes plain lists and dicts, and keeps a tuple's type. `refill` changes lists
 * and dicts in place, and makes only tuples anew. */
PyObject *rebuild(Call *c, PyObject *tree, Leaves *leaves);
PyObject *refill(Call *c, PyObject *tree, Leaves *leaves);

enum { LOCAL_WORDS = 64 };

/* Words that are equal for two trees only if the trees are, their arrays aside. Types, and leaves that are not
 * constants, stand in it by address, so whoever keeps a description keeps the skeleton too. */
typedef struct {
  uint64_t *words;
  size_t count, room;
  bool only_constants; /* Any other leaf is an error. */
  uint64_t local[LOCAL_WORDS];
} Description;

static inline void begin_description(Description *d, bool only_constants) {
  d->words = d->local;
  d->count = 0;
  d->room = LOCAL_WORDS;
  d->only_constants = only_constants;
}

/* Also collects the arrays. */
void describe_tree(Call *c, PyObject *tree, Description *d, mlx_vector_array arrays);
bool description_is(const Description *d, PyObject *bytes);
PyObject *description_bytes(Call *c, const Description *d);
