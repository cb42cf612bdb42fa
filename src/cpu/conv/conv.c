/* The convolution routine. Input dilation is split into phases: the outputs that are a period apart meet real inputs
 * at the same taps, and so form a plain convolution. No inserted zero is multiplied, and each tap is in one phase. */
#include "cpu/conv/conv.h"

#include "cpu/simd/isa.h"
#include "cpu/simd/pairs.h"
#include "threads/pool.h"

#include <string.h>

enum {
  LANEWISE_FAN_OUT = 4,
  LANEWISE_CHANNELS = 8,
  LANEWISE_ITEMS = 128, /* What a group reads of each pixel. */
  EPILOGUE_ITEMS = 16384,
};

/* Only a broadcast has more weights. They could not be packed, and the size of the memory for that might overflow. */
static const int64_t MOST_WEIGHTS = (int64_t)1 << 38;

static const ConvKernels *kernels_for(Isa isa, bool is_double) {
  return &BY_ISA(isa, bz_conv_portable, bz_conv_avx2, bz_conv_avx512, bz_conv_neon)[is_double];
}

/* Features that read the same channels each need a copy of those in their own lane, which only enough taps repay. */
static bool suits_lanes(const Conv *conv, int64_t taps) {
  if (conv->fan_out == conv->features || conv->channels > LANEWISE_CHANNELS) return false;
  return conv->fan_out == 1 || conv->fan_out <= MIN(LANEWISE_FAN_OUT, taps / 2);
}

/* Lanewise work copies the input into every lane of a tile, used or not. Other work skips the vectors that it does
 * not need, and gains if its features would take more than one narrow vector. */
static bool suits_avx512(const Conv *conv) {
  int64_t width = kernels_for(ISA_AVX512, conv->size == sizeof(double))->width;
  return conv->lanewise ? 4 * bz_round_up(conv->features, width) <= 5 * conv->features : conv->fan_out > width / 4;
}

static void describe_channels(Conv *conv, Tensor x, Tensor w, Tensor y, int groups) {
  int last = x.shape.n - 1;
  conv->x_channel_step = x.strides[last];
  conv->w_channel_step = w.strides[last];
  conv->w_feature_step = w.strides[0];
  conv->y_feature_step = y.strides[last];
  conv->channels = w.shape.v[last];
  conv->true_features = conv->features = w.shape.v[0];
  conv->fan_out = conv->features / groups;
  conv->lanewise = suits_lanes(conv, bz_product(bz_sublist(w.shape, 1, last)));
}

/* Lanewise groups are as even as whole strips allow. */
static int64_t lanewise_group(const Conv *conv) {
  int64_t width = conv->kernels->width;
  int64_t groups = bz_ceil_div(conv->features, bz_round_up(LANEWISE_ITEMS / conv->channels, width));
  return MIN(conv->features, bz_round_up(bz_ceil_div(conv->features, groups), width));
}

static void choose_groups(Conv *conv) {
  conv->group_features = conv->lanewise ? lanewise_group(conv) : conv->fan_out;
  conv->groups = bz_ceil_div(conv->features, conv->group_features);
}

/* Spatial axes go last. Their starts, strides and dilations count positions of the dilated input. */
static void describe_axes(Conv *conv, int64_t *spacings, Tensor x, Tensor w, Tensor y, const Convolution *c) {
  for (int i = 0; i < CONV_AXES; i++) {
    conv->axis[i] = (ConvAxis){.inputs = 1, .outputs = 1, .taps = 1, .stride = 1, .dilation = 1};
    spacings[i] = 1;
  }
  for (int i = 0, added = CONV_AXES + 1 - x.shape.n; i < x.shape.n - 1; i++) {
    ConvAxis *a = &conv->axis[added + i];
    a->inputs = x.shape.v[i];
    a->outputs = y.shape.v[i];
    a->x_step = x.strides[i];
    a->y_step = y.strides[i];
    if (i == 0) continue;
    const ConvWindow *window = &c->axis[i - 1];
    a->taps = w.shape.v[i];
    a->start = -(int64_t)window->low;
    a->stride = window->stride;
    a->dilation = window->kernel_dilation;
    a->w_step = c->flip ? -w.strides[i] : w.strides[i];
    if (c->flip) conv->w += (a->taps - 1) * w.strides[i] * conv->w_size;
    spacings[added + i] = window->input_dilation;
  }
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* The number of steps after which a position is as far from a multiple of `spacing` as it was. */
static int64_t period_of(int64_t step, int64_t spacing) { return spacing / gcd(step, spacing); }

/* Keeps the outputs of one phase on axis `i`, and the taps at which they meet inputs, which may be none. */
static Conv phase_of(Conv conv, int i, int64_t spacing, int64_t phase) {
  ConvAxis *a = &conv.axis[i];
  int64_t period = period_of(a->stride, spacing), tap_period = period_of(a->dilation, spacing);
  int64_t start = a->start + phase * a->stride, tap = 0, end = MIN(a->taps, tap_period);
  while (tap < end && (start + tap * a->dilation) % spacing != 0) tap++;
  conv.y += phase * a->y_step * conv.y_size;
  conv.w += tap * a->w_step * conv.w_size;
  a->outputs = bz_ceil_div(a->outputs - phase, period);
  a->taps = tap < end ? bz_ceil_div(a->taps - tap, tap_period) : 0;
  a->start = (start + tap * a->dilation) / spacing;
  a->stride = a->stride * period / spacing;
  a->dilation = a->dilation * tap_period / spacing;
  a->y_step *= period;
  a->w_step *= tap_period;
  return conv;
}

/* Runs each combination of phases on the axes from `i` on. */
static bool run_phases(Conv conv, const int64_t *spacings, int i, bool (*run)(const Conv *)) {
  while (i < CONV_AXES && spacings[i] == 1) i++;
  if (i == CONV_AXES) {
    bz_divide_conv(&conv);
    return run(&conv);
  }
  int64_t phases = MIN(period_of(conv.axis[i].stride, spacings[i]), conv.axis[i].outputs);
  for (int64_t phase = 0; phase < phases; phase++) {
    Conv part = phase_of(conv, i, spacings[i], phase);
    if (part.axis[i].taps > 0 && !run_phases(part, spacings, i + 1, run)) return false;
  }
  return true;
}

/* Runs the groups of `pixels` adjacent outputs along the last axis, and then the outputs that are left over. */
static bool run_pixel_groups(const Conv *conv, const int64_t *spacings, int64_t pixels) {
  int64_t outputs = conv->axis[CONV_AXES - 1].outputs, left = outputs % pixels;
  return run_phases(bz_widened_by_pixels(*conv, 0, outputs / pixels, pixels), spacings, 0, bz_conv_output) &&
         (!left || run_phases(bz_widened_by_pixels(*conv, outputs - left, 1, left), spacings, 0, bz_conv_output));
}

/* Whether a part of the result may be in no phase that has both outputs and taps. */
static bool leaves_gaps(const Conv *conv, const int64_t *spacings) {
  for (int i = 0; i < CONV_AXES; i++) {
    const ConvAxis *a = &conv->axis[i];
    if (MIN(a->taps, a->outputs) < spacings[i] || gcd(a->stride, spacings[i]) * gcd(a->dilation, spacings[i]) > 1)
      return true;
  }
  return false;
}

/* An epilogue runs on each block if the block is whole runs of adjacent pixels, and has enough features to fill
 * vectors. Otherwise it runs on the whole output afterwards. */
static bool has_wide_blocks(const Conv *conv, const int64_t *spacings) {
  for (int i = 0; i < CONV_AXES; i++)
    if (spacings[i] > 1) return false;
  return conv->groups == 1 || conv->group_features >= SHORT_ROW;
}

static void finish_rows(void *context, int64_t task, int worker) {
  const Conv *conv = context;
  int64_t share = bz_ceil_div(EPILOGUE_ITEMS, conv->features), row = task * share, stride = conv->features * conv->size;
  bz_run_epilogue(conv->run, conv->epilogue, (Tile){row, MIN(conv->pixels - row, share), 0, conv->features},
                  &(Cursor){conv->y + row * stride, stride});
}

/* Chooses the kernels, and what lies along their lanes. Gives how many pixels share a strip. */
static int64_t choose_lanes(Conv *conv, int64_t *spacings, bool finds_weights, bool in_pairs) {
  Isa isa = conv->run->isa;
  int64_t *spacing = &spacings[CONV_AXES - 1];
  conv->kernels = kernels_for(isa, conv->size == sizeof(double));
  int64_t pixels = finds_weights ? 1 : bz_pixels_in_strip(conv, *spacing);
  if (pixels > 1) return pixels;
  if (!finds_weights && bz_suits_overlap_add(conv, spacings)) {
    bz_widen_by_taps(conv, *spacing);
    *spacing = 1;
  }
  if (in_pairs)
    conv->kernels = BY_ISA(isa, bz_conv_portable, bz_conv_avx2, &bz_conv_pairs_avx512, bz_conv_neon);
  else if (isa == ISA_AVX512 && !suits_avx512(conv))
    conv->kernels = kernels_for(ISA_AVX2, conv->size == sizeof(double));
  choose_groups(conv);
  return 1;
}

static bool is_empty(Tensor x) { return bz_product(x.shape) == 0; }

/* False when memory runs out. */
static bool convolve(const Invocation *run, Tensor x, Tensor other) {
  const Convolution *c = run->core->attr.data;
  Tensor out = bz_output(run), w = c->finds_weights ? out : other, y = c->finds_weights ? other : out;
  Conv conv = {.size = bz_itemsize(out.dtype),
               .x_size = bz_itemsize(x.dtype),
               .w_size = bz_itemsize(w.dtype),
               .y_size = bz_itemsize(y.dtype),
               .x = x.data,
               .w = w.data,
               .y = y.data,
               .run = run};
  const Epilogue *epilogue = run->step->epilogue_count && run->step->epilogues->loop ? run->step->epilogues : NULL;
  bool is_zero = is_empty(x) || is_empty(other);
  int64_t spacings[CONV_AXES], pixels = 1;
  if (!is_zero) {
    if (bz_product(w.shape) > MOST_WEIGHTS) return false;
    describe_channels(&conv, x, w, y, c->groups);
    describe_axes(&conv, spacings, x, w, y, c);
    pixels = choose_lanes(&conv, spacings, c->finds_weights, x.dtype == BZ_U32);
    if (pixels == 1 && !conv.hop && has_wide_blocks(&conv, spacings)) conv.epilogue = epilogue;
  }
  size_t bytes = (size_t)(bz_product(out.shape) * conv.size);
  Buffer *whole = NULL;
  if (!out.data && !conv.epilogue) {
    if (!(whole = bz_scratch_new(bytes))) return false;
    conv.y = out.data = whole->data;
  }
  if (!conv.epilogue && (is_zero || leaves_gaps(&conv, spacings))) memset(out.data, 0, bytes);
  bool done =
      is_zero || (pixels > 1 ? run_pixel_groups(&conv, spacings, pixels)
                             : run_phases(conv, spacings, 0, c->finds_weights ? bz_conv_weights : bz_conv_output));
  if (done && epilogue && !conv.epilogue) {
    conv.epilogue = epilogue;
    conv.features = out.shape.v[out.shape.n - 1];
    conv.pixels = bz_product(out.shape) / conv.features;
    int64_t tasks = bz_ceil_div(conv.pixels, bz_ceil_div(EPILOGUE_ITEMS, conv.features));
    bz_parallel_for(bz_threads_for(bz_fused_work(run)), tasks, finish_rows, &conv);
  }
  bz_unref(whole);
  return done;
}

/* The output is a sum over channels, and the weights' gradient one over the batch. Lanewise work has no kernel for
 * pairs, and no pair may span two groups. */
static bool pair_if_suited(const Invocation *run, ConvOperand in[2]) {
  const Convolution *c = run->core->attr.data;
  if (in[0].tensor.dtype != BZ_BF16 || run->isa != ISA_AVX512 || !bz_has_fast_pairs()) return true;
  Ints other = in[1].tensor.shape, out = bz_output(run).shape;
  Ints w = c->finds_weights ? out : other, y = c->finds_weights ? other : out;
  int last = w.n - 1, channels = c->finds_weights ? w.v[last] : (int)bz_ceil_div(w.v[last], 2);
  if (is_empty(in[0].tensor) || is_empty(in[1].tensor) || channels <= (c->groups > 1 ? LANEWISE_CHANNELS : 1))
    return true;
  if (c->finds_weights ? y.v[0] == 1 : c->groups > 1 && w.v[last] % 2) return true;
  double products = (double)bz_product(y) * (double)bz_product(bz_sublist(w, 1, w.n));
  return bz_pair_operands(in, c->finds_weights ? 0 : last, products);
}

Error *bz_run_convolve(const Invocation *run) {
  ConvOperand in[2] = {{.tensor = bz_argument(run, 0)}, {.tensor = bz_argument(run, 1)}};
  bool done = pair_if_suited(run, in) && convolve(run, in[0].tensor, in[1].tensor);
  bz_unref(in[0].memory);
  bz_unref(in[1].memory);
  return done ? NULL : bz_no_memory("convolve");
}
