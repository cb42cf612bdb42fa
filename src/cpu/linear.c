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

static const DotKernels *choose_dots(const Linear *l, Digits digits) {
  Format f = l->w.format;
  bool in_pairs = l->pairs && l->x_dtype == BZ_BF16 && f.bits == 4 && l->depth % DIGIT_RUN == 0 &&
                  (f.coding != CODING_AFFINE || l->w.dtype == BZ_BF16);
  if (in_pairs && digits != ONE_BYTE) return l->kernels->in_pairs;
  return digits ? &l->kernels->bytes->in_digits : &l->kernels->in_floats;
}

bool bz_can_share_job(const Linear *a, const Linear *b) {
  return a->transposed && b->transposed && a->rows <= FEW_ROWS && a->rows == b->rows && a->w.step == b->w.step;
}

void bz_linear_together(const Linear *all, int count, int threads, char *memory) {
  Digits digits = choose_digits(all);
  bz_multiply_by_dots(all, count, choose_dots(all, digits), digits, threads, (float *)memory);
}

static void multiply_many(Linear l, int threads, char *memory) {
  l.w.digits = choose_digits(&l);
  if (!l.w.digits) l.gemm = bz_fit_columns(l.gemm, l.rows);
  bz_multiply_many(&l, threads, (float *)memory);
}

void bz_linear(const Linear *l, int threads, char *memory) {
  if (l->rows > FEW_ROWS)
    multiply_many(in_pairs(*l), threads, memory);
  else if (l->transposed)
    bz_linear_together(l, 1, threads, memory);
  else
    bz_multiply_by_sums(l, threads, (float *)memory);
}
