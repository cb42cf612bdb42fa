#include "model.h"

#include <math.h>

#include "layers.h"

enum { HEAD_WIDTH = WIDTH / HEADS };

static mlx_array random_matrix(Scope *s, int rows, int columns, float deviation) {
  mlx_array matrix = mlx_array_new();
  mlx_random_normal(&matrix, INTS(rows, columns), MLX_FLOAT32, 0, deviation, mlx_array_empty, s->stream);
  return keep(s, matrix);
}

static mlx_array projection(Scope *s, int from, int to) {
  return random_matrix(s, from, to, 0.5f / sqrtf((float)from));
}

static mlx_array constant_row(Scope *s, float value) {
  mlx_array row = mlx_array_new();
  mlx_full(&row, INTS(WIDTH), scalar(s, value), MLX_FLOAT32, s->stream);
  return keep(s, row);
}

static void block_init(Scope *s, mlx_array *block) {
  block[ATTEND_GAIN] = constant_row(s, 1);
  block[ATTEND_BIAS] = constant_row(s, 0);
  for (int i = QUERY; i <= MERGE; i++) block[i] = projection(s, WIDTH, WIDTH);
  block[FEED_GAIN] = constant_row(s, 1);
  block[FEED_BIAS] = constant_row(s, 0);
  block[EXPAND] = projection(s, WIDTH, HIDDEN);
  block[CONTRACT] = projection(s, HIDDEN, WIDTH);
}

void model_init(Scope *s, mlx_array weights[WEIGHTS], int vocabulary) {
  weights[TOKEN_TABLE] = random_matrix(s, vocabulary, WIDTH, 0.1f);
  weights[POSITION_TABLE] = random_matrix(s, CONTEXT, WIDTH, 0.1f);
  weights[FINAL_GAIN] = constant_row(s, 1);
  weights[FINAL_BIAS] = constant_row(s, 0);
  weights[READOUT] = projection(s, WIDTH, vocabulary);
  for (int at = FIRST_BLOCK; at < WEIGHTS; at += BLOCK_WEIGHTS) block_init(s, weights + at);
}

static mlx_array positions(Scope *s, int length) {
  mlx_array range = mlx_array_new();
  mlx_arange(&range, 0, length, 1, MLX_INT32, s->stream);
  return keep(s, range);
}

/* Added to the attention scores, this hides every later position. */
static mlx_array causal_mask(Scope *s, int length) {
  mlx_array mask = mlx_array_new();
  mlx_full(&mask, INTS(length, length), scalar(s, -INFINITY), MLX_FLOAT32, s->stream);
  mlx_triu(&mask, mask, 1, s->stream);
  return keep(s, mask);
}

/* From (batch, length, WIDTH) to (batch, HEADS, length, HEAD_WIDTH). */
static mlx_array split_heads(Scope *s, mlx_array x) {
  return swap_axes(s, reshape(s, x, INTS(mlx_array_dim(x, 0), -1, HEADS, HEAD_WIDTH)), 1, 2);
}

static mlx_array join_heads(Scope *s, mlx_array x) {
  return reshape(s, swap_axes(s, x, 1, 2), INTS(mlx_array_dim(x, 0), -1, WIDTH));
}

static mlx_array attend(Scope *s, const mlx_array *block, mlx_array x, mlx_array mask) {
  x = layer_norm(s, x, block[ATTEND_GAIN], block[ATTEND_BIAS]);
  mlx_array queries = split_heads(s, matmul(s, x, block[QUERY]));
  mlx_array keys = split_heads(s, matmul(s, x, block[KEY]));
  mlx_array values = split_heads(s, matmul(s, x, block[VALUE]));
  mlx_array scores = scale(s, matmul(s, queries, swap_axes(s, keys, 2, 3)), 1 / sqrtf(HEAD_WIDTH));
  mlx_array mixed = matmul(s, softmax(s, add(s, scores, mask)), values);
  return matmul(s, join_heads(s, mixed), block[MERGE]);
}

static mlx_array feed_forward(Scope *s, const mlx_array *block, mlx_array x) {
  x = layer_norm(s, x, block[FEED_GAIN], block[FEED_BIAS]);
  return matmul(s, gelu(s, matmul(s, x, block[EXPAND])), block[CONTRACT]);
}

mlx_array model_logits(Scope *s, const mlx_array weights[WEIGHTS], mlx_array tokens) {
  int length = mlx_array_dim(tokens, 1);
  mlx_array mask = causal_mask(s, length);
  mlx_array x = take(s, weights[TOKEN_TABLE], tokens, 0);
  x = add(s, x, take(s, weights[POSITION_TABLE], positions(s, length), 0));
  for (int at = FIRST_BLOCK; at < WEIGHTS; at += BLOCK_WEIGHTS) {
    x = add(s, x, attend(s, weights + at, x, mask));
    x = add(s, x, feed_forward(s, weights + at, x));
  }
  return matmul(s, layer_norm(s, x, weights[FINAL_GAIN], weights[FINAL_BIAS]), weights[READOUT]);
}

mlx_array model_loss(Scope *s, const mlx_array weights[WEIGHTS], mlx_array tokens, mlx_array targets) {
  mlx_array logits = model_logits(s, weights, tokens);
  mlx_array chosen = mlx_array_new(), loss = mlx_array_new();
  mlx_take_along_axis(&chosen, logits, reshape(s, targets, INTS(mlx_array_dim(targets, 0), -1, 1)), -1, s->stream);
  mlx_array surprise = subtract(s, per_row(s, mlx_logsumexp_axis, logits), keep(s, chosen));
  mlx_mean(&loss, surprise, false, s->stream);
  return keep(s, loss);
}
