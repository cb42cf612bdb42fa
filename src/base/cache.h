/* A bounded, thread-safe map from keys to shared objects, which forgets the least recently used. */
#pragma once

#include "base/common.h"
#include "base/lock.h"

enum { CACHE_BUCKETS = 4096 };

typedef struct {
  Lock lock;
  size_t max_entries, max_bytes;
} CacheLimits;

/* Give a static one its limits, and leave the rest zero. */
typedef struct {
  CacheLimits limits;
  size_t entries, bytes;
  struct CacheEntry *newest, *oldest, **buckets;
} Cache;

/* A new reference to the object under `key`, or null. */
void *bz_cache_find(Cache *cache, Bytes key);
/* Adds a reference to `object`, which replaces any under the same key. Without memory, stores nothing. */
void bz_cache_store(Cache *cache, Bytes key, void *object, size_t bytes);
/* The same two, for a caller that uses one long key several times. `hash` is bz_hash(key). */
void *bz_cache_find_hashed(Cache *cache, Bytes key, uint64_t hash);
void bz_cache_store_hashed(Cache *cache, Bytes key, uint64_t hash, void *object, size_t bytes);
/* Forgets every entry whose key starts with `prefix`. */
void bz_cache_erase(Cache *cache, Bytes prefix);
/* A new reference to the most recently used object whose key starts with `prefix`, or null. */
void *bz_cache_find_latest(Cache *cache, Bytes prefix);
