/* Saving, loading and exporting, while memory is refused. */
#include "braze/io.h"
#include "support/control.h"
#include "support/exported.h"
#include "survive.h"

PROGRAM(npy, FLOATS(2, 3)) {
  OR_GIVE_UP(mlx_save(scratch("a.npy"), OP(mlx_transpose, x.at[0])));
  return ARRAYS(OP(mlx_load, scratch("a.npy")));
}

/* Enough of them to share huge pages, which they never do under a sanitizer. */
#ifndef BRAZE_SANITIZED
PROGRAM(many_loads_in_one_eval, FLOATS(1)) {
  OR_GIVE_UP(mlx_save(scratch("a.npy"), OP(mlx_broadcast_to, x.at[0], INTS(500000))));
  mlx_array loaded[9];
  for (size_t i = 0; i < COUNT(loaded); i++) loaded[i] = OP(mlx_load, scratch("a.npy"));
  OR_GIVE_UP(mlx_eval(OWN(mlx_vector_array_new_data(loaded, COUNT(loaded)))));
  return ARRAYS(OP(mlx_max, SUB(loaded[0], loaded[8]), false));
}
#endif

PROGRAM(npy_through_a_writer_and_a_reader, FLOATS(2, 3)) {
  Memory memory = {.limit = sizeof memory.data};
  mlx_io_writer writer = mlx_io_writer_new(&memory, memory_calls);
  mlx_io_reader reader = mlx_io_reader_new(&memory, memory_calls);
  mlx_array loaded = mlx_save_writer(writer, x.at[0]) == 0 ? OP(mlx_load_reader, reader) : NO_ARRAY;
  mlx_array copy = array_of(host_of(loaded));
  DROP(loaded);
  OK(mlx_io_writer_free(writer));
  OK(mlx_io_reader_free(reader));
  CHECK_EQUAL(memory.frees, !!writer.ctx + !!reader.ctx);
  return ARRAYS(copy);
}

static Arrays through_npz(Arrays x, void *unused) {
  mlx_map_string_to_array arrays = OWN(mlx_map_string_to_array_new());
  OR_GIVE_UP(mlx_map_string_to_array_insert(arrays, "é", x.at[0]) ||
             mlx_map_string_to_array_insert(arrays, "b", x.at[1]) || braze_save_npz(scratch("a.npz"), arrays, true) ||
             braze_load_npz(&arrays, scratch("a.npz"), test_stream));
  return ARRAYS(GET(mlx_array, mlx_map_string_to_array_get, arrays, "é"),
                GET(mlx_array, mlx_map_string_to_array_get, arrays, "b"));
}

static Arrays load_each_method(Arrays x, void *unused) {
  mlx_map_string_to_array arrays = OWN(mlx_map_string_to_array_new());
  OR_GIVE_UP(!arrays.ctx || braze_load_npz(&arrays, TEST_DATA "methods.npz", test_stream));
  return ARRAYS(GET(mlx_array, mlx_map_string_to_array_get, arrays, "bzip2"),
                GET(mlx_array, mlx_map_string_to_array_get, arrays, "lzma"));
}

/* libzip 1.7 loses one block of its own if it cannot set up a member's checksum. */
TEST(npz) {
  enum { LIBZIP_LEAK = 160 };
  survive_leaking("npz", closure_with(through_npz, NULL), ARRAYS(FLOATS(2, 3), I32("[1, 2]")), LIBZIP_LEAK);
  survive_leaking("each method", closure_with(load_each_method, NULL), NO_ARRAYS, LIBZIP_LEAK);
}

PROGRAM(safetensors, FLOATS(2, 3), I32("[1, 2]")) {
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  mlx_map_string_to_string notes = OWN(mlx_map_string_to_string_new());
  const char *long_name = "model.layers.0.self_attn.q_proj.weight", *note = NULL;
  OR_GIVE_UP(mlx_map_string_to_array_insert(tensors, long_name, x.at[0]) ||
             mlx_map_string_to_array_insert(tensors, "b", x.at[1]) ||
             mlx_map_string_to_string_insert(notes, "format", "a note that is longer than a small buffer") ||
             mlx_save_safetensors(scratch("a.safetensors"), tensors, notes) ||
             mlx_load_safetensors(&tensors, &notes, scratch("a.safetensors"), test_stream));
  OK(mlx_map_string_to_string_get(&note, notes, "format"));
  return ARRAYS(GET(mlx_array, mlx_map_string_to_array_get, tensors, long_name),
                GET(mlx_array, mlx_map_string_to_array_get, tensors, "b"), array_of_text(note));
}

static Arrays through_gguf(Arrays x, mlx_io_gguf *io) {
  mlx_vector_string words = OWN(mlx_vector_string_new_data((const char *[]){"one", "two"}, 2));
  OR_GIVE_UP(mlx_io_gguf_set_array(*io, "w", x.at[0]) || mlx_io_gguf_set_metadata_array(*io, "sizes", x.at[1]) ||
             mlx_io_gguf_set_metadata_string(*io, "name", "tiny") ||
             mlx_io_gguf_set_metadata_vector_string(*io, "words", words) || mlx_save_gguf(scratch("a.gguf"), *io) ||
             mlx_load_gguf(io, scratch("a.gguf"), test_stream));
  char *word = NULL, *key = NULL;
  OK(mlx_vector_string_get(&word, GET(mlx_vector_string, mlx_io_gguf_get_metadata_vector_string, *io, "words"), 1));
  OK(mlx_vector_string_get(&key, GET(mlx_vector_string, mlx_io_gguf_get_keys, *io), 0));
  return ARRAYS(GET(mlx_array, mlx_io_gguf_get_array, *io, "w"),
                GET(mlx_array, mlx_io_gguf_get_metadata_array, *io, "sizes"), array_of_text(word), array_of_text(key),
                array_of_text(mlx_string_data(GET(mlx_string, mlx_io_gguf_get_metadata_string, *io, "name"))));
}

PROGRAM(gguf, FLOATS(2, 3), I32("[1, 2]")) {
  mlx_io_gguf io = mlx_io_gguf_new();
  Arrays results = through_gguf(x, &io);
  OK(mlx_io_gguf_free(io));
  return results;
}

static Arrays load_quantized(Arrays unused, void *path) {
  mlx_io_gguf io = {0};
  OK(mlx_load_gguf(&io, path, test_stream));
  mlx_array codes = GET(mlx_array, mlx_io_gguf_get_array, io, "w");
  OK(mlx_io_gguf_free(io));
  return ARRAYS(codes);
}

/* The library writes no quantized tensor, so a plain one is given another type. */
TEST(quantized_gguf) {
  enum { TYPE_AT = 45, Q4_0 = 2, Q5_0 = 6 };
  mlx_io_gguf io = mlx_io_gguf_new();
  OK(mlx_io_gguf_set_array(io, "w", counting(MLX_INT8, SHAPE(32))));
  OK(mlx_save_gguf(scratch("plain.gguf"), io));
  OK(mlx_io_gguf_free(io));
  Blob file = file_contents(scratch("plain.gguf"));
  const char types[] = {Q4_0, Q5_0};
  FOR_EACH(type, types) {
    file.data[TYPE_AT] = *type;
    survive("quantized", closure_with(load_quantized, (void *)put_file("quantized.gguf", file)), NO_ARRAYS);
  }
}

/* ---- Exported functions ---- */

FORMULA(scaled, MUL(x[0], F32("[1, 2, 3]")))
FORMULA(negated, OP(mlx_negative, x[0]))
FORMULA(either, first(cond(x[1], closure(scaled), closure(negated), ARRAYS(x[0]))))

PROGRAM(a_function_with_a_branch_is_exported_and_imported, FLOATS(2, 3), BOOLS("1")) {
  return apply(round_trip(closure(either), x, true), x);
}

static int look_up(mlx_vector_array *res, const mlx_vector_array args, const mlx_map_string_to_array kwargs) {
  return mlx_vector_array_set_value(res,
                                    scaled((mlx_array[]){GET(mlx_array, mlx_map_string_to_array_get, kwargs, "x")}));
}

PROGRAM(signatures_with_keywords_are_exported_and_imported, FLOATS(3), FLOATS(2, 3)) {
  const char *path = scratch("keywords.mlxfn");
  mlx_vector_array none = vector_of(NO_ARRAYS);
  mlx_map_string_to_array named = OWN(mlx_map_string_to_array_new());
  mlx_function_exporter exporter =
      braze_function_exporter_new_kwargs(path, OWN(mlx_closure_kwargs_new_func(look_up)), false);
  int status = braze_function_exporter_set_metadata(exporter, "a note");
  for (int i = 0; i < x.count && !status; i++)
    status = mlx_map_string_to_array_insert(named, "x", x.at[i]) ||
             mlx_function_exporter_apply_kwargs(exporter, none, named);
  OK(mlx_function_exporter_free(exporter));
  OR_GIVE_UP(status);
  mlx_imported_function f = mlx_imported_function_new(path);
  Arrays results = arrays_in(GET(mlx_vector_array, mlx_imported_function_apply_kwargs, f, none, named));
  mlx_string note = GET(mlx_string, braze_imported_function_metadata, f);
  OK(mlx_imported_function_free(f));
  return ARRAYS(first(results), array_of_text(mlx_string_data(note)));
}
