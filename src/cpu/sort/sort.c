/* The cores that sort, order, partition or take the top of each line. Short lines are sorted several at once, one in
 * each lane. Longer ones are taken one by one, and are first copied if their items are not adjacent. */
#include "prims/sort.h"

#include "cpu/move/copy.h"
#include "cpu/sort/line.h"

enum {
  GROUP = 16,            /* Lines that are copied together, so that each cache line is read once. */
  GROUP_BYTES = 1 << 20, /* Fewer are, if they would take more than this. */
  LINE_COST = 400,       /* About how many instructions a line takes, besides those for its elements. */
  SHORT_GROUP = 64,      /* Short lines that are ranked in one call. */
  /* A partition sorts lines up to this length. That shows in the result, so it is the same on every machine. */
  LONGEST_SORTED = 64,
};

typedef struct Job Job;

typedef struct {
  void (*run)(const Job *job, const Sorter *s, char *to, Items line);
  int cost;            /* As in LineVisitor. */
  int shortest_shared; /* The shortest line that repays moving its items between cores. */
  int longest_ranked;  /* The longest line of adjacent items that is quicker to rank. */
  int buffers;         /* How many of Sorter's scratch buffers it needs. */
  bool orders;         /* Whether it calls bz_order_line. */
} Method;

struct Job {
  const Method *method;
  bool positions;
  int kth;
  Sorter sorter;
  int out_length;
  /* The parts of a thread's scratch memory: Sorter's buffers, and copies of a group's lines and results. */
  int64_t buffer_bytes[2], in_bytes, out_bytes;
};

/* ---- One line ---- */

static void sort_line(const Job *job, const Sorter *s, char *to, Items line) { bz_sort_line(s, to, line); }
static void order_line(const Job *job, const Sorter *s, char *to, Items line) {
  bz_order_line(s, (uint32_t *)to, line);
}

/* Many complex numbers may share a key, so they are moved by their positions. Those take the second half of `to`, where
 * each is read before it is overwritten. */
static void sort_complex(const Job *job, const Sorter *s, char *to, Items line) {
  uint32_t *positions = (uint32_t *)to + line.count;
  bz_order_line(s, positions, line);
  for (int64_t i = 0; i < line.count; i++) bz_write_key(to, i, 8, bz_read_key(line.data, positions[i], 8));
}

static void partition_line(const Job *job, const Sorter *s, char *to, Items line) {
  bz_partition_line(s, to, line, job->kth, job->positions);
}

static void top_of_line(const Job *job, const Sorter *s, char *to, Items line) {
  bz_top_of_line(s, to, line, job->out_length);
}

static const Method sorting = {sort_line, 20, 1 << 13, LONGEST_RANKED * 3 / 4, 1, false};
static const Method ordering = {order_line, 30, 1 << 16, LONGEST_RANKED, 2, true};
static const Method sorting_complex = {sort_complex, 40, 1 << 16, LONGEST_RANKED, 2, true};
static const Method partitioning = {partition_line, 8, 1 << 16, 0, 2, false};
static const Method taking_top = {top_of_line, 3, 1 << 15, 0, 2, false};

/* ---- All the lines ---- */

static void rank_lines(Line l) {
  const Job *job = l.context;
  job->sorter.kernels->rank(&l, bz_dtypes[l.dtype].kind, job->positions);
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

static void visit_lines(Line l) {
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
    char *out = job->out_bytes ? out_copy + i * job->out_length * out_size : l.out + i * l.out_across * out_size;
    job->method->run(job, &s, out, (Items){in, length, bz_dtypes[l.dtype].kind});
  }
  if (job->out_bytes)
    copy_lines(INTS(job->out_length, l.width), out_size, (CopyEnds){l.out, out_copy, 0, 0},
               (int64_t[]){l.out_step, l.out_across}, (int64_t[]){1, job->out_length}, s.threads);
}

static int64_t whole_cache_lines(int64_t bytes) { return bz_round_up(bytes, CACHE_LINE); }

static Error *run_job(const Invocation *run, Job job) {
  const Method *m = job.method;
  Tensor in = bz_argument(run, 0), out = bz_output(run);
  int axis = ATTR(Along, run->core).axis, size = bz_itemsize(in.dtype);
  int64_t length = in.shape.v[axis], lines = bz_product(in.shape) / length;
  bool is_adjacent = in.strides[axis] == 1 && out.strides[axis] == 1;
  job.sorter = (Sorter){run->isa, bz_sort_kernels(run->isa, size), .threads = 1};
  job.out_length = out.shape.v[axis];
  if (m->longest_ranked && length <= (is_adjacent ? m->longest_ranked : LONGEST_RANKED))
    return bz_for_each_line(run, (LineVisitor){rank_lines, 20, SHORT_GROUP, .any_spacing = true, .context = &job});

  /* Threads share each line if there are too few lines to share out evenly. */
  int cost = m->cost + (int)(LINE_COST / length), threads = bz_threads_for((double)(lines * length) * cost * 4);
  if (length >= m->shortest_shared && lines < 4 * threads && lines % threads) job.sorter.threads = threads;
  int64_t width = is_adjacent ? 4096 / length : GROUP_BYTES / (length * size);
  width = MAX(MIN(MIN(width, GROUP), bz_ceil_div(lines, threads)), 1);
  for (int i = 0; i < m->buffers; i++)
    job.buffer_bytes[i] = whole_cache_lines(length * (m->orders ? 8 : size) + WIDEST_VECTOR);
  if (m->orders) job.buffer_bytes[1] += whole_cache_lines(bz_counter_bytes(job.sorter.threads, length));
  if (in.strides[axis] != 1) job.in_bytes = whole_cache_lines(width * length * size);
  if (out.strides[axis] != 1) job.out_bytes = whole_cache_lines(width * job.out_length * bz_itemsize(out.dtype));
  size_t bytes = (size_t)(job.buffer_bytes[0] + job.buffer_bytes[1] + job.in_bytes + job.out_bytes);
  return bz_for_each_line(run, (LineVisitor){visit_lines, cost, (int)width, bytes, .any_spacing = true,
                                             .uses_threads = job.sorter.threads > 1, .context = &job});
}

Error *bz_run_sort(const Invocation *run) {
  return run_job(run, (Job){.method = bz_output(run).dtype == BZ_C64 ? &sorting_complex : &sorting});
}

Error *bz_run_argsort(const Invocation *run) { return run_job(run, (Job){.method = &ordering, .positions = true}); }

Error *bz_run_partition(const Invocation *run) {
  Partition p = ATTR(Partition, run->core);
  int length = bz_output(run).shape.v[p.along.axis];
  if (length <= LONGEST_SORTED) return (p.positions ? bz_run_argsort : bz_run_sort)(run);
  return run_job(run, (Job){&partitioning, p.positions, .kth = p.kth < 0 ? p.kth + length : p.kth});
}

Error *bz_run_top(const Invocation *run) { return run_job(run, (Job){.method = &taking_top}); }
