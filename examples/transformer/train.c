#include "train.h"

#include <math.h>
#include <string.h>

#include "system.h"

/* A step takes the state and three more arrays. It returns the new state and the loss. */
enum { TOKENS = STATE, TARGETS, RATE, INPUTS };
enum { LOSS = STATE, OUTPUTS };

static const float mean_decay = 0.9f, square_decay = 0.99f;

static int loss_function(mlx_vector_array *result, mlx_vector_array arguments) {
  Scope s = scope_open();
  mlx_array in[INPUTS];
  unpack(&s, arguments, in);
  int status = mlx_vector_array_set_value(result, model_loss(&s, in, in[TOKENS], in[TARGETS]));
  scope_close(&s);
  return status;
}

static void loss_and_gradients(Scope *s, mlx_vector_array arguments, mlx_array *loss, mlx_array gradients[WEIGHTS]) {
  int weight_places[WEIGHTS];
  for (int i = 0; i < WEIGHTS; i++) weight_places[i] = i;
  mlx_closure function = mlx_closure_new_func(loss_function);
  mlx_closure_value_and_grad differentiated = mlx_closure_value_and_grad_new();
  mlx_value_and_grad(&differentiated, function, weight_places, WEIGHTS);

  mlx_vector_array values = mlx_vector_array_new(), slopes = mlx_vector_array_new();
  mlx_closure_value_and_grad_apply(&values, &slopes, differentiated, arguments);
  unpack(s, values, loss);
  unpack(s, slopes, gradients);

  mlx_vector_array_free(slopes);
  mlx_vector_array_free(values);
  mlx_closure_value_and_grad_free(differentiated);
  mlx_closure_free(function);
}

static mlx_array running_mean(Scope *s, mlx_array mean, mlx_array latest, float decay) {
  return add(s, scale(s, mean, decay), scale(s, latest, 1 - decay));
}

static int step_function(mlx_vector_array *result, mlx_vector_array arguments) {
  Scope s = scope_open();
  mlx_array in[INPUTS], out[OUTPUTS], gradients[WEIGHTS];
  unpack(&s, arguments, in);
  loss_and_gradients(&s, arguments, &out[LOSS], gradients);
  out[LOSS] = team_mean(&s, out[LOSS]);
  for (int i = 0; i < WEIGHTS; i++) {
    gradients[i] = team_mean(&s, gradients[i]);
    out[MEANS + i] = running_mean(&s, in[MEANS + i], gradients[i], mean_decay);
    out[SQUARES + i] = running_mean(&s, in[SQUARES + i], unary(&s, mlx_square, gradients[i]), square_decay);
    mlx_array direction = divide(&s, out[MEANS + i], shift(&s, unary(&s, mlx_sqrt, out[SQUARES + i]), 1e-8f));
    out[i] = subtract(&s, in[i], multiply(&s, in[RATE], direction));
  }
  int status = mlx_vector_array_set_data(result, out, OUTPUTS);
  scope_close(&s);
  return status;
}

static void set_state(Trainer *trainer, const mlx_array *state) {
  for (int i = 0; i < STATE; i++) mlx_array_set(&trainer->state[i], state[i]);
}

Trainer trainer_new(const Corpus *corpus, Team team, int batch) {
  Trainer trainer = {.corpus = corpus, .team = team, .batch = batch, .plain_step = mlx_closure_new_func(step_function)};
  mlx_compile(&trainer.compiled_step, trainer.plain_step, false);

  Scope s = scope_open();
  mlx_array state[STATE];
  model_init(&s, state, corpus->vocabulary);
  for (int i = MEANS; i < STATE; i++) state[i] = unary(&s, mlx_zeros_like, state[i % WEIGHTS]);
  set_state(&trainer, state);
  scope_close(&s);
  return trainer;
}

void trainer_free(Trainer *trainer) {
  for (int i = 0; i < STATE; i++) mlx_array_free(trainer->state[i]);
  mlx_closure_free(trainer->compiled_step);
  mlx_closure_free(trainer->plain_step);
}

/* Random passages, and the same passages one token later. Every process draws the team's batch, and keeps its share. */
static void draw_batch(Scope *s, const Trainer *trainer, mlx_array *tokens, mlx_array *targets) {
  const Corpus *corpus = trainer->corpus;
  int batch = trainer->batch;
  int32_t(*passages)[CONTEXT] = resize(NULL, 2 * (size_t)batch, sizeof *passages),
  (*following)[CONTEXT] = passages + batch;
  for (int rank = 0; rank < trainer->team.size; rank++)
    for (int row = 0; row < batch; row++) {
      const int32_t *start = corpus->tokens + (size_t)random() % (corpus->length - CONTEXT);
      if (rank != trainer->team.rank) continue;
      memcpy(passages[row], start, sizeof passages[row]);
      memcpy(following[row], start + 1, sizeof following[row]);
    }
  *tokens = keep(s, mlx_array_new_data(passages, INTS(batch, CONTEXT), MLX_INT32));
  *targets = keep(s, mlx_array_new_data(following, INTS(batch, CONTEXT), MLX_INT32));
  free(passages);
}

/* Adam's means start at zero, which makes them too small at first. */
static float bias_correction(int step) {
  return sqrtf(1 - powf(square_decay, (float)step)) / (1 - powf(mean_decay, (float)step));
}

float trainer_step(Trainer *trainer, mlx_closure step, float learning_rate) {
  Scope s = scope_open();
  mlx_array in[INPUTS], out[OUTPUTS];
  memcpy(in, trainer->state, sizeof trainer->state);
  draw_batch(&s, trainer, &in[TOKENS], &in[TARGETS]);
  /* The rate is an input because it changes: a number that the step captured would be frozen in its trace. */
  in[RATE] = scalar(&s, learning_rate * bias_correction(++trainer->steps_taken));

  mlx_vector_array arrays = mlx_vector_array_new_data(in, INPUTS);
  mlx_closure_apply(&arrays, step, arrays);
  unpack(&s, arrays, out);
  /* Letting go of the old state before the work starts allows braze to update it in place. */
  set_state(trainer, out);
  mlx_eval(arrays);

  float loss;
  mlx_array_item_float32(&loss, out[LOSS]);
  mlx_vector_array_free(arrays);
  scope_close(&s);
  return loss;
}
