package braze

// #include "bridge.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// A Func is a function on arrays that can be compiled or differentiated.
//
// It runs on a goroutine of its own while the caller waits. The caller gets its error, or that of a result that has
// one. If it panics, the caller panics with a [*PanicError]; if it calls runtime.Goexit, so does the caller.
//
// A goroutine that it starts may apply ops to its arguments. If that goroutine calls a [Compiled], it must pass them as
// arguments, and not let the compiled function capture them.
type Func func(args ...*Array) ([]*Array, error)

// Compiled is a function that is traced once and then replayed as fused kernels. All goroutines share its traces.
type Compiled struct {
	f       Func
	closure *handle // Has the finalizer. One on Compiled would never run if f referred back to it.
	err     error
}

// Compile returns a form of f that runs f only on the first call with each set of shapes and dtypes.
//
// f receives placeholders, whose values cannot be read, and whatever it captures is frozen. A trace that fails is not
// kept. Goroutines that make a first call at the same time may each run f.
func Compile(f Func) *Compiled { return compile(f, false) }

// CompileShapeless is like [Compile], but one trace serves all shapes of the same ranks. An extent that f reads, or
// that an op cannot adapt to, is pinned: a call that differs there is traced again.
func CompileShapeless(f Func) *Compiled { return compile(f, true) }

func compile(f Func, shapeless bool) *Compiled {
	var res C.mlx_closure
	if err := try(func(c *call) { c.check(C.mlx_compile(&res, plain, C.bool(shapeless))) }); err != nil {
		return &Compiled{err: err}
	}
	closure := newHandle(res.ctx, destroyClosure)
	runtime.SetFinalizer(&closure, (*handle).free)
	return &Compiled{f: f, closure: &closure}
}

func destroyClosure(ctx unsafe.Pointer) { C.mlx_closure_free(C.mlx_closure{ctx: ctx}) }

// Call applies the function. The results are lazy, like those of an op. The method value is itself a [Func], so it can
// be differentiated or called from other compiled functions.
func (f *Compiled) Call(args ...*Array) ([]*Array, error) {
	if f == nil {
		return nil, ErrNil
	}
	return listOp(func(c *call, res *C.mlx_vector_array) C.int {
		closure, inputs := c.closure(f), c.vector(args)
		return c.withBody(f.f, func(body C.uintptr_t) C.int { return C.bridge_apply(res, closure, body, inputs) })
	})
}

func (c *call) closure(f *Compiled) C.mlx_closure {
	switch {
	case f.err != nil:
		c.fail(f.err)
	case f.closure == nil:
		c.fail(ErrFreed)
	case c.borrow(f.closure) && !bool(C.bridge_in_body()):
		return C.mlx_closure{ctx: f.closure.ctx}
	}
	// Under another transform the function is simply called, since a trace would freeze what it captures from that.
	return plain
}

// Free drops the traces without waiting for the collector. Calls in progress and their results are unaffected; later
// calls give [ErrFreed]. Freeing twice, or freeing nil, does nothing.
func (f *Compiled) Free() {
	if f != nil && f.closure != nil {
		f.closure.free()
	}
}

// A GradFunc returns the results of a function, and the gradients of the first of them.
type GradFunc func(args ...*Array) (values, grads []*Array, err error)

// ValueAndGrad differentiates the first result of f, which must have no axes, with respect to the arguments at the
// given positions, or to the first if there are none. The gradients come in ascending order of position.
//
// Each call runs f. To run it once, compile the function that makes the call.
func ValueAndGrad(f Func, positions ...int) GradFunc {
	positions = append([]int(nil), positions...)
	if len(positions) == 0 {
		positions = []int{0}
	}
	return func(args ...*Array) (values, grads []*Array, err error) {
		err = try(func(c *call) {
			v, g, inputs, argnums := c.newVector(), c.newVector(), c.vector(args), c.ints(positions)
			c.check(c.withBody(f, func(body C.uintptr_t) C.int {
				return C.bridge_value_and_grad(v, g, plain, body, inputs, argnums, count(positions))
			}))
			values, grads = c.unpack(*v), c.unpack(*g)
		})
		return values, grads, err
	}
}
