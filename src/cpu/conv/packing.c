/* Moves all the weights of a convolution to or from their packed strips. A task takes one strip of one group. */
#include "cpu/conv/conv.h"
#include "threads/pool.h"

typedef struct {
  const Conv *conv;
  char *packed;
  int64_t shares; /* To be summed and unpacked. With none, the weights are packed. */
  Workers workers;
} PackingPass;

static void move_strip(void *context, int64_t task, int worker) {
  const PackingPass *pass = context;
  const Conv *conv = pass->conv;
  int64_t group = task / conv->group_strips, strip = task % conv->group_strips;
  if (strip >= bz_strip_count(conv, group)) return;
  for (int64_t slice = 0; slice < conv->slices; slice++) {
    Strip weights = bz_weights_strip(conv, group, slice, strip, (int64_t *)bz_worker_memory(pass->workers, worker));
    char *packed = bz_packed_strip(conv, pass->packed, group * conv->slices + slice, strip);
    if (pass->shares)
      conv->kernels->unpack_sum(&weights, packed, pass->shares, bz_packed_bytes(conv) / conv->size);
    else
      conv->kernels->pack(packed, &weights);
  }
}

static void run(PackingPass pass) {
  bz_parallel_for(pass.conv->threads, pass.conv->groups * pass.conv->group_strips, move_strip, &pass);
}

void bz_pack_weights(const Conv *conv, char *packed, Workers workers) { run((PackingPass){conv, packed, 0, workers}); }

void bz_unpack_weights(const Conv *conv, char *sums, int64_t shares, Workers workers) {
  run((PackingPass){conv, sums, shares, workers});
}
