/* The FFT core: divides an array's lines among threads, in batches or singly. */
#include "cpu/fft/fft.h"

#include "cpu/routines.h"
#include "cpu/simd/isa.h"
#include "threads/pool.h"

enum {
  TASK_ELEMENTS = 16384,
  WORK_PER_ELEMENT = 24,
  SHORTEST_SINGLE = 64,          /* In complex numbers, as are the rest. */
  LONGEST_DENSE_BATCH = 2048,    /* Beyond this a batch outgrows the L2 cache. */
  LONGEST_STRIDED_BATCH = 32768, /* A single strided line wastes most of each cache line, which is worse. */
  SHORTEST_SHARED = 65536,       /* A line this long keeps all the threads busy by itself. */
  ALIASING_FLOATS = 1024,        /* A wide batch of lines a multiple of this apart overfills a cache set. */
};

typedef struct {
  FftBatch batch; /* Complete, except for where its lines start. */
  float *in, *out;
  Shape outer; /* The other axes, without those of extent 1. There is at least one. */
  int64_t in_strides[BZ_MAX_RANK], out_strides[BZ_MAX_RANK]; /* In floats. */
  int64_t count, per_task;                                   /* Lines in all, and in a task. */
  bool single;
  int line_threads;
  size_t line_bytes, batch_bytes;
  char *scratch;
} FftCall;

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

static void list_lines(FftCall *call, Tensor in, Tensor out, int axis) {
  call->outer = (Shape){0, {1}};
  for (int i = 0; i < in.shape.n; i++) {
    if (i == axis || in.shape.v[i] == 1) continue;
    call->in_strides[call->outer.rank] = in.strides[i] * call->batch.in.width;
    call->out_strides[call->outer.rank] = out.strides[i] * call->batch.out.width;
    call->outer.dim[call->outer.rank++] = in.shape.v[i];
  }
  call->outer.rank = MAX(call->outer.rank, 1);
  call->count = bz_product(bz_ints(&call->outer));
}

/* Unpacking a packed real transform doubles its bins. In the inverse direction, odd samples come out as imaginary
 * parts. */
static FftFactors factors_for(Fourier f, const FftPlan *plan) {
  bool packed = plan->method == FFT_PACKED_REAL;
  switch (f.kind) {
  case FOURIER_FORWARD: return (FftFactors){1, f.scale, f.scale};
  case FOURIER_INVERSE: return (FftFactors){-1, f.scale, -f.scale};
  case FOURIER_FROM_REAL: return packed ? (FftFactors){1, f.scale / 2, f.scale / 2} : (FftFactors){1, f.scale, f.scale};
  default: return (FftFactors){-1, f.scale, packed ? -f.scale : f.scale};
  }
}

static bool is_dense(const FftBatch *batch) {
  return batch->in.step == batch->in.width && batch->out.step == batch->out.width;
}

static bool takes_single_lines(const FftCall *call, Fourier f, int lanes) {
  int length = bz_fourier_is_real(f.kind) && f.length % 2 == 0 ? f.length / 2 : f.length;
  if (length < SHORTEST_SINGLE) return false;
  return call->count <= lanes / 2 || length > (is_dense(&call->batch) ? LONGEST_DENSE_BATCH : LONGEST_STRIDED_BATCH);
}

/* Batches of either width give the same bits, so the choice may depend on how many lines a thread gets. */
static const FftKernels *batch_kernels(const FftCall *call, Fourier f, const FftKernels *wide) {
  int64_t threads =
      MIN(bz_ceil_div(call->count, bz_ceil_div(TASK_ELEMENTS, f.length)), threads_for(call->count, f.length));
  int64_t lines = bz_ceil_div(call->count, MAX(threads, 1));
  if (is_dense(&call->batch)) {
    int last = call->outer.rank - 1;
    if (call->in_strides[last] % ALIASING_FLOATS == 0 || call->out_strides[last] % ALIASING_FLOATS == 0)
      return wide->narrow;
    return bz_fft_kernels_across(wide, lines, bz_fourier_is_real(f.kind) ? f.length : 2 * (int64_t)f.length);
  }
  /* A batch is slow if it straddles two runs of adjacent lines. */
  int64_t run = call->batch.out.step / call->batch.out.width;
  bool straddles = run < call->count && run < 2 * (int64_t)wide->lanes && run != wide->lanes;
  return straddles ? wide->narrow : bz_fft_kernels_across(wide, lines, wide->lanes);
}

static void run_task(void *context, int64_t task, int worker) {
  const FftCall *call = context;
  FftBatch batch = call->batch;
  char *scratch = call->scratch + (size_t)worker * (call->line_bytes + call->batch_bytes);
  batch.scratch = scratch + call->line_bytes;
  Ints outer = bz_ints(&call->outer);
  int last = outer.n - 1, lanes = call->single ? 1 : batch.plan->kernels->lanes;
  int64_t line = task * call->per_task, end = MIN(line + call->per_task, call->count), left_in_row = 0, in = 0, out = 0;
  while (line < end) {
    batch.in.count = batch.out.count = (int)MIN(end - line, lanes);
    for (int lane = 0; lane < lanes; lane++, line++) {
      if (line < end && left_in_row-- > 0) {
        in += call->in_strides[last];
        out += call->out_strides[last];
      } else if (line < end) {
        in = bz_offset_of(outer, call->in_strides, line);
        out = bz_offset_of(outer, call->out_strides, line);
        left_in_row = outer.v[last] - 1 - line % outer.v[last];
      }
      batch.in.starts[lane] = call->in + in;
      batch.out.starts[lane] = call->out + out;
    }
    if (call->single)
      bz_fft_line(&batch, (FftScratch){(Complex *)scratch, batch.scratch, call->batch_bytes, call->line_threads});
    else
      batch.plan->kernels->transform(&batch);
  }
}

static size_t line_bytes(const FftBatch *batch) {
  bool copied = bz_fourier_is_real(batch->kind) || !is_dense(batch);
  int64_t numbers = batch->plan->line_scratch + (copied ? 2 * bz_fft_copy_length(batch->plan) : 0);
  return (size_t)bz_round_up(numbers * (int64_t)sizeof(Complex), CACHE_LINE);
}

/* The threads divide either the lines or the work within each line; the bits are the same. False without memory. */
static bool run_call(FftCall *call) {
  const FftPlan *plan = call->batch.plan;
  call->per_task = bz_round_up(bz_ceil_div(TASK_ELEMENTS, plan->length), call->single ? 1 : plan->kernels->lanes);
  int64_t tasks = bz_ceil_div(call->count, call->per_task);
  bool shares_lines = !call->single || plan->length < SHORTEST_SHARED;
  int threads = shares_lines ? (int)MIN(tasks, threads_for(call->count, plan->length)) : 1;
  call->line_threads = shares_lines ? 1 : threads_for(1, plan->length);
  call->line_bytes = call->single ? line_bytes(&call->batch) : 0;
  call->batch_bytes = bz_fft_batch_bytes(plan);
  Buffer *scratch =
      bz_scratch_new((size_t)threads * (call->line_bytes + (size_t)call->line_threads * call->batch_bytes));
  if (!scratch) return false;
  call->scratch = scratch->data;
  bz_parallel_for(threads, tasks, run_task, call);
  bz_unref(scratch);
  return true;
}

Error *bz_run_fft(const Invocation *run) {
  Fourier f = ATTR(Fourier, run->core);
  Tensor in = bz_argument(run, 0), out = bz_output(run);
  const FftKernels *kernels = kernels_for(run->isa);
  FftCall call = {.batch = {.kind = f.kind, .in = lines_of(in, f.axis), .out = lines_of(out, f.axis)},
                  .in = (float *)in.data,
                  .out = (float *)out.data};
  list_lines(&call, in, out, f.axis);
  call.single = takes_single_lines(&call, f, kernels->narrow->lanes);
  if (!call.single) kernels = batch_kernels(&call, f, kernels);
  FftPlan *plan = bz_fft_plan(kernels, f.length, bz_fourier_is_real(f.kind), call.single);
  call.batch.plan = plan;
  if (plan) call.batch.factors = factors_for(f, plan);
  bool done = plan && run_call(&call);
  bz_unref(plan);
  return done ? NULL : bz_error_of(ERROR_MEMORY, "fft", "out of memory for a transform of length %d", f.length);
}
