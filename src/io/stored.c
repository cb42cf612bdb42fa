#include "io/stored.h"

#include "base/settings.h"
#include "graph/build.h"
#include "graph/registry.h"
#include "threads/pool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum { RUN_BYTES = 1 << 20 };

/* ---- Checking ---- */

bool bz_add_stored_axis(Scope *s, const Source *source, StoredArray *stored, uint64_t extent) {
  Shape *shape = &stored->shape;
  if (shape->rank == BZ_MAX_RANK) return bz_refuse(s, source, "%s has more than %d axes", stored->what, BZ_MAX_RANK);
  uint64_t limit = bz_most_stored_elements;
  for (int i = 0; i < shape->rank; i++) limit /= (uint64_t)MAX(shape->dim[i], 1);
  if (extent > MIN(limit, INT_MAX))
    return bz_refuse(s, source, "%s is too large: it has an axis of length %" PRIu64, stored->what, extent);
  shape->dim[shape->rank++] = (int)extent;
  return !bz_failed(s);
}

void bz_reverse_stored_axes(StoredArray *stored) {
  Shape old = stored->shape;
  for (int i = 0; i < old.rank; i++) stored->shape.dim[i] = old.dim[old.rank - 1 - i];
}

static int by_offset(const void *left, const void *right) {
  const StoredArray *a = *(const StoredArray *const *)left, *b = *(const StoredArray *const *)right;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

uint64_t bz_check_stored(Scope *s, const Source *source, const StoredArray *list, int count) {
  const StoredArray **sorted = bz_alloc(s, (size_t)count * sizeof *sorted);
  int filled = 0;
  uint64_t covered = 0;
  for (int i = 0; i < count && !bz_failed(s); i++)
    if (list[i].size && bz_check_span(s, source, list[i].offset, list[i].size, list[i].what)) {
      sorted[filled++] = &list[i];
      covered += list[i].size;
    }
  if (bz_failed(s)) return 0;
  qsort(sorted, (size_t)filled, sizeof *sorted, by_offset);
  for (int i = 1; i < filled; i++)
    if (sorted[i]->offset < sorted[i - 1]->offset + sorted[i - 1]->size)
      bz_refuse(s, source, "%s overlaps %s", sorted[i]->what, sorted[i - 1]->what);
  return covered;
}

/* ---- Reading ---- */

typedef struct {
  const char *name;
  ReadRun *read;
  const void *context;
  int64_t count, step;
  _Atomic(Error *) error;
} ParallelRead;

static void read_run(void *context, int64_t task, int worker) {
  ParallelRead *runs = context;
  if (runs->error) return;
  Scope s = bz_scope(runs->name);
  runs->read(&s, runs->context, task * runs->step, MIN(runs->step, runs->count - task * runs->step));
  Error *error = bz_scope_close(&s), *none = NULL;
  if (error && !atomic_compare_exchange_strong(&runs->error, &none, error)) bz_unref(error);
}

void bz_read_in_runs(Scope *s, const Source *source, int64_t count, int item_bytes, ReadRun *read,
                     const void *context) {
  if (bz_failed(s)) return;
  ParallelRead runs = {s->name, read, context, count, RUN_BYTES / item_bytes, NULL};
  int64_t tasks = bz_ceil_div(count, runs.step);
  if (bz_is_file(source))
    bz_parallel_for(bz_thread_count(), tasks, read_run, &runs);
  else /* A host's callback must not run on the pool, and an archive's member must be read in order. */
    for (int64_t i = 0; i < tasks; i++) read_run(&runs, i, 0);
  if (runs.error) bz_fail_with(s, runs.error);
}

#define SWAP_EACH(bits)                                                                    \
  for (uint##bits##_t *word = data, *end = word + size / sizeof *word; word < end; word++) \
  *word = __builtin_bswap##bits(*word)

static void swap_bytes(void *data, int64_t size, int word_size) {
  if (word_size == 2) SWAP_EACH(16);
  if (word_size == 4) SWAP_EACH(32);
  if (word_size == 8) SWAP_EACH(64);
}

typedef struct {
  const Source *source;
  const StoredArray *stored;
  char *data;
} Reading;

static void read_elements(Scope *s, const void *context, int64_t first, int64_t count) {
  const Reading *r = context;
  Dtype dtype = r->stored->dtype;
  int64_t skipped = first * bz_itemsize(dtype), size = count * bz_itemsize(dtype);
  char *data = r->data + skipped;
  if (!bz_read_at(s, r->source, data, size, (int64_t)r->stored->offset + skipped)) return;
  if (r->stored->big_endian) swap_bytes(data, size, bz_itemsize(dtype == BZ_C64 ? BZ_F32 : dtype));
  if (dtype == BZ_BOOL) bz_normalize_bools(data, size);
}

static void read_into(Scope *s, const Source *source, const StoredArray *stored, char *data) {
  bz_read_in_runs(s, source, bz_product(bz_ints(&stored->shape)), bz_itemsize(stored->dtype), read_elements,
                  &(Reading){source, stored, data});
}

Node *bz_read_stored(Scope *s, const Source *source, const StoredArray *stored) {
  Node *x = bz_new_array(s, stored->dtype, bz_ints(&stored->shape));
  read_into(s, source, stored, x->data);
  return x;
}

/* ---- Lazy loads. The offset is in the payload, not an attribute, so that loads of one shape share a plan. ---- */

typedef struct {
  Object object;
  Source *source;
  StoredArray stored;
} Load;

static void destroy_load(Object *object) {
  bz_unref(((Load *)object)->source);
  free(object);
}

static Error *run_load(const HostCall *work) {
  const Load *load = (const Load *)work->payload;
  Scope s = bz_scope("load");
  read_into(&s, load->source, &load->stored, work->out->data);
  return bz_scope_close(&s);
}

static const Prim prim_load = {.name = "load",
                               .lowering = LOWER_ROUTINE,
                               .routine = ROUTINE_ON_HOST,
                               .call_host = run_load,
                               .may_block = true,
                               .loads = true};
REGISTER(prim_load, .no_inputs = true, .unsaved = "it is stored as a constant");

Node *bz_load_stored(Scope *s, Source *source, const StoredArray *stored) {
  if (bz_failed(s)) return bz_poison();
  if (!stored->size || !bz_may_stay_open(source)) return bz_read_stored(s, source, stored);
  bz_await_next_tick(source);
  Load *load = bz_new_object(s, sizeof *load, destroy_load);
  if (!load) return bz_poison();
  load->source = bz_ref(source);
  load->stored = *stored;
  load->stored.what = NULL; /* The text is freed with the scope. */
  Node *x = bz_shaped_node(s, &prim_load, stored->dtype, bz_ints(&stored->shape), NO_NODES, NO_BYTES, load);
  bz_unref(load);
  return x;
}
