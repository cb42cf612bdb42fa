// Command go checks that a Go function can be compiled: braze traces it through a cgo callback, replays the trace
// from any goroutine, reports its failures and releases it. To run it after make:
//
//	CGO_LDFLAGS=-L$PWD/../../build LD_LIBRARY_PATH=../../build go run .
package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../include
#cgo LDFLAGS: -lmlxc
#include <mlx/c/mlx.h>

int callBody(mlx_vector_array *results, mlx_vector_array arguments, void *payload);
void releaseBody(void *payload);
void recordError(char *message, void *data);
*/
import "C"

import (
	"fmt"
	"os"
	"reflect"
	"runtime/cgo"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A body computes x*y + x, and counts what the library does with it.
type body struct {
	traces, releases int32
}

var firstError atomic.Value

//export recordError
func recordError(message *C.char, _ unsafe.Pointer) {
	firstError.CompareAndSwap("", C.GoString(message))
}

//export callBody
func callBody(results *C.mlx_vector_array, arguments C.mlx_vector_array, payload unsafe.Pointer) C.int {
	atomic.AddInt32(&(*cgo.Handle)(payload).Value().(*body).traces, 1)
	stream := C.mlx_default_cpu_stream_new()
	defer C.mlx_stream_free(stream)
	x, y := element(arguments, 0), element(arguments, 1)
	defer C.mlx_array_free(x)
	defer C.mlx_array_free(y)
	if C.mlx_multiply(&y, x, y, stream) != 0 || C.mlx_add(&y, y, x, stream) != 0 {
		return 1
	}
	return C.mlx_vector_array_set_value(results, y)
}

//export releaseBody
func releaseBody(payload unsafe.Pointer) {
	handle := *(*cgo.Handle)(payload)
	atomic.AddInt32(&handle.Value().(*body).releases, 1)
	handle.Delete()
	C.free(payload)
}

func element(vector C.mlx_vector_array, index C.size_t) C.mlx_array {
	array := C.mlx_array_new()
	C.mlx_vector_array_get(&array, vector, index)
	return array
}

func compile(b *body) C.mlx_closure {
	// C may not keep a Go pointer, so the payload is C memory that holds a handle.
	payload := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(payload) = cgo.NewHandle(b)
	plain := C.mlx_closure_new_func_payload((*[0]byte)(C.callBody), payload, (*[0]byte)(C.releaseBody))
	defer C.mlx_closure_free(plain)
	compiled := C.mlx_closure_new()
	C.mlx_compile(&compiled, plain, false)
	return compiled
}

// call returns nil if the closure fails.
func call(closure C.mlx_closure, inputs ...[]float32) []float32 {
	arguments, results := C.mlx_vector_array_new(), C.mlx_vector_array_new()
	defer C.mlx_vector_array_free(arguments)
	defer C.mlx_vector_array_free(results)
	for _, input := range inputs {
		length := C.int(len(input))
		array := C.mlx_array_new_data(unsafe.Pointer(&input[0]), &length, 1, C.MLX_FLOAT32)
		C.mlx_vector_array_append_value(arguments, array)
		C.mlx_array_free(array)
	}
	if C.mlx_closure_apply(&results, closure, arguments) != 0 {
		return nil
	}
	result := element(results, 0)
	defer C.mlx_array_free(result)
	C.mlx_array_eval(result)
	data := (*float32)(unsafe.Pointer(C.mlx_array_data_float32(result)))
	return append([]float32(nil), unsafe.Slice(data, C.mlx_array_size(result))...)
}

func expect(what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		fmt.Printf("%s: got %v, want %v (error: %q)\n", what, got, want, firstError.Load())
		os.Exit(1)
	}
}

func callFromGoroutines(closure C.mlx_closure) {
	var group sync.WaitGroup
	for i := 0; i < 64; i++ {
		group.Add(1)
		go func(n float32) {
			defer group.Done()
			expect("call from a goroutine", call(closure, []float32{n, 1}, []float32{2, n}), []float32{3 * n, n + 1})
		}(float32(i))
	}
	group.Wait()
}

func main() {
	firstError.Store("")
	C.mlx_set_error_handler(C.mlx_error_handler_func(C.recordError), nil, nil)
	b := &body{}
	closure := compile(b)

	expect("first call", call(closure, []float32{1, 2}, []float32{3, 4}), []float32{4, 10})
	callFromGoroutines(closure)
	expect("traces of one shape", b.traces, int32(1))
	expect("call with a new shape", call(closure, []float32{1, 2, 3}, []float32{2}), []float32{3, 6, 9})
	expect("traces of two shapes", b.traces, int32(2))

	expect("call with shapes that do not broadcast", call(closure, []float32{1, 2, 3}, []float32{1, 2}), []float32(nil))
	expect("the error names the op", strings.Contains(firstError.Load().(string), "multiply"), true)

	expect("releases while the closure lives", b.releases, int32(0))
	C.mlx_closure_free(closure)
	expect("releases after it is freed", b.releases, int32(1))
	fmt.Println("Go callbacks work.")
}
