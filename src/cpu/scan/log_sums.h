/* The running logaddexp, as peak + log1p(rest): `peak` is the largest item so far, and `rest` the sum of
 * exp(x - peak) over the others. Only a multiplication and an addition then wait for the last result, and the
 * exponentials and logarithms are taken in vectors, a batch of items at a time. Float32 needs fewer terms of each
 * series. */
#pragma once

#include "cpu/scan/totals.h"
#include "cpu/simd/vector.h"

typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES)));

/* Even and odd powers are summed apart, which halves the latency. `terms` is even. */
TEMPLATE Doubles polynomial(Doubles x, const double *coefficients, int terms) {
  Doubles square = x * x, even = coefficients[terms - 2] - (Doubles){0}, odd = coefficients[terms - 1] - (Doubles){0};
  UNROLLED for (int i = terms - 4; i >= 0; i -= 2) {
    even = even * square + coefficients[i];
    odd = odd * square + coefficients[i + 1];
  }
  return even + odd * x;
}

/* For x <= 0, or NaN. The power of two is applied in two steps, since the result may be subnormal. */
TEMPLATE Doubles exp_of_negative(Doubles x, int64_t itemsize) {
  static const double series[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                  1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                  1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  const double rounder = 0x1.8p52 + 1023 + 64; /* Adding it leaves the exponent of 2^(n + 64) in the low bits. */
  Longs vanishes = (Longs)(x < -746);
  x = (Doubles)((Longs)x & ~vanishes);
  Doubles rounded = x * M_LOG2E + rounder, n = rounded - rounder;
  Doubles r = x - n * 0x1.62e42fefp-1 - n * 0x1.473de6af278edp-34; /* The two parts of ln 2. */
  Doubles y = 1 + (r + r * r * polynomial(r, series, itemsize == 8 ? 12 : 8));
  return (Doubles)((Longs)(y * (Doubles)((Longs)rounded << 52) * 0x1p-64) & ~vanishes);
}

/* For a finite x >= 0, or NaN. With 1 + x = 2^n (1 + f) and s = f / (2 + f), it is n ln 2 + 2 atanh(s). */
TEMPLATE Doubles log1p_of_positive(Doubles x, int64_t itemsize) {
  static const double series[] = {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
  const uint64_t root_of_half = 0x3fe6a09e667f3bcd, two_to_52 = 0x4330000000000000;
  Longs n = ((Longs)(1 + x) - root_of_half) >> 52;
  Doubles scale = (Doubles)((1023 - n) << 52), f = x * scale + (scale - 1), s = f / (2 + f), square = s * s;
  Doubles tail = square * polynomial(square, series, itemsize == 8 ? 10 : 6);
  return ((Doubles)(n | two_to_52) - 0x1p52) * M_LN2 + (f - s * (f - tail));
}

enum { BATCH = 256, STRIP = 64 };

/* Items in the order of the scan, which goes down STRIP columns at once. */
typedef struct {
  int64_t places[BATCH]; /* In the array. */
  double peaks[BATCH], values[BATCH];
  uint8_t columns[BATCH];
  bool rises[BATCH], starts[BATCH];
  double rests[STRIP]; /* Of each column, before the batch. */
} Batch;

/* On entry, the values are the distances from the last peak, negated. */
TEMPLATE void finish_batch(Batch *batch, int count, const ScanBlock *b, int64_t itemsize, bool is_row) {
  double *values = batch->values, rest = batch->rests[0];
  for (int i = count; i % (LANES / 2); i++) values[i] = 0;
  for (int i = 0; i < count; i += LANES / 2)
    store(values + i, (Floats)exp_of_negative((Doubles)load(values + i), itemsize));
  for (int i = 0; i < count; i++) {
    double before = is_row ? rest : batch->rests[batch->columns[i]], factors[] = {1, values[i]}; /* Not a branch. */
    if (batch->starts[i]) before = 0;
    rest = batch->rests[is_row ? 0 : batch->columns[i]] = before * factors[batch->rises[i]] + values[i];
    values[i] = b->inclusive ? rest : before;
  }
  for (int i = 0; i < count; i += LANES / 2)
    store(values + i,
          (Floats)((Doubles)load(batch->peaks + i) + log1p_of_positive((Doubles)load(values + i), itemsize)));
  for (int i = 0; i < count; i++)
    if (itemsize == 8)
      ((double *)b->to)[batch->places[i]] = values[i];
    else
      ((float *)b->to)[batch->places[i]] = (float)values[i];
}

TEMPLATE void scan_log_sums(Batch *batch, ScanBlock b, int64_t itemsize, bool is_row) {
  double peaks[STRIP], peak = 0;
  int count = 0;
  for (int64_t outer = 0; outer < b.outer; outer++)
    for (int64_t strip = 0; strip < b.columns; strip += STRIP)
      for (int64_t i = 0, width = is_row ? 1 : MIN(b.columns - strip, STRIP); i < b.length; i++) {
        int64_t row = (outer * b.length + (b.reverse ? b.length - 1 - i : i)) * b.inner + strip;
        for (int64_t c = 0; c < width; c++) {
          double x = itemsize == 8 ? ((const double *)b.from)[row + c] : ((const float *)b.from)[row + c];
          double before = i == 0 ? -INFINITY : is_row ? peak : peaks[c];
          peak = peaks[c] = x > before ? x : before;
          batch->places[count] = row + c;
          batch->peaks[count] = b.inclusive ? peak : before;
          batch->values[count] = x == before ? 0 : -fabs(x - before); /* Equal infinities too. */
          batch->columns[count] = (uint8_t)c;
          batch->rises[count] = x > before;
          batch->starts[count] = i == 0;
          if (++count < BATCH) continue;
          finish_batch(batch, count, &b, itemsize, is_row);
          count = 0;
        }
      }
  for (int i = count; i % (LANES / 2); i++) batch->peaks[i] = 0;
  finish_batch(batch, count, &b, itemsize, is_row);
}

static void log_sums(const ScanBlock *block, int64_t itemsize) {
  Batch batch;
  batch.rests[0] = 0;
  if (itemsize == 8)
    block->columns == 1 ? scan_log_sums(&batch, *block, 8, true) : scan_log_sums(&batch, *block, 8, false);
  else
    block->columns == 1 ? scan_log_sums(&batch, *block, 4, true) : scan_log_sums(&batch, *block, 4, false);
}
