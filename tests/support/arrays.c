#include "arrays.h"

/* ---- Shapes ---- */

Shape shape_of(mlx_array x) {
  Shape shape = {.rank = (int)mlx_array_ndim(x)};
  for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = mlx_array_dim(x, axis);
  return shape;
}

size_t size_of(Shape shape) {
  size_t size = 1;
  for (int axis = 0; axis < shape.rank; axis++) size *= shape.dim[axis];
  return size;
}

const char *shape_text(Shape shape) {
  char *text = pool_alloc(MAX_RANK + 1, 12), *end = stpcpy(text, "(");
  for (int axis = 0; axis < shape.rank; axis++) end += sprintf(end, axis ? ",%d" : "%d", shape.dim[axis]);
  *end = ')';
  return text;
}

Shape position_of(Shape shape, size_t i) {
  Shape position = {.rank = shape.rank};
  for (int axis = shape.rank; axis-- > 0; i /= shape.dim[axis]) position.dim[axis] = (int)(i % shape.dim[axis]);
  return position;
}

size_t offset_of(Shape shape, Shape position) {
  size_t offset = 0;
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dim[axis] != 1) offset = offset * shape.dim[axis] + position.dim[axis + position.rank - shape.rank];
  return offset;
}

bool broadcast_shapes(Shape a, Shape b, Shape *both) {
  if (a.rank < b.rank) return broadcast_shapes(b, a, both);
  *both = a;
  for (int axis = 0; axis < b.rank; axis++) {
    int *dim = &both->dim[axis + a.rank - b.rank];
    if (*dim == 1) *dim = b.dim[axis];
    if (b.dim[axis] != 1 && b.dim[axis] != *dim) return false;
  }
  return true;
}

/* ---- Sample data, from SplitMix64 ---- */

static _Thread_local uint64_t sample_state;

void seed_samples(uint64_t seed) { sample_state = seed; }

uint64_t random_word(void) {
  uint64_t z = sample_state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

int random_below(int limit) { return (int)(random_word() % limit); }

double random_between(double low, double high) { return low + (high - low) * 0x1p-53 * (random_word() >> 11); }

static Number random_element(mlx_dtype dtype, double low, double high) {
  Kind kind = dtypes[dtype].kind;
  if (kind == BOOLEAN) return random_below(2);
  double x = random_between(kind == UNSIGNED ? fmax(low, 0) : low, high);
  if (kind == COMPLEX) return make_complex(x, random_between(low, high));
  return kind == REAL ? x : floor(x);
}

/* ---- Values held by the test ---- */

Host host_zeros(mlx_dtype dtype, Shape shape) {
  return (Host){dtype, shape, size_of(shape), pool_alloc(size_of(shape), sizeof(Number))};
}

static Number parse_number(const char **text) {
  char *end;
  long double re = strtold(*text, &end), im = 0;
  if (end == *text) abort();
  if (*end == '+' || *end == '-') im = strtold(end, &end);
  *text = end + (*end == 'j');
  return make_complex(re, im);
}

Host host_parse(mlx_dtype dtype, const char *text) {
  Host host = {.dtype = dtype, .at = pool_alloc(strlen(text), sizeof(Number))};
  int depth = 0;
  while (*(text += strspn(text, ", "))) {
    if (*text != ']' && depth > 0) host.shape.dim[depth - 1]++;
    if (*text == '[') host.shape.dim[depth++] = 0;
    if (*text == ']') depth--;
    if (depth > host.shape.rank) host.shape.rank = depth;
    if (*text == '[' || *text == ']')
      text++;
    else
      host.at[host.size++] = round_to(dtype, parse_number(&text));
  }
  if (host.size != size_of(host.shape)) abort();
  return host;
}

Host host_random(mlx_dtype dtype, Shape shape, double low, double high) {
  Host host = host_zeros(dtype, shape);
  for (size_t i = 0; i < host.size; i++) host.at[i] = round_to(dtype, random_element(dtype, low, high));
  return host;
}

Host host_of(mlx_array x) {
  Host host = host_zeros(mlx_array_dtype(x), shape_of(x));
  const void *data = data_of(x);
  for (size_t i = 0; data && i < host.size; i++) host.at[i] = load_element(host.dtype, data, i);
  return host;
}

/* ---- Arrays ---- */

static void *new_elements(mlx_dtype dtype, Shape shape) { return pool_alloc(size_of(shape), dtypes[dtype].size); }

static mlx_array array_from_elements(void *data, mlx_dtype dtype, Shape shape) {
  mlx_array x = OWN(mlx_array_new_data(data, DIMS(shape), dtype));
  pool_drop(data);
  return x;
}

mlx_array array_of(Host host) {
  void *data = new_elements(host.dtype, host.shape);
  for (size_t i = 0; i < host.size; i++) store_element(host.dtype, data, i, host.at[i]);
  return array_from_elements(data, host.dtype, host.shape);
}

static Shape backwards(Shape shape) {
  Shape result = shape;
  for (int axis = 0; axis < shape.rank; axis++) result.dim[axis] = shape.dim[shape.rank - 1 - axis];
  return result;
}

static mlx_array transposed_array(Host host) {
  Shape stored = backwards(host.shape);
  void *data = new_elements(host.dtype, stored);
  for (size_t i = 0; i < host.size; i++)
    store_element(host.dtype, data, offset_of(stored, backwards(position_of(host.shape, i))), host.at[i]);
  return OP(mlx_transpose, array_from_elements(data, host.dtype, stored));
}

static mlx_array reversed_array(Host host) {
  void *data = new_elements(host.dtype, host.shape);
  for (size_t i = 0; i < host.size; i++) store_element(host.dtype, data, host.size - 1 - i, host.at[i]);
  Shape start = host.shape, stop = host.shape, step = host.shape;
  for (int axis = 0; axis < host.shape.rank; axis++) {
    start.dim[axis] = step.dim[axis] = -1;
    stop.dim[axis] = -host.shape.dim[axis] - 1;
  }
  return OP(mlx_slice, array_from_elements(data, host.dtype, host.shape), DIMS(start), DIMS(stop), DIMS(step));
}

static mlx_array strided_array(Host host) {
  int last = host.shape.rank - 1;
  Shape stored = host.shape, start = {.rank = stored.rank}, step = stored;
  for (int axis = 0; axis < last; axis++) step.dim[axis] = 1;
  stored.dim[last] *= 2;
  start.dim[last] = 1;
  step.dim[last] = 2;
  void *data = new_elements(host.dtype, stored);
  for (size_t i = 0; i < 2 * host.size; i++) store_element(host.dtype, data, i, i % 2 ? host.at[i / 2] : 99);
  return OP(mlx_slice, array_from_elements(data, host.dtype, stored), DIMS(start), DIMS(stored), DIMS(step));
}

mlx_array array_in_layout(Host host, Layout layout) {
  static mlx_array (*const makers[])(Host) = {array_of, transposed_array, reversed_array, strided_array};
  return makers[host.shape.rank == 0 ? DENSE : layout](host);
}

mlx_array random_array(mlx_dtype dtype, Shape shape, double low, double high) {
  void *data = new_elements(dtype, shape);
  for (size_t i = 0, n = size_of(shape); i < n; i++) store_element(dtype, data, i, random_element(dtype, low, high));
  return array_from_elements(data, dtype, shape);
}

mlx_array counting(mlx_dtype dtype, Shape shape) {
  void *data = new_elements(dtype, shape);
  for (size_t i = 0, n = size_of(shape); i < n; i++) store_element(dtype, data, i, i);
  return array_from_elements(data, dtype, shape);
}

mlx_array scalar(mlx_dtype dtype, Number value) { return array_of((Host){dtype, SCALAR, 1, &value}); }

mlx_array scalar_like(mlx_array x, Number value) { return scalar(mlx_array_dtype(x), value); }

mlx_array evaluated(mlx_array x) {
  OK(mlx_array_eval(x));
  return x;
}

bool is_available(mlx_array x) {
  bool available = false;
  OK(_mlx_array_is_available(&available, x));
  return available;
}

const void *data_of(mlx_array x) {
  switch (mlx_array_dtype(x)) {
  case MLX_BOOL: return mlx_array_data_bool(x);
  case MLX_UINT8: return mlx_array_data_uint8(x);
  case MLX_UINT16: return mlx_array_data_uint16(x);
  case MLX_UINT32: return mlx_array_data_uint32(x);
  case MLX_UINT64: return mlx_array_data_uint64(x);
  case MLX_INT8: return mlx_array_data_int8(x);
  case MLX_INT16: return mlx_array_data_int16(x);
  case MLX_INT32: return mlx_array_data_int32(x);
  case MLX_INT64: return mlx_array_data_int64(x);
  case MLX_FLOAT16: return mlx_array_data_float16(x);
  case MLX_FLOAT32: return mlx_array_data_float32(x);
  case MLX_FLOAT64: return mlx_array_data_float64(x);
  case MLX_BFLOAT16: return mlx_array_data_bfloat16(x);
  case MLX_COMPLEX64: return mlx_array_data_complex64(x);
  }
  return NULL;
}

double item_of(mlx_array x) {
  const void *data = data_of(x);
  return data && mlx_array_size(x) == 1 ? creall(load_element(mlx_array_dtype(x), data, 0)) : NAN;
}

/* ---- Lists of arrays ---- */

Arrays arrays_from(const mlx_array *items, size_t count) {
  if (count > MAX_ARRAYS) abort();
  Arrays arrays = {.count = (int)count};
  memcpy(arrays.at, items, count * sizeof *items);
  return arrays;
}

Arrays arrays_in(mlx_vector_array vector) {
  Arrays arrays = {.count = vector.ctx ? (int)mlx_vector_array_size(vector) : 0};
  if (arrays.count > MAX_ARRAYS) abort();
  for (int i = 0; i < arrays.count; i++) arrays.at[i] = GET(mlx_array, mlx_vector_array_get, vector, i);
  return arrays;
}

mlx_vector_array vector_of(Arrays arrays) { return OWN(mlx_vector_array_new_data(arrays.at, arrays.count)); }
