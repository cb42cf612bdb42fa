/* The three steps of every NIF: convert the arguments, call braze, finish.
 *
 * A call keeps its first failure, whether a bad term or an error of braze's. Converters then give something that braze
 * refuses or that does no harm, so nothing needs checking between the steps. */
#pragma once

#include "handle.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NIF(name) ERL_NIF_TERM name(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])

enum { MAX_ARGUMENTS = 8, MAX_INTS = 32 };

typedef struct {
  ErlNifEnv *env;
  const ERL_NIF_TERM *argv;
  int argc;
  const char *expected; /* What `culprit` should have been. Null while every term is good. */
  ERL_NIF_TERM culprit;
  int ints[MAX_ARGUMENTS][MAX_INTS];
  mlx_vector_array vectors[MAX_ARGUMENTS];
} Call;

/* The stream of every op. */
extern mlx_stream stream;

/* Call it at each load of the module. */
bool calls_open(ErlNifEnv *env);

Call call_begin(ErlNifEnv *env, int argc, const ERL_NIF_TERM *argv);
bool call_failed(const Call *c);
void call_reject(Call *c, ERL_NIF_TERM culprit, const char *expected);

/* ---- Converting argument `i`. Results last until the call finishes. ---- */

ERL_NIF_TERM arg_term(Call *c, int i);
bool arg_is_nil(Call *c, int i);
bool arg_bool(Call *c, int i);
int arg_int(Call *c, int i);
uint64_t arg_uint64(Call *c, int i);
double arg_double(Call *c, int i);
mlx_dtype arg_dtype(Call *c, int i);
mlx_array arg_array(Call *c, int i);
mlx_vector_array arg_arrays(Call *c, int i);
mlx_closure arg_closure(Call *c, int i);

/* Reads a list or a tuple of integers into c->ints[i], and gives their count. The macro gives both, as braze takes
 * them. */
size_t arg_ints(Call *c, int i);
#define ARG_INTS(c, i) (c)->ints[i], arg_ints(c, i)

/* ---- Results. Each takes its argument over, even after a failure. A tensor is {resource, extents, type}. ---- */

ERL_NIF_TERM tensor_term(Call *c, mlx_array array);
ERL_NIF_TERM tensor_list(Call *c, mlx_vector_array arrays);
ERL_NIF_TERM closure_term(Call *c, mlx_closure closure);

/* Gives {:ok, result}, {:error, message} or {:expected, description, term}. */
ERL_NIF_TERM call_finish(Call *c, ERL_NIF_TERM result);
