/* Running a function while its requests for memory are refused, each in turn.
 *
 * Every run must give the right results, or else an error that says "out of memory". Then the same closure must give
 * the right results, and nothing may have leaked. The function is not stopped at its first error, so it goes on to use
 * the empty handles that failed calls leave. */
#pragma once

#include "allocator.h"
#include "support/functions.h"

void survive_refusals(const char *name, mlx_closure f, Arrays inputs, Refusal refusal);

/* Each request alone, and then each with all that follow it. */
void survive(const char *name, mlx_closure f, Arrays inputs);
/* The same, where another library loses up to that many bytes when one of its own requests is refused. */
void survive_leaking(const char *name, mlx_closure f, Arrays inputs, long known_leak);

/* A test of a Body, which sees its inputs as x. */
#define PROGRAM(name, ...)                                                             \
  static Arrays name##_body(Arrays x, void *unused);                                   \
  TEST(name) { survive(#name, closure_with(name##_body, NULL), ARRAYS(__VA_ARGS__)); } \
  static Arrays name##_body(Arrays x, void *unused)

#define FLOATS(...) random_array(MLX_FLOAT32, SHAPE(__VA_ARGS__), -1, 1)

/* The bytes of a text, so that it can be among a program's results. Null gives an empty handle. */
mlx_array array_of_text(const char *text);

/* For a call after whose failure a program could go on, but to other results. */
#define OR_GIVE_UP(call)               \
  do {                                 \
    if ((call) != 0) return NO_ARRAYS; \
  } while (0)
