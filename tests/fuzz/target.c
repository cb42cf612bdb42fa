#include "target.h"

#include "braze/io.h"

#include <sys/mman.h>
#include <unistd.h>

/* The largest buffers are mapped, so libFuzzer's limit on malloc does not see them. */
enum { MOST_MEMORY = 256 << 20 };

/* ---- Inputs ---- */

const char *as_file(Blob contents) {
  static int descriptor;
  static char path[32];
  if (!*path) sprintf(path, "/proc/self/fd/%d", descriptor = memfd_create("input", MFD_CLOEXEC));
  CHECK(pwrite(descriptor, contents.data, contents.size, 0) == (ssize_t)contents.size);
  CHECK(ftruncate(descriptor, (off_t)contents.size) == 0);
  return path;
}

mlx_io_reader as_reader(Blob contents) {
  static Memory memory;
  if (contents.size > sizeof memory.data) return (mlx_io_reader){0};
  memory = (Memory){.size = contents.size, .limit = contents.size};
  memcpy(memory.data, contents.data, contents.size);
  return mlx_io_reader_new(&memory, memory_calls);
}

Blob with_header_to(Blob contents, size_t place, size_t width, const char *end) {
  Blob copy = blob_join(contents, (Blob)BLOB(""));
  int64_t length = (end - contents.data) - (int64_t)(place + width);
  if (length >= 0) memcpy(copy.data + place, &length, width);
  return copy;
}

mlx_array sample(mlx_dtype dtype, const int *shape, size_t rank) {
  unsigned size = 1;
  for (size_t axis = 0; axis < rank; axis++) size *= (unsigned)shape[axis];
  return OP(mlx_reshape, random_array(dtype, SHAPE((int)size), is_inexact(dtype) ? -2 : 0, 2), shape, rank);
}

/* ---- Outcomes ---- */

/* The cause follows the op's name. Later text may be quoted from the input. */
static bool is_out_of_memory(const char *message) {
  static const char cause[] = "] out of memory";
  return strncmp(message + strcspn(message, "]"), cause, strlen(cause)) == 0;
}

bool accepted(int status) {
  if (is_out_of_memory(error_messages())) report(HERE, "it asked for too much: %s", error_messages());
  if ((status != 0) != (stop_expecting_errors() > 0))
    report(HERE, "status %d came with the errors \"%s\"", status, error_messages());
  expect_errors();
  return status == 0;
}

static Blob bytes_of(mlx_array x) {
  char *data = (char *)data_of(x);
  if (*error_messages()) report(HERE, "an array cannot be read: %s", error_messages());
  return data ? (Blob){data, mlx_array_nbytes(x)} : (Blob)BLOB("");
}

void read_through(mlx_array x) { pool_drop(blob_join(bytes_of(x), (Blob)BLOB("")).data); }

void expect_identical(mlx_array a, mlx_array b) {
  CHECK_EQUAL(mlx_array_dtype(a), mlx_array_dtype(b));
  CHECK_EQUAL(mlx_array_ndim(a), mlx_array_ndim(b));
  for (int axis = 0; axis < (int)mlx_array_ndim(a); axis++) CHECK_EQUAL(mlx_array_dim(a, axis), mlx_array_dim(b, axis));
  CHECK(blobs_equal(bytes_of(a), bytes_of(b)));
}

/* ---- libFuzzer's entry points ---- */

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  test_stream = mlx_default_cpu_stream_new();
  return braze_set_threads(1); /* So that an input's coverage is the same each time. */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  begin_test();
  seed_samples(1);
  OK(mlx_reset_peak_memory());
  expect_errors();
  try_input((Blob){(char *)data, size});
  size_t peak = 0;
  OK(mlx_get_peak_memory(&peak));
  CHECK_RANGE(peak, 0, MOST_MEMORY);
  if (end_test() > 0) abort();
  return 0;
}

void read_tensors(mlx_map_string_to_array tensors, mlx_map_string_to_array twins) {
  mlx_vector_string names = OWN(mlx_vector_string_new());
  mlx_vector_array arrays = OWN(mlx_vector_array_new()), others = OWN(mlx_vector_array_new());
  OK(braze_map_string_to_array_items(&names, &arrays, tensors));
  if (twins.ctx) OK(braze_map_string_to_array_items(&names, &others, twins));
  for (size_t i = 0; i < mlx_vector_array_size(arrays); i++) {
    mlx_array x = GET(mlx_array, mlx_vector_array_get, arrays, i);
    read_through(x);
    if (twins.ctx) expect_identical(x, GET(mlx_array, mlx_vector_array_get, others, i));
  }
}
