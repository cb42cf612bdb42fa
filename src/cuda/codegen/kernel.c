/* Writes a fused kernel as PTX: divides its loops among blocks of threads. */
#include "cuda/codegen/loop.h"

/* A large kernel needs many loads in flight for each thread, and a small one as many threads as it can have. */
enum { LARGE = 1 << 19, LARGE_BLOCK = 2048, SMALL_BLOCK = 256, FEWEST_COLUMN_BITS = 5 };
/* Elements for each thread of a large kernel. With more of them a block has fewer threads, so more blocks are resident,
 * and some can load while others reduce. */
enum { LARGE_PER_THREAD = 8, REDUCING_PER_THREAD = 16 };

int64_t bz_block_elements(int64_t largest, int loop_count) { return largest >= LARGE ? LARGE_BLOCK : SMALL_BLOCK; }

static int threads_for(const LoopPart *largest, bool reduces) {
  int64_t each = largest->loop->size < LARGE ? 1 : reduces ? REDUCING_PER_THREAD : LARGE_PER_THREAD;
  return (int)MIN(bz_round_up(bz_ceil_div(largest->most, each), WARP), MOST_BLOCK_THREADS);
}

int64_t bz_tile_at(const LoopPart *part, int end) {
  int64_t at = part->kernel->block_bytes;
  for (const Inst *inst = part->ir.code.v; inst < part->ir.code.v + end; inst++)
    if (inst->op == IR_REDUCE) at += bz_round_up(part->most * inst->width, SLOT_ALIGNMENT);
  return at;
}

Reg bz_origin(Ptx *p, const LoopPart *part, const Operand *operand) {
  if (operand->kind == TERM_POSITION) return ptx_argument(p, operand->offset);
  if (operand->slot != BLOCK_SLOT) return ptx_address(p, operand->slot, operand->offset);
  Reg skipped = ptx_argument(p, -operand->unit_bytes * part->kernel->block_units);
  return ptx_mad(p, p->block, skipped, ptx_argument(p, operand->offset));
}

/* Lowers a loop to IR. Sums down columns become reductions, so that they too go through a tile. */
static LoopPart begin_part(Ptx *p, const Kernel *kernel, const Loop *loop) {
  Term *terms = bz_arena_copy(p->arena, loop->terms.v, (size_t)loop->terms.n * sizeof(Term));
  for (Term *term = terms; term < terms + loop->terms.n; term++) {
    if (term->kind == TERM_ACCUMULATE) term->kind = TERM_REDUCE;
    if (bz_term_has_operand(term->kind) && !bz_row_of(loop, &loop->operands[term->operand]).stride)
      term->kind = bz_once_a_row(term->kind);
  }
  LoopPart part = {kernel, loop, bz_ir(p->arena), .column_bits = -1, .result_stride = 1};
  part.ir.has_bfloat = true;
  bz_lower_terms(&part.ir, (Terms){terms, loop->terms.n});
  return part;
}

static Reg own_start(Ptx *p, const Fragment *fragment) { return ptx_mul(p, p->thread, ptx_imm(fragment->width)); }

/* Loops until each thread has covered its share of the block's elements. */
static void write_rounds(Ptx *p, const LoopPart *part, Fragment fragment) {
  p->rounds = MAX(p->rounds, fragment.rounds);
  Reg step = ptx_mul(p, p->threads, ptx_imm((int64_t)fragment.width * fragment.vectors));
  For loop = ptx_for(p, own_start(p, &fragment), part->count, step);
  bz_locate_fragment(p, part, &fragment, loop.index);
  bz_write_body(p, part, &fragment);
  ptx_end_for(p, &loop);
}

static int64_t shared_bytes_of(const LoopPart *part) { return bz_tile_at(part, part->ir.code.n); }

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* ---- Blocks of units ---- */

static void take_units(Ptx *p, LoopPart *part) {
  Reg most = ptx_argument(p, part->most);
  part->first = ptx_mul(p, p->block, most);
  part->count = ptx_min(p, most, ptx_sub(p, ptx_argument(p, part->loop->size), part->first));
}

/* Fills in a part for each of the kernel's loops, and returns the largest. */
static LoopPart *begin_parts(Ptx *p, const Kernel *kernel, LoopPart *parts) {
  LoopPart *largest = parts;
  bool reduces = false;
  for (int i = 0; i < kernel->loop_count; i++) {
    const Loop *loop = &kernel->loops[i];
    parts[i] = begin_part(p, kernel, loop);
    parts[i].most = loop->size / kernel->units * kernel->block_units;
    parts[i].grain = gcd(loop->size, parts[i].most);
    reduces |= loop->segment > 0;
    if (loop->size > largest->loop->size) largest = &parts[i];
  }
  for (int i = 0; i < kernel->loop_count; i++) parts[i].threads = threads_for(largest, reduces);
  return largest;
}

/* For a loop that does not use the kernel's common fragment. Most threads have nothing to do in a small loop, and skip
 * it at once. */
static void write_own_rounds(Ptx *p, LoopPart *part) {
  Reg end = part->loop->segment ? (Reg){""} : ptx_if(p, ptx_less(p, p->thread, ptx_argument(p, part->most)));
  take_units(p, part);
  write_rounds(p, part, bz_choose_fragment(part, 1, part));
  if (ptx_exists(end)) ptx_end_if(p, end);
}

static void add_blocks(Ptx *p, const Kernel *kernel) {
  LoopPart *parts = ARENA_NEW(p->arena, LoopPart, kernel->loop_count), *largest = begin_parts(p, kernel, parts);
  Fragment fragment = bz_choose_fragment(parts, kernel->loop_count, largest);
  bool keeps_fragment = fragment.rounds == 1;
  if (keeps_fragment) {
    take_units(p, largest);
    bz_locate_fragment(p, largest, &fragment, own_start(p, &fragment));
  }
  int64_t shared_bytes = 0;
  for (LoopPart *part = parts; part < parts + kernel->loop_count; part++) {
    if (part > parts) ptx_barrier(p);
    part->count = largest->count;
    if (keeps_fragment && part->most == largest->most)
      bz_write_body(p, part, &fragment);
    else
      write_own_rounds(p, part);
    if (part->loop->segment) {
      part->result = ptx_mul(p, p->block, ptx_argument(p, part->most / part->loop->length));
      bz_write_reductions(p, part);
    }
    shared_bytes = MAX(shared_bytes, shared_bytes_of(part));
  }
  ptx_end(p, bz_ceil_div(kernel->units, kernel->block_units), largest->threads, shared_bytes);
}

/* ---- A kernel of one reduction that is split into segments. The take_ functions return the number of blocks. ---- */

/* Each block takes a few segments of one row. */
static int64_t take_segments(Ptx *p, LoopPart *part) {
  const Loop *loop = part->loop;
  int64_t segments = MAX(bz_block_elements(loop->size, 1) / loop->segment, 1);
  part->most = segments * loop->segment;
  part->grain = gcd(loop->length, part->most);
  int64_t per_row = bz_ceil_div(loop->length, part->most), blocks = loop->outer * per_row;
  Reg row = ptx_div(p, p->block, blocks, per_row), piece = ptx_remainder(p, p->block, row, per_row);
  Reg most = ptx_argument(p, part->most), length = ptx_argument(p, loop->length), start = ptx_mul(p, piece, most);
  part->first = ptx_mad(p, row, length, start);
  part->count = ptx_min(p, most, ptx_sub(p, length, start));
  part->result = ptx_mad(p, piece, ptx_argument(p, segments * loop->outer), row);
  part->result_stride = loop->outer;
  return blocks;
}

/* Each block takes one segment of a few columns. */
static int64_t take_columns(Ptx *p, LoopPart *part) {
  const Loop *loop = part->loop;
  int bits = 0;
  while (1 << bits < loop->inner && (bits < FEWEST_COLUMN_BITS || loop->segment << bits < LARGE_BLOCK)) bits++;
  part->column_bits = bits;
  part->most = loop->segment << bits;
  part->grain = gcd(gcd(loop->size, loop->inner), 1 << bits);
  int64_t tiles = bz_ceil_div(loop->inner, 1 << bits), segments = bz_ceil_div(loop->length, loop->segment);
  int64_t blocks = loop->outer * segments * tiles;
  Reg strip = ptx_div(p, p->block, blocks, tiles), outer = ptx_div(p, strip, blocks, segments);
  Reg segment = ptx_remainder(p, strip, outer, segments), width = ptx_argument(p, 1 << bits);
  Reg column = ptx_mul(p, ptx_remainder(p, p->block, strip, tiles), width);
  Reg inner = ptx_argument(p, loop->inner), length = ptx_argument(p, loop->length),
      rows = ptx_argument(p, loop->segment);
  Reg row = ptx_mul(p, segment, rows);
  part->first = ptx_mad(p, ptx_mad(p, outer, length, row), inner, column);
  part->count = ptx_mul(p, ptx_min(p, rows, ptx_sub(p, length, row)), width);
  part->columns = ptx_min(p, width, ptx_sub(p, inner, column));
  part->result = ptx_mad(p, ptx_mad(p, segment, ptx_argument(p, loop->outer), outer), inner, column);
  return blocks;
}

static void add_split_reduction(Ptx *p, const Kernel *kernel) {
  LoopPart part = begin_part(p, kernel, kernel->loops);
  int64_t blocks = (part.loop->inner == 1 ? take_segments : take_columns)(p, &part);
  part.threads = threads_for(&part, true);
  write_rounds(p, &part, bz_choose_fragment(&part, 1, &part));
  bz_write_reductions(p, &part);
  ptx_end(p, blocks, part.threads, shared_bytes_of(&part));
}

void bz_add_kernel(OffloadBuilder *builder, const Kernel *kernel) {
  if (!kernel->loops->size) {
    bz_unsupported(builder, "it has no elements to read");
    return;
  }
  Ptx p = ptx_begin(builder);
  p.rounds = 1;
  (kernel->units ? add_blocks : add_split_reduction)(&p, kernel);
}
