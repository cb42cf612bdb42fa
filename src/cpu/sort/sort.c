/* The sort, argsort and partition cores. Short lines are sorted several at once, one in each lane. Longer ones are
 * taken one by one, and are first copied to scratch memory if their items are not adjacent. */
#include "prims/sort.h"

#include "cpu/move/copy.h"
#include "cpu/sort/line.h"

enum {
  GROUP = 16,            /* Lines that are copied together, so that each cache line is read once. */
  GROUP_BYTES = 1 << 20, /* Fewer are if they would take more than this. */
  SHORT_GROUP = 64,      /* Short lines that are ranked in one call. */
  LONGEST_SORTED = 64, /* A partition sorts lines up to this length. That shows, so it is the same on every machine. */
  SHORTEST_SHARED =
      1 << 13, /* For threads to share a sort. Other work passes between cores more, and needs 8 times as much. */
};

typedef struct {
  Sorter sorter;
  bool positions;
  int64_t kth; /* Negative for a sort. */
  /* A thread's scratch memory has two buffers for the Sorter, and copies of a group's inputs and results. */
  int64_t buffer_bytes[2], in_bytes, out_bytes;
} Job;

static void rank_lines(Line l) {
  const Job *job = l.context;
  job->sorter.kernels->rank(&l, job->positions);
}

/* Many complex numbers may share a key, so they are moved by their positions. Those take the second half of `to`, where
 * each is read before it is overwritten. */
static void sort_complex(const Sorter *s, char *to, Items line) {
  uint32_t *positions = (uint32_t *)to + line.count;
  bz_order_line(s, positions, line);
  for (int64_t i = 0; i < line.count; i++) bz_write_key(to, i, 8, bz_read_key(line.data, positions[i], 8));
}

static void do_line(const Job *job, const Sorter *s, char *to, Items line) {
  if (job->kth >= 0)
    bz_partition_line(s, to, line, job->kth, job->positions);
  else if (job->positions)
    bz_order_line(s, (uint32_t *)to, line);
  else if (line.kind == KIND_COMPLEX)
    sort_complex(s, to, line);
  else
    bz_sort_line(s, to, line);
}

static void copy_lines(Ints shape, int size, CopyEnds ends, const int64_t *to_strides, const int64_t *from_strides,
                       int threads) {
  Copy copy;
  bz_prepare_copy(&copy, shape, size, to_strides, from_strides);
  if (threads > 1)
    bz_copy_all(&copy, ends.to, ends.from);
  else
    bz_copy_range(&copy, ends, 0, copy.size);
}

static void do_lines(Line l) {
  const Job *job = l.context;
  Sorter s = job->sorter;
  s.scratch[0] = l.scratch;
  s.scratch[1] = s.scratch[0] + job->buffer_bytes[0];
  char *in_copy = s.scratch[1] + job->buffer_bytes[1], *out_copy = in_copy + job->in_bytes;
  int size = s.kernels->size, out_size = job->positions ? 4 : size, length = (int)l.length;
  if (job->in_bytes)
    copy_lines(INTS(l.width, length), size, (CopyEnds){in_copy, l.in, 0, 0}, NULL, (int64_t[]){l.in_across, l.in_step},
               s.threads);
  for (int64_t i = 0; i < l.width; i++) {
    const char *in = job->in_bytes ? in_copy + i * length * size : l.in + i * l.in_across * size;
    char *out = job->out_bytes ? out_copy + i * length * out_size : l.out + i * l.out_across * out_size;
    do_line(job, &s, out, (Items){in, length, bz_dtypes[l.dtype].kind});
  }
  if (job->out_bytes)
    copy_lines(INTS(length, l.width), out_size, (CopyEnds){l.out, out_copy, 0, 0},
               (int64_t[]){l.out_step, l.out_across}, (int64_t[]){1, length}, s.threads);
}

static Error *run_job(const Invocation *run, bool positions, int64_t kth) {
  Tensor in = bz_argument(run, 0), out = bz_output(run);
  int axis = ATTR(Along, run->core).axis, size = bz_itemsize(in.dtype), cost = kth < 0 ? 20 : 8;
  int64_t length = in.shape.v[axis], lines = bz_product(in.shape) / length;
  if (length <= LONGEST_SORTED) kth = -1;
  Job job = {{run->isa, bz_sort_kernels(run->isa, size), .threads = 1}, positions, .kth = kth};
  bool is_adjacent = in.strides[axis] == 1 && out.strides[axis] == 1;
  if (length <= (is_adjacent && !positions ? LONGEST_RANKED * 3 / 4 : LONGEST_RANKED))
    return bz_for_each_line(run, (LineVisitor){rank_lines, 16, SHORT_GROUP, .any_spacing = true, .context = &job});

  int threads = bz_threads_for((double)lines * (double)length * cost * 4);
  if (length >= SHORTEST_SHARED * (kth >= 0 || positions ? 8 : 1) && lines < 4 * threads && lines % threads)
    job.sorter.threads = threads;
  int64_t width = MIN(GROUP_BYTES / (length * size), bz_ceil_div(lines, threads));
  width = MAX(MIN(width, GROUP), 1);
  bool orders = kth < 0 && (positions || in.dtype == BZ_C64);
  job.buffer_bytes[0] = bz_round_up(length * (orders ? 8 : size) + WIDEST_VECTOR, CACHE_LINE);
  job.buffer_bytes[1] = orders || kth >= 0 ? job.buffer_bytes[0] : 0;
  if (orders) job.buffer_bytes[1] += bz_round_up(bz_counter_bytes(job.sorter.threads, length), CACHE_LINE);
  if (in.strides[axis] != 1) job.in_bytes = bz_round_up(width * length * size, CACHE_LINE);
  if (out.strides[axis] != 1) job.out_bytes = bz_round_up(width * length * bz_itemsize(out.dtype), CACHE_LINE);
  if (is_adjacent) width = MAX(MIN(width, 4096 / length), 1);
  size_t bytes = (size_t)(job.buffer_bytes[0] + job.buffer_bytes[1] + job.in_bytes + job.out_bytes);
  return bz_for_each_line(run, (LineVisitor){do_lines, cost, (int)width, bytes, .any_spacing = true,
                                             .uses_threads = job.sorter.threads > 1, .context = &job});
}

Error *bz_run_sort(const Invocation *run) { return run_job(run, false, -1); }
Error *bz_run_argsort(const Invocation *run) { return run_job(run, true, -1); }

Error *bz_run_partition(const Invocation *run) {
  Partition p = ATTR(Partition, run->core);
  return run_job(run, p.positions, p.kth < 0 ? p.kth + bz_output(run).shape.v[p.along.axis] : p.kth);
}
