/* The resources that own braze's arrays and closures. */
#pragma once

#include <braze/braze.h>
#include <erl_nif.h>
#include <mlx/c/mlx.h>

typedef enum { HANDLE_ARRAY, HANDLE_CLOSURE } HandleKind;

typedef struct {
  HandleKind kind;
  union {
    mlx_array array;
    mlx_closure closure;
  };
} Handle;

/* Call it at each load of the module. */
bool handles_open(ErlNifEnv *env);

/* The term takes the handle over. */
ERL_NIF_TERM handle_term(ErlNifEnv *env, Handle handle);
/* The resource behind a term, or null if it is not one of that kind. */
Handle *handle_of(ErlNifEnv *env, ERL_NIF_TERM term, HandleKind kind);

void handle_free(Handle handle);
/* Frees what the collector has given up so far. A background thread does so too, a little later. */
void handles_reap(void);
