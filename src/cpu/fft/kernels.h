/* The Fourier kernels, written once. A file includes this after defining LANES, the name KERNELS, a type Vector that
 * needs no alignment, and on it multiply_add, transpose, unzip, zip and reversed. An instruction set with masks also
 * defines LOAD_FIRST and STORE_FIRST, which move some lanes and touch no memory beyond them. */
#include <math.h>
#include <string.h>

#include "cpu/fft/butterflies.h"

#define AT(pointer) (*(Vector *)(pointer))
#define EVERY_LANE _Pragma("GCC unroll 16")

/* A run of adjacent complex numbers, one in each lane. */
TEMPLATE Complex load_run(const void *from) {
  Vector v[2] = {AT(from), ((const Vector *)from)[1]};
  unzip(v);
  return (Complex){v[0], v[1]};
}

TEMPLATE void store_run(void *to, Complex z) {
  Vector v[2] = {z.re, z.im};
  zip(v);
  AT(to) = v[0];
  ((Vector *)to)[1] = v[1];
}

/* ---- Between lines in memory and a band, which has a vector for each float of a line ---- */

static bool are_adjacent(const FftLines *lines, int count) {
  for (int64_t lane = 1; lane < count; lane++)
    if (lines->starts[lane] - lines->starts[0] != lane * lines->width) return false;
  return true;
}

TEMPLATE int64_t place_of(const FftLines *lines, int64_t j) {
  return lines->width == 2 ? (j >> 1) * lines->step + (j & 1) : j * lines->step;
}

#ifdef LOAD_FIRST
/* These two are for adjacent lines that are too few to fill a band. */
static void gather_few(FftLines lines, int64_t floats, const float factors[2], Vector *band) {
  int run = lines.count * lines.width;
  const float *from = lines.starts[0];
  for (int64_t j = 0; j < floats; j += lines.width, from += lines.step) {
    Vector v[2] = {LOAD_FIRST(from, MIN(run, LANES)), LOAD_FIRST(from + LANES, MAX(run - LANES, 0))};
    if (lines.width == 2) {
      unzip(v);
      band[j + 1] = v[1] * factors[1];
    }
    band[j] = v[0] * factors[j & 1];
  }
}

static void scatter_few(FftLines lines, int64_t floats, const float factors[2], const Vector *band) {
  int run = lines.count * lines.width;
  float *to = lines.starts[0];
  for (int64_t j = 0; j < floats; j += lines.width, to += lines.step) {
    Vector v[2] = {band[j] * factors[j & 1]};
    if (lines.width == 2) {
      v[1] = band[j + 1] * factors[1];
      zip(v);
    }
    STORE_FIRST(to, v[0], MIN(run, LANES));
    if (run > LANES) STORE_FIRST(to + LANES, v[1], run - LANES);
  }
}
#endif

/* Both multiply each float by the factor for its parity. The last tile of a dense line overlaps the one before. */
static void gather(FftLines lines, int64_t floats, const float factors[2], Vector *band) {
  if (lines.step == lines.width && floats >= LANES) {
    for (int64_t next = 0; next < floats; next += LANES) {
      int64_t j = MIN(next, floats - LANES);
      Vector tile[LANES], by[2] = {splat(factors[j & 1]), splat(factors[~j & 1])};
      EVERY_LANE for (int i = 0; i < LANES; i++) tile[i] = AT(lines.starts[i] + j);
      transpose(tile);
      EVERY_LANE for (int i = 0; i < LANES; i++) band[j + i] = tile[i] * by[i & 1];
    }
#ifdef LOAD_FIRST
  } else if (lines.count < LANES && are_adjacent(&lines, lines.count)) {
    gather_few(lines, floats, factors, band);
#endif
  } else if (!are_adjacent(&lines, LANES)) {
    for (int64_t j = 0; j < floats; j++) {
      Vector v = {0};
      EVERY_LANE for (int i = 0; i < LANES; i++) v[i] = lines.starts[i][place_of(&lines, j)];
      band[j] = v * factors[j & 1];
    }
  } else if (lines.width == 2) {
    for (int64_t j = 0; j < floats / 2; j++)
      ((Complex *)band)[j] = scaled(load_run(lines.starts[0] + j * lines.step), factors[0], factors[1]);
  } else {
    for (int64_t j = 0; j < floats; j++) band[j] = AT(lines.starts[0] + j * lines.step) * factors[j & 1];
  }
}

/* Lanes are written from last to first, so that a line overwrites its repeats, which had other twiddles. */
static void scatter(FftLines lines, int64_t floats, const float factors[2], const Vector *band) {
  if (lines.step == lines.width && floats >= LANES) {
    for (int64_t next = 0; next < floats; next += LANES) {
      int64_t j = MIN(next, floats - LANES);
      Vector tile[LANES], by[2] = {splat(factors[j & 1]), splat(factors[~j & 1])};
      EVERY_LANE for (int i = 0; i < LANES; i++) tile[i] = band[j + i] * by[i & 1];
      transpose(tile);
      EVERY_LANE for (int i = LANES - 1; i >= 0; i--) AT(lines.starts[i] + j) = tile[i];
    }
#ifdef STORE_FIRST
  } else if (lines.count < LANES && are_adjacent(&lines, lines.count)) {
    scatter_few(lines, floats, factors, band);
#endif
  } else if (!are_adjacent(&lines, LANES)) {
    for (int64_t j = 0; j < floats; j++) {
      Vector v = band[j] * factors[j & 1];
      EVERY_LANE for (int i = LANES - 1; i >= 0; i--) lines.starts[i][place_of(&lines, j)] = v[i];
    }
  } else if (lines.width == 2) {
    for (int64_t j = 0; j < floats / 2; j++)
      store_run(lines.starts[0] + j * lines.step, scaled(((const Complex *)band)[j], factors[0], factors[1]));
  } else {
    for (int64_t j = 0; j < floats; j++) AT(lines.starts[0] + j * lines.step) = band[j] * factors[j & 1];
  }
}

/* ---- Transforms of a band. Each goes from `a` to `b`, and may overwrite `a`. ---- */

static void complex_transform(const FftPlan *plan, Complex *a, Complex *b) {
  if (plan->method == FFT_STAGED) {
    run_stages(plan->stages, a, 1, b);
    return;
  }
  int64_t n = plan->length, padded = plan->inner->length;
  for (int64_t j = 0; j < n; j++) a[j] = mul(a[j], spread(plan->chirp[j]));
  memset(a + n, 0, (size_t)(padded - n) * sizeof *a);
  run_stages(plan->inner->stages, a, 1, b);
  for (int64_t k = 0; k < padded; k++) a[k] = conjugate(mul(b[k], spread(plan->response[k])));
  run_stages(plan->inner->stages, a, 1, b);
  for (int64_t k = 0; k < n; k++) b[k] = mul(conjugate(b[k]), spread(plan->chirp[k]));
}

/* From two opposite bins of the half-length transform to twice those of the real signal. On conjugates it goes back. */
TEMPLATE void fold_bins(Complex *low, Complex *high, Complex turn) {
  Complex even = add(*low, conjugate(*high)), odd = mul(sub(*low, conjugate(*high)), turn);
  *low = add(even, odd);
  *high = conjugate(sub(even, odd));
}

static void fold_band(const FftPlan *plan, Complex *bins) {
  int64_t half = plan->length / 2;
  for (int64_t k = 0; k <= half / 2; k++) fold_bins(&bins[k], &bins[half - k], spread(plan->turns[k]));
}

static void from_real(const FftPlan *plan, Complex *a, Complex *b) {
  if (plan->method == FFT_FOLDED) {
    complex_transform(plan->inner, a, b);
    b[plan->length / 2] = b[0];
    fold_band(plan, b);
    b[plan->length / 2].im = (Vector){0};
  } else {
    for (int64_t j = plan->length - 1; j >= 0; j--) a[j] = (Complex){((Vector *)a)[j], {0}};
    complex_transform(plan, a, b);
  }
  b[0].im = (Vector){0};
}

static void to_real(const FftPlan *plan, Complex *a, Complex *b) {
  int64_t n = plan->length;
  a[0].im = (Vector){0};
  if (plan->method == FFT_FOLDED) {
    a[n / 2].im = (Vector){0};
    fold_band(plan, a);
    complex_transform(plan->inner, a, b);
  } else {
    for (int64_t k = 1; k <= n / 2; k++) a[n - k] = conjugate(a[k]);
    complex_transform(plan, a, b);
    for (int64_t j = 0; j < n; j++) ((Vector *)b)[j] = b[j].re;
  }
}

static void transform_band(const FftBand *band) {
  const FftPlan *plan = band->plan;
  FftFactors f = band->factors;
  int64_t n = plan->length, bins = bz_fourier_is_real(band->kind) ? n / 2 + 1 : n;
  Complex *a = band->scratch, *b = a + plan->band_room;
  gather(band->in, band->in.width == 2 ? 2 * bins : n, (float[]){1, f.in_imag}, (Vector *)a);
  switch (band->kind) {
  case FOURIER_FROM_REAL: from_real(plan, a, b); break;
  case FOURIER_TO_REAL: to_real(plan, a, b); break;
  default: complex_transform(plan, a, b);
  }
  if (band->by_band)
    for (int64_t k = 0; k < n; k++)
      b[k] = mul(b[k], mul(spread(band->by_band[k]), ((const Complex *)band->by_lane)[k]));
  scatter(band->out, band->out.width == 2 ? 2 * bins : n, (float[]){f.out_real, f.out_imag}, (Vector *)b);
}

/* ---- Passes over a line alone. The last run of a range overlaps the one before. ---- */

static void multiply_line(const FftPass *pass, int64_t begin, int64_t end) {
  FftPass p = *pass;
  for (int64_t next = begin; next < end; next += LANES) {
    int64_t k = MIN(next, end - LANES);
    Complex product = mul(scaled(load_run(p.in + k), 1, p.factors.in_imag), load_run(p.table + k));
    store_run(p.out + k, scaled(product, p.factors.out_real, p.factors.out_imag));
  }
}

TEMPLATE Complex backwards(Complex z) { return (Complex){reversed(z.re), reversed(z.im)}; }

static void fold_line(const FftPass *pass, int64_t begin, int64_t end) {
  FftPass p = *pass;
  for (int64_t next = begin; next < end; next += LANES) {
    int64_t k = MIN(next, end - LANES), opposite = p.length - k - (LANES - 1);
    Complex low = scaled(load_run(p.in + k), 1, p.factors.in_imag);
    Complex high = scaled(backwards(load_run(p.in + opposite)), 1, p.factors.in_imag);
    fold_bins(&low, &high, load_run(p.table + k));
    store_run(p.out + k, low);
    store_run(p.out + opposite, backwards(high));
  }
}

#ifndef NARROW_KERNELS
#define NARROW_KERNELS KERNELS
#endif
const FftKernels KERNELS = {LANES, transform_band, multiply_line, fold_line, &NARROW_KERNELS};
