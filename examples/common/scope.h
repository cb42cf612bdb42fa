/* Array expressions in C. A scope owns every handle made in it, so an op can return its result and nest in another.
 * Nothing here checks a status, because the default error handler prints the message and exits. */
#ifndef EXAMPLES_SCOPE_H
#define EXAMPLES_SCOPE_H

#include <mlx/c/mlx.h>

/* A list of ints as the API takes it: a pointer, then a count. */
#define INTS(...) (const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__}) / sizeof(int)

typedef struct {
  mlx_stream stream;
  mlx_array *handles;
  size_t count, capacity;
} Scope;

typedef int (*UnaryOp)(mlx_array *, mlx_array, mlx_stream);
typedef int (*BinaryOp)(mlx_array *, mlx_array, mlx_array, mlx_stream);
typedef int (*AxisOp)(mlx_array *, mlx_array, int, bool, mlx_stream);

/* Its ops run on the default device. */
Scope scope_open(void);
void scope_close(Scope *s);

/* Hands a handle to the scope, and returns it. */
mlx_array keep(Scope *s, mlx_array x);

/* Fills `arrays` with every element of `vector`. */
void unpack(Scope *s, mlx_vector_array vector, mlx_array *arrays);

mlx_array scalar(Scope *s, float value);
mlx_array unary(Scope *s, UnaryOp op, mlx_array x);
mlx_array binary(Scope *s, BinaryOp op, mlx_array a, mlx_array b);
mlx_array reshape(Scope *s, mlx_array x, const int *shape, size_t rank);
mlx_array swap_axes(Scope *s, mlx_array x, int first, int second);
mlx_array take(Scope *s, mlx_array x, mlx_array indices, int axis);

/* Reduces the last axis to length 1. */
mlx_array per_row(Scope *s, AxisOp op, mlx_array x);

static inline mlx_array add(Scope *s, mlx_array a, mlx_array b) { return binary(s, mlx_add, a, b); }
static inline mlx_array subtract(Scope *s, mlx_array a, mlx_array b) { return binary(s, mlx_subtract, a, b); }
static inline mlx_array multiply(Scope *s, mlx_array a, mlx_array b) { return binary(s, mlx_multiply, a, b); }
static inline mlx_array divide(Scope *s, mlx_array a, mlx_array b) { return binary(s, mlx_divide, a, b); }
static inline mlx_array matmul(Scope *s, mlx_array a, mlx_array b) { return binary(s, mlx_matmul, a, b); }
static inline mlx_array scale(Scope *s, mlx_array x, float factor) { return multiply(s, x, scalar(s, factor)); }
static inline mlx_array shift(Scope *s, mlx_array x, float amount) { return add(s, x, scalar(s, amount)); }

#endif
