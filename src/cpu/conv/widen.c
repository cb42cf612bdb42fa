/* Features lie along the lanes of a vector, so few features leave most lanes idle. Here the last axis lends them more.
 * Neither way multiplies anything that the convolution itself would not, so a NaN spreads no further.
 *
 * By taps: each tap of the last axis gets features of its own, so that an input pixel makes its whole contribution to
 * a line of the output at once. Those contributions are then overlapped and added.
 *
 * By pixels: if each feature reads one channel of its own, adjacent outputs read adjacent inputs, and share a strip. */
#include "cpu/conv/conv.h"

enum { MOST_HALO = 64, MOST_WIDENED_FEATURES = 1 << 14, MOST_DILATION = 16 };

/* In multiply-adds of a vector. A lone vector waits for its loads. */
static double product_cost(int64_t features, int64_t lanes) {
  return features <= lanes ? 1.5 : (double)bz_ceil_div(features, lanes);
}

bool bz_suits_overlap_add(const Conv *conv, const int64_t *spacings) {
  const ConvAxis *a = &conv->axis[CONV_AXES - 1];
  int64_t spacing = spacings[CONV_AXES - 1], lanes = conv->kernels->lanes, features = a->taps * conv->features;
  int64_t halo = (a->taps - 1) / spacing, hop = spacing * conv->features;
  if (conv->fan_out < conv->features || a->stride > 1 || a->dilation > 1 || spacing > a->taps || halo > MOST_HALO ||
      features > MOST_WIDENED_FEATURES)
    return false;
  double depth = (double)conv->channels, hops = (double)bz_ceil_div(a->outputs, spacing);
  for (int i = 0; i < CONV_AXES - 1; i++) depth *= (double)bz_ceil_div(conv->axis[i].taps, spacings[i]);
  double adding = 16 + (double)((halo + 2) * (3 * (hop / lanes + hop % lanes)));
  return (hops + (double)halo) * (depth * product_cost(features, lanes) + adding) <
         0.9 * hops * depth * (double)a->taps * product_cost(conv->features, lanes);
}

static int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* With the taps counted from the last, input i and tap t give to output i * spacing + t - shift. */
void bz_widen_by_taps(Conv *conv, int64_t spacing) {
  ConvAxis *a = &conv->axis[CONV_AXES - 1];
  int64_t shift = a->start + a->taps - 1, first = floor_div(shift, spacing), halo = (a->taps - 1) / spacing;
  conv->hop = spacing * conv->features;
  conv->begin = (shift - first * spacing) * conv->features;
  conv->end = conv->begin + a->outputs * conv->features;
  conv->w += (a->taps - 1) * a->w_step * conv->w_size;
  conv->w_repeat_step = -a->w_step;
  conv->fan_out = conv->features *= a->taps;
  *a = (ConvAxis){a->inputs,           bz_ceil_div(conv->end, conv->hop),
                  .taps = 1,           .start = first - halo,
                  .stride = 1,         .dilation = 1,
                  .x_step = a->x_step, .y_step = conv->hop,
                  .halo = halo};
}

int64_t bz_pixels_in_strip(const Conv *conv, int64_t spacing) {
  const ConvAxis *a = &conv->axis[CONV_AXES - 1];
  if (conv->channels > 1 || conv->fan_out > 1 || a->stride > 1 || spacing > 1 || a->dilation > MOST_DILATION) return 1;
  return MAX(MIN(conv->kernels->width / conv->features, a->outputs), 1);
}

Conv bz_widened_by_pixels(Conv conv, int64_t first, int64_t groups, int64_t pixels) {
  ConvAxis *a = &conv.axis[CONV_AXES - 1];
  conv.y += first * a->y_step * conv.size;
  conv.group_features = conv.features *= pixels;
  conv.groups = 1;
  conv.lanewise = true;
  a->start += first;
  a->outputs = groups;
  a->stride = pixels;
  a->overhang = pixels - 1;
  a->y_step *= pixels;
  return conv;
}
