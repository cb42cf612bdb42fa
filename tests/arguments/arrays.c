/* Arrays and vectors of them. A sample is a dtype and extents, then perhaps "=" and the value of every element, and
 * before all that perhaps a word for its state: "lazy i32 2 2=-1". */
#include "arguments.h"

enum { MOST_ELEMENTS = 1 << 16, MOST_ARRAYS = 256, MOST_POLLS = 3 };

mlx_stream cpu;
bool has_vast_input;

typedef struct {
  mlx_dtype dtype;
  int shape[MAX_ITEMS], rank;
  double size;
  const char *fill;
} Layout;

static Layout parse(const char *sample) {
  static const char *const names[] = {"bool", "u8",  "u16", "u32", "u64", "i8",   "i16",
                                      "i32",  "i64", "f16", "f32", "f64", "bf16", "c64"};
  Layout layout = {.size = 1};
  while (strncmp(sample, names[layout.dtype], strlen(names[layout.dtype])) != 0) layout.dtype++;
  char *rest = (char *)sample + strlen(names[layout.dtype]);
  while (*rest == ' ') layout.size *= layout.shape[layout.rank++] = (int)strtol(rest, &rest, 10);
  layout.fill = *rest == '=' ? rest + 1 : NULL;
  return layout;
}

/* Integers are good indices, and the floats make a 2 by 2 matrix positive definite. */
static double element(const Layout *layout, int i) {
  if (layout->fill) return strtod(layout->fill, NULL);
  return layout->dtype < MLX_FLOAT16 ? i % 2 : i % 3 ? 0.5 : 2 + i;
}

static mlx_array evaluated(const char *sample) {
  Layout layout = parse(sample);
  bool is_vast = layout.size > MOST_ELEMENTS;
  int count = is_vast ? 1 : (int)layout.size;
  double *data = calloc(count + 1, sizeof *data);
  for (int i = 0; i < count; i++) data[i] = element(&layout, i);
  mlx_array x = mlx_array_new_data(data, layout.shape, is_vast ? 0 : layout.rank, MLX_FLOAT64);
  free(data);
  mlx_astype(&x, x, layout.dtype, cpu);
  mlx_array_eval(x);
  if (is_vast) mlx_broadcast_to(&x, x, layout.shape, layout.rank, cpu);
  return x;
}

static const char *after(const char *sample, const char *word) {
  return strncmp(sample, word, strlen(word)) == 0 ? sample + strlen(word) : NULL;
}

static mlx_array new_array(const char *sample) {
  mlx_array x = {0};
  const char *rest;
  if ((rest = after(sample, "vast "))) return evaluated(rest);
  if ((rest = after(sample, "transposed "))) {
    mlx_transpose(&x, sample_array(rest), cpu);
  } else if ((rest = after(sample, "failing "))) {
    mlx_take_axis(&x, sample_array(rest), sample_array("i32 2=77"), 0, cpu);
  } else if ((rest = after(sample, "placeholder "))) {
    Layout layout = parse(rest);
    braze_placeholder(&x, layout.shape, layout.rank, layout.dtype);
  } else {
    x = evaluated(sample);
  }
  return x;
}

static struct {
  Sample sample;
  mlx_array array;
} known[MOST_ARRAYS];
static int known_count;

mlx_array sample_array(const char *sample) {
  has_vast_input |= after(sample, "vast ") != NULL;
  for (int i = 0; i < known_count; i++)
    if (is(known[i].sample.text, sample)) return known[i].array;
  mlx_array x = new_array(sample);
  next_part(&sample, '\0', &known[known_count].sample);
  return known[known_count++].array = x;
}

void forget_arrays(void) {
  while (known_count > 0) {
    mlx_array_free(known[--known_count].array);
    known[known_count].array.ctx = NULL;
  }
}

static void make_array(Value *value, const char *sample) {
  const char *source = after(sample, "lazy ");
  if (source)
    mlx_abs(&AS(mlx_array, *value), sample_array(source), cpu);
  else
    mlx_array_set(&AS(mlx_array, *value), sample_array(sample));
}

static bool is_impatient(void *polls) { return ++*(int *)polls > MOST_POLLS; }

/* A loop may rightly go on for ever, so it is interrupted. */
static bool evaluate(mlx_array x) {
  int polls = 0;
  mlx_vector_array vector = mlx_vector_array_new_value(x);
  int status = braze_eval_until(vector, is_impatient, &polls);
  mlx_vector_array_free(vector);
  return status == 0;
}

/* Reads every byte, so that a result which lies outside its memory is seen. */
static void use_array(mlx_array x) {
  if (has_vast_input || !x.ctx || !evaluate(x) || mlx_array_size(x) > MOST_ELEMENTS) return;
  static char copy[MOST_ELEMENTS * sizeof(double)];
  const void *data = mlx_array_data_uint8(x);
  if (data) memcpy(copy, data, mlx_array_nbytes(x));
  __asm__ volatile("" : : "r"(copy) : "memory");
}

mlx_vector_array new_vector(const char *sample) {
  mlx_vector_array vector = mlx_vector_array_new();
  for (Sample part; sample && *sample && next_part(&sample, ',', &part);) {
    Value x = value_of("mlx_array", part.text);
    if (x.pointer) mlx_vector_array_append_value(vector, AS(mlx_array, x));
    mlx_array_free(AS(mlx_array, x));
  }
  return vector;
}

static void use_vector(mlx_vector_array vector) {
  mlx_array x = {0};
  for (size_t i = 0; vector.ctx && i < mlx_vector_array_size(vector) && i < MAX_ITEMS; i++) {
    mlx_vector_array_get(&x, vector, i);
    use_array(x);
  }
  mlx_array_free(x);
}

void finish_vector(mlx_vector_array vector) {
  use_vector(vector);
  mlx_vector_array_free(vector);
}

static void make_vector(Value *value, const char *sample) { value->pointer = new_vector(sample).ctx; }
static void use_array_value(Value *value) { use_array(AS(mlx_array, *value)); }
static void use_vector_value(Value *value) { use_vector(AS(mlx_vector_array, *value)); }
DROP(array)
DROP(vector_array)

#define ONES_8 " 1 1 1 1 1 1 1 1"
#define ORDINARY "f32 2 2|f32 2|f32|f32 1|f32 3|f32 2 3|f32 2 2 2|f32 2 2 2 2|i32 2 2|i32 2|i32|i32 1|u32 2|bool|"
#define DTYPES "bool 2 2|u8 2 2|i8 2 2|u32 2 2|i64 2 2|u64 2 2|f16 2 2|bf16 2 2|f64 2 2|c64 2 2|c64|"
#define NO_ELEMENTS                                                                                                    \
  "f32 0|f32 0 0|f32 0 2|f32 2 0|f32 0 2 2|f32 2 0 2|f32 2 2 0|i32 0|i32 2 0|c64 0 0|f32 0 2147483647|f32 2147483647 " \
  "0|"
#define EXTREMES                                                                                                \
  "f32 2 2=0|f32 2 2=nan|f32 2 2=inf|f32=-1e38|i32=-1|i32 2=77|i32 2 2=-77|i32 1=2147483647|i32 2=-2147483648|" \
  "u32 2 2=4294967295|i64 2=-9.223372036854775808e18|u64=1.8e19|"
#define LIMITS                                                         \
  "f32" ONES_8 ONES_8 ONES_8 ONES_8 "|i32" ONES_8 ONES_8 ONES_8 ONES_8 \
  "|vast f32 2147483647|vast i32 2 2147483647|vast f32 268435456 268435456|"
#define STATES "lazy f32 2 2|transposed f32 2 2|failing f32 2 2|placeholder f32 2 2|placeholder f32 -1 2|empty"
#define VECTORS                                                                                          \
  "f32 2 2||f32 2 2,f32 2 2|i32 2|i32 2,i32 2|f32 2,f32 3,f32|f32 0,f32 0|vast f32 2147483647,vast f32 " \
  "2147483647|empty"

const Kind array_kinds[] = {
    {"mlx_array", ORDINARY DTYPES NO_ELEMENTS EXTREMES LIMITS STATES, make_array, drop_array, use_array_value,
     .size = sizeof(mlx_array)},
    {"mlx_vector_array", VECTORS, make_vector, drop_vector_array, use_vector_value, .item = "mlx_array",
     .size = sizeof(mlx_vector_array)},
    {"mlx_stream[]", "cpu||cpu,empty|null|endless", .item = "mlx_stream"},
    {"mlx_array[]", "f32 2||f32,empty|null|endless", .item = "mlx_array"},
    {"mlx_vector_array[]", "f32 2||f32,empty|null|endless", .item = "mlx_vector_array"},
    {0},
};
