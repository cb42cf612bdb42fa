// Command spirals trains a small network to tell three interleaved spirals apart. Each step of training, with its
// gradients and its update, is one compiled function.
package main

import (
	"fmt"
	"log"
	"math"

	"braze"
)

const (
	classes  = 3
	hidden   = 64
	steps    = 1000
	rate     = 0.1
	momentum = 0.9
)

// spirals returns noisy points, of shape (n, 2), and the arm that each lies on.
func spirals(key *braze.Array, n int) (points, labels *braze.Array) {
	arms := make([]uint32, n)
	for i := range arms {
		arms[i] = uint32(i % classes)
	}
	labels = braze.FromSlice(arms)
	radiusKey, noiseKey := braze.SplitKey(key)
	radius := braze.Uniform(radiusKey, n).MulScalar(0.9).AddScalar(0.1)
	noise := braze.Normal(noiseKey, n).MulScalar(0.2)
	angle := labels.MulScalar(2 * math.Pi / classes).Add(radius.MulScalar(5)).Add(noise)
	return braze.Stack(1, radius.Mul(angle.Cos()), radius.Mul(angle.Sin())), labels
}

// newWeights returns a matrix and a bias for each of two layers.
func newWeights(key *braze.Array) []*braze.Array {
	first, second := braze.SplitKey(key)
	return []*braze.Array{
		braze.Normal(first, 2, hidden).MulScalar(2), braze.Zeros(braze.Float32, hidden),
		braze.Normal(second, hidden, classes).MulScalar(0.1), braze.Zeros(braze.Float32, classes),
	}
}

func predict(w []*braze.Array, points *braze.Array) *braze.Array {
	return points.MatMul(w[0]).Add(w[1]).Tanh().MatMul(w[2]).Add(w[3])
}

// newStep compiles a function from the weights and their velocities to the loss, and the next of both.
func newStep(points, labels *braze.Array) *braze.Compiled {
	crossEntropy := braze.ValueAndGrad(func(w ...*braze.Array) ([]*braze.Array, error) {
		logits := predict(w, points)
		chosen := logits.TakeAlong(labels.ExpandDims(1), 1).Squeeze(1)
		return []*braze.Array{logits.LogSumExp(1).Sub(chosen).Mean()}, nil
	}, 0, 1, 2, 3)

	return braze.Compile(func(state ...*braze.Array) ([]*braze.Array, error) {
		weights, velocities := state[:len(state)/2], state[len(state)/2:]
		loss, grads, err := crossEntropy(weights...)
		if err != nil {
			return nil, err
		}
		for i, grad := range grads {
			velocities[i] = velocities[i].MulScalar(momentum).Add(grad)
			weights[i] = weights[i].Sub(velocities[i].MulScalar(rate))
		}
		return append(loss, state...), nil
	})
}

func train(weights []*braze.Array, points, labels *braze.Array) ([]*braze.Array, error) {
	step := newStep(points, labels)
	defer step.Free()
	state := append([]*braze.Array(nil), weights...)
	for _, w := range weights {
		state = append(state, braze.Zeros(w.DType(), w.Shape()...))
	}
	for i := 0; i <= steps; i++ {
		results, err := step.Call(state...)
		if err != nil {
			return nil, err
		}
		if err := braze.Eval(results...); err != nil {
			return nil, err
		}
		if i%200 == 0 {
			fmt.Printf("step %4d: loss %v\n", i, results[0])
		}
		state = results[1:]
	}
	return state[:len(weights)], nil
}

// run returns the share of unseen points that the trained network gets right.
func run() (float32, error) {
	points, labels := spirals(braze.Key(1), 600)
	weights, err := train(newWeights(braze.Key(2)), points, labels)
	if err != nil {
		return 0, err
	}
	points, labels = spirals(braze.Key(3), 600)
	return braze.Item[float32](predict(weights, points).ArgMax(1).Equal(labels).Mean())
}

func main() {
	accuracy, err := run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("accuracy on new points: %.1f%%\n", 100*accuracy)
}
