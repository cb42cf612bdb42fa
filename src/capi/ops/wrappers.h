/* Defines the entry points of ops whose only arguments are one or two arrays. */
#pragma once

#include "capi/call.h"

int bz_call_unary(const char *name, Node *(*op)(Scope *, Node *), mlx_array *res, mlx_array a, mlx_stream stream);
int bz_call_binary(const char *name, Node *(*op)(Scope *, Node *, Node *), mlx_array *res, mlx_array a, mlx_array b,
                   mlx_stream stream);

/* `name` is what errors call the op. */
#define UNARY_AS(function, name, op)                                         \
  int function(mlx_array *res, const mlx_array a, const mlx_stream stream) { \
    return bz_call_unary(name, op, res, a, stream);                          \
  }
#define BINARY_AS(function, name, op)                                                           \
  int function(mlx_array *res, const mlx_array a, const mlx_array b, const mlx_stream stream) { \
    return bz_call_binary(name, op, res, a, b, stream);                                         \
  }

#define UNARY(function, op) UNARY_AS(function, OP_NAME(function), op)
#define BINARY(function, op) BINARY_AS(function, OP_NAME(function), op)
