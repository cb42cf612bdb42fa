/* Imports a function and calls it, plainly or under a transform, on its own shapes or on others. An input is a file
 * whose checksum is replaced by the right one, and serves instead to make those choices. */
#include "outline.h"
#include "support/exported.h"
#include "target.h"

/* Beyond these a function is only imported, or only called. */
enum { MOST_ELEMENTS = 1 << 13, MOST_WORK = 1 << 17 };

static Outline outline;

typedef struct {
  mlx_imported_function f;
  mlx_map_string_to_array keywords;
} Callee;

static int call(mlx_vector_array *res, const mlx_vector_array arguments, void *payload) {
  const Callee *callee = payload;
  return mlx_imported_function_apply_kwargs(res, callee->f, arguments, callee->keywords);
}

/* Axes of extent 2 that are not fixed get `extent` instead. */
static mlx_vector_array sample_arguments(mlx_map_string_to_array keywords, int extent) {
  mlx_vector_array positional = vector_of(NO_ARRAYS);
  for (int i = 0; i < outline.argument_count; i++) {
    Argument a = outline.arguments[i];
    for (int axis = 0; axis < a.rank && axis < MAX_RANK; axis++)
      if (a.shape[axis] == 2 && !(a.fixed >> axis & 1)) a.shape[axis] = extent;
    mlx_array x = sample(a.dtype, a.shape, (size_t)a.rank);
    if (a.keyword.data)
      mlx_map_string_to_array_insert(keywords, blob_join(a.keyword, (Blob)BLOB("")).data, x);
    else
      mlx_vector_array_append_value(positional, x);
  }
  return positional;
}

static bool at_once(void *unused) { return true; }

/* A while loop may never end, so this stops when it is first asked to. */
static void evaluate(mlx_vector_array results) {
  if (outline.work > MOST_WORK || !accepted(braze_eval_until(results, at_once, NULL))) return;
  for (size_t i = 0; i < mlx_vector_array_size(results); i++)
    read_through(GET(mlx_array, mlx_vector_array_get, results, i));
}

/* Maps the function over two copies of each argument. */
static void try_batching(mlx_closure function, mlx_vector_array in) {
  static const int axes[MOST_ARGUMENTS];
  size_t count = mlx_vector_array_size(in);
  mlx_vector_array batch = vector_of(NO_ARRAYS), symbols = vector_of(NO_ARRAYS), out = vector_of(NO_ARRAYS);
  for (size_t i = 0; i < count; i++) {
    mlx_array x = GET(mlx_array, mlx_vector_array_get, in, i), both = {0};
    if (!accepted(mlx_stack(&both, VECTOR(x, x), test_stream))) return;
    mlx_vector_array_append_value(batch, OWN(both));
  }
  if (!accepted(mlx_detail_vmap_trace(&symbols, &out, function, batch, axes, count))) return;
  size_t results = mlx_vector_array_size(out);
  const int *out_axes = pool_alloc(results, sizeof(int));
  if (accepted(mlx_detail_vmap_replace(&out, batch, symbols, out, axes, count, out_axes, results))) evaluate(out);
}

static void try_calling(mlx_imported_function f, uint32_t choices) {
  Callee callee = {f, OWN(mlx_map_string_to_array_new())};
  mlx_closure function = OWN(mlx_closure_new_func_payload(call, &callee, NULL));
  mlx_vector_array in = sample_arguments(callee.keywords, (int[]){2, 2, 2, 2, 3, 3, 1, 0}[choices % 8]);
  mlx_vector_array out = vector_of(NO_ARRAYS), again = vector_of(NO_ARRAYS), slopes = vector_of(NO_ARRAYS);
  expect_errors(); /* An argument may have been refused, and then so is the call. */
  if (!accepted(mlx_closure_apply(&out, function, in))) return;
  evaluate(out);
  int transform = (int)(choices / 8 % 8);
  if (transform == 0 && accepted(mlx_jvp(&again, &slopes, function, in, in))) evaluate(slopes);
  if (transform == 1 && accepted(mlx_vjp(&again, &slopes, function, in, out))) evaluate(slopes);
  if (transform == 2) try_batching(function, in);
}

void try_input(Blob input) {
  uint32_t choices;
  if (input.size < sizeof choices) return;
  Blob body = {input.data, input.size - sizeof choices};
  memcpy(&choices, input.data + body.size, sizeof choices);
  mlx_imported_function f = mlx_imported_function_new(as_file(sealed(body)));
  if (!accepted(!f.ctx)) return;
  read_outline(&outline, body);
  if (outline.argument_count <= MOST_ARGUMENTS && outline.largest <= MOST_ELEMENTS) try_calling(f, choices);
  CHECK(accepted(mlx_imported_function_free(f)));
}
