/* Trains a small character-level transformer on text files, writes in their manner, and times its step.
 * Under mpirun, the processes share each batch and average their gradients. */
#include <braze/braze.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "progress.h"
#include "sample.h"
#include "system.h"
#include "train.h"

enum { DEFAULT_SECONDS = 15, DEFAULT_BATCH = 16, LARGEST_BATCH = 4096, SAMPLE_LENGTH = 500, TIMED_STEPS = 10 };

typedef struct {
  double seconds;
  int steps; /* If not 0, the run ends after these, whatever the time. */
  int batch;
} Options;

static double read_seconds(const char *text) {
  char *end;
  double seconds = strtod(text, &end);
  if (*end || !isfinite(seconds) || seconds <= 0) die("expected a positive number of seconds, got '%s'", text);
  return seconds;
}

static int read_count(const char *text, int most) {
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > most) die("expected a whole number from 1 to %d, got '%s'", most, text);
  return (int)count;
}

static Options read_options(int argc, char **argv) {
  const char *usage = "usage: transformer [-s SECONDS | -n STEPS] [-b BATCH] FILE...";
  Options options = {DEFAULT_SECONDS, 0, DEFAULT_BATCH};
  for (int option; (option = getopt(argc, argv, "s:n:b:")) != -1;) {
    switch (option) {
    case 's': options.seconds = read_seconds(optarg); break;
    case 'n': options.steps = read_count(optarg, INT32_MAX / 2); break;
    case 'b': options.batch = read_count(optarg, LARGEST_BATCH); break;
    default: die("%s", usage);
    }
  }
  if (optind == argc) die("%s", usage);
  return options;
}

static void describe_machine(void) {
  const char *name;
  bool has_gpu;
  mlx_cuda_is_available(&has_gpu);
  if (has_gpu) {
    mlx_device gpu = mlx_device_new_type(MLX_GPU, 0);
    mlx_device_info info = mlx_device_info_new();
    mlx_device_info_get(&info, gpu);
    mlx_device_info_get_string(&name, info, "device_name");
    printf("Machine: %s\n", name);
    mlx_device_info_free(info);
    mlx_device_free(gpu);
    return;
  }
  int threads;
  braze_get_isa(&name);
  braze_get_threads(&threads);
  printf("Machine: %s, %d thread%s\n", name, threads, threads == 1 ? "" : "s");
}

static void introduce(const Trainer *trainer) {
  size_t parameters = 0;
  for (int i = 0; i < WEIGHTS; i++) parameters += mlx_array_size(trainer->state[i]);
  printf("Text:    %zu characters, a vocabulary of %d\n", trainer->corpus->length, trainer->corpus->vocabulary);
  printf("Model:   %zu parameters; %d blocks, %d heads, width %d, context %d\n", parameters, BLOCKS, HEADS, WIDTH,
         CONTEXT);
  describe_machine();
  if (trainer->team.size > 1)
    printf("Team:    %d processes, with %d passages each\n", trainer->team.size, trainer->batch);
}

/* Rises over the first twentieth of the run, and falls to zero at its end. */
static float learning_rate(double fraction) { return (float)(0.012 * fmin(0.1 + 18 * fraction, 1 - fraction)); }

/* By default it runs for a set time, so that a slow machine finishes as soon as a fast one. The processes go by the
 * clock that is furthest ahead, as they must agree on the rate and on when to stop. */
static void train(Trainer *trainer, Options options) {
  printf("\nTraining for %.9g %s with one compiled step: loss, gradient and Adam\n",
         options.steps ? options.steps : options.seconds, options.steps ? "steps" : "s");
  Progress progress = progress_start(trainer->team.size * trainer->batch * CONTEXT);
  double start = now(), fraction = 0;
  float loss = 0;
  while (fraction < 1) {
    loss = trainer_step(trainer, trainer->compiled_step, learning_rate(fraction));
    fraction = options.steps ? (double)trainer->steps_taken / options.steps
                             : team_max(fmin((now() - start) / options.seconds, 1));
    progress_step(&progress, fraction, loss);
  }
  printf("Last loss: %.6f\n", loss);
}

static void write_sample(const Trainer *trainer) {
  printf("\nSampling, with a context that grows by one token a call\n\n");
  braze_counters before, after;
  braze_stats(&before);
  double start = now();
  sample(trainer->state, trainer->corpus, SAMPLE_LENGTH);
  double seconds = now() - start;
  braze_stats(&after);
  printf("\n\n%d characters in %.2f s, with %" PRIu64 " shapes traced and %" PRIu64 " new kernels\n", SAMPLE_LENGTH,
         seconds, after.traces - before.traces, after.kernels_emitted - before.kernels_emitted);
}

static double time_step(Trainer *trainer, mlx_closure step) {
  double start = now();
  trainer_step(trainer, step, 0);
  return now() - start;
}

/* The two take turns, so that a busy machine slows both alike. */
static void compare_steps(Trainer *trainer) {
  double compiled = INFINITY, plain = INFINITY;
  for (int i = 0; i < TIMED_STEPS; i++) {
    compiled = fmin(compiled, time_step(trainer, trainer->compiled_step));
    plain = fmin(plain, time_step(trainer, trainer->plain_step));
  }
  printf("\nOne step, best of %d: %.2f ms compiled, %.2f ms uncompiled\n", TIMED_STEPS, 1e3 * compiled, 1e3 * plain);
}

int main(int argc, char **argv) {
  Options options = read_options(argc, argv);
  Team team = team_join();
  if (team.rank > 0 && !freopen("/dev/null", "w", stdout)) die("cannot silence process %d", team.rank);
  Corpus corpus = corpus_read(argv + optind, argc - optind);
  if (corpus.length <= CONTEXT)
    die("the text is too short: training needs %d characters, and it has %zu", CONTEXT + 1, corpus.length);

  mlx_random_seed(0);
  Trainer trainer = trainer_new(&corpus, team, options.batch);
  introduce(&trainer);
  train(&trainer, options);
  if (team.rank == 0) write_sample(&trainer);
  compare_steps(&trainer);

  trainer_free(&trainer);
  corpus_free(&corpus);
  return 0;
}
