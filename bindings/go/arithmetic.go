package braze

// #include "bridge.h"
import "C"

import "unsafe"

func unary(f unsafe.Pointer, a *Array) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.bridge_unary(C.bridge_unary_op(f), res, c.array(a), stream)
	})
}

func binary(f unsafe.Pointer, a, b *Array) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.bridge_binary(C.bridge_binary_op(f), res, c.array(a), c.array(b), stream)
	})
}

// Neg returns -a.
func (a *Array) Neg() *Array { return unary(C.mlx_negative, a) }

// Abs returns the magnitude of each element.
func (a *Array) Abs() *Array { return unary(C.mlx_abs, a) }

// Sign returns -1, 0 or 1 for each element.
func (a *Array) Sign() *Array { return unary(C.mlx_sign, a) }

// Square returns a * a.
func (a *Array) Square() *Array { return unary(C.mlx_square, a) }

// Sqrt returns the square root of each element.
func (a *Array) Sqrt() *Array { return unary(C.mlx_sqrt, a) }

// Rsqrt returns the reciprocal of each square root.
func (a *Array) Rsqrt() *Array { return unary(C.mlx_rsqrt, a) }

// Floor rounds down.
func (a *Array) Floor() *Array { return unary(C.mlx_floor, a) }

// Ceil rounds up.
func (a *Array) Ceil() *Array { return unary(C.mlx_ceil, a) }

// Exp returns e to the power of each element.
func (a *Array) Exp() *Array { return unary(C.mlx_exp, a) }

// Log returns the natural logarithm of each element.
func (a *Array) Log() *Array { return unary(C.mlx_log, a) }

// Log1p returns log(1 + a), which stays accurate near 0.
func (a *Array) Log1p() *Array { return unary(C.mlx_log1p, a) }

// Sigmoid returns 1 / (1 + exp(-a)).
func (a *Array) Sigmoid() *Array { return unary(C.mlx_sigmoid, a) }

// Erf returns the error function of each element.
func (a *Array) Erf() *Array { return unary(C.mlx_erf, a) }

// Sin returns the sine of each element, in radians.
func (a *Array) Sin() *Array { return unary(C.mlx_sin, a) }

// Cos returns the cosine of each element, in radians.
func (a *Array) Cos() *Array { return unary(C.mlx_cos, a) }

// Tanh returns the hyperbolic tangent of each element.
func (a *Array) Tanh() *Array { return unary(C.mlx_tanh, a) }

// Not returns !a.
func (a *Array) Not() *Array { return unary(C.mlx_logical_not, a) }

// StopGradient returns the same values, as a constant for [ValueAndGrad].
func (a *Array) StopGradient() *Array { return unary(C.mlx_stop_gradient, a) }

// Add returns a + b.
func (a *Array) Add(b *Array) *Array { return binary(C.mlx_add, a, b) }

// Sub returns a - b.
func (a *Array) Sub(b *Array) *Array { return binary(C.mlx_subtract, a, b) }

// Mul returns a * b, element by element.
func (a *Array) Mul(b *Array) *Array { return binary(C.mlx_multiply, a, b) }

// Div returns a / b. Integers give float32.
func (a *Array) Div(b *Array) *Array { return binary(C.mlx_divide, a, b) }

// Pow returns a to the power b.
func (a *Array) Pow(b *Array) *Array { return binary(C.mlx_power, a, b) }

// Maximum returns the greater of each pair.
func (a *Array) Maximum(b *Array) *Array { return binary(C.mlx_maximum, a, b) }

// Minimum returns the lesser of each pair.
func (a *Array) Minimum(b *Array) *Array { return binary(C.mlx_minimum, a, b) }

// Equal returns a == b, element by element.
func (a *Array) Equal(b *Array) *Array { return binary(C.mlx_equal, a, b) }

// NotEqual returns a != b, element by element.
func (a *Array) NotEqual(b *Array) *Array { return binary(C.mlx_not_equal, a, b) }

// Less returns a < b.
func (a *Array) Less(b *Array) *Array { return binary(C.mlx_less, a, b) }

// LessEqual returns a <= b.
func (a *Array) LessEqual(b *Array) *Array { return binary(C.mlx_less_equal, a, b) }

// Greater returns a > b.
func (a *Array) Greater(b *Array) *Array { return binary(C.mlx_greater, a, b) }

// GreaterEqual returns a >= b.
func (a *Array) GreaterEqual(b *Array) *Array { return binary(C.mlx_greater_equal, a, b) }

// And returns a && b.
func (a *Array) And(b *Array) *Array { return binary(C.mlx_logical_and, a, b) }

// Or returns a || b.
func (a *Array) Or(b *Array) *Array { return binary(C.mlx_logical_or, a, b) }

// MatMul returns the matrix product over the last two axes. The others broadcast.
func (a *Array) MatMul(b *Array) *Array { return binary(C.mlx_matmul, a, b) }

// AddScalar returns a + value. A float or complex array keeps its dtype, and any other gives float32.
func (a *Array) AddScalar(value float64) *Array { return withScalar(C.mlx_add, a, value) }

// MulScalar returns a * value. A float or complex array keeps its dtype, and any other gives float32.
func (a *Array) MulScalar(value float64) *Array { return withScalar(C.mlx_multiply, a, value) }

func withScalar(f unsafe.Pointer, a *Array, value float64) *Array {
	var b *Array
	switch dtype := a.DType(); dtype {
	case Float64:
		b = Scalar(value)
	case Float16, BFloat16:
		b = Scalar(value).AsType(dtype)
	default:
		b = Scalar(float32(value))
	}
	defer b.Free()
	return binary(f, a, b)
}

// AsType converts the elements. Floats become integers by truncation.
func (a *Array) AsType(dtype DType) *Array {
	return op(func(c *call, res *C.mlx_array) C.int { return C.mlx_astype(res, c.array(a), c.dtype(dtype), stream) })
}

// Where takes from x where the condition holds, and from y elsewhere.
func Where(condition, x, y *Array) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_where(res, c.array(condition), c.array(x), c.array(y), stream)
	})
}
