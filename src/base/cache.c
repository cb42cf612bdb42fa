#include "base/cache.h"

#include "base/key.h"
#include "base/recycle.h"

#include <stdlib.h>

typedef struct CacheEntry {
  struct CacheEntry *newer, *older;
  struct CacheEntry *next; /* In the entry's bucket, or in the list of entries to free. */
  uint64_t hash;
  void *object;
  size_t bytes, key_size;
  char key[];
} CacheEntry;

static CacheEntry **link_to(Cache *cache, Bytes key, uint64_t hash) {
  CacheEntry **link = &cache->buckets[hash % CACHE_BUCKETS];
  while (*link && !((*link)->hash == hash && bz_bytes_equal((Bytes){(*link)->key, (*link)->key_size}, key)))
    link = &(*link)->next;
  return link;
}

static void unlink_from_lru(Cache *cache, CacheEntry *entry) {
  *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
  *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
}

static void make_newest(Cache *cache, CacheEntry *entry) {
  entry->newer = NULL;
  entry->older = cache->newest;
  *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
  cache->newest = entry;
}

static void remove_entry(Cache *cache, CacheEntry *entry, CacheEntry **removed) {
  CacheEntry **link = &cache->buckets[entry->hash % CACHE_BUCKETS];
  while (*link != entry) link = &(*link)->next;
  *link = entry->next;
  unlink_from_lru(cache, entry);
  cache->entries--;
  cache->bytes -= entry->bytes;
  entry->next = *removed;
  *removed = entry;
}

/* An object's destructor may call into the host, so objects are released only after the lock is. */
static void unlock_and_free(Cache *cache, CacheEntry *removed) {
  bz_unlock(cache->limits.lock);
  for (CacheEntry *next; removed; removed = next) {
    next = removed->next;
    bz_unref(removed->object);
    bz_give_block(removed, sizeof *removed + removed->key_size);
  }
}

void *bz_cache_find(Cache *cache, Bytes key) { return bz_cache_find_hashed(cache, key, bz_hash(key)); }

void *bz_cache_find_hashed(Cache *cache, Bytes key, uint64_t hash) {
  bz_lock(cache->limits.lock);
  CacheEntry *entry = cache->buckets ? *link_to(cache, key, hash) : NULL;
  if (entry && entry != cache->newest) {
    unlink_from_lru(cache, entry);
    make_newest(cache, entry);
  }
  void *object = entry ? bz_ref(entry->object) : NULL;
  bz_unlock(cache->limits.lock);
  return object;
}

static void insert(Cache *cache, CacheEntry *entry, CacheEntry **removed) {
  CacheEntry *old = *link_to(cache, (Bytes){entry->key, entry->key_size}, entry->hash);
  if (old) remove_entry(cache, old, removed);
  /* The new entry is stored even if it alone exceeds the byte limit. */
  while (cache->oldest &&
         (cache->entries >= cache->limits.max_entries || cache->bytes + entry->bytes > cache->limits.max_bytes))
    remove_entry(cache, cache->oldest, removed);
  CacheEntry **bucket = &cache->buckets[entry->hash % CACHE_BUCKETS];
  entry->next = *bucket;
  *bucket = entry;
  make_newest(cache, entry);
  cache->entries++;
  cache->bytes += entry->bytes;
}

void bz_cache_store(Cache *cache, Bytes key, void *object, size_t bytes) {
  bz_cache_store_hashed(cache, key, bz_hash(key), object, bytes);
}

void bz_cache_store_hashed(Cache *cache, Bytes key, uint64_t hash, void *object, size_t bytes) {
  CacheEntry *entry = bz_take_block(sizeof *entry + key.size), *removed = NULL;
  if (!entry) return;
  *entry = (CacheEntry){.hash = hash, .object = bz_ref(object), .bytes = bytes + key.size, .key_size = key.size};
  memcpy(entry->key, key.data, key.size);
  bz_lock(cache->limits.lock);
  if (!cache->buckets) cache->buckets = calloc(CACHE_BUCKETS, sizeof(CacheEntry *));
  if (cache->buckets)
    insert(cache, entry, &removed);
  else
    removed = entry;
  unlock_and_free(cache, removed);
}

static bool starts_with(const CacheEntry *entry, Bytes prefix) {
  return entry->key_size >= prefix.size && bz_bytes_equal((Bytes){entry->key, prefix.size}, prefix);
}

void bz_cache_erase(Cache *cache, Bytes prefix) {
  CacheEntry *removed = NULL;
  bz_lock(cache->limits.lock);
  for (CacheEntry *entry = cache->newest; entry; entry = entry->older)
    if (starts_with(entry, prefix)) remove_entry(cache, entry, &removed);
  unlock_and_free(cache, removed);
}

void *bz_cache_find_latest(Cache *cache, Bytes prefix) {
  bz_lock(cache->limits.lock);
  CacheEntry *entry = cache->newest;
  while (entry && !starts_with(entry, prefix)) entry = entry->older;
  void *object = entry ? bz_ref(entry->object) : NULL;
  bz_unlock(cache->limits.lock);
  return object;
}
