/* OpenBLAS maps a large buffer for each thread, and if the system refuses it, tries again for ever. So under a cap on
 * the address space or on data, OpenBLAS is loaded, and called, only when there is room. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "cpu/linalg/loading.h"
#include "memory/buffer.h"

/* In MiB. A thread that the pool starts may also get a heap from malloc. */
enum { CODE = 64, STACK = 8, HEAP = 64, USUAL_BUFFER = 128, BUNDLED_BUFFER = 32 };
enum { MOST_OPENBLAS_THREADS = 128 };

static bool is_capped(void) {
  struct rlimit space, data;
  return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
         (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

/* Only writable memory counts as data. */
static bool can_map(int mebibytes) {
  size_t size = (size_t)mebibytes << 20;
  void *probe = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, size) == 0;
}

static bool has_room(int mebibytes) {
  if (can_map(mebibytes)) return true;
  bz_clear_buffer_cache();
  return can_map(mebibytes);
}

static int room_for_a_thread(void) {
#ifdef BUNDLED_LAPACK
  if (!secure_getenv("BRAZE_LAPACK")) return BUNDLED_BUFFER + STACK;
#endif
  return USUAL_BUFFER + STACK;
}

/* For all OpenBLAS's threads, the caller included. It starts the others as it loads, and each maps its buffer a little
 * later. */
static int room_for_its_threads(void) {
  cpu_set_t cores;
  int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MOST_OPENBLAS_THREADS;
  const char *setting = getenv("OPENBLAS_NUM_THREADS");
  long wanted = setting ? strtol(setting, NULL, 10) : 0;
  if (wanted > 0 && wanted < count) count = (int)wanted;
  return MIN(count, MOST_OPENBLAS_THREADS) * room_for_a_thread();
}

Error *bz_check_room_for_loading(const char *op) {
  int needed = CODE + room_for_its_threads();
  if (!is_capped() || has_room(needed)) return NULL;
  return bz_error_of(ERROR_MEMORY, op,
                     "out of memory: loading LAPACK needs %d MiB of address space, or %d with OPENBLAS_NUM_THREADS=1",
                     needed, CODE + room_for_a_thread());
}

Error *bz_check_room_for_calling(const char *op, int *callers) {
  if (!is_capped()) return NULL;
  if (*callers > 1 && can_map(*callers * (room_for_a_thread() + HEAP) + room_for_its_threads())) return NULL;
  *callers = MIN(*callers, 1);
  if (has_room(room_for_a_thread())) return NULL;
  return bz_error_of(ERROR_MEMORY, op, "out of memory: calling LAPACK needs %d MiB of address space",
                     room_for_a_thread());
}
