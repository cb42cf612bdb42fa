/* The kinds of errors, and failures that a host's reader or writer reports only by its result. */
#include "support/files.h"

static void expect_kind(braze_error_kind kind) { CHECK_EQUAL(braze_last_error().kind, kind); }

TEST(an_error_says_what_kind_it_is) {
  mlx_array x = F32("[[1, 2], [2, 4]]"), result = NO_ARRAY;
  FAILS("reshape", mlx_reshape(&result, x, INTS(3), test_stream));
  expect_kind(BRAZE_ERROR_ARGUMENT);
  FAILS("axis 2", mlx_sum_axis(&result, x, 2, false, test_stream));
  expect_kind(BRAZE_ERROR_INDEX);
  FAILS("index 9", mlx_array_eval(OP(mlx_take, x, I32("9"))));
  expect_kind(BRAZE_ERROR_INDEX);
  FAILS("memory", mlx_array_eval(OP(mlx_exp, OP(mlx_zeros, INTS(1 << 27, 1 << 27), MLX_FLOAT32))));
  expect_kind(BRAZE_ERROR_MEMORY);
  FAILS("absent", mlx_load(&result, scratch("absent.npy"), test_stream));
  expect_kind(BRAZE_ERROR_NO_SUCH_FILE);
  FAILS("out of memory", mlx_load(&result, put_file("] out of memory", (Blob)BLOB("junk")), test_stream));
  expect_kind(BRAZE_ERROR_FILE);
}

TEST(an_error_says_where_its_op_and_its_cause_lie) {
  FAILS("[add] expected a non-empty mlx_array", mlx_add(&(mlx_array){0}, NO_ARRAY, NO_ARRAY, test_stream));
  braze_error error = braze_last_error();
  CHECK(error.op.start == 1 && error.op.size == 3);
  CHECK(error.cause.start == 6 && error.cause.size == sizeof "expected a non-empty mlx_array" - 1);
}

static size_t write_less(void *memory, const char *data, size_t n) { return n - 1; }
static size_t read_less(void *memory, char *data, size_t n) { return memory_calls.read(memory, data, n) - 1; }
static size_t read_nothing_at(void *memory, char *data, size_t n, size_t offset) { return 0; }
static int refuse_to_seek(void *memory, int64_t offset, int whence) { return -1; }

static int save_with(Memory *memory, mlx_io_vtable calls) {
  mlx_io_writer writer = mlx_io_writer_new(memory, calls);
  int status = mlx_save_writer(writer, I32("[1, 2]"));
  mlx_io_writer_free(writer);
  return status;
}

static int load_with(Memory *memory, mlx_io_vtable calls) {
  memory->position = 0;
  mlx_io_reader reader = mlx_io_reader_new(memory, calls);
  mlx_array x = NO_ARRAY;
  int status = mlx_load_reader(&x, reader, test_stream) || mlx_array_eval(x);
  mlx_array_free(x);
  mlx_io_reader_free(reader);
  return status;
}

TEST(a_short_count_or_a_failed_seek_is_an_error_though_the_stream_stays_good) {
  Memory memory = {.limit = sizeof memory.data};
  mlx_io_vtable short_write = memory_calls, short_read = memory_calls, no_read = memory_calls, no_seek = memory_calls;
  short_write.write = write_less;
  short_read.read = read_less;
  no_read.read_at_offset = read_nothing_at;
  no_seek.seek = refuse_to_seek;
  FAILS("the writer failed", save_with(&memory, short_write));
  OK(save_with(&memory, memory_calls) || load_with(&memory, memory_calls));
  FAILS("the reader failed", load_with(&memory, short_read));
  FAILS("the reader failed", load_with(&memory, no_read));
  FAILS("cannot seek", load_with(&memory, no_seek));
  expect_kind(BRAZE_ERROR_FILE);
}
