#include "cuda/driver/replays.h"

#include "base/key.h"

#include <stdlib.h>

/* No more keys are remembered than graphs kept, so a longer cycle is never captured, only to be dropped unused. */
enum { KEPT = 8 };

typedef struct {
  Handle replay;
  void *key;
  size_t key_size;
} Replay;

struct Replays {
  Replay kept[KEPT]; /* The latest first. */
  uint64_t seen[KEPT];
  unsigned seen_count;
};

static void free_replay(Replay r) {
  free(r.key);
  if (!r.replay || !bz_try_to_enter_gpu()) return;
  bz_driver.free_replay(r.replay);
  bz_leave_gpu();
}

/* It takes the place of the one at `place`. */
static void put_first(Replays *replays, int place, Replay r) {
  memmove(replays->kept + 1, replays->kept, (size_t)place * sizeof r);
  replays->kept[0] = r;
}

Handle bz_find_replay(Replays *replays, Bytes key) {
  for (int i = 0; replays && i < KEPT; i++) {
    Replay r = replays->kept[i];
    if (!r.replay || !bz_bytes_equal(key, (Bytes){r.key, r.key_size})) continue;
    put_first(replays, i, r);
    return r.replay;
  }
  return NULL;
}

bool bz_recurs(Replays **replays, Bytes key) {
  if (!*replays && !(*replays = calloc(1, sizeof **replays))) return false;
  Replays *r = *replays;
  uint64_t hash = bz_hash(key);
  bool met = false;
  for (int i = 0; i < KEPT; i++) met |= r->seen[i] == hash;
  r->seen[r->seen_count++ % KEPT] = hash;
  return met;
}

bool bz_keep_replay(Replays *replays, Bytes key, Handle replay) {
  void *copy = malloc(key.size);
  if (!copy) return false;
  free_replay(replays->kept[KEPT - 1]);
  put_first(replays, KEPT - 1, (Replay){replay, memcpy(copy, key.data, key.size), key.size});
  return true;
}

void bz_free_replays(Replays *replays) {
  for (int i = 0; replays && i < KEPT; i++) free_replay(replays->kept[i]);
  free(replays);
}
