/* Which arrays share memory when one of them is lent to another library.
 *
 * The library cannot say: it copies small views, holds a constant as one element, and lets the results of other ops
 * share memory wherever that saves work. So each view remembers how it was made, and of which array. That gives trees,
 * whose root is a live array that is no view of another. Before a loan the views of a tree give up their handles, and
 * the root gets memory that nothing else shares. Each view is then made again when it is next used.
 *
 * The GIL guards the trees. */
#pragma once

#include "array.h"

/* Makes a view of `x`, as the numbers say. */
typedef mlx_array MakeView(Call *c, mlx_array x, Ints numbers);

/* The new array object for a view of `base`. */
PyObject *give_view(Call *c, PyObject *base, MakeView *make, Ints numbers);
/* The same for a view that has been made already. */
PyObject *adopt_view(Call *c, PyObject *base, mlx_array view, MakeView *make, Ints numbers);
/* A view of all of the array. */
PyObject *give_whole_view(Call *c, PyObject *base);

/* In ops/shapes.c. */
MakeView reshaped, transposed, with_axes_reversed;
PyObject *give_matrix_transpose(Call *c, PyObject *array);

/* Takes the array out of its tree, and gives it the value `x`. Its views keep the old one. */
bool leave_tree(Call *c, Array *a, mlx_array x);
/* The same for an array that is being freed. It frees the handle. */
void drop_from_tree(Array *a);

/* For these the array is what `seen_here` gives. The root is borrowed, and null on failure. */
Array *root_of(Call *c, Array *a);
bool has_views(const Array *a);
bool was_made_as_view(const Array *a);
/* For a root that is on loan. Its views give up their handles, and those that turn out to be copies leave the tree. */
void release_views(Call *c, Array *root);

/* A new reference to an object that holds a handle to `x`, which lies in the memory of `a`. The tree then knows that
 * this part of its memory is in use. */
PyObject *hold_for_loan(Call *c, Array *a, mlx_array x);
