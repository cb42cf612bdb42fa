/* The error handler, the thread count, the instruction set, and the environment variables. */
#include "support/functions.h"

/* ---- The error handler ---- */

typedef struct {
  char message[200];
  int releases;
  double computed;
} Inbox;

static void deliver(const char *message, void *data) {
  Inbox *inbox = data;
  snprintf(inbox->message, sizeof inbox->message, "%s", message);
  inbox->computed = item_of(plus(I32("1"), 2));
}

static void release(void *inbox) { ((Inbox *)inbox)->releases++; }

TEST(a_handler_gets_its_data_and_may_use_the_library) {
  Inbox inbox = {0};
  mlx_set_error_handler(deliver, &inbox, NULL);
  _mlx_error("client.c", 12, "%d %s", 3, "wishes");
  install_recording_handler();
  CHECK_TEXT(inbox.message, "3 wishes at client.c:12");
  CHECK_EQUAL(inbox.computed, 3);
}

TEST(replacing_a_handler_releases_its_data) {
  Inbox inbox = {0};
  mlx_set_error_handler(deliver, &inbox, release);
  mlx_error("from the %s", "client");
  CHECK_EQUAL(inbox.releases, 0);
  install_recording_handler();
  CHECK_EQUAL(inbox.releases, 1);
  CHECK(strstr(inbox.message, "from the client at " __FILE__ ":"));
}

static jmp_buf escape;

static void jump_out(const char *message, void *data) { longjmp(escape, 1); }

TEST(a_handler_need_not_return) {
  static mlx_array result;
  mlx_set_error_handler(jump_out, NULL, NULL);
  if (setjmp(escape) == 0) CHECK(mlx_reshape(&result, F32("[1, 2]"), INTS(3), test_stream) < 0);
  install_recording_handler();
  CHECK(result.ctx == NULL);
  EXPECT_I32(plus(I32("1"), 2), "3");
}

CHILD(fail_to_reshape) {
  OP(mlx_reshape, F32("[1, 2]"), INTS(3));
  puts("survived");
}

CHILD(restore_the_handler_and_fail) {
  install_recording_handler();
  mlx_set_error_handler(NULL, NULL, NULL);
  fail_to_reshape();
}

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

TEST(the_default_handler_prints_and_exits) {
  const char *const children[] = {"fail_to_reshape", "restore_the_handler_and_fail"};
  FOR_EACH(child, children) {
    Outcome outcome = run_child(*child, NULL);
    CHECK_EQUAL(outcome.status, 255);
    CHECK(starts_with(outcome.out, "MLX error: [reshape]") && strstr(outcome.out, " at "));
    CHECK(!strstr(outcome.out, "survived"));
  }
}

/* ---- Threads and instruction sets ---- */

TEST(the_thread_count_can_be_set_within_its_range) {
  int count = 0;
  OK(braze_set_threads(256));
  OK(braze_set_threads(3));
  FAILS("0", braze_set_threads(0));
  FAILS("257", braze_set_threads(257));
  OK(braze_get_threads(&count));
  CHECK_EQUAL(count, 3);
}

TEST(the_isa_can_be_set_to_a_known_name) {
  const char *name = NULL;
  OK(braze_set_isa("portable"));
  FAILS("z80", braze_set_isa("z80"));
  FAILS("", braze_set_isa(NULL));
  OK(braze_get_isa(&name));
  CHECK_TEXT(name, "portable");
}

TEST(reserved_counters_are_zero) {
  braze_counters counters;
  memset(&counters, 0xff, sizeof counters);
  OK(braze_stats(&counters));
  FOR_EACH(reserved, counters.reserved) CHECK_EQUAL(*reserved, 0);
}

/* ---- The environment ---- */

CHILD(print_threads) {
  int count = 0;
  braze_get_threads(&count);
  printf("%d", count);
}

CHILD(print_isa) {
  const char *name = "";
  braze_get_isa(&name);
  printf("%s", name);
}

/* Prints the number of traces in three calls with two shapes. */
CHILD(compile_two_shapes) {
  mlx_closure f = compiled(closure(gelu));
  for (int i = 0; i < 3; i++) evaluated(CALL(f, counting(MLX_FLOAT32, SHAPE(i == 1 ? 77 : 500))));
  printf("%d", (int)counted().traces);
}

FORMULA(add_row_count, plus(x[0], mlx_array_dim(x[0], 0)))

CHILD(outgrow_a_pinned_extent) {
  mlx_closure f = shapeless(closure(add_row_count));
  CALL(f, counting(MLX_FLOAT32, SHAPE(55)));
  CALL(f, counting(MLX_FLOAT32, SHAPE(77)));
}

static int lines_starting(const char *text, const char *start) {
  int count = starts_with(text, start);
  while ((text = strchr(text, '\n'))) count += starts_with(++text, start);
  return count;
}

TEST(variables_choose_the_threads_and_the_isa) {
  CHECK_TEXT(run_child("print_threads", "BRAZE_THREADS=7").out, "7");
  CHECK_TEXT(run_child("print_isa", "BRAZE_ISA=portable").out, "portable");
}

TEST(unusable_variables_leave_the_defaults) {
  const char *threads = run_child("print_threads", NULL).out, *isa = run_child("print_isa", NULL).out;
  CHECK_RANGE(atoi(threads), 1, 256);
  CHECK_TEXT(run_child("print_threads", "BRAZE_THREADS=many").out, threads);
  CHECK_TEXT(run_child("print_threads", "BRAZE_THREADS=0").out, threads);
  CHECK_TEXT(run_child("print_isa", "BRAZE_ISA=z80").out, isa);
}

TEST(the_library_is_silent_by_default) {
  Outcome outcome = run_child("compile_two_shapes", NULL);
  CHECK_EQUAL(outcome.status, 0);
  CHECK_TEXT(outcome.out, "2");
  CHECK_TEXT(outcome.err, "");
}

TEST(the_compile_log_reports_each_trace_and_what_differed) {
  const char *text = run_child("compile_two_shapes", "BRAZE_LOG=compile").err;
  CHECK_EQUAL(lines_starting(text, "braze: trace"), 2);
  CHECK_EQUAL(lines_starting(text, "braze: kernel"), 0);
  CHECK(strstr(text, "77"));
}

TEST(the_compile_log_names_the_axis_that_a_shapeless_trace_pinned) {
  const char *text = run_child("outgrow_a_pinned_extent", "BRAZE_LOG=compile").err;
  CHECK_EQUAL(lines_starting(text, "braze: trace"), 2);
  CHECK(strstr(text, "pinned axis 0"));
}

TEST(the_kernel_log_prints_kernels) {
  const char *text = run_child("compile_two_shapes", "BRAZE_LOG=kernels").err;
  CHECK_RANGE(lines_starting(text, "braze: kernel"), 1, 10);
  CHECK_EQUAL(lines_starting(text, "braze: trace"), 0);
}

TEST(any_value_of_mlx_disable_compile_disables_it) {
  CHECK_TEXT(run_child("compile_two_shapes", "MLX_DISABLE_COMPILE=0").out, "0");
}
