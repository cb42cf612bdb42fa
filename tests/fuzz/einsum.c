/* An input is subscripts and then, after a zero byte, choices that shape the operands. These are all ones, so the sum
 * of a result is the product of the extents of all the labels. */
#include "target.h"

#include <ctype.h>

/* A label is a letter, or else a place in an ellipsis, counted from its end. Ranks go beyond the library's limit. */
enum { MOST_AXES = 40, MOST_OPERANDS = 24, MOST_ELEMENTS = 4096, LABEL_COUNT = 128 };

typedef struct {
  Blob choices;
  int extents[LABEL_COUNT];
  bool used[LABEL_COUNT];
  int volume; /* Of the labels so far, with 1 in place of 0. */
} Operands;

static int choose(Operands *o) { return o->choices.size ? o->choices.size--, (uint8_t)*o->choices.data++ : 0; }

/* Mostly the label's own extent, but it may be 1, or wrong. */
static int extent_for(Operands *o, int label) {
  int choice = choose(o), *known = &o->extents[label];
  if (o->used[label] && *known != 1) return choice == 1 ? 1 : *known + (choice == 2);
  o->used[label] = true;
  *known = 3 * o->volume > MOST_ELEMENTS ? 1 : (choice + 2) % 4;
  o->volume *= *known ? *known : 1;
  return *known;
}

/* Empty if it would be too large, which repeating a label can make it. */
static mlx_array operand_for(Operands *o, const char *text, size_t length, mlx_dtype dtype) {
  int shape[MOST_AXES], rank = 0;
  for (const char *at = text; at < text + length; at++) {
    bool ends_ellipsis = at[0] == '.' && at[1] != '.';
    for (int place = ends_ellipsis ? (choose(o) + 1) % MOST_AXES : 0; place-- > 0 && rank < MOST_AXES;)
      shape[rank++] = extent_for(o, place);
    if (isalpha((unsigned char)*at) && rank < MOST_AXES) shape[rank++] = extent_for(o, *at);
  }
  double size = 1;
  for (int axis = 0; axis < rank; axis++) size *= shape[axis];
  mlx_array x = {0};
  return size <= MOST_ELEMENTS && accepted(mlx_ones(&x, shape, (size_t)rank, dtype, test_stream)) ? OWN(x) : NO_ARRAY;
}

static int product_of_extents(const Operands *o) {
  for (int label = 0; label < LABEL_COUNT; label++)
    if (o->used[label] && o->extents[label] == 0) return 0;
  return o->volume;
}

void try_input(Blob input) {
  static const mlx_dtype exact_types[] = {MLX_FLOAT32, MLX_INT32, MLX_FLOAT64, MLX_COMPLEX64, MLX_UINT16};
  const char *text = blob_join(input, (Blob)BLOB("")).data;
  size_t skipped = strlen(text) + (strlen(text) < input.size);
  Operands o = {{input.data + skipped, input.size - skipped}, .volume = 1};
  mlx_dtype dtype = exact_types[choose(&o) % COUNT(exact_types)];
  mlx_vector_array operands = vector_of(NO_ARRAYS);
  for (const char *at = text; mlx_vector_array_size(operands) < MOST_OPERANDS; at++) {
    size_t length = strcspn(at, ",-");
    mlx_array x = operand_for(&o, at, length, dtype);
    if (!x.ctx) return;
    OK(mlx_vector_array_append_value(operands, x));
    if (*(at += length) != ',') break;
  }
  mlx_array result = {0};
  if (!accepted(mlx_einsum(&result, text, operands, test_stream))) return;
  read_through(OWN(result));
  CHECK_EQUAL(item_of(OP(mlx_sum, result, false)), product_of_extents(&o));
}
