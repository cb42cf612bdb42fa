/* Getting values in, computing them, and getting them out. */
#include "nifs.h"

/* ---- From binaries. The arguments are the binary, the shape and the type. ---- */

typedef struct {
  void *data;
  int rank;
  mlx_dtype dtype;
} Layout;

/* The data lasts as long as `binary` does in `owner`. */
static Layout layout_of(Call *c, ErlNifEnv *owner, ERL_NIF_TERM binary) {
  Layout layout = {NULL, (int)arg_ints(c, 1), arg_dtype(c, 2)};
  double size = (double)mlx_dtype_size(layout.dtype); /* Exact as far as any binary reaches, and it cannot wrap. */
  for (int axis = 0; axis < layout.rank; axis++) size *= c->ints[1][axis];
  ErlNifBinary bytes;
  if (!enif_inspect_binary(owner, binary, &bytes))
    call_reject(c, c->argv[0], "a binary");
  else if (size != (double)bytes.size)
    call_reject(c, enif_make_uint64(c->env, bytes.size), "as many bytes as the shape and the type call for");
  else
    layout.data = bytes.data;
  return layout;
}

NIF(nif_copy_binary) {
  Call c = call_begin(env, argc, argv);
  Layout layout = layout_of(&c, env, argv[0]);
  mlx_array res = mlx_array_new();
  if (!call_failed(&c)) res = mlx_array_new_data(layout.data, c.ints[1], layout.rank, layout.dtype);
  return call_finish(&c, tensor_term(&c, res));
}

static void free_owner(void *owner) { enif_free_env(owner); }

/* Copying a binary's term shares its bytes, and stops an append from moving them. So the copy comes first. */
NIF(nif_adopt_binary) {
  Call c = call_begin(env, argc, argv);
  ErlNifEnv *owner = enif_alloc_env();
  Layout layout = layout_of(&c, owner, enif_make_copy(owner, argv[0]));
  mlx_array res = mlx_array_new();
  if (!call_failed(&c))
    res = mlx_array_new_data_managed_payload(layout.data, c.ints[1], layout.rank, layout.dtype, owner, free_owner);
  if (!res.ctx) enif_free_env(owner);
  return call_finish(&c, tensor_term(&c, res));
}

/* ---- Evaluating ---- */

static bool caller_is_dead(void *env) { return !enif_is_current_process_alive(env); }

static void evaluate(Call *c, mlx_vector_array arrays) {
  handles_reap(); /* So that this evaluation can reuse their memory. */
  if (!call_failed(c)) braze_eval_until(arrays, caller_is_dead, c->env);
}

NIF(nif_eval) {
  Call c = call_begin(env, argc, argv);
  evaluate(&c, arg_arrays(&c, 0));
  return call_finish(&c, argv[0]);
}

NIF(nif_run) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array res = mlx_vector_array_new();
  mlx_closure_apply(&res, arg_closure(&c, 0), arg_arrays(&c, 1));
  evaluate(&c, res);
  return call_finish(&c, tensor_list(&c, res));
}

/* The binary holds the tensor's resource, and braze never writes to an array that a handle holds. */
NIF(nif_to_binary) {
  Call c = call_begin(env, argc, argv);
  mlx_array array = arg_array(&c, 0);
  mlx_vector_array arrays = mlx_vector_array_new_value(array);
  evaluate(&c, arrays);
  mlx_vector_array_free(arrays);
  const void *data = call_failed(&c) ? NULL : mlx_array_data_uint8(array);
  if (!data) return call_finish(&c, argv[0]);
  void *resource = handle_of(env, argv[0], HANDLE_ARRAY);
  return call_finish(&c, enif_make_resource_binary(env, resource, data, mlx_array_nbytes(array)));
}

NIF(nif_bytes_allocated) {
  braze_counters counters = {0};
  braze_stats(&counters);
  return enif_make_uint64(env, counters.bytes_allocated);
}
