#include "caches.h"

#include "allocator.h"
#include "mlx/c/mlx.h"

#include <stdlib.h>

#ifdef BRAZE_SANITIZED

#include "base/cache.h"

/* The linker sends each store through here, which is how the caches are found. */
static _Atomic(Cache *) caches[32];

static void note(Cache *cache) {
  for (size_t i = 0; i < COUNT(caches); i++) {
    Cache *there = NULL;
    if (atomic_compare_exchange_strong(&caches[i], &there, cache) || there == cache) return;
  }
  abort();
}

__typeof__(bz_cache_store) __real_bz_cache_store;
__typeof__(bz_cache_store_hashed) __real_bz_cache_store_hashed;

void __wrap_bz_cache_store(Cache *cache, Bytes key, void *object, size_t bytes) {
  note(cache);
  __real_bz_cache_store(cache, key, object, bytes);
}

void __wrap_bz_cache_store_hashed(Cache *cache, Bytes key, uint64_t hash, void *object, size_t bytes) {
  note(cache);
  __real_bz_cache_store_hashed(cache, key, hash, object, bytes);
}

void run_and_forget(void *(*work)(void *), void *context) {
  work(context);
  for (size_t i = 0; i < COUNT(caches) && caches[i]; i++) {
    bz_cache_erase(caches[i], NO_BYTES);
    free(caches[i]->buckets);
    caches[i]->buckets = NULL;
  }
}

size_t __sanitizer_get_current_allocated_bytes(void);

long bytes_in_use(void) { return (long)__sanitizer_get_current_allocated_bytes() + mapped_bytes(); }

#else

#include <pthread.h>

/* A new thread has no spare blocks to recycle. */
void run_and_forget(void *(*work)(void *), void *context) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, context) != 0) abort();
  pthread_join(thread, NULL);
  mlx_compile_cache cache = mlx_compile_cache_new();
  mlx_detail_compile_cache(&cache);
  mlx_detail_compile_clear_cache(cache);
  mlx_clear_cache();
}

long bytes_in_use(void) {
  size_t bytes = 0;
  mlx_get_active_memory(&bytes);
  return (long)bytes;
}

#endif
