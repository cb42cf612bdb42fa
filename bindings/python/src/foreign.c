/* Copying another library's memory into an array, whatever its strides and byte order. */
#include "op.h"

bool set_foreign_rank(Call *c, Foreign *memory, int rank) {
  if (rank < 0 || rank > MAX_RANK)
    return fail(c, PyExc_ValueError, "an array has 0 to %d axes, got %d", MAX_RANK, rank);
  memory->rank = rank;
  return true;
}

void set_foreign_extent(Call *c, Foreign *memory, int axis, int64_t extent) {
  if (extent < 0 || extent > INT_MAX)
    fail(c, PyExc_OverflowError, "the extent %lld is not between 0 and %d", (long long)extent, INT_MAX);
  memory->shape[axis] = (int)extent;
}

/* The products wrap, since a stride may be anything where no step is taken. */
void set_foreign_strides(Foreign *memory, const int64_t *strides, int64_t unit, int64_t itemsize) {
  uint64_t dense = (uint64_t)itemsize;
  for (int axis = memory->rank - 1; axis >= 0; dense *= (uint64_t)memory->shape[axis--])
    memory->strides[axis] = (int64_t)(strides ? (uint64_t)strides[axis] * (uint64_t)unit : dense);
}

static void reverse_bytes(char *bytes, int size) {
  for (char *end = bytes + size - 1; bytes < end; bytes++, end--) {
    char first = *bytes;
    *bytes = *end;
    *end = first;
  }
}

static void copy_element(char *to, const char *from, const Foreign *memory) {
  int size = dtypes[memory->dtype].size, parts = memory->dtype == MLX_COMPLEX64 ? 2 : 1;
  int part_size = memory->is_complex128 ? (int)sizeof(double) : size / parts;
  double element[2];
  memcpy(element, from, (size_t)parts * (size_t)part_size);
  for (int i = 0; memory->is_swapped && i < parts; i++) reverse_bytes((char *)element + i * part_size, part_size);
  float narrow[] = {memory->is_complex128 ? (float)element[0] : 0, memory->is_complex128 ? (float)element[1] : 0};
  memcpy(to, memory->is_complex128 ? (void *)narrow : element, (size_t)size);
}

static bool is_native(const Foreign *memory) { return !memory->is_swapped && !memory->is_complex128; }

/* The bytes in the axes from `axis` on, if they can be copied as they lie, and otherwise -1. */
static int64_t dense_bytes(const Foreign *memory, int axis) {
  int64_t bytes = dtypes[memory->dtype].size;
  for (int i = memory->rank - 1; i >= axis; bytes *= memory->shape[i--])
    if (memory->shape[i] > 1 && memory->strides[i] != bytes) return -1;
  return is_native(memory) ? bytes : -1;
}

/* Gives the end of what it wrote. */
static char *copy_axes(char *to, const char *from, const Foreign *memory, int axis) {
  if (axis == memory->rank) {
    copy_element(to, from, memory);
    return to + dtypes[memory->dtype].size;
  }
  int64_t block = dense_bytes(memory, axis + 1);
  for (int i = 0; i < memory->shape[axis]; i++, from += memory->strides[axis])
    to = block < 0 ? copy_axes(to, from, memory, axis + 1) : (char *)memcpy(to, from, (size_t)block) + block;
  return to;
}

static const char *densify(Call *c, const Foreign *memory) {
  size_t bytes = (size_t)dtypes[memory->dtype].size;
  for (int axis = 0; axis < memory->rank; axis++)
    if (__builtin_mul_overflow(bytes, (size_t)memory->shape[axis], &bytes)) bytes = SIZE_MAX;
  if (bytes && !memory->data) return (char *)fail(c, PyExc_ValueError, "got a null pointer to %zu bytes", bytes);
  if (!bytes || dense_bytes(memory, 0) >= 0) return memory->data;
  char *dense = allocate(c, bytes);
  if (dense) copy_axes(dense, memory->data, memory, 0);
  return dense;
}

mlx_array from_foreign(Call *c, const Foreign *memory, mlx_optional_dtype dtype) {
  const char *data = c->failed ? NULL : densify(c, memory);
  if (c->failed) return NO_ARRAY;
  mlx_array x = own_array(c, mlx_array_new_data(data, memory->shape, memory->rank, memory->dtype));
  mlx_dtype wanted = dtype.has_value ? dtype.value : memory->dtype == MLX_FLOAT64 ? MLX_FLOAT32 : memory->dtype;
  if (wanted == memory->dtype) return x;
  /* At once, so that the array is as ready as any other that was made from data, and holds only its own bytes. */
  x = CALL(mlx_astype, x, wanted);
  return evaluate_array(c, x) ? x : NO_ARRAY;
}
