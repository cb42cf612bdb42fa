// Package braze computes with arrays, compiles Go functions on them into fused machine code, and differentiates them.
//
// An [Array] is immutable and lazy. An op checks its arguments at once, and computes nothing until [Eval], [ToSlice] or
// [Item] needs the result. Operands broadcast, dtypes promote as in MLX, and a negative axis counts from the end.
//
// # Errors
//
// An op that fails returns an array that holds the error, and so does every op on that array. A formula therefore needs
// one check, where its result is read or by [Array.Err].
//
// # Memory
//
// The collector frees arrays. It cannot see their memory, so this package starts a collection when that has doubled.
// [Array.Free] releases an array sooner.
//
// # Goroutines
//
// Any goroutine may use or free any value. No state is kept for a goroutine: random numbers come from explicit keys.
//
// Importing the package replaces the C library's error handler for the whole process.
package braze
