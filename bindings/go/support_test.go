package braze_test

import (
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"braze"
)

type arrays = []*braze.Array

func vector(values ...float32) *braze.Array { return braze.FromSlice(values) }

// megabytes returns an array whose memory is allocated already.
func megabytes(t *testing.T, n int) *braze.Array {
	a := braze.Arange(braze.Int32, 0, float64(n<<18), 1)
	expectIs(t, braze.Eval(a), nil)
	return a
}

func square(x ...*braze.Array) ([]*braze.Array, error) { return arrays{x[0].Square()}, nil }

func sumOfSquares(x ...*braze.Array) ([]*braze.Array, error) { return arrays{x[0].Square().Sum()}, nil }

func counted(runs *int32, f braze.Func) braze.Func {
	return func(x ...*braze.Array) ([]*braze.Array, error) {
		atomic.AddInt32(runs, 1)
		return f(x...)
	}
}

// gradient returns the derivative of f with respect to its first argument.
func gradient(f braze.Func) braze.Func {
	return func(x ...*braze.Array) ([]*braze.Array, error) {
		_, grads, err := braze.ValueAndGrad(f)(x...)
		return grads, err
	}
}

// apply returns the first result of f.
func apply(t *testing.T, f braze.Func, args ...*braze.Array) *braze.Array {
	t.Helper()
	results, err := f(args...)
	if err != nil {
		t.Error(err)
		return nil
	}
	return results[0]
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// expectValues allows for a few roundings to float32.
func expectValues(t *testing.T, a *braze.Array, want ...float64) {
	t.Helper()
	got, err := braze.ToSlice[float64](a.AsType(braze.Float64))
	ok := err == nil && len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		ok = math.Abs(got[i]-want[i]) <= 5e-7*math.Abs(want[i])
	}
	if !ok {
		t.Errorf("got %v (error %v), want %v", got, err, want)
	}
}

func expectIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func inParallel(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := 0; i < n; i++ {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			f(i)
		}(i)
	}
	group.Wait()
}

// expectCollected waits until the arrays of this test, and of those before it, are gone.
func expectCollected(t *testing.T) {
	t.Helper()
	const smallArrays = 1 << 19
	for i := 0; i < 2000; i++ {
		runtime.GC()
		if braze.ActiveMemory() < smallArrays {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Errorf("%d bytes are still held", braze.ActiveMemory())
}
