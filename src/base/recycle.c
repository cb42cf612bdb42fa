#include "base/recycle.h"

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
  enum { UNOPENED, OPEN, CLOSED } state; /* Nothing is kept until the thread is known to empty its shelf at exit. */
} Shelf;

static _Thread_local Shelf shelf;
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
  *(Shelf *)own = (Shelf){.state = CLOSED};
}

__attribute__((constructor)) static void set_up(void) { has_exit_key = !pthread_key_create(&exit_key, close_shelf); }

static bool is_open(Shelf *own) {
  if (own->state == UNOPENED) own->state = has_exit_key && !pthread_setspecific(exit_key, own) ? OPEN : CLOSED;
  return own->state == OPEN;
}

static size_t class_of(size_t size) { return (size - 1) / STEP; }
static size_t class_size(size_t c) { return (c + 1) * STEP; }
/* Nodes are among the small classes. */
static size_t most_bytes(size_t c) { return c < SMALL_CLASSES ? 256 << 10 : 32 << 10; }

void *bz_take_block(size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || !RECYCLES) return malloc(size);
  Shelf *own = &shelf;
  Spare *spare = own->lists[c];
  if (!spare && atomic_load_explicit(&surplus[c], memory_order_relaxed) && is_open(own))
    spare = atomic_exchange(&surplus[c], NULL);
  if (!spare) return malloc(class_size(c));
  own->lists[c] = spare->next;
  __builtin_prefetch(spare->next, 1);
  return spare;
}

static bool make_room(Shelf *own, size_t c) {
  Spare *none = NULL;
  if (!is_open(own)) return false;
  if (own->lists[c] && (surplus[c] || !atomic_compare_exchange_strong(&surplus[c], &none, own->lists[c]))) return false;
  own->lists[c] = NULL;
  return true;
}

void bz_give_block(void *block, size_t size) {
  size_t c = class_of(size);
  Shelf *own = &shelf;
  if (c >= CLASS_COUNT || !RECYCLES ||
      ((!own->lists[c] || own->lists[c]->bytes >= most_bytes(c)) && !make_room(own, c))) {
    free(block);
    return;
  }
  *(Spare *)block = (Spare){own->lists[c], class_size(c) + (own->lists[c] ? own->lists[c]->bytes : 0)};
  own->lists[c] = block;
}
