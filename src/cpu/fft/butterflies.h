/* Complex arithmetic on a band, and the mixed-radix transform. A part of fft_kernels.h. */
#include "cpu/simd/template.h"

typedef struct {
  Vector re, im;
} Complex;

TEMPLATE Vector splat(float x) { return x - (Vector){0}; }
TEMPLATE Complex spread(Pair z) { return (Complex){splat(z.re), splat(z.im)}; }
TEMPLATE Complex add(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
TEMPLATE Complex sub(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
TEMPLATE Complex conjugate(Complex z) { return (Complex){z.re, -z.im}; }
TEMPLATE Complex times_minus_i(Complex z) { return (Complex){z.im, -z.re}; }
TEMPLATE Complex scaled(Complex z, float re, float im) { return (Complex){z.re * re, z.im * im}; }

TEMPLATE Complex mul(Complex a, Complex b) {
  return (Complex){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

TEMPLATE Complex add_scaled(Complex total, Complex z, float factor) {
  return (Complex){multiply_add(z.re, splat(factor), total.re), multiply_add(z.im, splat(factor), total.im)};
}

/* ---- Small transforms, from x to out[0], out[step], ... ---- */

TEMPLATE void dft_2(Complex a, Complex b, Complex *out, int64_t step) {
  out[0] = add(a, b);
  out[step] = sub(a, b);
}

TEMPLATE void dft_4(Complex a, Complex b, Complex c, Complex d, Complex *out, int64_t step) {
  dft_2(add(a, c), add(b, d), out, 2 * step);
  dft_2(sub(a, c), times_minus_i(sub(b, d)), out + step, 2 * step);
}

TEMPLATE Complex eighth_turn(Complex z) { return scaled(add(z, times_minus_i(z)), (float)M_SQRT1_2, (float)M_SQRT1_2); }

TEMPLATE void dft_8(const Complex *x, Complex *out, int64_t step) {
  Complex even[4], odd[4];
  dft_4(x[0], x[2], x[4], x[6], even, 1);
  dft_4(x[1], x[3], x[5], x[7], odd, 1);
  dft_2(even[0], odd[0], out, 4 * step);
  dft_2(even[1], eighth_turn(odd[1]), out + step, 4 * step);
  dft_2(even[2], times_minus_i(odd[2]), out + 2 * step, 4 * step);
  dft_2(even[3], times_minus_i(eighth_turn(odd[3])), out + 3 * step, 4 * step);
}

/* The cosines act on sums of opposite inputs and the sines on their differences, and serve two outputs each. */
TEMPLATE void dft_odd(int radix, const Pair *matrix, Complex *x, Complex *out, int64_t step) {
  int half = radix / 2;
  Complex total = x[0];
  UNROLLED for (int j = 1; j <= half; j++) {
    dft_2(x[j], x[radix - j], x + j, radix - 2 * j);
    total = add(total, x[j]);
  }
  out[0] = total;
  UNROLLED for (int k = 1; k <= half; k++, matrix += half) {
    Complex cosines = add_scaled(x[0], x[1], matrix[0].re), sines = scaled(x[radix - 1], matrix[0].im, matrix[0].im);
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
  const Complex *in;
  Complex *out;
  int64_t count, in_step, in_next, out_next;
} Butterflies;

TEMPLATE void butterflies_of(int radix, Complex *x, const FftStage *stage, Butterflies b, bool twiddled) {
  const Pair *twiddles = stage->twiddles, *matrix = stage->matrix;
  int64_t span = twiddled ? stage->span : 1;
  for (int64_t i = 0; i < b.count; i++, b.in += b.in_next, b.out += b.out_next) {
    x[0] = b.in[0];
    UNROLLED for (int j = 1; j < radix; j++) x[j] =
        twiddled ? mul(b.in[j * b.in_step], spread(*twiddles++)) : b.in[j * b.in_step];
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
  Complex few[8], many[FFT_MAX_RADIX];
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

static void first_stage(const FftStage *stage, const Complex *in, int64_t step, Complex *out, int count) {
  butterflies(stage, (Butterflies){in, out, count, step * count, step, stage->radix}, false);
}

static void merge_in_place(const FftStage *stage, Complex *data) {
  butterflies(stage, (Butterflies){data, data, stage->span, stage->span, 1, 1}, true);
}

/* Decimation in time, depth first, so that each part is finished while it is in cache. */
static void run_stages(const FftStage *stage, const Complex *in, int64_t step, Complex *out) {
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
