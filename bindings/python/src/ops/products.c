/* Products of matrices and tensors, and convolutions. */
#include "ops.h"

#define PRODUCT(name, slash, doc) \
  ROW(#name "(a: array, b: array, " slash TO_ARRAY, doc, mlx_##name, a[0].array, a[1].array)

PRODUCT(matmul, "/, ", "The matrix product. Leading axes broadcast, and a vector counts as one row or one column.")
PRODUCT(inner, "/, ", "The inner product: the sum of products over the last axis of `a` and the last axis of `b`.")
PRODUCT(outer, "/, ", "The outer product: a matrix of the product of each element of `a` with each element of `b`.")
PRODUCT(kron, "", "The Kronecker product: a copy of `b` for each element of `a`, scaled by it.")

ROW("vecdot(a: array, b: array, /, axis: int = -1, " TO_ARRAY,
    "The dot products of vectors along an axis, with those of `a` conjugated. The other axes broadcast.", mlx_vecdot,
    a[0].array, a[1].array, a[2].integer)

ROW("addmm(c: array, a: array, b: array, /, alpha: float = 1.0, beta: float = 1.0, " TO_ARRAY,
    "alpha * (a @ b) + beta * c.", mlx_addmm, a[0].array, a[1].array, a[2].array, (float)a[3].real, (float)a[4].real)

ROW("gather_mm(a: array, b: array, /, lhs_indices: array | None = None, rhs_indices: array | None = None, *, "
    "sorted_indices: bool = False, " STREAM ") -> array",
    "Multiply selected matrices: a[lhs_indices] @ b[rhs_indices], without copying them.\n\n"
    "Each index counts along the flattened batch axes of its operand, and None selects every matrix in turn. The "
    "two index arrays broadcast. `sorted_indices` has no effect.",
    mlx_gather_mm, a[0].array, a[1].array, a[2].array, a[3].array, a[4].flag)

ROW("block_masked_mm(a: array, b: array, /, block_size: int = 64, mask_out: array | None = None, "
    "mask_lhs: array | None = None, mask_rhs: array | None = None, " TO_ARRAY,
    "a @ b, with square blocks of the result, of `a` or of `b` masked.\n\n"
    "Each mask has one entry for each block. A bool keeps or clears the block, and a number scales it. `block_size` "
    "is 32 or 64.",
    mlx_block_masked_mm, a[0].array, a[1].array, a[2].integer, a[3].array, a[4].array, a[5].array)

ROW("segmented_mm(a: array, b: array, /, segments: array, " TO_ARRAY,
    "For each (start, stop) in `segments`, the product a[:, start:stop] @ b[start:stop].", mlx_segmented_mm, a[0].array,
    a[1].array, a[2].array)

ROW("hadamard_transform(a: array, scale: float | None = None, " TO_ARRAY,
    "The Walsh-Hadamard transform of the last axis. The default scale makes it orthonormal.", mlx_hadamard_transform,
    a[0].array, optional_float(a[1]))

/* Reads a sequence of two lists of integers. */
static bool read_two_lists(Call *c, PyObject *object, Ints lists[2]) {
  PyObject *items = c->failed ? NULL : own_object(c, PySequence_Tuple(object));
  if (!items) return false;
  if (PyTuple_GET_SIZE(items) != 2) fail(c, PyExc_ValueError, "expected two lists, got %R", object);
  for (int i = 0; i < 2 && !c->failed; i++) lists[i] = to_ints(c, PyTuple_GET_ITEM(items, i));
  return !c->failed;
}

OP("tensordot(a: array, b: array, /, axes: SupportsIndex | Sequence[Ints] = 2, " TO_ARRAY,
   "Contract two arrays: the sum of products over the last `axes` axes of `a` and the first `axes` axes of `b`. "
   "`axes` may also be two lists, of the axes to contract in each.") {
  PyObject *axes = to_plain(c, a[2].object);
  if (axes && !PySequence_Check(axes))
    return give(c, CALL(mlx_tensordot_axis, a[0].array, a[1].array, to_int(c, axes)));
  Ints lists[2] = {{NULL, 0}, {NULL, 0}};
  if (!read_two_lists(c, axes, lists)) return NULL;
  return give(c, CALL(mlx_tensordot, a[0].array, a[1].array, SPREAD(lists[0]), SPREAD(lists[1])));
}

ROW("einsum(subscripts: str, *operands: array, " STREAM ") -> array",
    "Sums of products in Einstein's notation, such as 'ij,jk->ik'.", mlx_einsum, a[0].text,
    to_vector(c, a[1].items, a[1].count))

/* A list of pairs. As in NumPy, a lone operand is a step by itself. */
static PyObject *steps_of(Call *c, mlx_vector_int path) {
  if (c->failed) return NULL;
  size_t count = mlx_vector_int_size(path) / 2;
  PyObject *steps = own_object(c, count ? PyList_New(0) : Py_BuildValue("[(i)]", 0));
  for (size_t i = 0; i < count && !c->failed; i++) {
    int pair[2] = {0};
    check(c, mlx_vector_int_get(&pair[0], path, 2 * i) || mlx_vector_int_get(&pair[1], path, 2 * i + 1));
    PyObject *step = own_object(c, give_ints(c, (Ints){pair, 2}));
    if (step) check(c, PyList_Append(steps, step));
  }
  return steps;
}

OP("einsum_path(subscripts: str, *operands: array) -> tuple[list[tuple[int, ...]], str]",
   "The order in which `einsum` multiplies the operands, and a report on the cost.\n\n"
   "Each step gives the positions of the operands to multiply. Those are removed from the list of operands, and "
   "their product is appended to it.") {
  mlx_vector_array operands = to_vector(c, a[1].items, a[1].count);
  mlx_vector_int path = {NULL};
  mlx_string report = {NULL};
  check(c, braze_einsum_path(&path, a[0].text, operands) || braze_einsum_report(&report, a[0].text, operands));
  PyObject *steps = steps_of(c, path);
  PyObject *result = c->failed ? NULL : Py_BuildValue("Os", steps, mlx_string_data(report));
  mlx_vector_int_free(path);
  mlx_string_free(report);
  return result;
}

/* ---- Convolutions ---- */

ROW("convolve(a: array, v: array, /, mode: str = 'full', " TO_ARRAY,
    "The convolution of two vectors.\n\n"
    "The mode 'full' gives a result for every overlap, and 'valid' only for the complete overlaps. 'same' gives as "
    "many results as the longer vector has elements.",
    braze_convolve, a[0].array, a[1].array, a[2].text)

#define CONV_DOC(layout) " The input is (N, " layout ", C_in), and the weight (C_out, " layout ", C_in / groups)."
#define CONV(name, type, more)                                                                                        \
#name "(input: array, weight: array, /, stride: " type " = 1, padding: " type " = 0, dilation: " type " = 1, " more \
        "groups: int = 1, " TO_ARRAY
#define TRANSPOSED(name, type) CONV(name, type, "output_padding: " type " = 0, ")

/* Reads the settings that follow the two arrays, each with an entry per spatial axis. */
static void read_settings(Call *c, const Arg *a, int count, size_t rank, const int *settings[]) {
  static const char *const names[] = {"stride", "padding", "dilation", "output_padding"};
  for (int i = 0; i < count; i++) {
    if (!a[2 + i].is_single && a[2 + i].ints.n != rank)
      fail(c, PyExc_TypeError, "%s must be an integer or %zu of them, got %R", names[i], rank, a[2 + i].object);
    settings[i] = one_for_each(c, a[2 + i].ints, rank, names[i]).v;
  }
}

#define TWO(values) (values)[0], (values)[1]
#define THREE(values) TWO(values), (values)[2]

ROW(CONV(conv1d, "int", ""), "A 1-D convolution, without flipping the weights." CONV_DOC("L"), mlx_conv1d, a[0].array,
    a[1].array, a[2].integer, a[3].integer, a[4].integer, a[5].integer)

OP(CONV(conv2d, "Ints", ""), "A 2-D convolution, without flipping the weights." CONV_DOC("H, W")) {
  const int *s[3];
  read_settings(c, a, 3, 2, s);
  return give(c, CALL(mlx_conv2d, a[0].array, a[1].array, TWO(s[0]), TWO(s[1]), TWO(s[2]), a[5].integer));
}

OP(CONV(conv3d, "Ints", ""), "A 3-D convolution, without flipping the weights." CONV_DOC("D, H, W")) {
  const int *s[3];
  read_settings(c, a, 3, 3, s);
  return give(c, CALL(mlx_conv3d, a[0].array, a[1].array, THREE(s[0]), THREE(s[1]), THREE(s[2]), a[5].integer));
}

ROW(TRANSPOSED(conv_transpose1d, "int"),
    "A 1-D transposed convolution. `output_padding` lengthens the output." CONV_DOC("L"), mlx_conv_transpose1d,
    a[0].array, a[1].array, a[2].integer, a[3].integer, a[4].integer, a[5].integer, a[6].integer)

OP(TRANSPOSED(conv_transpose2d, "Ints"),
   "A 2-D transposed convolution. `output_padding` enlarges the output." CONV_DOC("H, W")) {
  const int *s[4];
  read_settings(c, a, 4, 2, s);
  return give(
      c, CALL(mlx_conv_transpose2d, a[0].array, a[1].array, TWO(s[0]), TWO(s[1]), TWO(s[2]), TWO(s[3]), a[6].integer));
}

OP(TRANSPOSED(conv_transpose3d, "Ints"),
   "A 3-D transposed convolution. `output_padding` enlarges the output." CONV_DOC("D, H, W")) {
  const int *s[4];
  read_settings(c, a, 4, 3, s);
  return give(c, CALL(mlx_conv_transpose3d, a[0].array, a[1].array, THREE(s[0]), THREE(s[1]), THREE(s[2]), THREE(s[3]),
                      a[6].integer));
}

static bool holds_lists(PyObject *object) {
  if (!PyList_Check(object) && !PyTuple_Check(object)) return false;
  PyObject *first = PySequence_Fast_GET_SIZE(object) ? PySequence_Fast_GET_ITEM(object, 0) : Py_None;
  return PyList_Check(first) || PyTuple_Check(first);
}

OP("conv_general(input: array, weight: array, /, stride: Ints = 1, padding: Ints | tuple[Ints, Ints] = 0, "
   "kernel_dilation: Ints = 1, input_dilation: Ints = 1, groups: int = 1, flip: bool = False, " TO_ARRAY,
   "A convolution over one to three axes.\n\n"
   "`padding` may be a pair of lists, for the start and the end of each axis. `flip` reverses the weights, which "
   "turns a cross-correlation into a true convolution." CONV_DOC("...")) {
  PyObject *given = to_plain(c, a[3].object);
  Ints padding[2] = {{NULL, 0}, {NULL, 0}};
  if (given && holds_lists(given))
    read_two_lists(c, given, padding);
  else
    padding[0] = padding[1] = to_ints(c, given);
  return give(c, CALL(mlx_conv_general, a[0].array, a[1].array, SPREAD(a[2].ints), SPREAD(padding[0]),
                      SPREAD(padding[1]), SPREAD(a[4].ints), SPREAD(a[5].ints), a[6].integer, a[7].flag));
}
