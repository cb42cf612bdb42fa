package braze

// #include "bridge.h"
import "C"

// Key returns a random key. A draw is a function of its key, so the same key gives the same numbers, which are also
// MLX's. Pass a key to a compiled function as an argument.
//
// The C library's global key is not offered: there is one for each thread, and goroutines move between threads.
func Key(seed uint64) *Array {
	return op(func(c *call, res *C.mlx_array) C.int { return C.mlx_random_key(res, C.uint64_t(seed)) })
}

// SplitKey returns two new keys, whose draws are independent.
func SplitKey(key *Array) (*Array, *Array) {
	var second C.mlx_array
	a := op(func(c *call, res *C.mlx_array) C.int { return C.mlx_random_split(res, &second, c.array(key), stream) })
	if a.err != nil {
		return a, a
	}
	return a, adopt(second)
}

// Normal draws float32 numbers with mean 0 and variance 1.
func Normal(key *Array, shape ...int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_random_normal(res, c.ints(shape), count(shape), C.MLX_FLOAT32, 0, 1, c.array(key), stream)
	})
}

// Uniform draws float32 numbers from 0 up to 1.
func Uniform(key *Array, shape ...int) *Array {
	low, high := Scalar[float32](0), Scalar[float32](1)
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_random_uniform(res, c.array(low), c.array(high), c.ints(shape), count(shape), C.MLX_FLOAT32,
			c.array(key), stream)
	})
}

// Categorical draws a uint32 position along an axis, with the probabilities that the softmax of the logits gives.
func Categorical(key, logits *Array, axis int) *Array {
	return op(func(c *call, res *C.mlx_array) C.int {
		return C.mlx_random_categorical(res, c.array(logits), c.int(axis), c.array(key), stream)
	})
}
