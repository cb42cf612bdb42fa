package braze_test

import (
	"fmt"
	"math"
	"testing"

	"braze"
)

func roundTrip[T braze.Element](t *testing.T, name string, values ...T) {
	a := braze.FromSlice(values)
	expectEqual(t, a.DType().String(), name)
	got, err := braze.ToSlice[T](a)
	expectIs(t, err, nil)
	expectEqual(t, got, values)
	item, err := braze.Item[T](braze.Scalar(values[0]))
	expectIs(t, err, nil)
	expectEqual(t, item, values[0])
}

func TestEveryElementTypeMakesTheRoundTrip(t *testing.T) {
	roundTrip(t, "bool", true, false)
	roundTrip[uint8](t, "uint8", math.MaxUint8, 1)
	roundTrip[uint16](t, "uint16", math.MaxUint16, 1)
	roundTrip[uint32](t, "uint32", math.MaxUint32, 1)
	roundTrip[uint64](t, "uint64", math.MaxUint64, 1)
	roundTrip[int8](t, "int8", math.MinInt8, 1)
	roundTrip[int16](t, "int16", math.MinInt16, 1)
	roundTrip[int32](t, "int32", math.MinInt32, 1)
	roundTrip[int64](t, "int64", math.MinInt64, 1)
	roundTrip[float32](t, "float32", math.MaxFloat32, 0.1)
	roundTrip(t, "float64", math.MaxFloat64, 0.1)
	roundTrip[complex64](t, "complex64", 1+2i, -3i)
}

func TestSlicesAreCopiedBothWays(t *testing.T) {
	in := []float32{1, 2}
	a := braze.FromSlice(in)
	out, _ := braze.ToSlice[float32](a)
	in[0], out[1] = 9, 9
	expectValues(t, a, 1, 2)
}

func TestShapes(t *testing.T) {
	a := braze.FromSlice(make([]int8, 6), 2, 3)
	extent, err := a.Dim(-1)
	expectEqual(t, []any{a.Shape(), a.Rank(), extent, err}, []any{[]int{2, 3}, 2, 3, nil})
	expectEqual(t, braze.Scalar(true).Shape(), []int{})
	expectEqual(t, vector().Shape(), []int{0})
	expectEqual(t, braze.FromSlice([]int8{}, 4, 0).Shape(), []int{4, 0})
	expectValues(t, vector())
}

func TestBadInputNamesTheCause(t *testing.T) {
	x := vector(1, 2, 3)
	for _, c := range []struct {
		err  error
		want string
	}{
		{braze.FromSlice([]int8{1, 2, 3}, 2, 2).Err(), "3 elements do not make shape [2 2]"},
		{braze.FromSlice([]int8{1}, -1, -1).Err(), "[-1 -1]"},
		{braze.FromSlice([]int8{}, 0, -2).Err(), "-2"},
		{braze.FromSlice([]int8{}, 1<<22, 1<<22, 1<<20).Err(), "0 elements"}, // The product wraps to 0.
		{x.Reshape(1<<32 + 3).Err(), "4294967299 does not fit"},
		{x.Sum(1 << 32).Err(), "4294967296 does not fit"},
		{x.AsType(99).Err(), "99 is not a dtype"},
		{x.AsType(braze.Invalid).Err(), "-1 is not a dtype"},
		{x.Add(vector(1, 2)).Err(), "[add]"},
		{x.Slice(1, 0, 1).Err(), "rank 1 has no axis 1"},
		{braze.Concatenate(0).Err(), "[concatenate]"},
		{errorOf(x.Dim(-2)), "rank 1 has no axis -2"},
		{errorOf(x.Split(0, 2)), "[split]"},
		{errorOf(braze.ToSlice[int32](x)), "float32 as int32"},
		{errorOf(braze.Item[float32](x)), "shape [3]"},
		{errorOf(braze.Item[float32](vector())), "shape [0]"},
	} {
		expectError(t, c.err, c.want)
	}
}

func TestTheFirstErrorReachesEveryReader(t *testing.T) {
	x := vector(1, 2, 3)
	failed := x.Reshape(2)
	want := failed.Err()
	expectError(t, want, "[reshape]")
	a := braze.Stack(0, x, x.Add(failed.Exp()).MulScalar(2).Slice(0, 0, 1).Sum())
	key, other := braze.SplitKey(a)
	for _, err := range []error{
		a.Err(), braze.Eval(x, a), key.Err(), other.Err(), errorOf(a.Dim(0)), errorOf(a.Split(0, 1)),
		errorOf(braze.ToSlice[float32](a)), errorOf(braze.Item[float32](a)),
		errorOf(braze.Compile(square).Call(a)), errorOf(gradient(sumOfSquares)(a)),
	} {
		expectIs(t, err, want)
	}
	expectEqual(t, []any{a.Shape(), a.Rank(), a.DType(), a.String()}, []any{[]int(nil), 0, braze.Invalid, want.Error()})
}

func TestAFailureOfEvaluationIsReportedEachTime(t *testing.T) {
	a := vector(1, 2).Take(braze.FromSlice([]int32{7}), 0)
	expectIs(t, a.Err(), nil)
	expectError(t, braze.Eval(a), "7")
	expectError(t, errorOf(braze.ToSlice[float32](a.Exp())), "7")
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	var a *braze.Array
	var f *braze.Compiled
	a.Free()
	f.Free()
	new(braze.Array).Free()
	new(braze.Compiled).Free()
	for _, err := range []error{
		a.Err(), a.Exp().Err(), vector(1).Add(nil).Err(), braze.Eval(nil), braze.Normal(nil, 2).Err(),
		errorOf(f.Call()), errorOf(braze.Compile(nil).Call()), errorOf(gradient(nil)(vector(1))),
	} {
		expectIs(t, err, braze.ErrNil)
	}
	expectIs(t, new(braze.Array).Exp().Err(), braze.ErrFreed)
	expectIs(t, errorOf(new(braze.Compiled).Call()), braze.ErrFreed)
}

func TestEachGoroutineGetsItsOwnError(t *testing.T) {
	x := vector(1)
	inParallel(64, func(i int) {
		for n := 0; n < 200; n++ {
			expectError(t, x.Reshape(1000+i).Err(), fmt.Sprintf("(%d)", 1000+i))
		}
	})
}
