package braze

// #include "bridge.h"
import "C"

import (
	"fmt"
	"unsafe"
)

// FromSlice copies data, in row-major order, into an array of the given shape. With no shape it makes a vector.
func FromSlice[T Element](data []T, shape ...int) *Array {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	if !holds(shape, len(data)) {
		return &Array{err: fmt.Errorf("braze: %d elements do not make shape %v", len(data), shape)}
	}
	return fromMemory(first(data), shape)
}

// Scalar returns an array with no axes. An untyped 0.5 makes a float64, which widens whatever it meets:
// [Array.AddScalar] and [Array.MulScalar] do not.
func Scalar[T Element](value T) *Array { return fromMemory(&value, nil) }

// holds reports whether the extents multiply to n. It divides, which cannot overflow.
func holds(shape []int, n int) bool {
	for _, extent := range shape {
		if extent == 0 {
			return n == 0
		}
	}
	for _, extent := range shape {
		if extent < 0 || n%extent != 0 {
			return false
		}
		n /= extent
	}
	return n == 1
}

func fromMemory[T Element](data *T, shape []int) *Array {
	defer pace()
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_array_set_data(res, unsafe.Pointer(data), c.ints(shape), c.int(len(shape)), c.dtype(dtypeOf[T]()))
	})
}

// ToSlice evaluates a and returns a copy of its elements in row-major order. T must match its dtype.
func ToSlice[T Element](a *Array) (elements []T, err error) {
	defer pace()
	err = try(func(c *call) {
		x := c.array(a)
		if have, want := DType(C.mlx_array_dtype(x)), dtypeOf[T](); have != want {
			c.fail(fmt.Errorf("braze: cannot read an array of %v as %v; convert it with AsType", have, want))
		}
		if data, n := c.data(x); c.err == nil {
			elements = append([]T{}, unsafe.Slice((*T)(data), n)...)
		}
	})
	return elements, err
}

// data evaluates x, unless the call has failed, and returns its dense elements and their number.
func (c *call) data(x C.mlx_array) (unsafe.Pointer, int) {
	if c.err != nil {
		return nil, 0
	}
	n := int(C.mlx_array_size(x))
	if n == 0 {
		c.check(C.mlx_array_eval(x))
		return nil, 0
	}
	data := C.mlx_array_data_uint8(x) // The accessors differ only in the type of their pointer.
	if data == nil {
		c.check(1)
	}
	return unsafe.Pointer(data), n
}

// Item evaluates an array of one element and returns that. T must match its dtype.
func Item[T Element](a *Array) (T, error) {
	var zero T
	if shape := a.Shape(); !holds(shape, 1) {
		return zero, fmt.Errorf("braze: Item needs an array of one element, got shape %v", shape)
	}
	elements, err := ToSlice[T](a)
	if err != nil {
		return zero, err
	}
	return elements[0], nil
}
