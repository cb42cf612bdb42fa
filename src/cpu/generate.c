/* The cores that compute arrays from no array: arange, and random bits. */
#include "base/threefry.h"
#include "cpu/routines.h"
#include "threads/pool.h"

#include <string.h>

Error *bz_run_sequence(const Invocation *run) {
  Sequence q = ATTR(Sequence, run->core);
  Tensor out = bz_output(run);
  uint64_t start = bz_to_uint64(q.start), step = bz_integer_step(q);
  if (out.dtype == BZ_F32)
    for (int64_t i = 0; i < q.count; i++) ((float *)out.data)[i] = (float)(q.start + (double)i * q.step);
  else if (out.dtype == BZ_F64)
    for (int64_t i = 0; i < q.count; i++) ((double *)out.data)[i] = q.start + (double)i * q.step;
  else if (bz_itemsize(out.dtype) == 4)
    for (int64_t i = 0; i < q.count; i++) ((uint32_t *)out.data)[i] = (uint32_t)(start + (uint64_t)i * step);
  else
    for (int64_t i = 0; i < q.count; i++) ((uint64_t *)out.data)[i] = start + (uint64_t)i * step;
  return NULL;
}

enum { TASK_BLOCKS = 4096, WORK_PER_WORD = 48 };

typedef struct {
  uint32_t key[2];
  int64_t count;
  uint32_t *words;
} Draw;

static void draw_task(void *context, int64_t task, int worker) {
  const Draw *draw = context;
  int64_t blocks = bz_ceil_div(draw->count, 2);
  bz_threefry_words(draw->key, draw->count, task * TASK_BLOCKS, MIN((task + 1) * TASK_BLOCKS, blocks), draw->words);
}

Error *bz_run_threefry(const Invocation *run) {
  Tensor keys = bz_argument(run, 0), out = bz_output(run);
  Ints batch = bz_sublist(keys.shape, 0, keys.shape.n - 1);
  int64_t bytes = bz_product(bz_sublist(out.shape, batch.n, out.shape.n)) * bz_itemsize(out.dtype);
  Draw draw = {.count = bz_ceil_div(bytes, 4)};
  /* A draw whose size is not a whole number of words is made in scratch memory, and then copied. */
  Buffer *whole_words = bytes % 4 ? bz_scratch_new((size_t)draw.count * 4) : NULL;
  if (bytes % 4 && !whole_words) return bz_no_memory("random_bits");
  for (int64_t i = 0; i < bz_product(batch); i++) {
    const uint32_t *key = (const uint32_t *)keys.data + bz_offset_of(batch, keys.strides, i);
    draw.key[0] = key[0];
    draw.key[1] = key[keys.strides[batch.n]];
    draw.words = (uint32_t *)(whole_words ? whole_words->data : out.data + i * bytes);
    bz_parallel_for(bz_threads_for((double)draw.count * WORK_PER_WORD),
                    bz_ceil_div(draw.count, 2 * (int64_t)TASK_BLOCKS), draw_task, &draw);
    if (whole_words) memcpy(out.data + i * bytes, draw.words, (size_t)bytes);
  }
  bz_unref(whole_words);
  return NULL;
}
