/* Devices, streams and the memory functions. */
#include "support/functions.h"

static mlx_device device(mlx_device_type type) { return OWN(mlx_device_new_type(type, 0)); }

static mlx_device default_device(void) {
  mlx_device result = mlx_device_new();
  OK(mlx_get_default_device(&result));
  return OWN(result);
}

static int index_of(mlx_stream stream) {
  int number = -1;
  OK(mlx_stream_get_index(&number, stream));
  return number;
}

TEST(the_version_is_the_contracts) {
  mlx_string version = mlx_string_new();
  OK(mlx_version(&version));
  CHECK_TEXT(mlx_string_data(OWN(version)), "0.32.5");
}

CPU_TEST(a_device_has_a_type_and_an_index) {
  mlx_device gpu = GET(mlx_device, mlx_device_set, OWN(mlx_device_new_type(MLX_GPU, 3)));
  mlx_device_type type = MLX_CPU;
  int number = 0;
  OK(mlx_device_get_type(&type, gpu));
  OK(mlx_device_get_index(&number, gpu));
  CHECK(type == MLX_GPU && number == 3);
  CHECK(!mlx_device_equal(gpu, device(MLX_GPU)));
  CHECK(!mlx_device_equal(device(MLX_CPU), device(MLX_GPU)));
  CHECK(mlx_device_equal(default_device(), device(MLX_CPU)));
  CHECK_TEXT(mlx_string_data(GET(mlx_string, mlx_device_tostring, gpu)), "Device(gpu, 3)");
  CHECK_TEXT(mlx_string_data(GET(mlx_string, mlx_stream_tostring, test_stream)), "Stream(Device(cpu, 0), 0)");
}

CPU_TEST(only_the_cpu_is_available) {
  bool has_cpu = false, has_gpu = true, has_metal = true, has_cuda = true;
  int cpus = -1, gpus = -1;
  OK(mlx_device_is_available(&has_cpu, device(MLX_CPU)));
  OK(mlx_device_is_available(&has_gpu, device(MLX_GPU)));
  OK(mlx_metal_is_available(&has_metal));
  OK(mlx_cuda_is_available(&has_cuda));
  OK(mlx_device_count(&cpus, MLX_CPU));
  OK(mlx_device_count(&gpus, MLX_GPU));
  CHECK(has_cpu && !has_gpu && !has_metal && !has_cuda);
  CHECK(cpus == 1 && gpus == 0);
}

TEST(gpu_streams_and_devices_work_on_the_cpu) {
  mlx_stream streams[] = {OWN(mlx_default_gpu_stream_new()), OWN(mlx_stream_new_device(device(MLX_GPU)))};
  FOR_EACH(stream, streams) EXPECT_I32(GET(mlx_array, mlx_add, I32("1"), I32("2"), *stream), "3");
  OK(mlx_set_default_device(device(MLX_GPU)));
  CHECK(mlx_device_equal(default_device(), device(MLX_GPU)));
  OK(mlx_set_default_device(device(MLX_CPU)));
}

TEST(device_info_names_the_processor) {
  mlx_device_info info = GET(mlx_device_info, mlx_device_info_get, device(MLX_CPU));
  CHECK_RANGE(mlx_vector_string_size(GET(mlx_vector_string, mlx_device_info_get_keys, info)), 2, 100);
  const char *const keys[] = {"device_name", "architecture"}, *value = "";
  bool exists = false, is_string = false;
  size_t size = 77;
  FOR_EACH(key, keys) {
    OK(mlx_device_info_has_key(&exists, info, *key));
    OK(mlx_device_info_is_string(&is_string, info, *key));
    OK(mlx_device_info_get_string(&value, info, *key));
    CHECK(exists && is_string && *value);
    CHECK_EQUAL(mlx_device_info_get_size(&size, info, *key), 2);
  }
  OK(mlx_device_info_has_key(&exists, info, "colour"));
  CHECK_EQUAL(mlx_device_info_get_string(&value, info, "colour"), 2);
  CHECK(!exists && size == 77);
}

TEST(streams_are_numbered_in_creation_order) {
  mlx_stream a = OWN(mlx_stream_new_device(device(MLX_CPU))), b = OWN(mlx_stream_new_device(device(MLX_CPU)));
  CHECK_EQUAL(index_of(b), index_of(a) + 1);
  CHECK(!mlx_stream_equal(a, b));
  CHECK(mlx_stream_equal(a, GET(mlx_stream, mlx_stream_set, a)));
  CHECK(mlx_device_equal(GET(mlx_device, mlx_stream_get_device, a), device(MLX_CPU)));
}

CPU_TEST(the_default_stream_can_be_changed) {
  CHECK(mlx_stream_equal(OWN(mlx_default_cpu_stream_new()), test_stream));
  mlx_stream other = OWN(mlx_stream_new_device(device(MLX_CPU)));
  OK(mlx_set_default_stream(other));
  CHECK(mlx_stream_equal(OWN(mlx_default_cpu_stream_new()), other));
  CHECK(mlx_stream_equal(GET(mlx_stream, mlx_get_default_stream, device(MLX_CPU)), other));
}

TEST(work_flows_between_streams) {
  mlx_stream other = OWN(mlx_stream_new_device(device(MLX_CPU)));
  mlx_array square = GET(mlx_array, mlx_square, plus(I32("[1, 2]"), 1), other);
  DROP(other);
  EXPECT_I32(SUM(square), "13");
}

/* ---- Memory ---- */

enum { MEGABYTE = 1 << 20 };

static mlx_array megabyte(void) { return evaluated(OP(mlx_arange, 0, MEGABYTE / 4, 1, MLX_FLOAT32)); }

static size_t reading(int (*get)(size_t *)) {
  size_t bytes = 0;
  OK(get(&bytes));
  return bytes;
}

TEST(active_and_peak_memory_follow_live_buffers) {
  size_t before = active_memory();
  OK(mlx_reset_peak_memory());
  CHECK_EQUAL(reading(mlx_get_peak_memory), 0);
  mlx_array x = megabyte();
  CHECK_RANGE(active_memory() - before, MEGABYTE, 1.25 * MEGABYTE);
  DROP(x);
  CHECK_EQUAL(active_memory(), before);
  CHECK_RANGE(reading(mlx_get_peak_memory) - before, MEGABYTE, 3 * MEGABYTE);
}

TEST(exceeding_the_memory_limit_is_not_an_error) {
  size_t original = reading(mlx_get_memory_limit), previous = 0;
  OK(mlx_set_memory_limit(&previous, 1000));
  CHECK(previous == original && original > MEGABYTE);
  CHECK_EQUAL(reading(mlx_get_memory_limit), 1000);
  CHECK(is_available(megabyte()));
  OK(mlx_set_memory_limit(&previous, original));
}

TEST(the_buffer_cache_can_be_cleared_and_limited) {
  DROP(megabyte());
  OK(mlx_clear_cache());
  CHECK_EQUAL(reading(mlx_get_cache_memory), 0);
  size_t original = 0, previous = 1;
  OK(mlx_set_cache_limit(&original, 0));
  DROP(megabyte());
  CHECK_EQUAL(reading(mlx_get_cache_memory), 0);
  OK(mlx_set_cache_limit(&previous, original));
  CHECK_EQUAL(previous, 0);
}

TEST(no_memory_is_wired) {
  size_t previous = 1;
  OK(mlx_set_wired_limit(&previous, 0));
  CHECK_EQUAL(previous, 0);
}
