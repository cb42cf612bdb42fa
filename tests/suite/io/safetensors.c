/* The safetensors format. */
#include "support/files.h"

typedef struct {
  mlx_map_string_to_array tensors;
  mlx_map_string_to_string metadata;
} Model;

static Model empty_model(void) {
  return (Model){OWN(mlx_map_string_to_array_new()), OWN(mlx_map_string_to_string_new())};
}
static int load(Model m, const char *path) { return mlx_load_safetensors(&m.tensors, &m.metadata, path, test_stream); }
static int save(Model m) { return mlx_save_safetensors(scratch("m"), m.tensors, m.metadata); }
static mlx_array tensor(Model m, const char *name) {
  return GET(mlx_array, mlx_map_string_to_array_get, m.tensors, name);
}

static Blob with_header(const char *json, Blob data) {
  uint64_t length = strlen(json);
  return blob_join(blob_join((Blob){(char *)&length, sizeof length}, (Blob){(char *)json, length}), data);
}

#define TENSOR(name, dtype, shape, offsets) \
  "\"" name "\":{\"data_offsets\":[" offsets "],\"dtype\":\"" dtype "\",\"shape\":[" shape "]}"

TEST(every_dtype_shape_and_layout_comes_back) {
  const Shape shapes[] = {SCALAR, SHAPE(2, 0), SHAPE(3, 1, 5)};
  FOR_EACH(shape, shapes)
    FOR_EACH_LAYOUT(layout) {
      Model saved = empty_model(), loaded = empty_model();
      Host want[DTYPE_COUNT];
      FOR_EACH_DTYPE(dtype) {
        want[dtype] = host_random(dtype, *shape, -100, 100);
        OK(mlx_map_string_to_array_insert(saved.tensors, dtypes[dtype].name, array_in_layout(want[dtype], layout)));
      }
      OK(save(saved));
      OK(load(loaded, scratch("m.safetensors")));
      FOR_EACH_DTYPE(dtype) EXPECT_HOST(tensor(loaded, dtypes[dtype].name), want[dtype], 0);
    }
}

TEST(saves_the_bytes_that_mlx_saves) {
  Model m = empty_model();
  OK(mlx_map_string_to_array_insert(m.tensors, "é", ARRAY(MLX_UINT8, "[1, 2]")));
  OK(mlx_map_string_to_array_insert(m.tensors, "B", ARRAY(MLX_INT16, "3")));
  OK(save(m));
  const char *header = "{" TENSOR("B", "I16", "", "2,4") ",\"__metadata__\":null," TENSOR("é", "U8", "2", "0,2") "}";
  CHECK(blobs_equal(file_contents(scratch("m.safetensors")), with_header(header, (Blob)BLOB("\1\2\3\0"))));
}

TEST(names_and_metadata_stay_text) {
  static const char *const texts[] = {"",     "重み 🙂",          "a\"b\\",     "\r\n\t\1",
                                      "%s%n", "[[[[[[[[[[[[[[[[[[[[", "\",\"x\":\""};
  Model saved = empty_model(), loaded = empty_model();
  FOR_EACH(text, texts) {
    OK(mlx_map_string_to_array_insert(saved.tensors, *text, scalar(MLX_INT32, text - texts)));
    OK(mlx_map_string_to_string_insert(saved.metadata, *text, *text));
  }
  OK(save(saved));
  OK(load(loaded, scratch("m.safetensors")));
  FOR_EACH(text, texts) {
    const char *got = "missing";
    OK(mlx_map_string_to_string_get(&got, loaded.metadata, *text));
    CHECK_TEXT(got, *text);
    CHECK_EQUAL(item_of(tensor(loaded, *text)), text - texts);
  }
}

TEST(reads_padding_escapes_and_8_bit_floats) {
  const char *header = "{" TENSOR("\\u00e9", "F16", "1", "1,3") ", " TENSOR("b", "F8_E4M3", "", "0,1") "}   ";
  Model m = empty_model();
  OK(load(m, put_file("no-extension", with_header(header, (Blob)BLOB("\x38\0\x3c")))));
  EXPECT(tensor(m, "é"), MLX_FLOAT16, "[1]");
  EXPECT(tensor(m, "b"), MLX_UINT8, "56");
}

TEST(long_names_do_not_cut_a_message_short) {
  char *stem = memset(pool_alloc(300, 1), 'x', 299), header[1000];
  snprintf(header, sizeof header, "{" TENSOR("%s1", "U8", "2", "0,2") "," TENSOR("%s2", "U8", "2", "1,3") "}", stem,
           stem);
  FAILS("x2' overlaps|x1'", load(empty_model(), put_file("long", with_header(header, (Blob)BLOB("abc")))));
}

TEST(bad_headers_are_refused) {
  static const struct {
    const char *header, *words;
  } cases[] = {
      {"{" TENSOR("a", "F32", "2", "0,8") "}", "bad.st|truncated|tensor 'a'"},
      {"{" TENSOR("a", "F32", "2", "0,4") "}", "bad.st|has 4 bytes|(2) of float32 needs 8"},
      {"{" TENSOR("a", "U8", "2", "0,2") "}", "describes 2 bytes|has 4"},
      {"{" TENSOR("a", "U8", "2", "0,2") "," TENSOR("b", "U8", "2", "1,3") "}", "'b' overlaps tensor 'a'"},
      {"{" TENSOR("a", "U8", "2", "0,2") "," TENSOR("a", "U8", "2", "2,4") "}", "duplicate"},
      {"{" TENSOR("a", "U8", "4", "9223372036854775803,9223372036854775807") "}", "truncated"},
      {"{" TENSOR("a", "U8", "4", "4,0") "}", "data_offsets"},
      {"{" TENSOR("a", "U8", "-4", "0,4") "}", "negative"},
      {"{" TENSOR("a", "U8", "4294967300", "0,4") "}", "too large"},
      {"{" TENSOR("a\\n", "F8_E5M2", "4", "0,4") "}", "'a\\x0a'|'F8_E5M2'"},
      {"{\"a\":1}", "no dtype"},
      {"{\"a\":{\"dtype\":\"U8\"}}", "no shape"},
      {"{\"__metadata__\":{\"k\":1}}", "'k' is not a string"},
      {"{\"__metadata__\":[]}", "not an object"},
      {"{\"__metadata__\":{},\"__metadata__\":{}}", "duplicate key '__metadata__'"},
      {"{\"a\":{\"dtype\":\"U8\",\"dtype\":\"I8\"}}", "tensor 'a' has the duplicate key 'dtype'"},
      {"{\"\\ud800x\":1}", "surrogate pair at byte 2"},
      {"{\"\\udc00\":1}", "surrogate pair at byte 2"},
      {"{\"a\":1,}", "not valid JSON|at byte 8"},
      {"[]", "not a JSON object"},
      {"{\"\xff\":1}", "not valid JSON"},
  };
  Model m = empty_model();
  OK(mlx_map_string_to_array_insert(m.tensors, "old", I32("1")));
  FOR_EACH(c, cases) FAILS(c->words, load(m, put_file("bad.st", with_header(c->header, (Blob)BLOB("abcd")))));
  char *deep = memset(pool_alloc(200, 1), '[', 199);
  FAILS("nests more than 128", load(m, put_file("bad.st", with_header(deep, (Blob)BLOB("abcd")))));
  FAILS("over the limit", load(m, put_file("bad.st", (Blob)BLOB("version https://git-lfs"))));
  EXPECT_I32(tensor(m, "old"), "1");
}

TEST(text_that_the_format_cannot_hold_is_refused) {
  Model reserved = empty_model(), bad_name = empty_model(), bad_value = empty_model();
  OK(mlx_map_string_to_array_insert(reserved.tensors, "__metadata__", I32("1")));
  OK(mlx_map_string_to_array_insert(bad_name.tensors, "caf\xe9", I32("1")));
  OK(mlx_map_string_to_string_insert(bad_value.metadata, "k", "\xed\xa0\x80"));
  FAILS("reserved", save(reserved));
  FAILS("'caf\\xe9' is not valid UTF-8", save(bad_name));
  FAILS("not valid UTF-8", save(bad_value));
  FAILS("non-empty mlx_map_string_to_string", save((Model){reserved.tensors, {0}}));
}

TEST(readers_and_writers_carry_a_model) {
  Memory memory = {.limit = sizeof memory.data};
  Model saved = empty_model(), loaded = empty_model();
  OK(mlx_map_string_to_array_insert(saved.tensors, "w", F32("[1, 2]")));
  mlx_io_writer writer = mlx_io_writer_new(&memory, memory_calls);
  mlx_io_reader reader = mlx_io_reader_new(&memory, memory_calls);
  OK(mlx_save_safetensors_writer(writer, saved.tensors, saved.metadata));
  memory.size += 100; /* A buffer with room to spare. */
  OK(mlx_load_safetensors_reader(&loaded.tensors, &loaded.metadata, reader, test_stream));
  OK(mlx_io_writer_free(writer));
  OK(mlx_io_reader_free(reader));
  EXPECT_F32(tensor(loaded, "w"), "[1, 2]");
  CHECK_EQUAL(memory.frees, 2);
}
