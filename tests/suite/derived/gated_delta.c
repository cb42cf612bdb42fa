/* The gated delta recurrence against its definition. */
#include "braze/layers.h"
#include "support/catalogue.h"

#include <stdlib.h>

enum { BATCH = 2, KEY_HEADS = 2, HEADS = 4, WIDTH = 3, KEY_WIDTH = 5 };

typedef struct {
  Host q, k, v, gates, beta, state, mask;
} Sample;

static Sample sample(mlx_dtype dtype, int steps, bool gates_each_feature) {
  Shape keys = SHAPE(BATCH, steps, KEY_HEADS, KEY_WIDTH), heads = SHAPE(BATCH, steps, HEADS);
  return (Sample){host_random(dtype, keys, -0.5, 0.5),
                  host_random(dtype, keys, -0.5, 0.5),
                  host_random(dtype, SHAPE(BATCH, steps, HEADS, WIDTH), -1, 1),
                  host_random(MLX_FLOAT32, gates_each_feature ? SHAPE(BATCH, steps, HEADS, KEY_WIDTH) : heads, 0.5, 1),
                  host_random(dtype, heads, 0, 1),
                  host_random(MLX_FLOAT32, SHAPE(BATCH, HEADS, WIDTH, KEY_WIDTH), -1, 1),
                  host_random(MLX_BOOL, SHAPE(BATCH, steps), 0, 2)};
}

static Arrays update(Sample x, bool has_state, bool has_mask) {
  return OPS(braze_gated_delta_update, array_of(x.q), array_of(x.k), array_of(x.v), array_of(x.gates), array_of(x.beta),
             has_state ? array_of(x.state) : NO_ARRAY, has_mask ? array_of(x.mask) : NO_ARRAY);
}

/* Gives the outputs, and leaves the last state in `x`. */
static Host by_definition(Sample x, bool has_mask) {
  Host out = host_zeros(x.q.dtype, x.v.shape);
  for (size_t i = 0; i < out.size; i++) {
    size_t head = i / WIDTH, token = head / HEADS, batch = token / x.v.shape.dim[1];
    size_t key = head / (HEADS / KEY_HEADS) * KEY_WIDTH;
    if (has_mask && x.mask.at[token] == 0) continue;
    Number *row = x.state.at + (batch * HEADS * WIDTH + i % (HEADS * WIDTH)) * KEY_WIDTH, recalled = 0;
    for (int j = 0; j < KEY_WIDTH; j++) {
      row[j] *= x.gates.at[x.gates.shape.rank == 4 ? head * KEY_WIDTH + j : head];
      recalled += row[j] * x.k.at[key + j];
    }
    for (int j = 0; j < KEY_WIDTH; j++) {
      row[j] += x.beta.at[head] * (x.v.at[i] - recalled) * x.k.at[key + j];
      out.at[i] += row[j] * x.q.at[key + j];
    }
  }
  return out;
}

TEST(outputs_and_state_follow_the_recurrence) {
  static const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_FLOAT16, MLX_BFLOAT16};
  static const int lengths[] = {0, 1, 2, 19};
  FOR_EACH(dtype, kinds)
    FOR_EACH(steps, lengths)
      for (int options = 0; options < 8; options++) {
        describe("%s, %d steps, options %d", dtypes[*dtype].name, *steps, options);
        bool has_state = options & 1, has_mask = options & 2;
        Sample x = sample(*dtype, *steps, options & 4);
        Arrays got = update(x, has_state, has_mask);
        if (!has_state) x.state = host_zeros(MLX_FLOAT32, x.state.shape);
        EXPECT_HOST(got.at[0], by_definition(x, has_mask), 1e-6 + epsilon_of(*dtype));
        EXPECT_HOST(got.at[1], x.state, 1e-6);
      }
}

static size_t graph_size(int steps) {
  mlx_vector_array outputs = vector_of(update(sample(MLX_FLOAT32, steps, false), true, true));
  char *text = NULL;
  size_t size = 0, lines = 0;
  FILE *file = open_memstream(&text, &size);
  mlx_node_namer namer = mlx_node_namer_new();
  OK(mlx_print_graph(file, namer, outputs));
  mlx_node_namer_free(namer);
  fclose(file);
  for (size_t i = 0; i < size; i++) lines += text[i] == '\n';
  free(text);
  return lines;
}

TEST(the_graph_does_not_grow_with_the_tokens) { CHECK_EQUAL(graph_size(300), graph_size(30)); }

TEST(bad_shapes_are_named) {
  Sample x = sample(MLX_FLOAT32, 3, false);
  mlx_array q = array_of(x.q), v = array_of(x.v), beta = array_of(x.beta), odd = F32("[1, 2]");
  mlx_vector_array out = {0};
  FAILS("queries|(2)", braze_gated_delta_update(&out, odd, q, v, beta, beta, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("do not suit", braze_gated_delta_update(&out, v, v, q, beta, beta, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("keys|(2,3,2,5)", braze_gated_delta_update(&out, q, v, v, beta, beta, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("gates|(2,3,4,5)", braze_gated_delta_update(&out, q, q, v, v, beta, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("beta|(2,3,4)", braze_gated_delta_update(&out, q, q, v, beta, odd, NO_ARRAY, NO_ARRAY, test_stream));
  FAILS("state|(2,4,3,5)", braze_gated_delta_update(&out, q, q, v, beta, beta, odd, NO_ARRAY, test_stream));
  FAILS("mask|(2,3)", braze_gated_delta_update(&out, q, q, v, beta, beta, NO_ARRAY, odd, test_stream));
}

/* ---- For the transforms ---- */

static mlx_array both_results(const mlx_array *x) {
  Arrays got = OPS(braze_gated_delta_update, needing(x[5], needing(x[6], x[0])), x[1], x[2], x[3], x[4], x[5], x[6]);
  return ADD(got.at[0], SUM(got.at[1]));
}

#define INPUTS(steps)                                                                                 \
  ANY(2, steps, 1, 2), WITHIN(-1, 1, 2, steps, 1, 2), ANY(2, steps, 2, 3), WITHIN(0, 1, 2, steps, 2), \
      WITHIN(0, 1, 2, steps, 2), ANY(2, 2, 3, 2), MASK(2, steps)

USE(gated_delta_unrolled, both_results(x), INPUTS(2))
USE(gated_delta_scanned, both_results(x), INPUTS(17))
