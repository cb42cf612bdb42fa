/* The matmul core: puts its factors in a layout that cuBLASLt reads, and copies one only if it must. */
#include "cuda/driver/blas.h"

/* A factor, with strides along the product's batch axes and then its own two. */
typedef struct {
  Place place;
  Shape shape;
  int64_t strides[BZ_MAX_RANK];
} Factor;

static Factor factor_of(const Place *place, Ints product) {
  Factor f = {*place, bz_shape_from(product), .strides = {0}};
  memcpy(f.shape.dim + product.n - 2, place->shape.v + place->shape.n - 2, 2 * sizeof(int));
  bz_broadcast_strides(place->shape, place->strides, product.n, f.strides);
  return f;
}

/* A batch axis along which b is broadcast, and which continues a's rows at the same stride, is merged into those
 * rows. */
static void merge_batch_into_rows(Factor *a, Factor *b) {
  int row_axis = a->shape.rank - 2, *rows = &a->shape.dim[row_axis];
  for (int axis = row_axis - 1; axis >= 0; axis--) {
    int extent = a->shape.dim[axis];
    if (extent == 1) continue;
    bool goes_on = *rows == 1 || a->strides[axis] == a->strides[row_axis] * *rows;
    if (b->strides[axis] || !goes_on || (int64_t)*rows * extent > INT32_MAX) return;
    if (*rows == 1) a->strides[row_axis] = a->strides[axis];
    *rows *= extent;
    a->shape.dim[axis] = b->shape.dim[axis] = 1;
  }
}

/* Finds the distance between the matrices of the batch. False unless they are evenly spaced. */
static bool find_step(const Factor *f, int64_t *step) {
  int64_t count = 1;
  *step = 0;
  for (int axis = f->shape.rank - 3; axis >= 0; count *= f->shape.dim[axis--]) {
    if (f->shape.dim[axis] == 1) continue;
    if (count == 1) *step = f->strides[axis];
    if (f->strides[axis] != *step * count) return false;
  }
  return *step >= 0;
}

static bool read_in_place(const Factor *f, Matrices *m) {
  const int *extents = f->shape.dim + f->shape.rank - 2;
  const int64_t *strides = f->strides + f->shape.rank - 2;
  *m = (Matrices){f->place.slot, f->place.offset, f->place.dtype, extents[0], .columns = extents[1]};
  for (int across = 0; across < 2; across++) {
    int along = 1 - across;
    m->by_columns = across;
    m->stride = extents[across] == 1 ? extents[along] : strides[across];
    if ((extents[along] == 1 || strides[along] == 1) && m->stride >= extents[along] && m->stride <= INT32_MAX)
      return find_step(f, &m->step);
  }
  return false;
}

/* If the factor must be copied, the copy stays row-major or column-major as it was, so that memory is read in order. */
static Matrices matrices_of(OffloadBuilder *builder, Factor *f) {
  Matrices m;
  if (read_in_place(f, &m)) return m;
  int last = f->shape.rank - 1;
  bool by_columns = f->strides[last - 1] == 1 && f->strides[last] != 1;
  Shape order = f->shape;
  if (by_columns) {
    order.dim[last - 1] = f->shape.dim[last];
    order.dim[last] = f->shape.dim[last - 1];
    f->strides[last - 1] = f->strides[last];
    f->strides[last] = 1;
  }
  Place copy = bz_take_scratch(builder, m.dtype, bz_ints(&order));
  f->place.strides = f->strides;
  bz_add_copy(builder, &copy, &f->place);
  return (Matrices){copy.slot, copy.offset, m.dtype,         m.rows,
                    m.columns, by_columns,  order.dim[last], m.rows * m.columns};
}

void bz_add_matmul(OffloadBuilder *builder, const Core *core) {
  const Place *out = core->outputs;
  if (!bz_product(core->inputs->shape)) {
    bz_unsupported(builder, "it has no elements to read");
    return;
  }
  Factor left = factor_of(&core->inputs[0], out->shape), right = factor_of(&core->inputs[1], out->shape);
  merge_batch_into_rows(&left, &right);
  Matrices a = matrices_of(builder, &left), b = matrices_of(builder, &right);
  Matrices c = {out->slot, out->offset, out->dtype, a.rows, b.columns, false, b.columns, a.rows * b.columns};
  bz_add_product(builder, &a, &b, &c, bz_product(out->shape) / c.step);
}
