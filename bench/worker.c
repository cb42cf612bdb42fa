/* braze's side of the benchmark, from C. It answers the requests that workers.py describes. To profile:
 *   printf 'prepare steady gelu 16384 1024\ntime compiled\n' | build/bench/braze-bench */
#include <braze/braze.h>
#include <inttypes.h>
#include <string.h>

#include "machine.h"
#include "system.h"
#include "work.h"

enum { MAX_WORDS = 5, FIRST_TIMED_ROWS = 3 };

static const double batch_seconds = 0.025;

typedef struct Case Case;

/* Makes one call and evaluates it. The caller frees the result. */
typedef mlx_array (*Way)(const Case *c, const Inputs *inputs);

struct Case {
  Scope scope;
  Work work;
  mlx_closure compiled;
  Inputs *inputs; /* One set, or one for each number of rows. */
  int input_sets, untimed;
  double (*time)(const Case *c, Way way);
};

static mlx_array call_compiled(const Case *c, const Inputs *inputs) {
  mlx_vector_array arguments = mlx_vector_array_new_data(inputs->arrays, inputs->count);
  mlx_vector_array results = mlx_vector_array_new();
  mlx_array result = mlx_array_new();
  mlx_closure_apply(&results, c->compiled, arguments);
  mlx_vector_array_get(&result, results, 0);
  mlx_vector_array_free(results);
  mlx_vector_array_free(arguments);
  mlx_array_eval(result);
  return result;
}

/* The handles of all the intermediates are still held at the eval, as they are in most C callers. */
static mlx_array call_eager(const Case *c, const Inputs *inputs) {
  Scope s = scope_open();
  mlx_array result = mlx_array_new();
  mlx_array_set(&result, c->work.body(&s, &c->work, inputs->arrays));
  mlx_array_eval(result);
  scope_close(&s);
  return result;
}

static double time_calls(const Case *c, Way way, int calls) {
  double start = now();
  for (int i = 0; i < calls; i++) mlx_array_free(way(c, c->inputs));
  return now() - start;
}

static double time_first(const Case *c, Way way) { return time_calls(c, way, 1); }

static double time_steady(const Case *c, Way way) {
  for (int calls = 1;; calls *= 2) {
    double seconds = time_calls(c, way, calls);
    if (seconds >= batch_seconds) return seconds / calls;
  }
}

static double time_growing(const Case *c, Way way) {
  double start = now();
  for (int i = c->untimed; i < c->input_sets; i++) mlx_array_free(way(c, &c->inputs[i]));
  return (now() - start) / (c->input_sets - c->untimed);
}

static void warm(const Case *c, const Inputs *inputs) {
  mlx_array_free(call_compiled(c, inputs));
  mlx_array_free(call_eager(c, inputs));
}

static void case_free(Case *c) {
  if (!c) return;
  mlx_closure_free(c->compiled);
  scope_close(&c->scope);
  free(c->inputs);
  free(c);
}

/* Has inputs for each number of rows from `first_rows` to `last_rows`. */
static Case *case_new(const char *function, int first_rows, int last_rows, int columns) {
  Case *c = resize(NULL, 1, sizeof(Case));
  *c = (Case){.scope = scope_open(), .work = work_named(function), .input_sets = last_rows - first_rows + 1};
  c->compiled = work_compile(&c->work);
  c->inputs = resize(NULL, c->input_sets, sizeof(Inputs));
  for (int i = 0; i < c->input_sets; i++) c->inputs[i] = work_inputs(&c->scope, &c->work, first_rows + i, columns);
  return c;
}

/* Leaves the library's own start-up out of a first call. */
static void warm_runtime(const char *function) {
  Case *c = case_new(function, 8, 8, 24);
  mlx_array_free(call_compiled(c, c->inputs));
  case_free(c);
}

static bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

static int parse_extent(const char *text, int least) {
  char *end;
  long extent = strtol(text, &end, 10);
  if (*end || extent < least || extent > INT32_MAX) die("expected an extent of %d or more, got '%s'", least, text);
  return (int)extent;
}

static Case *prepare(const char *mode, const char *function, const char *rows_text, const char *columns_text) {
  int untimed = same(mode, "growing") ? 1 : same(mode, "grown") ? 2 : 0;
  int rows = parse_extent(rows_text, untimed ? FIRST_TIMED_ROWS : 1);
  Case *c = case_new(function, untimed ? FIRST_TIMED_ROWS - untimed : rows, rows, parse_extent(columns_text, 1));
  if (untimed) {
    c->time = time_growing;
    c->untimed = untimed;

  } else if (same(mode, "steady")) {
    c->time = time_steady;
    for (int i = 0; i < 2; i++) warm(c, c->inputs);
  } else if (same(mode, "first")) {
    c->time = time_first;
  } else {
    die("no mode is called '%s'", mode);
  }
  puts(c->time == time_steady ? "compiled eager" : "compiled");
  return c;
}

static Way way_named(const char *name) {
  if (same(name, "compiled")) return call_compiled;
  if (same(name, "eager")) return call_eager;
  die("no way is called '%s'", name);
}

static void answer_time(const Case *c, Way way) {
  braze_counters before, after;
  /* Made here, so that the timed calls are not the first after the process has been stopped. */
  for (int i = 0; i < c->untimed; i++) mlx_array_free(way(c, &c->inputs[i]));
  braze_stats(&before);
  double seconds = c->time(c, way);
  braze_stats(&after);
  printf("%g %" PRIu64 "\n", seconds, after.kernels_emitted - before.kernels_emitted);
}

static void answer_save(const Case *c, Way way, const char *path) {
  mlx_array result = way(c, &c->inputs[c->input_sets - 1]);
  mlx_astype(&result, result, MLX_FLOAT32, c->scope.stream);
  mlx_contiguous(&result, result, false, c->scope.stream);
  mlx_array_eval(result);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(mlx_array_data_float32(result), mlx_array_nbytes(result), 1, file) != 1 || fclose(file))
    die("cannot write %s", path);
  mlx_array_free(result);
  puts("saved");
}

static void answer_about(void) {
  const char *isa;
  int threads;
  braze_get_isa(&isa);
  braze_get_threads(&threads);
  printf("%s %d %g %g %g\n", isa, threads, machine_copy_seconds(threads), machine_peak_flops(threads),
         machine_read_bandwidth(threads));
}

static void answer(Case **c, char *request) {
  const char *word[MAX_WORDS];
  for (int i = 0; i < MAX_WORDS; i++) word[i] = request ? strsep(&request, " \n") : "";
  if (same(word[0], "about")) {
    answer_about();
  } else if (same(word[0], "prepare")) {
    case_free(*c);
    *c = prepare(word[1], word[2], word[3], word[4]);
  } else if (same(word[0], "time") && *c) {
    answer_time(*c, way_named(word[1]));
  } else if (same(word[0], "save") && *c) {
    answer_save(*c, way_named(word[1]), word[2]);
  } else {
    die("did not expect '%s'", word[0]);
  }
  fflush(stdout);
}

int main(void) {
  warm_runtime("gelu");
  warm_runtime("softmax");
  Case *c = NULL;
  for (char request[256]; fgets(request, sizeof request, stdin);) answer(&c, request);
  case_free(c);
  return 0;
}
