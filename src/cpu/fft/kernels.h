/* The FFT kernels, which are written once and compiled for each instruction set. */
#pragma once

#include "cpu/fft/fft.h"
#include "cpu/simd/shuffles.h"

#include <math.h>
#include <string.h>

typedef float Vector __attribute__((vector_size(VECTOR_BYTES), aligned(4)));

#define AT(pointer) (*(Vector *)(pointer))
#define EVERY_LANE _Pragma("GCC unroll 16")

/* ---- Complex arithmetic on vectors ---- */

typedef struct {
  Vector re, im;
} ComplexVec;

TEMPLATE ComplexVec broadcast(Complex z) { return (ComplexVec){splat(z.re), splat(z.im)}; }
TEMPLATE ComplexVec add(ComplexVec a, ComplexVec b) { return (ComplexVec){a.re + b.re, a.im + b.im}; }
TEMPLATE ComplexVec sub(ComplexVec a, ComplexVec b) { return (ComplexVec){a.re - b.re, a.im - b.im}; }
TEMPLATE ComplexVec conjugate(ComplexVec z) { return (ComplexVec){z.re, -z.im}; }
TEMPLATE ComplexVec times_minus_i(ComplexVec z) { return (ComplexVec){z.im, -z.re}; }
TEMPLATE ComplexVec scaled(ComplexVec z, float re, float im) { return (ComplexVec){z.re * re, z.im * im}; }

TEMPLATE ComplexVec mul(ComplexVec a, ComplexVec b) {
  return (ComplexVec){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

TEMPLATE ComplexVec add_scaled(ComplexVec total, ComplexVec z, float factor) {
  return (ComplexVec){multiply_add(z.re, splat(factor), total.re), multiply_add(z.im, splat(factor), total.im)};
}

/* ---- Small transforms, from x to out[0], out[step], ... ---- */

TEMPLATE void dft_2(ComplexVec a, ComplexVec b, ComplexVec *out, int64_t step) {
  out[0] = add(a, b);
  out[step] = sub(a, b);
}

TEMPLATE void dft_4(ComplexVec a, ComplexVec b, ComplexVec c, ComplexVec d, ComplexVec *out, int64_t step) {
  dft_2(add(a, c), add(b, d), out, 2 * step);
  dft_2(sub(a, c), times_minus_i(sub(b, d)), out + step, 2 * step);
}

TEMPLATE ComplexVec eighth_turn(ComplexVec z) {
  return scaled(add(z, times_minus_i(z)), (float)M_SQRT1_2, (float)M_SQRT1_2);
}

TEMPLATE void dft_8(const ComplexVec *x, ComplexVec *out, int64_t step) {
  ComplexVec even[4], odd[4];
  dft_4(x[0], x[2], x[4], x[6], even, 1);
  dft_4(x[1], x[3], x[5], x[7], odd, 1);
  dft_2(even[0], odd[0], out, 4 * step);
  dft_2(even[1], eighth_turn(odd[1]), out + step, 4 * step);
  dft_2(even[2], times_minus_i(odd[2]), out + 2 * step, 4 * step);
  dft_2(even[3], times_minus_i(eighth_turn(odd[3])), out + 3 * step, 4 * step);
}

/* A DFT of odd length. The cosines act on sums of opposite inputs and the sines on their differences, and each product
 * serves two outputs. */
TEMPLATE void dft_odd(int radix, const Complex *matrix, ComplexVec *x, ComplexVec *out, int64_t step) {
  int half = radix / 2;
  ComplexVec total = x[0];
  UNROLLED for (int j = 1; j <= half; j++) {
    dft_2(x[j], x[radix - j], x + j, radix - 2 * j);
    total = add(total, x[j]);
  }
  out[0] = total;
  UNROLLED for (int k = 1; k <= half; k++, matrix += half) {
    ComplexVec cosines = add_scaled(x[0], x[1], matrix[0].re), sines = scaled(x[radix - 1], matrix[0].im, matrix[0].im);
    UNROLLED for (int j = 2; j <= half; j++) {
      cosines = add_scaled(cosines, x[j], matrix[j - 1].re);
      sines = add_scaled(sines, x[radix - j], matrix[j - 1].im);
    }
    out[k * step] = sub(cosines, times_minus_i(sines));
    out[(radix - k) * step] = add(cosines, times_minus_i(sines));
  }
}

/* ---- Stages ---- */

/* `count` small transforms. Each one's inputs are `in_step` apart, and its outputs the stage's span apart. */
typedef struct {
  const ComplexVec *in;
  ComplexVec *out;
  int64_t count, in_step, in_next, out_next;
} Butterflies;

TEMPLATE void butterflies_of(int radix, ComplexVec *x, const FftStage *stage, Butterflies b, bool twiddled) {
  const Complex *twiddles = stage->twiddles, *matrix = stage->matrix;
  int64_t span = twiddled ? stage->span : 1;
  for (int64_t i = 0; i < b.count; i++, b.in += b.in_next, b.out += b.out_next) {
    x[0] = b.in[0];
    UNROLLED for (int j = 1; j < radix; j++) x[j] =
        twiddled ? mul(b.in[j * b.in_step], broadcast(*twiddles++)) : b.in[j * b.in_step];
    switch (radix) {
    case 2: dft_2(x[0], x[1], b.out, span); break;
    case 4: dft_4(x[0], x[1], x[2], x[3], b.out, span); break;
    case 8: dft_8(x, b.out, span); break;
    default: dft_odd(radix, matrix, x, b.out, span);
    }
  }
}

/* Each common radix gets a loop of its own, whose operands stay in registers. */
TEMPLATE void butterflies(const FftStage *stage, Butterflies b, bool twiddled) {
  ComplexVec few[8], many[FFT_MAX_RADIX];
  switch (stage->radix) {
  case 1: b.out[0] = b.in[0]; break;
  case 2: butterflies_of(2, few, stage, b, twiddled); break;
  case 3: butterflies_of(3, few, stage, b, twiddled); break;
  case 4: butterflies_of(4, few, stage, b, twiddled); break;
  case 5: butterflies_of(5, few, stage, b, twiddled); break;
  case 7: butterflies_of(7, few, stage, b, twiddled); break;
  case 8: butterflies_of(8, few, stage, b, twiddled); break;
  default: butterflies_of(stage->radix | 1, many, stage, b, twiddled);
  }
}

static void first_stage(const FftStage *stage, const ComplexVec *in, int64_t step, ComplexVec *out, int count) {
  butterflies(stage, (Butterflies){in, out, count, step * count, step, stage->radix}, false);
}

static void merge_in_place(const FftStage *stage, ComplexVec *data) {
  butterflies(stage, (Butterflies){data, data, stage->span, stage->span, 1, 1}, true);
}

/* Decimation in time, depth first, so that each part is finished while it is in cache. */
static void run_stages(const FftStage *stage, const ComplexVec *in, int64_t step, ComplexVec *out) {
  if (stage->span == 1) {
    first_stage(stage, in, step, out, 1);
    return;
  }
  if (stage[1].span == 1)
    first_stage(stage + 1, in, step, out, stage->radix);
  else
    for (int j = 0; j < stage->radix; j++)
      run_stages(stage + 1, in + j * step, step * stage->radix, out + j * stage->span);
  merge_in_place(stage, out);
}

/* ---- Between lines in memory and a batch, which has a vector for each float of a line ---- */

/* A run of adjacent complex numbers, one in each lane. */
TEMPLATE ComplexVec load_run(const void *from) {
  Floats v[2] = {AT(from), ((const Vector *)from)[1]};
  unzip(v);
  return (ComplexVec){v[0], v[1]};
}

TEMPLATE void store_run(void *to, ComplexVec z) {
  Floats v[2] = {z.re, z.im};
  zip(v);
  AT(to) = v[0];
  ((Vector *)to)[1] = v[1];
}

static bool are_adjacent(const FftLines *lines, int count) {
  for (int64_t lane = 1; lane < count; lane++)
    if (lines->starts[lane] - lines->starts[0] != lane * lines->width) return false;
  return true;
}

TEMPLATE int64_t offset_of(const FftLines *lines, int64_t j) {
  return lines->width == 2 ? (j >> 1) * lines->step + (j & 1) : j * lines->step;
}

/* Gather and scatter for adjacent lines that are too few to fill a batch. */
static void gather_few(FftLines lines, int64_t floats, const float factors[2], Vector *batch) {
  int run = lines.count * lines.width;
  const float *from = lines.starts[0];
  for (int64_t j = 0; j < floats; j += lines.width, from += lines.step) {
    Floats v[2] = {load_first(from, 4 * MIN(run, LANES)), load_first(from + LANES, 4 * MAX(run - LANES, 0))};
    if (lines.width == 2) {
      unzip(v);
      batch[j + 1] = v[1] * factors[1];
    }
    batch[j] = v[0] * factors[j & 1];
  }
}

static void scatter_few(FftLines lines, int64_t floats, const float factors[2], const Vector *batch) {
  int run = lines.count * lines.width;
  float *to = lines.starts[0];
  for (int64_t j = 0; j < floats; j += lines.width, to += lines.step) {
    Floats v[2] = {batch[j] * factors[j & 1]};
    if (lines.width == 2) {
      v[1] = batch[j + 1] * factors[1];
      zip(v);
    }
    store_first(to, v[0], 4 * MIN(run, LANES));
    if (run > LANES) store_first(to + LANES, v[1], 4 * (run - LANES));
  }
}

/* Gather and scatter multiply even floats by factors[0] and odd ones by factors[1]. The last tile of a dense line
 * overlaps the one before. */
static void gather(FftLines lines, int64_t floats, const float factors[2], Vector *batch) {
  if (lines.step == lines.width && floats >= LANES) {
    for (int64_t next = 0; next < floats; next += LANES) {
      int64_t j = MIN(next, floats - LANES);
      Floats tile[LANES], by[2] = {splat(factors[j & 1]), splat(factors[~j & 1])};
      EVERY_LANE for (int i = 0; i < LANES; i++) tile[i] = AT(lines.starts[i] + j);
      transpose(tile);
      EVERY_LANE for (int i = 0; i < LANES; i++) batch[j + i] = tile[i] * by[i & 1];
    }
  } else if (HAS_MASKS && lines.count < LANES && are_adjacent(&lines, lines.count)) {
    gather_few(lines, floats, factors, batch);
  } else if (!are_adjacent(&lines, LANES)) {
    for (int64_t j = 0; j < floats; j++) {
      Vector v = {0};
      EVERY_LANE for (int i = 0; i < LANES; i++) v[i] = lines.starts[i][offset_of(&lines, j)];
      batch[j] = v * factors[j & 1];
    }
  } else if (lines.width == 2) {
    for (int64_t j = 0; j < floats / 2; j++)
      ((ComplexVec *)batch)[j] = scaled(load_run(lines.starts[0] + j * lines.step), factors[0], factors[1]);
  } else {
    for (int64_t j = 0; j < floats; j++) batch[j] = AT(lines.starts[0] + j * lines.step) * factors[j & 1];
  }
}

/* Lanes are written from last to first, so that the last line overwrites its copies in unused lanes, which were given
 * other twiddles. */
static void scatter(FftLines lines, int64_t floats, const float factors[2], const Vector *batch) {
  if (lines.step == lines.width && floats >= LANES) {
    for (int64_t next = 0; next < floats; next += LANES) {
      int64_t j = MIN(next, floats - LANES);
      Floats tile[LANES], by[2] = {splat(factors[j & 1]), splat(factors[~j & 1])};
      EVERY_LANE for (int i = 0; i < LANES; i++) tile[i] = batch[j + i] * by[i & 1];
      transpose(tile);
      EVERY_LANE for (int i = LANES - 1; i >= 0; i--) AT(lines.starts[i] + j) = tile[i];
    }
  } else if (HAS_MASKS && lines.count < LANES && are_adjacent(&lines, lines.count)) {
    scatter_few(lines, floats, factors, batch);
  } else if (!are_adjacent(&lines, LANES)) {
    for (int64_t j = 0; j < floats; j++) {
      Vector v = batch[j] * factors[j & 1];
      EVERY_LANE for (int i = LANES - 1; i >= 0; i--) lines.starts[i][offset_of(&lines, j)] = v[i];
    }
  } else if (lines.width == 2) {
    for (int64_t j = 0; j < floats / 2; j++)
      store_run(lines.starts[0] + j * lines.step, scaled(((const ComplexVec *)batch)[j], factors[0], factors[1]));
  } else {
    for (int64_t j = 0; j < floats; j++) AT(lines.starts[0] + j * lines.step) = batch[j] * factors[j & 1];
  }
}

/* ---- Transforms of a batch. Each goes from `a` to `b`, and may overwrite `a`. ---- */

static void complex_transform(const FftPlan *plan, ComplexVec *a, ComplexVec *b) {
  if (plan->method == FFT_MIXED_RADIX) {
    run_stages(plan->stages, a, 1, b);
    return;
  }
  int64_t n = plan->length, padded = plan->inner->length;
  for (int64_t j = 0; j < n; j++) a[j] = mul(a[j], broadcast(plan->chirp[j]));
  memset(a + n, 0, (size_t)(padded - n) * sizeof *a);
  run_stages(plan->inner->stages, a, 1, b);
  for (int64_t k = 0; k < padded; k++) a[k] = conjugate(mul(b[k], broadcast(plan->response[k])));
  run_stages(plan->inner->stages, a, 1, b);
  for (int64_t k = 0; k < n; k++) b[k] = mul(conjugate(b[k]), broadcast(plan->chirp[k]));
}

/* Converts two opposite bins of the half-length complex transform to twice those of the real signal. Applied to
 * conjugates, it converts back. */
TEMPLATE void unpack_bins(ComplexVec *low, ComplexVec *high, ComplexVec twiddle) {
  ComplexVec even = add(*low, conjugate(*high)), odd = mul(sub(*low, conjugate(*high)), twiddle);
  *low = add(even, odd);
  *high = conjugate(sub(even, odd));
}

static void unpack_batch(const FftPlan *plan, ComplexVec *bins) {
  int64_t half = plan->length / 2;
  for (int64_t k = 0; k <= half / 2; k++) unpack_bins(&bins[k], &bins[half - k], broadcast(plan->real_twiddles[k]));
}

static void from_real(const FftPlan *plan, ComplexVec *a, ComplexVec *b) {
  if (plan->method == FFT_PACKED_REAL) {
    complex_transform(plan->inner, a, b);
    b[plan->length / 2] = b[0];
    unpack_batch(plan, b);
    b[plan->length / 2].im = (Vector){0};
  } else {
    for (int64_t j = plan->length - 1; j >= 0; j--) a[j] = (ComplexVec){((Vector *)a)[j], {0}};
    complex_transform(plan, a, b);
  }
  b[0].im = (Vector){0};
}

static void to_real(const FftPlan *plan, ComplexVec *a, ComplexVec *b) {
  int64_t n = plan->length;
  a[0].im = (Vector){0};
  if (plan->method == FFT_PACKED_REAL) {
    a[n / 2].im = (Vector){0};
    unpack_batch(plan, a);
    complex_transform(plan->inner, a, b);
  } else {
    for (int64_t k = 1; k <= n / 2; k++) a[n - k] = conjugate(a[k]);
    complex_transform(plan, a, b);
    for (int64_t j = 0; j < n; j++) ((Vector *)b)[j] = b[j].re;
  }
}

static void transform_batch(const FftBatch *batch) {
  const FftPlan *plan = batch->plan;
  FftFactors f = batch->factors;
  int64_t n = plan->length, bins = bz_fourier_is_real(batch->kind) ? n / 2 + 1 : n;
  ComplexVec *a = batch->scratch, *b = a + plan->batch_scratch;
  gather(batch->in, batch->in.width == 2 ? 2 * bins : n, (float[]){1, f.in_imag}, (Vector *)a);
  switch (batch->kind) {
  case FOURIER_FROM_REAL: from_real(plan, a, b); break;
  case FOURIER_TO_REAL: to_real(plan, a, b); break;
  default: complex_transform(plan, a, b);
  }
  if (batch->by_batch)
    for (int64_t k = 0; k < n; k++)
      b[k] = mul(b[k], mul(broadcast(batch->by_batch[k]), ((const ComplexVec *)batch->by_lane)[k]));
  scatter(batch->out, batch->out.width == 2 ? 2 * bins : n, (float[]){f.out_real, f.out_imag}, (Vector *)b);
}

/* ---- Passes over a single line. The last vector of a range overlaps the one before. ---- */

static void multiply_line(const FftPass *pass, int64_t begin, int64_t end) {
  FftPass p = *pass;
  for (int64_t next = begin; next < end; next += LANES) {
    int64_t k = MIN(next, end - LANES);
    ComplexVec product = mul(scaled(load_run(p.in + k), 1, p.factors.in_imag), load_run(p.table + k));
    store_run(p.out + k, scaled(product, p.factors.out_real, p.factors.out_imag));
  }
}

TEMPLATE ComplexVec backwards(ComplexVec z) { return (ComplexVec){reversed(z.re), reversed(z.im)}; }

static void unpack_line(const FftPass *pass, int64_t begin, int64_t end) {
  FftPass p = *pass;
  for (int64_t next = begin; next < end; next += LANES) {
    int64_t k = MIN(next, end - LANES), opposite = p.length - k - (LANES - 1);
    ComplexVec low = scaled(load_run(p.in + k), 1, p.factors.in_imag);
    ComplexVec high = scaled(backwards(load_run(p.in + opposite)), 1, p.factors.in_imag);
    unpack_bins(&low, &high, load_run(p.table + k));
    store_run(p.out + k, low);
    store_run(p.out + opposite, backwards(high));
  }
}

#define FFT_KERNELS(narrow) \
  { LANES, transform_batch, multiply_line, unpack_line, narrow }
