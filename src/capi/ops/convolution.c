/* Convolutions. */
#include "prims/convolution.h"

#include "capi/call.h"

static int conv(const char *name, mlx_array *res, mlx_array input, mlx_array weight, Ints stride, Ints padding,
                Ints dilation, int groups, mlx_stream stream) {
  Scope s = bz_enter(name, stream);
  ConvOptions options = {stride, padding, padding, dilation, .groups = groups};
  return bz_leave(&s, res, bz_conv(&s, bz_arg(&s, input), bz_arg(&s, weight), options));
}

int mlx_conv1d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride, int padding, int dilation,
               int groups, const mlx_stream stream) {
  return conv("conv1d", res, input, weight, INTS(stride), INTS(padding), INTS(dilation), groups, stream);
}

int mlx_conv2d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride_0, int stride_1, int padding_0,
               int padding_1, int dilation_0, int dilation_1, int groups, const mlx_stream stream) {
  return conv("conv2d", res, input, weight, INTS(stride_0, stride_1), INTS(padding_0, padding_1),
              INTS(dilation_0, dilation_1), groups, stream);
}

int mlx_conv3d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride_0, int stride_1, int stride_2,
               int padding_0, int padding_1, int padding_2, int dilation_0, int dilation_1, int dilation_2, int groups,
               const mlx_stream stream) {
  return conv("conv3d", res, input, weight, INTS(stride_0, stride_1, stride_2), INTS(padding_0, padding_1, padding_2),
              INTS(dilation_0, dilation_1, dilation_2), groups, stream);
}

static int conv_transpose(const char *name, mlx_array *res, mlx_array input, mlx_array weight, Ints stride,
                          Ints padding, Ints dilation, Ints output_padding, int groups, mlx_stream stream) {
  Scope s = bz_enter(name, stream);
  Node *x = bz_arg(&s, input), *w = bz_arg(&s, weight);
  return bz_leave(&s, res, bz_conv_transpose(&s, x, w, stride, padding, dilation, output_padding, groups));
}

int mlx_conv_transpose1d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride, int padding,
                         int dilation, int output_padding, int groups, const mlx_stream stream) {
  return conv_transpose("conv_transpose1d", res, input, weight, INTS(stride), INTS(padding), INTS(dilation),
                        INTS(output_padding), groups, stream);
}

int mlx_conv_transpose2d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride_0, int stride_1,
                         int padding_0, int padding_1, int dilation_0, int dilation_1, int output_padding_0,
                         int output_padding_1, int groups, const mlx_stream stream) {
  return conv_transpose("conv_transpose2d", res, input, weight, INTS(stride_0, stride_1), INTS(padding_0, padding_1),
                        INTS(dilation_0, dilation_1), INTS(output_padding_0, output_padding_1), groups, stream);
}

int mlx_conv_transpose3d(mlx_array *res, const mlx_array input, const mlx_array weight, int stride_0, int stride_1,
                         int stride_2, int padding_0, int padding_1, int padding_2, int dilation_0, int dilation_1,
                         int dilation_2, int output_padding_0, int output_padding_1, int output_padding_2, int groups,
                         const mlx_stream stream) {
  return conv_transpose("conv_transpose3d", res, input, weight, INTS(stride_0, stride_1, stride_2),
                        INTS(padding_0, padding_1, padding_2), INTS(dilation_0, dilation_1, dilation_2),
                        INTS(output_padding_0, output_padding_1, output_padding_2), groups, stream);
}

int mlx_conv_general(mlx_array *res, const mlx_array input, const mlx_array weight, const int *stride,
                     size_t stride_num, const int *padding_lo, size_t padding_lo_num, const int *padding_hi,
                     size_t padding_hi_num, const int *kernel_dilation, size_t kernel_dilation_num,
                     const int *input_dilation, size_t input_dilation_num, int groups, bool flip,
                     const mlx_stream stream) {
  Scope s = bz_enter("conv_general", stream);
  ConvOptions options = {bz_arg_ints(&s, stride, stride_num),
                         bz_arg_ints(&s, padding_lo, padding_lo_num),
                         bz_arg_ints(&s, padding_hi, padding_hi_num),
                         bz_arg_ints(&s, kernel_dilation, kernel_dilation_num),
                         bz_arg_ints(&s, input_dilation, input_dilation_num),
                         groups,
                         flip};
  return bz_leave(&s, res, bz_conv(&s, bz_arg(&s, input), bz_arg(&s, weight), options));
}
