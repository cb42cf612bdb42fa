#include "harness.h"

#include <stdatomic.h>

mlx_stream test_stream;
bool testing_gpu;

void use_cpu(bool on) {
  if (!testing_gpu) return;
  mlx_device device = mlx_device_new_type(on ? MLX_CPU : MLX_GPU, 0);
  OK(mlx_set_default_device(device));
  OK(mlx_get_default_stream(&test_stream, device));
  mlx_device_free(device);
}

/* ---- Failures ---- */

enum { MAX_REPORTS = 20 };

static atomic_int failures;
static _Thread_local char current_case[200];

static _Thread_local struct {
  bool expected;
  int count;
  char messages[4000];
} errors;

void describe(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
}

void report(Place place, const char *format, ...) {
  if (failures++ >= MAX_REPORTS) return;
  char text[1200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  const char *isa = "";
  braze_get_isa(&isa);
  fprintf(stderr, "%s:%d: [%s] %s%s%s\n", place.file, place.line, isa, current_case, *current_case ? ": " : "", text);
}

int failure_count(void) { return failures; }

void check_status(Place place, const char *what, int status) {
  if (status != 0 && !errors.expected) report(place, "%s returned %d", what, status);
}

void check_equal(Place place, const char *what, long double got, long double want) {
  if (got != want) report(place, "%s is %.20Lg, expected %.20Lg", what, got, want);
}

void check_range(Place place, const char *what, long double got, long double low, long double high) {
  if (!(got >= low && got <= high)) report(place, "%s is %.12Lg, expected %.12Lg to %.12Lg", what, got, low, high);
}

void check_text(Place place, const char *got, const char *want) {
  if (!got || strcmp(got, want) != 0) report(place, "got \"%s\", expected \"%s\"", got ? got : "(null)", want);
}

/* ---- Errors ---- */

static int length_before_location(const char *message) {
  const char *end = message + strlen(message);
  for (const char *at = message; (at = strstr(at, " at ")); at++) end = at;
  return (int)(end - message);
}

static void record_error(const char *message, void *data) {
  if (!errors.expected) {
    report(HERE, "unexpected error: %s", message);
    return;
  }
  size_t used = strlen(errors.messages);
  snprintf(errors.messages + used, sizeof errors.messages - used, "%.*s\n", length_before_location(message), message);
  errors.count++;
}

void install_recording_handler(void) { mlx_set_error_handler(record_error, NULL, NULL); }

void expect_errors(void) {
  errors.expected = true;
  errors.count = 0;
  errors.messages[0] = '\0';
}

int stop_expecting_errors(void) {
  errors.expected = false;
  return errors.count;
}

const char *error_messages(void) { return errors.messages; }

void check_error(Place place, const char *words, bool failed) {
  if (stop_expecting_errors() == 0 || !failed) {
    report(place, "expected a failure about \"%s\"; the handler ran %d times", words, errors.count);
    return;
  }
  while (*words) {
    size_t length = strcspn(words, "|");
    if (!memmem(errors.messages, strlen(errors.messages), words, length))
      report(place, "\"%.*s\" is missing from: %s", (int)length, words, errors.messages);
    words += length + (words[length] == '|');
  }
}

/* ---- The pool ---- */

typedef struct {
  void *ctx;
  void (*release)(void *ctx);
} Owned;

static _Thread_local struct {
  Owned *items;
  size_t count, capacity;
} pool;

static void pool_add(void *ctx, void (*release)(void *)) {
  if (pool.count == pool.capacity) {
    pool.capacity = 2 * pool.capacity + 64;
    pool.items = realloc(pool.items, pool.capacity * sizeof(Owned));
    if (!pool.items) abort();
  }
  pool.items[pool.count++] = (Owned){ctx, release};
}

#define DEFINE_OWN(Type)                                                  \
  static void release_##Type(void *ctx) { OK(Type##_free((Type){ctx})); } \
  Type own_##Type(Type handle) {                                          \
    pool_add(handle.ctx, release_##Type);                                 \
    return handle;                                                        \
  }
HANDLE_TYPES(DEFINE_OWN)

void *pool_alloc(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory) abort();
  pool_add(memory, free);
  return memory;
}

size_t pool_mark(void) { return pool.count; }

void pool_release(size_t mark) {
  while (pool.count > mark) {
    Owned item = pool.items[--pool.count];
    item.release(item.ctx);
  }
  if (mark > 0) return;
  free(pool.items);
  pool.items = NULL;
  pool.capacity = 0;
}

void pool_drop(void *ctx) {
  for (size_t i = pool.count; i-- > 0;) {
    if (pool.items[i].ctx != ctx) continue;
    pool.items[i].ctx = NULL;
    pool.items[i].release(ctx);
    return;
  }
  report(HERE, "dropped a handle that the pool does not own");
}

/* ---- Settings and counters ---- */

static const char *first_isa;
static int first_threads;
static size_t memory_at_start;
static braze_counters count_start;

bool use_isa(int number) {
  const char *names[] = {first_isa, "portable", "avx2"};
  int count = testing_gpu || strcmp(first_isa, "portable") == 0 ? 1 : strcmp(first_isa, "avx512") == 0 ? 3 : 2;
  OK(braze_set_isa(number < count ? names[number] : first_isa));
  return number < count;
}

size_t active_memory(void) {
  size_t bytes = 0;
  OK(mlx_get_active_memory(&bytes));
  return bytes;
}

void start_counting(void) { OK(braze_stats(&count_start)); }

braze_counters counted(void) {
  braze_counters now = {0};
  OK(braze_stats(&now));
  now.traces -= count_start.traces;
  now.cache_hits -= count_start.cache_hits;
  now.plans -= count_start.plans;
  now.plan_hits -= count_start.plan_hits;
  now.kernels_emitted -= count_start.kernels_emitted;
  now.launches -= count_start.launches;
  now.bytes_allocated -= count_start.bytes_allocated;
  now.gpu_steps -= count_start.gpu_steps;
  now.gpu_replays -= count_start.gpu_replays;
  return now;
}

/* ---- Around each test ---- */

static void reset_library(void) {
  install_recording_handler();
  OK(mlx_set_default_stream(test_stream));
  use_cpu(false);
  OK(mlx_synchronize(test_stream));
  OK(braze_set_isa(first_isa));
  OK(braze_set_threads(first_threads));
  OK(mlx_enable_compile());
  OK(mlx_detail_compile_clear_cache(compile_cache()));
  OK(mlx_random_seed(0));
}

void begin_test(void) {
  if (!first_isa) {
    braze_get_isa(&first_isa);
    braze_get_threads(&first_threads);
  }
  failures = 0;
  current_case[0] = '\0';
  reset_library();
  memory_at_start = active_memory();
}

int end_test(void) {
  errors.expected = false;
  pool_release(0);
  reset_library();
  current_case[0] = '\0';
  if (active_memory() > memory_at_start) report(HERE, "leaked %zu bytes of arrays", active_memory() - memory_at_start);
  return failures;
}

mlx_compile_cache compile_cache(void) {
  mlx_compile_cache cache = mlx_compile_cache_new();
  OK(mlx_detail_compile_cache(&cache));
  return cache;
}
