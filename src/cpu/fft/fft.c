/* The Fourier routine: shares the lines of an array among threads, in bands or alone. */
#include "cpu/fft/fft.h"

#include "cpu/routines.h"
#include "cpu/simd/isa.h"
#include "threads/pool.h"

enum {
  TASK_ELEMENTS = 16384,
  WORK_PER_ELEMENT = 24,
  SHORTEST_ALONE = 64,          /* In complex numbers, as are the rest. */
  LONGEST_DENSE_BAND = 2048,    /* Beyond this a band outgrows the second-level cache. */
  LONGEST_STRIDED_BAND = 32768, /* A strided line alone wastes most of each cache line, which is worse. */
  SHORTEST_SHARED = 65536,      /* A line this long keeps all the threads busy by itself. */
  ALIASING_FLOATS = 1024,       /* A wide band of lines a multiple of this apart overfills a set of the cache. */
};

typedef struct {
  FftBand band; /* All but where its lines start. */
  float *in, *out;
  Shape outer; /* The other axes, without those of extent 1. There is at least one. */
  int64_t in_strides[BZ_MAX_RANK], out_strides[BZ_MAX_RANK]; /* In floats. */
  int64_t count, share;                                      /* Lines in all, and in a task. */
  bool alone;
  int line_threads;
  size_t line_bytes, band_bytes;
  char *scratch;
} Job;

static const FftKernels *kernels_for(Isa isa) {
  return BY_ISA(isa, &bz_fft_portable, &bz_fft_avx2, &bz_fft_avx512, &bz_fft_neon);
}

static int threads_for(int64_t lines, int64_t length) {
  return bz_threads_for((double)lines * (double)length * WORK_PER_ELEMENT);
}

static FftLines lines_of(Tensor t, int axis) {
  int width = t.dtype == BZ_C64 ? 2 : 1;
  return (FftLines){.step = t.strides[axis] * width, .width = width};
}

static void list_lines(Job *job, Tensor in, Tensor out, int axis) {
  job->outer = (Shape){0, {1}};
  for (int i = 0; i < in.shape.n; i++) {
    if (i == axis || in.shape.v[i] == 1) continue;
    job->in_strides[job->outer.rank] = in.strides[i] * job->band.in.width;
    job->out_strides[job->outer.rank] = out.strides[i] * job->band.out.width;
    job->outer.dim[job->outer.rank++] = in.shape.v[i];
  }
  job->outer.rank = MAX(job->outer.rank, 1);
  job->count = bz_product(bz_ints(&job->outer));
}

/* Folding gives twice the bins. Going the other way, it puts every second sample in an imaginary part. */
static FftFactors factors_for(Fourier f, const FftPlan *plan) {
  bool folded = plan->method == FFT_FOLDED;
  switch (f.kind) {
  case FOURIER_FORWARD: return (FftFactors){1, f.scale, f.scale};
  case FOURIER_INVERSE: return (FftFactors){-1, f.scale, -f.scale};
  case FOURIER_FROM_REAL: return folded ? (FftFactors){1, f.scale / 2, f.scale / 2} : (FftFactors){1, f.scale, f.scale};
  default: return (FftFactors){-1, f.scale, folded ? -f.scale : f.scale};
  }
}

static bool is_dense(const FftBand *band) {
  return band->in.step == band->in.width && band->out.step == band->out.width;
}

static bool goes_alone(const Job *job, Fourier f, int lanes) {
  int length = bz_fourier_is_real(f.kind) && f.length % 2 == 0 ? f.length / 2 : f.length;
  if (length < SHORTEST_ALONE) return false;
  return job->count <= lanes / 2 || length > (is_dense(&job->band) ? LONGEST_DENSE_BAND : LONGEST_STRIDED_BAND);
}

/* Bands of either width give the same bits, so the choice may depend on how many lines a thread gets. */
static const FftKernels *band_kernels(const Job *job, Fourier f, const FftKernels *wide) {
  int64_t threads =
      MIN(bz_ceil_div(job->count, bz_ceil_div(TASK_ELEMENTS, f.length)), threads_for(job->count, f.length));
  int64_t lines = bz_ceil_div(job->count, MAX(threads, 1));
  if (is_dense(&job->band)) {
    int last = job->outer.rank - 1;
    if (job->in_strides[last] % ALIASING_FLOATS == 0 || job->out_strides[last] % ALIASING_FLOATS == 0)
      return wide->narrow;
    return bz_fft_kernels_across(wide, lines, bz_fourier_is_real(f.kind) ? f.length : 2 * (int64_t)f.length);
  }
  /* A band is slow if it straddles two runs of adjacent lines. */
  int64_t run = job->band.out.step / job->band.out.width;
  bool straddles = run < job->count && run < 2 * (int64_t)wide->lanes && run != wide->lanes;
  return straddles ? wide->narrow : bz_fft_kernels_across(wide, lines, wide->lanes);
}

static void run_share(void *context, int64_t task, int worker) {
  const Job *job = context;
  FftBand band = job->band;
  char *scratch = job->scratch + (size_t)worker * (job->line_bytes + job->band_bytes);
  band.scratch = scratch + job->line_bytes;
  Ints outer = bz_ints(&job->outer);
  int last = outer.n - 1, lanes = job->alone ? 1 : band.plan->kernels->lanes;
  int64_t line = task * job->share, end = MIN(line + job->share, job->count), left_in_row = 0, in = 0, out = 0;
  while (line < end) {
    band.in.count = band.out.count = (int)MIN(end - line, lanes);
    for (int lane = 0; lane < lanes; lane++, line++) {
      if (line < end && left_in_row-- > 0) {
        in += job->in_strides[last];
        out += job->out_strides[last];
      } else if (line < end) {
        in = bz_offset_of(outer, job->in_strides, line);
        out = bz_offset_of(outer, job->out_strides, line);
        left_in_row = outer.v[last] - 1 - line % outer.v[last];
      }
      band.in.starts[lane] = job->in + in;
      band.out.starts[lane] = job->out + out;
    }
    if (job->alone)
      bz_fft_line(&band, (FftRoom){(Pair *)scratch, band.scratch, job->band_bytes, job->line_threads});
    else
      band.plan->kernels->transform(&band);
  }
}

static size_t line_bytes(const FftBand *band) {
  bool staged = bz_fourier_is_real(band->kind) || !is_dense(band);
  int64_t numbers = band->plan->line_room + (staged ? 2 * bz_fft_staged_length(band->plan) : 0);
  return (size_t)bz_round_up(numbers * (int64_t)sizeof(Pair), CACHE_LINE);
}

/* The threads share either the lines or the work on each, which gives the same bits. False without memory. */
static bool run_job(Job *job) {
  const FftPlan *plan = job->band.plan;
  job->share = bz_round_up(bz_ceil_div(TASK_ELEMENTS, plan->length), job->alone ? 1 : plan->kernels->lanes);
  int64_t tasks = bz_ceil_div(job->count, job->share);
  bool shares_lines = !job->alone || plan->length < SHORTEST_SHARED;
  int threads = shares_lines ? (int)MIN(tasks, threads_for(job->count, plan->length)) : 1;
  job->line_threads = shares_lines ? 1 : threads_for(1, plan->length);
  job->line_bytes = job->alone ? line_bytes(&job->band) : 0;
  job->band_bytes = bz_fft_band_bytes(plan);
  Buffer *scratch = bz_scratch_new((size_t)threads * (job->line_bytes + (size_t)job->line_threads * job->band_bytes));
  if (!scratch) return false;
  job->scratch = scratch->data;
  bz_parallel_for(threads, tasks, run_share, job);
  bz_unref(scratch);
  return true;
}

Error *bz_run_fft(const Invocation *run) {
  Fourier f = ATTR(Fourier, run->core);
  Tensor in = bz_argument(run, 0), out = bz_output(run);
  const FftKernels *kernels = kernels_for(run->isa);
  Job job = {.band = {.kind = f.kind, .in = lines_of(in, f.axis), .out = lines_of(out, f.axis)},
             .in = (float *)in.data,
             .out = (float *)out.data};
  list_lines(&job, in, out, f.axis);
  job.alone = goes_alone(&job, f, kernels->narrow->lanes);
  if (!job.alone) kernels = band_kernels(&job, f, kernels);
  FftPlan *plan = bz_fft_plan(kernels, f.length, bz_fourier_is_real(f.kind), job.alone);
  job.band.plan = plan;
  if (plan) job.band.factors = factors_for(f, plan);
  bool done = plan && run_job(&job);
  bz_unref(plan);
  return done ? NULL : bz_error_of(ERROR_MEMORY, "fft", "out of memory for a transform of length %d", f.length);
}
