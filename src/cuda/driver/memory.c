/* Allocates the GPU's memory, and copies to and from it. Allocation is ordered by the one stream, so a block may be
 * reused while launches that use it are still queued.
 *
 * Freed blocks are pooled, and the lowest address of each size is reused first. The addresses that a training loop gets
 * then do not depend on the order in which it frees them, so they soon repeat, and its CUDA graphs can be launched
 * unchanged. */
#include "base/lock.h"
#include "cuda/driver/driver.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST = 512, CLASSES_PER_DOUBLING = 8, CLASS_COUNT = 64 * CLASSES_PER_DOUBLING };

/* A min-heap of the addresses of the free blocks of one size. */
typedef struct {
  GpuAddress *v;
  size_t n, capacity, size;
} Heap;

static struct {
  Heap free[CLASS_COUNT];
  size_t bytes;
} pool;

static bool push(Heap *heap, GpuAddress address) {
  if (heap->n == heap->capacity) {
    GpuAddress *larger = realloc(heap->v, (2 * heap->capacity + 8) * sizeof address);
    if (!larger) return false;
    heap->v = larger;
    heap->capacity = 2 * heap->capacity + 8;
  }
  size_t at = heap->n++;
  for (; at && heap->v[(at - 1) / 2] > address; at = (at - 1) / 2) heap->v[at] = heap->v[(at - 1) / 2];
  heap->v[at] = address;
  pool.bytes += heap->size;
  return true;
}

static GpuAddress pop(Heap *heap) {
  if (!heap->n) return 0;
  GpuAddress lowest = heap->v[0], last = heap->v[--heap->n];
  size_t at = 0;
  for (size_t child = 1; child < heap->n; at = child, child = 2 * at + 1) {
    child += child + 1 < heap->n && heap->v[child + 1] < heap->v[child];
    if (last < heap->v[child]) break;
    heap->v[at] = heap->v[child];
  }
  heap->v[at] = last;
  pool.bytes -= heap->size;
  return lowest;
}

/* Rounding wastes under an eighth. The caller holds the lock. */
static Heap *heap_for(size_t size) {
  size = MAX(size, (size_t)SMALLEST);
  Heap *heap = &pool.free[bz_size_class(&size, CLASSES_PER_DOUBLING)];
  heap->size = size;
  return heap;
}

static void give_to_driver(GpuAddress address) {
  if (!bz_try_to_enter_gpu()) return;
  bz_driver.release(address, bz_driver.stream);
  bz_leave_gpu();
}

/* Frees pooled blocks, the largest first, until at most `limit` bytes are left. */
static void trim(size_t limit) {
  bz_lock(LOCK_GPU_MEMORY);
  for (Heap *heap = &pool.free[CLASS_COUNT - 1]; pool.bytes > limit; heap -= !heap->n)
    if (heap->n) give_to_driver(pop(heap));
  bz_unlock(LOCK_GPU_MEMORY);
}

/* Also synchronises, since only then does the driver make freed memory available to other processes. */
static void trim_now(size_t limit) {
  bz_lock(LOCK_GPU_MEMORY);
  bool is_over = pool.bytes > limit;
  bz_unlock(LOCK_GPU_MEMORY);
  if (!is_over || !bz_try_to_enter_gpu()) return;
  trim(limit);
  bz_driver.synchronize(bz_driver.stream);
  bz_leave_gpu();
}

static Error *take_from_driver(GpuAddress *result, size_t rounded, size_t size) {
  Error *error = bz_enter_gpu();
  if (error) return error;
  Status status = bz_driver.allocate(result, rounded, bz_driver.stream);
  if (status == STATUS_OUT_OF_MEMORY) {
    trim(0);
    status = bz_driver.allocate(result, rounded, bz_driver.stream);
  }
  bz_leave_gpu();
  if (status == STATUS_OUT_OF_MEMORY)
    return bz_error_of(ERROR_MEMORY, "eval", "out of memory: the GPU cannot allocate %zu bytes", size);
  return bz_gpu_error(status, "allocate");
}

static Error *allocate(GpuAddress *result, size_t size) {
  bz_lock(LOCK_GPU_MEMORY);
  Heap *heap = heap_for(size);
  size_t rounded = heap->size;
  *result = pop(heap);
  bz_unlock(LOCK_GPU_MEMORY);
  return *result ? NULL : take_from_driver(result, rounded, size);
}

static void release(GpuAddress address, size_t size) {
  size_t limit = bz_mirror_cache_limit();
  bz_lock(LOCK_GPU_MEMORY);
  if (!push(heap_for(size), address)) give_to_driver(address);
  bool is_over = pool.bytes > limit;
  bz_unlock(LOCK_GPU_MEMORY);
  if (is_over) trim(limit);
}

/* The driver may read the source of a copy at any time until the stream is synchronised. That wait costs little beside
 * a large copy. A small copy goes through this staging area instead, and waits only when the area is full. */
enum { STAGING_BYTES = 1 << 20, LARGEST_STAGED = STAGING_BYTES / 8 };

static struct {
  _Alignas(CACHE_LINE) char bytes[STAGING_BYTES];
  size_t used;
} staging;

static Status upload_staged(GpuAddress to, Bytes from) {
  Status status = 0;
  bz_lock(LOCK_GPU_STAGING);
  if (from.size > STAGING_BYTES - staging.used && !(status = bz_driver.synchronize(bz_driver.stream))) staging.used = 0;
  if (!status) {
    const void *copy = memcpy(staging.bytes + staging.used, from.data, from.size);
    staging.used += (size_t)bz_round_up((int64_t)from.size, CACHE_LINE);
    status = bz_driver.upload(to, copy, from.size, bz_driver.stream);
  }
  bz_unlock(LOCK_GPU_STAGING);
  return status;
}

static Status upload_and_wait(GpuAddress to, Bytes from) {
  Status status = bz_driver.upload(to, from.data, from.size, bz_driver.stream);
  return status ? status : bz_driver.synchronize(bz_driver.stream);
}

static Error *upload(GpuAddress to, Bytes from) {
  Error *error = from.size ? bz_enter_gpu() : NULL;
  if (error || !from.size) return error;
  Status status = from.size <= LARGEST_STAGED ? upload_staged(to, from) : upload_and_wait(to, from);
  bz_leave_gpu();
  return bz_gpu_error(status, "receive an array");
}

/* On a stream of its own, so that a host can read one result while the next is being computed. */
static Error *download(void *to, GpuAddress from, size_t size) {
  Error *error = size ? bz_enter_gpu() : NULL;
  if (error || !size) return error;
  Status status = bz_driver.download(to, from, size, bz_driver.download_stream);
  if (!status) status = bz_driver.synchronize(bz_driver.download_stream);
  bz_leave_gpu();
  return bz_gpu_error(status, "send an array back");
}

static size_t card_memory(void) { return bz_card()->memory; }

const GpuMemory bz_cuda_memory = {allocate, release, trim_now, upload, download, bz_driver_is_inherited, card_memory};
