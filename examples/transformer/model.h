/* A decoder-only transformer, as plain functions of a list of weights. */
#ifndef TRANSFORMER_MODEL_H
#define TRANSFORMER_MODEL_H

#include "scope.h"

enum { CONTEXT = 64, WIDTH = 64, HIDDEN = 4 * WIDTH, HEADS = 4, BLOCKS = 2 };

/* Transforms take flat lists, so a weight is known by its place: the model's own come first, then each block's. */
enum { TOKEN_TABLE, POSITION_TABLE, FINAL_GAIN, FINAL_BIAS, READOUT, FIRST_BLOCK };
enum { ATTEND_GAIN, ATTEND_BIAS, QUERY, KEY, VALUE, MERGE, FEED_GAIN, FEED_BIAS, EXPAND, CONTRACT, BLOCK_WEIGHTS };
enum { WEIGHTS = FIRST_BLOCK + BLOCKS * BLOCK_WEIGHTS };

void model_init(Scope *s, mlx_array weights[WEIGHTS], int vocabulary);

/* From tokens (batch, length) to scores for the token after each: (batch, length, vocabulary). */
mlx_array model_logits(Scope *s, const mlx_array weights[WEIGHTS], mlx_array tokens);

/* The mean cross-entropy, in nats, of `targets`, which has the shape of `tokens`. */
mlx_array model_loss(Scope *s, const mlx_array weights[WEIGHTS], mlx_array tokens, mlx_array targets);

#endif
