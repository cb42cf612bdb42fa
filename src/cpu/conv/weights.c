/* The gradient of a convolution for its weights. Each task sums one slice of them over a share of the blocks, and the
 * shares are then added in order. They depend on the problem alone, so the thread count does not change the result. */
#include "cpu/conv/conv.h"
#include "memory/buffer.h"
#include "threads/pool.h"

enum {
  WANTED_TASKS = 32,
  SHARE_PIXELS = 1024, /* With fewer, a share's sums cost too much to store and add. */
};

typedef struct {
  const Conv *conv;
  int64_t shares;
  int64_t parts, part_strips; /* Each group's strips are shared among this many tasks. */
  int64_t block_bytes;
  char *sums;
  Workers workers;
  int64_t *sum_rows;
} GradientPass;

/* `packed` has room for a strip of the block's cotangents. */
static void sum_strip(const GradientPass *pass, const Block *block, int64_t group, int64_t strip, char *packed,
                      char *sums, bool adds) {
  const Conv *conv = pass->conv;
  char *y = conv->y + (block->y_offset + bz_first_feature(conv, group, strip) * conv->y_feature_step) * conv->size;
  int64_t columns = bz_strip_columns(conv, group, strip);
  conv->kernels->pack(packed, (Strip){y, block->y_pixels, columns, conv->y_feature_step});
  conv->kernels->contract(&(Contraction){.a = bz_strip_input(conv, block, strip),
                                         .b = packed,
                                         .c = sums,
                                         .rows = block->x_taps,
                                         .depths = block->x_pixels,
                                         .c_rows = pass->sum_rows,
                                         .columns = bz_round_up(columns, conv->kernels->width / 2), /* Whole vectors. */
                                         .adds = adds,
                                         .lanewise = conv->lanewise});
}

static void sum_share(void *context, int64_t task, int worker) {
  const GradientPass *pass = context;
  const Conv *conv = pass->conv;
  int64_t sections = conv->groups * conv->slices, section = task / pass->parts % sections;
  int64_t group = section / conv->slices, share = task / pass->parts / sections;
  int64_t first_block = share * conv->blocks / pass->shares, end_block = (share + 1) * conv->blocks / pass->shares;
  int64_t first = task % pass->parts * pass->part_strips,
          end = MIN(first + pass->part_strips, bz_strip_count(conv, group));
  char *memory = bz_worker_memory(pass->workers, worker), *sums = pass->sums + share * bz_packed_bytes(conv);
  for (int64_t index = first_block; index < end_block; index++) {
    Block block = bz_conv_block(conv, index, memory);
    bz_load_slice(conv, &block, group, section % conv->slices);
    for (int64_t strip = first; strip < end; strip++)
      sum_strip(pass, &block, group, strip, memory + pass->block_bytes, bz_packed_strip(conv, sums, section, strip),
                index > first_block);
  }
}

bool bz_conv_weights(const Conv *conv) {
  int64_t sections = conv->groups * conv->slices, depth = bz_slice_depth(conv), width = conv->kernels->width;
  int64_t most_shares = MIN(conv->blocks, bz_ceil_div(conv->pixels, SHARE_PIXELS));
  GradientPass pass = {conv, .shares = MIN(bz_ceil_div(WANTED_TASKS, sections), most_shares),
                       .block_bytes = bz_block_memory(conv)};
  pass.part_strips = bz_strips_per_task(conv, pass.shares * sections);
  pass.parts = bz_ceil_div(conv->group_strips, pass.part_strips);
  pass.workers.bytes_each = pass.block_bytes + bz_round_up(conv->block_pixels * width * conv->size, CACHE_LINE);
  int64_t workers_bytes = conv->threads * pass.workers.bytes_each, sums_bytes = pass.shares * bz_packed_bytes(conv);
  Buffer *memory = bz_scratch_new((size_t)(workers_bytes + sums_bytes) + (size_t)depth * sizeof(int64_t));
  if (!memory) return false;
  pass.workers.memory = memory->data;
  pass.sums = pass.workers.memory + workers_bytes;
  pass.sum_rows = (int64_t *)(pass.sums + sums_bytes);
  for (int64_t k = 0; k < depth; k++) pass.sum_rows[k] = k * width;
  bz_parallel_for(conv->threads, pass.shares * sections * pass.parts, sum_share, &pass);
  bz_unpack_weights(conv, pass.sums, pass.shares, pass.workers);
  bz_unref(memory);
  return true;
}
