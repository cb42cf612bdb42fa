#include "survive.h"

#include "caches.h"

#include <limits.h>

typedef struct {
  const char *name;
  mlx_closure f;
  Arrays inputs, want;
  Refusal refusal;
  long number; /* Of the request to refuse, and afterwards of the one that was, or -1. */
} Trial;

static void expect_results(const Trial *trial, Arrays got) {
  CHECK_EQUAL(got.count, trial->want.count);
  for (int i = 0; i < got.count && i < trial->want.count; i++) EXPECT_SAME(got.at[i], trial->want.at[i]);
}

/* The global key is seeded first, so that draws repeat. */
static Arrays build(const Trial *trial) {
  OK(mlx_random_seed(1));
  return apply(trial->f, trial->inputs);
}

static Arrays finished(Arrays results) {
  OK(mlx_eval(vector_of(results)));
  OK(mlx_synchronize(test_stream));
  return results;
}

static void expect_blame_on_memory(void) {
  const char *first = error_messages();
  if (!memmem(first, strcspn(first, "\n"), "] out of memory", 15)) report(HERE, "the errors are: %s", first);
}

/* An array that outlived the failure keeps the error, or can be evaluated after all. */
static void expect_right_or_failed(mlx_array got, mlx_array want) {
  expect_errors();
  int status = mlx_array_eval(got);
  stop_expecting_errors();
  if (status == 0)
    EXPECT_SAME(got, want);
  else
    expect_blame_on_memory();
}

static void *fail_and_try_again(void *context) {
  Trial *trial = context;
  size_t mark = pool_mark();
  expect_errors();
  start_refusing(trial->refusal, trial->number);
  Arrays got = build(trial);
  bool is_built = !*error_messages();
  finished(got);
  trial->number = stop_refusing();
  describe("%s, request %ld, refusal %d", trial->name, trial->number, trial->refusal);
  if (stop_expecting_errors() == 0) {
    expect_results(trial, got);
  } else {
    expect_blame_on_memory();
    for (int i = 0; is_built && i < got.count; i++) expect_right_or_failed(got.at[i], trial->want.at[i]);
  }
  expect_results(trial, finished(build(trial)));
  pool_release(mark);
  return NULL;
}

static void survive_each(const char *name, mlx_closure f, Arrays inputs, Refusal refusal, long known_leak) {
  describe("%s", name);
  Trial trial = {name, f, inputs, .refusal = refusal};
  trial.want = finished(build(&trial));
  CHECK(trial.want.count > 0);
  for (int i = 0; i < trial.want.count; i++) data_of(trial.want.at[i]); /* This may make a dense copy. */
  trial.number = LONG_MAX; /* What is made once and kept, such as room in the pool, is no leak. */
  run_and_forget(fail_and_try_again, &trial);
  bool has_refused = false;
  do {
    long before = bytes_in_use();
    trial.number++;
    run_and_forget(fail_and_try_again, &trial);
    describe("%s, request %ld, refusal %d", name, trial.number, refusal);
    CHECK_RANGE(bytes_in_use() - before, 0, known_leak);
    has_refused |= trial.number >= 0;
  } while (trial.number >= 0);
  CHECK(has_refused || refusal == REFUSE_A_NEW_CALLER);
}

void survive_refusals(const char *name, mlx_closure f, Arrays inputs, Refusal refusal) {
  survive_each(name, f, inputs, refusal, 0);
}

void survive_leaking(const char *name, mlx_closure f, Arrays inputs, long known_leak) {
  survive_each(name, f, inputs, REFUSE_ONE, known_leak);
  survive_each(name, f, inputs, REFUSE_THE_REST, known_leak);
}

void survive(const char *name, mlx_closure f, Arrays inputs) { survive_leaking(name, f, inputs, 0); }

mlx_array array_of_text(const char *text) {
  return text ? OWN(mlx_array_new_data(text, (int[]){(int)strlen(text)}, 1, MLX_UINT8)) : NO_ARRAY;
}
