/* Every NIF. lib/braze/native.ex gives their arguments and results. */
#pragma once

#include "call.h"

/* ops.c */
void ops_open(ErlNifEnv *env);
NIF(nif_op);

/* values.c */
NIF(nif_copy_binary);
NIF(nif_adopt_binary);
NIF(nif_to_binary);
NIF(nif_eval);
NIF(nif_run);
NIF(nif_bytes_allocated);

/* graph.c */
NIF(nif_closure);
NIF(nif_compile);
NIF(nif_call);
NIF(nif_gradients);
NIF(nif_cond);
NIF(nif_while_loop);
NIF(nif_scan);

/* cache.c */
bool caches_open(ErlNifEnv *env);
NIF(nif_cache_new);
NIF(nif_cache_get);
NIF(nif_cache_put);
