/* Loads LAPACK, and makes OpenBLAS safe to call from the pool's threads, across forks and at exit. */
#include "cpu/linalg/library.h"

#include "base/lock.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* OpenBLAS has a table of at least 50 buffers, one for each call in progress, and some versions exit if it fills. */
enum { MAX_CALLERS = 48 };
/* What openblas_get_parallel gives. */
enum { BUILT_FOR_PTHREADS = 1 };

static const Dtype dtypes[] = {BZ_F32, BZ_F64, BZ_C64};

static const struct {
  size_t offset;
  const char *names[COUNT(dtypes)];
} routines[] = {
    {offsetof(Lapack, getrf), {"sgetrf_", "dgetrf_", "cgetrf_"}},
    {offsetof(Lapack, potrf), {"spotrf_", "dpotrf_", "cpotrf_"}},
    {offsetof(Lapack, trtri), {"strtri_", "dtrtri_", "ctrtri_"}},
    {offsetof(Lapack, trsm), {"strsm_", "dtrsm_", "ctrsm_"}},
    {offsetof(Lapack, geqrf), {"sgeqrf_", "dgeqrf_", "cgeqrf_"}},
    {offsetof(Lapack, orgqr), {"sorgqr_", "dorgqr_", "cungqr_"}},
    {offsetof(Lapack, syevd), {"ssyevd_", "dsyevd_", "cheevd_"}},
    {offsetof(Lapack, geev), {"sgeev_", "dgeev_", "cgeev_"}},
    {offsetof(Lapack, gesdd), {"sgesdd_", "dgesdd_", "cgesdd_"}},
};

/* Written once, by `load`. */
static struct {
  bool loaded;
  char path[PATH_MAX];
  char reasons[700]; /* Why each file that was tried would not do. */
  Lapack by_dtype[BZ_DTYPE_COUNT];
  int (*get_threads)(void), (*get_parallel)(void); /* These three are OpenBLAS's, or null. */
  void (*set_threads)(int);
} library;

/* ---- Loading ---- */

static bool reject(const char *subject, const char *fault, const char *detail) {
  size_t used = strlen(library.reasons);
  snprintf(library.reasons + used, sizeof library.reasons - used, "; %s%s%s", subject, fault, detail);
  return false;
}

/* SciPy's builds of OpenBLAS put a prefix on every name. */
static bool find(void *handle, const char *name, void *function) {
  char prefixed[64];
  snprintf(prefixed, sizeof prefixed, "scipy_%s", name);
  void *address = dlsym(handle, name);
  if (!address) address = dlsym(handle, prefixed);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

/* A library with 64-bit integers overwrites all of the -1, where one with 32-bit integers leaves it negative. */
static bool has_wide_integers(void *handle) {
  void (*get_version)(int64_t * major, int64_t * minor, int64_t * patch);
  int64_t major = -1, other;
  if (find(handle, "ilaver_", &get_version)) get_version(&major, &other, &other);
  const char *(*configuration)(void);
  return major >= 0 || (find(handle, "openblas_get_config", &configuration) && strstr(configuration(), "USE64BITINT"));
}

/* `file` may be a bare name, or a link by which the system chooses among several libraries. */
static void note_path(void *handle, const char *file) {
  struct link_map *map;
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) || !realpath(map->l_name, library.path))
    snprintf(library.path, sizeof library.path, "%s", file);
}

/* A file that will not do stays open, since it may have started threads. */
static bool load_from(const char *file) {
  void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!handle) return reject(dlerror(), "", "");
  for (size_t r = 0; r < COUNT(routines); r++)
    for (size_t t = 0; t < COUNT(dtypes); t++)
      if (!find(handle, routines[r].names[t], (char *)&library.by_dtype[dtypes[t]] + routines[r].offset))
        return reject(file, " lacks ", routines[r].names[t]);
  if (has_wide_integers(handle)) return reject(file, " has 64-bit integers", "");
  if (find(handle, "openblas_get_num_threads", &library.get_threads) &&
      find(handle, "openblas_get_parallel", &library.get_parallel))
    find(handle, "openblas_set_num_threads", &library.set_threads);
  note_path(handle, file);
  return true;
}

/* A wheel carries a library beside the module. */
static bool load_bundled(void) {
#ifdef BUNDLED_LAPACK
  return load_from("$ORIGIN/" BUNDLED_LAPACK);
#else
  return false;
#endif
}

/* Finds how many threads can start: subtracts 1 from the int for this thread, and starts another until it is 0. */
static void *start_threads(void *count) {
  pthread_t next;
  if (--*(int *)count > 0 && pthread_create(&next, NULL, start_threads, count) == 0) pthread_join(next, NULL);
  return NULL;
}

/* OpenBLAS starts a thread for each core that it may use, and ends the process if one is refused. If too few can start,
 * confines this thread to one core and gives true. The caller then restores `usual`. */
static bool confine_if_short_of_threads(cpu_set_t *usual) {
  if (sched_getaffinity(0, sizeof *usual, usual)) return false;
  int missing = CPU_COUNT(usual);
  start_threads(&missing);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  return missing > 0 && sched_setaffinity(0, sizeof one, &one) == 0;
}

/* OpenBLAS starts its threads as it loads, so signals are blocked meanwhile, and its threads inherit the mask. Its fork
 * handler stops those threads, and a call still under way would restart them, so braze's handler has to run first. */
static void load(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  cpu_set_t usual;
  bool confined = confine_if_short_of_threads(&usual);
  const char *chosen = secure_getenv("BRAZE_LAPACK");
  library.loaded = (chosen && *chosen && load_from(chosen)) || load_bundled() || load_from("libopenblas.so.0") ||
                   load_from("liblapack.so.3");
  if (confined) sched_setaffinity(0, sizeof usual, &usual);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (library.loaded) bz_precede_fork_handlers();
}

Error *bz_load_lapack(const char *op) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static atomic_bool has_tried;
  Error *no_room = has_tried ? NULL : bz_check_room_for_loading(op);
  if (no_room) return no_room;
  pthread_once(&once, load);
  has_tried = true;
  if (library.loaded) return NULL;
  return bz_error(op, "needs LAPACK: install OpenBLAS, or set BRAZE_LAPACK to a library's path%s", library.reasons);
}

const Lapack *bz_lapack(Dtype dtype) { return &library.by_dtype[dtype]; }
const char *bz_lapack_path(void) { return library.path; }

/* ---- Threads ---- */

/* OpenBLAS's thread count belongs to the whole process, so the host's setting is restored when the last user leaves.
 * The mutex is held only within work that a fork waits for. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int users, host_threads;

/* Only a pthreads build of OpenBLAS may be called from several threads at once. Under OpenMP each thread has its own
 * count, and a serial build may have no locks, so with those the caller holds the mutex throughout. */
static bool is_shared(void) { return library.get_parallel() == BUILT_FOR_PTHREADS; }

int bz_enter_lapack(Activity *work) {
  bz_lock(LOCK_GRAPH);
  bz_yield_to_fork();
  bz_begin_activity(work);
  bz_unlock(LOCK_GRAPH);
  if (!library.set_threads) return MAX_CALLERS;
  pthread_mutex_lock(&mutex);
  if (users++ == 0 && (host_threads = library.get_threads()) != 1) library.set_threads(1);
  if (!is_shared()) return 1;
  pthread_mutex_unlock(&mutex);
  return MAX_CALLERS;
}

static void restore_threads(void) {
  if (is_shared()) pthread_mutex_lock(&mutex);
  if (--users == 0 && host_threads != 1) library.set_threads(host_threads);
  pthread_mutex_unlock(&mutex);
}

void bz_leave_lapack(Activity *work) {
  if (library.set_threads) restore_threads();
  bz_lock(LOCK_GRAPH);
  bz_end_activity(work);
  bz_unlock(LOCK_GRAPH);
}

/* ---- Turns ---- */

static int callers; /* Guarded by LOCK_LAPACK, as is the next. */
static bool is_closed;
static _Thread_local bool has_turn;

void bz_begin_lapack_turn(void) {
  bz_lock(LOCK_LAPACK);
  while (callers == MAX_CALLERS || is_closed) bz_wait(LOCK_LAPACK);
  callers++;
  has_turn = true;
  bz_unlock(LOCK_LAPACK);
}

void bz_end_lapack_turn(void) {
  bz_lock(LOCK_LAPACK);
  callers--;
  has_turn = false;
  bz_wake_all(LOCK_LAPACK);
  bz_unlock(LOCK_LAPACK);
}

/* OpenBLAS unmaps its buffers as the process exits, even under a running call. This destructor runs before that, and
 * after the host's own handlers, and waits for the calls to end. It cannot wait for its own thread, which a signal
 * handler may have interrupted in a call. */
__attribute__((destructor)) static void close_lapack(void) {
  bz_lock(LOCK_LAPACK);
  is_closed = true;
  while (callers > has_turn) bz_wait(LOCK_LAPACK);
  bz_unlock(LOCK_LAPACK);
}
