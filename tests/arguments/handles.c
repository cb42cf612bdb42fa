/* The other handles: containers, devices, and what reads and writes files. */
#include "arguments.h"

/* Defines make_NAME from an expression in `sample`, and drop_NAME. */
#define HANDLE(name, expression)                                                                   \
  static void make_##name(Value *value, const char *sample) { value->pointer = (expression).ctx; } \
  DROP(name)

/* ---- Containers. The maps hold their sample under "key". ---- */

static mlx_vector_int new_ints(const char *sample) {
  Value list = value_of("int[]", sample);
  mlx_vector_int vector = mlx_vector_int_new_data(list.pointer, list.count);
  drop_as("int[]", list);
  return vector;
}

static mlx_vector_vector_array new_vectors(const char *sample) {
  mlx_vector_array inner = new_vector(sample);
  mlx_vector_vector_array vector = mlx_vector_vector_array_new_value(inner);
  mlx_vector_array_free(inner);
  return vector;
}

static mlx_map_string_to_array new_array_map(const char *sample) {
  mlx_map_string_to_array map = mlx_map_string_to_array_new();
  if (*sample) mlx_map_string_to_array_insert(map, "key", sample_array(sample));
  return map;
}

static mlx_map_string_to_string new_string_map(const char *sample) {
  mlx_map_string_to_string map = mlx_map_string_to_string_new();
  if (*sample) mlx_map_string_to_string_insert(map, "key", sample);
  return map;
}

HANDLE(string, mlx_string_new_data(sample))
HANDLE(vector_int, new_ints(sample))
HANDLE(vector_string, *sample ? mlx_vector_string_new_value(sample) : mlx_vector_string_new())
HANDLE(vector_vector_array, new_vectors(sample))
HANDLE(map_string_to_array, new_array_map(sample))
HANDLE(map_string_to_string, new_string_map(sample))

/* An iterator borrows its map, which waits in the value's spare room. */
#define ITERATOR(map)                                                                       \
  static void make_##map##_iterator(Value *value, const char *sample) {                     \
    value->owned = value_of("mlx_" #map, sample).pointer;                                   \
    AS(mlx_##map##_iterator, *value) = mlx_##map##_iterator_new((mlx_##map){value->owned}); \
  }                                                                                         \
  static void drop_##map##_iterator(Value *value) {                                         \
    mlx_##map##_iterator_free(AS(mlx_##map##_iterator, *value));                            \
    mlx_##map##_free((mlx_##map){value->owned});                                            \
  }

ITERATOR(map_string_to_array)
ITERATOR(map_string_to_string)

/* ---- Devices and groups ---- */

static mlx_device_info new_device_info(void) {
  mlx_device_info info = {0};
  mlx_device device = mlx_device_new_type(MLX_CPU, 0);
  mlx_device_info_get(&info, device);
  mlx_device_free(device);
  return info;
}

static mlx_distributed_group new_group(void) {
  mlx_distributed_group group = {0};
  mlx_distributed_init(&group, false, "ring");
  return group;
}

static mlx_vector_stream new_streams(const char *sample) {
  mlx_stream stream = mlx_default_cpu_stream_new();
  mlx_vector_stream vector = mlx_vector_stream_new_data(&stream, *sample != 0);
  mlx_stream_free(stream);
  return vector;
}

static mlx_stream_thread_local new_thread_local(void) {
  mlx_device device = mlx_device_new_type(MLX_CPU, 0);
  mlx_stream_thread_local local = mlx_stream_thread_local_new(device);
  mlx_device_free(device);
  return local;
}

static mlx_compile_cache new_cache(void) {
  mlx_compile_cache cache = mlx_compile_cache_new();
  mlx_detail_compile_cache(&cache);
  return cache;
}

HANDLE(vector_stream, new_streams(sample))
HANDLE(stream_thread_local, new_thread_local())
HANDLE(compile_cache, new_cache())
HANDLE(device, mlx_device_new_type(is(sample, "cpu") ? MLX_CPU : MLX_GPU, is(sample, "last gpu") ? INT32_MAX : 0))
HANDLE(stream, is(sample, "cpu") ? mlx_default_cpu_stream_new() : mlx_default_gpu_stream_new())
HANDLE(device_info, new_device_info())
HANDLE(distributed_group, new_group())
HANDLE(node_namer, mlx_node_namer_new())
HANDLE(fast_metal_kernel_config, mlx_fast_metal_kernel_config_new())
HANDLE(fast_cuda_kernel_config, mlx_fast_cuda_kernel_config_new())

/* No kernel can be made, since GPU source code is refused. */
HANDLE(fast_metal_kernel, (mlx_fast_metal_kernel){0})
HANDLE(fast_cuda_kernel, (mlx_fast_cuda_kernel){0})

/* ---- Readers and writers, over a FILE ---- */

static bool is_good(void *file) { return !ferror(file) && !feof(file); }
static size_t tell(void *file) { return (size_t)ftell(file); }
static int seek(void *file, int64_t offset, int whence) { return fseek(file, offset, whence); }
static size_t put(void *file, const char *data, size_t n) { return fwrite(data, 1, n, file); }
static size_t get(void *file, char *data, size_t n) { return fread(data, 1, n, file); }
static void close_file(void *file) { fclose(file); }

static size_t get_at(void *file, char *data, size_t n, size_t offset) {
  return seek(file, (int64_t)offset, SEEK_SET) < 0 ? 0 : get(file, data, n);
}

static mlx_io_vtable table_for(const char *sample) {
  if (is(sample, "no callbacks")) return (mlx_io_vtable){.free = close_file};
  return (mlx_io_vtable){NULL, is_good, tell, seek, get, get_at, put, NULL, close_file};
}

/* The descriptor that comes with it is no FILE, so nothing may run. */
static void make_vtable(Value *value, const char *sample) {
  value->largest = table_for(sample);
  value->largest.free = NULL;
}

static FILE *open_for(const char *sample) {
  return is(sample, "new") ? fopen("written", "w") : fopen(is(sample, "no callbacks") ? "file.npy" : sample, "r");
}

HANDLE(io_reader, mlx_io_reader_new(open_for(sample), table_for(sample)))
HANDLE(io_writer, mlx_io_writer_new(open_for(sample), table_for(sample)))

/* ---- GGUF and exported functions ---- */

static mlx_io_gguf new_gguf(const char *sample) {
  mlx_io_gguf gguf = mlx_io_gguf_new();
  if (!*sample) return gguf;
  mlx_vector_string list = mlx_vector_string_new_value("text");
  mlx_io_gguf_set_array(gguf, "key", sample_array(sample));
  mlx_io_gguf_set_metadata_array(gguf, "array", sample_array("i32 2"));
  mlx_io_gguf_set_metadata_string(gguf, "key", "text");
  mlx_io_gguf_set_metadata_vector_string(gguf, "list", list);
  mlx_vector_string_free(list);
  return gguf;
}

static mlx_function_exporter new_exporter(const char *file, const char *sample) {
  Value f = value_of("mlx_closure_kwargs", sample);
  mlx_function_exporter exporter = braze_function_exporter_new_kwargs(file, AS(mlx_closure_kwargs, f), false);
  drop_as("mlx_closure_kwargs", f);
  return exporter;
}

static void use_exporter(Value *value) {
  mlx_vector_array inputs = new_vector("f32 2 2");
  mlx_function_exporter_apply(AS(mlx_function_exporter, *value), inputs);
  mlx_vector_array_free(inputs);
}

HANDLE(io_gguf, new_gguf(sample))
HANDLE(function_exporter, new_exporter("exported", sample))
HANDLE(imported_function, mlx_imported_function_new(sample))

void write_sample_files(void) {
  mlx_map_string_to_array arrays = new_array_map("f32 2 2");
  mlx_map_string_to_string metadata = new_string_map("text");
  mlx_io_gguf gguf = new_gguf("f32 2 2");
  Value exporter = {.pointer = new_exporter("function", "double").ctx};
  mlx_save("file.npy", sample_array("f32 2 2"));
  braze_save_npz("file.npz", arrays, true);
  mlx_save_safetensors("file.safetensors", arrays, metadata);
  mlx_save_gguf("file.gguf", gguf);
  use_exporter(&exporter);
  drop_function_exporter(&exporter);
  mlx_io_gguf_free(gguf);
  mlx_map_string_to_string_free(metadata);
  mlx_map_string_to_array_free(arrays);
}

#define KIND(name, samples, ...) \
  { "mlx_" #name, samples "|empty", make_##name, drop_##name, __VA_ARGS__ }
#define STORED                                                                                                     \
  "f32 2 2||f32|f32 0|f32 0 2147483647|c64 2 2|bool 2|f32 1 1 1 1 1|failing f32 2 2|placeholder f32 2 2|vast f32 " \
  "268435456 268435456"

const Kind handle_kinds[] = {
    KIND(string, "text|", NULL),
    KIND(vector_int, "1,2|", NULL),
    KIND(vector_string, "text|", NULL),
    KIND(vector_vector_array, "f32 2|", NULL),
    KIND(map_string_to_array, STORED, NULL),
    KIND(map_string_to_string, "text||\xff", NULL),
    KIND(map_string_to_array_iterator, "f32|", NULL),
    KIND(map_string_to_string_iterator, "text|", NULL),
    KIND(device, "cpu|gpu|last gpu", NULL),
    KIND(stream, "cpu|gpu", .size = sizeof(mlx_stream)),
    KIND(vector_stream, "cpu|", NULL),
    KIND(stream_thread_local, "cpu", NULL),
    KIND(compile_cache, "current", NULL),
    KIND(device_info, "cpu", NULL),
    KIND(distributed_group, "alone", NULL),
    KIND(node_namer, "new", NULL),
    KIND(fast_metal_kernel_config, "new", NULL),
    KIND(fast_cuda_kernel_config, "new", NULL),
    KIND(fast_metal_kernel, "new", NULL),
    KIND(fast_cuda_kernel, "new", NULL),
    KIND(io_reader, "file.npy|file.npz|file.safetensors|new|no callbacks", NULL),
    KIND(io_writer, "new|file.npy|no callbacks", NULL),
    KIND(io_gguf, STORED, NULL),
    KIND(function_exporter, "double|fail|nothing|no vector|placeholder f32 2 2", use_exporter),
    KIND(imported_function, "function", NULL),
    {"mlx_io_vtable", "complete|no callbacks", make_vtable},
    {0},
};
