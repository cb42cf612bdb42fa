#include "tree.h"

#include "op.h"

static struct { PyObject ob_base; } the_hole = {PyObject_HEAD_INIT(&PyBaseObject_Type)};
PyObject *const hole = &the_hole.ob_base;

/* A tree may contain itself. */
static bool descend(Call *c) { return !c->failed && check(c, Py_EnterRecursiveCall(" in a tree of arrays")); }

/* ---- Flattening ---- */

static void visit_arrays(Call *c, PyObject *tree, int (*visit)(void *, PyObject *), void *context) {
  if (!is_branch(tree)) {
    if (is_array(tree)) check(c, visit(context, tree));
  } else if (descend(c)) {
    PyObject *key, *child;
    for (Py_ssize_t at = 0; !c->failed && next_child(tree, &at, &key, &child);) visit_arrays(c, child, visit, context);
    Py_LeaveRecursiveCall();
  }
}

static int append_handle(void *vector, PyObject *array) {
  return mlx_vector_array_append_value((mlx_vector_array){vector}, handle_of(array));
}

static int append_object(void *list, PyObject *array) { return PyList_Append(list, array); }

void collect_arrays(Call *c, PyObject *tree, mlx_vector_array arrays) {
  visit_arrays(c, tree, append_handle, arrays.ctx);
}

PyObject *list_arrays(Call *c, PyObject *tree) {
  PyObject *list = PyList_New(0);
  if (check(c, !list)) visit_arrays(c, tree, append_object, list);
  if (c->failed) Py_CLEAR(list);
  return list;
}

static void add_containers(Call *c, PyObject *tree, PyObject *set) {
  if (!is_branch(tree) || !descend(c)) return;
  if (!PyTuple_Check(tree)) {
    PyObject *address = PyLong_FromVoidPtr(tree);
    check(c, !address || PySet_Add(set, address));
    Py_XDECREF(address);
  }
  PyObject *key, *child;
  for (Py_ssize_t at = 0; !c->failed && next_child(tree, &at, &key, &child);) add_containers(c, child, set);
  Py_LeaveRecursiveCall();
}

PyObject *container_addresses(Call *c, PyObject *tree) {
  PyObject *set = PySet_New(NULL);
  if (check(c, !set)) add_containers(c, tree, set);
  if (c->failed) Py_CLEAR(set);
  return set;
}

/* ---- Replacing the arrays ---- */

typedef struct {
  Replace *leaf;
  void *context;
  bool in_place;
} Replacing;

static inline PyObject *replace(Call *c, PyObject *tree, const Replacing *how);

PyObject *next_leaf(Call *c, PyObject *array, void *context) {
  Leaves *leaves = context;
  if (!leaves->items) return Py_NewRef(hole);
  if (leaves->used == PyList_GET_SIZE(leaves->items))
    return fail(c, PyExc_ValueError, "the tree has places for more than %zd arrays", leaves->used);
  return Py_NewRef(PyList_GET_ITEM(leaves->items, leaves->used++));
}

/* What a namedtuple's _make does, without running Python code, during which another thread could change the tree. */
static PyObject *named_tuple(PyTypeObject *type, PyObject *items) {
  PyObject *arguments = PyTuple_Pack(1, items), *tuple = arguments ? PyTuple_Type.tp_new(type, arguments, NULL) : NULL;
  Py_XDECREF(arguments);
  return tuple;
}

/* Takes over `items`. */
static PyObject *tuple_like(PyObject *model, PyObject *items) {
  PyObject *tuple;
  if (PyTuple_CheckExact(model))
    tuple = PyList_AsTuple(items);
  else if (PyObject_HasAttrString(model, "_make"))
    tuple = named_tuple(Py_TYPE(model), items);
  else
    tuple = PyObject_CallOneArg((PyObject *)Py_TYPE(model), items);
  Py_DECREF(items);
  return tuple;
}

static int put_child(PyObject *branch, PyObject *key, Py_ssize_t place, PyObject *child) {
  if (key) return PyDict_SetItem(branch, key, child);
  return place < PyList_GET_SIZE(branch) ? PyList_SetItem(branch, place, Py_NewRef(child))
                                         : PyList_Append(branch, child);
}

static PyObject *replace_children(Call *c, PyObject *tree, const Replacing *how) {
  bool reuses = how->in_place && !PyTuple_Check(tree);
  PyObject *branch = reuses ? Py_NewRef(tree) : PyDict_Check(tree) ? PyDict_New() : PyList_New(0);
  PyObject *key = NULL, *child;
  for (Py_ssize_t at = 0; check(c, !branch) && next_child(tree, &at, &key, &child);) {
    Py_XINCREF(key);
    Py_INCREF(child);
    PyObject *replacement = replace(c, child, how);
    if (replacement && !(reuses && replacement == child)) check(c, put_child(branch, key, at - 1, replacement));
    Py_XDECREF(replacement);
    Py_DECREF(child);
    Py_XDECREF(key);
  }
  if (c->failed) return Py_XDECREF(branch), NULL;
  return PyTuple_Check(tree) ? tuple_like(tree, branch) : branch;
}

static inline PyObject *replace(Call *c, PyObject *tree, const Replacing *how) {
  if (c->failed) return NULL;
  if (!is_branch(tree)) return tree == hole || is_array(tree) ? how->leaf(c, tree, how->context) : Py_NewRef(tree);
  if (!descend(c)) return NULL;
  PyObject *branch = replace_children(c, tree, how);
  Py_LeaveRecursiveCall();
  return check(c, !branch) ? branch : NULL;
}

PyObject *copy_tree(Call *c, PyObject *tree, Replace *leaf, void *context) {
  return replace(c, tree, &(Replacing){leaf, context, false});
}

PyObject *map_arrays(Call *c, PyObject *tree, Replace *leaf, void *context) {
  return replace(c, tree, &(Replacing){leaf, context, true});
}

/* ---- Describing ---- */

/* Anything else starts with an address: that of its type, or in state its own if it is an interned string. */
enum { ARRAY_MARK, LIST_MARK, DICT_MARK, END_MARK, OTHER_MARK };

static void add_words(Call *c, Description *d, const void *data, size_t size) {
  size_t count = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  if (d->count + count > d->room) {
    uint64_t *larger = allocate(c, 2 * (d->count + count) * sizeof *larger);
    if (!larger) return;
    d->words = memcpy(larger, d->words, d->count * sizeof *larger);
    d->room = 2 * (d->count + count);
  }
  if (count) d->words[d->count + count - 1] = 0;
  memcpy(d->words + d->count, data, size);
  d->count += count;
}

static inline void add_word(Call *c, Description *d, uint64_t word) {
  if (d->count < d->room)
    d->words[d->count++] = word;
  else
    add_words(c, d, &word, sizeof word);
}

static void describe_text(Call *c, PyObject *text, Description *d) {
  if (!text) return;
  size_t length = (size_t)PyUnicode_GET_LENGTH(text), width = PyUnicode_KIND(text);
  add_word(c, d, length << 3 | width);
  add_words(c, d, PyUnicode_DATA(text), length * width);
}

static void describe_leaf(Call *c, PyObject *leaf, Description *d) {
  Number number;
  add_word(c, d, (uintptr_t)Py_TYPE(leaf));
  if (PyUnicode_Check(leaf)) {
    describe_text(c, leaf, d);
  } else if (read_number(c, leaf, &number)) {
    add_words(c, d, (double[]){number.real, number.imag}, 2 * sizeof(double));
    add_word(c, d, number.bits);
    if (number.is_huge) describe_text(c, own_object(c, PyNumber_ToBase(leaf, 16)), d);
  } else if (leaf == Py_None || is_dtype(leaf) || !d->only_constants) {
    add_word(c, d, (uintptr_t)leaf);
  } else {
    fail(c, PyExc_ValueError,
         "arguments must be trees of arrays and constants (numbers, strings, dtypes or None), got an object of type %s",
         Py_TYPE(leaf)->tp_name);
  }
}

/* Without `arrays` the tree is a dict's key, where an array is just an object. */
void describe_tree(Call *c, PyObject *tree, Description *d, mlx_vector_array arrays) {
  if (arrays.ctx && is_array(tree)) {
    add_word(c, d, ARRAY_MARK);
    check(c, append_handle(arrays.ctx, tree));
  } else if (!is_branch(tree)) {
    describe_leaf(c, tree, d);
  } else if (descend(c)) {
    add_word(c, d, PyTuple_Check(tree) ? (uintptr_t)Py_TYPE(tree) : PyList_Check(tree) ? LIST_MARK : DICT_MARK);
    PyObject *key = NULL, *child;
    for (Py_ssize_t at = 0; !c->failed && next_child(tree, &at, &key, &child);) {
      if (key) describe_tree(c, key, d, (mlx_vector_array){NULL});
      describe_tree(c, child, d, arrays);
    }
    add_word(c, d, END_MARK);
    Py_LeaveRecursiveCall();
  }
}

/* A training step walks hundreds of arrays here, and their keys are nearly all interned. */
static void describe_places(Call *c, PyObject *branch, Description *d, mlx_vector_array arrays) {
  if (!descend(c)) return;
  add_word(c, d, PyDict_Check(branch) ? DICT_MARK : LIST_MARK);
  PyObject *key = NULL, *child;
  for (Py_ssize_t at = 0; !c->failed && next_child(branch, &at, &key, &child);) {
    if (key && PyUnicode_CheckExact(key) && PyUnicode_CHECK_INTERNED(key))
      add_word(c, d, (uintptr_t)key);
    else if (key)
      describe_tree(c, key, d, (mlx_vector_array){NULL});
    describe_state(c, child, d, arrays);
  }
  add_word(c, d, END_MARK);
  Py_LeaveRecursiveCall();
}

inline void describe_state(Call *c, PyObject *tree, Description *d, mlx_vector_array arrays) {
  if (is_branch(tree)) {
    describe_places(c, tree, d, arrays);
  } else if (is_array(tree)) {
    add_word(c, d, ARRAY_MARK);
    if (arrays.ctx) check(c, append_handle(arrays.ctx, tree));
  } else {
    add_word(c, d, OTHER_MARK);
  }
}

bool description_is(const Description *d, size_t first, PyObject *bytes) {
  size_t size = (d->count - first) * sizeof *d->words;
  return (size_t)PyBytes_GET_SIZE(bytes) == size && !memcmp(PyBytes_AS_STRING(bytes), d->words + first, size);
}

PyObject *description_bytes(Call *c, const Description *d) {
  return own_object(c, PyBytes_FromStringAndSize((const char *)d->words, (Py_ssize_t)(d->count * sizeof *d->words)));
}

/* ---- For the transforms that are written in Python ---- */

OP("_flatten(tree: object) -> list[array]", "The tree's arrays, in order.") { return list_arrays(c, a[0].object); }

OP("_hole() -> object", "What a skeleton has in place of an array.") { return Py_NewRef(hole); }

OP("_skeleton(tree: object) -> Any", "A copy of the tree, with a hole in place of each array.") {
  return rebuild(c, a[0].object, &(Leaves){0});
}

OP("_rebuild(tree: object, leaves: Sequence[object]) -> Any",
   "A copy of the tree, with `leaves` for its arrays or holes.") {
  return rebuild(c, a[0].object, &(Leaves){own_object(c, PySequence_List(a[1].object)), 0});
}
