/* The tests' own model of the dtypes, which shares no code with the library's. */
#pragma once

#include "harness.h"

/* Holds any element of any dtype exactly. */
typedef long double _Complex Number;
/* Holds any integer element, and any sum of two. */
typedef __int128 Integer;

enum { DTYPE_COUNT = 14 };
#define FOR_EACH_DTYPE(dtype) for (mlx_dtype dtype = MLX_BOOL; (int)dtype < DTYPE_COUNT; dtype++)

typedef enum { BOOLEAN, UNSIGNED, SIGNED, REAL, COMPLEX } Kind;

typedef struct {
  const char *name;
  Kind kind;
  size_t size;
  int precision;    /* Floats: bits of significand, the hidden one included. */
  int max_exponent; /* Floats: finite values lie below 2^max_exponent. */
} DtypeFacts;

extern const DtypeFacts dtypes[DTYPE_COUNT];
extern const mlx_dtype real_dtypes[4];

static inline bool is_inexact(mlx_dtype dtype) { return dtypes[dtype].kind >= REAL; }
static inline mlx_dtype float_dtype_for(mlx_dtype dtype) { return is_inexact(dtype) ? dtype : MLX_FLOAT32; }

/* The gap between a float dtype's values around x. */
long double ulp_at(mlx_dtype dtype, long double x);
/* The gap above 1, or 0 for an exact dtype. */
double epsilon_of(mlx_dtype dtype);
long double lowest_of(mlx_dtype dtype);
long double highest_of(mlx_dtype dtype);

/* Floats round to nearest even, and integers truncate and then wrap. */
Number round_to(mlx_dtype dtype, Number value);
Number load_element(mlx_dtype dtype, const void *data, size_t i);
void store_element(mlx_dtype dtype, void *data, size_t i, Number value);

/* Unlike re + im * I, keeps infinities and signed zeros. */
static inline Number make_complex(long double re, long double im) {
  union {
    long double parts[2];
    Number number;
  } both = {{re, im}};
  return both.number;
}

/* Complex numbers are ordered by their real parts, and then by their imaginary parts. */
static inline bool precedes(Number a, Number b) {
  return creall(a) == creall(b) ? cimagl(a) < cimagl(b) : creall(a) < creall(b);
}

/* The ways in which reductions and updates combine two values. */
static inline Number replace(Number a, Number b) { return b; }
static inline Number add(Number a, Number b) { return a + b; }
static inline Number multiply(Number a, Number b) { return a * b; }
static inline Number larger(Number a, Number b) { return isnan(creall(a)) || precedes(b, a) ? a : b; }
static inline Number smaller(Number a, Number b) { return isnan(creall(a)) || precedes(a, b) ? a : b; }
