/* npz archives. */
#include "braze/io.h"
#include "support/files.h"

#include <errno.h>

#define SAMPLE TEST_DATA "methods.npz" /* From Python's zipfile, with a member for each method of compression. */

static mlx_map_string_to_array no_arrays(void) { return OWN(mlx_map_string_to_array_new()); }
static mlx_map_string_to_array load(const char *path) {
  return GET(mlx_map_string_to_array, braze_load_npz, path, test_stream);
}
static mlx_array named(mlx_map_string_to_array arrays, const char *name) {
  return GET(mlx_array, mlx_map_string_to_array_get, arrays, name);
}

static mlx_map_string_to_array just(const char *name, mlx_array x) {
  mlx_map_string_to_array arrays = no_arrays();
  OK(mlx_map_string_to_array_insert(arrays, name, x));
  return arrays;
}

TEST(every_dtype_shape_and_layout_comes_back) {
  const Shape shapes[] = {SCALAR, SHAPE(2, 0), SHAPE(30, 1, 50)};
  FOR_EACH(shape, shapes)
    FOR_EACH_LAYOUT(layout) {
      mlx_map_string_to_array saved = no_arrays();
      Host want[DTYPE_COUNT];
      FOR_EACH_DTYPE(dtype) {
        want[dtype] = host_random(dtype, *shape, -100, 100);
        OK(mlx_map_string_to_array_insert(saved, dtypes[dtype].name, array_in_layout(want[dtype], layout)));
      }
      for (int compressed = 0; compressed < 2; compressed++) {
        OK(braze_save_npz(scratch("m"), saved, compressed));
        mlx_map_string_to_array loaded = load(scratch("m.npz"));
        FOR_EACH_DTYPE(dtype) EXPECT_HOST(named(loaded, dtypes[dtype].name), want[dtype], 0);
      }
    }
}

TEST(a_large_member_gets_its_header_after_it_has_left_memory) {
  Host want = host_random(MLX_FLOAT32, SHAPE(700000), -100, 100);
  mlx_map_string_to_array saved = just("large", array_of(want));
  OK(mlx_map_string_to_array_insert(saved, "small", I32("7")));
  OK(braze_save_npz(scratch("large.npz"), saved, true));
  mlx_map_string_to_array loaded = load(scratch("large.npz"));
  EXPECT_HOST(named(loaded, "large"), want, 0);
  EXPECT_I32(named(loaded, "small"), "7");
}

TEST(each_method_of_compression_is_read) {
  mlx_map_string_to_array loaded = load(SAMPLE);
  EXPECT_I32(named(loaded, "stored"), "[0, 1, 2]");
  EXPECT_I32(named(loaded, "deflate"), "[8, 9, 10]");
  EXPECT_I32(named(loaded, "bzip2"), "[12, 13, 14]");
  EXPECT_I32(named(loaded, "lzma"), "[14, 15, 16]");
}

TEST(a_damaged_member_is_named_with_its_file) {
  static const char *const names[] = {"stored.npy", "deflate.npy", "bzip2.npy", "lzma.npy"};
  mlx_map_string_to_array kept = just("old", I32("1"));
  FOR_EACH(name, names) {
    Blob file = file_contents(SAMPLE);
    char *data = (char *)memmem(file.data, file.size, *name, strlen(*name)) + strlen(*name), words[64];
    data[40] ^= 1;
    snprintf(words, sizeof words, "'%s' in|bad.npz'", *name);
    FAILS(words, braze_load_npz(&kept, put_file("bad.npz", file), test_stream));
  }
  EXPECT_I32(named(kept, "old"), "1");
}

TEST(a_writer_need_not_seek) {
  Memory memory = {.limit = sizeof memory.data};
  mlx_io_writer writer = mlx_io_writer_new(&memory, (mlx_io_vtable){.write = memory_calls.write});
  mlx_io_reader reader = mlx_io_reader_new(&memory, memory_calls);
  OK(braze_save_npz_writer(writer, just("w", F32("[1, 2]")), true));
  EXPECT_F32(named(GET(mlx_map_string_to_array, braze_load_npz_reader, reader, test_stream), "w"), "[1, 2]");
  OK(mlx_io_writer_free(writer));
  OK(mlx_io_reader_free(reader));
}

TEST(a_failed_save_gives_the_reason_of_the_system) {
  FAILS("No such file", braze_save_npz(scratch("missing/a"), no_arrays(), false) && errno == ENOENT);
  FAILS("not valid UTF-8", braze_save_npz(scratch("a"), just("caf\xe9", I32("1")), false) && errno == 0);
}
