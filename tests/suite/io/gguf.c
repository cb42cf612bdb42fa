/* The GGUF format, and the object that holds its contents. */
#include "support/files.h"

static mlx_array tensor(mlx_io_gguf io, const char *name) { return GET(mlx_array, mlx_io_gguf_get_array, io, name); }

/* Frees the object, and gives what its file loads as. */
static mlx_io_gguf reloaded(mlx_io_gguf io) {
  OK(mlx_save_gguf(scratch("m"), io));
  OK(mlx_io_gguf_free(io));
  io = (mlx_io_gguf){0};
  OK(mlx_load_gguf(&io, scratch("m.gguf"), test_stream));
  return io;
}

/* ---- Files made by hand ---- */

static Blob number(Blob file, uint64_t value, size_t bytes) { return blob_join(file, (Blob){(char *)&value, bytes}); }

static Blob string(Blob file, const char *text) {
  return blob_join(number(file, strlen(text), 8), (Blob){(char *)text, strlen(text)});
}

static Blob start(uint64_t tensors, uint64_t metadata) {
  return number(number((Blob)BLOB("GGUF\3\0\0\0"), tensors, 8), metadata, 8);
}

/* A tensor of two rows. */
static Blob described(Blob file, const char *name, uint64_t row, uint32_t type, uint64_t offset) {
  file = number(number(number(string(file, name), 2, 4), row, 8), 2, 8);
  return number(number(file, type, 4), offset, 8);
}

static Blob zeros(size_t size) { return (Blob){pool_alloc(size + 1, 1), size}; }
static Blob with_data(Blob file, Blob data) { return blob_join(blob_join(file, zeros(-file.size % 32)), data); }

/* ---- Tests ---- */

TEST(floats_and_signed_integers_come_back) {
  const Shape shapes[] = {SCALAR, SHAPE(2, 0), SHAPE(3, 1, 2, 1, 5)};
  FOR_EACH(shape, shapes)
    FOR_EACH_LAYOUT(layout) {
      mlx_io_gguf io = mlx_io_gguf_new();
      Host want[DTYPE_COUNT];
      FOR_EACH_DTYPE(dtype) {
        want[dtype] = host_random(dtype, *shape, -100, 100);
        if (dtypes[dtype].kind == REAL || dtypes[dtype].kind == SIGNED)
          OK(mlx_io_gguf_set_array(io, dtypes[dtype].name, array_in_layout(want[dtype], layout)));
      }
      if (layout == STRIDED) OK(mlx_io_gguf_set_metadata_array(io, "general.alignment", ARRAY(MLX_UINT32, "128")));
      io = reloaded(io);
      CHECK_EQUAL(mlx_vector_string_size(GET(mlx_vector_string, mlx_io_gguf_get_keys, io)), 8);
      CHECK_EQUAL(mlx_vector_string_size(GET(mlx_vector_string, braze_gguf_get_metadata_keys, io)), layout == STRIDED);
      FOR_EACH_DTYPE(dtype)
        if (dtypes[dtype].kind == REAL || dtypes[dtype].kind == SIGNED)
          EXPECT_HOST(tensor(io, dtypes[dtype].name), want[dtype], 0);
      OK(mlx_io_gguf_free(io));
    }
}

TEST(metadata_comes_back) {
  const mlx_dtype kinds[] = {MLX_BOOL,  MLX_UINT8, MLX_UINT16, MLX_UINT32,  MLX_UINT64, MLX_INT8,
                             MLX_INT16, MLX_INT32, MLX_INT64,  MLX_FLOAT32, MLX_FLOAT64};
  const Shape shapes[] = {SCALAR, SHAPE(0), SHAPE(1), SHAPE(3)};
  const char *words[] = {"", "é\n", "\xe2\x96"};
  FOR_EACH(dtype, kinds)
    FOR_EACH(shape, shapes) {
      Host want = host_random(*dtype, *shape, -100, 100);
      mlx_io_gguf io = mlx_io_gguf_new();
      OK(mlx_io_gguf_set_metadata_array(io, "数", array_in_layout(want, REVERSED)));
      OK(mlx_io_gguf_set_metadata_string(io, "text", words[1]));
      OK(mlx_io_gguf_set_metadata_vector_string(io, "words", OWN(mlx_vector_string_new_data(words, want.size))));
      io = reloaded(io);
      EXPECT_HOST(GET(mlx_array, mlx_io_gguf_get_metadata_array, io, "数"), want, 0);
      CHECK_TEXT(mlx_string_data(GET(mlx_string, mlx_io_gguf_get_metadata_string, io, "text")), words[1]);
      mlx_vector_string got = GET(mlx_vector_string, mlx_io_gguf_get_metadata_vector_string, io, "words");
      CHECK_EQUAL(mlx_vector_string_size(got), want.size);
      for (size_t i = 0; i < want.size && i < COUNT(words); i++) {
        char *word = "missing";
        OK(mlx_vector_string_get(&word, got, i));
        CHECK_TEXT(word, words[i]);
      }
      OK(mlx_io_gguf_free(io));
    }
}

TEST(lookups_have_silent_statuses_and_the_first_value_stays) {
  mlx_io_gguf io = mlx_io_gguf_new();
  OK(mlx_io_gguf_set_array(io, "w", I32("1")));
  OK(mlx_io_gguf_set_array(io, "w", I32("2")));
  OK(mlx_io_gguf_set_metadata_string(io, "k", "first"));
  OK(mlx_io_gguf_set_metadata_array(io, "k", I32("3")));
  mlx_array x = tensor(io, "w");
  CHECK_EQUAL(mlx_io_gguf_get_array(&x, io, "k"), 2);
  CHECK_EQUAL(mlx_io_gguf_get_metadata_array(&x, io, "w"), 2);
  CHECK_EQUAL(mlx_io_gguf_get_metadata_array(&x, io, "k"), 3);
  EXPECT_I32(x, "1");
  bool flag = false;
  CHECK(mlx_io_gguf_has_metadata_string(&flag, io, "k") == 0 && flag);
  CHECK(mlx_io_gguf_has_metadata_array(&flag, io, "w") == 2 && !flag);
  flag = true;
  CHECK(mlx_io_gguf_has_metadata_vector_string(&flag, io, "k") == 0 && !flag);
  FAILS("non-empty mlx_io_gguf", mlx_io_gguf_get_array(&x, (mlx_io_gguf){0}, "w"));
  FAILS("null pointer", mlx_io_gguf_has_metadata_array(&flag, io, NULL));
  FAILS("non-empty mlx_array", mlx_io_gguf_set_array(io, "w", NO_ARRAY));
  OK(mlx_io_gguf_free(io));
}

/* Two blocks of scrambled bytes, with tame units. The sums weigh value i by i + 1, and come from the gguf package. */
static const struct {
  const char *name;
  uint32_t id;
  size_t values, bytes, units_at, unit_bytes;
  double sum;
} quantized[] = {
    {"Q4_0", 2, 32, 18, 0, 2, -337.75},       {"Q4_1", 3, 32, 20, 0, 4, 2899.25},
    {"Q8_0", 8, 32, 34, 0, 2, 412.75},        {"Q5_0", 6, 32, 22, 0, 2, 88.0},
    {"Q5_1", 7, 32, 24, 0, 4, 6836.5},        {"Q2_K", 10, 256, 84, 80, 4, 863781.5},
    {"Q3_K", 11, 256, 110, 108, 2, -55788.0}, {"Q4_K", 12, 256, 144, 0, 4, 9987535.5},
    {"Q5_K", 13, 256, 176, 0, 4, 20859223.0}, {"Q6_K", 14, 256, 210, 208, 2, 920392.5},
    {"IQ4_NL", 20, 32, 18, 0, 2, -3821.75},   {"IQ4_XS", 23, 256, 136, 0, 2, -399452.25},
    {"TQ2_0", 35, 256, 66, 64, 2, 17121.25},  {"MXFP4", 39, 32, 17, 0, 1, 26.75},
};

static double weighted_sum(Host x) {
  double sum = 0;
  for (size_t i = 0; i < x.size; i++) sum += (double)(i + 1) * (double)creall(x.at[i]);
  return sum;
}

static Host from_affine(mlx_io_gguf io) {
  Host words = host_of(tensor(io, "a.weight")), x = host_zeros(MLX_FLOAT16, SHAPE(2, 32));
  Host scales = host_of(tensor(io, "a.scales")), biases = host_of(tensor(io, "a.biases"));
  CHECK(words.dtype == MLX_UINT32 && scales.dtype == MLX_FLOAT16 && scales.size == 2 && biases.size == 2);
  size_t bits = 32 * words.size / x.size;
  for (size_t i = 0; i < x.size; i++) {
    uint32_t code = (uint32_t)creall(words.at[i * bits / 32]) >> (i * bits % 32) & ((1u << bits) - 1);
    x.at[i] = code * scales.at[i / 32] + biases.at[i / 32];
  }
  return x;
}

TEST(quantized_types_decode_as_the_reference_does) {
  FOR_EACH(q, quantized) {
    describe("%s", q->name);
    Blob data = zeros(2 * q->bytes);
    for (uint32_t i = 0; i < data.size; i++) data.data[i] = (char)((i + 1) * 2654435761u >> 24);
    for (size_t at = q->units_at; at < data.size; at += q->bytes)
      memcpy(data.data + at, q->unit_bytes == 1 ? "\x7e" : "\0\x34\0\xb8", q->unit_bytes);
    mlx_io_gguf io = mlx_io_gguf_new();
    OK(mlx_load_gguf(&io, put_file("q", with_data(described(start(1, 0), "a.weight", q->values, q->id, 0), data)),
                     test_stream));
    bool affine = q - quantized < 3;
    if (!affine) EXPECT_SHAPE(tensor(io, "a.weight"), 2, (int)q->values);
    CHECK_EQUAL(weighted_sum(affine ? from_affine(io) : host_of(tensor(io, "a.weight"))), q->sum);
    OK(mlx_io_gguf_free(io));
  }
}

TEST(bad_files_are_refused) {
  Blob key = string(start(0, 1), "k"), one = start(1, 0), two = described(start(2, 0), "a.weight", 32, 8, 0);
  const struct {
    Blob file;
    const char *words;
  } cases[] = {
      {BLOB("GGML"), "bad.gguf|not a GGUF file"},
      {BLOB("GGUF\1\0\0\0"), "version 1"},
      {BLOB("GGUF\0\0\0\3"), "big-endian"},
      {start(UINT64_MAX, 0), "over the limit"},
      {start(0, 100000), "truncated"},
      {number(key, 13, 4), "'k' has the unknown type 13"},
      {number(number(key, 9, 4), 9, 4), "list of lists"},
      {number(number(number(key, 9, 4), 10, 4), (uint64_t)1 << 61, 8), "over the limit"},
      {blob_join(number(start(0, 1), 2, 8), (Blob)BLOB("k\0")), "zero byte"},
      {number(string(number(string(start(0, 2), "k"), 0, 5), "k"), 0, 5), "metadata 'k' appears twice"},
      {number(string(start(0, 1), "general.alignment"), 4, 8), "general.alignment"},
      {described(one, "a", 256, 16, 0), "'a' has GGUF type 16"},
      {described(one, "a", 48, 2, 0), "Q4_0|multiple of 32"},
      {described(one, "a", (uint64_t)1 << 32, 0, 0), "too large"},
      {described(one, "a", 1, 0, 4), "offset 4"},
      {described(one, "a", 1, 0, -32), "too large"},
      {described(one, "a", 100, 0, 0), "truncated|tensor 'a'"},
      {number(string(one, "a"), 33, 4), "truncated"},
      {described(two, "b", 1, 0, 64), "'b' overlaps tensor 'a.weight'"},
      {described(two, "a.scales", 1, 0, 96), "'a.scales' appears twice"},
  };
  mlx_io_gguf io = {0};
  FOR_EACH(c, cases)
    FAILS(c->words, mlx_load_gguf(&io, put_file("bad.gguf", with_data(c->file, zeros(128))), test_stream));
  CHECK(!io.ctx);
}

TEST(what_the_format_cannot_hold_is_refused) {
  const struct {
    int (*set)(mlx_io_gguf, const char *, mlx_array);
    const char *key, *words;
    mlx_array value;
  } cases[] = {
      {mlx_io_gguf_set_array, "w", "m.gguf|'w' is uint8", ARRAY(MLX_UINT8, "1")},
      {mlx_io_gguf_set_array, "\xff", "UTF-8", F32("1")},
      {mlx_io_gguf_set_metadata_array, "k", "'k'|got float16", ARRAY(MLX_FLOAT16, "1")},
      {mlx_io_gguf_set_metadata_array, "k", "(1,1)", I32("[[1]]")},
      {mlx_io_gguf_set_metadata_array, "general.alignment", "power of two", ARRAY(MLX_UINT32, "24")},
  };
  FOR_EACH(c, cases) {
    mlx_io_gguf io = mlx_io_gguf_new();
    OK(c->set(io, c->key, c->value));
    FAILS(c->words, mlx_save_gguf(scratch("m"), io));
    OK(mlx_io_gguf_free(io));
  }
}
