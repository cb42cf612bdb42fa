package braze_test

import (
	"errors"
	"runtime"
	"testing"

	"braze"
)

var errTest = errors.New("the function's own error")

// forEachTransform gives a test each way of having f called back. Afterwards the argument must have been released, and
// the thread must be out of the trace, or compiled functions would no longer be cached there.
func forEachTransform(t *testing.T, f braze.Func, test func(t *testing.T, call func() error)) {
	for name, transformed := range map[string]braze.Func{
		"compile":   braze.Compile(f).Call,
		"shapeless": braze.CompileShapeless(f).Call,
		"gradient":  gradient(f),
		"nested":    braze.Compile(gradient(braze.Compile(f).Call)).Call,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func() error {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				defer expectCaching(t)
				return errorOf(transformed(megabytes(t, 1).AsType(braze.Float32)))
			})
			expectCollected(t)
		})
	}
}

func expectCaching(t *testing.T) {
	var runs int32
	f := braze.Compile(counted(&runs, square))
	apply(t, f.Call, vector(2))
	expectValues(t, apply(t, f.Call, vector(3)), 9)
	expectEqual(t, runs, int32(1))
}

func panicOf(call func() error) (p *braze.PanicError) {
	defer func() { p, _ = recover().(*braze.PanicError) }()
	_ = call()
	return nil
}

func TestAnErrorReachesTheCallerEachTime(t *testing.T) {
	f := func(...*braze.Array) ([]*braze.Array, error) { return nil, errTest }
	forEachTransform(t, f, func(t *testing.T, call func() error) {
		expectIs(t, call(), errTest)
		expectIs(t, call(), errTest)
	})
}

func TestAFailedResultReachesTheCaller(t *testing.T) {
	f := func(x ...*braze.Array) ([]*braze.Array, error) { return arrays{x[0].Reshape(7).Sum()}, nil }
	forEachTransform(t, f, func(t *testing.T, call func() error) { expectError(t, call(), "[reshape]", "7") })
}

func TestANilResultIsAnError(t *testing.T) {
	f := func(...*braze.Array) ([]*braze.Array, error) { return arrays{nil}, nil }
	forEachTransform(t, f, func(t *testing.T, call func() error) { expectIs(t, call(), braze.ErrNil) })
}

func explode(...*braze.Array) ([]*braze.Array, error) { panic(errTest) }

func TestAPanicReachesTheCallerWithItsStack(t *testing.T) {
	forEachTransform(t, explode, func(t *testing.T, call func() error) {
		p := panicOf(call)
		if p == nil {
			t.Fatal("no panic")
		}
		expectEqual(t, p.Value, errTest)
		expectIs(t, p, errTest)
		expectError(t, p, errTest.Error(), "braze_test.explode")
	})
}

func TestOddPanicsReachTheCaller(t *testing.T) {
	for _, f := range []braze.Func{
		func(...*braze.Array) ([]*braze.Array, error) { panic(nil) },
		func(...*braze.Array) ([]*braze.Array, error) { return *(*arrays)(nil), nil }, // Arrives as a signal.
	} {
		if panicOf(func() error { return errorOf(braze.Compile(f).Call()) }) == nil {
			t.Error("no panic")
		}
	}
}

func TestGoexitEndsTheCaller(t *testing.T) {
	f := func(...*braze.Array) ([]*braze.Array, error) {
		runtime.Goexit()
		return nil, nil
	}
	forEachTransform(t, f, func(t *testing.T, call func() error) {
		inParallel(4, func(int) { t.Errorf("the call returned, with error %v", call()) })
	})
}

func TestEachCallerGetsItsOwnOutcome(t *testing.T) {
	f := braze.Compile(func(x ...*braze.Array) ([]*braze.Array, error) {
		if n, _ := x[0].Dim(0); n%2 == 1 {
			panic(n)
		}
		return sumOfSquares(x...)
	})
	inParallel(64, func(n int) {
		p := panicOf(func() error {
			expectValues(t, apply(t, f.Call, braze.Ones(braze.Float32, n)), float64(n))
			return nil
		})
		if (p != nil) != (n%2 == 1) || p != nil && p.Value != n {
			t.Errorf("call %d ended with the panic %v", n, p)
		}
	})
}
