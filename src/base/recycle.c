#include "base/recycle.h"

#include "base/prefetch.h"

#include <pthread.h>
#include <stdlib.h>

enum { CLASS_STEP = 32, CLASS_COUNT = 128, SMALL_CLASSES = 16 };

/* A sanitizer must see every block freed. */
#ifdef BRAZE_SANITIZED
enum { RECYCLES = false };
#else
enum { RECYCLES = true };
#endif

typedef struct FreeBlock {
  struct FreeBlock *next;
  size_t bytes; /* Of this block and those after it. */
} FreeBlock;

typedef struct {
  FreeBlock *lists[CLASS_COUNT];
} ThreadCache;

/* A thread's cache is on the heap, since a shared library's thread-local data is fastest while it is small. Before the
 * cache is made, and after it is freed at the thread's exit, the pointer names one of these two, which stay empty. */
static ThreadCache unopened, closed;
static _Thread_local ThreadCache *cache = &unopened;
/* For each size class, one full list that any thread may take. Under async eval one thread makes the nodes and another
 * frees them. */
static _Atomic(FreeBlock *) shared_lists[CLASS_COUNT];
static pthread_key_t exit_key;
static bool has_exit_key;

static void free_list(FreeBlock *block) {
  for (FreeBlock *next; block; block = next) {
    next = block->next;
    free(block);
  }
}

static void close_cache(void *own) {
  for (int c = 0; c < CLASS_COUNT; c++) free_list(((ThreadCache *)own)->lists[c]);
  free(own);
  cache = &closed;
}

__attribute__((constructor)) static void set_up(void) { has_exit_key = !pthread_key_create(&exit_key, close_cache); }

/* Makes the thread's cache on first use, provided that a destructor can be registered to free it at the thread's
 * exit. */
static bool is_open(void) {
  ThreadCache *fresh = cache == &unopened && has_exit_key ? calloc(1, sizeof *fresh) : NULL;
  if (fresh && pthread_setspecific(exit_key, fresh) == 0)
    cache = fresh;
  else
    free(fresh);
  return cache != &unopened && cache != &closed;
}

static size_t class_of(size_t size) { return (size - 1) / CLASS_STEP; }
static size_t class_size(size_t c) { return (c + 1) * CLASS_STEP; }
/* Graph nodes fall in the small classes, so those lists may be longer. */
static size_t max_list_bytes(size_t c) { return c < SMALL_CLASSES ? 256 << 10 : 32 << 10; }

void *bz_take_block(size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || !RECYCLES) return malloc(size);
  FreeBlock *block = cache->lists[c];
  if (!block && atomic_load_explicit(&shared_lists[c], memory_order_relaxed) && is_open())
    block = atomic_exchange(&shared_lists[c], NULL);
  if (!block) return malloc(class_size(c));
  cache->lists[c] = block->next;
  if (block->next) bz_prefetch_for_writing(block->next, (int64_t)MIN(size, (size_t)SMALL_CLASSES * CLASS_STEP));
  return block;
}

/* Passes the thread's full list, if it has one, to other threads. False if the block being freed cannot be cached. */
static bool start_new_list(size_t c) {
  FreeBlock *none = NULL, *full = cache->lists[c];
  if (!is_open() || (full && (shared_lists[c] || !atomic_compare_exchange_strong(&shared_lists[c], &none, full))))
    return false;
  cache->lists[c] = NULL;
  return true;
}

void bz_give_block(void *block, size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || !RECYCLES ||
      ((!cache->lists[c] || cache->lists[c]->bytes >= max_list_bytes(c)) && !start_new_list(c))) {
    free(block);
    return;
  }
  FreeBlock **list = &cache->lists[c];
  *(FreeBlock *)block = (FreeBlock){*list, class_size(c) + (*list ? (*list)->bytes : 0)};
  *list = block;
}
