/* What the formats share: lazy loads, readers and writers. */
#include "support/files.h"
#include "support/functions.h"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* ---- Loading ---- */

TEST(a_file_changed_in_place_fails_the_arrays_that_need_it) {
  const char *path = saved("a.npy", I32("[1, 2]"));
  mlx_array shrunk = OP(mlx_load, path), other = OP(mlx_load, saved("b.npy", I32("[3, 4]")));
  OK(truncate(path, 20));
  FAILS("a.npy|has changed", mlx_eval(VECTOR(OP(mlx_add, shrunk, other), other)));
  FAILS("a.npy|has changed", mlx_array_eval(shrunk));
  EXPECT_I32(other, "[3, 4]");

  path = scratch("b.npy");
  OK(utimes(path, (struct timeval[2]){0}));
  mlx_array rewritten = OP(mlx_load, path);
  put_file("b.npy", file_contents(path));
  FAILS("b.npy|has changed", mlx_array_eval(rewritten));
}

/* There a file's time moves in ticks, so a rewrite within the same one would go unnoticed. */
TEST(on_an_old_kernel_a_load_outlasts_the_tick_in_which_its_file_was_written) {
  const char *path = saved("a.npy", I32("[1, 2]"));
  int usual = personality(UNAME26);
  if (usual < 0) return; /* A sandbox may forbid it. */
  struct timespec written, now;
  clock_gettime(CLOCK_REALTIME_COARSE, &written);
  OK(utimensat(AT_FDCWD, path, (struct timespec[]){written, written}, 0));
  mlx_array x = OP(mlx_load, path);
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  personality((unsigned)usual);
  CHECK(now.tv_sec != written.tv_sec || now.tv_nsec != written.tv_nsec);
  EXPECT_I32(x, "[1, 2]");
}

TEST(a_load_never_reads_another_file_that_has_taken_its_descriptor) {
  const char *paths[] = {saved("a.npy", I32("[1, 2]")), saved("b.npy", I32("[3, 4]"))};
  FOR_EACH(path, paths) OK(utimes(*path, (struct timeval[2]){0}));
  int other = open(paths[1], O_RDONLY), next = dup(other);
  OK(close(next));
  mlx_array first = OP(mlx_load, paths[0]);
  CHECK_EQUAL(dup2(other, next), next);
  OK(close(other));
  FAILS("a.npy|has changed", mlx_array_eval(first));
}

FORMULA(scale_by_difference, MUL(x[0], SUB(OP(mlx_load, scratch("a.npy")), OP(mlx_load, scratch("b.npy")))))

TEST(loads_of_one_shape_stay_distinct_under_every_transform) {
  saved("a.npy", F32("[5, 7]"));
  saved("b.npy", F32("[1, 2]"));
  mlx_closure f = closure(scale_by_difference);
  mlx_closure forms[] = {f, compiled(f), shapeless(f), checkpointed(f), compiled(batched(f))};
  for (int call = 0; call < 2; call++) {
    FOR_EACH(form, forms) EXPECT_F32(CALL(*form, F32("[[2, 2]]")), "[[8, 10]]");
    EXPECT_F32(CALL(compiled(gradient(f)), F32("[2, 2]")), "[4, 5]");
  }
}

TEST(large_arrays_are_saved_and_loaded_without_a_second_copy) {
  enum { BYTES = 4 * 1100 * 1000 };
  mlx_array x = OP(mlx_reshape, OP(mlx_arange, 0, BYTES / 4, 1, MLX_INT32), INTS(1100, 1000));
  mlx_array views[] = {x, OP(mlx_transpose, x), OP(mlx_slice, x, INTS(0, 999), INTS(1100, -1001), INTS(1, -1))};
  FOR_EACH(view, views) {
    evaluated(*view);
    size_t before = active_memory(), peak = 0;
    OK(mlx_reset_peak_memory());
    mlx_array loaded = evaluated(OP(mlx_load, saved("a.npy", *view)));
    OK(mlx_get_peak_memory(&peak));
    CHECK_RANGE(peak - before, BYTES, 1.25 * BYTES);
    CHECK_EQUAL(item_of(OP(mlx_array_equal, loaded, *view, false)), true);
    OK(mlx_reset_peak_memory());
    saved("a.npy", *view);
    OK(mlx_get_peak_memory(&peak));
    CHECK_RANGE(peak, 0, active_memory() + BYTES / 3);
  }
}

TEST(more_files_can_be_loaded_than_can_be_open) {
  const char *path = saved("a.npy", I32("1"));
  rlim_t old = set_limit(RLIMIT_NOFILE, 64);
  mlx_array total = I32("0");
  for (int i = 0; i < 200; i++) total = OP(mlx_add, total, OP(mlx_load, path));
  set_limit(RLIMIT_NOFILE, 0);
  FAILS("a.npy|Too many open files", mlx_load(&total, path, test_stream));
  set_limit(RLIMIT_NOFILE, old);
  EXPECT_I32(total, "200");
}

TEST(bad_paths_are_named) {
  mlx_array x = I32("1");
  char *long_name = memset(pool_alloc(2000, 1), 'x', 1999);
  OK(mkfifo(scratch("pipe"), 0600));
  FAILS("missing\\x0a%s'|No such file", mlx_load(&x, scratch("missing\n%s"), test_stream));
  FAILS("xxx...xxx|too long", mlx_load(&x, long_name, test_stream));
  FAILS("a directory", mlx_load(&x, scratch(""), test_stream));
  FAILS("not a regular file", mlx_load(&x, scratch("pipe"), test_stream));
  FAILS("null pointer", mlx_load(&x, NULL, test_stream));
  FAILS("null pointer", mlx_save(NULL, x));
  FAILS("missing/a.npy|No such file", mlx_save(scratch("missing/a"), x));
}

/* Each either loads, and can then be read, or is refused. */
static int load_any(int format, const char *path) {
  mlx_array x = I32("0");
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  mlx_map_string_to_string metadata = OWN(mlx_map_string_to_string_new());
  mlx_io_gguf gguf = {0};
  int status = format == 0   ? mlx_load(&x, path, test_stream)
               : format == 1 ? mlx_load_safetensors(&tensors, &metadata, path, test_stream)
                             : mlx_load_gguf(&gguf, path, test_stream);
  mlx_map_string_to_array_get(&x, tensors, "w");
  OK(mlx_array_eval(x));
  OK(mlx_io_gguf_free(gguf));
  return status;
}

TEST(every_truncation_is_refused_and_no_corruption_does_harm) {
  mlx_array x = counting(MLX_FLOAT32, SHAPE(2, 4));
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  mlx_io_gguf gguf = mlx_io_gguf_new();
  OK(mlx_map_string_to_array_insert(tensors, "w", x));
  OK(mlx_io_gguf_set_array(gguf, "w", x));
  OK(mlx_io_gguf_set_metadata_array(gguf, "n", I32("[1]")));
  OK(mlx_io_gguf_set_metadata_vector_string(gguf, "t", OWN(mlx_vector_string_new_value("a"))));
  const char *paths[] = {saved("a.npy", x), scratch("a.safetensors"), scratch("a.gguf")};
  OK(mlx_save_safetensors(paths[1], tensors, OWN(mlx_map_string_to_string_new())));
  OK(mlx_save_gguf(paths[2], gguf));
  OK(mlx_io_gguf_free(gguf));
  for (int format = 0; format < 3; format++) {
    Blob whole = file_contents(paths[format]);
    for (size_t i = 0; i < whole.size; i++) {
      FAILS("damaged|truncated", load_any(format, put_file("damaged", (Blob){whole.data, i})));
      unlink(scratch("damaged"));
      char byte = whole.data[i];
      whole.data[i] = (char)random_word();
      expect_errors();
      int status = load_any(format, put_file("damaged", whole));
      CHECK_EQUAL(stop_expecting_errors(), status);
      unlink(scratch("damaged"));
      whole.data[i] = byte;
    }
  }
}

/* ---- Readers and writers ---- */

TEST(a_reader_is_read_lazily_from_where_it_stands) {
  Memory memory = {.size = 3, .position = 3, .limit = sizeof memory.data};
  mlx_io_writer writer = mlx_io_writer_new(&memory, memory_calls);
  mlx_io_reader reader = mlx_io_reader_new(&memory, memory_calls);
  void *descriptors[2] = {0};
  OK(mlx_io_writer_descriptor(&descriptors[0], writer));
  OK(mlx_io_reader_descriptor(&descriptors[1], reader));
  CHECK(descriptors[0] == &memory && descriptors[1] == &memory);
  CHECK_TEXT(mlx_string_data(GET(mlx_string, mlx_io_writer_tostring, writer)), "memory");
  CHECK_TEXT(mlx_string_data(GET(mlx_string, mlx_io_reader_tostring, reader)), "memory");
  OK(mlx_save_writer(writer, F32("[1, 2]")));
  OK(mlx_save_writer(writer, I32("3")));
  mlx_array first = OP(mlx_load_reader, reader), second = OP(mlx_load_reader, reader);
  OK(mlx_io_writer_free(writer));
  OK(mlx_io_reader_free(reader));
  CHECK(memory.frees == 1 && memory.reads_at_offsets == 0);
  EXPECT_I32(second, "3");
  EXPECT_F32(first, "[1, 2]");
  CHECK(memory.frees == 2 && memory.reads_at_offsets == 2);
}

TEST(failing_readers_and_writers_are_reported) {
  Memory memory = {.limit = 100};
  mlx_io_writer writer = mlx_io_writer_new(&memory, memory_calls), mute = mlx_io_writer_new(0, (mlx_io_vtable){0});
  mlx_io_reader reader = mlx_io_reader_new(&memory, memory_calls), blind = mlx_io_reader_new(0, (mlx_io_vtable){0});
  mlx_array x = I32("[1, 2]");
  OK(mlx_save_writer(writer, x));
  OK(mlx_load_reader(&x, reader, test_stream));
  FAILS("'memory'|the writer failed", mlx_save_writer(writer, I32("1")));
  FAILS("'memory'|the reader failed", mlx_array_eval(x));
  FAILS("closed or has failed", mlx_save_writer(writer, I32("1")));
  FAILS("closed or has failed", mlx_load_reader(&x, reader, test_stream));
  FAILS("needs write", mlx_save_writer(mute, I32("1")));
  FAILS("needs tell", mlx_load_reader(&x, blind, test_stream));
  FAILS("non-empty mlx_io_writer", mlx_save_writer((mlx_io_writer){0}, x));
  FAILS("non-empty mlx_io_reader", mlx_load_reader(&x, (mlx_io_reader){0}, test_stream));
  OK(mlx_io_writer_free(writer) | mlx_io_writer_free(mute) | mlx_io_reader_free(reader) | mlx_io_reader_free(blind));
}
