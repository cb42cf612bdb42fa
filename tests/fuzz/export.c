/* Imports a function and calls it, plainly or under a transform, on its own shapes or on others. An input is a file
 * whose checksum is replaced by the right one, and serves instead to make those choices. */
#include "outline.h"
#include "support/exported.h"
#include "target.h"

/* Beyond these a function is only imported, or only called. */
enum { MOST_ELEMENTS = 1 << 13, MOST_WORK = 1 << 17 };

static Outline outline;

/* ---- Calling ---- */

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

static void evaluate(mlx_vector_array results) {
  if (outline.work > MOST_WORK || !accepted(mlx_eval(results))) return;
  for (size_t i = 0; i < mlx_vector_array_size(results); i++)
    read_through(GET(mlx_array, mlx_vector_array_get, results, i));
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

/* ---- Mutating. A blind change seldom passes the check of every value's type, so most are made field by field ---- */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static int telling_integer(void) {
  static const int edges[] = {-1, -2, 0, 0, 16, 17, 32, 33, 64, 65536, 1 << 30, INT32_MAX - 1, INT32_MAX, INT32_MIN};
  return random_below(2) ? random_below(9) : edges[random_below(COUNT(edges))];
}

static void write_field(char *file, Field field, int value) {
  if (field.kind == FIELD_NUMBER)
    memcpy(file + field.at, &(double){value}, sizeof(double));
  else
    memcpy(file + field.at, &value, sizeof value);
}

static double read_field(const char *file, Field field) {
  union {
    double number;
    int word;
  } value;
  memcpy(&value, file + field.at, sizeof value);
  return field.kind == FIELD_NUMBER ? value.number : value.word;
}

/* Changes each field that is like `model`. Numbers often repeat extents, so they may follow those. */
static void change_all(char *file, Field model, int value) {
  double old = read_field(file, model);
  bool numbers_too = model.kind == FIELD_EXTENT && random_below(2);
  for (const Field *f = outline.fields; f < outline.fields + outline.field_count; f++)
    if ((f->kind == model.kind || (numbers_too && f->kind == FIELD_NUMBER)) && read_field(file, *f) == old)
      write_field(file, *f, value);
}

/* Gives an op the name of an op in some earlier input, and returns the file's new size. */
static size_t rename_op(Blob file, size_t room, Field field) {
  static struct {
    uint32_t length;
    char text[28];
  } names[256], old;
  memcpy(&old.length, file.data + field.at, sizeof old.length);
  size_t end = field.at + sizeof old.length + old.length;
  if (old.length > sizeof old.text || end > file.size) return file.size;
  memcpy(&old, file.data + field.at, end - field.at);
  __typeof__(old) *slot = &names[random_below(COUNT(names))], new = slot->length ? *slot : old;
  *slot = old;
  size_t size = file.size - old.length + new.length;
  if (size > room) return file.size;
  memmove(file.data + end - old.length + new.length, file.data + end, file.size - end);
  memcpy(file.data + field.at, &new, sizeof new.length + new.length);
  return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  Blob file = {(char *)data, size};
  seed_samples(seed);
  read_outline(&outline, file);
  if (outline.field_count == 0 || random_below(4) == 0) return LLVMFuzzerMutate(data, size, room);
  if (random_below(4) == 0) data[size - sizeof(uint32_t)] = (uint8_t)random_word();
  Field field = outline.fields[random_below(outline.field_count)];
  switch (field.kind) {
  case FIELD_DTYPE: change_all(file.data, field, random_below(DTYPE_COUNT)); break;
  case FIELD_EXTENT: change_all(file.data, field, telling_integer() & INT32_MAX); break;
  case FIELD_FIXED: change_all(file.data, field, 0); break;
  case FIELD_INPUT:
    write_field(file.data, field, random_below((int)fmin(fabs(read_field(file.data, field)), 99) + 2));
    break;
  case FIELD_NAME: return rename_op(file, room, field);
  case FIELD_NUMBER: write_field(file.data, field, telling_integer()); break;
  }
  return size;
}
