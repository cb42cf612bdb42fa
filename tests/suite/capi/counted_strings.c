/* Strings that hold a zero byte are kept whole, or refused. */
#include "braze/io.h"
#include "support/files.h"

static mlx_string string_of(Blob bytes) {
  return GET(mlx_string, braze_string_set_bytes, (uint8_t *)bytes.data, bytes.size);
}

static void expect_bytes(mlx_string string, Blob want) {
  size_t size = 0;
  OK(braze_string_size(&size, string));
  CHECK(blobs_equal((Blob){(char *)mlx_string_data(string), size}, want));
  CHECK_EQUAL(mlx_string_data(string)[size], 0);
}

static void expect_items(mlx_vector_string vector, const Blob *want, size_t count) {
  CHECK_EQUAL(mlx_vector_string_size(vector), count);
  for (size_t i = 0; i < count; i++) expect_bytes(GET(mlx_string, braze_vector_string_get, vector, i), want[i]);
}

static const Blob texts[] = {BLOB("a"), BLOB("a\0"), BLOB("a\0b"), BLOB("\0"), BLOB("")};

TEST(a_copy_of_a_string_is_whole) {
  FOR_EACH(text, texts) expect_bytes(GET(mlx_string, mlx_string_set, string_of(*text)), *text);
}

TEST(gguf_values_come_back) {
  mlx_io_gguf io = mlx_io_gguf_new();
  mlx_vector_string tokens = OWN(mlx_vector_string_new());
  FOR_EACH(text, texts) OK(braze_vector_string_append(tokens, string_of(*text)));
  OK(mlx_io_gguf_set_metadata_vector_string(io, "tokens", tokens));
  OK(braze_gguf_set_metadata_string(io, "note", string_of(texts[2])));
  OK(mlx_save_gguf(scratch("a.gguf"), io));
  OK(mlx_load_gguf(&io, scratch("a.gguf"), test_stream));
  expect_items(GET(mlx_vector_string, mlx_io_gguf_get_metadata_vector_string, io, "tokens"), texts, COUNT(texts));
  expect_bytes(GET(mlx_string, mlx_io_gguf_get_metadata_string, io, "note"), texts[2]);
  OK(mlx_io_gguf_free(io));
}

TEST(safetensors_names_and_metadata_come_back) {
  static const Blob sorted[] = {BLOB(""), BLOB("\0"), BLOB("a"), BLOB("a\0"), BLOB("a\0b")};
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  mlx_map_string_to_string notes = OWN(mlx_map_string_to_string_new());
  FOR_EACH(text, texts) {
    OK(braze_map_string_to_array_insert(tensors, string_of(*text), scalar(MLX_INT32, text - texts)));
    OK(braze_map_string_to_string_insert(notes, string_of(*text), string_of(*text)));
  }
  OK(mlx_save_safetensors(scratch("a.safetensors"), tensors, notes));
  OK(mlx_load_safetensors(&tensors, &notes, scratch("a.safetensors"), test_stream));
  mlx_vector_string keys = OWN(mlx_vector_string_new()), values = OWN(mlx_vector_string_new());
  mlx_vector_array arrays = OWN(mlx_vector_array_new());
  OK(braze_map_string_to_string_items(&keys, &values, notes));
  expect_items(keys, sorted, COUNT(sorted));
  expect_items(values, sorted, COUNT(sorted));
  OK(braze_map_string_to_array_items(&keys, &arrays, tensors));
  expect_items(keys, sorted, COUNT(sorted));
  EXPECT_I32(GET(mlx_array, mlx_vector_array_get, arrays, 4), "2");
}

TEST(what_would_cut_a_name_refuses_it) {
  mlx_map_string_to_array arrays = OWN(mlx_map_string_to_array_new());
  OK(braze_map_string_to_array_insert(arrays, string_of(texts[2]), I32("1")));
  mlx_map_string_to_array_iterator entries = mlx_map_string_to_array_iterator_new(arrays);
  const char *key = NULL;
  mlx_array x = {0};
  FAILS("'a\\x00b' holds a zero byte", mlx_map_string_to_array_iterator_next(&key, &x, entries));
  CHECK(!key && !x.ctx);
  OK(mlx_map_string_to_array_iterator_free(entries));
  FAILS("'a\\x00b' holds a zero byte", braze_save_npz(scratch("a"), arrays, false));

  mlx_map_string_to_string notes = OWN(mlx_map_string_to_string_new());
  OK(braze_map_string_to_string_insert(notes, string_of(texts[0]), string_of(texts[2])));
  FAILS("'a\\x00b' holds a zero byte", mlx_map_string_to_string_get(&key, notes, "a"));
}
