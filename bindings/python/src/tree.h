/* Trees: lists, tuples and dicts, nested in any way. Whatever else they hold is a leaf. */
#pragma once

#include "array.h"

static inline bool is_branch(PyObject *tree) {
  return PyType_FastSubclass(Py_TYPE(tree),
                             Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

/* Steps through a branch, as PyDict_Next does. Only a dict sets `key`. */
static inline bool next_child(PyObject *branch, Py_ssize_t *at, PyObject **key, PyObject **child) {
  if (PyDict_Check(branch)) return PyDict_Next(branch, at, key, child);
  if (*at >= PySequence_Fast_GET_SIZE(branch)) return false;
  *child = PySequence_Fast_ITEMS(branch)[(*at)++];
  return true;
}

/* Appends the tree's arrays in order, skipping other leaves. */
void collect_arrays(Call *c, PyObject *tree, mlx_vector_array arrays);
/* A new list of its arrays, and a new set of the addresses of its lists and dicts. */
PyObject *list_arrays(Call *c, PyObject *tree);
PyObject *container_addresses(Call *c, PyObject *tree);

/* A skeleton is a tree that has this in place of each array, and so keeps none alive. */
extern PyObject *const hole;

/* What goes in the places of a tree's arrays or holes, in order. With no `items`, holes do. */
typedef struct {
  PyObject *items; /* A list. */
  Py_ssize_t used;
} Leaves;

/* Gives a new reference to what goes in the place of an array or a hole. `next_leaf` takes it from some Leaves. */
typedef PyObject *Replace(Call *c, PyObject *array, void *context);
Replace next_leaf;

/* Both give a new reference. `copy_tree` makes plain lists and dicts, and keeps a tuple's type. `map_arrays` changes
 * lists and dicts in place, and makes only tuples anew. */
PyObject *copy_tree(Call *c, PyObject *tree, Replace *leaf, void *context);
PyObject *map_arrays(Call *c, PyObject *tree, Replace *leaf, void *context);

static inline PyObject *rebuild(Call *c, PyObject *tree, Leaves *leaves) {
  return copy_tree(c, tree, next_leaf, leaves);
}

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
/* The same for captured state, where only the keys and the places of the arrays count. `arrays` may be empty. */
void describe_state(Call *c, PyObject *tree, Description *d, mlx_vector_array arrays);
/* Whether the words from `first` on are these. */
bool description_is(const Description *d, size_t first, PyObject *bytes);
PyObject *description_bytes(Call *c, const Description *d);
