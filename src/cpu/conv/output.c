/* The output of a convolution. Each task finds some features of a block of pixels. */
#include "cpu/conv/conv.h"
#include "memory/buffer.h"
#include "threads/pool.h"

/* Lanewise work is bound by memory, so it finishes a few pixels at a time, and passes through both arrays in order. */
enum { LANEWISE_RUN = 48 };
/* With no more blocks than this, each packs a strip of weights as it needs it, which spares them a trip to memory. */
enum { FEW_BLOCKS = 2 };

typedef struct {
  const Conv *conv;
  int64_t parts, part_strips; /* Each group's strips are shared among this many tasks. */
  char *packed;               /* All the weights, or else null, and a thread packs one strip at `strip_at`. */
  int64_t strip_at;
  Workers workers;
  /* If the output has no memory or is overlapped, a thread keeps a task's sums after its block's tables, with these
   * offsets. */
  int64_t sums_at, *sum_rows;
} OutputPass;

static bool keeps_sums(const Conv *conv) { return !conv->y || conv->hop; }

static const char *packed_weights(const OutputPass *pass, const Block *block, int64_t group, int64_t slice,
                                  int64_t strip) {
  const Conv *conv = pass->conv;
  if (pass->packed) return bz_packed_strip(conv, pass->packed, group * conv->slices + slice, strip);
  char *packed = block->memory + pass->strip_at;
  Strip weights = bz_weights_strip(conv, group, slice, strip, (int64_t *)(packed + bz_strip_bytes(conv)));
  conv->kernels->pack(packed, &weights);
  return packed;
}

static void run_strips(const OutputPass *pass, const Block *block, int64_t group, int64_t slice, int64_t first,
                       int64_t end, char *sums) {
  const Conv *conv = pass->conv;
  int64_t pixels = block->x_pixels.count, run = conv->lanewise ? LANEWISE_RUN : pixels;
  for (int64_t pixel = 0; pixel < pixels; pixel += run)
    for (int64_t strip = first; strip < end; strip++)
      conv->kernels->contract(&(Contraction){
          .a = bz_strip_input(conv, block, strip),
          .b = packed_weights(pass, block, group, slice, strip),
          .c = sums + (strip - first) * conv->kernels->width * conv->size,
          .rows = {block->x_pixels.at + pixel, MIN(pixels - pixel, run)},
          .depths = block->x_taps,
          .c_rows = (keeps_sums(conv) ? pass->sum_rows : block->y_pixels.at) + pixel,
          .columns = bz_round_up(bz_strip_columns(conv, group, strip), keeps_sums(conv) ? conv->kernels->lanes : 1),
          .adds = slice > 0,
          .lanewise = conv->lanewise});
}

/* Hands the epilogue each run of the block's pixels that are adjacent in the output. */
static void finish_block(const OutputPass *pass, const Block *block, int64_t feature, int64_t features, char *sums) {
  const Conv *conv = pass->conv;
  const int64_t *at = block->y_pixels.at, *sum_rows = conv->y ? at : pass->sum_rows;
  int64_t stride = (conv->y ? conv->features : pass->part_strips * conv->kernels->width) * conv->size;
  for (int64_t first = 0, end, row = block->count[CONV_AXES - 1]; first < block->y_pixels.count; first = end) {
    for (end = first + row; end < block->y_pixels.count && at[end] == at[end - 1] + conv->features;) end += row;
    Tile tile = {(block->y_offset + at[first]) / conv->features, end - first, feature, features};
    bz_run_epilogue(conv->run, conv->epilogue, tile, &(Cursor){sums + sum_rows[first] * conv->size, stride});
  }
}

static void overlap_lines(const OutputPass *pass, const Block *block, const char *sums) {
  const Conv *conv = pass->conv;
  int64_t halo = conv->axis[CONV_AXES - 1].halo, count = block->count[CONV_AXES - 1];
  int64_t before = block->first[CONV_AXES - 1] * conv->hop;
  OverlapAdd work = {.row_step = pass->part_strips * conv->kernels->width,
                     conv->features,
                     conv->hop,
                     halo,
                     MAX(conv->begin - before, 0),
                     MIN(conv->end - before, (count - halo) * conv->hop)};
  for (int64_t pixel = 0; pixel < block->y_pixels.count; pixel += count) {
    work.line = conv->y + (block->y_offset + block->y_pixels.at[pixel] - conv->begin) * conv->size;
    work.from = sums + pass->sum_rows[pixel] * conv->size;
    conv->kernels->overlap_add(&work);
  }
}

static void run_block(void *context, int64_t task, int worker) {
  const OutputPass *pass = context;
  const Conv *conv = pass->conv;
  int64_t group = task / pass->parts % conv->groups, first = task % pass->parts * pass->part_strips;
  int64_t end = MIN(first + pass->part_strips, bz_strip_count(conv, group));
  if (first >= end) return;
  Block block = bz_conv_block(conv, task / pass->parts / conv->groups, bz_worker_memory(pass->workers, worker));
  int64_t feature = bz_first_feature(conv, group, first);
  char *sums = keeps_sums(conv) ? block.memory + pass->sums_at : conv->y + (block.y_offset + feature) * conv->size;
  for (int64_t slice = 0; slice < conv->slices; slice++) {
    bz_load_slice(conv, &block, group, slice);
    run_strips(pass, &block, group, slice, first, end, sums);
  }
  int64_t features = (end - 1 - first) * conv->kernels->width + bz_strip_columns(conv, group, end - 1);
  if (conv->hop) overlap_lines(pass, &block, sums);
  if (conv->epilogue) finish_block(pass, &block, feature, features, sums);
}

bool bz_conv_output(const Conv *conv) {
  int64_t tasks = conv->blocks * conv->groups;
  OutputPass pass = {conv, .part_strips = bz_strips_per_task(conv, tasks), .sums_at = bz_block_memory(conv)};
  pass.parts = bz_ceil_div(conv->group_strips, pass.part_strips);
  int64_t sum_step = pass.part_strips * conv->kernels->width, kept_pixels = keeps_sums(conv) ? conv->block_pixels : 0;
  bool packs_all = conv->blocks > FEW_BLOCKS || conv->lanewise;
  int64_t packed_bytes = packs_all ? bz_packed_bytes(conv) : 0;
  pass.strip_at = pass.sums_at + bz_round_up(kept_pixels * sum_step * conv->size, CACHE_LINE);
  pass.workers.bytes_each = pass.strip_at + (packs_all ? 0 : bz_own_strip_bytes(conv));
  Buffer *memory = bz_scratch_new((size_t)(conv->threads * pass.workers.bytes_each + packed_bytes + 8 * kept_pixels));
  if (!memory) return false;
  pass.workers.memory = memory->data;
  pass.packed = packs_all ? bz_worker_memory(pass.workers, conv->threads) : NULL;
  pass.sum_rows = (int64_t *)(bz_worker_memory(pass.workers, conv->threads) + packed_bytes);
  for (int64_t i = 0; i < kept_pixels; i++) pass.sum_rows[i] = i * sum_step;
  if (packs_all) bz_pack_weights(conv, pass.packed, pass.workers);
  bz_parallel_for(conv->threads, tasks * pass.parts, run_block, &pass);
  bz_unref(memory);
  return true;
}
