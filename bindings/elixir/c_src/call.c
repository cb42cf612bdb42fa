#include "call.h"

#include <string.h>

static const char *const dtype_names[] = {
    [MLX_BOOL] = "bool",   [MLX_UINT8] = "u8",    [MLX_UINT16] = "u16",    [MLX_UINT32] = "u32", [MLX_UINT64] = "u64",
    [MLX_INT8] = "s8",     [MLX_INT16] = "s16",   [MLX_INT32] = "s32",     [MLX_INT64] = "s64",  [MLX_FLOAT16] = "f16",
    [MLX_FLOAT32] = "f32", [MLX_FLOAT64] = "f64", [MLX_BFLOAT16] = "bf16",
};

static struct { ERL_NIF_TERM ok, error, expected, nil, yes, no, dtypes[COUNT(dtype_names)]; } atoms;

mlx_stream stream;

/* braze reports on the thread that called it, and a NIF stays on one thread. Empty until the call fails. */
static _Thread_local char message[1024];

static void keep_message(const char *text, void *data) {
  if (!message[0]) snprintf(message, sizeof message, "%s", text);
}

bool calls_open(ErlNifEnv *env) {
  mlx_set_error_handler(keep_message, NULL, NULL);
  atoms.ok = enif_make_atom(env, "ok");
  atoms.error = enif_make_atom(env, "error");
  atoms.expected = enif_make_atom(env, "expected");
  atoms.nil = enif_make_atom(env, "nil");
  atoms.yes = enif_make_atom(env, "true");
  atoms.no = enif_make_atom(env, "false");
  for (size_t i = 0; i < COUNT(dtype_names); i++) atoms.dtypes[i] = enif_make_atom(env, dtype_names[i]);
  if (!stream.ctx) stream = mlx_default_cpu_stream_new();
  return stream.ctx != NULL;
}

Call call_begin(ErlNifEnv *env, int argc, const ERL_NIF_TERM *argv) {
  message[0] = '\0';
  return (Call){.env = env, .argv = argv, .argc = argc};
}

bool call_failed(const Call *c) { return c->expected || message[0]; }

void call_reject(Call *c, ERL_NIF_TERM culprit, const char *expected) {
  if (call_failed(c)) return;
  c->expected = expected;
  c->culprit = culprit;
}

/* ---- Converting ---- */

ERL_NIF_TERM arg_term(Call *c, int i) { return i < c->argc ? c->argv[i] : atoms.nil; }

bool arg_is_nil(Call *c, int i) { return enif_is_identical(arg_term(c, i), atoms.nil); }

bool arg_bool(Call *c, int i) {
  bool value = enif_is_identical(arg_term(c, i), atoms.yes);
  if (!value && !enif_is_identical(arg_term(c, i), atoms.no)) call_reject(c, arg_term(c, i), "a boolean");
  return value;
}

static int to_int(Call *c, ERL_NIF_TERM term) {
  int value = 0;
  if (!enif_get_int(c->env, term, &value)) call_reject(c, term, "a 32-bit integer");
  return value;
}

int arg_int(Call *c, int i) { return to_int(c, arg_term(c, i)); }

uint64_t arg_uint64(Call *c, int i) {
  ErlNifUInt64 value = 0;
  if (!enif_get_uint64(c->env, arg_term(c, i), &value)) call_reject(c, arg_term(c, i), "an unsigned 64-bit integer");
  return value;
}

double arg_double(Call *c, int i) {
  ErlNifSInt64 whole;
  if (enif_get_int64(c->env, arg_term(c, i), &whole)) return (double)whole;
  double value = 0;
  if (!enif_get_double(c->env, arg_term(c, i), &value)) call_reject(c, arg_term(c, i), "a number");
  return value;
}

mlx_dtype arg_dtype(Call *c, int i) {
  for (size_t dtype = 0; dtype < COUNT(atoms.dtypes); dtype++)
    if (enif_is_identical(arg_term(c, i), atoms.dtypes[dtype])) return (mlx_dtype)dtype;
  call_reject(c, arg_term(c, i), "a type such as :f32");
  return MLX_FLOAT32;
}

static mlx_array to_array(Call *c, ERL_NIF_TERM term) {
  const Handle *handle = handle_of(c->env, term, HANDLE_ARRAY);
  if (!handle) call_reject(c, term, "a tensor of this node");
  return handle ? handle->array : mlx_array_new();
}

mlx_array arg_array(Call *c, int i) { return to_array(c, arg_term(c, i)); }

mlx_vector_array arg_arrays(Call *c, int i) {
  mlx_vector_array arrays = c->vectors[i] = mlx_vector_array_new();
  ERL_NIF_TERM head, rest = arg_term(c, i);
  while (!call_failed(c) && enif_get_list_cell(c->env, rest, &head, &rest))
    mlx_vector_array_append_value(arrays, to_array(c, head));
  if (!enif_is_empty_list(c->env, rest)) call_reject(c, arg_term(c, i), "a list of tensors");
  return arrays;
}

mlx_closure arg_closure(Call *c, int i) {
  const Handle *handle = handle_of(c->env, arg_term(c, i), HANDLE_CLOSURE);
  if (!handle) call_reject(c, arg_term(c, i), "a graph of this node");
  return handle ? handle->closure : mlx_closure_new();
}

size_t arg_ints(Call *c, int i) {
  ERL_NIF_TERM head, rest = arg_term(c, i);
  const ERL_NIF_TERM *items;
  int count;
  if (enif_get_tuple(c->env, rest, &count, &items) && count <= MAX_INTS)
    rest = enif_make_list_from_array(c->env, items, (unsigned)count);
  for (count = 0; count < MAX_INTS && enif_get_list_cell(c->env, rest, &head, &rest); count++)
    c->ints[i][count] = to_int(c, head);
  if (!enif_is_empty_list(c->env, rest)) call_reject(c, arg_term(c, i), "a tuple or list of an integer for each axis");
  return (size_t)count;
}

/* ---- Results ---- */

static ERL_NIF_TERM extent_list(Call *c, mlx_array array) {
  ERL_NIF_TERM list = enif_make_list(c->env, 0);
  for (int axis = (int)mlx_array_ndim(array); axis-- > 0;)
    list = enif_make_list_cell(c->env, enif_make_int(c->env, mlx_array_dim(array, axis)), list);
  return list;
}

static ERL_NIF_TERM adopt(Call *c, Handle handle) {
  if (!call_failed(c)) return handle_term(c->env, handle);
  handle_free(handle);
  return atoms.nil;
}

ERL_NIF_TERM tensor_term(Call *c, mlx_array array) {
  ERL_NIF_TERM resource = adopt(c, (Handle){HANDLE_ARRAY, .array = array});
  if (call_failed(c)) return resource;
  return enif_make_tuple3(c->env, resource, extent_list(c, array), atoms.dtypes[mlx_array_dtype(array)]);
}

ERL_NIF_TERM tensor_list(Call *c, mlx_vector_array arrays) {
  ERL_NIF_TERM list = enif_make_list(c->env, 0);
  for (size_t i = call_failed(c) ? 0 : mlx_vector_array_size(arrays); i-- > 0;) {
    mlx_array array = mlx_array_new();
    mlx_vector_array_get(&array, arrays, i);
    list = enif_make_list_cell(c->env, tensor_term(c, array), list);
  }
  mlx_vector_array_free(arrays);
  return list;
}

ERL_NIF_TERM closure_term(Call *c, mlx_closure closure) {
  return adopt(c, (Handle){HANDLE_CLOSURE, .closure = closure});
}

static ERL_NIF_TERM string_term(ErlNifEnv *env, const char *text) {
  ERL_NIF_TERM term;
  size_t size = strlen(text);
  memcpy(enif_make_new_binary(env, size, &term), text, size); /* NOLINT(bugprone-not-null-terminated-result) */
  return term;
}

ERL_NIF_TERM call_finish(Call *c, ERL_NIF_TERM result) {
  for (int i = 0; i < MAX_ARGUMENTS; i++)
    if (c->vectors[i].ctx) mlx_vector_array_free(c->vectors[i]);
  if (c->expected) return enif_make_tuple3(c->env, atoms.expected, string_term(c->env, c->expected), c->culprit);
  if (message[0]) return enif_make_tuple2(c->env, atoms.error, string_term(c->env, message));
  return enif_make_tuple2(c->env, atoms.ok, result);
}
