/* Convolutions over one to three spatial axes, with channels last. Their derivatives pin all but the batch axis. */
#pragma once

#include "graph/build.h"
#include "graph/convolution.h"

/* Each list has an entry per spatial axis, or one for them all, or none for the default. */
typedef struct {
  Ints stride, low, high, kernel_dilation, input_dilation;
  int groups;
  bool flip;
} ConvOptions;

Node *bz_conv(Scope *s, Node *x, Node *weights, ConvOptions options);
/* Undoes the change of shape that bz_conv makes with the same stride and padding. Pins the weights' spatial axes. */
Node *bz_conv_transpose(Scope *s, Node *x, Node *weights, Ints stride, Ints padding, Ints dilation, Ints output_padding,
                        int groups);

/* The primitive. The operands have the same rank, from 3 to 5, and dtype: float32, float64, or bfloat16, whose
 * result is float32. */
Node *bz_convolve(Scope *s, Node *x, Node *other, Convolution c);

/* How far `count` items reach when they are `dilation` apart. */
static inline int64_t bz_dilated(int count, int dilation) { return ((int64_t)count - 1) * dilation + 1; }
/* Fails the scope unless the padding fits an int. */
int bz_checked_padding(Scope *s, int64_t padding);
