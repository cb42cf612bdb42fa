/* The npy format. */
#include "support/files.h"

#include <stdio.h>

static const char *npy_file(int version, const char *header, Blob data) {
  uint32_t length = (uint32_t)strlen(header);
  Blob file = blob_join((Blob)BLOB("\x93NUMPY"), (Blob){(char[]){(char)version, 0}, 2});
  file = blob_join(file, (Blob){(char *)&length, version == 1 ? 2 : 4});
  return put_file("made.npy", blob_join(blob_join(file, (Blob){(char *)header, length}), data));
}

#define HEADER(descr, order, shape) "{'descr': '" descr "', 'fortran_order': " order ", 'shape': " shape ", }\n"

TEST(every_dtype_shape_and_layout_comes_back) {
  const Shape shapes[] = {SCALAR, SHAPE(5), SHAPE(0), SHAPE(2, 0, 3), SHAPE(2, 3, 4)};
  FOR_EACH_DTYPE(dtype)
    FOR_EACH(shape, shapes)
      FOR_EACH_LAYOUT(layout) {
        describe("%s %s in layout %d", dtypes[dtype].name, shape_text(*shape), layout);
        Host want = host_random(dtype, *shape, -100, 100);
        OK(mlx_save(scratch("a"), array_in_layout(want, layout)));
        EXPECT_HOST(OP(mlx_load, scratch("a.npy")), want, 0);
        remove(scratch("a.npy"));
      }
}

TEST(saves_the_bytes_that_mlx_saves) {
  mlx_array x = ARRAY(MLX_UINT8, "[[1, 2, 3], [4, 5, 6]]");
  const struct {
    mlx_array array;
    Blob want;
  } cases[] = {
      {x, BLOB("\x93NUMPY\1\0D\0{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3, )}        \n\1\2\3\4\5\6")},
      {OP(mlx_transpose, x),
       BLOB("\x93NUMPY\1\0B\0{'descr': '|u1', 'fortran_order': True, 'shape': (3, 2, )}       \n\1\2\3\4\5\6")},
      {ARRAY(MLX_BFLOAT16, "1"),
       BLOB("\x93NUMPY\1\0\x36\0{'descr': '<V2', 'fortran_order': True, 'shape': ()} \n\x80?")},
  };
  FOR_EACH(c, cases) {
    OK(mlx_save(scratch("a.npy"), c->array));
    CHECK(blobs_equal(file_contents(scratch("a.npy")), c->want));
  }
}

TEST(reads_what_others_write) {
  static const struct {
    int version;
    mlx_dtype dtype;
    const char *header, *want;
    Blob data;
  } cases[] = {
      {1, MLX_INT16, HEADER(">i2", "False", "(2,)"), "[258, -2]", BLOB("\1\2\xff\xfe")},
      {2, MLX_FLOAT64, HEADER(">f8", "False", "()"), "1.5", BLOB("\x3f\xf8\0\0\0\0\0\0")},
      {3, MLX_COMPLEX64, HEADER(">c8", "False", "(1,)"), "[1-2j]", BLOB("\x3f\x80\0\0\xc0\0\0\0")},
      {1, MLX_UINT8, HEADER("|u1", "True", "(2, 3)"), "[[1, 3, 5], [2, 4, 6]]", BLOB("\1\2\3\4\5\6")},
      {1, MLX_BFLOAT16, HEADER("|V2", "False", "(1L,)"), "[1]", BLOB("\x80?")},
      {1, MLX_INT8, "{\"shape\":(1,),\"fortran_order\":False,\"descr\":\"i1\"}", "[7]", BLOB("\7\x93NUMPY\1")},
  };
  FOR_EACH(c, cases) {
    describe("%s", c->header);
    EXPECT(OP(mlx_load, npy_file(c->version, c->header, c->data)), c->dtype, c->want);
  }
}

TEST(any_nonzero_byte_is_true) {
  mlx_array x = OP(mlx_load, npy_file(1, HEADER("|b1", "False", "(3,)"), (Blob)BLOB("\0\2\xff")));
  EXPECT(OP(mlx_view, x, MLX_UINT8), MLX_UINT8, "[0, 1, 1]");
}

TEST(bad_headers_are_refused) {
  static const struct {
    int version;
    const char *header, *words;
  } cases[] = {
      {4, HEADER("<f4", "False", "()"), "made.npy|version 4.0"},
      {1, HEADER("<c16", "False", "()"), "made.npy|'<c16' is not supported"},
      {1, HEADER("|O", "False", "()"), "not supported"},
      {1, "{'descr': [('a', '<f4')]}", "structured"},
      {1, HEADER("<f4", "False", "(2,)"), "made.npy|truncated|8 bytes"},
      {1, HEADER("<f2", "False", "(1,)"), "describes 2 bytes|2 more"},
      {1, HEADER("<f4", "0", "()"), "True or False"},
      {1, HEADER("<f4", "False", "(-1,)"), "length of an axis"},
      {1, HEADER("<f4", "False", "(0, 2147483648)"), "too large|2147483648"},
      {1, HEADER("<f4", "False", "(1073741824, 1073741824, 16)"), "too large"},
      {1, HEADER("<f4", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "32 axes"},
      {1, HEADER("<f4", "False", "()") "x", "expected its end"},
      {1, "{'descr': '<f4', 'shape': ()}", "lacks 'fortran_order'"},
      {1, "{'shape': (), 'shape': ()}", "repeated key 'shape'"},
      {1, "{'descr", "expected a string"},
  };
  mlx_array x = {0};
  FOR_EACH(c, cases) FAILS(c->words, mlx_load(&x, npy_file(c->version, c->header, (Blob)BLOB("abcd")), test_stream));
  FAILS("not an npy file", mlx_load(&x, put_file("a", (Blob)BLOB("PK\3\4 and so on")), test_stream));
  FAILS("over the limit", mlx_load(&x, put_file("a", (Blob)BLOB("\x93NUMPY\2\0\1\0\x10\0")), test_stream));
  CHECK(!x.ctx);
}
