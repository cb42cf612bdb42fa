package braze

// #include "bridge.h"
import "C"

import (
	"fmt"
	"runtime"
	"runtime/cgo"
	"runtime/debug"
)

// A PanicError is what a transformed function panics with, in its caller's goroutine, when the [Func] panicked.
type PanicError struct {
	Value any    // What the Func panicked with.
	Stack []byte // Where it did.
}

// Error returns the value and the stack.
func (p *PanicError) Error() string { return fmt.Sprintf("%v\n\n%s", p.Value, p.Stack) }

// Unwrap returns the value if that is an error.
func (p *PanicError) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// A body is the Go function of one call of a transform, and how it ended.
//
// Nothing may unwind through the C frames under a callback: the trace would leak, and the thread would count as tracing
// for ever. Since runtime.Goexit cannot be stopped, the function gets a goroutine of its own. If it ends badly the
// callback fails, C cleans up, and the caller then ends in the same way.
type body struct {
	f        Func
	results  []*Array
	err      error
	panicked *PanicError
	exited   bool
}

// withBody runs apply, a C function that may call f back through the handle that it is given.
func (c *call) withBody(f Func, apply func(body C.uintptr_t) C.int) C.int {
	if f == nil {
		c.fail(ErrNil)
	}
	if c.err != nil {
		return 1
	}
	b := &body{f: f}
	h := cgo.NewHandle(b)
	status := apply(C.uintptr_t(h))
	h.Delete()
	switch {
	case b.exited:
		runtime.Goexit()
	case b.panicked != nil:
		panic(b.panicked)
	}
	c.fail(b.err)
	return status
}

//export brazeRunBody
func brazeRunBody(h C.uintptr_t, res *C.mlx_vector_array, args C.mlx_vector_array) C.int {
	b := cgo.Handle(h).Value().(*body)
	b.err = try(func(c *call) {
		if arrays := c.unpack(args); c.err == nil {
			done := make(chan struct{})
			go b.run(arrays, done)
			<-done
			c.fail(b.err)
			c.pack(res, b.results)
		}
	})
	if b.err != nil || b.panicked != nil || b.exited {
		return 1
	}
	return 0
}

func (b *body) run(args []*Array, done chan<- struct{}) {
	defer close(done)
	// The library knows only that the caller's thread is tracing, so this one is marked for Compiled.Call to see.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.bridge_set_in_body(true)
	defer C.bridge_set_in_body(false)

	b.exited = true
	b.runRecovering(args)
	b.exited = false // Only Goexit skips this.
}

func (b *body) runRecovering(args []*Array) {
	returned := false // Before Go 1.21, recover cannot tell panic(nil) from a return.
	defer func() {
		switch value := recover().(type) {
		case *PanicError:
			b.panicked = value
		default:
			if !returned {
				b.panicked = &PanicError{value, debug.Stack()}
			}
		}
	}()
	b.results, b.err = b.f(args...)
	returned = true
}
