/* FFT plans: chooses a method for each length, computes its tables, and caches the recent ones. */
#include "base/cache.h"
#include "cpu/fft/fft.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_STAGES = 32, FEWEST_ROWS = 4, LONGEST_ROW = 16384 };

static Cache plans = {.limits = {LOCK_KERNELS, .max_entries = 512, .max_bytes = 128 << 20}};

/* exp(-2 pi i k / n), rounded from double precision. Whole quarter turns are taken out first, so they are exact. */
static Complex root(int64_t k, int64_t n) {
  int64_t quarters = 4 * (k % n);
  double angle = M_PI_2 * (double)(quarters % n) / (double)n;
  Complex z = {(float)cos(angle), (float)-sin(angle)};
  for (int64_t i = 0; i < quarters / n; i++) z = (Complex){z.im, -z.re};
  return z;
}

static Complex *new_table(FftPlan *plan, int64_t count) {
  plan->bytes += (size_t)count * sizeof(Complex);
  return ARENA_NEW(&plan->arena, Complex, count + 1);
}

/* Makes a plan for `plan` to use, and adds its needs to those of `plan`. */
static FftPlan *new_subplan(FftPlan *plan, const FftKernels *kernels, int64_t length, bool single) {
  FftPlan *part = bz_fft_plan(kernels, length, false, single);
  if (!part) return NULL;
  plan->bytes += part->bytes;
  plan->batch_scratch = MAX(plan->batch_scratch, part->batch_scratch);
  plan->line_scratch = MAX(plan->line_scratch, part->line_scratch);
  return part;
}

/* ---- Stages ---- */

/* The radix of the last stage, or 0 if no factor is small enough. The largest powers of two go in the first stages,
 * which need fewer twiddles, and 16 is two fours rather than an eight and a two. */
static int last_radix(int64_t n) {
  for (int radix = 3; radix <= FFT_MAX_RADIX && radix <= n; radix += 2)
    if (n % radix == 0) return radix;
  if (n & (n - 1)) return 0;
  int twos = __builtin_ctzll((uint64_t)n);
  return twos <= 1 ? (int)n : twos % 3 ? 4 : 8;
}

static bool has_stages(int64_t n) {
  for (int radix; n > 1; n /= radix)
    if (!(radix = last_radix(n))) return false;
  return true;
}

static bool plan_stage(FftPlan *plan, FftStage *stage, int64_t n) {
  int radix = last_radix(n);
  int64_t span = n / MAX(radix, 1), half = radix % 2 ? radix / 2 : 0;
  Complex *twiddles = new_table(plan, span * (radix - 1)), *matrix = new_table(plan, half * half);
  if (!twiddles || !matrix) return false;
  *stage = (FftStage){radix, span, twiddles, matrix};
  for (int64_t k = 0; k < span; k++)
    for (int64_t j = 1; j < radix; j++) *twiddles++ = root(j * k, n);
  for (int64_t k = 1; k <= half; k++)
    for (int64_t j = 1; j <= half; j++) *matrix++ = root(j * k, radix);
  return true;
}

static bool plan_stages(FftPlan *plan) {
  FftStage *stage = ARENA_NEW(&plan->arena, FftStage, MAX_STAGES);
  plan->method = FFT_MIXED_RADIX;
  plan->stages = stage;
  plan->batch_scratch = plan->length + 1; /* A real transform has one more bin. */
  for (int64_t n = plan->length; stage && plan_stage(plan, stage, n); n = stage++->span)
    if (stage->span == 1) return true;
  return false;
}

/* ---- A line as a matrix ---- */

/* The number of rows that makes a line of n most nearly square, or 0 if even that matrix is too narrow. */
static int64_t rows_for(int64_t n) {
  int64_t rows = (int64_t)sqrt((double)n);
  while (n % rows) rows--;
  return rows >= FEWEST_ROWS && n / rows <= MAX(LONGEST_ROW, 8 * rows) ? rows : 0;
}

static bool plan_four_step(FftPlan *plan, int64_t rows) {
  int64_t n = plan->length, columns = n / rows;
  const FftKernels *down = bz_fft_kernels_across(plan->kernels, columns, 2 * rows);
  int64_t lanes = down->lanes;
  Complex *by_batch = new_table(plan, bz_ceil_div(columns, lanes) * rows);
  float *by_lane = (float *)new_table(plan, rows * lanes);
  plan->method = FFT_FOUR_STEP;
  plan->by_batch = by_batch;
  plan->by_lane = (const Complex *)by_lane;
  plan->inner = new_subplan(plan, down, rows, false);
  plan->outer = new_subplan(plan, bz_fft_kernels_across(plan->kernels, rows, 2 * columns), columns, false);
  if (!by_batch || !by_lane || !plan->inner || !plan->outer) return false;
  for (int64_t column = 0; column < columns; column += lanes)
    for (int64_t k = 0; k < rows; k++) *by_batch++ = root(column * k, n);
  for (int64_t k = 0; k < rows; k++, by_lane += 2 * lanes)
    for (int64_t lane = 0; lane < lanes; lane++) {
      Complex z = root(lane * k, n);
      by_lane[lane] = z.re;
      by_lane[lanes + lane] = z.im;
    }
  return true;
}

/* ---- Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 turns a transform of any length into a convolution ---- */

/* The shortest length from `least` up that is a power of two times a small odd number, which is fast. */
static int64_t fast_length(int64_t least) {
  static const int odd_parts[] = {1, 3, 5, 7, 9, 15, 25};
  int64_t best = INT64_MAX;
  for (size_t i = 0; i < COUNT(odd_parts); i++) {
    int64_t length = odd_parts[i];
    while (length < least) length *= 2;
    best = MIN(best, length);
  }
  return best;
}

/* Bluestein's filter: the FFT of the conjugate chirp, extended circularly, and scaled for the inverse transform that
 * follows. The kernels for few lines always compute it, so a line's bits do not depend on the size of its batch. */
static bool find_response(const FftPlan *plan, Complex *response) {
  int64_t padded = plan->inner->length;
  FftPlan *single = bz_fft_plan(plan->kernels->narrow, padded, false, true);
  Complex *wrapped = calloc((size_t)padded, sizeof(Complex));
  char *batch = single ? malloc(bz_fft_batch_bytes(single)) : NULL;
  bool ready = wrapped && batch;
  if (ready) {
    for (int64_t j = 0; j < plan->length; j++) wrapped[j] = wrapped[j ? padded - j : 0] = plan->chirp[j];
    float scale = (float)(1.0 / (double)padded);
    bz_fft_dense(single, wrapped, response, (FftFactors){-1, scale, scale},
                 (FftScratch){.batches = batch, .threads = 1});
  }
  free(batch);
  free(wrapped);
  bz_unref(single);
  return ready;
}

static bool plan_bluestein(FftPlan *plan, bool single) {
  int64_t n = plan->length, padded = fast_length(2 * n - 1);
  Complex *chirp = new_table(plan, n), *response = new_table(plan, padded);
  plan->method = FFT_BLUESTEIN;
  plan->chirp = chirp;
  plan->response = response;
  plan->inner = new_subplan(plan, plan->kernels, padded, single);
  plan->line_scratch = single ? 2 * padded : 0;
  if (!chirp || !response || !plan->inner) return false;
  for (int64_t j = 0; j < n; j++) chirp[j] = root(j * j, 2 * n);
  return find_response(plan, response);
}

/* ---- Real signals ---- */

static bool plan_packed_real(FftPlan *plan, bool single) {
  int64_t n = plan->length;
  Complex *real_twiddles = new_table(plan, n / 4 + 1);
  plan->method = FFT_PACKED_REAL;
  plan->real_twiddles = real_twiddles;
  plan->inner = new_subplan(plan, plan->kernels, n / 2, single);
  if (!real_twiddles || !plan->inner) return false;
  for (int64_t k = 0; k <= n / 4; k++) real_twiddles[k] = root(4 * k + n, 4 * n);
  return true;
}

/* ---- The cache ---- */

static bool choose_method(FftPlan *plan, bool packed, bool single) {
  if (packed) return plan_packed_real(plan, single);
  if (!single) return has_stages(plan->length) ? plan_stages(plan) : plan_bluestein(plan, false);
  int64_t rows = rows_for(plan->length);
  return rows ? plan_four_step(plan, rows) : plan_bluestein(plan, true);
}

static void destroy(Object *object) {
  FftPlan *plan = (FftPlan *)object;
  bz_unref(plan->inner);
  bz_unref(plan->outer);
  bz_arena_free(&plan->arena);
  free(plan);
}

FftPlan *bz_fft_plan(const FftKernels *kernels, int64_t length, bool real, bool single) {
  bool packed = real && length % 2 == 0;
  int64_t key[] = {(int64_t)(uintptr_t)kernels, length, packed, single};
  FftPlan *plan = bz_cache_find(&plans, BYTES_OF(key));
  if (plan || !(plan = malloc(sizeof *plan))) return plan;
  *plan = (FftPlan){.bytes = sizeof *plan, .kernels = kernels, .length = length};
  bz_object_init(&plan->object, destroy);
  if (!choose_method(plan, packed, single)) {
    bz_unref(plan);
    return NULL;
  }
  bz_cache_store(&plans, BYTES_OF(key), plan, plan->bytes);
  return plan;
}
