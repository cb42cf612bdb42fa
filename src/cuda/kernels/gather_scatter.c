/* Gather and scatter. The index arrays broadcast to a shape of positions, and at each position they select one block of
 * the array. There is a thread for each element of each block. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"

typedef struct {
  Ptx ptx;
  const Core *core;
  const Place *array; /* What the indices point into. */
  Shape shape;        /* The positions, then a block. */
  int leading;        /* The rank of the positions. */
  Index *index;
} Indexer;

static bool scatters(const Core *core) { return core->routine == ROUTINE_SCATTER; }
static const Place *blocks_of(const Core *core) {
  return scatters(core) ? &core->inputs[core->input_count - 1] : core->outputs;
}
static const Place *indices_along(const Core *core, int axis) {
  int k = ((const Indexing *)core->attr.data)->axis[axis].index;
  return k < 0 ? NULL : &core->inputs[1 + k];
}

static int block_extent(const Core *core, int axis) {
  Ints blocks = blocks_of(core)->shape;
  return blocks.v[blocks.n - core->inputs->shape.n + axis];
}

/* Failures are numbered by position, and then by axis, so the least is the one that the CPU would report. */
static Error *explain(const Core *core, uint32_t failure, uint64_t index) {
  int axis = (int)(failure % (uint32_t)core->inputs->shape.n);
  return bz_index_error(scatters(core) ? "scatter" : "gather", index, indices_along(core, axis)->dtype, axis,
                        core->inputs->shape.v[axis], block_extent(core, axis));
}

static int64_t size_of(const Indexer *x) { return bz_product(bz_ints(&x->shape)); }
static int64_t positions_of(const Indexer *x) { return bz_product(bz_sublist(bz_ints(&x->shape), 0, x->leading)); }

static Indexer describe(OffloadBuilder *builder, const Core *core) {
  Ints blocks = blocks_of(core)->shape;
  Indexer x = {
      .core = core, scatters(core) ? core->outputs : core->inputs, .leading = blocks.n - core->inputs->shape.n};
  x.shape = bz_shape_from(bz_sublist(blocks, 0, x.leading));
  for (int k = 1; k < core->input_count - scatters(core); k++) bz_broadcast_with(&x.shape, core->inputs[k].shape);
  if (positions_of(&x) >= UINT32_MAX / BZ_MAX_RANK) bz_unsupported(builder, "it has too many indices");
  for (int axis = x.leading; axis < blocks.n; axis++) x.shape.dim[x.shape.rank++] = blocks.v[axis];
  builder->offload->explain = explain;
  return x;
}

static Ptx *begin_pass(OffloadBuilder *builder, Indexer *x) {
  x->ptx = ptx_begin(builder);
  x->index = ptx_index(&x->ptx, bz_ints(&x->shape), ptx_one_thread_each(&x->ptx, size_of(x)));
  return &x->ptx;
}

/* The thread's element of an array that broadcasts to the first `rank` axes. */
static Reg locate_in(Indexer *x, const Place *place, int rank) {
  int64_t strides[BZ_MAX_RANK] = {0};
  bz_broadcast_strides(place->shape, place->strides, rank, strides);
  return ptx_locate(&x->ptx, x->index, strides, bz_itemsize(place->dtype),
                    ptx_address(&x->ptx, place->slot, place->offset));
}

void ptx_report_bad_index(Ptx *p, Reg number, Reg index) {
  Reg failure = OP(p, B64, "shl.b64", number, ptx_imm(32));
  Reg fault = ptx_address(p, FAULT_SLOT, 0), low = OP(p, B64, "and.b64", index, ptx_imm(UINT32_MAX));
  DO(p, "red.global.min.u64", ptx_at(fault, offsetof(Fault, low)), OP(p, B64, "or.b64", failure, low));
  Reg high = OP(p, B64, "shr.u64", index, ptx_imm(32));
  DO(p, "red.global.min.u64", ptx_at(fault, offsetof(Fault, high)), OP(p, B64, "or.b64", failure, high));
  Reg flag = ptx_address(p, FAULT_FLAG_SLOT, 0);
  ptx_store_item(p, flag, 4, OP(p, B32, "mov.b32", ptx_imm(1)));
}

/* Where the block starts along the axis. A bad index counts as 0, and is reported. */
static Reg start_along(Indexer *x, int axis, const Place *indices) {
  Ptx *p = &x->ptx;
  bool has_sign = bz_is_signed(indices->dtype);
  int extent = x->array->shape.v[axis];
  Reg index = ptx_load_item(p, locate_in(x, indices, x->leading), indices->dtype);
  if (bz_itemsize(indices->dtype) < 8) index = OP(p, B64, has_sign ? "cvt.s64.s32" : "cvt.u64.u32", index);
  Reg start = OP(p, B64, "mov.b64", index);
  if (has_sign) {
    Reg from_end = ptx_add(p, index, ptx_argument(p, extent));
    DO(p, "selp.b64", start, from_end, index, ptx_less(p, index, ptx_imm(0)));
  }
  Reg end = ptx_if(p, OP(p, PRED, "setp.gt.u64", start, ptx_argument(p, extent - block_extent(x->core, axis))));
  Reg position = ptx_quotient_at(p, x->index, x->leading);
  ptx_report_bad_index(p, ptx_mad(p, position, ptx_imm(x->array->shape.n), ptx_imm(axis)), index);
  DO(p, "mov.b64", start, ptx_imm(0));
  ptx_end_if(p, end);
  return start;
}

/* The thread's element of the array, in items from its first. */
static Reg find_target(Indexer *x) {
  Ptx *p = &x->ptx;
  int64_t strides[BZ_MAX_RANK] = {0};
  memcpy(strides + x->leading, x->array->strides, (size_t)x->array->shape.n * sizeof *strides);
  Reg target = ptx_locate(p, x->index, strides, 1, OP(p, B64, "mov.b64", ptx_imm(0)));
  for (int axis = 0; axis < x->array->shape.n; axis++) {
    if (!indices_along(x->core, axis)) continue;
    Reg start = start_along(x, axis, indices_along(x->core, axis));
    target = ptx_mad(p, start, ptx_argument(p, x->array->strides[axis]), target);
  }
  return target;
}

static Reg address_in(Ptx *p, const Place *place, Reg item) {
  return ptx_mad(p, item, ptx_imm(bz_itemsize(place->dtype)), ptx_address(p, place->slot, place->offset));
}

void bz_add_gather(OffloadBuilder *builder, const Core *core) {
  Indexer x = describe(builder, core);
  Ptx *p = begin_pass(builder, &x);
  Reg item = ptx_load_item(p, address_in(p, x.array, find_target(&x)), x.array->dtype);
  ptx_store_item(p, locate_in(&x, core->outputs, x.shape.rank), bz_itemsize(x.array->dtype), item);
  ptx_end_one_thread_each(p, size_of(&x));
}

/* ---- Scatter ---- */

enum { FEW_POSITIONS = 16, WIDE_BLOCK = 1 << 16 /* Elements, which are enough threads to keep a card busy. */ };

static Reg load_update(Indexer *x) {
  return ptx_load_item(&x->ptx, locate_in(x, blocks_of(x->core), x->shape.rank), x->array->dtype);
}

/* If any two blocks either coincide or are disjoint, one thread can own the same element of every block, and apply the
 * updates in order. That pays with few positions, or with blocks that have enough elements to fill the GPU. */
static bool can_update_sequentially(const Indexer *x) {
  int64_t positions = positions_of(x);
  for (int axis = 0; positions > 1 && axis < x->array->shape.n; axis++)
    if (indices_along(x->core, axis) && block_extent(x->core, axis) > 1) return false;
  return positions <= FEW_POSITIONS || size_of(x) / positions >= WIDE_BLOCK;
}

/* Needs no atomics, and gives the same bits as the CPU. */
static void add_sequential_updates(OffloadBuilder *builder, Indexer *x, Combine how) {
  int64_t block = size_of(x) / positions_of(x);
  Dtype dtype = x->array->dtype;
  x->ptx = ptx_begin(builder);
  Ptx *p = &x->ptx;
  Reg first = ptx_one_thread_each(p, block), end = ptx_argument(p, size_of(x));
  For loop = ptx_for(p, first, end, ptx_argument(p, block));
  x->index = ptx_index(p, bz_ints(&x->shape), loop.index);
  Reg item = load_update(x), address = address_in(p, x->array, find_target(x));
  if (how != COMBINE_REPLACE)
    item = ptx_combine(p, bz_fold_of(how), bz_lane_of(dtype), ptx_load_item(p, address, dtype), item);
  ptx_store_item(p, address, bz_itemsize(dtype), item);
  ptx_end_for(p, &loop);
  p->rounds = positions_of(x);
  ptx_end_one_thread_each(p, block);
}

static void combine_by_cas(Ptx *p, MicroOp fold, Lane lane, Reg address, Reg update) {
  int bits = 8 * bz_lane_size(lane);
  Reg seen = OP(p, ptx_kind_of(lane), NAMED("ld.volatile.global.b%d", bits), ptx_at(address, 0)), top = ptx_label(p);
  ptx_place_label(p, top);
  Reg old = OP(p, ptx_kind_of(lane), NAMED("mov.b%d", bits), seen), combined = ptx_combine(p, fold, lane, old, update);
  Reg end = ptx_if(p, OP(p, PRED, NAMED("setp.ne.b%d", bits), combined, old));
  DO(p, NAMED("atom.global.cas.b%d", bits), seen, ptx_at(address, 0), old, combined);
  ptx_jump_if(p, OP(p, PRED, NAMED("setp.ne.b%d", bits), seen, old), top);
  ptx_end_if(p, end);
}

/* The hardware's atomic float32 add flushes subnormals. That cannot matter beside an update of 2^-100 or more, and
 * smaller updates use compare-and-swap. */
static void add_atomically(Ptx *p, Lane lane, Reg address, Reg update) {
  Reg done = ptx_label(p);
  if (lane == LANE_F32) {
    Reg end = ptx_if(p, OP(p, PRED, "setp.lt.f32", OP(p, B32, "abs.f32", update), ptx_format("0f0D800000")));
    combine_by_cas(p, IR_ADD, lane, address, update);
    ptx_jump(p, done);
    ptx_end_if(p, end);
  }
  DO(p, NAMED("red.global.add.%c%d", bz_lane_is_float(lane) ? 'f' : 'u', 8 * bz_lane_size(lane)), ptx_at(address, 0),
     update);
  ptx_place_label(p, done);
}

/* Updates to one element are combined in no fixed order. */
static void add_updates(OffloadBuilder *builder, Indexer *x, Combine how) {
  Ptx *p = begin_pass(builder, x);
  Reg update = load_update(x), address = address_in(p, x->array, find_target(x));
  if (how == COMBINE_SUM)
    add_atomically(p, bz_lane_of(x->array->dtype), address, update);
  else
    combine_by_cas(p, bz_fold_of(how), bz_lane_of(x->array->dtype), address, update);
  ptx_end_one_thread_each(p, size_of(x));
}

/* When several updates replace one element, the last must win. A table records the greatest position that targets each
 * element, and then only that position writes. */
static void add_last_writer_passes(OffloadBuilder *builder, Indexer *x) {
  enum { CLEAR, CLAIM, WRITE, PASS_COUNT };
  Place winners = bz_take_scratch(builder, BZ_U32, x->array->shape);
  for (int pass = 0; pass < PASS_COUNT; pass++) {
    Ptx *p = begin_pass(builder, x);
    Reg target = find_target(x), entry = address_in(p, &winners, target);
    Reg position = ptx_low_word(p, ptx_quotient_at(p, x->index, x->leading));
    if (pass == CLEAR) ptx_store_item(p, entry, 4, OP(p, B32, "mov.b32", ptx_imm(0)));
    if (pass == CLAIM) DO(p, "red.global.max.u32", ptx_at(entry, 0), position);
    if (pass == WRITE) {
      ptx_line(p, "@%s ret;", OP(p, PRED, "setp.ne.b32", ptx_load_item(p, entry, BZ_U32), position).v);
      Reg update = load_update(x);
      ptx_store_item(p, address_in(p, x->array, target), bz_itemsize(x->array->dtype), update);
    }
    ptx_end_one_thread_each(p, size_of(x));
  }
}

void bz_add_scatter(OffloadBuilder *builder, const Core *core) {
  bz_add_start_from_input(builder, core);
  Indexer x = describe(builder, core);
  Combine how = ATTR(Combine, core);
  if (!size_of(&x)) return;
  if (can_update_sequentially(&x))
    add_sequential_updates(builder, &x, how);
  else if (how == COMBINE_REPLACE)
    add_last_writer_passes(builder, &x);
  else
    add_updates(builder, &x, how);
}
