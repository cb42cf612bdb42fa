package braze

// #include "bridge.h"
import "C"

import "unsafe"

func reduce(f unsafe.Pointer, a *Array, axes []int) *Array {
	if len(axes) == 0 {
		axes = make([]int, a.Rank())
		for i := range axes {
			axes[i] = i
		}
	}
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.bridge_reduce(C.bridge_reduce_op(f), res, c.array(a), c.ints(axes), count(axes), stream)
	})
}

// Sum adds along the axes, or along all if there are none. Like every reduction it drops them, and
// [Array.ExpandDims] of the same axes puts them back.
func (a *Array) Sum(axes ...int) *Array { return reduce(C.mlx_sum_axes, a, axes) }

// Prod multiplies along the axes, or along all.
func (a *Array) Prod(axes ...int) *Array { return reduce(C.mlx_prod_axes, a, axes) }

// Mean averages along the axes, or along all. Integers give float32.
func (a *Array) Mean(axes ...int) *Array { return reduce(C.mlx_mean_axes, a, axes) }

// Max returns the greatest element along the axes, or along all. NaN spreads.
func (a *Array) Max(axes ...int) *Array { return reduce(C.mlx_max_axes, a, axes) }

// Min returns the least element along the axes, or along all. NaN spreads.
func (a *Array) Min(axes ...int) *Array { return reduce(C.mlx_min_axes, a, axes) }

// All reports whether every element is true along the axes, or along all.
func (a *Array) All(axes ...int) *Array { return reduce(C.mlx_all_axes, a, axes) }

// Any reports whether some element is true along the axes, or along all.
func (a *Array) Any(axes ...int) *Array { return reduce(C.mlx_any_axes, a, axes) }

// LogSumExp returns log(sum(exp(a))) along the axes, or along all, without overflow.
func (a *Array) LogSumExp(axes ...int) *Array { return reduce(C.mlx_logsumexp_axes, a, axes) }

// ArgMax returns the uint32 position of the first greatest element along an axis, or of the first NaN.
func (a *Array) ArgMax(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_argmax_axis(res, c.array(a), c.int(axis), false, stream)
	})
}

// ArgMin returns the uint32 position of the first least element along an axis, or of the first NaN.
func (a *Array) ArgMin(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_argmin_axis(res, c.array(a), c.int(axis), false, stream)
	})
}

// Softmax returns exp(a), scaled to sum to 1 along an axis.
func (a *Array) Softmax(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_softmax_axis(res, c.array(a), c.int(axis), true, stream)
	})
}

// CumSum returns the running sum along an axis, each element included in its own.
func (a *Array) CumSum(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_cumsum_axis(res, c.array(a), c.int(axis), false, true, C.mlx_optional_dtype{}, stream)
	})
}

// Sort puts an axis in ascending order, with NaN last.
func (a *Array) Sort(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_sort_axis(res, c.array(a), c.int(axis), stream)
	})
}

// ArgSort returns the uint32 positions that sort an axis. Equal elements keep their order.
func (a *Array) ArgSort(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_argsort_axis(res, c.array(a), c.int(axis), stream)
	})
}
