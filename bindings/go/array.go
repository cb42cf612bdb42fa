package braze

// #include "bridge.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// An Array is an immutable array whose values are computed when they are needed, or the error of the op that failed to
// make one. Hold it by pointer: a copy of the struct would not keep the elements alive.
type Array struct {
	_ noCopy
	handle
	err error
}

// noCopy makes go vet report a copy of the struct that holds it.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

func adopt(x C.mlx_array) *Array {
	a := &Array{handle: newHandle(x.ctx, destroyArray)}
	runtime.SetFinalizer(a, (*Array).free)
	return a
}

func destroyArray(ctx unsafe.Pointer) { C.mlx_array_free(C.mlx_array{ctx: ctx}) }

// Free releases the array without waiting for the collector. Calls in progress and arrays made from it are unaffected;
// later uses give [ErrFreed]. Freeing twice, or freeing nil, does nothing.
func (a *Array) Free() {
	if a != nil {
		a.free()
	}
}

// Err returns the first error on the way to this array. It computes nothing, so a failure that depends on values, such
// as an index out of range, is left for [Eval] or a read to report.
func (a *Array) Err() error {
	return try(func(c *call) { c.array(a) })
}

// DType returns the type of the elements, or [Invalid] if the array has an error.
func (a *Array) DType() DType {
	var dtype DType
	if try(func(c *call) { dtype = DType(C.mlx_array_dtype(c.array(a))) }) != nil {
		return Invalid
	}
	return dtype
}

// Rank returns the number of axes, or 0 if the array has an error.
func (a *Array) Rank() (rank int) {
	_ = try(func(c *call) { rank = int(C.mlx_array_ndim(c.array(a))) })
	return rank
}

// Shape returns the extent of each axis, or nil if the array has an error. Under [CompileShapeless] it pins them all.
func (a *Array) Shape() (shape []int) {
	_ = try(func(c *call) {
		x := c.array(a)
		if extents := C.mlx_array_shape(x); extents != nil {
			shape = make([]int, C.mlx_array_ndim(x))
			for i, extent := range unsafe.Slice(extents, len(shape)) {
				shape[i] = int(extent)
			}
		}
	})
	return shape
}

// Dim returns the extent of one axis. Under [CompileShapeless] it pins that axis alone.
func (a *Array) Dim(axis int) (extent int, err error) {
	err = try(func(c *call) {
		x := c.array(a)
		if axis := c.axis(x, axis); c.err == nil {
			extent = int(C.mlx_array_dim(x, axis))
		}
	})
	return extent, err
}

// String evaluates the array and returns text such as "array([1, 2], dtype=int32)", or that of its error.
func (a *Array) String() (text string) {
	err := try(func(c *call) {
		var s C.mlx_string
		if c.check(C.mlx_array_tostring(&s, c.array(a))); c.err == nil {
			text = C.GoString(C.mlx_string_data(s))
		}
		C.mlx_string_free(s)
	})
	if err != nil {
		return err.Error()
	}
	pace()
	return text
}

// Eval computes the arrays together, fusing what it can. A loop that feeds its results back should call it on each
// turn, or the work that is waiting grows without end.
func Eval(arrays ...*Array) error {
	defer pace()
	return try(func(c *call) { c.check(C.mlx_eval(c.vector(arrays))) })
}
