package braze

// #include "bridge.h"
import "C"

// Zeros returns an array of zeros.
func Zeros(dtype DType, shape ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_zeros(res, c.ints(shape), count(shape), c.dtype(dtype), stream)
	})
}

// Ones returns an array of ones.
func Ones(dtype DType, shape ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_ones(res, c.ints(shape), count(shape), c.dtype(dtype), stream)
	})
}

// Arange returns a vector that counts by step from start up to stop, which it leaves out.
func Arange(dtype DType, start, stop, step float64) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_arange(res, C.double(start), C.double(stop), C.double(step), c.dtype(dtype), stream)
	})
}
