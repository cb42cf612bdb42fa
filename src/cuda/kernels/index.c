/* Gather and scatter, with a thread for each element of each block. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"

typedef struct {
  Ptx ptx;
  const Core *core;
  const Place *array; /* What the indices point into. */
  Shape shape;        /* The places, then a block. */
  int leading;        /* The rank of the places. */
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

/* Failures are numbered by place, and then by axis, so the least is the one that the CPU would name. */
static Error *explain(const Core *core, uint32_t failure, uint64_t index) {
  int axis = (int)(failure % (uint32_t)core->inputs->shape.n);
  return bz_index_error(scatters(core) ? "scatter" : "gather", index, indices_along(core, axis)->dtype, axis,
                        core->inputs->shape.v[axis], block_extent(core, axis));
}

static int64_t size_of(const Indexer *x) { return bz_product(bz_ints(&x->shape)); }
static int64_t places_of(const Indexer *x) { return bz_product(bz_sublist(bz_ints(&x->shape), 0, x->leading)); }

static Indexer describe(Job *job, const Core *core) {
  Ints blocks = blocks_of(core)->shape;
  Indexer x = {
      .core = core, scatters(core) ? core->outputs : core->inputs, .leading = blocks.n - core->inputs->shape.n};
  x.shape = bz_shape_from(bz_sublist(blocks, 0, x.leading));
  for (int k = 1; k < core->input_count - scatters(core); k++) bz_broadcast_with(&x.shape, core->inputs[k].shape);
  if (places_of(&x) >= UINT32_MAX / BZ_MAX_RANK) bz_refuse(job, "it has too many indices");
  for (int axis = x.leading; axis < blocks.n; axis++) x.shape.dim[x.shape.rank++] = blocks.v[axis];
  job->offload->explain = explain;
  return x;
}

static Ptx *begin_pass(Job *job, Indexer *x) {
  x->ptx = ptx_begin(job);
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

void ptx_report(Ptx *p, Reg number, Reg index) {
  Reg failure = OP(p, B64, "shl.b64", number, ptx_imm(32));
  Reg fault = ptx_address(p, FAULT_SLOT, 0), low = OP(p, B64, "and.b64", index, ptx_imm(UINT32_MAX));
  DO(p, "red.global.min.u64", ptx_at(fault, offsetof(Fault, low)), OP(p, B64, "or.b64", failure, low));
  Reg high = OP(p, B64, "shr.u64", index, ptx_imm(32));
  DO(p, "red.global.min.u64", ptx_at(fault, offsetof(Fault, high)), OP(p, B64, "or.b64", failure, high));
  Reg alarm = ptx_address(p, ALARM_SLOT, 0);
  ptx_store_item(p, alarm, 4, OP(p, B32, "mov.b32", ptx_imm(1)));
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
    Reg from_end = ptx_plus(p, index, ptx_number(p, extent));
    DO(p, "selp.b64", start, from_end, index, ptx_below(p, index, ptx_imm(0)));
  }
  Reg end = ptx_if(p, OP(p, PRED, "setp.gt.u64", start, ptx_number(p, extent - block_extent(x->core, axis))));
  Reg place = ptx_quotient_at(p, x->index, x->leading);
  ptx_report(p, ptx_times_plus(p, place, ptx_imm(x->array->shape.n), ptx_imm(axis)), index);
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
    target = ptx_times_plus(p, start, ptx_number(p, x->array->strides[axis]), target);
  }
  return target;
}

static Reg address_in(Ptx *p, const Place *place, Reg item) {
  return ptx_times_plus(p, item, ptx_imm(bz_itemsize(place->dtype)), ptx_address(p, place->slot, place->offset));
}

void bz_add_gather(Job *job, const Core *core) {
  Indexer x = describe(job, core);
  Ptx *p = begin_pass(job, &x);
  Reg item = ptx_load_item(p, address_in(p, x.array, find_target(&x)), x.array->dtype);
  ptx_store_item(p, locate_in(&x, core->outputs, x.shape.rank), bz_itemsize(x.array->dtype), item);
  ptx_end_one_thread_each(p, size_of(&x));
}

/* ---- Scatter ---- */

enum { FEW_PLACES = 16, WIDE_BLOCK = 1 << 16 /* Elements, which are enough threads to keep a card busy. */ };

static Reg load_update(Indexer *x) {
  return ptx_load_item(&x->ptx, locate_in(x, blocks_of(x->core), x->shape.rank), x->array->dtype);
}

/* If any two blocks either coincide or lie apart, a thread can have one element of every block to itself. */
static bool can_go_in_turn(const Indexer *x) {
  int64_t places = places_of(x);
  for (int axis = 0; places > 1 && axis < x->array->shape.n; axis++)
    if (indices_along(x->core, axis) && block_extent(x->core, axis) > 1) return false;
  return places <= FEW_PLACES || size_of(x) / places >= WIDE_BLOCK;
}

/* This needs no atomics, and gives the CPU's bits. */
static void add_in_turn(Job *job, Indexer *x, Combine how) {
  int64_t block = size_of(x) / places_of(x);
  Dtype dtype = x->array->dtype;
  x->ptx = ptx_begin(job);
  Ptx *p = &x->ptx;
  Reg first = ptx_one_thread_each(p, block), end = ptx_number(p, size_of(x));
  For loop = ptx_for(p, first, end, ptx_number(p, block));
  x->index = ptx_index(p, bz_ints(&x->shape), loop.index);
  Reg item = load_update(x), address = address_in(p, x->array, find_target(x));
  if (how != COMBINE_REPLACE)
    item = ptx_combine(p, bz_fold_of(how), bz_lane_of(dtype), ptx_load_item(p, address, dtype), item);
  ptx_store_item(p, address, bz_itemsize(dtype), item);
  ptx_end_for(p, &loop);
  p->rounds = places_of(x);
  ptx_end_one_thread_each(p, block);
}

static void combine_by_exchange(Ptx *p, MicroOp fold, Lane lane, Reg address, Reg update) {
  int bits = 8 * bz_lane_size(lane);
  Reg seen = OP(p, ptx_kind_of(lane), NAMED("ld.volatile.global.b%d", bits), ptx_at(address, 0)), top = ptx_label(p);
  ptx_place_label(p, top);
  Reg old = OP(p, ptx_kind_of(lane), NAMED("mov.b%d", bits), seen), combined = ptx_combine(p, fold, lane, old, update);
  Reg end = ptx_if(p, OP(p, PRED, NAMED("setp.ne.b%d", bits), combined, old));
  DO(p, NAMED("atom.global.cas.b%d", bits), seen, ptx_at(address, 0), old, combined);
  ptx_jump_if(p, OP(p, PRED, NAMED("setp.ne.b%d", bits), seen, old), top);
  ptx_end_if(p, end);
}

/* The hardware's float32 sum flushes subnormals, which cannot matter beside an update of 2^-100 or more. */
static void add_atomically(Ptx *p, Lane lane, Reg address, Reg update) {
  Reg done = ptx_label(p);
  if (lane == LANE_F32) {
    Reg end = ptx_if(p, OP(p, PRED, "setp.lt.f32", OP(p, B32, "abs.f32", update), ptx_spell("0f0D800000")));
    combine_by_exchange(p, IR_ADD, lane, address, update);
    ptx_jump(p, done);
    ptx_end_if(p, end);
  }
  DO(p, NAMED("red.global.add.%c%d", bz_lane_is_float(lane) ? 'f' : 'u', 8 * bz_lane_size(lane)), ptx_at(address, 0),
     update);
  ptx_place_label(p, done);
}

/* Updates to one element are combined in no fixed order. */
static void add_updates(Job *job, Indexer *x, Combine how) {
  Ptx *p = begin_pass(job, x);
  Reg update = load_update(x), address = address_in(p, x->array, find_target(x));
  if (how == COMBINE_SUM)
    add_atomically(p, bz_lane_of(x->array->dtype), address, update);
  else
    combine_by_exchange(p, bz_fold_of(how), bz_lane_of(x->array->dtype), address, update);
  ptx_end_one_thread_each(p, size_of(x));
}

/* Of several updates to one element the last counts. So a table learns which place that is, and only it writes. */
static void add_election(Job *job, Indexer *x) {
  enum { CLEAR, STAND, WRITE, PASS_COUNT };
  Place winners = bz_take_spare(job, BZ_U32, x->array->shape);
  for (int pass = 0; pass < PASS_COUNT; pass++) {
    Ptx *p = begin_pass(job, x);
    Reg target = find_target(x), entry = address_in(p, &winners, target);
    Reg place = ptx_low_word(p, ptx_quotient_at(p, x->index, x->leading));
    if (pass == CLEAR) ptx_store_item(p, entry, 4, OP(p, B32, "mov.b32", ptx_imm(0)));
    if (pass == STAND) DO(p, "red.global.max.u32", ptx_at(entry, 0), place);
    if (pass == WRITE) {
      ptx_line(p, "@%s ret;", OP(p, PRED, "setp.ne.b32", ptx_load_item(p, entry, BZ_U32), place).v);
      Reg update = load_update(x);
      ptx_store_item(p, address_in(p, x->array, target), bz_itemsize(x->array->dtype), update);
    }
    ptx_end_one_thread_each(p, size_of(x));
  }
}

void bz_add_scatter(Job *job, const Core *core) {
  bz_add_start_from_input(job, core);
  Indexer x = describe(job, core);
  Combine how = ATTR(Combine, core);
  if (!size_of(&x)) return;
  if (can_go_in_turn(&x))
    add_in_turn(job, &x, how);
  else if (how == COMBINE_REPLACE)
    add_election(job, &x);
  else
    add_updates(job, &x, how);
}
