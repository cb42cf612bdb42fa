package braze

// #include "bridge.h"
import "C"

import "strconv"

// DType is the type of an array's elements.
type DType int

// The dtypes. Go has no half types: reach those through [Array.AsType].
const (
	Invalid   DType = -1 // Of an array that has failed or been freed.
	Bool      DType = C.MLX_BOOL
	Uint8     DType = C.MLX_UINT8
	Uint16    DType = C.MLX_UINT16
	Uint32    DType = C.MLX_UINT32
	Uint64    DType = C.MLX_UINT64
	Int8      DType = C.MLX_INT8
	Int16     DType = C.MLX_INT16
	Int32     DType = C.MLX_INT32
	Int64     DType = C.MLX_INT64
	Float16   DType = C.MLX_FLOAT16
	Float32   DType = C.MLX_FLOAT32
	Float64   DType = C.MLX_FLOAT64
	BFloat16  DType = C.MLX_BFLOAT16
	Complex64 DType = C.MLX_COMPLEX64
)

var dtypeNames = map[DType]string{
	Invalid: "invalid", Bool: "bool", Complex64: "complex64",
	Uint8: "uint8", Uint16: "uint16", Uint32: "uint32", Uint64: "uint64",
	Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64",
	Float16: "float16", Float32: "float32", Float64: "float64", BFloat16: "bfloat16",
}

// String returns a name such as "float32".
func (d DType) String() string {
	if name, ok := dtypeNames[d]; ok {
		return name
	}
	return "DType(" + strconv.Itoa(int(d)) + ")"
}

func (c *call) dtype(d DType) C.mlx_dtype { return C.mlx_dtype(c.int(int(d))) }

// Element lists the Go types that have a dtype.
type Element interface {
	bool | uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64 | complex64
}

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *float32:
		return Float32
	case *float64:
		return Float64
	default:
		return Complex64
	}
}
