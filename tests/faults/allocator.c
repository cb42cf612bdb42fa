#include "allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The loader calls some of this before a sanitizer is ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

/* The definition that ours hides: the sanitizer's, which clang links into the program, or the C library's. */
#define NEXT(name)                                                      \
  __extension__({                                                       \
    extern __typeof__(name) __interceptor_##name __attribute__((weak)); \
    static __typeof__(name) *next = __interceptor_##name;               \
    if (!next) *(void **)&next = dlsym(RTLD_NEXT, #name);               \
    next;                                                               \
  })

/* ---- Choosing ---- */

static atomic_bool is_armed;
static Refusal how;
static long chosen;
static atomic_long requests, first_refused, mapped;

static bool is_new_caller(void) {
  enum { DEPTH = 9, BITS = 24 };
  static _Atomic uint8_t seen[1 << BITS];
  void *callers[DEPTH];
  uint64_t hash = 0;
  for (int i = backtrace(callers, DEPTH); i-- > 0;) hash = (hash ^ (uintptr_t)callers[i]) * 0x9e3779b97f4a7c15;
  return !atomic_exchange(&seen[hash >> (64 - BITS)], 1);
}

EARLY static bool refuses(bool is_thread) {
  if (!is_armed || (how == REFUSE_THREADS && !is_thread)) return false;
  long number = requests++, none = -1;
  if (number < chosen) return false;
  if (first_refused >= 0 && (how == REFUSE_ONE || how == REFUSE_A_NEW_CALLER)) return false;
  if (how == REFUSE_A_NEW_CALLER && !is_new_caller()) return false;
  atomic_compare_exchange_strong(&first_refused, &none, number);
  errno = ENOMEM;
  return true;
}

void start_refusing(Refusal refusal, long number) {
  how = refusal;
  chosen = number;
  requests = 0;
  first_refused = -1;
  is_armed = true;
}

long stop_refusing(void) {
  is_armed = false;
  return first_refused;
}

long mapped_bytes(void) { return mapped; }

__attribute__((constructor)) static void set_up(void) {
  is_new_caller();                        /* The first backtrace loads the unwinder, which allocates. */
  setenv("OPENBLAS_NUM_THREADS", "1", 1); /* Its threads would map their buffers in the middle of some later run. */
}

/* ---- The stand-ins ---- */

/* LeakSanitizer overlooks what the loader keeps, but only when the loader is the immediate caller.
 * faults_files.c bounds what libzip loses. */
const char *__lsan_default_suppressions(void) { return "leak:ld-linux\nleak:libzip"; }
const char *__lsan_default_options(void) { return "print_suppressions=0"; }

EARLY void *real_malloc(size_t size) { return NEXT(malloc)(size); }
EARLY void *real_calloc(size_t count, size_t size) { return NEXT(calloc)(count, size); }
EARLY void *real_realloc(void *old, size_t size) { return NEXT(realloc)(old, size); }

EARLY void *malloc(size_t size) { return refuses(false) ? NULL : real_malloc(size); }
EARLY void *calloc(size_t count, size_t size) { return refuses(false) ? NULL : real_calloc(count, size); }
EARLY void *realloc(void *old, size_t size) { return refuses(false) ? NULL : real_realloc(old, size); }
char *strdup(const char *text) { return refuses(false) ? NULL : NEXT(strdup)(text); }

void *aligned_alloc(size_t alignment, size_t size) {
  return refuses(false) ? NULL : NEXT(aligned_alloc)(alignment, size);
}

int posix_memalign(void **res, size_t alignment, size_t size) {
  return refuses(false) ? ENOMEM : NEXT(posix_memalign)(res, alignment, size);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  void *pages = refuses(false) ? MAP_FAILED : NEXT(mmap)(address, size, protection, flags, file, offset);
  if (pages != MAP_FAILED) mapped += (long)size;
  return pages;
}

int munmap(void *address, size_t size) {
  mapped -= (long)size;
  return NEXT(munmap)(address, size);
}

int mprotect(void *address, size_t size, int protection) {
  return refuses(false) ? -1 : NEXT(mprotect)(address, size, protection);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
  if (refuses(true)) return EAGAIN;
  return NEXT(pthread_create)(thread, attributes, run, argument);
}
