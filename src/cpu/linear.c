/* Chooses the method of a linear product, and the form of its inputs. */
#include "cpu/digits.h"
#include "cpu/linear_methods.h"

static size_t bytes_of(Room room, int threads) {
  return (size_t)(room.inputs + threads * room.scratch_each) * sizeof(float);
}

size_t bz_linear_memory(const Linear *l, int threads) {
  size_t few = bytes_of(bz_room_for_few(l), threads);
  return l->rows <= FEW_ROWS ? few : MAX(few, bytes_of(bz_room_for_many(l), threads));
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
  Linear l = *linear;
  l.w.digits = choose_digits(&l);
  if (!l.w.digits) l.gemm = bz_fit_columns(l.gemm, l.rows);
  (l.rows <= FEW_ROWS ? bz_multiply_few : bz_multiply_many)(&l, threads, (float *)memory);
}
