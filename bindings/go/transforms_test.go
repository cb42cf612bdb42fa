package braze_test

import (
	"math"
	"runtime"
	"testing"

	"braze"
)

func TestCompileTracesOnceForEachShapeAndDType(t *testing.T) {
	var runs int32
	f := braze.Compile(counted(&runs, square))
	expectValues(t, apply(t, f.Call, vector(1, 2)), 1, 4)
	expectValues(t, apply(t, f.Call, vector(3, 4)), 9, 16)
	expectEqual(t, runs, int32(1))
	expectValues(t, apply(t, f.Call, vector(5)), 25)
	expectValues(t, apply(t, f.Call, braze.FromSlice([]int32{6})), 36)
	expectEqual(t, runs, int32(3))
}

func TestCompileTakesAnyNumberOfArgumentsAndResults(t *testing.T) {
	f := braze.Compile(func(x ...*braze.Array) ([]*braze.Array, error) { return x, nil })
	for _, args := range []arrays{{}, {vector(0)}, {vector(0), vector(1), vector(2), vector(3), vector(4)}} {
		results, err := f.Call(args...)
		expectEqual(t, []any{len(results), err}, []any{len(args), nil})
		for i, result := range results {
			expectValues(t, result, float64(i))
		}
	}
}

func TestCompiledResultsHaveThePlainBits(t *testing.T) {
	gelu := func(x ...*braze.Array) ([]*braze.Array, error) {
		return arrays{x[0].MulScalar(1 / math.Sqrt2).Erf().AddScalar(1).Mul(x[0]).MulScalar(0.5)}, nil
	}
	x := braze.Normal(braze.Key(0), 1000)
	got, err := braze.ToSlice[float32](apply(t, braze.Compile(gelu).Call, x))
	want, _ := braze.ToSlice[float32](apply(t, gelu, x))
	expectIs(t, err, nil)
	expectEqual(t, got, want)
}

func TestShapelessTracesAgainOnlyForWhatItRead(t *testing.T) {
	var runs int32
	f := braze.CompileShapeless(counted(&runs, func(x ...*braze.Array) ([]*braze.Array, error) {
		columns, err := x[0].Dim(1)
		return arrays{x[0].Slice(1, 1, math.MaxInt).MulScalar(float64(columns)).Sum()}, err
	}))
	for rows := 1; rows < 5; rows++ {
		expectValues(t, apply(t, f.Call, braze.Ones(braze.Float32, rows, 3)), float64(rows*2*3))
	}
	expectEqual(t, runs, int32(1))
	expectValues(t, apply(t, f.Call, braze.Ones(braze.Float32, 2, 5)), 2*4*5)
	expectEqual(t, runs, int32(2))
}

func TestPlaceholdersCannotBeRead(t *testing.T) {
	var escaped *braze.Array
	_, err := braze.Compile(func(x ...*braze.Array) ([]*braze.Array, error) {
		escaped = x[0]
		return x, errorOf(braze.Item[float32](x[0]))
	}).Call(vector(1))
	expectError(t, err, "during function transformations")
	expectError(t, braze.Eval(escaped.Exp()), "[eval]")
}

func TestValueAndGrad(t *testing.T) {
	f := func(x ...*braze.Array) ([]*braze.Array, error) {
		return arrays{x[0].Mul(x[1]).Mul(x[2]).Mul(x[2].StopGradient()).Sum(), x[1].Neg()}, nil
	}
	values, grads, err := braze.ValueAndGrad(f, 2, 0)(vector(2), vector(3), vector(5))
	expectIs(t, err, nil)
	expectValues(t, values[0], 150)
	expectValues(t, values[1], -3)
	expectValues(t, braze.Concatenate(0, grads...), 75, 30)

	expectError(t, errorOf(gradient(square)(vector(1, 2))), "must be a scalar")
	_, _, err = braze.ValueAndGrad(sumOfSquares, 4)(vector(1))
	expectError(t, err, "4")
}

func TestTransformsNest(t *testing.T) {
	var runs int32
	cube := braze.Compile(counted(&runs, func(x ...*braze.Array) ([]*braze.Array, error) {
		return arrays{x[0].Square().Mul(x[0])}, nil
	}))
	curvature := braze.Compile(gradient(gradient(cube.Call)))
	expectValues(t, apply(t, curvature.Call, braze.Scalar[float32](2)), 12)
	expectValues(t, apply(t, curvature.Call, braze.Scalar[float32](5)), 30)
	expectEqual(t, runs, int32(1))
}

func TestACompiledFunctionMayCaptureFromAnOuterTransform(t *testing.T) {
	var captured *braze.Array
	inner := braze.Compile(func(y ...*braze.Array) ([]*braze.Array, error) {
		return arrays{captured.Square().Mul(y[0]).Sum()}, nil
	})
	outer := func(x ...*braze.Array) ([]*braze.Array, error) {
		captured = x[0]
		return inner.Call(vector(10))
	}
	expectValues(t, apply(t, gradient(outer), vector(2)), 40)
	expectValues(t, apply(t, gradient(outer), vector(3)), 60)
	expectValues(t, apply(t, braze.Compile(outer).Call, vector(4)), 160)
}

func TestAFunctionMayShareItsWorkAmongGoroutines(t *testing.T) {
	term := braze.Compile(sumOfSquares)
	f := func(x ...*braze.Array) ([]*braze.Array, error) {
		terms := make(arrays, 8)
		inParallel(len(terms), func(i int) { terms[i] = apply(t, term.Call, x[0].MulScalar(float64(i))) })
		return arrays{braze.Stack(0, terms...).Sum()}, nil
	}
	expectValues(t, apply(t, braze.Compile(gradient(f)).Call, vector(1, 2)), 280, 560)
}

func TestManyGoroutinesShareFunctionsWhileTheCollectorRuns(t *testing.T) {
	shared := vector(1)
	slopes := []braze.Func{
		gradient(sumOfSquares),
		braze.Compile(gradient(sumOfSquares)).Call,
		braze.CompileShapeless(gradient(sumOfSquares)).Call,
		func(x ...*braze.Array) ([]*braze.Array, error) {
			return braze.Compile(gradient(sumOfSquares)).Call(x...)
		},
	}
	inParallel(64, func(i int) {
		for n := 1; n <= 24; n++ {
			x := shared.BroadcastTo(n).MulScalar(float64(i))
			expectValues(t, apply(t, slopes[(i+n)%len(slopes)], x).Sum(), float64(2*i*n))
			if n == i {
				runtime.GC()
			}
		}
	})
}
