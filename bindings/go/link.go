//go:build !braze_checkout

package braze

// #cgo pkg-config: braze
import "C"
