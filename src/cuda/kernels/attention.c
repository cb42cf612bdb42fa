/* Attention, with a block of threads for each query. Each of its n warps takes every nth key, with its lanes across the
 * features, and keeps an online softmax (Milakov and Gimelshein, 2018). The warps' results are then merged in order. */
#include "cuda/kernels/floats.h"
#include "prims/masking.h"

#include <float.h>
#include <math.h>

enum { BATCH, HEAD, POSITION, FEATURE, AXES };
enum { QUERIES, KEYS, VALUES, MASK };
enum { MOST_FEATURES = 512, MOST_EACH = MOST_FEATURES / WARP };
enum { MOST_AT_ONCE = 4, ITEMS_IN_FLIGHT = 16 /* Of keys, for a lane. Values take as many again. */ };

/* How a lane reads the rows of an array: it takes every WARP-th feature, starting at its own number. */
typedef struct {
  Dtype dtype;
  int count;
  Reg start, step; /* The lane's first feature in the first row, and the bytes to the next row. */
  Reg offsets[MOST_EACH];
  /* Set if the features do not divide among the lanes: whether this lane's last feature exists. If it does not, the
   * lane reads the row's last feature instead. */
  Reg has_last;
} Rows;

typedef struct {
  Ptx *p;
  const Core *core;
  Attention how;
  Reg at[FEATURE], lane, warp, warps;
  Rows keys, values;
  Reg mask, mask_step, sees_none;
  Reg query[MOST_EACH], peak, total, sums[MOST_EACH];
} AttentionKernel;

/* What a warp leaves in shared memory. */
typedef struct {
  float peak, total, sums[];
} WarpState;

/* ---- Dynamic extents. The result's shape is fixed, but the keys, values and mask may be slices that grow. ---- */

/* values[0] has the number of keys in its low half, and in its high half the query heads for each key head. values[1]
 * has a bit for each axis along which the mask is not broadcast. */
static void find_extents(const Core *core, const GpuAddress *slots, uint64_t values[2]) {
  const int *keys = core->inputs[KEYS].shape.v;
  values[0] = (uint64_t)(core->outputs->shape.v[HEAD] / keys[HEAD]) << 32 | (uint64_t)keys[POSITION];
  Ints mask = ATTR(Attention, core).has_mask ? core->inputs[MASK].shape : NO_INTS;
  for (int k = 0; k < mask.n; k++) values[1] |= (uint64_t)(mask.v[k] > 1) << (AXES - mask.n + k);
}

static int most_features(const Core *core) {
  return MAX(core->inputs[KEYS].shape.v[FEATURE], core->inputs[VALUES].shape.v[FEATURE]);
}

static void check(OffloadBuilder *builder, const Core *core) {
  const Place *in = core->inputs;
  for (int k = QUERIES; k <= VALUES; k++)
    if (!bz_product(in[k].shape)) bz_unsupported(builder, "it has no elements to read");
  if (most_features(core) > MOST_FEATURES) bz_unsupported(builder, "its heads have more than 512 features");
}

/* ---- Operands ---- */

static Reg stride_of(Ptx *p, const Place *x, int axis) {
  return ptx_argument(p, x->strides[axis] * bz_itemsize(x->dtype));
}

static Rows rows_of(const AttentionKernel *a, const Place *x, Reg head) {
  Ptx *p = a->p;
  int features = x->shape.v[FEATURE], itemsize = bz_itemsize(x->dtype);
  Rows rows = {x->dtype, (int)bz_ceil_div(features, WARP), .start = ptx_address(p, x->slot, x->offset)};
  rows.step = stride_of(p, x, POSITION);
  Reg stride = x->strides[FEATURE] == 1 ? ptx_imm(itemsize) : stride_of(p, x, FEATURE);
  rows.start = ptx_mad(p, a->at[BATCH], stride_of(p, x, BATCH), rows.start);
  rows.start = ptx_mad(p, head, stride_of(p, x, HEAD), rows.start);
  rows.start = ptx_mad(p, a->lane, stride, rows.start);
  for (int i = 0; i < rows.count; i++) {
    Reg distance = OP(p, B64, "mov.b64", ptx_imm((int64_t)i * WARP));
    if ((i + 1) * WARP > features) {
      Reg to_last = ptx_sub(p, ptx_argument(p, features - 1), a->lane);
      rows.has_last = OP(p, PRED, "setp.le.s64", distance, to_last);
      distance = ptx_min(p, distance, to_last);
    }
    rows.offsets[i] = ptx_mul(p, distance, stride);
  }
  return rows;
}

/* Lanes past the row's last feature get 0. */
static void load_row(Ptx *p, const Rows *rows, Reg number, Reg *items) {
  Reg row = ptx_mad(p, number, rows->step, rows->start), *last = &items[rows->count - 1];
  for (int i = 0; i < rows->count; i++) items[i] = ptx_load_float(p, ptx_add(p, row, rows->offsets[i]), rows->dtype);
  if (ptx_exists(rows->has_last)) *last = OP(p, B32, "selp.f32", *last, ptx_float(0), rows->has_last);
}

static void load_query(AttentionKernel *a) {
  Ptx *p = a->p;
  Rows queries = rows_of(a, &a->core->inputs[QUERIES], a->at[HEAD]);
  load_row(p, &queries, a->at[POSITION], a->query);
  uint32_t bits;
  memcpy(&bits, &a->how.scale, sizeof bits);
  Reg scale = ptx_low_word(p, ptx_argument(p, bits));
  for (int i = 0; i < queries.count; i++) a->query[i] = OP(p, B32, "mul.rn.f32", a->query[i], scale);
}

static void find_mask(AttentionKernel *a) {
  Ptx *p = a->p;
  const Place *mask = &a->core->inputs[MASK];
  Reg axes = ptx_address(p, SECOND_DYNAMIC_SLOT, 0);
  a->mask = ptx_address(p, mask->slot, mask->offset);
  a->mask_step = ptx_imm(0);
  for (int k = 0, axis = AXES - mask->shape.n; axis < AXES; k++, axis++) {
    Reg moves = OP(p, B64, "and.b64", OP(p, B64, "shr.u64", axes, ptx_imm(axis)), ptx_imm(1));
    Reg stride = ptx_mul(p, moves, stride_of(p, mask, k));
    if (axis == AXES - 1)
      a->mask_step = stride;
    else
      a->mask = ptx_mad(p, a->at[axis], stride, a->mask);
  }
}

/* Returns the number of keys to read. If the causal mask hides every key from a query, the query averages over them
 * all. */
static Reg find_keys(AttentionKernel *a) {
  Ptx *p = a->p;
  Reg extents = ptx_address(p, FIRST_DYNAMIC_SLOT, 0), count = OP(p, B64, "and.b64", extents, ptx_imm(UINT32_MAX));
  Reg group = ptx_low_word(p, OP(p, B64, "shr.u64", extents, ptx_imm(32)));
  Reg head = OP(p, B64, "cvt.u64.u32", OP(p, B32, "div.u32", ptx_low_word(p, a->at[HEAD]), group));
  a->keys = rows_of(a, &a->core->inputs[KEYS], head);
  a->values = rows_of(a, &a->core->inputs[VALUES], head);
  if (!a->how.causal) return count;
  Reg later = ptx_sub(p, ptx_argument(p, a->core->outputs->shape.v[POSITION] - 1), a->at[POSITION]);
  Reg visible = ptx_sub(p, count, later);
  a->sees_none = ptx_less(p, visible, ptx_imm(1));
  return OP(p, B64, "selp.b64", count, visible, a->sees_none);
}

/* ---- The softmax ---- */

/* e^(x - peak) */
static Reg exp_relative_to(Ptx *p, Reg x, Reg peak) {
  Reg gap = OP(p, B32, "sub.rn.f32", x, peak);
  return OP(p, B32, "ex2.approx.f32", OP(p, B32, "mul.rn.f32", gap, ptx_float((float)M_LOG2E)));
}

static void remove_junk(Ptx *p, Reg x) {
  Reg is_sound = OP(p, PRED, "setp.le.f32", OP(p, B32, "abs.f32", x), ptx_float(BZ_JUNK_ABOVE));
  DO(p, "selp.f32", x, x, ptx_float(0), is_sound);
}

/* Zeroes huge or NaN scores and values of a key that the mask hides: see prims/masking.h. A warp's lanes all have the
 * same key, so the branch does not diverge. */
static void remove_hidden_junk(const AttentionKernel *a, Reg score, const Reg *value, Reg mask) {
  Ptx *p = a->p;
  Reg end =
      ptx_if(p, a->core->inputs[MASK].dtype == BZ_BOOL ? OP(p, PRED, "setp.eq.b32", mask, ptx_imm(0))
                                                       : OP(p, PRED, "setp.le.f32", mask, ptx_float(BZ_HIDING_TERM)));
  remove_junk(p, score);
  for (int i = 0; i < a->values.count; i++) remove_junk(p, value[i]);
  ptx_end_if(p, end);
}

/* The query's masked score for a key. May also clear the key's value: see remove_hidden_junk. */
static Reg score_of(const AttentionKernel *a, const Reg *key, const Reg *value, Reg mask) {
  Ptx *p = a->p;
  Reg score = ptx_float(0), hidden = ptx_float(-FLT_MAX);
  for (int i = 0; i < a->keys.count; i++) score = OP(p, B32, "fma.rn.f32", a->query[i], key[i], score);
  score = ptx_warp_sum(p, score);
  if (a->how.causal) return OP(p, B32, "selp.f32", hidden, score, a->sees_none);
  if (!a->how.has_mask) return score;
  remove_hidden_junk(a, score, value, mask);
  if (a->core->inputs[MASK].dtype != BZ_BOOL) return OP(p, B32, "add.rn.f32", score, mask);
  return OP(p, B32, "selp.f32", score, hidden, OP(p, PRED, "setp.ne.b32", mask, ptx_imm(0)));
}

static void raise_peak(const AttentionKernel *a, const Reg *scores, int count) {
  Ptx *p = a->p;
  Reg before = OP(p, B32, "mov.f32", a->peak);
  for (int k = 0; k < count; k++) DO(p, "max.f32", a->peak, a->peak, scores[k]);
  Reg shrink = exp_relative_to(p, before, a->peak);
  DO(p, "mul.rn.f32", a->total, a->total, shrink);
  for (int i = 0; i < a->values.count; i++) DO(p, "mul.rn.f32", a->sums[i], a->sums[i], shrink);
}

/* Loops over the keys, `count` at a time with all their loads first. Returns the first key that is left over. */
static Reg attend(const AttentionKernel *a, Reg first, Reg end, int count) {
  Ptx *p = a->p;
  Reg keys[MOST_AT_ONCE][MOST_EACH], values[MOST_AT_ONCE][MOST_EACH], masks[MOST_AT_ONCE] = {0}, scores[MOST_AT_ONCE];
  For loop = ptx_for_unrolled(p, first, end, a->warps, count);
  for (int k = 0; k < count; k++) {
    Reg number = ptx_mad(p, a->warps, ptx_imm(k), loop.index);
    load_row(p, &a->keys, number, keys[k]);
    load_row(p, &a->values, number, values[k]);
    if (a->how.has_mask)
      masks[k] = ptx_load_float(p, ptx_mad(p, number, a->mask_step, a->mask), a->core->inputs[MASK].dtype);
  }
  for (int k = 0; k < count; k++) scores[k] = score_of(a, keys[k], values[k], masks[k]);
  raise_peak(a, scores, count);
  for (int k = 0; k < count; k++) {
    Reg weight = exp_relative_to(p, scores[k], a->peak);
    DO(p, "add.rn.f32", a->total, a->total, weight);
    for (int i = 0; i < a->values.count; i++) DO(p, "fma.rn.f32", a->sums[i], weight, values[k][i], a->sums[i]);
  }
  ptx_end_for(p, &loop);
  return loop.index;
}

/* ---- Merging the warps ---- */

static int64_t state_bytes(const AttentionKernel *a) {
  return (int64_t)sizeof(WarpState) + (int64_t)4 * WARP * a->values.count;
}
static Reg state_of(const AttentionKernel *a, Reg warp) {
  return ptx_shared(a->p, ptx_mul(a->p, warp, ptx_imm(state_bytes(a))));
}
static Reg to_feature(Ptx *p, Reg state, Reg feature) {
  return OP(p, B32, "mad.lo.s32", ptx_low_word(p, feature), ptx_imm(4), state);
}
static Reg read_shared(Ptx *p, Reg address, int offset) { return OP(p, B32, "ld.shared.f32", ptx_at(address, offset)); }

static void publish(const AttentionKernel *a) {
  Ptx *p = a->p;
  Reg state = state_of(a, a->warp), own = to_feature(p, state, a->lane);
  for (int i = 0; i < a->values.count; i++)
    DO(p, "st.shared.f32", ptx_at(own, (int)offsetof(WarpState, sums) + 4 * WARP * i), a->sums[i]);
  Reg end = ptx_if(p, ptx_less(p, a->lane, ptx_imm(1)));
  DO(p, "st.shared.f32", ptx_at(state, offsetof(WarpState, peak)), a->peak);
  DO(p, "st.shared.f32", ptx_at(state, offsetof(WarpState, total)), a->total);
  ptx_end_if(p, end);
  ptx_barrier(p);
}

static Reg sink_of(const AttentionKernel *a) {
  Ptx *p = a->p;
  if (!a->how.has_sinks) return ptx_float_variable(p, -INFINITY);
  const Place *sinks = &a->core->inputs[a->core->input_count - 1];
  Reg start = ptx_address(p, sinks->slot, sinks->offset);
  return ptx_load_item(p, ptx_mad(p, a->at[HEAD], stride_of(p, sinks, 0), start), BZ_F32);
}

static Reg merged(const AttentionKernel *a, Reg feature) {
  Ptx *p = a->p;
  Reg sink = sink_of(a), peak = OP(p, B32, "mov.f32", sink), sum = ptx_float_variable(p, 0);
  For warp = ptx_for(p, ptx_imm(0), a->warps, ptx_imm(1));
  DO(p, "max.f32", peak, peak, read_shared(p, state_of(a, warp.index), offsetof(WarpState, peak)));
  ptx_end_for(p, &warp);
  Reg total = exp_relative_to(p, sink, peak);
  warp = ptx_for(p, ptx_imm(0), a->warps, ptx_imm(1));
  Reg state = state_of(a, warp.index),
      weight = exp_relative_to(p, read_shared(p, state, offsetof(WarpState, peak)), peak);
  DO(p, "fma.rn.f32", total, weight, read_shared(p, state, offsetof(WarpState, total)), total);
  DO(p, "fma.rn.f32", sum, weight, read_shared(p, to_feature(p, state, feature), offsetof(WarpState, sums)), sum);
  ptx_end_for(p, &warp);
  return OP(p, B32, "div.rn.f32", sum, total);
}

static void write_result(const AttentionKernel *a) {
  Ptx *p = a->p;
  Reg features = ptx_argument(p, a->core->outputs->shape.v[FEATURE]);
  For loop = ptx_for(p, p->thread, features, p->threads);
  Reg value = merged(a, loop.index);
  ptx_store_float(p, &a->core->outputs[0], ptx_mad(p, p->block, features, loop.index), value);
  ptx_end_for(p, &loop);
}

/* ---- The kernel ---- */

static AttentionKernel begin(Ptx *p, const Core *core) {
  AttentionKernel a = {p, core, .how = ATTR(Attention, core)};
  Index *index = ptx_index(p, bz_sublist(core->outputs->shape, 0, FEATURE), p->block);
  Reg zero = OP(p, B64, "mov.b64", ptx_imm(0));
  for (int axis = 0; axis < FEATURE; axis++)
    a.at[axis] = ptx_locate(p, index, (int64_t[]){axis == BATCH, axis == HEAD, axis == POSITION}, 1, zero);
  a.lane = ptx_lane(p);
  a.warp = ptx_warp_of(p, p->thread);
  a.warps = ptx_warp_of(p, p->threads);
  a.peak = ptx_float_variable(p, -FLT_MAX);
  a.total = ptx_float_variable(p, 0);
  return a;
}

/* With few queries, each needs many warps to fill the GPU. The widest heads need more registers than the largest block
 * can have. */
static int warps_for(int64_t queries, int features) {
  return queries > 1024 ? 2 : queries > 128 || features > MOST_FEATURES / 2 ? 8 : MOST_BLOCK_THREADS / WARP;
}

void bz_add_attention(OffloadBuilder *builder, const Core *core) {
  check(builder, core);
  if (builder->unsupported) return;
  builder->offload->dynamic_values = find_extents;
  Ptx ptx = ptx_begin(builder);
  AttentionKernel a = begin(&ptx, core);
  load_query(&a);
  if (a.how.has_mask) find_mask(&a);
  Reg end = find_keys(&a), next = a.warp;
  for (int i = 0; i < a.values.count; i++) a.sums[i] = ptx_float_variable(&ptx, 0);
  int each = MAX(a.keys.count, a.values.count), at_once = MIN(ITEMS_IN_FLIGHT / MAX(each, 1), MOST_AT_ONCE);
  if (at_once > 1) next = attend(&a, next, end, at_once);
  attend(&a, next, end, 1);
  publish(&a);
  write_result(&a);
  int64_t queries = bz_product(bz_sublist(core->outputs->shape, 0, FEATURE));
  int warps = warps_for(queries, most_features(core));
  ptx_end(&ptx, queries, warps * WARP, warps * state_bytes(&a));
}
