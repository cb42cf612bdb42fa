/* Divides a convolution into blocks of pixels and slices of channels, and makes the offsets that read them. */
#include "base/settings.h"
#include "cpu/conv.h"

#include <string.h>

enum {
  BLOCK_PIXELS = 384,
  BLOCK_SIDE = 32,   /* Of a block that overlaps those above and below it. */
  SLICE_DEPTH = 288, /* Taps times channels: a packed strip this deep stays in the first cache. */
  SLICE_UNIT = 16,
  PARALLEL_WORK = 1 << 16, /* In multiply-adds of a whole strip. */
  ALIASING_BYTES = 256,    /* Pixels a multiple of this apart crowd into a few sets of the cache. */
};

/* The size of the parts when `total` is cut evenly into as few as have at most `limit`. */
static int64_t even_part(int64_t total, int64_t limit) { return bz_ceil_div(total, bz_ceil_div(total, limit)); }

void bz_divide_conv(Conv *conv) {
  conv->taps = conv->pixels = conv->blocks = conv->block_pixels = 1;
  for (int i = 0; i < CONV_AXES; i++) conv->taps *= conv->axis[i].taps;
  for (int64_t i = CONV_AXES - 1, outer_taps = conv->taps; i >= 0; i--) {
    ConvAxis *a = &conv->axis[i];
    outer_taps /= a->taps;
    int64_t room = BLOCK_PIXELS / conv->block_pixels;
    a->block = even_part(a->outputs, outer_taps > 1 ? MIN(room, BLOCK_SIDE) : room);
    conv->pixels *= a->outputs;
    conv->blocks *= bz_ceil_div(a->outputs, a->block);
    conv->block_pixels *= a->block;
  }
  int64_t units = even_part(bz_ceil_div(conv->channels, SLICE_UNIT), MAX(SLICE_DEPTH / SLICE_UNIT / conv->taps, 1));
  conv->slice_channels = MIN(units * SLICE_UNIT, conv->channels);
  conv->slices = bz_ceil_div(conv->channels, conv->slice_channels);
  conv->group_strips = bz_ceil_div(conv->group_features, conv->kernels->width);
  double work = (double)conv->pixels * (double)(conv->taps * conv->channels * conv->groups * conv->group_strips);
  conv->threads = work < PARALLEL_WORK ? 1 : bz_thread_count();
}

/* ---- Tables ---- */

/* The offsets of a grid's points, in row-major order. Each axis repeats what the later ones made. */
static Offsets grid_offsets(int64_t *table, int rank, const int64_t *counts, const int64_t *steps) {
  int64_t size = 1;
  table[0] = 0;
  for (int i = rank - 1; i >= 0; size *= counts[i--])
    for (int64_t done = 1; done < counts[i]; done *= 2) {
      int64_t *to = table + done * size, count = MIN(done, counts[i] - done) * size, shift = done * steps[i];
      for (int64_t k = 0; k < count; k++) to[k] = table[k] + shift;
    }
  return (Offsets){table, size};
}

static int64_t channels_of(const Conv *conv, int64_t slice) {
  return MIN(conv->channels - slice * conv->slice_channels, conv->slice_channels);
}

/* `steps` has one for each axis, and then the channels'. */
static Offsets tap_offsets(const Conv *conv, int64_t slice, const int64_t *steps, int64_t *table) {
  int64_t counts[CONV_AXES + 1] = {[CONV_AXES] = channels_of(conv, slice)};
  for (int i = 0; i < CONV_AXES; i++) counts[i] = conv->axis[i].taps;
  return grid_offsets(table, CONV_AXES + 1, counts, steps);
}

Strip bz_weights_strip(const Conv *conv, int64_t group, int64_t slice, int64_t strip, int64_t *table) {
  int64_t steps[CONV_AXES + 1] = {[CONV_AXES] = conv->w_channel_step};
  for (int i = 0; i < CONV_AXES; i++) steps[i] = conv->axis[i].w_step;
  int64_t first =
      bz_first_feature(conv, group, strip) * conv->w_feature_step + slice * conv->slice_channels * conv->w_channel_step;
  return (Strip){conv->w + first * conv->size, tap_offsets(conv, slice, steps, table),
                 bz_strip_columns(conv, group, strip), conv->w_feature_step};
}

/* ---- Copies of the input ---- */

/* What a copy holds along one axis: `runs` runs of `length` inputs. Either one run covers the block's whole reach, or,
 * if that is more, as under a large stride or dilation, each tap has a run of just the inputs that it meets. */
typedef struct {
  int64_t runs, length, spacing;
  int64_t pixel_step, tap_step; /* In the copy. */
} Cover;

static int64_t reach_of(const ConvAxis *a, int64_t count) {
  return (count - 1) * a->stride + (a->taps - 1) * a->dilation + 1;
}

static Cover cover_of(const ConvAxis *a, int64_t count) {
  int64_t reach = reach_of(a, count);
  if (reach <= a->taps * count) return (Cover){1, reach, 1, a->stride, a->dilation};
  return (Cover){a->taps, count, a->stride, 1, count};
}

static int64_t copied_pixel_step(const Conv *conv) {
  int64_t step = conv->lanewise ? conv->group_strips * conv->kernels->width : conv->slice_channels;
  return step * conv->size % ALIASING_BYTES ? step : step + CACHE_LINE / conv->size;
}

typedef struct {
  const Conv *conv;
  int64_t channels;
  /* Along each axis. */
  struct {
    Cover cover;
    int64_t start, step;
  } axis[CONV_AXES];
} Staging;

static void stage(const Staging *s, int i, char *to, const char *from) {
  const Conv *conv = s->conv;
  const ConvAxis *a = &conv->axis[i];
  const Cover *cover = &s->axis[i].cover;
  int64_t bytes = s->axis[i].step * conv->size, from_step = cover->spacing * a->x_step;
  for (int64_t run = 0; run < cover->runs; run++, to += cover->length * bytes) {
    int64_t start = s->axis[i].start + run * a->dilation, begin = MAX(-start, 0), end = MAX(a->inputs - start, 0);
    if (cover->spacing > 1) begin = bz_ceil_div(begin, cover->spacing), end = bz_ceil_div(end, cover->spacing);
    begin = MIN(begin, cover->length);
    end = MIN(end, cover->length);
    if (begin > 0) memset(to, 0, (size_t)(begin * bytes));
    if (end < cover->length) memset(to + end * bytes, 0, (size_t)((cover->length - end) * bytes));
    if (begin == end) continue;
    const char *first = from + (start + begin * cover->spacing) * a->x_step * conv->size;
    if (i == CONV_AXES - 1)
      conv->kernels->copy(to + begin * bytes, s->axis[i].step,
                          (Pixels){first, end - begin, from_step, s->channels, conv->x_channel_step});
    else
      for (int64_t k = begin; k < end; k++)
        stage(s, i + 1, to + k * bytes, first + (k - begin) * from_step * conv->size);
  }
}

/* ---- Blocks ---- */

static int64_t table_bytes(const Conv *conv) {
  return bz_round_up((2 * conv->block_pixels + bz_slice_depth(conv)) * (int64_t)sizeof(int64_t), CACHE_LINE);
}

int64_t bz_block_memory(const Conv *conv) {
  int64_t items = copied_pixel_step(conv);
  for (const ConvAxis *a = conv->axis; a < conv->axis + CONV_AXES; a++) {
    Cover cover = cover_of(a, a->block);
    items *= cover.runs * cover.length;
  }
  return table_bytes(conv) + bz_round_up(items * conv->size, CACHE_LINE);
}

Block bz_conv_block(const Conv *conv, int64_t index, char *memory) {
  Block block = {.y = conv->y, .tables = (int64_t *)memory, .room = memory + table_bytes(conv)};
  int64_t steps[CONV_AXES];
  for (int i = CONV_AXES - 1; i >= 0; i--) {
    const ConvAxis *a = &conv->axis[i];
    int64_t blocks = bz_ceil_div(a->outputs, a->block);
    block.first[i] = index % blocks * a->block;
    block.count[i] = MIN(a->outputs - block.first[i], a->block);
    block.y += block.first[i] * a->y_step * conv->size;
    steps[i] = a->y_step;
    index /= blocks;
  }
  block.y_pixels = grid_offsets(block.tables, CONV_AXES, block.count, steps);
  return block;
}

static int64_t start_of(const ConvAxis *a, int64_t output) { return a->start + output * a->stride; }

static bool reads_in_place(const Conv *conv, const Block *block, int64_t channels) {
  for (int i = 0; i < CONV_AXES; i++) {
    const ConvAxis *a = &conv->axis[i];
    int64_t start = start_of(a, block->first[i]);
    if (start < 0 || start + reach_of(a, block->count[i]) > a->inputs) return false;
  }
  if (conv->x_channel_step != 1 && channels > 1) return false;
  if (conv->lanewise) return channels % conv->kernels->width == 0;
  return conv->axis[CONV_AXES - 1].x_step * conv->size % ALIASING_BYTES != 0;
}

/* Both of these set block->x, and give the steps of pixels and of taps on each axis. */
static void point_at_input(const Conv *conv, Block *block, const char *x, int64_t *pixel_steps, int64_t *tap_steps) {
  for (int i = 0; i < CONV_AXES; i++) {
    const ConvAxis *a = &conv->axis[i];
    x += start_of(a, block->first[i]) * a->x_step * conv->size;
    pixel_steps[i] = a->stride * a->x_step;
    tap_steps[i] = a->dilation * a->x_step;
  }
  block->x = x;
}

static void copy_input(const Conv *conv, Block *block, const char *x, int64_t channels, int64_t *pixel_steps,
                       int64_t *tap_steps) {
  Staging s = {conv, .channels = channels};
  int64_t step = copied_pixel_step(conv);
  for (int i = CONV_AXES - 1; i >= 0; i--) {
    Cover cover = cover_of(&conv->axis[i], block->count[i]);
    s.axis[i].cover = cover;
    s.axis[i].start = start_of(&conv->axis[i], block->first[i]);
    s.axis[i].step = step;
    pixel_steps[i] = cover.pixel_step * step;
    tap_steps[i] = cover.tap_step * step;
    step *= cover.runs * cover.length;
  }
  /* Spare lanes are multiplied too, and stray subnormals there would be slow. */
  if (conv->lanewise && channels % conv->kernels->width) memset(block->room, 0, (size_t)(step * conv->size));
  stage(&s, 0, block->room, x);
  block->x = block->room;
}

void bz_load_slice(const Conv *conv, Block *block, int64_t group, int64_t slice) {
  int64_t first = group * (conv->lanewise ? conv->group_features : conv->channels) + slice * conv->slice_channels;
  int64_t channels = conv->lanewise ? MIN(conv->features - first, conv->group_features) : channels_of(conv, slice);
  const char *x = conv->x + first * conv->x_channel_step * conv->size;
  int64_t pixel_steps[CONV_AXES], tap_steps[CONV_AXES + 1] = {[CONV_AXES] = 1};
  if (reads_in_place(conv, block, channels))
    point_at_input(conv, block, x, pixel_steps, tap_steps);
  else
    copy_input(conv, block, x, channels, pixel_steps, tap_steps);
  block->x_pixels = grid_offsets(block->tables + conv->block_pixels, CONV_AXES, block->count, pixel_steps);
  block->x_taps = tap_offsets(conv, slice, tap_steps, block->tables + 2 * conv->block_pixels);
}
