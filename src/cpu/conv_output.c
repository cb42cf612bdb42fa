/* The output of a convolution. The weights are packed once; then each task finds some features of a block of pixels. */
#include "base/pool.h"
#include "cpu/conv.h"
#include "graph/buffer.h"

/* Lanewise work is bound by memory, so it finishes a few pixels at a time, and passes through both arrays in order. */
enum { LANEWISE_RUN = 48 };

typedef struct {
  const Conv *conv;
  int64_t parts, part_strips; /* Each group's strips are shared among this many tasks. */
  int64_t strip_bytes, worker_bytes;
  char *packed, *workers;
} Job;

static char *packed_strip(const Job *job, int64_t group, int64_t slice, int64_t strip) {
  return job->packed + ((group * job->conv->slices + slice) * job->conv->group_strips + strip) * job->strip_bytes;
}

static void pack_weights(void *context, int64_t task, int worker) {
  const Job *job = context;
  const Conv *conv = job->conv;
  int64_t group = task / conv->group_strips, strip = task % conv->group_strips;
  int64_t *table = (int64_t *)(job->workers + worker * job->worker_bytes);
  if (strip >= bz_strip_count(conv, group)) return;
  for (int64_t slice = 0; slice < conv->slices; slice++)
    conv->kernels->pack(packed_strip(job, group, slice, strip), bz_weights_strip(conv, group, slice, strip, table));
}

static void run_strips(const Job *job, const Block *block, int64_t group, int64_t slice, int64_t first, int64_t end) {
  const Conv *conv = job->conv;
  int64_t pixels = block->x_pixels.count, run = conv->lanewise ? LANEWISE_RUN : pixels;
  for (int64_t pixel = 0; pixel < pixels; pixel += run)
    for (int64_t strip = first; strip < end; strip++)
      conv->kernels->contract(&(Contraction){.a = bz_strip_input(conv, block, strip),
                                             .b = packed_strip(job, group, slice, strip),
                                             .c = block->y + bz_first_feature(conv, group, strip) * conv->size,
                                             .rows = {block->x_pixels.at + pixel, MIN(pixels - pixel, run)},
                                             .depths = block->x_taps,
                                             .c_rows = block->y_pixels.at + pixel,
                                             .columns = bz_strip_columns(conv, group, strip),
                                             .adds = slice > 0,
                                             .lanewise = conv->lanewise});
}

static void run_block(void *context, int64_t task, int worker) {
  const Job *job = context;
  const Conv *conv = job->conv;
  int64_t group = task / job->parts % conv->groups, first = task % job->parts * job->part_strips;
  int64_t end = MIN(first + job->part_strips, bz_strip_count(conv, group));
  Block block = bz_conv_block(conv, task / job->parts / conv->groups, job->workers + worker * job->worker_bytes);
  for (int64_t slice = 0; slice < conv->slices; slice++) {
    bz_load_slice(conv, &block, group, slice);
    run_strips(job, &block, group, slice, first, end);
  }
}

bool bz_conv_output(const Conv *conv) {
  int64_t tasks = conv->blocks * conv->groups, strips = conv->groups * conv->group_strips;
  Job job = {conv, .part_strips = bz_strips_per_task(conv, tasks),
             .strip_bytes = bz_slice_depth(conv) * conv->kernels->width * conv->size,
             .worker_bytes = bz_block_memory(conv)};
  job.parts = bz_ceil_div(conv->group_strips, job.part_strips);
  Buffer *memory = bz_buffer_new((size_t)(conv->threads * job.worker_bytes + strips * conv->slices * job.strip_bytes));
  if (!memory) return false;
  job.workers = memory->data;
  job.packed = job.workers + conv->threads * job.worker_bytes;
  bz_parallel_for(conv->threads, strips, pack_weights, &job);
  bz_parallel_for(conv->threads, tasks * job.parts, run_block, &job);
  bz_unref(memory);
  return true;
}
