/* The cores that only move elements: copy and slice update. */
#include "cpu/move/copy.h"
#include "cpu/routines.h"

static void copy_into(char *to, const int64_t *to_strides, Tensor from) {
  Copy copy;
  bz_prepare_copy(&copy, from.shape, bz_itemsize(from.dtype), to_strides, from.strides);
  bz_copy_all(&copy, to, from.data);
}

Error *bz_run_copy(const Invocation *run) {
  copy_into(bz_output(run).data, NULL, bz_argument(run, 0));
  return NULL;
}

void bz_start_from_input(const Invocation *run) {
  if (bz_argument(run, 0).data != bz_output(run).data) bz_run_copy(run);
}

Error *bz_run_slice_update(const Invocation *run) {
  bz_start_from_input(run);
  Tensor out = bz_output(run);
  const Span *spans = run->core->attr.data;
  int64_t strides[BZ_MAX_RANK];
  for (int axis = 0; axis < out.shape.n; axis++) {
    out.data += spans[axis].start * out.strides[axis] * bz_itemsize(out.dtype);
    strides[axis] = spans[axis].step * out.strides[axis];
  }
  copy_into(out.data, strides, bz_argument(run, 1));
  return NULL;
}
