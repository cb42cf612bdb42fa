/* Convolutions as MLX takes them: with lists of settings, of any float dtype, transposed, and of plain vectors. */
#include "prims/convolution.h"

#include "ops/ops.h"

#include <string.h>

/* Gives 0 on failure. */
static int spatial_rank(Scope *s, Node *x, Node *w) {
  if (x->rank < 3 || x->rank > MAX_SPATIAL_RANK + 2)
    bz_fail(s, "needs an input with a batch axis, 1 to 3 spatial axes and channels, got shape %s", bz_shape_text(s, x));
  if (w->rank != x->rank)
    bz_fail(s, "the weights %s must have as many axes as the input %s", bz_shape_text(s, w), bz_shape_text(s, x));
  if (!bz_is_float(x->dtype)) bz_fail(s, "needs a real floating-point input, got %s", bz_dtype_name(x->dtype));
  return bz_failed(s) ? 0 : x->rank - 2;
}

static int setting(Scope *s, const char *name, Ints list, int axis, int rank, int otherwise) {
  if (list.n <= 1) return list.n ? list.v[0] : otherwise;
  if (list.n == rank) return list.v[axis];
  bz_fail(s, "the %s %s does not suit %d spatial axes", name, bz_ints_text(s, list), rank);
  return otherwise;
}

static Node *convolve_promoted(Scope *s, Node *x, Node *w, Convolution c) {
  Dtype dtype = bz_promote(x->dtype, w->dtype), operands = dtype == BZ_BF16 ? dtype : bz_wide(dtype);
  if (dtype == BZ_C64 && !bz_failed(s))
    return bz_complex(s, convolve_promoted(s, x, bz_real(s, w), c), convolve_promoted(s, x, bz_imag(s, w), c));
  Node *out = bz_convolve(s, bz_astype(s, x, operands), bz_astype(s, bz_astype(s, w, dtype), operands), c);
  return bz_astype(s, out, dtype);
}

static Convolution convolution_from(Scope *s, ConvOptions o, int rank) {
  Convolution c = {.groups = o.groups, .flip = o.flip};
  for (int i = 0; i < rank; i++) {
    ConvWindow *a = &c.axis[i];
    a->stride = setting(s, "stride", o.stride, i, rank, 1);
    a->low = setting(s, "padding", o.low, i, rank, 0);
    a->high = setting(s, "padding", o.high, i, rank, 0);
    a->kernel_dilation = setting(s, "kernel dilation", o.kernel_dilation, i, rank, 1);
    a->input_dilation = setting(s, "input dilation", o.input_dilation, i, rank, 1);
  }
  return c;
}

Node *bz_conv(Scope *s, Node *x, Node *weights, ConvOptions options) {
  return convolve_promoted(s, x, weights, convolution_from(s, options, spatial_rank(s, x, weights)));
}

Node *bz_conv_transpose(Scope *s, Node *x, Node *weights, Ints stride, Ints padding, Ints dilation, Ints output_padding,
                        int groups) {
  int rank = spatial_rank(s, x, weights);
  ConvOptions options = {NO_INTS, padding, output_padding, dilation, stride, groups, .flip = true};
  Convolution c = convolution_from(s, options, rank);
  for (int i = 0; i < rank; i++) {
    ConvWindow *a = &c.axis[i];
    if (a->input_dilation < 1) return bz_fail(s, "the stride must be positive, got %d", a->input_dilation);
    /* Full padding lets every tap meet every input, and the padding asked for is taken off that. */
    int64_t low = bz_dilated(bz_dim(s, weights, i + 1), a->kernel_dilation) - 1 - a->low;
    a->low = bz_checked_padding(s, low);
    a->high = bz_checked_padding(s, low + a->high);
  }
  return convolve_promoted(s, x, weights, c);
}

Node *bz_convolve_vectors(Scope *s, Node *a, Node *b, const char *mode) {
  if (a->rank != 1 || b->rank != 1 || !bz_size(s, a) || !bz_size(s, b))
    return bz_fail(s, "needs two vectors that are not empty, got shapes %s and %s", bz_shape_text(s, a),
                   bz_shape_text(s, b));
  bool swaps = bz_size(s, a) < bz_size(s, b);
  Node *signal = swaps ? b : a, *kernel = swaps ? a : b;
  int taps = bz_dim(s, kernel, 0), low = 0, high = 0;
  if (strcmp(mode, "full") == 0) {
    low = high = taps - 1;
  } else if (strcmp(mode, "same") == 0) {
    low = taps / 2;
    high = (taps - 1) / 2;
  } else if (strcmp(mode, "valid") != 0) {
    return bz_fail(s, "the mode must be \"full\", \"same\" or \"valid\", got \"%s\"", mode);
  }
  ConvOptions options = {.low = INTS(low), .high = INTS(high), .groups = 1, .flip = true};
  return bz_ravel(s, bz_conv(s, bz_expand_dims(s, signal, INTS(0, 2)), bz_expand_dims(s, kernel, INTS(0, 2)), options));
}
