/* The attribute of ROUTINE_CONVOLVE. Inputs are (batch, positions..., channels), weights are (features, taps...,
 * channels of a group), and outputs are (batch, positions..., features). All are float32, or all float64, or the
 * operands are bfloat16 and the result is float32. */
#pragma once

enum { MAX_SPATIAL_RANK = 3 };

/* Output p meets tap k at input i where i * input_dilation = p * stride + k * kernel_dilation - low. */
typedef struct {
  int stride, low, high, kernel_dilation, input_dilation;
} ConvWindow;

typedef struct {
  ConvWindow axis[MAX_SPATIAL_RANK];
  int groups, flip;
  /* If set, the op instead computes the weights' cotangent, whose spatial extents are `taps`, from the input and the
   * output's cotangent. */
  int finds_weights, taps[MAX_SPATIAL_RANK];
} Convolution;
