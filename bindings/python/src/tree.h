/* Trees: lists, tuples and dicts, nested in any way. Whatever else they hold is a leaf. */
#pragma once

#include "array.h"

/* Appends the tree's arrays in order, skipping other leaves. */
void collect_arrays(Call *c, PyObject *tree, mlx_vector_array arrays);
