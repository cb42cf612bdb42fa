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
  char *sums; /* Null if there is one block. A thread then sums one strip at `strip_at`, and unpacks it at once. */
  int64_t strip_at;
  Workers workers;
  int64_t *sum_rows;
} GradientPass;

/* `packed` has room for a strip of the block's cotangents. */
static void sum_strip(const GradientPass *pass, const Block *block, int64_t group, int64_t strip, char *packed,
                      char *sums, bool adds) {
  const Conv *conv = pass->conv;
  Strip y = bz_cotangents_strip(conv, block, group, strip);
  conv->kernels->pack(packed, &y);
  conv->kernels->contract(
      &(Contraction){.a = bz_strip_input(conv, block, strip),
                     .b = packed,
                     .c = sums,
                     .rows = block->x_taps,
                     .depths = block->x_pixels,
                     .c_rows = pass->sum_rows,
                     .columns = bz_round_up(y.columns, conv->kernels->width / 2), /* Whole vectors. */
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
  char *memory = bz_worker_memory(pass->workers, worker);
  for (int64_t index = first_block, slice = section % conv->slices; index < end_block; index++) {
    Block block = bz_conv_block(conv, index, memory);
    bz_load_slice(conv, &block, group, slice);
    for (int64_t strip = first; strip < end; strip++) {
      char *sums = pass->sums ? bz_packed_strip(conv, pass->sums + share * bz_packed_bytes(conv), section, strip)
                              : memory + pass->strip_at;
      sum_strip(pass, &block, group, strip, memory + pass->block_bytes, sums, index > first_block);
      if (pass->sums) continue;
      Strip weights = bz_weights_strip(conv, group, slice, strip, (int64_t *)(sums + bz_strip_bytes(conv)));
      conv->kernels->unpack_sum(&weights, sums, 1, 0);
    }
  }
}

bool bz_conv_weights(const Conv *conv) {
  int64_t sections = conv->groups * conv->slices, depth = bz_slice_depth(conv), width = conv->kernels->width;
  int64_t most_shares = MIN(conv->blocks, bz_ceil_div(conv->pixels, SHARE_PIXELS));
  GradientPass pass = {conv, .shares = MIN(bz_ceil_div(WANTED_TASKS, sections), most_shares),
                       .block_bytes = bz_block_memory(conv)};
  pass.part_strips = bz_strips_per_task(conv, pass.shares * sections);
  pass.parts = bz_ceil_div(conv->group_strips, pass.part_strips);
  bool has_sums = conv->blocks > 1;
  pass.strip_at = pass.block_bytes + bz_round_up(conv->block_pixels * width * conv->size, CACHE_LINE);
  pass.workers.bytes_each = pass.strip_at + (has_sums ? 0 : bz_own_strip_bytes(conv));
  int64_t workers_bytes = conv->threads * pass.workers.bytes_each;
  int64_t sums_bytes = has_sums ? pass.shares * bz_packed_bytes(conv) : 0;
  Buffer *memory = bz_scratch_new((size_t)(workers_bytes + sums_bytes) + (size_t)depth * sizeof(int64_t));
  if (!memory) return false;
  pass.workers.memory = memory->data;
  pass.sums = has_sums ? pass.workers.memory + workers_bytes : NULL;
  pass.sum_rows = (int64_t *)(pass.workers.memory + workers_bytes + sums_bytes);
  for (int64_t k = 0; k < depth; k++) pass.sum_rows[k] = k * width;
  bz_parallel_for(conv->threads, pass.shares * sections * pass.parts, sum_share, &pass);
  if (has_sums) bz_unpack_weights(conv, pass.sums, pass.shares, pass.workers);
  bz_unref(memory);
  return true;
}
