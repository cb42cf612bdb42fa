/* The scatter core. A loop has checked the indices already, and turned them into the offset of each block. There is a
 * thread for each element of each block. */
#include "cuda/codegen/access.h"
#include "cuda/codegen/compute.h"

enum { FEW_POSITIONS = 16, WIDE_BLOCK = 1 << 16 /* Elements, which are enough threads to keep a card busy. */ };

typedef struct {
  Ptx ptx;
  const Place *array, *offsets, *updates;
  Shape shape; /* The positions, then a block. */
  int leading; /* The rank of the positions. */
  Index *index;
} Indexer;

static int64_t size_of(const Indexer *x) { return bz_product(bz_ints(&x->shape)); }
static int64_t positions_of(const Indexer *x) { return bz_product(x->offsets->shape); }

static Indexer describe(const Core *core) {
  Indexer x = {.array = core->outputs, .offsets = &core->inputs[1], .updates = &core->inputs[2]};
  x.leading = x.offsets->shape.n;
  x.shape = bz_shape_from(x.updates->shape);
  memcpy(x.shape.dim, x.offsets->shape.v, (size_t)x.leading * sizeof(int));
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

/* The thread's element of the array, in items from its first. */
static Reg find_target(Indexer *x) {
  int64_t strides[BZ_MAX_RANK] = {0};
  memcpy(strides + x->leading, x->array->strides, (size_t)x->array->shape.n * sizeof *strides);
  return ptx_locate(&x->ptx, x->index, strides, 1,
                    ptx_load_item(&x->ptx, locate_in(x, x->offsets, x->leading), BZ_I64));
}

static Reg address_in(Ptx *p, const Place *place, Reg item) {
  return ptx_mad(p, item, ptx_imm(bz_itemsize(place->dtype)), ptx_address(p, place->slot, place->offset));
}

static Reg load_update(Indexer *x) {
  return ptx_load_item(&x->ptx, locate_in(x, x->updates, x->shape.rank), x->array->dtype);
}

/* If any two blocks either coincide or are disjoint, one thread can own the same element of every block, and apply the
 * updates in order. That pays with few positions, or with blocks that have enough elements to fill the GPU. */
static bool can_update_sequentially(const Indexer *x, const Indexing *indexing) {
  int64_t positions = positions_of(x);
  Ints block = bz_sublist(bz_ints(&x->shape), x->leading, x->shape.rank);
  if (positions > 1 && bz_blocks_may_overlap(indexing, block)) return false;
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
  if (positions_of(x) > UINT32_MAX) bz_unsupported(builder, "it has too many indices");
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
  Indexer x = describe(core);
  Combine how = ATTR(Combine, core);
  if (can_update_sequentially(&x, core->attr.data))
    add_sequential_updates(builder, &x, how);
  else if (how == COMBINE_REPLACE)
    add_last_writer_passes(builder, &x);
  else
    add_updates(builder, &x, how);
}
