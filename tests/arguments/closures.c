/* Callbacks, and closures made of them. A sample says what the callback does: it doubles its inputs, misbehaves in a
 * named way, or returns the vector that the sample describes. */
#include "arguments.h"

static int respond(mlx_vector_array *res, mlx_vector_array input, const char *behaviour) {
  if (is(behaviour, "nothing")) return 0;
  if (is(behaviour, "inputs")) return mlx_vector_array_set(res, input);
  mlx_vector_array_free(*res);
  *res = (mlx_vector_array){0};
  if (is(behaviour, "no vector")) return 0;
  bool doubles = is(behaviour, "double"), sums = is(behaviour, "sum"), fails = is(behaviour, "fail");
  *res = new_vector(doubles || sums ? "" : fails ? "f32" : behaviour);
  mlx_array x = {0};
  int status = fails;
  for (size_t i = 0; (doubles || sums) && !status && i < mlx_vector_array_size(input); i++)
    status = mlx_vector_array_get(&x, input, i) || (sums ? mlx_sum(&x, x, false, cpu) : mlx_add(&x, x, x, cpu)) ||
             mlx_vector_array_append_value(*res, x);
  mlx_array_free(x);
  return status;
}

/* What a callback does when a function is given it directly, and so its payload is not ours. */
static Sample direct;

static int plain(mlx_vector_array *res, mlx_vector_array input, void *payload) { return respond(res, input, payload); }

static int kwargs(mlx_vector_array *res, mlx_vector_array input, mlx_map_string_to_array named, void *payload) {
  return respond(res, input, payload);
}

static int value_and_grad(mlx_vector_array *values, mlx_vector_array *gradients, mlx_vector_array input,
                          void *payload) {
  return respond(values, input, payload) | respond(gradients, input, payload);
}

static int custom(mlx_vector_array *res, mlx_vector_array primals, mlx_vector_array cotangents,
                  mlx_vector_array outputs, void *payload) {
  return respond(res, primals, payload);
}

static int custom_jvp(mlx_vector_array *res, mlx_vector_array primals, mlx_vector_array tangents, const int *argnums,
                      size_t count, void *payload) {
  return respond(res, tangents, payload);
}

static int custom_vmap(mlx_vector_array *res, mlx_vector_int *res_axes, mlx_vector_array input, const int *axes,
                       size_t count, void *payload) {
  const char *chosen = strchr(payload, '@');
  if (!chosen) return mlx_vector_int_set_data(res_axes, (int *)axes, count) | respond(res, input, payload);
  mlx_vector_int_free(*res_axes);
  res_axes->ctx = value_of("mlx_vector_int", chosen + 1).pointer;
  return respond(res, input, "double");
}

static int unary(mlx_array *res, mlx_array input) {
  if (is(direct.text, "double")) return mlx_add(res, input, input, cpu);
  return is(direct.text, "fail");
}

static void make_unary(Value *value, const char *sample) {
  next_part(&sample, '\0', &direct);
  AS(&unary, *value) = unary;
}

/* ---- Using closures ---- */

typedef struct {
  mlx_vector_array input, first, second;
} Lists;

static Lists new_lists(void) { return (Lists){.input = new_vector("f32 2 2")}; }

static void finish(Lists *lists) {
  finish_vector(lists->first);
  finish_vector(lists->second);
  mlx_vector_array_free(lists->input);
}

/* Under each transform too, so that a custom function's rules are called. */
static void use_plain(Value *value) {
  mlx_closure f = AS(mlx_closure, *value);
  Lists l = new_lists();
  mlx_closure_apply(&l.first, f, l.input);
  finish(&l);
  for (Transform which = 0; which < TRANSFORM_COUNT; which++) transform(f, sample_array("f32 2 2"), which);
}

#define APPLY(name, type, ...)                 \
  static void use_##name(Value *value) {       \
    mlx_##type f = AS(mlx_##type, *value);     \
    Lists l = new_lists();                     \
    mlx_##type##_apply(&l.first, __VA_ARGS__); \
    finish(&l);                                \
  }

APPLY(value_and_grad, closure_value_and_grad, &l.second, f, l.input)
APPLY(custom, closure_custom, f, l.input, l.input, l.input)
APPLY(custom_jvp, closure_custom_jvp, f, l.input, l.input, (int[]){0}, 1)

static void use_kwargs(Value *value) {
  Lists l = new_lists();
  mlx_map_string_to_array named = mlx_map_string_to_array_new();
  mlx_closure_kwargs_apply(&l.first, AS(mlx_closure_kwargs, *value), l.input, named);
  mlx_map_string_to_array_free(named);
  finish(&l);
}

static void use_custom_vmap(Value *value) {
  Lists l = new_lists();
  mlx_vector_int axes = {0};
  mlx_closure_custom_vmap_apply(&l.first, &axes, AS(mlx_closure_custom_vmap, *value), l.input, (int[]){0}, 1);
  mlx_vector_int_free(axes);
  finish(&l);
}

/* ---- The kinds: for each family its closure, and its callback with and without a payload ---- */

#define SPREAD(...) __VA_ARGS__
#define FAMILY(name, type, parameters, ...)                                                       \
  static int name##_bare parameters { return name(__VA_ARGS__, direct.text); }                    \
  static int name##_loaded(SPREAD parameters, void *payload) { return name##_bare(__VA_ARGS__); } \
  static void make_##name##_bare(Value *value, const char *sample) {                              \
    next_part(&sample, '\0', &direct);                                                            \
    AS(&name##_bare, *value) = name##_bare;                                                       \
  }                                                                                               \
  static void make_##name##_loaded(Value *value, const char *sample) {                            \
    next_part(&sample, '\0', &direct);                                                            \
    AS(&name##_loaded, *value) = name##_loaded;                                                   \
  }                                                                                               \
  static void make_##name(Value *value, const char *sample) {                                     \
    value->pointer = mlx_##type##_new_func_payload(name, strdup(sample), free).ctx;               \
  }                                                                                               \
  DROP(type)

typedef mlx_vector_array List, *Out;
FAMILY(plain, closure, (Out res, List a), res, a)
FAMILY(kwargs, closure_kwargs, (Out res, List a, mlx_map_string_to_array named), res, a, named)
FAMILY(value_and_grad, closure_value_and_grad, (Out res, Out more, List a), res, more, a)
FAMILY(custom, closure_custom, (Out res, List a, List b, List c), res, a, b, c)
FAMILY(custom_jvp, closure_custom_jvp, (Out res, List a, List b, const int *v, size_t n), res, a, b, v, n)
FAMILY(custom_vmap, closure_custom_vmap, (Out res, mlx_vector_int *axes, List a, const int *v, size_t n), res, axes, a,
       v, n)

#define BEHAVIOURS                                                                                                \
  "double|sum|inputs|fail|nothing|no vector|f32 2 2|f32 2 2,f32 2 2|f32|f32 3|f32 0|i32 2 2|c64 2 2|bool|bool 2|" \
  "failing f32 2 2|placeholder f32 2 2|placeholder f32 -1 2|empty"
#define WRONG_AXES "|@|@empty|@-1|@77|@-2147483648|@0,0"
#define ROW(...) \
  { __VA_ARGS__ }
#define KINDS(name, type, signature, samples)                       \
  ROW("mlx_" #type, samples, make_##name, drop_##type, use_##name), \
      ROW("int(" signature ")", samples, make_##name##_bare),       \
      ROW("int(" signature ",void*)", samples, make_##name##_loaded)
#define OUT "mlx_vector_array*"
#define IN ",mlx_vector_array"

const Kind closure_kinds[] = {
    KINDS(plain, closure, OUT IN, BEHAVIOURS),
    KINDS(kwargs, closure_kwargs, OUT IN ",mlx_map_string_to_array", BEHAVIOURS),
    KINDS(value_and_grad, closure_value_and_grad, OUT "," OUT IN, BEHAVIOURS),
    KINDS(custom, closure_custom, OUT IN IN IN, BEHAVIOURS),
    KINDS(custom_jvp, closure_custom_jvp, OUT IN IN ",int[]", BEHAVIOURS),
    KINDS(custom_vmap, closure_custom_vmap, OUT ",mlx_vector_int*" IN ",int[]", BEHAVIOURS WRONG_AXES),
    {"int(mlx_array*,mlx_array)", "double|fail|nothing|null", make_unary},
    {0},
};
