#include "tree.h"

void collect_arrays(Call *c, PyObject *tree, mlx_vector_array arrays) {
  if (c->failed) return;
  if (is_array(tree)) {
    check(c, mlx_vector_array_append_value(arrays, handle_of(tree)));
    return;
  }
  if (!check(c, Py_EnterRecursiveCall(" in a tree of arrays"))) return;
  PyObject *child;
  if (PyDict_Check(tree))
    for (Py_ssize_t at = 0; PyDict_Next(tree, &at, NULL, &child);) collect_arrays(c, child, arrays);
  if (PyList_Check(tree) || PyTuple_Check(tree))
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(tree); i++)
      collect_arrays(c, PySequence_Fast_GET_ITEM(tree, i), arrays);
  Py_LeaveRecursiveCall();
}
