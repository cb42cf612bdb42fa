/* The output of a convolution. The weights are packed once; then each task finds some features of a block of pixels. */
#include "cpu/conv/conv.h"
#include "memory/buffer.h"
#include "threads/pool.h"

/* Lanewise work is bound by memory, so it finishes a few pixels at a time, and passes through both arrays in order. */
enum { LANEWISE_RUN = 48 };

typedef struct {
  const Conv *conv;
  int64_t parts, part_strips; /* Each group's strips are shared among this many tasks. */
  char *packed;
  Workers workers;
  /* If the output has no memory, a thread keeps a task's sums after its block's tables, with these offsets. */
  int64_t sums_at, *sum_rows;
} OutputPass;

static void run_strips(const OutputPass *pass, const Block *block, int64_t group, int64_t slice, int64_t first,
                       int64_t end, char *sums) {
  const Conv *conv = pass->conv;
  int64_t pixels = block->x_pixels.count, run = conv->lanewise ? LANEWISE_RUN : pixels;
  int64_t section = group * conv->slices + slice;
  for (int64_t pixel = 0; pixel < pixels; pixel += run)
    for (int64_t strip = first; strip < end; strip++)
      conv->kernels->contract(&(Contraction){.a = bz_strip_input(conv, block, strip),
                                             .b = bz_packed_strip(conv, pass->packed, section, strip),
                                             .c = sums + (strip - first) * conv->kernels->width * conv->size,
                                             .rows = {block->x_pixels.at + pixel, MIN(pixels - pixel, run)},
                                             .depths = block->x_taps,
                                             .c_rows = (conv->y ? block->y_pixels.at : pass->sum_rows) + pixel,
                                             .columns = bz_strip_columns(conv, group, strip),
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

static void run_block(void *context, int64_t task, int worker) {
  const OutputPass *pass = context;
  const Conv *conv = pass->conv;
  int64_t group = task / pass->parts % conv->groups, first = task % pass->parts * pass->part_strips;
  int64_t end = MIN(first + pass->part_strips, bz_strip_count(conv, group));
  if (first >= end) return;
  Block block = bz_conv_block(conv, task / pass->parts / conv->groups, bz_worker_memory(pass->workers, worker));
  int64_t feature = bz_first_feature(conv, group, first);
  char *sums = conv->y ? conv->y + (block.y_offset + feature) * conv->size : block.memory + pass->sums_at;
  for (int64_t slice = 0; slice < conv->slices; slice++) {
    bz_load_slice(conv, &block, group, slice);
    run_strips(pass, &block, group, slice, first, end, sums);
  }
  int64_t features = (end - 1 - first) * conv->kernels->width + bz_strip_columns(conv, group, end - 1);
  if (conv->epilogue) finish_block(pass, &block, feature, features, sums);
}

bool bz_conv_output(const Conv *conv) {
  int64_t tasks = conv->blocks * conv->groups;
  OutputPass pass = {conv, .part_strips = bz_strips_per_task(conv, tasks), .sums_at = bz_block_memory(conv)};
  pass.parts = bz_ceil_div(conv->group_strips, pass.part_strips);
  int64_t sum_step = pass.part_strips * conv->kernels->width, kept_pixels = conv->y ? 0 : conv->block_pixels;
  pass.workers.bytes_each = pass.sums_at + bz_round_up(kept_pixels * sum_step * conv->size, CACHE_LINE);
  Buffer *memory =
      bz_scratch_new((size_t)(conv->threads * pass.workers.bytes_each + bz_packed_bytes(conv) + 8 * kept_pixels));
  if (!memory) return false;
  pass.workers.memory = memory->data;
  pass.packed = bz_worker_memory(pass.workers, conv->threads);
  pass.sum_rows = (int64_t *)(pass.packed + bz_packed_bytes(conv));
  for (int64_t i = 0; i < kept_pixels; i++) pass.sum_rows[i] = i * sum_step;
  bz_pack_weights(conv, pass.packed, pass.workers);
  bz_parallel_for(conv->threads, tasks * pass.parts, run_block, &pass);
  bz_unref(memory);
  return true;
}
