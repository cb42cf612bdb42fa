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
  SCRATCH_LEEWAY = 5 * CLASSES_PER_DOUBLING,
};

/* A sanitizer must see where each buffer ends, and when it is freed. It would abort at a size that it cannot have. */
#ifdef BRAZE_SANITIZED
static const size_t exact_below = 1 << 30;
#else
static const size_t exact_below = 0;
#endif

static atomic_size_t active, peak;
/* Active memory above this may take the pool past the memory limit. It spares other allocations the pool's lock. */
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

/* Rounds a size up to its class, which wastes under a quarter, and only of address space. */
static int size_class(size_t *size) {
  int doubling = 63 - __builtin_clzll(*size - 1);
  size_t step = ((size_t)1 << doubling) / CLASSES_PER_DOUBLING, steps = (*size - 1) / step;
  *size = (steps + 1) * step;
  return doubling * CLASSES_PER_DOUBLING + (int)(steps - CLASSES_PER_DOUBLING);
}

static void free_pages(Buffer *buffer) {
  if (buffer->capacity >= HUGE_PAGE) {
    munmap(buffer->data, buffer->capacity);
  } else {
    /* malloc keeps a hole resident, and a buffer that grows leaves one each time, too small for the next. */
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

/* Null if the class has none. */
static Buffer *unpool(int c) {
  Buffer *buffer = pool.free[c];
  if (!buffer) return NULL;
  pool.free[c] = buffer->next;
  pool.bytes -= buffer->capacity;
  return buffer;
}

/* Frees pooled buffers, the largest first, until the pool is within `limit` and the memory limit. */
static void trim_and_unlock(size_t limit) {
  size_t in_use = active, room = pool.memory_limit > in_use ? pool.memory_limit - in_use : 0;
  Buffer *surplus = NULL;
  for (int c = CLASS_COUNT - 1; pool.bytes > MIN(limit, room);) {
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

void bz_buffer_stop_counting(Buffer *buffer) {
  active -= buffer->counted;
  buffer->counted = 0;
}

/* A count of bytes that outlives the buffer which they were copied from. */
struct Tally {
  Object object;
  atomic_size_t bytes;
};

static void free_tally(Object *tally) { free(tally); }

/* Without memory for a tally, the copy goes uncounted. */
void bz_note_copy(Buffer *copy, Buffer *original) {
  Tally *tally = original->aliasing.copies;
  if (!tally && (tally = calloc(1, sizeof *tally))) bz_object_init(&tally->object, free_tally);
  if (tally) tally->bytes += copy->size;
  original->aliasing.copies = tally;
  copy->aliasing.counted_in = bz_ref(tally);
}

size_t bz_bytes_copied_from(const Buffer *original) {
  const Tally *tally = original->aliasing.copies;
  return tally ? tally->bytes : 0;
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

/* Scratch memory takes a larger buffer if there is one. Otherwise it replaces the one that it has outgrown. */
static Buffer *take_large(size_t size, bool scratch) {
  int own = size_class(&size), larger = own, smaller = own;
  lock_pool();
  while (scratch && larger < MIN(own + SCRATCH_LEEWAY, CLASS_COUNT - 1) && !pool.free[larger]) larger++;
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

/* For a size that fits only if it is not rounded up to its class. */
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

/* The data follows the header. */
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

static Buffer *count(Buffer *buffer, size_t size) {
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
  return buffer ? count(buffer, size) : NULL;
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

Buffer *bz_reserve_new(size_t size) { return size < exact_below ? NULL : take_unpooled(size); }

static void free_part(Object *object) {
  Buffer *part = (Buffer *)object, *reserve = part->payload;
  retire(part);
  madvise(reserve->data, reserve->capacity, MADV_NOHUGEPAGE); /* Or the system would in time fill the holes again. */
  bz_discard_pages(part->data, part->capacity);
  bz_unref(reserve);
  free(part);
}

Buffer *bz_reserve_part(Buffer *reserve, size_t size) {
  Buffer *part = malloc(sizeof *part);
  if (!part) return NULL;
  *part =
      (Buffer){.data = reserve->data + reserve->size, .capacity = bz_reserve_room(size), .payload = bz_ref(reserve)};
  reserve->size += part->capacity;
  bz_object_init(&part->object, free_part);
  return count(part, size);
}

static void give_back(Object *object) {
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
  bz_object_init(&buffer->object, give_back);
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
