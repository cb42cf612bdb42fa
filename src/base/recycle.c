#include "base/recycle.h"

#include <pthread.h>
#include <stdlib.h>

enum { STEP = 32, CLASS_COUNT = 128 };

/* A sanitizer must see every block freed. */
#ifdef BRAZE_SANITIZED
enum { MOST_BYTES = 0 };
#else
enum { MOST_BYTES = 1 << 20 };
#endif

typedef struct Spare {
  struct Spare *next;
} Spare;

typedef struct {
  Spare *lists[CLASS_COUNT];
  size_t room; /* How many more bytes may be kept. None until the thread is known to empty its shelf at exit. */
  bool opened;
} Shelf;

static _Thread_local Shelf shelf;
static pthread_key_t exit_key;
static bool has_exit_key;

static void close_shelf(void *own) {
  Shelf *closing = own;
  for (int c = 0; c < CLASS_COUNT; c++)
    for (Spare *spare = closing->lists[c], *next; spare; spare = next) {
      next = spare->next;
      free(spare);
    }
  *closing = (Shelf){.opened = true};
}

__attribute__((constructor)) static void set_up(void) { has_exit_key = !pthread_key_create(&exit_key, close_shelf); }

static void open_shelf(Shelf *own) {
  own->opened = true;
  if (has_exit_key && !pthread_setspecific(exit_key, own)) own->room = MOST_BYTES;
}

static size_t class_of(size_t size) { return (size - 1) / STEP; }
static size_t class_size(size_t c) { return (c + 1) * STEP; }

void *bz_take_block(size_t size) {
  size_t c = class_of(size);
  if (c >= CLASS_COUNT || MOST_BYTES == 0) return malloc(size);
  Shelf *own = &shelf;
  Spare *spare = own->lists[c];
  if (!spare) return malloc(class_size(c));
  own->lists[c] = spare->next;
  own->room += class_size(c);
  return spare;
}

void bz_give_block(void *block, size_t size) {
  size_t c = class_of(size);
  Shelf *own = &shelf;
  if (c >= CLASS_COUNT || own->room < class_size(c)) {
    if (!own->opened) open_shelf(own);
    free(block);
    return;
  }
  *(Spare *)block = (Spare){own->lists[c]};
  own->lists[c] = block;
  own->room -= class_size(c);
}
