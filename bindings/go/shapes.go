package braze

// #include "bridge.h"
import "C"

import "math"

// Reshape keeps the elements in row-major order. One extent may be -1, and is then worked out.
func (a *Array) Reshape(shape ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_reshape(res, c.array(a), c.ints(shape), count(shape), stream)
	})
}

// Transpose puts the axes in the given order, or reverses them if there is none.
func (a *Array) Transpose(axes ...int) *Array {
	if len(axes) == 0 {
		return unary(C.mlx_transpose, a)
	}
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_transpose_axes(res, c.array(a), c.ints(axes), count(axes), stream)
	})
}

// ExpandDims adds axes of extent 1, at the given positions of the result.
func (a *Array) ExpandDims(axes ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_expand_dims_axes(res, c.array(a), c.ints(axes), count(axes), stream)
	})
}

// Squeeze drops an axis of extent 1.
func (a *Array) Squeeze(axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_squeeze_axis(res, c.array(a), c.int(axis), stream)
	})
}

// BroadcastTo repeats the array to fill a shape.
func (a *Array) BroadcastTo(shape ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_broadcast_to(res, c.array(a), c.ints(shape), count(shape), stream)
	})
}

// Slice keeps the positions from start up to stop along an axis. Negative ones count from the end, and both are clamped
// to the axis, so math.MaxInt stands for its end.
func (a *Array) Slice(axis, start, stop int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		x := c.array(a)
		along, rank := c.axis(x, axis), C.mlx_array_ndim(x)
		if c.err != nil {
			return 1
		}
		starts, stops, strides := make([]C.int, rank), make([]C.int, rank), make([]C.int, rank)
		for i := range stops {
			stops[i], strides[i] = math.MaxInt32, 1
		}
		starts[along], stops[along] = clamp(start), clamp(stop)
		return C.mlx_slice(res, x, first(starts), rank, first(stops), rank, first(strides), rank, stream)
	})
}

func clamp(position int) C.int {
	return C.int(math.Max(math.MinInt32, math.Min(math.MaxInt32, float64(position))))
}

// Take picks the slices at the given indices of an axis. An index out of range is an error at evaluation.
func (a *Array) Take(indices *Array, axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_take_axis(res, c.array(a), c.array(indices), c.int(axis), stream)
	})
}

// TakeAlong picks an element along the axis for each index. The indices have the rank of a, and broadcast with its
// other axes.
func (a *Array) TakeAlong(indices *Array, axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_take_along_axis(res, c.array(a), c.array(indices), c.int(axis), stream)
	})
}

// Concatenate joins arrays along an axis that they have.
func Concatenate(axis int, arrays ...*Array) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_concatenate_axis(res, c.vector(arrays), c.int(axis), stream)
	})
}

// Stack joins arrays of one shape along a new axis.
func Stack(axis int, arrays ...*Array) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_stack_axis(res, c.vector(arrays), c.int(axis), stream)
	})
}

// Split cuts an axis into equal parts.
func (a *Array) Split(axis, parts int) ([]*Array, error) {
	return listOp(func(c *call, res *C.mlx_vector_array) C.int {
		return C.mlx_split(res, c.array(a), c.int(parts), c.int(axis), stream)
	})
}
