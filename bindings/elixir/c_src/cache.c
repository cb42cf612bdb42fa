/* A compiled function's cache: a map of terms that keeps the most recently used.
 *
 * It is a resource and not an ETS table, so it needs no owner: every process that has the function shares it, and it
 * goes with the function's last copy. */
#include "nifs.h"

#include <pthread.h>

enum { CAPACITY = 64 };

typedef struct {
  ErlNifEnv *env; /* Owns the terms. Null while the entry is free. */
  ERL_NIF_TERM key, value;
  uint64_t hash, last_use;
} Entry;

typedef struct {
  pthread_mutex_t lock;
  uint64_t clock;
  Entry entries[CAPACITY];
} Cache;

static ErlNifResourceType *cache_type;

static void destroy(ErlNifEnv *env, void *resource) {
  Cache *cache = resource;
  for (int i = 0; i < CAPACITY; i++)
    if (cache->entries[i].env) enif_free_env(cache->entries[i].env);
  pthread_mutex_destroy(&cache->lock);
}

bool caches_open(ErlNifEnv *env) {
  cache_type = enif_open_resource_type(env, NULL, "cache", destroy, ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER, NULL);
  return cache_type != NULL;
}

static Cache *arg_cache(Call *c, int i) {
  void *cache;
  if (enif_get_resource(c->env, arg_term(c, i), cache_type, &cache)) return cache;
  call_reject(c, arg_term(c, i), "a function compiled on this node");
  return NULL;
}

static uint64_t hash_of(ERL_NIF_TERM key) { return enif_hash(ERL_NIF_INTERNAL_HASH, key, 0); }

static Entry *find(Cache *cache, ERL_NIF_TERM key, uint64_t hash) {
  for (Entry *entry = cache->entries; entry < cache->entries + CAPACITY; entry++)
    if (entry->env && entry->hash == hash && enif_is_identical(entry->key, key)) return entry;
  return NULL;
}

static Entry *least_recent(Cache *cache) {
  Entry *oldest = cache->entries;
  for (Entry *entry = cache->entries; entry < cache->entries + CAPACITY; entry++)
    if (entry->last_use < oldest->last_use) oldest = entry;
  return oldest;
}

NIF(nif_cache_new) {
  Cache *cache = enif_alloc_resource(cache_type, sizeof *cache);
  *cache = (Cache){.lock = PTHREAD_MUTEX_INITIALIZER};
  ERL_NIF_TERM term = enif_make_resource(env, cache);
  enif_release_resource(cache);
  return term;
}

NIF(nif_cache_get) {
  Call c = call_begin(env, argc, argv);
  Cache *cache = arg_cache(&c, 0);
  ERL_NIF_TERM found = enif_make_list(env, 0);
  if (!cache) return call_finish(&c, found);

  uint64_t hash = hash_of(argv[1]);
  pthread_mutex_lock(&cache->lock);
  Entry *entry = find(cache, argv[1], hash);
  if (entry) {
    entry->last_use = ++cache->clock;
    found = enif_make_list1(env, enif_make_copy(env, entry->value));
  }
  pthread_mutex_unlock(&cache->lock);
  return call_finish(&c, found);
}

NIF(nif_cache_put) {
  Call c = call_begin(env, argc, argv);
  Cache *cache = arg_cache(&c, 0);
  if (!cache) return call_finish(&c, argv[2]);

  ErlNifEnv *owner = enif_alloc_env();
  Entry fresh = {owner, enif_make_copy(owner, argv[1]), enif_make_copy(owner, argv[2]), hash_of(argv[1]), 0};
  pthread_mutex_lock(&cache->lock);
  Entry *entry = find(cache, fresh.key, fresh.hash); /* Two processes may have missed at once. */
  if (!entry) entry = least_recent(cache);
  ErlNifEnv *evicted = entry->env;
  fresh.last_use = ++cache->clock;
  *entry = fresh;
  pthread_mutex_unlock(&cache->lock);
  if (evicted) enif_free_env(evicted);
  return call_finish(&c, argv[2]);
}
