package braze_test

import (
	"fmt"
	"log"

	"braze"
)

func Example() {
	x := braze.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	y := x.MatMul(x.Transpose()).AddScalar(1)
	values, err := braze.ToSlice[float32](y)
	fmt.Println(y.Shape(), values, err)
	// Output: [2 2] [15 33 33 78] <nil>
}

func ExampleArray_Err() {
	y := braze.FromSlice([]float32{1, 2, 3}, 2, 2).Exp().Sum()
	fmt.Println(y.Err())
	// Output: braze: 3 elements do not make shape [2 2]
}

func ExampleCompileShapeless() {
	centre := braze.CompileShapeless(func(x ...*braze.Array) ([]*braze.Array, error) {
		fmt.Println("tracing")
		return []*braze.Array{x[0].Sub(x[0].Mean())}, nil
	})
	defer centre.Free()
	for _, data := range [][]float32{{1, 3}, {2, 4, 9}} {
		results, err := centre.Call(braze.FromSlice(data))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(results[0])
	}
	// Output:
	// tracing
	// array([-1, 1], dtype=float32)
	// array([-3, -1, 4], dtype=float32)
}

func ExampleValueAndGrad() {
	f := braze.ValueAndGrad(func(x ...*braze.Array) ([]*braze.Array, error) {
		return []*braze.Array{x[0].Square().Sum()}, nil
	})
	values, grads, err := f(braze.FromSlice([]float32{1, 2, 3}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values[0], grads[0])
	// Output: array(14, dtype=float32) array([2, 4, 6], dtype=float32)
}
