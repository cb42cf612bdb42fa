/* A call as a closure of one of its arrays. Under the transforms its odd arguments reach the primitives' rules. */
#include "arguments.h"

typedef struct {
  const Entry *entry;
  const Value *arguments;
  int place;
} Wrapped;

static int call_wrapped(mlx_vector_array *res, mlx_vector_array inputs, void *payload) {
  const Wrapped *wrapped = payload;
  Value arguments[MAX_PARAMETERS], status;
  mlx_array input = {0}, output = {0};
  bool gives_vector = is(wrapped->entry->parameters[0].type, "mlx_vector_array*");
  mlx_vector_array_get(&input, inputs, 0);
  memcpy(arguments, wrapped->arguments, wrapped->entry->count * sizeof(Value));
  arguments[0].pointer = gives_vector ? (void *)res : &output;
  arguments[wrapped->place].pointer = input.ctx;
  wrapped->entry->call(arguments, &status);
  bool failed = AS(int, status) || (!gives_vector && mlx_vector_array_set_value(res, output));
  mlx_array_free(input);
  mlx_array_free(output);
  return failed;
}

static void differentiate(mlx_closure f, mlx_vector_array inputs) {
  mlx_vector_array values = {0}, tangents = {0}, gradients = {0};
  if (mlx_jvp(&values, &tangents, f, inputs, inputs) == 0) mlx_vjp(&values, &gradients, f, inputs, tangents);
  finish_vector(tangents);
  finish_vector(gradients);
  mlx_vector_array_free(values);
}

static void map(mlx_closure f, mlx_vector_array inputs) {
  mlx_vector_array batched = {0}, stand_ins = {0}, outputs = {0}, results = {0};
  mlx_array batch = {0};
  int axes[MAX_ITEMS] = {0};
  if (mlx_stack(&batch, inputs, cpu) == 0 && mlx_repeat_axis(&batch, batch, 2, 0, cpu) == 0 &&
      mlx_vector_array_set_value(&batched, batch) == 0 &&
      mlx_detail_vmap_trace(&stand_ins, &outputs, f, batched, axes, 1) == 0 &&
      mlx_vector_array_size(outputs) <= MAX_ITEMS)
    mlx_detail_vmap_replace(&results, batched, stand_ins, outputs, axes, 1, axes, mlx_vector_array_size(outputs));
  finish_vector(results);
  mlx_array_free(batch);
  mlx_vector_array_free(batched);
  mlx_vector_array_free(stand_ins);
  mlx_vector_array_free(outputs);
}

static void compile_shapeless(mlx_closure f, mlx_vector_array inputs) {
  mlx_closure compiled = {0};
  mlx_vector_array results = {0};
  if (mlx_compile(&compiled, f, true) == 0) mlx_closure_apply(&results, compiled, inputs);
  finish_vector(results);
  mlx_closure_free(compiled);
}

void transform(mlx_closure f, mlx_array x, Transform which) {
  static void (*const transforms[TRANSFORM_COUNT])(mlx_closure, mlx_vector_array) = {
      [DIFFERENTIATE] = differentiate, [MAP] = map, [COMPILE] = compile_shapeless};
  mlx_vector_array inputs = mlx_vector_array_new_value(x);
  tolerates_errors = true;
  transforms[which](f, inputs);
  tolerates_errors = false;
  mlx_vector_array_free(inputs);
}

void transform_call(const Entry *entry, Value *arguments, unsigned *seed) {
  if (entry->count < 2 || is(entry->parameters[1].type, "mlx_array*") ||
      !matches("mlx_?(vector_)array[*]", entry->parameters[0].type))
    return;
  int places[MAX_PARAMETERS], count = 0;
  for (int i = 1; i < entry->count; i++)
    if (is(entry->parameters[i].type, "mlx_array") && arguments[i].pointer) places[count++] = i;
  if (count == 0) return;
  Wrapped wrapped = {entry, arguments, places[rand_r(seed) % count]};
  mlx_closure f = mlx_closure_new_func_payload(call_wrapped, &wrapped, NULL);
  transform(f, AS(mlx_array, arguments[wrapped.place]), rand_r(seed) % TRANSFORM_COUNT);
  mlx_closure_free(f);
}
