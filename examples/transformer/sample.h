/* Writing text with a trained model. */
#ifndef TRANSFORMER_SAMPLE_H
#define TRANSFORMER_SAMPLE_H

#include "corpus.h"
#include "model.h"

/* Prints `length` characters as they are drawn. The context grows by one token a call up to CONTEXT, then slides. */
void sample(const mlx_array weights[WEIGHTS], const Corpus *corpus, int length);

#endif
