#include "sample.h"

#include <string.h>

#include "system.h"

enum { TOKENS = WEIGHTS, INPUTS };

static const float temperature = 0.7f;

static int last_logits_function(mlx_vector_array *result, mlx_vector_array arguments) {
  Scope s = scope_open();
  mlx_array in[INPUTS];
  unpack(&s, arguments, in);
  mlx_array last = take(&s, model_logits(&s, in, in[TOKENS]), keep(&s, mlx_array_new_int(-1)), 1);
  int status = mlx_vector_array_set_value(result, scale(&s, last, 1 / temperature));
  scope_close(&s);
  return status;
}

static int32_t draw_token(mlx_closure last_logits, const mlx_array *weights, const int32_t *context, int length) {
  Scope s = scope_open();
  mlx_array in[INPUTS], logits, drawn = mlx_array_new();
  memcpy(in, weights, WEIGHTS * sizeof(mlx_array));
  in[TOKENS] = keep(&s, mlx_array_new_data(context, INTS(1, length), MLX_INT32));

  mlx_vector_array arrays = mlx_vector_array_new_data(in, INPUTS);
  mlx_closure_apply(&arrays, last_logits, arrays);
  unpack(&s, arrays, &logits);
  mlx_vector_array_free(arrays);

  uint32_t token;
  mlx_random_categorical(&drawn, logits, -1, mlx_array_empty, s.stream);
  mlx_array_item_uint32(&token, keep(&s, drawn));
  scope_close(&s);
  return (int32_t)token;
}

void sample(const mlx_array weights[WEIGHTS], const Corpus *corpus, int length) {
  mlx_closure plain = mlx_closure_new_func(last_logits_function), compiled = mlx_closure_new();
  mlx_compile(&compiled, plain, false);
  int32_t *tokens = resize(NULL, length, sizeof(int32_t));
  for (int i = 0; i < length; i++) {
    int seen = i < CONTEXT ? i : CONTEXT;
    tokens[i] = seen ? draw_token(compiled, weights, tokens + i - seen, seen) : corpus->tokens[0];
    printf("%lc", (wint_t)corpus->characters[tokens[i]]);
    fflush(stdout);
  }
  free(tokens);
  mlx_closure_free(compiled);
  mlx_closure_free(plain);
}
