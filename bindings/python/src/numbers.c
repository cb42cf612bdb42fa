/* Python numbers to elements, and back. */
#include "dtype.h"

#include <math.h>

static bool read_integer(Call *c, PyObject *object, Number *number) {
  int overflow;
  long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  *number = (Number){PyBool_Check(object) ? KIND_BOOL : KIND_INTEGER, .is_negative = value < 0, .bits = (uint64_t)value,
                     .real = (double)value};
  if (!overflow) return true;
  number->is_negative = overflow < 0;
  number->bits = PyLong_AsUnsignedLongLong(object);
  number->is_huge = PyErr_Occurred() != NULL;
  PyErr_Clear();
  number->real = PyLong_AsDouble(object);
  return check(c, PyErr_Occurred() != NULL);
}

bool read_number(Call *c, PyObject *object, Number *number) {
  if (c->failed) return false;
  if (PyLong_Check(object)) return read_integer(c, object, number);
  if (PyFloat_Check(object)) {
    *number = (Number){KIND_FLOAT, .real = PyFloat_AS_DOUBLE(object)};
    return true;
  }
  if (!PyComplex_Check(object)) return false;
  *number = (Number){KIND_COMPLEX, .real = PyComplex_RealAsDouble(object), .imag = PyComplex_ImagAsDouble(object)};
  return true;
}

bool fits(const Number *integer, mlx_dtype dtype) {
  int bits = 8 * dtypes[dtype].size - dtypes[dtype].is_signed;
  if (integer->is_huge || (integer->is_negative && !dtypes[dtype].is_signed)) return false;
  uint64_t magnitude = integer->is_negative ? ~integer->bits : integer->bits;
  return bits == 64 || magnitude >> bits == 0;
}

mlx_dtype natural_dtype(const Number *number) {
  static const mlx_dtype of_kind[] = {MLX_BOOL, MLX_INT32, MLX_FLOAT32, MLX_COMPLEX64};
  if (number->kind != KIND_INTEGER || fits(number, MLX_INT32)) return of_kind[number->kind];
  return fits(number, MLX_UINT64) && !fits(number, MLX_INT64) ? MLX_UINT64 : MLX_INT64;
}

/* ---- Half types, which are reached through float32 and round to even ---- */

typedef union {
  float value;
  uint32_t bits;
} Single;

static uint16_t to_bfloat16(float value) {
  uint32_t bits = (Single){value}.bits;
  return isnan(value) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static void store_float16(char *element, float value) {
  const float overflows = 65520.0f; /* Python raises an error from here on, where an array holds infinity. */
  PyFloat_Pack2(fabsf(value) >= overflows ? copysignf(INFINITY, value) : value, element, PY_LITTLE_ENDIAN);
}

/* ---- Storing and loading. Elements may be unaligned, and the processor is little-endian. ---- */

static uint64_t truncated(double value, const Dtype *dtype) {
  if (isnan(value)) return 0;
  if (value >= 0x1p63) return dtype->is_signed ? INT64_MAX : value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
  return (uint64_t)(value < -0x1p63 ? INT64_MIN : (int64_t)value);
}

static void store_integer(Call *c, void *element, const Dtype *dtype, const Number *number) {
  if (number->is_huge) fail(c, PyExc_ValueError, "an integer of more than 64 bits does not fit %s", dtype->name);
  uint64_t bits = number->kind <= KIND_INTEGER ? number->bits : truncated(number->real, dtype);
  memcpy(element, &bits, (size_t)dtype->size);
}

void store_number(Call *c, void *element, mlx_dtype dtype, const Number *number) {
  float parts[] = {(float)number->real, (float)number->imag};
  switch (dtype) {
  case MLX_BOOL: *(bool *)element = number->real != 0 || number->imag != 0; break;
  case MLX_FLOAT16: store_float16(element, parts[0]); break;
  case MLX_BFLOAT16: memcpy(element, &(uint16_t){to_bfloat16(parts[0])}, sizeof(uint16_t)); break;
  case MLX_FLOAT32: memcpy(element, parts, sizeof(float)); break;
  case MLX_FLOAT64: memcpy(element, &number->real, sizeof(double)); break;
  case MLX_COMPLEX64: memcpy(element, parts, sizeof parts); break;
  default: store_integer(c, element, &dtypes[dtype], number);
  }
}

#define LOAD(type) (*(type *)memcpy(&(type){0}, element, sizeof(type)))

PyObject *load_element(const void *element, mlx_dtype dtype) {
  switch (dtype) {
  case MLX_BOOL: return PyBool_FromLong(LOAD(uint8_t));
  case MLX_UINT8: return PyLong_FromLong(LOAD(uint8_t));
  case MLX_UINT16: return PyLong_FromLong(LOAD(uint16_t));
  case MLX_UINT32: return PyLong_FromLong(LOAD(uint32_t));
  case MLX_UINT64: return PyLong_FromUnsignedLongLong(LOAD(uint64_t));
  case MLX_INT8: return PyLong_FromLong(LOAD(int8_t));
  case MLX_INT16: return PyLong_FromLong(LOAD(int16_t));
  case MLX_INT32: return PyLong_FromLong(LOAD(int32_t));
  case MLX_INT64: return PyLong_FromLongLong(LOAD(int64_t));
  case MLX_FLOAT16: return PyFloat_FromDouble(PyFloat_Unpack2(element, PY_LITTLE_ENDIAN));
  case MLX_FLOAT32: return PyFloat_FromDouble(LOAD(float));
  case MLX_FLOAT64: return PyFloat_FromDouble(LOAD(double));
  case MLX_BFLOAT16: return PyFloat_FromDouble((Single){.bits = (uint32_t)LOAD(uint16_t) << 16}.value);
  default: {
    float parts[2];
    memcpy(parts, element, sizeof parts);
    return PyComplex_FromDoubles(parts[0], parts[1]);
  }
  }
}
