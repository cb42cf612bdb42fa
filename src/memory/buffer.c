#include "memory/buffer.h"

#include "base/lock.h"
#include "base/recycle.h"
#include "base/settings.h"
#include "memory/mirror.h"
#include "memory/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
  SMALLEST_POOLED = 32 << 10,
  CLASSES_PER_DOUBLING = 4,
  CLASS_COUNT = 64 * CLASSES_PER_DOUBLING,
  SCRATCH_CLASSES_ABOVE = 5 * CLASSES_PER_DOUBLING,
};

/* Under a sanitizer, smaller buffers are plain heap blocks, so that overruns and late uses show. Larger ones are not,
 * since a sanitizer aborts on a request that it cannot meet. */
#ifdef BRAZE_SANITIZED
static const size_t exact_below = 1 << 30;
#else
static const size_t exact_below = 0;
#endif

static atomic_size_t active, peak;
/* The active memory at which the pool must shrink to stay within the memory limit. Below this, an allocation need not
 * take the pool's lock to check. */
static atomic_size_t trim_above = SIZE_MAX;

static struct {
  Buffer *free[CLASS_COUNT];
  size_t bytes, cache_limit, memory_limit;
  bool has_limits;
} pool;

static void lock_pool(void) {
  bz_lock(LOCK_BUFFERS);
  if (pool.has_limits) return;
  pool.memory_limit = bz_default_memory_limit();
  pool.cache_limit = bz_default_cache_limit();
  pool.has_limits = true;
}

/* Rounding wastes under a quarter, and only of address space. */
static int size_class(size_t *size) { return bz_size_class(size, CLASSES_PER_DOUBLING); }

static void free_pages(Buffer *buffer) {
  if (buffer->capacity >= HUGE_PAGE) {
    munmap(buffer->data, buffer->capacity);
  } else {
    /* malloc keeps freed blocks resident, and an array that grows leaves one behind each time, too small to be
     * reused. */
    bz_discard_pages(buffer->data, buffer->capacity);
    free(buffer->data);
  }
  free(buffer);
}

static Buffer *fresh_pages(size_t capacity) {
  Buffer *buffer = calloc(1, sizeof *buffer);
  if (!buffer) return NULL;
  buffer->capacity = capacity;
  buffer->only_scratch = true;
  buffer->data = capacity >= HUGE_PAGE ? bz_map_huge_pages(capacity) : aligned_alloc(CACHE_LINE, capacity);
  if (buffer->data) return buffer;
  free(buffer);
  return NULL;
}

/* Takes a buffer of size class `c` from the pool, or returns null. */
static Buffer *unpool(int c) {
  Buffer *buffer = pool.free[c];
  if (!buffer) return NULL;
  pool.free[c] = buffer->next;
  pool.bytes -= buffer->capacity;
  return buffer;
}

/* Frees pooled buffers, the largest first, until the pool is within `limit` and the memory limit. */
static void trim_and_unlock(size_t limit) {
  size_t in_use = active, headroom = pool.memory_limit > in_use ? pool.memory_limit - in_use : 0;
  Buffer *surplus = NULL;
  for (int c = CLASS_COUNT - 1; pool.bytes > MIN(limit, headroom);) {
    Buffer *buffer = unpool(c);
    if (!buffer) {
      c--;
      continue;
    }
    buffer->next = surplus;
    surplus = buffer;
  }
  atomic_store_explicit(&trim_above, pool.bytes ? pool.memory_limit - pool.bytes : SIZE_MAX, memory_order_relaxed);
  bz_unlock(LOCK_BUFFERS);
  for (Buffer *next; surplus; surplus = next) {
    next = surplus->next;
    free_pages(surplus);
  }
}

void bz_buffer_count_at_most(Buffer *buffer, size_t size) {
  size_t surplus = buffer->counted - MIN(buffer->counted, size);
  active -= surplus;
  buffer->counted -= surplus;
}

void bz_buffer_stop_counting(Buffer *buffer) { bz_buffer_count_at_most(buffer, 0); }

/* An object of its own, since copies may outlive the buffer that they were copied from. */
struct CopyCounter {
  Object object;
  atomic_size_t bytes;
};

static void free_counter(Object *counter) { free(counter); }

/* If there is no memory for the counter, the copy goes uncounted. */
void bz_note_copy(Buffer *copy, Buffer *original) {
  CopyCounter *counter = original->aliasing.copies;
  if (!counter && (counter = calloc(1, sizeof *counter))) bz_object_init(&counter->object, free_counter);
  if (counter) counter->bytes += copy->size;
  original->aliasing.copies = counter;
  copy->aliasing.counted_in = bz_ref(counter);
}

size_t bz_bytes_copied_from(const Buffer *original) {
  const CopyCounter *counter = original->aliasing.copies;
  return counter ? counter->bytes : 0;
}

static void retire(Buffer *buffer) {
  if (buffer->aliasing.counted_in) buffer->aliasing.counted_in->bytes -= buffer->size;
  bz_unref(buffer->aliasing.counted_in);
  bz_unref(buffer->aliasing.copies);
  buffer->aliasing = (Aliasing){0};
  bz_buffer_stop_counting(buffer);
  if (buffer->mirror) bz_drop_mirror(buffer);
}

static void return_to_pool(Object *object) {
  Buffer *buffer = (Buffer *)object;
  retire(buffer);
  int c = size_class(&buffer->capacity);
  lock_pool();
  buffer->next = pool.free[c];
  pool.free[c] = buffer;
  pool.bytes += buffer->capacity;
  trim_and_unlock(pool.cache_limit);
}

/* A request for scratch memory accepts a larger pooled buffer. Failing that, it frees the next smaller scratch buffer,
 * which the work has outgrown. */
static Buffer *take_large(size_t size, bool scratch) {
  int own = size_class(&size), larger = own, smaller = own;
  lock_pool();
  while (scratch && larger < MIN(own + SCRATCH_CLASSES_ABOVE, CLASS_COUNT - 1) && !pool.free[larger]) larger++;
  Buffer *buffer = unpool(larger);
  while (scratch && !buffer && smaller > 0 && !(pool.free[smaller] && pool.free[smaller]->only_scratch)) smaller--;
  Buffer *outgrown = scratch && !buffer ? unpool(smaller) : NULL;
  bz_unlock(LOCK_BUFFERS);
  if (outgrown) free_pages(outgrown);
  if (!buffer) buffer = fresh_pages(size);
  if (!buffer) {
    bz_clear_buffer_cache();
    buffer = fresh_pages(size);
  }
  if (!buffer) return NULL;
  bz_object_init(&buffer->object, return_to_pool);
  buffer->only_scratch &= scratch;
  return buffer;
}

static void free_unpooled(Object *object) {
  retire((Buffer *)object);
  free_pages((Buffer *)object);
}

/* The system would in time fill the holes in a huge page. Without huge pages, the buffer is no use to the pool. */
void bz_buffer_discard(Buffer *buffer, size_t offset, size_t size) {
  if (buffer->capacity >= HUGE_PAGE && buffer->object.destroy == return_to_pool) {
    madvise(buffer->data, buffer->capacity, MADV_NOHUGEPAGE);
    buffer->object.destroy = free_unpooled;
  }
  bz_discard_pages(buffer->data + offset, size);
}

/* A mapping that is not rounded up to a size class, and so cannot be pooled: a slab, or a last resort when memory is
 * short. */
static Buffer *take_unpooled(size_t size) {
  Buffer *buffer = fresh_pages((size_t)bz_round_up((int64_t)size, HUGE_PAGE));
  if (buffer) bz_object_init(&buffer->object, free_unpooled);
  return buffer;
}

static size_t small_alignment(size_t size) { return size < CACHE_LINE ? 16 : CACHE_LINE; }
static size_t small_block_size(size_t size) { return sizeof(Buffer) + small_alignment(size) + size; }

static void free_small(Object *object) {
  Buffer *buffer = (Buffer *)object;
  retire(buffer);
  bz_give_block(buffer, small_block_size(buffer->size));
}

/* One heap block holds the header and then the data. */
static Buffer *take_small(size_t size) {
  Buffer *buffer = bz_take_block(small_block_size(size));
  if (!buffer) return NULL;
  char *end = (char *)(buffer + 1);
  *buffer = (Buffer){.data = end + -(uintptr_t)end % small_alignment(size), .capacity = size};
  bz_object_init(&buffer->object, free_small);
  return buffer;
}

static void free_exact(Object *object) {
  Buffer *buffer = (Buffer *)object;
  retire(buffer);
  free(buffer->data);
  free(buffer);
}

static Buffer *take_exact(size_t size) {
  Buffer *buffer = calloc(1, sizeof *buffer);
  if (!buffer || posix_memalign((void **)&buffer->data, CACHE_LINE, size)) {
    free(buffer);
    return NULL;
  }
  buffer->capacity = size;
  bz_object_init(&buffer->object, free_exact);
  return buffer;
}

static Buffer *track(Buffer *buffer, size_t size) {
  buffer->size = buffer->counted = size;
  size_t in_use = atomic_fetch_add(&active, size) + size, highest = peak;
  while (highest < in_use && !atomic_compare_exchange_weak(&peak, &highest, in_use)) continue;
  bz_count(STAT_BYTES_ALLOCATED, size);
  if (in_use > atomic_load_explicit(&trim_above, memory_order_relaxed)) {
    lock_pool();
    trim_and_unlock(pool.cache_limit);
  }
  return buffer;
}

static Buffer *take(size_t size, bool scratch) {
  if (size > PTRDIFF_MAX / 2) return NULL;
  Buffer *buffer = size < exact_below       ? take_exact(size)
                   : size < SMALLEST_POOLED ? take_small(size)
                                            : take_large(size, scratch);
  if (!buffer && size >= HUGE_PAGE) buffer = take_unpooled(size);
  return buffer ? track(buffer, size) : NULL;
}

Buffer *bz_buffer_new(size_t size) { return take(size, false); }
Buffer *bz_scratch_new(size_t size) { return take(size, true); }

Buffer *bz_buffer_in_exchange(size_t size) {
  size_t capacity = MAX(size, (size_t)SMALLEST_POOLED);
  int c = size_class(&capacity);
  lock_pool();
  trim_and_unlock(pool.free[c] ? pool.bytes : pool.bytes - MIN(pool.bytes, capacity));
  return bz_buffer_new(size);
}

Buffer *bz_slab_new(size_t size) { return size < exact_below ? NULL : take_unpooled(size); }

static void free_part(Object *object) {
  Buffer *part = (Buffer *)object, *slab = part->payload;
  retire(part);
  madvise(slab->data, slab->capacity, MADV_NOHUGEPAGE); /* Otherwise khugepaged would fill the holes in again. */
  bz_discard_pages(part->data, part->capacity);
  bz_unref(slab);
  free(part);
}

Buffer *bz_slab_part(Buffer *slab, size_t size) {
  Buffer *part = malloc(sizeof *part);
  if (!part) return NULL;
  *part = (Buffer){.data = slab->data + slab->size, .capacity = bz_slab_part_size(size), .payload = bz_ref(slab)};
  slab->size += part->capacity;
  bz_object_init(&part->object, free_part);
  return track(part, size);
}

static void release_to_host(Object *object) {
  Buffer *buffer = (Buffer *)object;
  void (*release)(void *) = buffer->release, *payload = buffer->payload;
  retire(buffer);
  free(buffer);
  if (release) release(payload);
}

Buffer *bz_buffer_adopt(void *data, size_t size, void (*release)(void *), void *payload) {
  Buffer *buffer = malloc(sizeof *buffer);
  if (!buffer) return NULL;
  *buffer = (Buffer){.data = data, .size = size, .managed = true, .release = release, .payload = payload};
  bz_object_init(&buffer->object, release_to_host);
  return buffer;
}

size_t bz_active_memory(void) { return active; }
size_t bz_peak_memory(void) { return peak; }
void bz_reset_peak_memory(void) { peak = 0; }

static size_t read_field(const size_t *field) {
  lock_pool();
  size_t value = *field;
  bz_unlock(LOCK_BUFFERS);
  return value;
}

static size_t swap_limit(size_t *field, size_t limit) {
  lock_pool();
  size_t old = *field;
  *field = limit;
  trim_and_unlock(pool.cache_limit);
  bz_trim_mirrors(bz_mirror_cache_limit());
  return old;
}

size_t bz_cache_memory(void) { return read_field(&pool.bytes); }
size_t bz_memory_limit(void) { return read_field(&pool.memory_limit); }
size_t bz_cache_limit(void) { return read_field(&pool.cache_limit); }
size_t bz_set_memory_limit(size_t limit) { return swap_limit(&pool.memory_limit, limit); }
size_t bz_set_cache_limit(size_t limit) { return swap_limit(&pool.cache_limit, limit); }

void bz_clear_buffer_cache(void) {
  lock_pool();
  trim_and_unlock(0);
  bz_trim_mirrors(0);
}
