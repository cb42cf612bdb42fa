package braze

import (
	"sync/atomic"
	"unsafe"
)

// A handle owns a C object. It counts the calls that are using it, so that freeing it during one is safe.
type handle struct {
	ctx     unsafe.Pointer
	destroy func(ctx unsafe.Pointer)
	users   int32 // The owner, until it frees the handle, and each call in progress.
	owned   int32 // 1 until then.
}

func newHandle(ctx unsafe.Pointer, destroy func(unsafe.Pointer)) handle {
	return handle{ctx: ctx, destroy: destroy, users: 1, owned: 1}
}

func (h *handle) live() bool { return atomic.LoadInt32(&h.owned) == 1 }

func (h *handle) acquire() bool {
	for {
		users := atomic.LoadInt32(&h.users)
		if users == 0 || !h.live() {
			return false
		}
		if atomic.CompareAndSwapInt32(&h.users, users, users+1) {
			return true
		}
	}
}

func (h *handle) release() {
	if atomic.AddInt32(&h.users, -1) == 0 {
		h.destroy(h.ctx)
	}
}

// free gives up the owner's share, once.
func (h *handle) free() {
	if atomic.CompareAndSwapInt32(&h.owned, 1, 0) {
		h.release()
	}
}
