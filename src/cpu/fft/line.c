/* The Fourier transform of one line alone, shared among threads. */
#include "cpu/fft/fft.h"
#include "threads/pool.h"

#include <string.h>

enum { TASK_ELEMENTS = 16384 };

/* ---- Bands across a matrix ---- */

/* Transforms each column of the dense matrix `in`. With a twiddle, each becomes a row of `out`. */
typedef struct {
  const FftPlan *plan, *twiddled_by;
  const Pair *in;
  Pair *out;
  int64_t columns;
  FftFactors factors;
  FftRoom room;
  int64_t share; /* The columns in a task. */
} Sweep;

static void sweep_share(void *context, int64_t task, int worker) {
  const Sweep *w = context;
  int64_t lanes = w->plan->kernels->lanes, length = w->plan->length;
  FftBand band = {w->plan,
                  FOURIER_FORWARD,
                  w->factors,
                  .in = {.step = 2 * w->columns, .width = 2},
                  .out = {.step = w->twiddled_by ? 2 : 2 * w->columns, .width = 2},
                  .scratch = w->room.bands + (size_t)worker * w->room.band_bytes};
  for (int64_t first = task * w->share; first < MIN((task + 1) * w->share, w->columns); first += lanes) {
    band.in.count = band.out.count = (int)MIN(w->columns - first, lanes);
    for (int lane = 0; lane < lanes; lane++) {
      int64_t column = MIN(first + lane, w->columns - 1);
      band.in.starts[lane] = (float *)(w->in + column);
      band.out.starts[lane] = (float *)(w->out + (w->twiddled_by ? column * length : column));
    }
    if (w->twiddled_by) {
      band.by_band = w->twiddled_by->by_band + first / lanes * length;
      band.by_lane = w->twiddled_by->by_lane;
    }
    w->plan->kernels->transform(&band);
  }
}

static void sweep(Sweep w) {
  w.share = bz_round_up(bz_ceil_div(TASK_ELEMENTS, w.plan->length), w.plan->kernels->lanes);
  bz_parallel_for(w.room.threads, bz_ceil_div(w.columns, w.share), sweep_share, &w);
}

/* ---- Passes ---- */

typedef struct {
  FftPassFn *run;
  FftPass pass;
  int64_t begin, end, tasks;
} SharedPass;

/* The last task takes the remainder too, so that no range is shorter than a vector. */
static void pass_share(void *context, int64_t task, int worker) {
  const SharedPass *p = context;
  int64_t begin = p->begin + task * TASK_ELEMENTS;
  p->run(&p->pass, begin, task == p->tasks - 1 ? p->end : begin + TASK_ELEMENTS);
}

static void run_pass(FftPassFn *run, FftPass pass, int64_t begin, int64_t end, FftRoom room) {
  SharedPass shared = {run, pass, begin, end, MAX((end - begin) / TASK_ELEMENTS, 1)};
  bz_parallel_for(room.threads, shared.tasks, pass_share, &shared);
}

/* ---- Complex transforms ---- */

static void convolve_with_chirp(const FftPlan *plan, const Pair *in, Pair *out, FftFactors f, FftRoom room) {
  FftPassFn *multiply = plan->kernels->multiply;
  int64_t n = plan->length, padded = plan->inner->length;
  Pair *a = room.line, *b = a + padded;
  run_pass(multiply, (FftPass){in, plan->chirp, a, n, {f.in_imag, 1, 1}}, 0, n, room);
  memset(a + n, 0, (size_t)(padded - n) * sizeof *a);
  bz_fft_dense(plan->inner, a, b, FFT_UNSCALED, room);
  run_pass(multiply, (FftPass){b, plan->response, a, padded, FFT_UNSCALED}, 0, padded, room);
  bz_fft_dense(plan->inner, a, b, (FftFactors){-1, 1, -1}, room);
  run_pass(multiply, (FftPass){b, plan->chirp, out, n, {1, f.out_real, f.out_imag}}, 0, n, room);
}

void bz_fft_dense(const FftPlan *plan, const Pair *in, Pair *out, FftFactors f, FftRoom room) {
  if (plan->method == FFT_CHIRP) {
    convolve_with_chirp(plan, in, out, f, room);
    return;
  }
  sweep((Sweep){plan->inner, plan, in, out, plan->outer->length, {f.in_imag, 1, 1}, .room = room});
  sweep((Sweep){plan->outer, NULL, out, out, plan->inner->length, {1, f.out_real, f.out_imag}, .room = room});
}

/* ---- Real transforms of even length, through `middle` ---- */

static void fold(const FftPlan *plan, const Pair *in, Pair *out, float in_imag, FftRoom room) {
  int64_t half = plan->length / 2;
  run_pass(plan->kernels->fold, (FftPass){in, plan->turns, out, half, {in_imag, 1, 1}}, 1, half / 2 + 1, room);
}

static void folded_from_real(const FftBand *band, const Pair *in, Pair *middle, Pair *out, FftRoom room) {
  bz_fft_dense(band->plan->inner, in, middle, band->factors, room);
  fold(band->plan, middle, out, 1, room);
  out[0] = (Pair){2 * (middle[0].re + middle[0].im), 0};
  out[band->plan->length / 2] = (Pair){2 * (middle[0].re - middle[0].im), 0};
}

static void folded_to_real(const FftBand *band, const Pair *in, Pair *middle, Pair *out, FftRoom room) {
  float first = in[0].re, last = in[band->plan->length / 2].re;
  fold(band->plan, in, middle, band->factors.in_imag, room);
  middle[0] = (Pair){first + last, last - first};
  bz_fft_dense(band->plan->inner, middle, out, (FftFactors){1, band->factors.out_real, band->factors.out_imag}, room);
}

/* ---- Lines of any kind and stride ---- */

static void copy_line(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t count, int width) {
  if (width == 2)
    for (int64_t j = 0; j < count; j++) *(Pair *)(to + j * to_step) = *(const Pair *)(from + j * from_step);
  else
    for (int64_t j = 0; j < count; j++) to[j * to_step] = from[j * from_step];
}

static int64_t count_in(const FftBand *band, const FftLines *side) {
  return bz_fourier_is_real(band->kind) && side->width == 2 ? band->plan->length / 2 + 1 : band->plan->length;
}

/* A real transform of odd length is a complex one, of the signal or of the whole spectrum. */
static void odd_real_line(const FftBand *band, Pair *a, Pair *b, FftRoom room) {
  const FftLines *in = &band->in, *out = &band->out;
  int64_t n = band->plan->length;
  if (in->width == 1) memset(a, 0, (size_t)n * sizeof *a);
  copy_line((float *)a, 2, in->starts[0], in->step, count_in(band, in), in->width);
  for (int64_t k = 1; in->width == 2 && k <= n / 2; k++) a[n - k] = (Pair){a[k].re, -a[k].im};
  a[0].im = 0;
  bz_fft_dense(band->plan, a, b, band->factors, room);
  b[0].im = 0;
  copy_line(out->starts[0], out->step, (float *)b, 2, count_in(band, out), out->width);
}

void bz_fft_line(const FftBand *band, FftRoom room) {
  const FftLines *in = &band->in, *out = &band->out;
  bool real = bz_fourier_is_real(band->kind);
  Pair *a = room.line + band->plan->line_room, *b = a + bz_fft_staged_length(band->plan);
  if (real && band->plan->method != FFT_FOLDED) {
    odd_real_line(band, a, b, room);
    return;
  }
  Pair *from = in->step == in->width ? (Pair *)in->starts[0] : a;
  Pair *to = out->step == out->width ? (Pair *)out->starts[0] : real ? a : b;
  if (from == a) copy_line((float *)a, in->width, in->starts[0], in->step, count_in(band, in), in->width);
  if (real)
    (band->kind == FOURIER_FROM_REAL ? folded_from_real : folded_to_real)(band, from, b, to, room);
  else
    bz_fft_dense(band->plan, from, to, band->factors, room);
  if (out->step != out->width)
    copy_line(out->starts[0], out->step, (float *)to, out->width, count_in(band, out), out->width);
}
