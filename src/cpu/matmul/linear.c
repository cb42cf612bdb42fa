/* Chooses the method of a linear product, and the form of its inputs. */
#include "cpu/matmul/digits.h"
#include "cpu/matmul/linear_methods.h"

static size_t bytes_of(Room room, int threads) {
  return (size_t)(room.inputs + threads * room.scratch_each) * sizeof(float);
}

/* With many rows of bfloat16, each pair of items may be moved about as one float, and never widened. */
static Linear in_pairs(const Linear *given) {
  Linear l = *given;
  if (!l.pairs || !l.transposed || l.w.format.coding != CODING_PLAIN || l.w.dtype != BZ_BF16 || l.x_dtype != BZ_BF16 ||
      l.w.step != 1 || l.x_step != 1 || l.depth % 2)
    return l;
  l.unpaired = given;
  l.gemm = l.pairs;
  l.w.dtype = l.x_dtype = BZ_F32;
  l.w.length = l.depth /= 2;
  return l;
}

size_t bz_linear_memory(const Linear *l, int threads) {
  size_t few = bytes_of(bz_room_for_few(l), threads);
  if (l->rows <= FEW_ROWS) return few;
  Linear paired = in_pairs(l);
  return MAX(few, bytes_of(bz_room_for_many(&paired), threads));
}

/* With few rows, 8-bit codes are bound by memory, and would gain nothing from narrower items. */
static bool suits_code_kernels(const Linear *l) {
  Format f = l->w.format;
  return l->transposed && l->depth % DIGIT_RUN == 0 &&
         (f.bits == 4 || (f.coding == CODING_AFFINE && f.bits == 8 && l->rows > FEW_ROWS));
}

static Form choose_form(const Linear *l) {
  bool affine = l->w.format.coding == CODING_AFFINE;
  if (!l->kernels->in_digits || !suits_code_kernels(l)) return (Form){NULL, NO_DIGITS};
  if (l->rounds) return (Form){l->kernels->in_digits, ONE_BYTE};
  if (l->pairs && l->x_dtype == BZ_BF16 && (!affine || l->w.dtype == BZ_BF16))
    return (Form){l->kernels->in_pairs, NO_DIGITS};
  if (l->rows <= FEW_ROWS && affine && l->x_dtype != BZ_F32) return (Form){l->kernels->in_digits, THREE_BYTES};
  return (Form){NULL, NO_DIGITS};
}

bool bz_can_share_job(const Linear *all, int count) {
  const Linear *l = &all[count - 1];
  return l->transposed && l->rows <= FEW_ROWS && l->rows == all->rows && l->w.step == all->w.step &&
         l->w.dtype == all->w.dtype;
}

void bz_linear_together(const Linear *all, int count, int threads, char *memory) {
  bz_multiply_by_dots(all, count, choose_form(all), threads, (float *)memory);
}

static void multiply_many(Linear l, int threads, char *memory) {
  Form form = choose_form(&l);
  l.w.digits = form.digits;
  if (!form.kernels) l.gemm = bz_fit_columns(l.gemm, l.rows);
  bz_multiply_many(&l, form.kernels, threads, (float *)memory);
}

void bz_linear(const Linear *l, int threads, char *memory) {
  if (l->rows > FEW_ROWS)
    multiply_many(in_pairs(l), threads, memory);
  else if (l->transposed)
    bz_linear_together(l, 1, threads, memory);
  else
    bz_multiply_by_sums(l, threads, (float *)memory);
}
