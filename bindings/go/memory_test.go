package braze_test

import (
	"errors"
	"testing"

	"braze"
)

func TestFreeReleasesAtOnce(t *testing.T) {
	expectCollected(t)
	a := megabytes(t, 8)
	held := braze.ActiveMemory()
	a.Free()
	a.Free()
	if left := braze.ActiveMemory(); held < 8<<20 || left >= 1<<20 {
		t.Errorf("%d bytes before, and %d after", held, left)
	}
	expectIs(t, a.Exp().Err(), braze.ErrFreed)
}

func TestResultsOutliveWhatTheyCameFrom(t *testing.T) {
	x, f := vector(1, 2), braze.Compile(square)
	y := apply(t, f.Call, x)
	x.Free()
	f.Free()
	f.Free()
	expectValues(t, y, 1, 4)
	expectIs(t, errorOf(f.Call(y)), braze.ErrFreed)
}

func TestAFunctionMayFreeItselfAndItsArguments(t *testing.T) {
	var f *braze.Compiled
	x := vector(3)
	f = braze.Compile(func(args ...*braze.Array) ([]*braze.Array, error) {
		f.Free()
		x.Free()
		defer args[0].Free()
		return square(args...)
	})
	expectValues(t, apply(t, f.Call, x), 9)
}

func TestFreeMayRaceWithUse(t *testing.T) {
	for round := 0; round < 200; round++ {
		x, f := vector(3), braze.Compile(square)
		inParallel(8, func(i int) {
			if i%4 == 2 {
				x.Free()
				f.Free()
			} else if results, err := f.Call(x); !errors.Is(err, braze.ErrFreed) {
				expectIs(t, err, nil)
				expectValues(t, results[0], 9)
			}
		})
	}
}

func TestTheCollectorFreesAModelThatRefersToItself(t *testing.T) {
	var m struct {
		weights *braze.Array
		forward *braze.Compiled
	}
	m.weights = megabytes(t, 4)
	m.forward = braze.Compile(func(x ...*braze.Array) ([]*braze.Array, error) {
		return arrays{m.weights.Mul(x[0]).Max()}, nil
	})
	expectValues(t, apply(t, m.forward.Call, vector(1)), 4<<18-1)
	expectCollected(t)
}

// The loops make 1 GB of garbage, and too little on the Go heap to start a cycle.
func TestGarbageIsBoundedWithoutFree(t *testing.T) {
	for _, goroutines := range []int{1, 8} {
		expectCollected(t)
		inParallel(goroutines, func(int) {
			for i := 0; i < 256/goroutines; i++ {
				megabytes(t, 4)
				if held := braze.ActiveMemory(); held > 512<<20 {
					t.Errorf("%d MB are held, with %d goroutines", held>>20, goroutines)
					return
				}
			}
		})
	}
}
