#include "base/recycle.h"

#include "base/prefetch.h"

#include <pthread.h>
#include <stdlib.h>

enum { STEP = 32, CLASS_COUNT = 128, SMALL_CLASSES = 16 };

/* A sanitizer must see every block freed. */
#ifdef BRAZE_SANITIZED
enum { RECYCLES = false };
#else
enum { RECYCLES = true };
#endif

typedef struct Spare {
  struct Spare *next;
  size_t bytes; /* Of this block and those after it. */
} Spare;

typedef struct {
  Spare *lists[CLASS_COUNT];
} Shelf;

/* A thread's shelf is on the heap, since a loaded library's thread-local data is fastest while it is small. These two
 * stand for it before it is opened and after it is closed, and stay empty. */
static Shelf unopened, closed;
static _Thread_local Shelf *shelf = &unopened;
/* A full list, for any thread to take. Under async eval one thread makes the nodes and another frees them. */
static _Atomic(Spare *) surplus[CLASS_COUNT];
static pthread_key_t exit_key;
static bool has_exit_key;

static void free_list(Spare *spare) {
  for (Spare *next; spare; spare = next) {
    next = spare->next;
    free(spare);
  }
}

static void close_shelf(void *own) {
  for (int c = 0; c < CLASS_COUNT; c++) free_list(((Shelf *)own)->lists[c]);
  free(own);
  shelf = &closed;
}

__attribute__((constructor)) static void set_up(void) { has_exit_key = !pthread_key_create(&exit_key, close_shelf); }

/* Nothing is kept until the thread is known to empty its shelf at exit. */
static bool is_open(void) {
  Shelf *fresh = shelf == &unopened && has_exit_key ? calloc(1, sizeof *fresh) : NULL;
  if (fresh && pthread_setspecific(exit_key, fresh) == 0)
    shelf = fresh;
  else
    free(fresh);
  return shelf != &unopened && shelf != &closed;
}

static size_t class_of(size_t size) { return (size - 1) / STEP; }
static size_t class_size(size_t c) { return (c + 1) * STEP; }
/* Nodes are among the small classes. */
static size_t most_bytes(size_t c) { return c < SMALL_CLASSES ? 256 << 10 : 32 << 10; }

void *bz_take_block(size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || !RECYCLES) return malloc(size);
  Spare *spare = shelf->lists[c];
  if (!spare && atomic_load_explicit(&surplus[c], memory_order_relaxed) && is_open())
    spare = atomic_exchange(&surplus[c], NULL);
  if (!spare) return malloc(class_size(c));
  shelf->lists[c] = spare->next;
  if (spare->next) bz_prefetch_for_writing(spare->next, (int64_t)MIN(size, (size_t)SMALL_CLASSES * STEP));
  return spare;
}

static bool make_room(size_t c) {
  Spare *none = NULL, *full = shelf->lists[c];
  if (!is_open() || (full && (surplus[c] || !atomic_compare_exchange_strong(&surplus[c], &none, full)))) return false;
  shelf->lists[c] = NULL;
  return true;
}

void bz_give_block(void *block, size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || !RECYCLES ||
      ((!shelf->lists[c] || shelf->lists[c]->bytes >= most_bytes(c)) && !make_room(c))) {
    free(block);
    return;
  }
  Spare **list = &shelf->lists[c];
  *(Spare *)block = (Spare){*list, class_size(c) + (*list ? (*list)->bytes : 0)};
  *list = block;
}
