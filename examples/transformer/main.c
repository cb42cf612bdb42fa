/* Trains a small character-level transformer on text files, writes in their manner, and times its step. */
#include <braze/braze.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "progress.h"
#include "sample.h"
#include "system.h"
#include "train.h"

enum { DEFAULT_SECONDS = 15, SAMPLE_LENGTH = 500, TIMED_STEPS = 10 };

static double read_seconds(int argc, char **argv) {
  const char *usage = "usage: transformer [-s SECONDS] FILE...";
  double seconds = DEFAULT_SECONDS;
  for (int option; (option = getopt(argc, argv, "s:")) != -1;) {
    if (option != 's') die("%s", usage);
    char *end;
    seconds = strtod(optarg, &end);
    if (*end || !isfinite(seconds) || seconds <= 0) die("expected a positive number of seconds, got '%s'", optarg);
  }
  if (optind == argc) die("%s", usage);
  return seconds;
}

static void introduce(const Trainer *trainer) {
  size_t parameters = 0;
  for (int i = 0; i < WEIGHTS; i++) parameters += mlx_array_size(trainer->state[i]);
  const char *isa;
  int threads;
  braze_get_isa(&isa);
  braze_get_threads(&threads);
  printf("Text:    %zu characters, a vocabulary of %d\n", trainer->corpus->length, trainer->corpus->vocabulary);
  printf("Model:   %zu parameters; %d blocks, %d heads, width %d, context %d\n", parameters, BLOCKS, HEADS, WIDTH,
         CONTEXT);
  printf("Machine: %s, %d thread%s\n", isa, threads, threads == 1 ? "" : "s");
}

/* Rises over the first twentieth of the run, and falls to zero at its end. */
static float learning_rate(double fraction) { return (float)(0.012 * fmin(0.1 + 18 * fraction, 1 - fraction)); }

/* Runs for a set time and not a set number of steps, so that a slow machine finishes as soon as a fast one. */
static void train(Trainer *trainer, double seconds) {
  printf("\nTraining for %g s with one compiled step: loss, gradient and Adam\n", seconds);
  Progress progress = progress_start(TOKENS_PER_STEP);
  double start = now(), fraction = 0;
  while (fraction < 1) {
    float loss = trainer_step(trainer, trainer->compiled_step, learning_rate(fraction));
    fraction = fmin((now() - start) / seconds, 1);
    progress_step(&progress, fraction, loss);
  }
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
  double seconds = read_seconds(argc, argv);
  Corpus corpus = corpus_read(argv + optind, argc - optind);
  if (corpus.length <= CONTEXT)
    die("the text is too short: training needs %d characters, and it has %zu", CONTEXT + 1, corpus.length);

  mlx_random_seed(0);
  Trainer trainer = trainer_new(&corpus);
  introduce(&trainer);
  train(&trainer, seconds);
  write_sample(&trainer);
  compare_steps(&trainer);

  trainer_free(&trainer);
  corpus_free(&corpus);
  return 0;
}
