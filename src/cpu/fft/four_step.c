/* The FFT of a single line by the four-step method, on several threads. */
#include "cpu/fft/fft.h"
#include "threads/pool.h"

#include <string.h>

enum { TASK_ELEMENTS = 16384 };

/* ---- The columns of a matrix, in batches ---- */

/* Transforms each column of the dense matrix `in`. With `twiddled_by`, each result is twiddled and becomes a row of
 * `out`. */
typedef struct {
  const FftPlan *plan, *twiddled_by;
  const Complex *in;
  Complex *out;
  int64_t columns;
  FftFactors factors;
  FftScratch scratch;
  int64_t per_task; /* The columns in a task. */
} ColumnFfts;

static void column_task(void *context, int64_t task, int worker) {
  const ColumnFfts *w = context;
  int64_t lanes = w->plan->kernels->lanes, length = w->plan->length;
  FftBatch batch = {w->plan,
                    FOURIER_FORWARD,
                    w->factors,
                    .in = {.step = 2 * w->columns, .width = 2},
                    .out = {.step = w->twiddled_by ? 2 : 2 * w->columns, .width = 2},
                    .scratch = w->scratch.batches + (size_t)worker * w->scratch.batch_bytes};
  for (int64_t first = task * w->per_task; first < MIN((task + 1) * w->per_task, w->columns); first += lanes) {
    batch.in.count = batch.out.count = (int)MIN(w->columns - first, lanes);
    for (int lane = 0; lane < lanes; lane++) {
      int64_t column = MIN(first + lane, w->columns - 1);
      batch.in.starts[lane] = (float *)(w->in + column);
      batch.out.starts[lane] = (float *)(w->out + (w->twiddled_by ? column * length : column));
    }
    if (w->twiddled_by) {
      batch.by_batch = w->twiddled_by->by_batch + first / lanes * length;
      batch.by_lane = w->twiddled_by->by_lane;
    }
    w->plan->kernels->transform(&batch);
  }
}

static void transform_columns(ColumnFfts w) {
  w.per_task = bz_round_up(bz_ceil_div(TASK_ELEMENTS, w.plan->length), w.plan->kernels->lanes);
  bz_parallel_for(w.scratch.threads, bz_ceil_div(w.columns, w.per_task), column_task, &w);
}

/* ---- Passes ---- */

typedef struct {
  FftPassFn *run;
  FftPass pass;
  int64_t begin, end, tasks;
} ParallelPass;

/* The last task takes the remainder too, so that no range is shorter than a vector. */
static void pass_task(void *context, int64_t task, int worker) {
  const ParallelPass *p = context;
  int64_t begin = p->begin + task * TASK_ELEMENTS;
  p->run(&p->pass, begin, task == p->tasks - 1 ? p->end : begin + TASK_ELEMENTS);
}

static void run_pass(FftPassFn *run, FftPass pass, int64_t begin, int64_t end, FftScratch scratch) {
  ParallelPass shared = {run, pass, begin, end, MAX((end - begin) / TASK_ELEMENTS, 1)};
  bz_parallel_for(scratch.threads, shared.tasks, pass_task, &shared);
}

/* ---- Complex transforms ---- */

static void convolve_with_chirp(const FftPlan *plan, const Complex *in, Complex *out, FftFactors f,
                                FftScratch scratch) {
  FftPassFn *multiply = plan->kernels->multiply;
  int64_t n = plan->length, padded = plan->inner->length;
  Complex *a = scratch.line, *b = a + padded;
  run_pass(multiply, (FftPass){in, plan->chirp, a, n, {f.in_imag, 1, 1}}, 0, n, scratch);
  memset(a + n, 0, (size_t)(padded - n) * sizeof *a);
  bz_fft_dense(plan->inner, a, b, FFT_UNSCALED, scratch);
  run_pass(multiply, (FftPass){b, plan->response, a, padded, FFT_UNSCALED}, 0, padded, scratch);
  bz_fft_dense(plan->inner, a, b, (FftFactors){-1, 1, -1}, scratch);
  run_pass(multiply, (FftPass){b, plan->chirp, out, n, {1, f.out_real, f.out_imag}}, 0, n, scratch);
}

void bz_fft_dense(const FftPlan *plan, const Complex *in, Complex *out, FftFactors f, FftScratch scratch) {
  if (plan->method == FFT_BLUESTEIN) {
    convolve_with_chirp(plan, in, out, f, scratch);
    return;
  }
  transform_columns(
      (ColumnFfts){plan->inner, plan, in, out, plan->outer->length, {f.in_imag, 1, 1}, .scratch = scratch});
  transform_columns(
      (ColumnFfts){plan->outer, NULL, out, out, plan->inner->length, {1, f.out_real, f.out_imag}, .scratch = scratch});
}

/* ---- Real transforms of even length, through `middle` ---- */

static void unpack(const FftPlan *plan, const Complex *in, Complex *out, float in_imag, FftScratch scratch) {
  int64_t half = plan->length / 2;
  run_pass(plan->kernels->unpack, (FftPass){in, plan->real_twiddles, out, half, {in_imag, 1, 1}}, 1, half / 2 + 1,
           scratch);
}

static void packed_from_real(const FftBatch *batch, const Complex *in, Complex *middle, Complex *out,
                             FftScratch scratch) {
  bz_fft_dense(batch->plan->inner, in, middle, batch->factors, scratch);
  unpack(batch->plan, middle, out, 1, scratch);
  out[0] = (Complex){2 * (middle[0].re + middle[0].im), 0};
  out[batch->plan->length / 2] = (Complex){2 * (middle[0].re - middle[0].im), 0};
}

static void packed_to_real(const FftBatch *batch, const Complex *in, Complex *middle, Complex *out,
                           FftScratch scratch) {
  float first = in[0].re, last = in[batch->plan->length / 2].re;
  unpack(batch->plan, in, middle, batch->factors.in_imag, scratch);
  middle[0] = (Complex){first + last, last - first};
  bz_fft_dense(batch->plan->inner, middle, out, (FftFactors){1, batch->factors.out_real, batch->factors.out_imag},
               scratch);
}

/* ---- Lines of any kind and stride ---- */

static void copy_line(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t count, int width) {
  if (width == 2)
    for (int64_t j = 0; j < count; j++) *(Complex *)(to + j * to_step) = *(const Complex *)(from + j * from_step);
  else
    for (int64_t j = 0; j < count; j++) to[j * to_step] = from[j * from_step];
}

static int64_t count_in(const FftBatch *batch, const FftLines *side) {
  return bz_fourier_is_real(batch->kind) && side->width == 2 ? batch->plan->length / 2 + 1 : batch->plan->length;
}

/* A real transform of odd length is done as a complex one, of the signal or of the whole spectrum. */
static void odd_real_line(const FftBatch *batch, Complex *a, Complex *b, FftScratch scratch) {
  const FftLines *in = &batch->in, *out = &batch->out;
  int64_t n = batch->plan->length;
  if (in->width == 1) memset(a, 0, (size_t)n * sizeof *a);
  copy_line((float *)a, 2, in->starts[0], in->step, count_in(batch, in), in->width);
  for (int64_t k = 1; in->width == 2 && k <= n / 2; k++) a[n - k] = (Complex){a[k].re, -a[k].im};
  a[0].im = 0;
  bz_fft_dense(batch->plan, a, b, batch->factors, scratch);
  b[0].im = 0;
  copy_line(out->starts[0], out->step, (float *)b, 2, count_in(batch, out), out->width);
}

void bz_fft_line(const FftBatch *batch, FftScratch scratch) {
  const FftLines *in = &batch->in, *out = &batch->out;
  bool real = bz_fourier_is_real(batch->kind);
  Complex *a = scratch.line + batch->plan->line_scratch, *b = a + bz_fft_copy_length(batch->plan);
  if (real && batch->plan->method != FFT_PACKED_REAL) {
    odd_real_line(batch, a, b, scratch);
    return;
  }
  Complex *from = in->step == in->width ? (Complex *)in->starts[0] : a;
  Complex *to = out->step == out->width ? (Complex *)out->starts[0] : real ? a : b;
  if (from == a) copy_line((float *)a, in->width, in->starts[0], in->step, count_in(batch, in), in->width);
  if (real)
    (batch->kind == FOURIER_FROM_REAL ? packed_from_real : packed_to_real)(batch, from, b, to, scratch);
  else
    bz_fft_dense(batch->plan, from, to, batch->factors, scratch);
  if (out->step != out->width)
    copy_line(out->starts[0], out->step, (float *)to, out->width, count_in(batch, out), out->width);
}
