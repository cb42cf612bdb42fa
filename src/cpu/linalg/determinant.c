/* The determinant, or its sign and logarithm, from the pivots of an LU factorization. */
#include "cpu/linalg/native/blocked.h"

#include <math.h>

/* (real + i imaginary) 2^exponent, since a product of the pivots may overflow before it ends. */
typedef struct {
  double real, imaginary;
  int exponent;
} Scaled;

/* Gives a form that is far enough from both ends of the range to be multiplied by another. */
static inline Scaled moderate(Scaled x) {
  double size = fabs(x.real) + fabs(x.imaginary);
  if ((size > 0x1p-256 && size < 0x1p256) || size == 0 || !isfinite(size)) return x;
  int shift = ilogb(size);
  return (Scaled){scalbn(x.real, -shift), scalbn(x.imaginary, -shift), x.exponent + shift};
}

static void store(const Worker *w, int64_t place, double real, double imaginary) {
  bool is_complex = w->dtype == BZ_C64;
  bz_set_real(w->out[0], w->dtype, is_complex ? 2 * place : place, real + 0); /* Not -0. */
  if (is_complex) bz_set_real(w->out[0], w->dtype, 2 * place + 1, imaginary + 0);
}

void bz_store_determinant(const Worker *w, int64_t place, const char *pivots, int64_t step, bool is_odd) {
  bool is_complex = w->dtype == BZ_C64;
  Scaled p = {is_odd ? -1 : 1, 0, 0};
  for (int64_t i = 0; i < w->n; i++) {
    int64_t at = is_complex ? 2 * i * step : i * step;
    Scaled x =
        moderate((Scaled){bz_real_at(pivots, w->dtype, at), is_complex ? bz_real_at(pivots, w->dtype, at + 1) : 0, 0});
    p = moderate((Scaled){is_complex ? p.real * x.real - p.imaginary * x.imaginary : p.real * x.real,
                          is_complex ? p.real * x.imaginary + p.imaginary * x.real : 0, p.exponent + x.exponent});
  }
  if (w->problem.method == METHOD_DET) {
    if (p.exponent) p = (Scaled){scalbn(p.real, p.exponent), scalbn(p.imaginary, p.exponent), 0};
    store(w, place, p.real, p.imaginary);
    return;
  }
  double size = is_complex ? hypot(p.real, p.imaginary) : fabs(p.real), divisor = size == 0 ? 1 : size;
  store(w, place, p.real / divisor, p.imaginary / divisor);
  bz_set_real(w->out[1], w->dtype, place, log(size) + p.exponent * M_LN2);
}

Workspace bz_measure_determinant(const Worker *w) {
  int64_t items = (int64_t)w->n * w->n;
  return (Workspace){.copy = items, .spare = w->lapack ? items : bz_measure_blocked_factors(w).spare, .iwork = w->n};
}

Outcome bz_run_determinant(const Worker *w) {
  Outcome outcome = w->n == 0 ? SOLVED : (w->lapack ? bz_lapack_factor : bz_blocked_factor)(w, w->copy, w->iwork);
  if (outcome != SOLVED) return outcome;
  bool is_odd = false;
  for (int i = 0; i < w->n; i++) is_odd ^= w->iwork[i] != i;
  bz_store_determinant(w, 0, w->copy, w->n + 1, is_odd);
  return SOLVED;
}
