package braze

// #include "bridge.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
)

var (
	// ErrFreed reports the use of an array or a compiled function after its Free, or of their zero values.
	ErrFreed = errors.New("braze: use of a freed value")
	// ErrNil reports a nil array or function.
	ErrNil = errors.New("braze: nil array or function")
)

var (
	stream C.mlx_stream  // Only a label, so one serves every goroutine.
	plain  C.mlx_closure // Runs the body that it is applied with.
)

func init() {
	C.bridge_catch_errors()
	stream = C.mlx_default_cpu_stream_new()
	plain = C.bridge_new_closure()
}

// A call converts the arguments of one C function, keeps them alive and remembers the first error. An argument that
// cannot be converted becomes an empty handle or a zero, which C takes safely, so no step needs a check of its own.
type call struct {
	err      error
	borrowed []*handle
	vectors  []*C.mlx_vector_array
	room     [3]*handle // Spares most calls an allocation for borrowed.
}

// try runs f as a call, and returns its first error.
func try(f func(c *call)) error {
	c := &call{}
	c.borrowed = c.room[:0]
	runtime.LockOSThread() // The handler leaves its message on the thread that failed.
	defer c.finish()
	f(c)
	return c.err
}

func (c *call) finish() {
	runtime.UnlockOSThread()
	for _, v := range c.vectors {
		C.mlx_vector_array_free(*v)
	}
	for _, h := range c.borrowed {
		h.release()
	}
}

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// check takes the status of a C function.
func (c *call) check(status C.int) {
	if status != 0 && c.err == nil {
		c.err = errors.New("braze: " + C.GoString(C.bridge_last_error()))
	}
}

// borrow keeps h alive until the call ends, and reports whether it could.
func (c *call) borrow(h *handle) bool {
	if !h.acquire() {
		c.fail(ErrFreed)
		return false
	}
	c.borrowed = append(c.borrowed, h)
	return true
}

func (c *call) array(a *Array) C.mlx_array {
	switch {
	case a == nil:
		c.fail(ErrNil)
	case a.err != nil:
		c.fail(a.err)
	case c.borrow(&a.handle):
		return C.mlx_array{ctx: a.ctx}
	}
	return C.mlx_array{}
}

// newVector returns an empty handle, to receive a result that lasts until the call ends.
func (c *call) newVector() *C.mlx_vector_array {
	v := new(C.mlx_vector_array)
	c.vectors = append(c.vectors, v)
	return v
}

func (c *call) vector(arrays []*Array) C.mlx_vector_array {
	v := c.newVector()
	c.pack(v, arrays)
	return *v
}

func (c *call) pack(v *C.mlx_vector_array, arrays []*Array) {
	handles := make([]C.mlx_array, len(arrays))
	for i, a := range arrays {
		handles[i] = c.array(a)
	}
	c.check(C.mlx_vector_array_set_data(v, first(handles), count(handles)))
}

// unpack returns nil once the call has failed.
func (c *call) unpack(v C.mlx_vector_array) []*Array {
	if c.err != nil {
		return nil
	}
	arrays := make([]*Array, C.mlx_vector_array_size(v))
	for i := range arrays {
		var item C.mlx_array
		if c.check(C.mlx_vector_array_get(&item, v, C.size_t(i))); c.err != nil {
			return nil
		}
		arrays[i] = adopt(item)
	}
	return arrays
}

func (c *call) int(n int) C.int {
	if int(C.int(n)) != n {
		c.fail(fmt.Errorf("braze: %d does not fit in the 32 bits of an extent, axis or position", n))
		return 0
	}
	return C.int(n)
}

func (c *call) ints(list []int) *C.int {
	converted := make([]C.int, len(list))
	for i, n := range list {
		converted[i] = c.int(n)
	}
	return first(converted)
}

// axis checks an axis of x, and counts it from the start.
func (c *call) axis(x C.mlx_array, axis int) C.int {
	rank := int(C.mlx_array_ndim(x))
	if axis < -rank || axis >= rank {
		c.fail(fmt.Errorf("braze: an array of rank %d has no axis %d", rank, axis))
		return 0
	}
	return C.int((axis + rank) % rank)
}

func first[T any](list []T) *T {
	if len(list) == 0 {
		return nil
	}
	return &list[0]
}

func count[T any](list []T) C.size_t { return C.size_t(len(list)) }

// op runs a C function that gives one array.
func op(f func(c *call, res *C.mlx_array) C.int) *Array {
	var res C.mlx_array
	if err := try(func(c *call) { c.check(f(c, &res)) }); err != nil {
		C.mlx_array_free(res)
		return &Array{err: err}
	}
	return adopt(res)
}

// listOp runs a C function that gives a list of arrays.
func listOp(f func(c *call, res *C.mlx_vector_array) C.int) (arrays []*Array, err error) {
	err = try(func(c *call) {
		res := c.newVector()
		c.check(f(c, res))
		arrays = c.unpack(*res)
	})
	return arrays, err
}
