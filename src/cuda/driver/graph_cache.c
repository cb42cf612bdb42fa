#include "cuda/driver/graph_cache.h"

#include "base/key.h"

#include <stdlib.h>

/* As many keys are remembered as graphs are kept. A longer cycle is then never captured, so no graph is made only to be
 * evicted unused. */
enum { KEPT = 8 };

typedef struct {
  Handle exec;
  void *key;
  size_t key_size;
} CachedGraph;

struct GraphCache {
  CachedGraph kept[KEPT]; /* The most recently used first. */
  uint64_t seen[KEPT];
  unsigned seen_count;
};

static void free_entry(CachedGraph r) {
  free(r.key);
  if (!r.exec || !bz_try_to_enter_gpu()) return;
  bz_driver.free_exec(r.exec);
  bz_leave_gpu();
}

/* Puts `r` at the front, and drops the entry at `place`. */
static void put_first(GraphCache *graphs, int place, CachedGraph r) {
  memmove(graphs->kept + 1, graphs->kept, (size_t)place * sizeof r);
  graphs->kept[0] = r;
}

Handle bz_find_graph(GraphCache *graphs, Bytes key) {
  for (int i = 0; graphs && i < KEPT; i++) {
    CachedGraph r = graphs->kept[i];
    if (!r.exec || !bz_bytes_equal(key, (Bytes){r.key, r.key_size})) continue;
    put_first(graphs, i, r);
    return r.exec;
  }
  return NULL;
}

bool bz_seen_recently(GraphCache **graphs, Bytes key) {
  if (!*graphs && !(*graphs = calloc(1, sizeof **graphs))) return false;
  GraphCache *r = *graphs;
  uint64_t hash = bz_hash(key);
  bool met = false;
  for (int i = 0; i < KEPT; i++) met |= r->seen[i] == hash;
  r->seen[r->seen_count++ % KEPT] = hash;
  return met;
}

bool bz_cache_graph(GraphCache *graphs, Bytes key, Handle exec) {
  void *copy = malloc(key.size);
  if (!copy) return false;
  free_entry(graphs->kept[KEPT - 1]);
  put_first(graphs, KEPT - 1, (CachedGraph){exec, memcpy(copy, key.data, key.size), key.size});
  return true;
}

void bz_free_graphs(GraphCache *graphs) {
  for (int i = 0; graphs && i < KEPT; i++) free_entry(graphs->kept[i]);
  free(graphs);
}
