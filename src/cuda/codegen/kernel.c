/* Divides a kernel among blocks of threads. */
#include "cuda/codegen/loop.h"

/* A large kernel needs many loads in flight for each thread, and a small one as many threads as it can have. */
enum { LARGE = 1 << 19, LARGE_BLOCK = 2048, SMALL_BLOCK = 256, FEWEST_COLUMN_BITS = 5 };
/* Elements for each thread of a large kernel. With more, more blocks fit at once, and can load while others fold. */
enum { LARGE_SHARE = 8, REDUCING_SHARE = 16 };

int64_t bz_block_elements(int64_t largest, int loop_count) { return largest >= LARGE ? LARGE_BLOCK : SMALL_BLOCK; }

static int threads_for(const Share *largest, bool reduces) {
  int64_t each = largest->loop->size < LARGE ? 1 : reduces ? REDUCING_SHARE : LARGE_SHARE;
  return (int)MIN(bz_round_up(bz_ceil_div(largest->most, each), WARP), MOST_BLOCK_THREADS);
}

int64_t bz_tile_at(const Share *share, int end) {
  int64_t at = share->kernel->block_bytes;
  for (const Inst *inst = share->ir.code.v; inst < share->ir.code.v + end; inst++)
    if (inst->op == IR_REDUCE) at += bz_round_up(share->most * inst->width, SLOT_ALIGNMENT);
  return at;
}

Reg bz_origin(Ptx *p, const Share *share, const Operand *operand) {
  if (operand->slot != BLOCK_SLOT) return ptx_address(p, operand->slot, operand->offset);
  Reg skipped = ptx_number(p, -operand->unit_bytes * share->kernel->block_units);
  return ptx_times_plus(p, p->block, skipped, ptx_number(p, operand->offset));
}

/* Sums down columns go through a tile too. */
static Share begin_share(Ptx *p, const Kernel *kernel, const Loop *loop) {
  Term *terms = bz_arena_copy(p->arena, loop->terms.v, (size_t)loop->terms.n * sizeof(Term));
  for (Term *term = terms; term < terms + loop->terms.n; term++) {
    if (term->kind == TERM_ACCUMULATE) term->kind = TERM_REDUCE;
    if (term->kind == TERM_LOAD && !bz_row_of(loop, &loop->operands[term->operand]).stride) term->kind = TERM_BROADCAST;
  }
  Share share = {kernel, loop, bz_ir(p->arena), .column_bits = -1, .result_stride = 1};
  share.ir.has_bfloat = true;
  bz_lower_terms(&share.ir, (Terms){terms, loop->terms.n});
  return share;
}

static Reg own_start(Ptx *p, const Hand *hand) { return ptx_times(p, p->thread, ptx_imm(hand->width)); }

/* Deals the hand as many times as it takes. */
static void write_rounds(Ptx *p, const Share *share, Hand hand) {
  p->rounds = MAX(p->rounds, hand.rounds);
  Reg step = ptx_times(p, p->threads, ptx_imm((int64_t)hand.width * hand.packs));
  For loop = ptx_for(p, own_start(p, &hand), share->count, step);
  bz_deal(p, share, &hand, loop.index);
  bz_write_elements(p, share, &hand);
  ptx_end_for(p, &loop);
}

static int64_t shared_bytes_of(const Share *share) { return bz_tile_at(share, share->ir.code.n); }

static int64_t common_factor(int64_t a, int64_t b) { return b ? common_factor(b, a % b) : a; }

/* ---- Blocks of units ---- */

static void take_units(Ptx *p, Share *share) {
  Reg most = ptx_number(p, share->most);
  share->first = ptx_times(p, p->block, most);
  share->count = ptx_least(p, most, ptx_minus(p, ptx_number(p, share->loop->size), share->first));
}

/* Gives the largest. */
static Share *begin_shares(Ptx *p, const Kernel *kernel, Share *shares) {
  Share *largest = shares;
  bool reduces = false;
  for (int i = 0; i < kernel->loop_count; i++) {
    const Loop *loop = &kernel->loops[i];
    shares[i] = begin_share(p, kernel, loop);
    shares[i].most = loop->size / kernel->units * kernel->block_units;
    shares[i].grain = common_factor(loop->size, shares[i].most);
    reduces |= loop->segment > 0;
    if (loop->size > largest->loop->size) largest = &shares[i];
  }
  for (int i = 0; i < kernel->loop_count; i++) shares[i].threads = threads_for(largest, reduces);
  return largest;
}

/* Most threads have no part in a small loop, and should learn that at once. */
static void write_own_rounds(Ptx *p, Share *share) {
  Reg end = share->loop->segment ? (Reg){""} : ptx_if(p, ptx_below(p, p->thread, ptx_number(p, share->most)));
  take_units(p, share);
  write_rounds(p, share, bz_choose_hand(share, 1, share));
  if (ptx_exists(end)) ptx_end_if(p, end);
}

static void add_blocks(Ptx *p, const Kernel *kernel) {
  Share *shares = ARENA_NEW(p->arena, Share, kernel->loop_count), *largest = begin_shares(p, kernel, shares);
  Hand hand = bz_choose_hand(shares, kernel->loop_count, largest);
  bool keeps_hand = hand.rounds == 1;
  if (keeps_hand) {
    take_units(p, largest);
    bz_deal(p, largest, &hand, own_start(p, &hand));
  }
  int64_t shared_bytes = 0;
  for (Share *share = shares; share < shares + kernel->loop_count; share++) {
    if (share > shares) ptx_barrier(p);
    share->count = largest->count;
    if (keeps_hand && share->most == largest->most)
      bz_write_elements(p, share, &hand);
    else
      write_own_rounds(p, share);
    if (share->loop->segment) {
      share->result = ptx_times(p, p->block, ptx_number(p, share->most / share->loop->length));
      bz_write_folds(p, share);
    }
    shared_bytes = MAX(shared_bytes, shared_bytes_of(share));
  }
  ptx_end(p, bz_ceil_div(kernel->units, kernel->block_units), largest->threads, shared_bytes);
}

/* ---- A lone reduction. These give the number of blocks. ---- */

/* A few segments of one row. */
static int64_t take_segments(Ptx *p, Share *share) {
  const Loop *loop = share->loop;
  int64_t segments = MAX(bz_block_elements(loop->size, 1) / loop->segment, 1);
  share->most = segments * loop->segment;
  share->grain = common_factor(loop->length, share->most);
  int64_t per_row = bz_ceil_div(loop->length, share->most), blocks = loop->outer * per_row;
  Reg row = ptx_divided(p, p->block, blocks, per_row), part = ptx_left_over(p, p->block, row, per_row);
  Reg most = ptx_number(p, share->most), length = ptx_number(p, loop->length), start = ptx_times(p, part, most);
  share->first = ptx_times_plus(p, row, length, start);
  share->count = ptx_least(p, most, ptx_minus(p, length, start));
  share->result = ptx_times_plus(p, part, ptx_number(p, segments * loop->outer), row);
  share->result_stride = loop->outer;
  return blocks;
}

/* One segment of a few columns. */
static int64_t take_columns(Ptx *p, Share *share) {
  const Loop *loop = share->loop;
  int bits = 0;
  while (1 << bits < loop->inner && (bits < FEWEST_COLUMN_BITS || loop->segment << bits < LARGE_BLOCK)) bits++;
  share->column_bits = bits;
  share->most = loop->segment << bits;
  share->grain = common_factor(common_factor(loop->size, loop->inner), 1 << bits);
  int64_t tiles = bz_ceil_div(loop->inner, 1 << bits), segments = bz_ceil_div(loop->length, loop->segment);
  int64_t blocks = loop->outer * segments * tiles;
  Reg band = ptx_divided(p, p->block, blocks, tiles), outer = ptx_divided(p, band, blocks, segments);
  Reg segment = ptx_left_over(p, band, outer, segments), width = ptx_number(p, 1 << bits);
  Reg column = ptx_times(p, ptx_left_over(p, p->block, band, tiles), width);
  Reg inner = ptx_number(p, loop->inner), length = ptx_number(p, loop->length), rows = ptx_number(p, loop->segment);
  Reg row = ptx_times(p, segment, rows);
  share->first = ptx_times_plus(p, ptx_times_plus(p, outer, length, row), inner, column);
  share->count = ptx_times(p, ptx_least(p, rows, ptx_minus(p, length, row)), width);
  share->columns = ptx_least(p, width, ptx_minus(p, inner, column));
  share->result = ptx_times_plus(p, ptx_times_plus(p, segment, ptx_number(p, loop->outer), outer), inner, column);
  return blocks;
}

static void add_lone_reduction(Ptx *p, const Kernel *kernel) {
  Share share = begin_share(p, kernel, kernel->loops);
  int64_t blocks = (share.loop->inner == 1 ? take_segments : take_columns)(p, &share);
  share.threads = threads_for(&share, true);
  write_rounds(p, &share, bz_choose_hand(&share, 1, &share));
  bz_write_folds(p, &share);
  ptx_end(p, blocks, share.threads, shared_bytes_of(&share));
}

void bz_add_kernel(Job *job, const Kernel *kernel) {
  if (!kernel->loops->size) {
    bz_refuse(job, "it has no elements to read");
    return;
  }
  Ptx p = ptx_begin(job);
  p.rounds = 1;
  (kernel->units ? add_blocks : add_lone_reduction)(&p, kernel);
}
