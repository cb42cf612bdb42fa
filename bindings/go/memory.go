package braze

// #include "bridge.h"
import "C"

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// ActiveMemory returns the bytes that arrays hold now, in the whole process. Go's own statistics leave them out.
func ActiveMemory() uint64 { return uint64(C.bridge_active_memory()) }

const minSlack = 64 << 20

var (
	floor      uint64     // The least active memory seen since the last forced collection: an estimate of what is live.
	collecting sync.Mutex // Held through a forced collection, so that other goroutines wait instead of allocating more.
)

// pace follows whatever may allocate elements. To the collector an array is a few words, so a loop could fill the
// machine with dead ones before the Go heap grew enough to start a cycle.
func pace() {
	if !overBudget() {
		return
	}
	collecting.Lock()
	defer collecting.Unlock()
	if overBudget() {
		collect()
		atomic.StoreUint64(&floor, ActiveMemory())
	}
}

// overBudget allows twice the floor and some slack. The slack grows with the Go heap, as the cost of a cycle does.
func overBudget() bool {
	active, least := ActiveMemory(), atomic.LoadUint64(&floor)
	if active < least {
		atomic.CompareAndSwapUint64(&floor, least, active)
	}
	return active > 2*least+minSlack && active-2*least > heapGoal()
}

func heapGoal() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// collect runs a cycle, and waits until its finalizers are under way. The wait is bounded because some other finalizer
// may block them, or be the caller.
func collect() {
	type sentinel struct{ done chan struct{} }
	done := make(chan struct{})
	runtime.SetFinalizer(&sentinel{done}, func(s *sentinel) { close(s.done) })
	runtime.GC()
	select {
	case <-done:
	case <-time.After(100 * time.Millisecond):
	}
}
