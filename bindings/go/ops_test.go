package braze_test

import (
	"math"
	"testing"

	"braze"
)

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func TestUnaryOpsMatchGo(t *testing.T) {
	type A = *braze.Array
	signed, positive := []float64{-2.5, 0, 0.25, 3}, []float64{0.25, 2.5}
	for name, c := range map[string]struct {
		op     func(A) A
		exact  func(float64) float64
		inputs []float64
	}{
		"Neg":     {A.Neg, func(x float64) float64 { return -x }, signed},
		"Abs":     {A.Abs, math.Abs, signed},
		"Sign":    {A.Sign, func(x float64) float64 { return truth(x > 0) - truth(x < 0) }, signed},
		"Square":  {A.Square, func(x float64) float64 { return x * x }, signed},
		"Sqrt":    {A.Sqrt, math.Sqrt, positive},
		"Rsqrt":   {A.Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }, positive},
		"Floor":   {A.Floor, math.Floor, signed},
		"Ceil":    {A.Ceil, math.Ceil, signed},
		"Exp":     {A.Exp, math.Exp, signed},
		"Log":     {A.Log, math.Log, positive},
		"Log1p":   {A.Log1p, math.Log1p, positive},
		"Sigmoid": {A.Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, signed},
		"Erf":     {A.Erf, math.Erf, signed},
		"Sin":     {A.Sin, math.Sin, signed},
		"Cos":     {A.Cos, math.Cos, signed},
		"Tanh":    {A.Tanh, math.Tanh, signed},
		"Not":     {A.Not, func(x float64) float64 { return truth(x == 0) }, signed},
	} {
		t.Run(name, func(t *testing.T) {
			for _, x := range c.inputs {
				expectValues(t, c.op(vector(float32(x))), c.exact(x))
			}
		})
	}
}

func TestOpsGiveKnownValues(t *testing.T) {
	type shape = []int
	type values = []float64
	a, b := vector(0, 2, 6), vector(4, 2, 3)
	m := braze.FromSlice([]float32{3, 1, 2, 4, 6, 5}, 2, 3)
	indices := braze.FromSlice([]int32{2, 0})
	for name, c := range map[string]struct {
		got    *braze.Array
		shape  shape
		values values
	}{
		"Add":          {m.Add(b), shape{2, 3}, values{7, 3, 5, 8, 8, 8}},
		"Sub":          {a.Sub(b), shape{3}, values{-4, 0, 3}},
		"Mul":          {a.Mul(b), shape{3}, values{0, 4, 18}},
		"Div":          {a.Div(b), shape{3}, values{0, 1, 2}},
		"Pow":          {a.Pow(b), shape{3}, values{0, 4, 216}},
		"Maximum":      {a.Maximum(b), shape{3}, values{4, 2, 6}},
		"Minimum":      {a.Minimum(b), shape{3}, values{0, 2, 3}},
		"Equal":        {a.Equal(b), shape{3}, values{0, 1, 0}},
		"NotEqual":     {a.NotEqual(b), shape{3}, values{1, 0, 1}},
		"Less":         {a.Less(b), shape{3}, values{1, 0, 0}},
		"LessEqual":    {a.LessEqual(b), shape{3}, values{1, 1, 0}},
		"Greater":      {a.Greater(b), shape{3}, values{0, 0, 1}},
		"GreaterEqual": {a.GreaterEqual(b), shape{3}, values{0, 1, 1}},
		"And":          {a.And(b), shape{3}, values{0, 1, 1}},
		"Or":           {a.Or(b), shape{3}, values{1, 1, 1}},
		"Where":        {braze.Where(a.Less(b), a, b), shape{3}, values{0, 2, 3}},
		"MatMul":       {m.MatMul(m.Transpose()), shape{2, 2}, values{14, 28, 28, 77}},
		"Sum of all":   {m.Sum(), shape{}, values{21}},
		"Sum of one":   {m.Sum().Sum(), shape{}, values{21}},
		"Sum":          {m.Sum(0), shape{3}, values{7, 7, 7}},
		"Prod":         {m.Prod(-1), shape{2}, values{6, 120}},
		"Mean":         {m.Mean(0, 1), shape{}, values{3.5}},
		"Max":          {m.Max(1), shape{2}, values{3, 6}},
		"Min":          {m.Min(1), shape{2}, values{1, 4}},
		"All":          {a.All(), shape{}, values{0}},
		"Any":          {a.Any(), shape{}, values{1}},
		"LogSumExp":    {vector(500, 500).LogSumExp(), shape{}, values{500 + math.Ln2}},
		"ArgMax":       {m.ArgMax(1), shape{2}, values{0, 1}},
		"ArgMax, NaN":  {vector(1, -1, 9).Sqrt().ArgMax(0), shape{}, values{1}},
		"ArgMin":       {m.ArgMin(1), shape{2}, values{1, 0}},
		"Softmax":      {vector(1, 3).Log().Softmax(0), shape{2}, values{0.25, 0.75}},
		"CumSum":       {b.CumSum(0), shape{3}, values{4, 6, 9}},
		"Sort":         {b.Sort(0), shape{3}, values{2, 3, 4}},
		"ArgSort":      {b.ArgSort(0), shape{3}, values{1, 2, 0}},
		"Reshape":      {m.Reshape(-1, 2), shape{3, 2}, values{3, 1, 2, 4, 6, 5}},
		"Transpose":    {m.ExpandDims(0).Transpose(0, 2, 1), shape{1, 3, 2}, values{3, 4, 1, 6, 2, 5}},
		"Squeeze":      {a.ExpandDims(0, -1).Squeeze(0), shape{3, 1}, values{0, 2, 6}},
		"BroadcastTo":  {a.BroadcastTo(2, 3), shape{2, 3}, values{0, 2, 6, 0, 2, 6}},
		"Slice":        {m.Slice(-1, 1, math.MaxInt), shape{2, 2}, values{1, 2, 6, 5}},
		"Slice back":   {m.Slice(0, math.MinInt, -1), shape{1, 3}, values{3, 1, 2}},
		"Take":         {m.Take(indices, 1), shape{2, 2}, values{2, 3, 5, 4}},
		"TakeAlong":    {m.TakeAlong(indices.ExpandDims(1), 1), shape{2, 1}, values{2, 4}},
		"Concatenate":  {braze.Concatenate(0, a, b), shape{6}, values{0, 2, 6, 4, 2, 3}},
		"Stack":        {braze.Stack(1, a, b), shape{3, 2}, values{0, 4, 2, 2, 6, 3}},
		"Zeros":        {braze.Zeros(braze.Int8, 1, 2), shape{1, 2}, values{0, 0}},
		"Ones":         {braze.Ones(braze.BFloat16), shape{}, values{1}},
		"Arange":       {braze.Arange(braze.Int32, 5, 0, -2), shape{3}, values{5, 3, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			expectEqual(t, c.got.Shape(), c.shape)
			expectValues(t, c.got, c.values...)
		})
	}
}

func TestSplit(t *testing.T) {
	parts, err := vector(1, 2, 3, 4).Split(0, 2)
	expectEqual(t, []any{len(parts), err}, []any{2, nil})
	expectValues(t, parts[1], 3, 4)
}

func TestScalarsDoNotWidenFloats(t *testing.T) {
	for from, want := range map[braze.DType]braze.DType{
		braze.Float16: braze.Float16, braze.BFloat16: braze.BFloat16, braze.Float32: braze.Float32,
		braze.Float64: braze.Float64, braze.Complex64: braze.Complex64, braze.Int64: braze.Float32,
	} {
		a := braze.Ones(from).MulScalar(0.5).AddScalar(2)
		expectEqual(t, a.DType(), want)
		expectValues(t, a, 2.5)
	}
	got, _ := braze.Item[float64](braze.Scalar(1.0).MulScalar(0.1))
	expectEqual(t, got, 0.1)
}

// The expected numbers are MLX's.
func TestDrawsDependOnlyOnTheKey(t *testing.T) {
	draw := braze.Compile(func(key ...*braze.Array) ([]*braze.Array, error) {
		return arrays{braze.Normal(key[0], 3)}, nil
	})
	inParallel(8, func(int) {
		key := braze.Key(7)
		first, second := braze.SplitKey(key)
		expectValues(t, braze.Concatenate(0, first, second), 966301609, 989289821, 1948237315, 1058547403)
		expectValues(t, braze.Uniform(key, 3), 0.22498463, 0.42616042, 0.45360935)
		expectValues(t, apply(t, draw.Call, key), -0.75546622, -0.18615793, -0.11654735)
		expectValues(t, braze.Categorical(key, braze.Zeros(braze.Float32, 6, 5), -1), 2, 2, 0, 4, 4, 3)
	})
}
