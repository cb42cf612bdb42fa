/* The general matmul, which is quantized or gathered. With a few rows, or gathered ones, the weights are read in place,
 * by a warp for each element of the result. With many rows they are decoded to float32 for cuBLASLt. */
#include "cuda/kernels/floats.h"

/* Weights are read in runs of RUN, whose codes fill whole bytes and lie within one quantization group. */
enum { RUN = 8, RUNS_AT_ONCE = 4, FEW_ROWS = 8 };
enum { CODES, SCALES, BIASES, MOST_STORED };

typedef struct {
  Format format;
  Place stored[MOST_STORED];
} Weights;

static int from_end(const Place *x, int back) { return x->shape.n - back; }
static Ints batch_of(const Place *x) { return bz_sublist(x->shape, 0, from_end(x, 2)); }
static Reg start_of(Ptx *p, const Place *x) { return ptx_address(p, x->slot, x->offset); }

/* ---- Reading ---- */

/* The items of an array along one axis. */
typedef struct {
  Dtype dtype;
  Reg start, stride;
  bool is_aligned; /* A run can be loaded as one vector. */
} Line;

static Line line_of(Ptx *p, const Place *x, int axis, Reg start) {
  int itemsize = bz_itemsize(x->dtype);
  if (x->strides[axis] != 1) return (Line){x->dtype, start, ptx_argument(p, x->strides[axis] * itemsize), false};
  int64_t offsets = x->offset;
  for (int other = 0; other < x->shape.n; other++)
    if (other != axis && x->shape.v[other] > 1) offsets |= x->strides[other] * itemsize;
  return (Line){x->dtype, start, ptx_imm(itemsize),
                bz_is_aligned_slot(p->builder, x->slot) && offsets % SLOT_ALIGNMENT == 0};
}

/* Loads `count` items, and widens half types to float32. */
static void load_items(Ptx *p, const Line *line, Reg first, int count, Reg *items) {
  VectorAccess access = {"global", ptx_mad(p, first, line->stride, line->start), bz_itemsize(line->dtype),
                         .count = count};
  if (!line->is_aligned) access.stride = OP(p, B64, "mov.b64", line->stride);
  ptx_load_vector(p, &access, items);
  for (int k = 0; k < count; k++) items[k] = ptx_widen(p, items[k], line->dtype);
}

/* A run takes `bits` bytes, so it is loaded in the widest pieces that divide that. */
static void load_codes(Ptx *p, Reg row, Reg first, int bits, Reg codes[RUN]) {
  int size = MIN(bits & -bits, 4), width = 8 * size;
  Reg address = ptx_mad(p, OP(p, B64, "shr.u64", first, ptx_imm(3)), ptx_imm(bits), row), pieces[RUN];
  ptx_load_vector(
      p, &(VectorAccess){"global", address, size, bits / size, .stride = OP(p, B64, "mov.b64", ptx_imm(size))}, pieces);
  for (int k = 0; k < RUN; k++) {
    int piece = k * bits / width, shift = k * bits % width;
    Reg code = OP(p, B32, "shr.u32", pieces[piece], ptx_imm(shift));
    if (shift + bits > width)
      code = OP(p, B32, "or.b32", code, OP(p, B32, "shl.b32", pieces[piece + 1], ptx_imm(width - shift)));
    codes[k] = OP(p, B32, "and.b32", code, ptx_imm((1 << bits) - 1));
  }
}

/* Converts a code to float by putting it in the low bits of 2^23, since the hardware converts integers far more slowly
 * than it adds. */
static Reg from_integer(Ptx *p, Reg code) {
  return OP(p, B32, "sub.rn.f32", OP(p, B32, "or.b32", code, ptx_imm(0x4B000000)), ptx_float(0x1p23f));
}

/* Decodes E2M1 or E4M3. Once its fields are moved to a float32's, only the exponent's bias is wrong, even for a
 * subnormal. */
static Reg from_minifloat(Ptx *p, Reg code, int bits) {
  int exponent = bits / 2;
  Reg spread = OP(p, B32, "shr.s32", OP(p, B32, "shl.b32", code, ptx_imm(32 - bits)), ptx_imm(8 - exponent));
  Reg fields = OP(p, B32, "and.b32", spread, ptx_imm(0x80000000u | ((1u << (23 + exponent)) - 1)));
  return OP(p, B32, "mul.rn.f32", fields, ptx_float(bits == 4 ? 0x1p126f : 0x1p120f));
}

static Reg from_scale(Ptx *p, Reg item, Coding coding) {
  if (coding == CODING_AFFINE) return item;
  if (coding == CODING_NVFP4) return from_minifloat(p, item, 8);
  return OP(p, B32, "max.u32", OP(p, B32, "shl.b32", item, ptx_imm(23)), ptx_imm(1 << 22)); /* 0 stands for 2^-127. */
}

/* The run of weights from `first` on, given a row of each stored array. */
static void decode(Ptx *p, Format f, const Line *rows, Reg first, Reg values[RUN]) {
  Reg group = OP(p, B64, "shr.u64", first, ptx_imm(__builtin_ctz((unsigned)f.group))), scale, bias;
  load_codes(p, rows[CODES].start, first, f.bits, values);
  load_items(p, &rows[SCALES], group, 1, &scale);
  scale = from_scale(p, scale, f.coding);
  if (f.coding == CODING_AFFINE) load_items(p, &rows[BIASES], group, 1, &bias);
  for (int k = 0; k < RUN; k++)
    values[k] = f.coding == CODING_AFFINE ? OP(p, B32, "fma.rn.f32", from_integer(p, values[k]), scale, bias)
                                          : OP(p, B32, "mul.rn.f32", from_minifloat(p, values[k], f.bits), scale);
}

/* Codes may straddle words, so a row's words must be adjacent. If they are not, the codes are copied. */
static Weights weights_of(OffloadBuilder *builder, const Core *core) {
  Weights w = {.format = ATTR(GeneralMatmul, core).format};
  memcpy(w.stored, core->inputs + 1, (size_t)bz_stored_count(w.format) * sizeof(Place));
  const Place *codes = &core->inputs[1 + CODES];
  if (w.format.coding == CODING_PLAIN || codes->strides[from_end(codes, 1)] == 1) return w;
  w.stored[CODES] = bz_take_scratch(builder, codes->dtype, codes->shape);
  bz_add_copy(builder, &w.stored[CODES], codes);
  return w;
}

/* ---- A warp for each element of the result ---- */

enum { OF_X, OF_WEIGHTS, SIDES };

typedef struct {
  Ptx *p;
  const Core *core;
  Format format;
  Index *element, *chosen[SIDES]; /* `chosen`: if gathered, the matrix of each side's batch. */
  Line x, weights[MOST_STORED];
  int run;
  Reg sum;
} Dot;

static int64_t matrices_on(const Core *core, int side) { return bz_product(batch_of(&core->inputs[side])); }

/* The address in `x` for this warp's element, where the leading axes of `x`, `batch`, broadcast to the result's. */
static Reg locate_in_batch(const Dot *d, const Place *x, Ints batch) {
  int64_t strides[BZ_MAX_RANK] = {0};
  bz_broadcast_strides(batch, x->strides, from_end(&d->core->outputs[0], 2), strides);
  return ptx_locate(d->p, d->element, strides, bz_itemsize(x->dtype), start_of(d->p, x));
}

/* A bad index counts as 0, and is reported. */
static Index *choose_matrix(const Dot *d, int side) {
  Ptx *p = d->p;
  const Place *indices = &d->core->inputs[d->core->input_count - SIDES + side];
  bool has_sign = bz_is_signed(indices->dtype);
  Reg index = ptx_load_item(p, locate_in_batch(d, indices, indices->shape), indices->dtype);
  if (bz_itemsize(indices->dtype) < 8) index = OP(p, B64, has_sign ? "cvt.s64.s32" : "cvt.u64.u32", index);
  Reg count = ptx_argument(p, matrices_on(d->core, side)), wrapped = has_sign ? ptx_add(p, index, count) : index;
  Reg matrix = OP(p, B64, "selp.b64", wrapped, index, ptx_less(p, index, ptx_imm(0)));
  const Offer *offer = p->builder->offer;
  *PUSH(&offer->plan->arena, offer->plan->checks) =
      (IndexCheck){"gather_mm", offer->step->entry, indices->dtype, BATCH_AXES, 1, matrices_on(d->core, side)};
  Reg end = ptx_if(p, OP(p, PRED, "setp.ge.u64", matrix, count));
  ptx_report_bad_index(p, offer->plan->checks.n - 1, index);
  DO(p, "mov.b64", matrix, ptx_imm(0));
  ptx_end_if(p, end);
  return ptx_index(p, batch_of(&d->core->inputs[side]), matrix);
}

/* The line of one side's array that this warp's element reads: a row if `across`, and otherwise a column. */
static Line find_line(const Dot *d, const Place *x, int side, bool across) {
  Ptx *p = d->p;
  int itemsize = bz_itemsize(x->dtype);
  Reg matrix = d->chosen[side] ? ptx_locate(p, d->chosen[side], x->strides, itemsize, start_of(p, x))
                               : locate_in_batch(d, x, batch_of(x));
  int64_t strides[BZ_MAX_RANK] = {0};
  strides[from_end(&d->core->outputs[0], side == OF_X ? 2 : 1)] = x->strides[from_end(x, across ? 2 : 1)];
  return line_of(p, x, from_end(x, across ? 1 : 2), ptx_locate(p, d->element, strides, itemsize, matrix));
}

/* Accumulates the dot product, each lane taking `count` runs at a time. Returns the first item that is left over. */
static Reg add_products(const Dot *d, Reg first, Reg depth, int count) {
  Ptx *p = d->p;
  Reg step = OP(p, B64, "mov.b64", ptx_imm((int64_t)WARP * d->run)), x[RUNS_AT_ONCE][RUN], weights[RUNS_AT_ONCE][RUN];
  For loop = ptx_for_unrolled(p, first, depth, step, count);
  for (int i = 0; i < count; i++) {
    Reg at = ptx_mad(p, step, ptx_imm(i), loop.index);
    if (d->format.coding == CODING_PLAIN)
      load_items(p, d->weights, at, d->run, weights[i]);
    else
      decode(p, d->format, d->weights, at, weights[i]);
    load_items(p, &d->x, at, d->run, x[i]);
  }
  for (int i = 0; i < count; i++)
    for (int k = 0; k < d->run; k++) DO(p, "fma.rn.f32", d->sum, x[i][k], weights[i][k], d->sum);
  ptx_end_for(p, &loop);
  return loop.index;
}

static void add_dots(OffloadBuilder *builder, const Core *core, const Weights *w) {
  GeneralMatmul how = ATTR(GeneralMatmul, core);
  const Place *x = core->inputs, *out = core->outputs;
  int64_t threads = bz_product(out->shape) * WARP, depth = x->shape.v[from_end(x, 1)];
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  Reg number = ptx_warp_of(p, ptx_one_thread_each(p, threads)), lane = ptx_lane(p), end = ptx_argument(p, depth);
  p->rounds = 0; /* Unknown, since the threads loop. */
  Dot d = {p, core, w->format, ptx_index(p, out->shape, number), .run = depth % RUN ? 1 : RUN};
  for (int side = 0; how.gathered && side < SIDES; side++) d.chosen[side] = choose_matrix(&d, side);
  d.x = find_line(&d, x, OF_X, true);
  for (int k = 0; k < bz_stored_count(w->format); k++)
    d.weights[k] = find_line(&d, &w->stored[k], OF_WEIGHTS, how.transposed);
  d.sum = ptx_float_variable(p, 0);
  add_products(&d, add_products(&d, ptx_mul(p, lane, ptx_imm(d.run)), end, RUNS_AT_ONCE), end, 1);
  Reg sum = ptx_warp_sum(p, d.sum), stored = ptx_if(p, ptx_less(p, lane, ptx_imm(1)));
  ptx_store_float(p, out, number, sum);
  ptx_end_if(p, stored);
  ptx_end_one_thread_each(p, threads);
}

/* ---- Decoding the weights for a float32 matmul ---- */

/* Decodes the weights into `to`, which is dense, with a thread for each run. */
static void add_decoding(OffloadBuilder *builder, const Place *to, const Weights *w) {
  int last = from_end(to, 1), per_row = to->shape.v[last] / RUN;
  int64_t count = bz_product(to->shape) / RUN;
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  Reg number = ptx_one_thread_each(p, count), row = ptx_div(p, number, count, per_row), values[RUN];
  Index *index = ptx_index(p, bz_sublist(to->shape, 0, last), row);
  Line rows[MOST_STORED];
  for (int k = 0; k < bz_stored_count(w->format); k++) {
    const Place *x = &w->stored[k];
    rows[k] = line_of(p, x, last, ptx_locate(p, index, x->strides, bz_itemsize(x->dtype), start_of(p, x)));
  }
  decode(p, w->format, rows, ptx_mul(p, ptx_remainder(p, number, row, per_row), ptx_imm(RUN)), values);
  Reg address = ptx_mad(p, number, ptx_imm(sizeof(float[RUN])), start_of(p, to));
  ptx_store_vector(p, &(VectorAccess){"global", address, 4, .count = RUN}, values);
  ptx_end_one_thread_each(p, count);
}

/* Converts between float32 and a half type. `to` is dense. */
static void add_conversion(OffloadBuilder *builder, const Place *to, const Place *from) {
  int64_t count = bz_product(to->shape);
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  Reg number = ptx_one_thread_each(p, count);
  Reg address =
      ptx_locate(p, ptx_index(p, to->shape, number), from->strides, bz_itemsize(from->dtype), start_of(p, from));
  ptx_store_float(p, to, number, ptx_load_float(p, address, from->dtype));
  ptx_end_one_thread_each(p, count);
}

static Place in_float32(OffloadBuilder *builder, const Place *x) {
  return x->dtype == BZ_F32 ? *x : bz_take_scratch(builder, BZ_F32, x->shape);
}

static Place transposed(const OffloadBuilder *builder, Place x) {
  Arena *arena = builder->offer->scratch;
  int *extents = ARENA_NEW(arena, int, x.shape.n), last = from_end(&x, 1);
  int64_t *strides = ARENA_NEW(arena, int64_t, x.shape.n);
  for (int axis = 0; axis <= last; axis++) {
    int source = axis == last ? last - 1 : axis == last - 1 ? last : axis;
    extents[axis] = x.shape.v[source];
    strides[axis] = x.strides[source];
  }
  return (Place){x.slot, x.dtype, x.offset, {extents, x.shape.n}, strides};
}

static void add_decoded_product(OffloadBuilder *builder, const Core *core, const Weights *w) {
  Shape shape = bz_shape_from(w->stored[SCALES].shape);
  shape.dim[shape.rank - 1] *= w->format.group;
  Place values = bz_take_scratch(builder, BZ_F32, bz_ints(&shape));
  add_decoding(builder, &values, w);
  Place factors[] = {in_float32(builder, core->inputs),
                     ATTR(GeneralMatmul, core).transposed ? transposed(builder, values) : values};
  Place sums = in_float32(builder, core->outputs);
  Core product = {ROUTINE_MATMUL, NO_BYTES, factors, &sums, COUNT(factors), .output_count = 1};
  if (core->inputs->dtype != BZ_F32) add_conversion(builder, factors, core->inputs);
  bz_add_matmul(builder, &product);
  if (core->outputs->dtype != BZ_F32) add_conversion(builder, core->outputs, &sums);
}

/* ---- The choice ---- */

static void check(OffloadBuilder *builder, const Core *core) {
  GeneralMatmul how = ATTR(GeneralMatmul, core);
  for (int k = 0; k < core->input_count; k++)
    if (!bz_product(core->inputs[k].shape)) bz_unsupported(builder, "it has no elements to read");
  if (!how.gathered) return;
  if (!how.transposed && how.format.coding != CODING_PLAIN)
    bz_unsupported(builder, "it gathers quantized matrices that are not transposed");
  if (!matrices_on(core, OF_X) || !matrices_on(core, OF_WEIGHTS)) bz_unsupported(builder, "it has no matrix to choose");
}

void bz_add_general_matmul(OffloadBuilder *builder, const Core *core) {
  check(builder, core);
  if (builder->unsupported) return;
  GeneralMatmul how = ATTR(GeneralMatmul, core);
  Weights w = weights_of(builder, core);
  int64_t rows = bz_product(bz_sublist(core->outputs->shape, 0, from_end(core->outputs, 1)));
  bool has_few_rows = rows <= FEW_ROWS * matrices_on(core, OF_WEIGHTS);
  if (how.gathered || how.format.coding == CODING_PLAIN || (how.transposed && has_few_rows))
    add_dots(builder, core, &w);
  else
    add_decoded_product(builder, core, &w);
}
