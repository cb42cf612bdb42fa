/* Chooses the method of a linear product, and the form of its inputs. */
#include "cpu/digits.h"
#include "cpu/linear_methods.h"

static size_t bytes_of(Room room, int threads) {
  return (size_t)(room.inputs + threads * room.scratch_each) * sizeof(float);
}

/* With many rows of bfloat16, each pair of items may be moved about as one float, and never widened. */
static Linear in_pairs(Linear l) {
  if (!l.pairs || l.rows <= FEW_ROWS || !l.transposed || l.w.format.coding != CODING_PLAIN || l.w.dtype != BZ_BF16 ||
      l.x_dtype != BZ_BF16 || l.w.step != 1 || l.x_step != 1 || l.depth % 2)
    return l;
  l.gemm = l.pairs;
  l.w.dtype = l.x_dtype = BZ_F32;
  l.w.length = l.depth /= 2;
  return l;
}

size_t bz_linear_memory(const Linear *l, int threads) {
  size_t few = bytes_of(bz_room_for_few(l), threads);
  Linear paired = in_pairs(*l);
  return l->rows <= FEW_ROWS ? few : MAX(few, bytes_of(bz_room_for_many(&paired), threads));
}

/* With few rows, 8-bit codes are bound by memory, and would gain nothing. */
static Digits choose_digits(const Linear *l) {
  Format f = l->w.format;
  bool few = l->rows <= FEW_ROWS, affine = f.coding == CODING_AFFINE;
  if (!l->kernels->bytes || !l->transposed || l->depth % DIGIT_RUN || !(f.bits == 4 || (affine && f.bits == 8 && !few)))
    return NO_DIGITS;
  return l->rounds ? ONE_BYTE : few && affine && l->x_dtype != BZ_F32 ? THREE_BYTES : NO_DIGITS;
}

void bz_linear(const Linear *linear, int threads, char *memory) {
  Linear l = in_pairs(*linear);
  l.w.digits = choose_digits(&l);
  if (!l.w.digits) l.gemm = bz_fit_columns(l.gemm, l.rows);
  (l.rows <= FEW_ROWS ? bz_multiply_few : bz_multiply_many)(&l, threads, (float *)memory);
}
