/* Python's operators on arrays. */
#include "array.h"

typedef int Binary(mlx_array *, mlx_array, mlx_array, mlx_stream);

/* Lists and text are a ValueError, as in MLX. Any other type gets its chance to answer. */
static PyObject *decline(Call *c, PyObject *other) {
  if (!PyList_Check(other) && !PyTuple_Check(other) && !PyUnicode_Check(other)) Py_RETURN_NOTIMPLEMENTED;
  return fail(c, PyExc_ValueError, "cannot combine an array with an object of type %s", Py_TYPE(other)->tp_name);
}

static inline PyObject *binary(const char *name, Binary *op, PyObject *a, PyObject *b, bool in_place) {
  Call call, *c = &call;
  begin_call(c, name);
  PyObject *other = is_array(a) ? b : a;
  if (!is_array(other) && op == mlx_matmul) Py_RETURN_NOTIMPLEMENTED;
  if (!is_operand(other)) return decline(c, other);
  Pair pair = operand_pair(c, a, b);
  if (in_place && op == mlx_divide && kind_of(pair.a) < KIND_FLOAT)
    fail(c, PyExc_ValueError, "cannot divide an array of %s in place", dtypes[dtype_of(pair.a)].name);
  mlx_array result = CALL(op, pair.a, pair.b);
  if (!in_place) return end_call(c, give(c, result));
  assign(c, a, result);
  return end_call(c, Py_NewRef(a));
}

#define OPERATOR(name, op)                                                                   \
  static PyObject *name(PyObject *a, PyObject *b) { return binary(#name, op, a, b, false); } \
  static PyObject *name##_in_place(PyObject *a, PyObject *b) { return binary(#name, op, a, b, true); }

OPERATOR(add, mlx_add)
OPERATOR(subtract, mlx_subtract)
OPERATOR(multiply, mlx_multiply)
OPERATOR(divide, mlx_divide)
OPERATOR(floor_divide, mlx_floor_divide)
OPERATOR(modulo, mlx_remainder)
OPERATOR(matmul, mlx_matmul)
OPERATOR(power, mlx_power)
OPERATOR(bitwise_and, mlx_bitwise_and)
OPERATOR(bitwise_or, mlx_bitwise_or)
OPERATOR(bitwise_xor, mlx_bitwise_xor)
OPERATOR(left_shift, mlx_left_shift)
OPERATOR(right_shift, mlx_right_shift)

static PyObject *pow_slot(PyObject *a, PyObject *b, PyObject *modulus) {
  return modulus == Py_None ? power(a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *pow_in_place_slot(PyObject *a, PyObject *b, PyObject *modulus) {
  return modulus == Py_None ? power_in_place(a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *compare(PyObject *a, PyObject *b, int relation) {
  static Binary *const ops[] = {[Py_LT] = mlx_less,      [Py_LE] = mlx_less_equal, [Py_EQ] = mlx_equal,
                                [Py_NE] = mlx_not_equal, [Py_GT] = mlx_greater,    [Py_GE] = mlx_greater_equal};
  if ((relation == Py_EQ || relation == Py_NE) && !is_operand(b)) Py_RETURN_NOTIMPLEMENTED;
  return binary("compare", ops[relation], a, b, false);
}

static PyObject *unary(int (*op)(mlx_array *, mlx_array, mlx_stream), PyObject *self) {
  mlx_array result = NO_ARRAY;
  return op(&result, handle_of(self), default_stream) ? raise_library_error() : wrap_array(result);
}

static PyObject *negative(PyObject *self) { return unary(mlx_negative, self); }
static PyObject *positive(PyObject *self) { return unary(mlx_positive, self); }
static PyObject *absolute(PyObject *self) { return unary(mlx_abs, self); }

static PyObject *invert(PyObject *self) {
  return unary(kind_of(handle_of(self)) == KIND_BOOL ? mlx_logical_not : mlx_bitwise_invert, self);
}

#define SLOTS(slot, name) \
  {Py_nb_##slot, name}, { Py_nb_inplace_##slot, name##_in_place }

const PyType_Slot operator_slots[] = {
    SLOTS(add, add),
    SLOTS(subtract, subtract),
    SLOTS(multiply, multiply),
    SLOTS(true_divide, divide),
    SLOTS(floor_divide, floor_divide),
    SLOTS(remainder, modulo),
    SLOTS(matrix_multiply, matmul),
    SLOTS(and, bitwise_and),
    SLOTS(or, bitwise_or),
    SLOTS(xor, bitwise_xor),
    SLOTS(lshift, left_shift),
    SLOTS(rshift, right_shift),
    {Py_nb_power, pow_slot},
    {Py_nb_inplace_power, pow_in_place_slot},
    {Py_tp_richcompare, compare},
    {Py_nb_negative, negative},
    {Py_nb_positive, positive},
    {Py_nb_absolute, absolute},
    {Py_nb_invert, invert},
    {0},
};
