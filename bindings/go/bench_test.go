package braze_test

import (
	"testing"

	"braze"
)

func BenchmarkOp(b *testing.B) {
	x := vector(1, 2, 3, 4)
	for i := 0; i < b.N; i++ {
		x.Add(x)
	}
}

func benchmarkCall(b *testing.B, f braze.Func) {
	x := vector(1, 2, 3, 4)
	for i := 0; i < b.N; i++ {
		results, err := f(x)
		if err == nil {
			err = braze.Eval(results...)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkGradient(b *testing.B) { benchmarkCall(b, gradient(sumOfSquares)) }

func BenchmarkCompiledGradient(b *testing.B) {
	benchmarkCall(b, braze.Compile(gradient(sumOfSquares)).Call)
}
