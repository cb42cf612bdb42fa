#include "lapack/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* OpenBLAS has a table of at least 50 buffers, one for each call in progress, and some versions exit if it fills. */
enum { MAX_CALLERS = 32 };
/* What openblas_get_parallel gives. */
enum { BUILT_SERIAL, BUILT_FOR_PTHREADS, BUILT_FOR_OPENMP };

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

static bool has_wide_integers(void *handle) {
  const char *(*configuration)(void);
  return find(handle, "openblas_get_config", &configuration) && strstr(configuration(), "USE64BITINT");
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

/* OpenBLAS starts its threads as it loads. They inherit a mask that keeps the host's signals from them. */
static void load(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const char *chosen = secure_getenv("BRAZE_LAPACK");
  library.loaded = (chosen && *chosen && load_from(chosen)) || load_bundled() || load_from("libopenblas.so.0") ||
                   load_from("liblapack.so.3");
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

Error *bz_load_lapack(const char *op) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (library.loaded) return NULL;
  return bz_error(op, "needs LAPACK: install OpenBLAS, or set BRAZE_LAPACK to a library's path%s", library.reasons);
}

const Lapack *bz_lapack(Dtype dtype) { return &library.by_dtype[dtype]; }

/* ---- Threads ---- */

/* OpenBLAS's thread count belongs to the whole process, so the host gets its own back when the last user leaves.
 * The mutex is held only within an eval, which a fork waits for. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int users, host_threads;

/* Only a build for pthreads can be shared out. Under OpenMP the count is each thread's own, and a serial build may have
 * no locks, so with those one caller at a time keeps the mutex. */
static bool is_shared(void) { return library.get_parallel() == BUILT_FOR_PTHREADS; }

int bz_enter_lapack(void) {
  if (!library.set_threads) return MAX_CALLERS;
  pthread_mutex_lock(&mutex);
  if (users++ == 0 && (host_threads = library.get_threads()) != 1) library.set_threads(1);
  if (!is_shared()) return 1;
  pthread_mutex_unlock(&mutex);
  return MAX_CALLERS;
}

void bz_leave_lapack(void) {
  if (!library.set_threads) return;
  if (is_shared()) pthread_mutex_lock(&mutex);
  if (--users == 0 && host_threads != 1) library.set_threads(host_threads);
  pthread_mutex_unlock(&mutex);
}
