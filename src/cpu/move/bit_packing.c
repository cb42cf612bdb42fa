/* Packs and unpacks quantized codes: between a byte for each code, and rows that are little-endian streams of bits. */
#include "cpu/routines.h"
#include "cpu/simd/template.h"
#include "threads/pool.h"

enum { TASK_CODES = 1 << 16, WORK_PER_CODE = 6 };

typedef struct {
  Tensor in, out;
  int bits;
  bool packs;
  int64_t rows, per_task, codes;
} Rows;

static void pack(uint32_t *to, const uint8_t *from, int64_t step, int64_t count, int bits) {
  uint64_t pending = 0;
  for (int64_t i = 0, held = 0; i < count; i++) {
    pending |= (uint64_t)(from[i * step] & ((1u << bits) - 1)) << held;
    if ((held += bits) < 32) continue;
    *to++ = (uint32_t)pending;
    pending >>= 32;
    held -= 32;
  }
}

static void unpack_stream(uint8_t *to, const uint32_t *from, int64_t step, int64_t count, int bits) {
  uint64_t pending = 0;
  for (int64_t i = 0, held = 0, words = 0; i < count; i++, held -= bits, pending >>= bits) {
    if (held < bits) {
      pending |= (uint64_t)from[words++ * step] << held;
      held += 32;
    }
    to[i] = (uint8_t)(pending & ((1u << bits) - 1));
  }
}

/* The usual widths, in loops that are vectorised. */
TEMPLATE void unpack_bytes(uint8_t *restrict to, const uint8_t *from, int64_t count, int bits) {
  for (int64_t i = 0; i < count * bits / 8; i++)
    UNROLLED for (int k = 0; k < 8 / bits; k++) to[i * (8 / bits) + k] = from[i] >> k * bits & ((1 << bits) - 1);
}

static void unpack(uint8_t *to, const uint32_t *from, int64_t step, int64_t count, int bits) {
  if (step == 1 && bits == 4)
    unpack_bytes(to, (const uint8_t *)from, count, 4);
  else if (step == 1 && bits == 8)
    unpack_bytes(to, (const uint8_t *)from, count, 8);
  else
    unpack_stream(to, from, step, count, bits);
}

static void run_task(void *context, int64_t task, int worker) {
  const Rows *r = context;
  int last = r->in.shape.n - 1;
  for (int64_t row = task * r->per_task; row < MIN((task + 1) * r->per_task, r->rows); row++) {
    int64_t from = bz_offset_of(bz_sublist(r->in.shape, 0, last), r->in.strides, row), to = row * r->out.shape.v[last];
    if (r->packs)
      pack((uint32_t *)r->out.data + to, (const uint8_t *)r->in.data + from, r->in.strides[last], r->codes, r->bits);
    else
      unpack((uint8_t *)r->out.data + to, (const uint32_t *)r->in.data + from, r->in.strides[last], r->codes, r->bits);
  }
}

Error *bz_run_codes(const Invocation *run) {
  Rows r = {bz_argument(run, 0), bz_output(run), ATTR(int, run->core), .packs = bz_output(run).dtype == BZ_U32};
  int last = r.in.shape.n - 1;
  r.rows = bz_product(bz_sublist(r.in.shape, 0, last));
  r.codes = (r.packs ? r.in : r.out).shape.v[last];
  r.per_task = bz_ceil_div(TASK_CODES, r.codes);
  bz_parallel_for(bz_threads_for((double)(r.rows * r.codes) * WORK_PER_CODE), bz_ceil_div(r.rows, r.per_task), run_task,
                  &r);
  return NULL;
}
