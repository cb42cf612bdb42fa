/* The kernels that keep a product within the range of float32, and those that do without it. See linear_refine.c. */
#pragma once

#include "cpu/matmul/decode_kernels.h"

#include <math.h>

/* In powers of two: how far below a vector's peak its typical item may lie, and its least that is not 0. */
enum { TYPICAL_GAP = 14, WIDEST_GAP = 60 };

static float prescale(float *x, int64_t count) {
  Floats peak = {0}, negated_least = splat(-INFINITY);
  Words exponents = {0};
  Signed zeros = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    Floats item = load(x + i) * PRESCALE;
    store(x + i, item);
    Words size = (Words)item & 0x7fffffff;
    peak = larger((Floats)size, peak);
    negated_least = larger((Floats)((size - 1) | 0x80000000), negated_least); /* A zero becomes NaN, and is left out. */
    exponents += size >> 23;
    zeros -= size == 0;
  }
  Floats ends = {largest_lane(peak), -largest_lane(negated_least)};
  Signed exponent = (Signed)ends >> 23;
  Floats gaps =
      to_floats((Words)((int32_t)(count / LANES) - zeros) * (uint32_t)(exponent[0] - TYPICAL_GAP) - exponents);
  return exponent[0] - exponent[1] > WIDEST_GAP || sum_lanes(gaps) > 0 ? ends[0] / PRESCALE : 0;
}

static bool rescale(float *x, int64_t count, float factor) {
  Floats probe = {0}; /* Zero times an infinity is NaN. */
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    probe = (Floats)((Words)probe | (Words)(load(x + i) * 0));
    store(x + i, load(x + i) * factor);
  }
  float total = sum_lanes(probe);
  for (; i < count; i++) total += (x[i] *= factor) * 0;
  return total == 0;
}

TEMPLATE Floats absolute(Floats x) { return (Floats)((Words)x & 0x7fffffff); }

/* The last vector of a row may reach into the next rows, but not past the matrix. */
static void bound_terms(float *bounds, const Rows *w, int64_t row, int64_t rows) {
  int64_t groups = w->length / w->format.group, size = size_of(w->dtype);
  for (int64_t i = 0; i < rows; i++) {
    Floats peak = {0};
    for (int64_t g = 0, first = (row + i) * groups; g < groups; g += LANES, first += LANES) {
      Floats scales, biases;
      if (first + LANES <= w->count * groups) {
        scales = load_as(w->scales + first * size, w->dtype);
        biases = load_as(w->biases + first * size, w->dtype);
      } else {
        float rest[2][LANES] = {{0}};
        widen_scales(rest[0], w, first, MIN(groups - g, LANES));
        widen_biases(rest[1], w, first, MIN(groups - g, LANES));
        scales = load(rest[0]), biases = load(rest[1]);
      }
      Floats terms = absolute(scales) * (float)(1 << w->format.bits) + absolute(biases);
      peak = larger((Floats)((Signed)terms & ((Signed)LANE_NUMBERS < (int32_t)(groups - g))), peak);
    }
    bounds[i] = largest_lane(peak);
  }
}

static void decode_exactly(double *to, const Rows *w, Patch patch) {
  float items[PIECE], scales[PIECE / SMALLEST_GROUP + LANES], biases[COUNT(scales)] = {0};
  if (w->format.coding == CODING_PLAIN) {
    decode(items, 0, w, patch);
    for (int64_t i = 0; i < patch.columns; i++) to[i] = items[i];
    return;
  }
  int bits = w->format.bits, group = w->format.group;
  const char *from = w->data + patch.row * w->row_bytes + patch.column / 8 * bits;
  for (int64_t i = 0; i < patch.columns; i += RUN, from += (ptrdiff_t)RUN / 8 * bits)
    for (int part = 0; part < RUN; part += LANES) {
      Words codes = load_codes(from, bits, part);
      store(items + i + part, w->biases ? to_floats(codes) : from_minifloats(codes, bits));
    }
  int64_t first = (patch.row * w->length + patch.column) / group, groups = patch.columns / group;
  widen_scales(scales, w, first, groups);
  widen_biases(biases, w, first, groups);
  for (int64_t g = 0; g < groups; g++)
    for (int64_t i = g * group; i < (g + 1) * group; i++) to[i] = (double)items[i] * scales[g] + biases[g];
}
