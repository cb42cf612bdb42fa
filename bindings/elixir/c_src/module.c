/* The table of NIFs. Any whose time grows with the size of a tensor or a graph is dirty. */
#include "nifs.h"

#define DIRTY ERL_NIF_DIRTY_JOB_CPU_BOUND

static ErlNifFunc nifs[] = {
    {"op", 2, nif_op, 0},
    {"long_op", 2, nif_op, DIRTY},
    {"copy_binary", 3, nif_copy_binary, 0},
    {"adopt_binary", 3, nif_adopt_binary, DIRTY}, /* It copies a binary that is not aligned. */
    {"to_binary", 1, nif_to_binary, DIRTY},
    {"eval", 1, nif_eval, DIRTY},
    {"run", 2, nif_run, DIRTY},
    {"bytes_allocated", 0, nif_bytes_allocated, 0},
    {"closure", 2, nif_closure, DIRTY},
    {"compile", 1, nif_compile, 0},
    {"call", 2, nif_call, DIRTY},
    {"gradients", 3, nif_gradients, DIRTY},
    {"branch", 4, nif_cond, DIRTY},
    {"while_loop", 3, nif_while_loop, DIRTY},
    {"scan", 5, nif_scan, DIRTY},
    {"cache_new", 0, nif_cache_new, 0},
    {"cache_get", 2, nif_cache_get, 0},
    {"cache_put", 3, nif_cache_put, DIRTY},
};

static int load(ErlNifEnv *env, void **private, ERL_NIF_TERM info) {
  ops_open(env);
  return !(calls_open(env) && handles_open(env) && caches_open(env));
}

/* The new version takes over the resource types, so tensors and compiled functions outlive a reload. */
static int upgrade(ErlNifEnv *env, void **private, void **old_private, ERL_NIF_TERM info) {
  return load(env, private, info);
}

ERL_NIF_INIT(Elixir.Braze.Native, nifs, load, NULL, upgrade, NULL)
