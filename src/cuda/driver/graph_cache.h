/* Caches the executable CUDA graphs of one sequence of steps. A graph has its addresses built in, so there is one graph
 * for each set of addresses that has been seen twice. A training loop typically alternates between two sets. The caller
 * holds LOCK_GPU. */
#pragma once

#include "cuda/driver/driver.h"

typedef struct GraphCache GraphCache;

/* The graph for this key, or null. */
Handle bz_find_graph(GraphCache *graphs, Bytes key);
/* Records the key, and returns whether it was among the last few. `*graphs` may start as null. */
bool bz_seen_recently(GraphCache **graphs, Bytes key);
/* Takes ownership of the graph, and evicts the least recently used. Without memory, returns false and does neither. */
bool bz_cache_graph(GraphCache *graphs, Bytes key, Handle exec);
void bz_free_graphs(GraphCache *graphs);
