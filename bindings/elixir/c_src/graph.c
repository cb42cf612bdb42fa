/* Functions made from placeholders, and the ops that take them. None of these calls back into Elixir. */
#include "nifs.h"

NIF(nif_closure) {
  Call c = call_begin(env, argc, argv);
  mlx_closure res = mlx_closure_new();
  braze_closure_new_graph(&res, arg_arrays(&c, 0), arg_arrays(&c, 1));
  return call_finish(&c, closure_term(&c, res));
}

NIF(nif_compile) {
  Call c = call_begin(env, argc, argv);
  mlx_closure res = mlx_closure_new();
  mlx_compile(&res, arg_closure(&c, 0), false);
  return call_finish(&c, closure_term(&c, res));
}

NIF(nif_call) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array res = mlx_vector_array_new();
  mlx_closure_apply(&res, arg_closure(&c, 0), arg_arrays(&c, 1));
  return call_finish(&c, tensor_list(&c, res));
}

NIF(nif_gradients) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array res = mlx_vector_array_new();
  mlx_vector_array cotangents = arg_is_nil(&c, 2) ? (mlx_vector_array){NULL} : arg_arrays(&c, 2);
  braze_gradients(&res, arg_arrays(&c, 0), arg_arrays(&c, 1), cotangents);
  return call_finish(&c, tensor_list(&c, res));
}

NIF(nif_cond) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array res = mlx_vector_array_new();
  braze_cond(&res, arg_array(&c, 0), arg_closure(&c, 1), arg_closure(&c, 2), arg_arrays(&c, 3), stream);
  return call_finish(&c, tensor_list(&c, res));
}

NIF(nif_while_loop) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array res = mlx_vector_array_new();
  braze_while_loop(&res, arg_closure(&c, 0), arg_closure(&c, 1), arg_arrays(&c, 2), stream);
  return call_finish(&c, tensor_list(&c, res));
}

NIF(nif_scan) {
  Call c = call_begin(env, argc, argv);
  mlx_vector_array state = mlx_vector_array_new(), ys = mlx_vector_array_new();
  mlx_optional_int length = {0};
  if (!arg_is_nil(&c, 3)) length = (mlx_optional_int){.value = arg_int(&c, 3), .has_value = true};
  braze_scan(&state, &ys, arg_closure(&c, 0), arg_arrays(&c, 1), arg_arrays(&c, 2), length, arg_bool(&c, 4), stream);
  return call_finish(&c, enif_make_tuple2(env, tensor_list(&c, state), tensor_list(&c, ys)));
}
