/* Divides a convolution into blocks of pixels and slices of channels, and makes the offsets that read them. */
#include "cpu/conv/conv.h"
#include "threads/pool.h"

#include <string.h>

enum {
  BLOCK_PIXELS = 384,
  BLOCK_ITEMS = 32768,    /* A block of the input stays in the second cache. */
  LANEWISE_ITEMS = 49152, /* With no packed weights to share it with, it may be larger. */
  SLICE_DEPTH = 288,      /* Taps times channels: a packed strip this deep stays in the first cache. */
  SLICE_UNIT = 16,
  LEAST_ROWS = 6,     /* Of a block that shares inputs with those above and below it. */
  WORK_PER_STRIP = 6, /* For one multiply-add in each of its columns. */
  MOVE_COST = 6,      /* Of reading or writing a strip's width of memory, in those multiply-adds. */
  TASKS_PER_THREAD = 2,
  /* A block that is overlapped and added keeps all its sums, and is one task. */
  KEPT_SUMS = 65536,
  WANTED_BLOCKS = 16,
  LEAST_PIXELS = 48,
  HALO_SHARE = 8,       /* A block is so many times as long as its halo, if it can be. */
  ALIASING_BYTES = 256, /* Pixels a multiple of this apart crowd into a few sets of the cache. */
};

/* The size of the parts when `total` is cut evenly into as few as have at most `limit`. */
static int64_t even_part(int64_t total, int64_t limit) { return bz_ceil_div(total, bz_ceil_div(total, limit)); }

/* How many items a copy of the input has for each channel of a pixel. */
static int64_t lanes_of(const Conv *conv) {
  if (!conv->lanewise) return 1;
  return conv->features > conv->true_features ? conv->true_features : conv->group_strips * conv->kernels->width;
}

static int64_t pixel_items(const Conv *conv) { return conv->slice_channels * lanes_of(conv); }

static void divide_pixels(Conv *conv) {
  int64_t limit = MIN((conv->lanewise ? LANEWISE_ITEMS : BLOCK_ITEMS) / pixel_items(conv), BLOCK_PIXELS);
  conv->pixels = conv->blocks = conv->block_pixels = 1;
  for (int i = 0; i < CONV_AXES; i++) conv->pixels *= conv->axis[i].outputs;
  if (conv->hop) limit = MIN(limit, MAX(MIN(KEPT_SUMS / conv->features, conv->pixels / WANTED_BLOCKS), LEAST_PIXELS));
  for (int64_t i = CONV_AXES - 1, outer_taps = conv->taps; i >= 0; i--) {
    ConvAxis *a = &conv->axis[i];
    outer_taps /= a->taps;
    int64_t left = limit / conv->block_pixels;
    if (outer_taps > 1 && !a->halo) left = MIN(left, limit / LEAST_ROWS);
    a->block = even_part(a->outputs, MAX(left, 1 + HALO_SHARE * a->halo));
    conv->blocks *= bz_ceil_div(a->outputs, a->block);
    conv->block_pixels *= a->block + a->halo;
  }
}

void bz_divide_conv(Conv *conv) {
  conv->taps = 1;
  for (int i = 0; i < CONV_AXES; i++) conv->taps *= conv->axis[i].taps;
  int64_t units = even_part(bz_ceil_div(conv->channels, SLICE_UNIT), MAX(SLICE_DEPTH / SLICE_UNIT / conv->taps, 1));
  conv->slice_channels = MIN(units * SLICE_UNIT, conv->channels);
  conv->slices = bz_ceil_div(conv->channels, conv->slice_channels);
  conv->group_strips = bz_ceil_div(conv->group_features, conv->kernels->width);
  divide_pixels(conv);
  double work = (double)conv->pixels * (double)(conv->taps * conv->channels * conv->groups * conv->group_strips);
  int64_t moved = 1; /* How many pixels are read for each that is written. */
  for (int i = 0; i < CONV_AXES; i++) moved *= MIN(conv->axis[i].stride, conv->axis[i].taps);
  if (conv->lanewise)
    work += (double)conv->pixels * (double)((moved + 1) * conv->groups * conv->group_strips) * MOVE_COST;
  conv->threads = bz_threads_for(work * WORK_PER_STRIP + (conv->epilogue ? bz_fused_work(conv->run) : 0));
}

int64_t bz_strips_per_task(const Conv *conv, int64_t tasks) {
  int64_t wanted = conv->threads > 1 && !conv->hop ? (int64_t)conv->threads * TASKS_PER_THREAD : 1;
  return bz_ceil_div(conv->group_strips, bz_ceil_div(wanted, tasks));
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
  Strip weights = {conv->w + slice * conv->slice_channels * conv->w_channel_step * conv->w_size,
                   tap_offsets(conv, slice, steps, table),
                   bz_strip_columns(conv, group, strip),
                   .row_run = conv->w_channel_step == 1 ? channels_of(conv, slice) : 1,
                   .has_adjacent_columns = true,
                   .is_bfloat16 = conv->w_size == 2};
  int64_t first = bz_first_feature(conv, group, strip), repeat = first / conv->true_features;
  for (int64_t j = 0, feature = first % conv->true_features; j < weights.columns; j++) {
    weights.column_at[j] = feature * conv->w_feature_step + repeat * conv->w_repeat_step;
    weights.has_adjacent_columns &= weights.column_at[j] == weights.column_at[0] + j;
    if (++feature == conv->true_features) feature = 0, repeat++;
  }
  return weights;
}

Strip bz_cotangents_strip(const Conv *conv, const Block *block, int64_t group, int64_t strip) {
  Strip y = {conv->y + block->y_offset * conv->y_size,
             block->y_pixels,
             bz_strip_columns(conv, group, strip),
             .row_run = 1,
             .has_adjacent_columns = conv->y_feature_step == 1,
             .is_bfloat16 = conv->y_size == 2};
  for (int64_t j = 0; j < y.columns; j++)
    y.column_at[j] = (bz_first_feature(conv, group, strip) + j) * conv->y_feature_step;
  return y;
}

/* ---- Copies of the input ---- */

/* What a copy holds along one axis: `runs` runs of `length` inputs. Either one run covers the block's whole reach, or,
 * if that is more, as under a large stride or dilation, each tap has a run of just the inputs that it meets. */
typedef struct {
  int64_t runs, length, spacing;
  int64_t pixel_step, tap_step; /* In the copy. */
} Cover;

static int64_t reach_of(const ConvAxis *a, int64_t count) {
  return (count - 1) * a->stride + (a->taps - 1) * a->dilation + 1 + a->overhang;
}

static Cover cover_of(const ConvAxis *a, int64_t count) {
  int64_t reach = reach_of(a, count);
  if (reach <= a->taps * count || a->overhang) return (Cover){1, reach, 1, a->stride, a->dilation};
  return (Cover){a->taps, count, a->stride, 1, count};
}

static int64_t copied_pixel_step(const Conv *conv) {
  int64_t step = pixel_items(conv);
  return step * conv->size % ALIASING_BYTES ? step : step + CACHE_LINE / conv->size;
}

typedef struct {
  const Conv *conv;
  Pixels pixel;
  /* Along each axis. */
  struct {
    Cover cover;
    int64_t start, step;
  } axis[CONV_AXES];
} Staging;

static void stage(const Staging *s, int i, char *to, const char *x) {
  const Conv *conv = s->conv;
  const ConvAxis *a = &conv->axis[i];
  const Cover *cover = &s->axis[i].cover;
  Pixels from = s->pixel;
  from.step = cover->spacing * a->x_step;
  int64_t bytes = s->axis[i].step * conv->size;
  for (int64_t run = 0; run < cover->runs; run++, to += cover->length * bytes) {
    int64_t start = s->axis[i].start + run * a->dilation, begin = MAX(-start, 0), end = MAX(a->inputs - start, 0);
    if (cover->spacing > 1) begin = bz_ceil_div(begin, cover->spacing), end = bz_ceil_div(end, cover->spacing);
    begin = MIN(begin, cover->length);
    end = MIN(end, cover->length);
    if (begin > 0) memset(to, 0, (size_t)(begin * bytes));
    if (end < cover->length) memset(to + end * bytes, 0, (size_t)((cover->length - end) * bytes));
    if (begin == end) continue;
    from.data = x + (start + begin * cover->spacing) * a->x_step * conv->x_size;
    from.count = end - begin;
    if (i == CONV_AXES - 1)
      conv->kernels->copy(to + begin * bytes, s->axis[i].step, from);
    else
      for (int64_t k = 0; k < from.count; k++)
        stage(s, i + 1, to + (begin + k) * bytes, from.data + k * from.step * conv->x_size);
  }
}

/* ---- Blocks ---- */

/* A block's memory starts with these tables, and its copy of the input follows. */
typedef enum { Y_PIXELS, X_PIXELS, X_TAPS, X_ITEMS, TABLE_COUNT } OffsetTable;

static int64_t table_start(const Conv *conv, OffsetTable table) {
  const int64_t lengths[TABLE_COUNT] = {conv->block_pixels, conv->block_pixels, bz_slice_depth(conv),
                                        pixel_items(conv)};
  int64_t start = 0;
  for (OffsetTable earlier = 0; earlier < table; earlier++) start += lengths[earlier] * (int64_t)sizeof(int64_t);
  return start;
}

static int64_t *table_of(const Conv *conv, const Block *block, OffsetTable table) {
  return (int64_t *)(block->memory + table_start(conv, table));
}

static int64_t table_bytes(const Conv *conv) { return bz_round_up(table_start(conv, TABLE_COUNT), CACHE_LINE); }

/* A lanewise kernel may read a strip's width past the copy's last item. */
int64_t bz_block_memory(const Conv *conv) {
  int64_t items = copied_pixel_step(conv);
  for (const ConvAxis *a = conv->axis; a < conv->axis + CONV_AXES; a++) {
    Cover cover = cover_of(a, a->block + a->halo);
    items *= cover.runs * cover.length;
  }
  return table_bytes(conv) + bz_round_up((items + conv->kernels->width) * conv->size, CACHE_LINE);
}

Block bz_conv_block(const Conv *conv, int64_t index, char *memory) {
  Block block = {.memory = memory};
  int64_t steps[CONV_AXES];
  for (int i = CONV_AXES - 1; i >= 0; i--) {
    const ConvAxis *a = &conv->axis[i];
    int64_t blocks = bz_ceil_div(a->outputs, a->block);
    block.first[i] = index % blocks * a->block;
    block.count[i] = MIN(a->outputs - block.first[i], a->block) + a->halo;
    block.y_offset += block.first[i] * a->y_step;
    steps[i] = a->y_step;
    index /= blocks;
  }
  block.y_pixels = grid_offsets(table_of(conv, &block, Y_PIXELS), CONV_AXES, block.count, steps);
  return block;
}

static int64_t start_of(const ConvAxis *a, int64_t output) { return a->start + output * a->stride; }

/* What a slice reads of the input's first pixel, in the order of a copy: by channel, and then by lane. */
static Pixels first_pixel(const Conv *conv, int64_t group, int64_t slice, int64_t *table) {
  int64_t feature = bz_first_feature(conv, group, 0), lanes = lanes_of(conv), channels = channels_of(conv, slice);
  int64_t first = feature / conv->fan_out * conv->channels + slice * conv->slice_channels;
  Pixels pixel = {conv->x + first * conv->x_channel_step * conv->x_size, .items = {table, channels * lanes},
                  .is_bfloat16 = conv->x_size == 2};
  for (int64_t lane = 0, reader = feature % conv->fan_out, channel = 0; lane < lanes; lane++) {
    for (int64_t c = 0; c < channels; c++) table[c * lanes + lane] = (channel + c) * conv->x_channel_step;
    if (feature + lane + 1 >= conv->features) continue; /* Spare lanes repeat the last. */
    if (++reader == conv->fan_out) reader = 0, channel += conv->channels;
  }
  /* The last group need not copy the strips that it lacks. */
  if (conv->lanewise) pixel.items.count -= (conv->group_strips - bz_strip_count(conv, group)) * conv->kernels->width;
  while (pixel.adjacent < pixel.items.count && table[pixel.adjacent] == pixel.adjacent) pixel.adjacent++;
  return pixel;
}

static bool reads_in_place(const Conv *conv, const Block *block, Pixels pixel) {
  for (int i = 0; i < CONV_AXES; i++) {
    const ConvAxis *a = &conv->axis[i];
    int64_t start = start_of(a, block->first[i]);
    if (start < 0 || start + reach_of(a, block->count[i]) > a->inputs) return false;
  }
  if (pixel.is_bfloat16 || pixel.adjacent < pixel.items.count || conv->axis[CONV_AXES - 1].overhang) return false;
  return conv->lanewise || conv->axis[CONV_AXES - 1].x_step * conv->size % ALIASING_BYTES != 0;
}

/* The input of a block, in place or copied. */
typedef struct {
  const char *data;
  int64_t pixel_steps[CONV_AXES], tap_steps[CONV_AXES + 1];
} Window;

static Window window_in_place(const Conv *conv, const Block *block, Pixels pixel) {
  Window window = {.data = pixel.data};
  for (int i = 0; i < CONV_AXES; i++) {
    const ConvAxis *a = &conv->axis[i];
    window.data += start_of(a, block->first[i]) * a->x_step * conv->x_size;
    window.pixel_steps[i] = a->stride * a->x_step;
    window.tap_steps[i] = a->dilation * a->x_step;
  }
  return window;
}

static Window copied_window(const Conv *conv, const Block *block, Pixels pixel) {
  char *copy = block->memory + table_bytes(conv);
  Window window = {.data = copy};
  Staging s = {conv, .pixel = pixel};
  for (int64_t i = CONV_AXES - 1, step = copied_pixel_step(conv); i >= 0; i--) {
    Cover cover = cover_of(&conv->axis[i], block->count[i]);
    s.axis[i].cover = cover;
    s.axis[i].start = start_of(&conv->axis[i], block->first[i]);
    s.axis[i].step = step;
    window.pixel_steps[i] = cover.pixel_step * step;
    window.tap_steps[i] = cover.tap_step * step;
    step *= cover.runs * cover.length;
  }
  stage(&s, 0, copy, pixel.data);
  return window;
}

void bz_load_slice(const Conv *conv, Block *block, int64_t group, int64_t slice) {
  Pixels pixel = first_pixel(conv, group, slice, table_of(conv, block, X_ITEMS));
  Window window = (reads_in_place(conv, block, pixel) ? window_in_place : copied_window)(conv, block, pixel);
  window.tap_steps[CONV_AXES] = lanes_of(conv);
  block->x = window.data;
  block->x_pixels = grid_offsets(table_of(conv, block, X_PIXELS), CONV_AXES, block->count, window.pixel_steps);
  block->x_taps = tap_offsets(conv, slice, window.tap_steps, table_of(conv, block, X_TAPS));
}
