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
} OutputPass;

static void run_strips(const OutputPass *pass, const Block *block, int64_t group, int64_t slice, int64_t first,
                       int64_t end) {
  const Conv *conv = pass->conv;
  int64_t pixels = block->x_pixels.count, run = conv->lanewise ? LANEWISE_RUN : pixels;
  int64_t section = group * conv->slices + slice;
  for (int64_t pixel = 0; pixel < pixels; pixel += run)
    for (int64_t strip = first; strip < end; strip++)
      conv->kernels->contract(&(Contraction){.a = bz_strip_input(conv, block, strip),
                                             .b = bz_packed_strip(conv, pass->packed, section, strip),
                                             .c = block->y + bz_first_feature(conv, group, strip) * conv->size,
                                             .rows = {block->x_pixels.at + pixel, MIN(pixels - pixel, run)},
                                             .depths = block->x_taps,
                                             .c_rows = block->y_pixels.at + pixel,
                                             .columns = bz_strip_columns(conv, group, strip),
                                             .adds = slice > 0,
                                             .lanewise = conv->lanewise});
}

static void run_block(void *context, int64_t task, int worker) {
  const OutputPass *pass = context;
  const Conv *conv = pass->conv;
  int64_t group = task / pass->parts % conv->groups, first = task % pass->parts * pass->part_strips;
  int64_t end = MIN(first + pass->part_strips, bz_strip_count(conv, group));
  Block block = bz_conv_block(conv, task / pass->parts / conv->groups, bz_worker_memory(pass->workers, worker));
  for (int64_t slice = 0; slice < conv->slices; slice++) {
    bz_load_slice(conv, &block, group, slice);
    run_strips(pass, &block, group, slice, first, end);
  }
}

bool bz_conv_output(const Conv *conv) {
  int64_t tasks = conv->blocks * conv->groups;
  OutputPass pass = {conv, .part_strips = bz_strips_per_task(conv, tasks), .workers.bytes_each = bz_block_memory(conv)};
  pass.parts = bz_ceil_div(conv->group_strips, pass.part_strips);
  Buffer *memory = bz_scratch_new((size_t)(conv->threads * pass.workers.bytes_each + bz_packed_bytes(conv)));
  if (!memory) return false;
  pass.workers.memory = memory->data;
  pass.packed = bz_worker_memory(pass.workers, conv->threads);
  bz_pack_weights(conv, pass.packed, pass.workers);
  bz_parallel_for(conv->threads, tasks * pass.parts, run_block, &pass);
  bz_unref(memory);
  return true;
}
