/* Attention, with a block of threads for each query. Each warp takes every n-th key, with its lanes across the
 * features, and keeps a running softmax (Milakov and Gimelshein, 2018). The warps' are then merged in order. */
#include "cuda/kernels/floats.h"
#include "prims/masking.h"

#include <float.h>
#include <math.h>

enum { MEMBER, HEAD, POSITION, FEATURE, AXES };
enum { QUERIES, KEYS, VALUES, MASK };
enum { MOST_FEATURES = 512, MOST_EACH = MOST_FEATURES / WARP };
enum { MOST_AT_ONCE = 4, ITEMS_IN_FLIGHT = 16 /* Of keys, for a lane. Values take as many again. */ };

/* A lane's share of some rows: every WARP-th feature, from its own number on. */
typedef struct {
  Dtype dtype;
  int count;
  Reg start, step; /* Its first feature in the first row, and the bytes to the next row. */
  Reg offsets[MOST_EACH];
  Reg has_last; /* This exists if the last few lanes have one feature fewer. They read the row's last in its place. */
} Rows;

typedef struct {
  Ptx *p;
  const Core *core;
  Attention how;
  Reg at[FEATURE], lane, warp, warps;
  Rows keys, values;
  Reg mask, mask_step, sees_none;
  Reg query[MOST_EACH], peak, total, sums[MOST_EACH];
} Attender;

/* What a warp leaves in shared memory. */
typedef struct {
  float peak, total, sums[];
} Part;

/* ---- What changes between runs. The result's shape is fixed, but that of a slice which is read here is not. ---- */

/* The first has the number of keys, and above it the size of a group of heads. The second has a bit for each axis
 * along which the mask does not repeat. */
static void find_extents(const Core *core, const GpuAddress *slots, uint64_t values[2]) {
  const int *keys = core->inputs[KEYS].shape.v;
  values[0] = (uint64_t)(core->outputs->shape.v[HEAD] / keys[HEAD]) << 32 | (uint64_t)keys[POSITION];
  Ints mask = ATTR(Attention, core).has_mask ? core->inputs[MASK].shape : NO_INTS;
  for (int k = 0; k < mask.n; k++) values[1] |= (uint64_t)(mask.v[k] > 1) << (AXES - mask.n + k);
}

static int most_features(const Core *core) {
  return MAX(core->inputs[KEYS].shape.v[FEATURE], core->inputs[VALUES].shape.v[FEATURE]);
}

static void check(Job *job, const Core *core) {
  const Place *in = core->inputs;
  for (int k = QUERIES; k <= VALUES; k++)
    if (!bz_product(in[k].shape)) bz_refuse(job, "it has no elements to read");
  if (most_features(core) > MOST_FEATURES) bz_refuse(job, "its heads have more than 512 features");
}

/* ---- Operands ---- */

static Reg stride_of(Ptx *p, const Place *x, int axis) {
  return ptx_number(p, x->strides[axis] * bz_itemsize(x->dtype));
}

static Rows rows_of(const Attender *a, const Place *x, Reg head) {
  Ptx *p = a->p;
  int features = x->shape.v[FEATURE], itemsize = bz_itemsize(x->dtype);
  Rows rows = {x->dtype, (int)bz_ceil_div(features, WARP), .start = ptx_address(p, x->slot, x->offset)};
  rows.step = stride_of(p, x, POSITION);
  Reg stride = x->strides[FEATURE] == 1 ? ptx_imm(itemsize) : stride_of(p, x, FEATURE);
  rows.start = ptx_times_plus(p, a->at[MEMBER], stride_of(p, x, MEMBER), rows.start);
  rows.start = ptx_times_plus(p, head, stride_of(p, x, HEAD), rows.start);
  rows.start = ptx_times_plus(p, a->lane, stride, rows.start);
  for (int i = 0; i < rows.count; i++) {
    Reg distance = OP(p, B64, "mov.b64", ptx_imm((int64_t)i * WARP));
    if ((i + 1) * WARP > features) {
      Reg to_last = ptx_minus(p, ptx_number(p, features - 1), a->lane);
      rows.has_last = OP(p, PRED, "setp.le.s64", distance, to_last);
      distance = ptx_least(p, distance, to_last);
    }
    rows.offsets[i] = ptx_times(p, distance, stride);
  }
  return rows;
}

/* Features that do not exist are 0. */
static void load_row(Ptx *p, const Rows *rows, Reg number, Reg *items) {
  Reg row = ptx_times_plus(p, number, rows->step, rows->start), *last = &items[rows->count - 1];
  for (int i = 0; i < rows->count; i++) items[i] = ptx_load_float(p, ptx_plus(p, row, rows->offsets[i]), rows->dtype);
  if (ptx_exists(rows->has_last)) *last = OP(p, B32, "selp.f32", *last, ptx_float(0), rows->has_last);
}

static void load_query(Attender *a) {
  Ptx *p = a->p;
  Rows queries = rows_of(a, &a->core->inputs[QUERIES], a->at[HEAD]);
  load_row(p, &queries, a->at[POSITION], a->query);
  uint32_t bits;
  memcpy(&bits, &a->how.scale, sizeof bits);
  Reg scale = ptx_low_word(p, ptx_number(p, bits));
  for (int i = 0; i < queries.count; i++) a->query[i] = OP(p, B32, "mul.rn.f32", a->query[i], scale);
}

static void find_mask(Attender *a) {
  Ptx *p = a->p;
  const Place *mask = &a->core->inputs[MASK];
  Reg axes = ptx_address(p, SECOND_VARYING, 0);
  a->mask = ptx_address(p, mask->slot, mask->offset);
  a->mask_step = ptx_imm(0);
  for (int k = 0, axis = AXES - mask->shape.n; axis < AXES; k++, axis++) {
    Reg moves = OP(p, B64, "and.b64", OP(p, B64, "shr.u64", axes, ptx_imm(axis)), ptx_imm(1));
    Reg stride = ptx_times(p, moves, stride_of(p, mask, k));
    if (axis == AXES - 1)
      a->mask_step = stride;
    else
      a->mask = ptx_times_plus(p, a->at[axis], stride, a->mask);
  }
}

/* Gives the number of keys to read. A query that the causal mask leaves none averages over them all. */
static Reg find_keys(Attender *a) {
  Ptx *p = a->p;
  Reg extents = ptx_address(p, FIRST_VARYING, 0), count = OP(p, B64, "and.b64", extents, ptx_imm(UINT32_MAX));
  Reg group = ptx_low_word(p, OP(p, B64, "shr.u64", extents, ptx_imm(32)));
  Reg head = OP(p, B64, "cvt.u64.u32", OP(p, B32, "div.u32", ptx_low_word(p, a->at[HEAD]), group));
  a->keys = rows_of(a, &a->core->inputs[KEYS], head);
  a->values = rows_of(a, &a->core->inputs[VALUES], head);
  if (!a->how.causal) return count;
  Reg later = ptx_minus(p, ptx_number(p, a->core->outputs->shape.v[POSITION] - 1), a->at[POSITION]);
  Reg visible = ptx_minus(p, count, later);
  a->sees_none = ptx_below(p, visible, ptx_imm(1));
  return OP(p, B64, "selp.b64", count, visible, a->sees_none);
}

/* ---- The softmax ---- */

/* e^(x - peak) */
static Reg decay(Ptx *p, Reg x, Reg peak) {
  Reg gap = OP(p, B32, "sub.rn.f32", x, peak);
  return OP(p, B32, "ex2.approx.f32", OP(p, B32, "mul.rn.f32", gap, ptx_float((float)M_LOG2E)));
}

static void remove_junk(Ptx *p, Reg x) {
  Reg is_sound = OP(p, PRED, "setp.le.f32", OP(p, B32, "abs.f32", x), ptx_float(BZ_JUNK_ABOVE));
  DO(p, "selp.f32", x, x, ptx_float(0), is_sound);
}

/* A warp's lanes all have the same key, so they take the branch together. */
static void remove_hidden_junk(const Attender *a, Reg score, const Reg *value, Reg mask) {
  Ptx *p = a->p;
  Reg end =
      ptx_if(p, a->core->inputs[MASK].dtype == BZ_BOOL ? OP(p, PRED, "setp.eq.b32", mask, ptx_imm(0))
                                                       : OP(p, PRED, "setp.le.f32", mask, ptx_float(BZ_HIDING_TERM)));
  remove_junk(p, score);
  for (int i = 0; i < a->values.count; i++) remove_junk(p, value[i]);
  ptx_end_if(p, end);
}

/* Also removes any junk from the key's value, if the mask hides it. */
static Reg score_of(const Attender *a, const Reg *key, const Reg *value, Reg mask) {
  Ptx *p = a->p;
  Reg score = ptx_float(0), hidden = ptx_float(-FLT_MAX);
  for (int i = 0; i < a->keys.count; i++) score = OP(p, B32, "fma.rn.f32", a->query[i], key[i], score);
  score = ptx_sum_of_warp(p, score);
  if (a->how.causal) return OP(p, B32, "selp.f32", hidden, score, a->sees_none);
  if (!a->how.has_mask) return score;
  remove_hidden_junk(a, score, value, mask);
  if (a->core->inputs[MASK].dtype != BZ_BOOL) return OP(p, B32, "add.rn.f32", score, mask);
  return OP(p, B32, "selp.f32", score, hidden, OP(p, PRED, "setp.ne.b32", mask, ptx_imm(0)));
}

static void raise_peak(const Attender *a, const Reg *scores, int count) {
  Ptx *p = a->p;
  Reg before = OP(p, B32, "mov.f32", a->peak);
  for (int k = 0; k < count; k++) DO(p, "max.f32", a->peak, a->peak, scores[k]);
  Reg shrink = decay(p, before, a->peak);
  DO(p, "mul.rn.f32", a->total, a->total, shrink);
  for (int i = 0; i < a->values.count; i++) DO(p, "mul.rn.f32", a->sums[i], a->sums[i], shrink);
}

/* Takes `count` keys at a time, with all their loads first. Gives the first key that is left. */
static Reg attend(const Attender *a, Reg first, Reg end, int count) {
  Ptx *p = a->p;
  Reg keys[MOST_AT_ONCE][MOST_EACH], values[MOST_AT_ONCE][MOST_EACH], masks[MOST_AT_ONCE] = {0}, scores[MOST_AT_ONCE];
  For loop = ptx_for_several(p, first, end, a->warps, count);
  for (int k = 0; k < count; k++) {
    Reg number = ptx_times_plus(p, a->warps, ptx_imm(k), loop.index);
    load_row(p, &a->keys, number, keys[k]);
    load_row(p, &a->values, number, values[k]);
    if (a->how.has_mask)
      masks[k] = ptx_load_float(p, ptx_times_plus(p, number, a->mask_step, a->mask), a->core->inputs[MASK].dtype);
  }
  for (int k = 0; k < count; k++) scores[k] = score_of(a, keys[k], values[k], masks[k]);
  raise_peak(a, scores, count);
  for (int k = 0; k < count; k++) {
    Reg weight = decay(p, scores[k], a->peak);
    DO(p, "add.rn.f32", a->total, a->total, weight);
    for (int i = 0; i < a->values.count; i++) DO(p, "fma.rn.f32", a->sums[i], weight, values[k][i], a->sums[i]);
  }
  ptx_end_for(p, &loop);
  return loop.index;
}

/* ---- Merging the warps ---- */

static int64_t part_bytes(const Attender *a) { return (int64_t)sizeof(Part) + (int64_t)4 * WARP * a->values.count; }
static Reg part_of(const Attender *a, Reg warp) {
  return ptx_shared(a->p, ptx_times(a->p, warp, ptx_imm(part_bytes(a))));
}
static Reg to_feature(Ptx *p, Reg part, Reg feature) {
  return OP(p, B32, "mad.lo.s32", ptx_low_word(p, feature), ptx_imm(4), part);
}
static Reg read_shared(Ptx *p, Reg address, int offset) { return OP(p, B32, "ld.shared.f32", ptx_at(address, offset)); }

static void publish(const Attender *a) {
  Ptx *p = a->p;
  Reg part = part_of(a, a->warp), own = to_feature(p, part, a->lane);
  for (int i = 0; i < a->values.count; i++)
    DO(p, "st.shared.f32", ptx_at(own, (int)offsetof(Part, sums) + 4 * WARP * i), a->sums[i]);
  Reg end = ptx_if(p, ptx_below(p, a->lane, ptx_imm(1)));
  DO(p, "st.shared.f32", ptx_at(part, offsetof(Part, peak)), a->peak);
  DO(p, "st.shared.f32", ptx_at(part, offsetof(Part, total)), a->total);
  ptx_end_if(p, end);
  ptx_barrier(p);
}

static Reg sink_of(const Attender *a) {
  Ptx *p = a->p;
  if (!a->how.has_sinks) return ptx_float_variable(p, -INFINITY);
  const Place *sinks = &a->core->inputs[a->core->input_count - 1];
  Reg start = ptx_address(p, sinks->slot, sinks->offset);
  return ptx_load_item(p, ptx_times_plus(p, a->at[HEAD], stride_of(p, sinks, 0), start), BZ_F32);
}

static Reg merged(const Attender *a, Reg feature) {
  Ptx *p = a->p;
  Reg sink = sink_of(a), peak = OP(p, B32, "mov.f32", sink), sum = ptx_float_variable(p, 0);
  For warp = ptx_for(p, ptx_imm(0), a->warps, ptx_imm(1));
  DO(p, "max.f32", peak, peak, read_shared(p, part_of(a, warp.index), offsetof(Part, peak)));
  ptx_end_for(p, &warp);
  Reg total = decay(p, sink, peak);
  warp = ptx_for(p, ptx_imm(0), a->warps, ptx_imm(1));
  Reg part = part_of(a, warp.index), weight = decay(p, read_shared(p, part, offsetof(Part, peak)), peak);
  DO(p, "fma.rn.f32", total, weight, read_shared(p, part, offsetof(Part, total)), total);
  DO(p, "fma.rn.f32", sum, weight, read_shared(p, to_feature(p, part, feature), offsetof(Part, sums)), sum);
  ptx_end_for(p, &warp);
  return OP(p, B32, "div.rn.f32", sum, total);
}

static void write_result(const Attender *a) {
  Ptx *p = a->p;
  Reg features = ptx_number(p, a->core->outputs->shape.v[FEATURE]);
  For loop = ptx_for(p, p->thread, features, p->threads);
  Reg value = merged(a, loop.index);
  ptx_store_float(p, &a->core->outputs[0], ptx_times_plus(p, p->block, features, loop.index), value);
  ptx_end_for(p, &loop);
}

/* ---- The kernel ---- */

static Attender begin(Ptx *p, const Core *core) {
  Attender a = {p, core, .how = ATTR(Attention, core)};
  Index *index = ptx_index(p, bz_sublist(core->outputs->shape, 0, FEATURE), p->block);
  Reg zero = OP(p, B64, "mov.b64", ptx_imm(0));
  for (int axis = 0; axis < FEATURE; axis++)
    a.at[axis] = ptx_locate(p, index, (int64_t[]){axis == MEMBER, axis == HEAD, axis == POSITION}, 1, zero);
  a.lane = ptx_lane(p);
  a.warp = ptx_warp_of(p, p->thread);
  a.warps = ptx_warp_of(p, p->threads);
  a.peak = ptx_float_variable(p, -FLT_MAX);
  a.total = ptx_float_variable(p, 0);
  return a;
}

/* A few queries need many warps each to fill the GPU. The widest heads need more registers than such a block has. */
static int warps_for(int64_t queries, int features) {
  return queries > 1024 ? 2 : queries > 128 || features > MOST_FEATURES / 2 ? 8 : MOST_BLOCK_THREADS / WARP;
}

void bz_add_attention(Job *job, const Core *core) {
  check(job, core);
  if (job->refusal) return;
  job->offload->vary = find_extents;
  Ptx ptx = ptx_begin(job);
  Attender a = begin(&ptx, core);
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
  ptx_end(&ptx, queries, warps * WARP, warps * part_bytes(&a));
}
