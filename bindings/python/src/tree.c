#include "tree.h"

#include "op.h"

static PyObject the_hole = {.ob_refcnt = 1, .ob_type = &PyBaseObject_Type};
PyObject *const hole = &the_hole;

static bool is_branch(PyObject *tree) {
  return PyType_FastSubclass(Py_TYPE(tree),
                             Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

/* A tree may contain itself. */
static bool descend(Call *c) { return !c->failed && check(c, Py_EnterRecursiveCall(" in a tree of arrays")); }

/* Steps through a branch, as PyDict_Next does. Only a dict sets `key`. */
static bool next_child(PyObject *branch, Py_ssize_t *at, PyObject **key, PyObject **child) {
  if (PyDict_Check(branch)) return PyDict_Next(branch, at, key, child);
  if (*at >= PySequence_Fast_GET_SIZE(branch)) return false;
  *child = PySequence_Fast_ITEMS(branch)[(*at)++];
  return true;
}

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

static int add_one(void *count, PyObject *array) { return ++*(Py_ssize_t *)count, 0; }

Py_ssize_t count_arrays(Call *c, PyObject *tree) {
  Py_ssize_t count = 0;
  visit_arrays(c, tree, add_one, &count);
  return count;
}

/* ---- Replacing the arrays ---- */

static PyObject *replace(Call *c, PyObject *tree, Leaves *leaves, bool in_place);

static PyObject *next_leaf(Call *c, Leaves *leaves) {
  if (!leaves->items) return Py_NewRef(hole);
  if (leaves->used == PyList_GET_SIZE(leaves->items))
    return fail(c, PyExc_ValueError, "the tree has places for more than %zd arrays", leaves->used);
  return Py_NewRef(PyList_GET_ITEM(leaves->items, leaves->used++));
}

/* Takes over `items`. */
static PyObject *tuple_like(PyObject *model, PyObject *items) {
  PyObject *tuple;
  if (PyTuple_CheckExact(model))
    tuple = PyList_AsTuple(items);
  else if (PyObject_HasAttrString(model, "_make"))
    tuple = PyObject_CallMethod(model, "_make", "(O)", items);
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

static PyObject *replace_children(Call *c, PyObject *tree, Leaves *leaves, bool in_place) {
  bool reuses = in_place && !PyTuple_Check(tree);
  PyObject *branch = reuses ? Py_NewRef(tree) : PyDict_Check(tree) ? PyDict_New() : PyList_New(0);
  PyObject *key = NULL, *child;
  for (Py_ssize_t at = 0; check(c, !branch) && next_child(tree, &at, &key, &child);) {
    Py_XINCREF(key);
    Py_INCREF(child);
    PyObject *replacement = replace(c, child, leaves, in_place);
    if (replacement && !(reuses && replacement == child)) check(c, put_child(branch, key, at - 1, replacement));
    Py_XDECREF(replacement);
    Py_DECREF(child);
    Py_XDECREF(key);
  }
  if (c->failed) return Py_XDECREF(branch), NULL;
  return PyTuple_Check(tree) ? tuple_like(tree, branch) : branch;
}

static PyObject *replace(Call *c, PyObject *tree, Leaves *leaves, bool in_place) {
  if (c->failed) return NULL;
  if (!is_branch(tree)) return tree == hole || is_array(tree) ? next_leaf(c, leaves) : Py_NewRef(tree);
  if (!descend(c)) return NULL;
  PyObject *branch = replace_children(c, tree, leaves, in_place);
  Py_LeaveRecursiveCall();
  return check(c, !branch) ? branch : NULL;
}

PyObject *rebuild(Call *c, PyObject *tree, Leaves *leaves) { return replace(c, tree, leaves, false); }
PyObject *refill(Call *c, PyObject *tree, Leaves *leaves) { return replace(c, tree, leaves, true); }

/* ---- Describing ---- */

enum { ARRAY_MARK, LIST_MARK, DICT_MARK, END_MARK }; /* Anything else starts with the address of its type. */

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

bool description_is(const Description *d, PyObject *bytes) {
  size_t size = d->count * sizeof *d->words;
  return (size_t)PyBytes_GET_SIZE(bytes) == size && !memcmp(PyBytes_AS_STRING(bytes), d->words, size);
}

PyObject *description_bytes(Call *c, const Description *d) {
  return own_object(c, PyBytes_FromStringAndSize((const char *)d->words, (Py_ssize_t)(d->count * sizeof *d->words)));
}

/* ---- For the transforms that are written in Python ---- */

OP("_flatten(tree: object) -> list[array]", "The tree's arrays, in order.") {
  PyObject *list = PyList_New(0);
  if (list) visit_arrays(c, a[0].object, append_object, list);
  return list;
}

OP("_skeleton(tree: object) -> Any", "A copy of the tree, with a hole in place of each array.") {
  return rebuild(c, a[0].object, &(Leaves){0});
}

OP("_rebuild(tree: object, leaves: Sequence[object]) -> Any",
   "A copy of the tree, with `leaves` for its arrays or holes.") {
  return rebuild(c, a[0].object, &(Leaves){own_object(c, PySequence_List(a[1].object)), 0});
}

OP("_refill(tree: object, leaves: Sequence[object]) -> Any", "As _rebuild, but lists and dicts change in place.") {
  return refill(c, a[0].object, &(Leaves){own_object(c, PySequence_List(a[1].object)), 0});
}
