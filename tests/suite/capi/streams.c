/* The list of streams, thread-local streams, and vectors of streams. */
#include "support/arrays.h"

#include <pthread.h>

static mlx_device device(mlx_device_type type) { return OWN(mlx_device_new_type(type, 0)); }

static bool is_on(mlx_stream stream, mlx_device_type type) {
  return mlx_device_equal(GET(mlx_device, mlx_stream_get_device, stream), device(type));
}

static mlx_stream stream_at(mlx_vector_stream streams, size_t i) {
  return GET(mlx_stream, mlx_vector_stream_get, streams, i);
}

static mlx_vector_stream all_streams(void) {
  mlx_vector_stream all = OWN(mlx_vector_stream_new());
  OK(mlx_get_streams(&all));
  return all;
}

TEST(every_stream_is_listed_with_its_device) {
  size_t before = mlx_vector_stream_size(all_streams());
  const mlx_device_type types[] = {MLX_GPU, MLX_GPU, MLX_CPU, MLX_GPU, MLX_CPU, MLX_CPU, MLX_GPU};
  mlx_stream made[COUNT(types)];
  for (size_t i = 0; i < COUNT(types); i++)
    made[i] = OWN((i % 2 ? mlx_stream_new_device : mlx_stream_new_thread_unsafe)(device(types[i])));
  mlx_vector_stream all = all_streams();
  CHECK_EQUAL(mlx_vector_stream_size(all), before + COUNT(types));
  for (size_t i = 0; i < COUNT(types); i++)
    CHECK(mlx_stream_equal(stream_at(all, before + i), made[i]) && is_on(stream_at(all, before + i), types[i]));
}

TEST(a_vector_of_streams_holds_copies) {
  mlx_stream pair[] = {OWN(mlx_default_cpu_stream_new()), OWN(mlx_default_gpu_stream_new())};
  mlx_vector_stream streams = OWN(mlx_vector_stream_new_value(pair[1]));
  mlx_vector_stream copy = OWN(mlx_vector_stream_new_data(pair, 1));
  OK(mlx_vector_stream_append_data(streams, pair, 2) || mlx_vector_stream_append_value(streams, pair[0]));
  OK(mlx_vector_stream_set(&copy, streams) || mlx_vector_stream_set_value(&streams, pair[0]));
  CHECK_EQUAL(mlx_vector_stream_size(streams), 1);
  CHECK_EQUAL(mlx_vector_stream_size(copy), 4);
  for (size_t i = 0; i < 4; i++) CHECK(mlx_stream_equal(stream_at(copy, i), pair[i % 2 == 0]));
  OK(mlx_vector_stream_set_data(&copy, pair, 2));
  FAILS("index 2", mlx_vector_stream_get(&pair[0], copy, 2));
  FAILS("non-empty mlx_stream", mlx_vector_stream_append_value(copy, mlx_stream_new()));
  CHECK_EQUAL(mlx_vector_stream_size(copy), 2);
}

typedef struct {
  mlx_stream_thread_local local;
  mlx_stream stream;
} Request;

static void *ask_for_stream(void *request) {
  mlx_stream_from_thread_local(&((Request *)request)->stream, ((Request *)request)->local);
  return NULL;
}

static mlx_stream own_stream(mlx_stream_thread_local local) {
  return GET(mlx_stream, mlx_stream_from_thread_local, local);
}

TEST(a_thread_local_stream_differs_between_threads_and_after_clearing) {
  mlx_stream_thread_local local = OWN(mlx_stream_thread_local_new(device(MLX_GPU)));
  mlx_stream own = own_stream(local), usual = OWN(mlx_default_cpu_stream_new());
  CHECK(is_on(own, MLX_GPU));
  CHECK(mlx_stream_equal(own, own_stream(GET(mlx_stream_thread_local, mlx_stream_thread_local_set, local))));
  CHECK(!mlx_stream_equal(own, own_stream(OWN(mlx_stream_thread_local_new(device(MLX_GPU))))));
  Request other = {local, mlx_stream_new()};
  pthread_t thread;
  OK(pthread_create(&thread, NULL, ask_for_stream, &other) || pthread_join(thread, NULL));
  CHECK(!mlx_stream_equal(own, OWN(other.stream)));
  OK(mlx_clear_streams());
  CHECK(!mlx_stream_equal(own, own_stream(local)));
  CHECK(!mlx_stream_equal(usual, OWN(mlx_default_cpu_stream_new())));
}

TEST(each_way_to_synchronize_waits_for_asynchronous_work) {
  mlx_stream_thread_local local = OWN(mlx_stream_thread_local_new(device(MLX_CPU)));
  for (int way = 0; way < 2; way++) {
    mlx_array x = OP(mlx_sort, OP(mlx_arange, 0, 100000, 1, MLX_FLOAT32));
    OK(mlx_async_eval(OWN(mlx_vector_array_new_value(x))));
    OK(way ? mlx_synchronize_default() : mlx_synchronize_thread_local(local));
    bool available = false;
    OK(_mlx_array_is_available(&available, x));
    CHECK(available);
  }
}

static const char *metallib_path(void) {
  mlx_string path = mlx_string_new();
  OK(mlx_metal_get_metallib_path(&path));
  return mlx_string_data(OWN(path));
}

TEST(the_path_of_the_metal_library_is_kept) {
  OK(mlx_metal_set_metallib_path("some/where.metallib"));
  CHECK_TEXT(metallib_path(), "some/where.metallib");
  OK(mlx_metal_set_metallib_path(""));
  CHECK_TEXT(metallib_path(), "");
}
