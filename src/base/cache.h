/* A bounded, thread-safe LRU cache, from byte strings to reference-counted objects. */
#pragma once

#include "base/common.h"
#include "base/lock.h"

enum { CACHE_BUCKETS = 4096 };

typedef struct {
  Lock lock;
  size_t max_entries, max_bytes;
} CacheLimits;

/* To define a cache, initialise its limits and leave the rest zero. */
typedef struct {
  CacheLimits limits;
  size_t entries, bytes;
  struct CacheEntry *newest, *oldest, **buckets;
} Cache;

/* A new reference to the object under `key`, or null. */
void *bz_cache_find(Cache *cache, Bytes key);
/* Adds a reference to `object`, which replaces any under the same key. Without memory, stores nothing. */
void bz_cache_store(Cache *cache, Bytes key, void *object, size_t bytes);
/* As bz_cache_find and bz_cache_store, for a caller that has already computed `hash`, which is bz_hash(key). */
void *bz_cache_find_hashed(Cache *cache, Bytes key, uint64_t hash);
void bz_cache_store_hashed(Cache *cache, Bytes key, uint64_t hash, void *object, size_t bytes);
/* Forgets every entry whose key starts with `prefix`. */
void bz_cache_erase(Cache *cache, Bytes prefix);
/* A new reference to the most recently used object whose key starts with `prefix`, or null. */
void *bz_cache_find_latest(Cache *cache, Bytes prefix);
