/* The CUDA graphs of one dispatch of steps. A graph has its addresses built in, so there is one for each set of them
 * that has come round again. A training loop has two sets, which take turns. The caller holds LOCK_GPU. */
#pragma once

#include "cuda/driver/driver.h"

typedef struct Replays Replays;

/* The graph for this key, or null. */
Handle bz_find_replay(Replays *replays, Bytes key);
/* Notes the key, and says whether it was met lately. `replays` may start as null. */
bool bz_recurs(Replays **replays, Bytes key);
/* Takes over the graph, and drops the one that was used least lately. False, without memory, if it has not. */
bool bz_keep_replay(Replays *replays, Bytes key, Handle replay);
void bz_free_replays(Replays *replays);
