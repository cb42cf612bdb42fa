#include "graph/random_state.h"

#include "base/clock.h"
#include "graph/build.h"

#include <pthread.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t state;
static bool has_state;

static void release(void *key) { bz_release(key); }
static void create(void) { has_state = pthread_key_create(&state, release) == 0; }

static Node *current(void) {
  pthread_once(&once, create);
  return has_state ? pthread_getspecific(state) : NULL;
}

Node *bz_random_key(Scope *s, uint64_t seed) {
  const uint32_t halves[] = {(uint32_t)(seed >> 32), (uint32_t)seed};
  return bz_from_data(s, BZ_U32, INTS(2), halves);
}

Node *bz_random_state(Scope *s) {
  Node *key = current();
  if (key) return bz_keep(s, key);
  /* To the nanosecond, so that threads that start together draw different numbers. */
  key = bz_random_key(s, (uint64_t)bz_read_clock(CLOCK_REALTIME));
  bz_set_random_state(s, key);
  return key;
}

void bz_set_random_state(Scope *s, Node *key) {
  if (key == bz_poison()) return;
  Node *old = current();
  if (!has_state || pthread_setspecific(state, key) != 0) {
    bz_out_of_memory(s);
    return;
  }
  bz_retain(key);
  bz_release(old);
}
