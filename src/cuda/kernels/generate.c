/* The cores that compute arrays from no array: arange, and random bits. */
#include "cuda/codegen/access.h"

static void find_start_and_step(const Core *core, const GpuAddress *slots, uint64_t values[2]) {
  Sequence q = ATTR(Sequence, core);
  values[0] = bz_to_uint64(q.start);
  values[1] = bz_integer_step(q);
  if (bz_is_float(core->outputs->dtype)) memcpy(values, (double[]){q.start, q.step}, 2 * sizeof(double));
}

void bz_add_sequence(OffloadBuilder *builder, const Core *core) {
  const Place *out = core->outputs;
  int itemsize = bz_itemsize(out->dtype);
  builder->offload->dynamic_values = find_start_and_step;
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  Reg i = ptx_one_thread_each(p, out->shape.v[0]), value;
  Reg start = ptx_address(p, FIRST_DYNAMIC_SLOT, 0), step = ptx_address(p, SECOND_DYNAMIC_SLOT, 0);
  if (bz_is_float(out->dtype))
    value = OP(p, B64, "add.rn.f64", start, OP(p, B64, "mul.rn.f64", OP(p, B64, "cvt.rn.f64.s64", i), step));
  else
    value = ptx_mad(p, i, step, start);
  if (itemsize == 4) value = bz_is_float(out->dtype) ? OP(p, B32, "cvt.rn.f32.f64", value) : ptx_low_word(p, value);
  ptx_store_item(p, ptx_mad(p, i, ptx_imm(itemsize), ptx_address(p, out->slot, out->offset)), itemsize, value);
  ptx_end_one_thread_each(p, out->shape.v[0]);
}

/* As in base/threefry.c. */
static void encrypt(Ptx *p, const Reg key[2], Reg x[2]) {
  static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Reg parity = OP(p, B32, "xor.b32", OP(p, B32, "xor.b32", key[0], key[1]), ptx_imm(0x1BD11BDA));
  const Reg schedule[3] = {key[0], key[1], parity};
  for (int round = 0; round <= 5; round++) {
    x[0] = OP(p, B32, "add.u32", x[0], schedule[round % 3]);
    x[1] = OP(p, B32, "add.u32", OP(p, B32, "add.u32", x[1], schedule[(round + 1) % 3]), ptx_imm(round));
    for (int i = 0; round < 5 && i < 4; i++) {
      x[0] = OP(p, B32, "add.u32", x[0], x[1]);
      x[1] = OP(p, B32, "xor.b32", OP(p, B32, "shf.l.wrap.b32", x[1], x[1], ptx_imm(rotations[round % 2][i])), x[0]);
    }
  }
}

/* Each thread encrypts one block, which gives a word in each half of one key's draw. */
void bz_add_threefry(OffloadBuilder *builder, const Core *core) {
  const Place *keys = core->inputs, *out = core->outputs;
  Ints batch = bz_sublist(keys->shape, 0, keys->shape.n - 1);
  int64_t bytes = bz_product(bz_sublist(out->shape, batch.n, out->shape.n)) * bz_itemsize(out->dtype);
  if (bytes % 4) bz_unsupported(builder, "its draws end within a word");
  int64_t half = bz_ceil_div(bytes, 8), total = bz_product(batch) * half;
  Ptx ptx = ptx_begin(builder), *p = &ptx;
  Reg n = ptx_one_thread_each(p, total), draw = ptx_div(p, n, total, half), first = ptx_remainder(p, n, draw, half);
  Reg key[2],
      key_at = ptx_locate(p, ptx_index(p, batch, draw), keys->strides, 4, ptx_address(p, keys->slot, keys->offset));
  ptx_load_vector(p, &(VectorAccess){"global", key_at, 4, 2, .stride = ptx_argument(p, 4 * keys->strides[batch.n])},
                  key);
  Reg second = ptx_add(p, first, ptx_argument(p, half)), has_second = ptx_less(p, second, ptx_argument(p, bytes / 4));
  Reg x[2] = {ptx_low_word(p, first)};
  x[1] = OP(p, B32, "selp.b32", ptx_low_word(p, second), ptx_imm(0), has_second);
  encrypt(p, key, x);
  Reg words = ptx_address(p, out->slot, out->offset);
  words = ptx_mad(p, draw, ptx_argument(p, bytes), words);
  ptx_store_item(p, ptx_mad(p, first, ptx_imm(4), words), 4, x[0]);
  Reg end = ptx_if(p, has_second);
  ptx_store_item(p, ptx_mad(p, second, ptx_imm(4), words), 4, x[1]);
  ptx_end_if(p, end);
  ptx_end_one_thread_each(p, total);
}
