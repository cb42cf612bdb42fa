/* Training. The loss, its gradient and Adam's update are one function, so they compile as one. */
#ifndef TRANSFORMER_TRAIN_H
#define TRANSFORMER_TRAIN_H

#include "corpus.h"
#include "model.h"
#include "team.h"

/* The state is the weights, then Adam's running means of each one's gradient and of its square. */
enum { MEANS = WEIGHTS, SQUARES = 2 * WEIGHTS, STATE = 3 * WEIGHTS };

typedef struct {
  const Corpus *corpus;
  Team team;
  int batch; /* The passages that each process takes in a step. */
  mlx_array state[STATE];
  mlx_closure plain_step, compiled_step;
  int steps_taken;
} Trainer;

/* The corpus must be longer than CONTEXT, and must outlive the trainer. */
Trainer trainer_new(const Corpus *corpus, Team team, int batch);
void trainer_free(Trainer *trainer);

/* Learns from one random batch with either of the trainer's steps, and returns the loss before the update.
 * Every process of the team must take the same steps. */
float trainer_step(Trainer *trainer, mlx_closure step, float learning_rate);

#endif
