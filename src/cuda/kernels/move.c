/* The cores that only move elements: copy and slice update. Each copy is a kernel of one loop. */
#include "cuda/codegen/loop.h"

static Operand operand_for(const OffloadBuilder *builder, const Place *place, Ints shape) {
  Operand operand = {place->slot, bz_itemsize(place->dtype), .offset = place->offset};
  int64_t *strides = ARENA_NEW(builder->offer->scratch, int64_t, shape.n);
  for (int axis = 0; axis < shape.n; axis++) strides[axis] = place->strides[axis] * operand.itemsize;
  operand.strides = strides;
  return operand;
}

void bz_add_copy(OffloadBuilder *builder, const Place *to, const Place *from) {
  int64_t size = bz_product(to->shape);
  if (!size) return;
  Dtype bits = (Dtype[]){[1] = BZ_U8, [2] = BZ_U16, [4] = BZ_U32, [8] = BZ_U64}[bz_itemsize(to->dtype)];
  Term terms[] = {{TERM_LOAD, bits, .operand = 0}, {TERM_STORE, bits, .arity = 1, .in = {0}, .operand = 1}};
  Operand operands[] = {operand_for(builder, from, to->shape), operand_for(builder, to, to->shape)};
  Loop loop = {.terms = {terms, COUNT(terms)}, to->shape, .size = size, operands, COUNT(operands)};
  bz_add_kernel(builder, &(Kernel){&loop, 1, size, .block_units = MIN(bz_block_elements(size, 1), size)});
}

/* The output may have another shape, or another dtype. */
void bz_add_dense_copy(OffloadBuilder *builder, const Core *core) {
  const Place *from = core->inputs;
  int64_t strides[BZ_MAX_RANK + 1];
  bz_dense_strides(from->shape, strides);
  bz_add_copy(builder, &(Place){core->outputs->slot, from->dtype, core->outputs->offset, from->shape, strides}, from);
}

void bz_add_start_from_input(OffloadBuilder *builder, const Core *core) {
  if (core->inputs->slot != core->outputs->slot) bz_add_dense_copy(builder, core);
}

static int64_t start_of_update(const Core *core) {
  const Place *out = core->outputs;
  const Span *spans = core->attr.data;
  int64_t offset = out->offset;
  for (int axis = 0; axis < out->shape.n; axis++)
    offset += spans[axis].start * out->strides[axis] * bz_itemsize(out->dtype);
  return offset;
}

static void find_update(const Core *core, const GpuAddress *slots, uint64_t values[2]) {
  values[0] = slots[core->outputs->slot] + (uint64_t)start_of_update(core);
}

void bz_add_slice_update(OffloadBuilder *builder, const Core *core) {
  bz_add_start_from_input(builder, core);
  const Span *spans = core->attr.data;
  int64_t strides[BZ_MAX_RANK];
  Place to = {core->outputs->slot, core->outputs->dtype, start_of_update(core), core->inputs[1].shape, strides};
  for (int axis = 0; axis < to.shape.n; axis++) strides[axis] = spans[axis].step * core->outputs->strides[axis];
  if (builder->offer->step->dynamic_offset) {
    builder->offload->dynamic_values = find_update;
    to.slot = FIRST_DYNAMIC_SLOT;
    to.offset = 0;
  }
  bz_add_copy(builder, &to, &core->inputs[1]);
}
