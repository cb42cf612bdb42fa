/* Ops that work on each element. */
#include "ops.h"

/* As in MLX, only some ops take their operands by keyword too. */
#define UNARY(name, function, doc) ROW(name "(a: Operand, /, " TO_ARRAY, doc, function, operand(c, a[0].object))
#define NAMED_UNARY(name, function, doc) ROW(name "(a: Operand, " TO_ARRAY, doc, function, operand(c, a[0].object))

#define OF_PAIR(signature, function, doc)                  \
  OP(signature, doc) {                                     \
    Pair pair = operand_pair(c, a[0].object, a[1].object); \
    return give(c, CALL(function, pair.a, pair.b));        \
  }
#define BINARY(name, function, doc) OF_PAIR(name "(a: Operand, b: Operand, /, " TO_ARRAY, function, doc)
#define NAMED_BINARY(name, function, doc) OF_PAIR(name "(a: Operand, b: Operand, " TO_ARRAY, function, doc)

UNARY("abs", mlx_abs, "The magnitude of each element.")
UNARY("negative", mlx_negative, "Each element with its sign changed.")
UNARY("sign", mlx_sign, "The sign of each element: -1, 0 or 1. For a nonzero complex element z, z / abs(z).")
UNARY("square", mlx_square, "Each element times itself.")
UNARY("reciprocal", mlx_reciprocal, "1 over each element.")
UNARY("sqrt", mlx_sqrt, "The square root of each element.")
UNARY("rsqrt", mlx_rsqrt, "1 over the square root of each element.")
UNARY("floor", mlx_floor, "Each element rounded down.")
UNARY("ceil", mlx_ceil, "Each element rounded up.")
UNARY("real", mlx_real, "The real part of each element.")
UNARY("imag", mlx_imag, "The imaginary part of each element.")
UNARY("exp", mlx_exp, "e to the power of each element.")
UNARY("expm1", mlx_expm1, "exp(a) - 1, accurate near zero.")
UNARY("log", mlx_log, "The natural logarithm of each element.")
UNARY("log2", mlx_log2, "The logarithm of each element to base 2.")
UNARY("log10", mlx_log10, "The logarithm of each element to base 10.")
UNARY("log1p", mlx_log1p, "log(1 + a), accurate near zero.")
UNARY("sigmoid", mlx_sigmoid, "The logistic function, 1 / (1 + exp(-a)).")
UNARY("erf", mlx_erf, "The error function of each element.")
UNARY("erfinv", mlx_erfinv, "The inverse of the error function.")
UNARY("sin", mlx_sin, "The sine of each element.")
UNARY("cos", mlx_cos, "The cosine of each element.")
UNARY("tan", mlx_tan, "The tangent of each element.")
UNARY("arcsin", mlx_arcsin, "The inverse sine of each element.")
UNARY("arccos", mlx_arccos, "The inverse cosine of each element.")
UNARY("arctan", mlx_arctan, "The inverse tangent of each element.")
UNARY("sinh", mlx_sinh, "The hyperbolic sine of each element.")
UNARY("cosh", mlx_cosh, "The hyperbolic cosine of each element.")
UNARY("tanh", mlx_tanh, "The hyperbolic tangent of each element.")
UNARY("arcsinh", mlx_arcsinh, "The inverse hyperbolic sine of each element.")
UNARY("arccosh", mlx_arccosh, "The inverse hyperbolic cosine of each element.")
UNARY("arctanh", mlx_arctanh, "The inverse hyperbolic tangent of each element.")
UNARY("degrees", mlx_degrees, "Angles in radians, converted to degrees.")
UNARY("radians", mlx_radians, "Angles in degrees, converted to radians.")
UNARY("logical_not", mlx_logical_not, "The logical NOT of each element: True where it is zero.")
UNARY("erfc", braze_erfc, "1 - erf(a), accurate where that is tiny. Not in MLX.")
UNARY("lgamma", braze_lgamma, "The logarithm of the magnitude of the gamma function. Not in MLX.")
UNARY("digamma", braze_digamma, "The derivative of lgamma. Not in MLX.")

NAMED_UNARY("conj", mlx_conjugate, "The complex conjugate of each element.")
NAMED_UNARY("conjugate", mlx_conjugate, "The complex conjugate of each element.")
NAMED_UNARY("bitwise_invert", mlx_bitwise_invert, "Each element with its bits flipped.")
NAMED_UNARY("isnan", mlx_isnan, "Whether each element is NaN.")
NAMED_UNARY("isinf", mlx_isinf, "Whether each element is infinite.")
NAMED_UNARY("isposinf", mlx_isposinf, "Whether each element is positive infinity.")
NAMED_UNARY("isneginf", mlx_isneginf, "Whether each element is negative infinity.")
NAMED_UNARY("isfinite", mlx_isfinite, "Whether each element is neither infinite nor NaN.")

NAMED_BINARY("add", mlx_add, "a + b for each pair of elements.")
NAMED_BINARY("subtract", mlx_subtract, "a - b for each pair of elements.")
NAMED_BINARY("multiply", mlx_multiply, "a * b for each pair of elements.")
NAMED_BINARY("divide", mlx_divide, "a / b for each pair of elements. Integers give a float.")
NAMED_BINARY("floor_divide", mlx_floor_divide, "a // b for each pair of elements: the quotient, rounded down.")
NAMED_BINARY("remainder", mlx_remainder, "a % b for each pair of elements. The result has the sign of `b`.")
NAMED_BINARY("equal", mlx_equal, "Whether a == b, for each pair of elements.")
NAMED_BINARY("not_equal", mlx_not_equal, "Whether a != b, for each pair of elements.")
NAMED_BINARY("less", mlx_less, "Whether a < b, for each pair of elements.")
NAMED_BINARY("less_equal", mlx_less_equal, "Whether a <= b, for each pair of elements.")
NAMED_BINARY("greater", mlx_greater, "Whether a > b, for each pair of elements.")
NAMED_BINARY("greater_equal", mlx_greater_equal, "Whether a >= b, for each pair of elements.")

BINARY("power", mlx_power, "`a` to the power of `b`, for each pair of elements.")
BINARY("maximum", mlx_maximum, "The larger of each pair of elements, or NaN if either is NaN.")
BINARY("minimum", mlx_minimum, "The smaller of each pair of elements, or NaN if either is NaN.")
BINARY("logaddexp", mlx_logaddexp, "log(exp(a) + exp(b)), without overflow.")
BINARY("arctan2", mlx_arctan2,
       "The inverse tangent of a / b in the correct quadrant: the angle of the point (b, a), from -pi to pi.")

/* MLX's operators raise ValueError here, but its functions do not. */
static PyObject *give_bits(Call *c, int (*op)(mlx_array *, mlx_array, mlx_array, mlx_stream), const Arg *a) {
  Pair pair = operand_pair(c, a[0].object, a[1].object);
  bool has_floats = kind_of(pair.a) > KIND_INTEGER || kind_of(pair.b) > KIND_INTEGER;
  bool lacks_integer = dtypes[dtype_of(pair.a)].is_signed != dtypes[dtype_of(pair.b)].is_signed &&
                       (dtype_of(pair.a) == MLX_UINT64 || dtype_of(pair.b) == MLX_UINT64);
  if (!has_floats && !lacks_integer) return give(c, CALL(op, pair.a, pair.b));
  return fail(c, PyExc_RuntimeError, "needs a common integer dtype, got %s and %s", dtypes[dtype_of(pair.a)].name,
              dtypes[dtype_of(pair.b)].name);
}

#define BITWISE(name, doc) \
  OP(#name "(a: Operand, b: Operand, " TO_ARRAY, doc) { return give_bits(c, mlx_##name, a); }

BITWISE(bitwise_and, "The bitwise AND of each pair of elements.")
BITWISE(bitwise_or, "The bitwise OR of each pair of elements.")
BITWISE(bitwise_xor, "The bitwise exclusive OR of each pair of elements.")
BITWISE(left_shift, "Each element of `a`, shifted left by `b` bits.")
BITWISE(right_shift, "Each element of `a`, shifted right by `b` bits.")

#define LOGICAL(name, doc) \
  ROW(#name "(a: Operand, b: Operand, /, " TO_ARRAY, doc, mlx_##name, operand(c, a[0].object), operand(c, a[1].object))

LOGICAL(logical_and, "The logical AND of each pair of elements. Nonzero counts as true.")
LOGICAL(logical_or, "The logical OR of each pair of elements. Nonzero counts as true.")
LOGICAL(logical_xor, "The logical exclusive OR of each pair of elements. Nonzero counts as true.")

ROW("positive(a: array, /, " TO_ARRAY, "The same values as `a`: unary plus.", mlx_positive, a[0].array)
ROW("trunc(a: array, /, " TO_ARRAY, "Each element rounded toward zero.", mlx_trunc, a[0].array)

ROW("round(a: Operand, /, decimals: int = 0, " TO_ARRAY,
    "Round each element to `decimals` decimal places. Ties go to the even digit.", mlx_round, operand(c, a[0].object),
    a[1].integer)

ROW("nan_to_num(a: Operand, nan: float = 0, posinf: float | None = None, neginf: float | None = None, " TO_ARRAY,
    "Replace NaN and the infinities with the given numbers: by default 0, and the dtype's largest and lowest finite "
    "values.",
    mlx_nan_to_num, operand(c, a[0].object), (float)a[1].real, optional_float(a[2]), optional_float(a[3]))

OP("divmod(a: Operand, b: Operand, " TO_LIST,
   "The quotient and the remainder: the results of `floor_divide` and of `remainder`.") {
  Pair pair = operand_pair(c, a[0].object, a[1].object);
  return give_list(c, CALL_VECTOR(mlx_divmod, pair.a, pair.b));
}

OP("clip(a: array, /, a_min: Operand | None, a_max: Operand | None, " TO_ARRAY,
   "Limit each element to a range. One of the limits may be None.") {
  mlx_array low = operand_like(c, a[1].object, dtype_of(a[0].array));
  mlx_array high = operand_like(c, a[2].object, dtype_of(a[0].array));
  return give(c, CALL(mlx_clip, a[0].array, low, high));
}

#define CLOSENESS(name, doc)                                                                                        \
  ROW(#name "(a: array, b: array, /, rtol: float = 1e-05, atol: float = 1e-08, *, equal_nan: bool = False, " STREAM \
            ") -> array",                                                                                           \
      doc, mlx_##name, a[0].array, a[1].array, a[2].real, a[3].real, a[4].flag)

CLOSENESS(isclose, "Whether abs(a - b) <= atol + rtol * abs(b), for each pair of elements.")
CLOSENESS(allclose, "Whether `isclose` is true for every pair of elements.")

OP("array_equal(a: Operand, b: Operand, *, equal_nan: bool = False, " STREAM ") -> array",
   "Whether the shapes and all the elements are equal. The dtypes may differ.") {
  Pair pair = operand_pair(c, a[0].object, a[1].object);
  return give(c, CALL(mlx_array_equal, pair.a, pair.b, a[2].flag));
}

/* ---- The same values, seen another way ---- */

ROW("astype(a: array, /, dtype: Dtype, " TO_ARRAY, "The elements converted to a dtype.", mlx_astype, a[0].array,
    a[1].dtype)

ROW("view(a: Operand, dtype: Dtype, " TO_ARRAY,
    "Reinterpret the array's bytes as another dtype. The last axis grows or shrinks to fit.", mlx_view,
    operand(c, a[0].object), a[1].dtype)

ROW("contiguous(a: array, /, allow_col_major: bool = False, " TO_ARRAY,
    "The same values, stored densely in row-major order. `allow_col_major` has no effect.", mlx_contiguous, a[0].array,
    a[1].flag)

ROW("stop_gradient(a: array, /, " TO_ARRAY, "The same values as `a`, treated as a constant by derivatives.",
    mlx_stop_gradient, a[0].array)

static mlx_vector_array one_or_more(Call *c, PyObject *object) {
  if (is_array(object)) return to_vector(c, &object, 1);
  if (!PyList_Check(object) && !PyTuple_Check(object))
    fail(c, PyExc_ValueError, "expected an array or a list of arrays, got %s", Py_TYPE(object)->tp_name);
  return c->failed ? to_vector(c, NULL, 0)
                   : to_vector(c, PySequence_Fast_ITEMS(object), PySequence_Fast_GET_SIZE(object));
}

OP("depends(inputs: array | Sequence[array], dependencies: array | Sequence[array]) -> Any",
   "Arrays equal to `inputs`, whose evaluation also evaluates `dependencies`.") {
  mlx_vector_array inputs = one_or_more(c, a[0].object), dependencies = one_or_more(c, a[1].object);
  mlx_vector_array results = {NULL};
  check(c, mlx_depends(&results, inputs, dependencies));
  results = own_vector(c, results);
  return is_array(a[0].object) ? give(c, item_of(c, results, 0)) : give_list(c, results);
}
