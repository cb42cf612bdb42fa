/* BRAZE_PROFILE and BRAZE_PERF_MAP. */
#include "support/control.h"
#include "support/files.h"

#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Reading traces ---- */

static json_t *trace;

static Outcome run_with_path(const char *child, const char *path) {
  char setting[400];
  snprintf(setting, sizeof setting, "BRAZE_PROFILE=%s", path);
  return run_child(child, setting);
}

static void load(const char *path) {
  json_decref(trace);
  trace = json_load_file(path, 0, NULL);
  CHECK(json_is_array(trace));
  unlink(path);
}

static Outcome profile(const char *child) {
  Outcome outcome = run_with_path(child, scratch("trace.json"));
  load(scratch("trace.json"));
  return outcome;
}

static const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

static double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

/* Counts the events of this name, and gives the last. */
static int find(const char *name, const json_t **last) {
  int count = 0;
  for (size_t i = 0; i < json_array_size(trace); i++) {
    if (strcmp(text_at(json_array_get(trace, i), "name"), name) != 0) continue;
    count++;
    if (last) *last = json_array_get(trace, i);
  }
  return count;
}

static int lines_in(const char *text) {
  int count = 0;
  for (; *text; text++) count += *text == '\n';
  return count;
}

/* ---- Events ---- */

static mlx_array floats(Shape shape) { return evaluated(counting(MLX_FLOAT32, shape)); }
static void take_sine(void) { evaluated(OP(mlx_sin, floats(SHAPE(4)))); }

FORMULA(row_totals, OP(mlx_sum_axis, OP(mlx_exp, MUL(x[0], x[1])), 1, false))
static Arrays decay(Arrays in, void *context) { return ARRAYS(ADD(MUL(in.at[0], in.at[0]), in.at[1])); }

CHILD(run_each_kind_of_step) {
  mlx_array none = {0}, heads = floats(SHAPE(1, 2, 3, 8));
  evaluated(CALL(compiled(closure(row_totals)), floats(SHAPE(30, 20)), floats(SHAPE(20))));
  evaluated(OP(mlx_matmul, floats(SHAPE(5, 6)), floats(SHAPE(6, 7))));
  evaluated(OP(mlx_take_axis, floats(SHAPE(1000, 8)), evaluated(I32("[1, 2]")), 0));
  evaluated(OP(mlx_fast_scaled_dot_product_attention, heads, heads, heads, 1, "causal", none, none, false));
  evaluated(OP(mlx_conv1d, floats(SHAPE(1, 10, 4)), floats(SHAPE(6, 3, 4)), 1, 0, 1, 1));
  mlx_array row = floats(SHAPE(1, 64)), scales = floats(SHAPE(3, 1)),
            words = evaluated(counting(MLX_UINT32, SHAPE(3, 8)));
  mlx_optional_int usual = {0};
  OK(mlx_eval(VECTOR(OP(mlx_quantized_matmul, row, words, scales, scales, true, usual, usual, "affine"),
                     OP(mlx_quantized_matmul, row, words, scales, scales, true, usual, usual, "affine"))));
  Arrays state = ARRAYS(floats(SHAPE(2))), xs = ARRAYS(floats(SHAPE(10000, 2)));
  evaluated(first(scan(closure_with(decay, NULL), state, xs, NO_LENGTH, false)));
}

TEST(each_step_is_one_event_with_its_arrays_and_its_work) {
  static const struct {
    const char *name, *category, *inputs, *outputs;
    int bytes, flops;
  } steps[] = {
      {"mul exp sum", "kernel", "float32[30,20] float32[20]", "float32[30,1]", 4 * 650, 3 * 600},
      {"matmul", "routine", "float32[5,6] float32[6,7]", "float32[5,7]", 4 * (30 + 42 + 35), 2 * 5 * 6 * 7},
      {"index gather", "kernel", "int32[2] float32[1000,8]", "float32[2,8]", 4 * (16 + 2 + 16), 0},
      {"attention", "routine", "float32[1,2,3,8] float32[1,2,3,8] float32[1,2,3,8]", "float32[1,2,3,8]", 4 * 4 * 48,
       2 * 2 * 6 * 16},
      {"convolve", "routine", "float32[1,10,4] float32[6,3,4]", "float32[1,8,6]", 4 * (40 + 72 + 48), 2 * 48 * 12},
      {"projection", "routine",
       "float32[1,64] uint32[3,8] float32[3,1] float32[3,1] uint32[3,8] float32[3,1] float32[3,1]",
       "float32[1,3] float32[1,3]", 4 * (64 + 2 * (24 + 3 + 3 + 3)), 2 * 2 * 3 * 64},
      {"scan", "flow", "float32[2] float32[10000,2]", "float32[2]", 10000 * 4 * 6, 10000 * 4},
  };
  CHECK_TEXT(profile("run_each_kind_of_step").err, "");
  FOR_EACH(step, steps) {
    describe("%s", step->name);
    const json_t *event = NULL;
    CHECK_EQUAL(find(step->name, &event), 1);
    const json_t *args = json_object_get(event, "args");
    CHECK_TEXT(text_at(event, "cat"), step->category);
    CHECK_TEXT(text_at(args, "inputs"), step->inputs);
    CHECK_TEXT(text_at(args, "outputs"), step->outputs);
    CHECK_EQUAL(number_at(args, "bytes"), step->bytes);
    CHECK_EQUAL(number_at(args, "flops"), step->flops);
    double nanoseconds = 1000 * number_at(event, "dur");
    CHECK_RANGE(number_at(args, "GB/s") - step->bytes / nanoseconds, -1e-3, 1e-3);
    CHECK_RANGE(number_at(args, "GFLOP/s") - step->flops / nanoseconds, -1e-3, 1e-3);
  }
  CHECK_RANGE(json_array_size(trace), 6, 50);
}

CHILD(call_three_times) {
  mlx_closure f = compiled(closure(row_totals));
  for (int i = 0; i < 3; i++) evaluated(CALL(f, F32("[[1, 2]]"), F32("[3, 4]")));
}

TEST(a_cached_call_shows_only_its_kernel) {
  profile("call_three_times");
  CHECK_EQUAL(find("trace", NULL), 1);
  CHECK_EQUAL(find("plan", NULL), 1);
  CHECK_EQUAL(find("emit", NULL), 1);
  CHECK_EQUAL(find("mul exp sum", NULL), 3);
}

CHILD(add_many_arrays) {
  mlx_array total = floats(SHAPE(1, 1, 1, 1, 1, 1, 2));
  for (int i = 0; i < 30; i++) total = ADD(total, floats(SHAPE(1, 1, 1, 1, 1, 1, 2)));
  evaluated(total);
}

TEST(a_long_description_is_cut_short) {
  profile("add_many_arrays");
  const json_t *event = NULL;
  CHECK_EQUAL(find("add", &event), 1);
  CHECK(strstr(text_at(json_object_get(event, "args"), "inputs"), "..."));
}

/* ---- Threads and processes ---- */

enum { ROUNDS = 200 };

static void *take_sines(void *unused) {
  size_t mark = pool_mark();
  for (int i = 0; i < ROUNDS; i++) {
    mlx_array y = OP(mlx_sin, F32("[1, 2]"));
    if (i % 2) OK(mlx_async_eval(vector_of(ARRAYS(y))));
    evaluated(y);
  }
  pool_release(mark);
  return NULL;
}

CHILD(take_many_sines) { take_sines(NULL); }

/* Two threads, a forked child, and a program that starts from nothing. */
CHILD(share_the_trace) {
  take_sine();
  pid_t child = fork();
  if (child == 0) {
    take_sines(NULL);
    _exit(0);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, take_sines, NULL);
  run_with_path("take_many_sines", getenv("BRAZE_PROFILE"));
  take_sines(NULL);
  pthread_join(thread, NULL);
  waitpid(child, NULL, 0);
}

TEST(threads_and_processes_share_a_trace) {
  CHECK_EQUAL(profile("share_the_trace").status, 0);
  CHECK_EQUAL(find("sin", NULL), 1 + 4 * ROUNDS);
  CHECK_EQUAL(find("process_name", NULL), 3);
}

CHILD(get_killed) {
  take_sine();
  raise(SIGKILL);
}

TEST(a_killed_process_leaves_a_whole_trace_in_place_of_the_last) {
  run_with_path("take_many_sines", scratch("trace.json"));
  CHECK_EQUAL(profile("get_killed").status, -1);
  CHECK_EQUAL(find("sin", NULL), 1);
}

CHILD(print_process) {
  take_sine();
  printf("%d", getpid());
}

TEST(a_path_may_name_the_process) {
  load(scratch(run_with_path("print_process", scratch("%p")).out));
  CHECK_EQUAL(find("sin", NULL), 1);
}

/* ---- Failures ---- */

TEST(an_unwritable_path_is_reported_once) {
  const char *const paths[] = {scratch("missing/trace.json"), scratch(""), "/dev/null"};
  FOR_EACH(path, paths) {
    Outcome outcome = run_with_path("take_many_sines", *path);
    CHECK_EQUAL(outcome.status, 0);
    CHECK_EQUAL(lines_in(outcome.err), 1);
    CHECK(strstr(outcome.err, *path));
  }
}

CHILD(run_out_of_room) {
  take_sines(NULL);
  set_limit(RLIMIT_FSIZE, 4096); /* The trace is longer already. */
  take_sines(NULL);
}

TEST(a_trace_that_runs_out_of_room_stays_whole) {
  Outcome outcome = profile("run_out_of_room");
  CHECK_EQUAL(outcome.status, 0);
  CHECK_EQUAL(lines_in(outcome.err), 1);
  CHECK_EQUAL(find("sin", NULL), ROUNDS);
}

/* ---- perf ---- */

static const char *map_path(void) {
  char *path = pool_alloc(32, 1);
  snprintf(path, 32, "/tmp/perf-%d.map", getpid());
  return path;
}

CHILD(print_map) {
  take_sine();
  if (access(map_path(), F_OK) == 0) fputs(file_contents(map_path()).data, stdout);
  unlink(map_path());
}

CHILD(print_map_through_a_link) {
  CHECK(symlink(put_file("target", (Blob)BLOB("untouched")), map_path()) == 0);
  print_map();
}

TEST(emitted_kernels_are_named_for_perf_on_request) {
  const char *isa = NULL;
  OK(braze_get_isa(&isa));
  if (strcmp(isa, "portable") == 0) skip();
  CHECK_TEXT(run_child("print_map", NULL).out, "");
  CHECK(strstr(run_child("print_map", "BRAZE_PERF_MAP=1").out, " braze: sin\n"));
  Outcome linked = run_child("print_map_through_a_link", "BRAZE_PERF_MAP=1");
  CHECK_TEXT(linked.out, "untouched");
  CHECK_EQUAL(lines_in(linked.err), 1);
}
