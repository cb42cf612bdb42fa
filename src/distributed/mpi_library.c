/* Loading, starting and ending MPI, and making groups. */
#include "distributed/mpi_library.h"

#include "base/fork.h"
#include "eval/eval.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREAD_SERIALIZED = 2, CONGRUENT = 1, TAG_COUNT = 1 << 15, LONGEST_MESSAGE = 256 };

Mpi bz_mpi;
static const char soname[] = "libmpi.so.40";
static void *library;
static char load_failure[LONGEST_MESSAGE];

/* Not one of the locks in base/lock.h, which a fork takes: this one is held while waiting for a peer, and MPI itself
 * may fork. The child of a fork never takes it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned owner; /* The fork generation that first used MPI. */
static Group world;            /* Its size is 0 until MPI has started. */

/* ---- Loading ---- */

/* The lookup is global because a host that links MPI has its own copies of the predefined objects. */
static void *symbol(const char *name) {
  void *address = dlsym(RTLD_DEFAULT, name);
  if (!address) snprintf(load_failure, sizeof load_failure, "the library lacks %s", name);
  return address;
}

/* The library's symbols stay local until MPI is used, since they would displace those of another MPI that the host
 * loads later. */
static void open_library(void) {
  if (!(library = dlopen(soname, RTLD_NOW | RTLD_LOCAL))) snprintf(load_failure, sizeof load_failure, "%s", dlerror());
}

static bool host_has_another(void) {
  void *hosts = dlsym(RTLD_DEFAULT, "PMPI_Init");
  return hosts && hosts != dlsym(library, "PMPI_Init");
}

bool bz_mpi_is_installed(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_library);
  return library && !host_has_another();
}

static void load(void) {
  static const char *const type_names[BZ_DTYPE_COUNT] = {
      [BZ_U8] = "ompi_mpi_uint8_t",  [BZ_U32] = "ompi_mpi_uint32_t",       [BZ_U64] = "ompi_mpi_uint64_t",
      [BZ_I32] = "ompi_mpi_int32_t", [BZ_I64] = "ompi_mpi_int64_t",        [BZ_F32] = "ompi_mpi_float",
      [BZ_F64] = "ompi_mpi_double",  [BZ_C64] = "ompi_mpi_c_float_complex"};
  if (!bz_mpi_is_installed()) {
    if (library) snprintf(load_failure, sizeof load_failure, "this program has another MPI");
    return;
  }
  dlopen(soname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL); /* Open MPI's plug-ins need its symbols. */
#define LOAD_FUNCTION(Result, name, ...) *(void **)&bz_mpi.name = symbol("MPI_" #name);
#define LOAD_OBJECT(name) bz_mpi.name = symbol("ompi_mpi_" #name);
  BZ_MPI_FUNCTIONS(LOAD_FUNCTION)
  BZ_MPI_OBJECTS(LOAD_OBJECT)
  for (int dtype = 0; dtype < BZ_DTYPE_COUNT; dtype++)
    if (type_names[dtype]) bz_mpi.types[dtype] = symbol(type_names[dtype]);
}

Error *bz_mpi_error(const char *op, int code) {
  if (code == 0) return NULL;
  char text[LONGEST_MESSAGE + 1] = "";
  int length;
  bz_mpi.Error_string(code, text, &length);
  return bz_error(op, "MPI failed with code %d: %s", code, text);
}

/* ---- The session ---- */

/* Finalising waits for every peer. A process that fails skips it, so that the launcher stops the others. */
static void finalize(int status, void *unused) {
  if (status != 0 || owner != bz_fork_generation()) return;
  bz_synchronize();
  Error *error = bz_mpi_enter("exit");
  if (!error) {
    bz_mpi.Finalize();
    bz_mpi_leave();
  }
  bz_unref(error);
}

static int describe(void *communicator, Group *group) {
  int code = bz_mpi.Comm_rank(communicator, &group->rank);
  if (!code) code = bz_mpi.Comm_size(communicator, &group->size);
  group->handle = bz_mpi.Comm_c2f(communicator);
  return code;
}

/* The world's error handler, which would end the process, is replaced during the duplication. A new communicator
 * inherits its parent's handler, so errors in the duplicate, and in all that are split from it, are returned. */
static int duplicate_world(void **communicator) {
  void *usual;
  int code = bz_mpi.Comm_get_errhandler(bz_mpi.comm_world, &usual);
  if (code) return code;
  code = bz_mpi.Comm_set_errhandler(bz_mpi.comm_world, bz_mpi.errors_return);
  if (!code) code = bz_mpi.Comm_dup(bz_mpi.comm_world, communicator);
  bz_mpi.Comm_set_errhandler(bz_mpi.comm_world, usual);
  bz_mpi.Errhandler_free(&usual);
  return code;
}

/* A host that has started MPI itself also finalises it. A private communicator keeps braze's messages apart from the
 * host's. */
static Error *start(const char *op) {
  int by_host = 0, level = 0;
  bz_mpi.Initialized(&by_host);
  int code = by_host ? bz_mpi.Query_thread(&level) : bz_mpi.Init_thread(NULL, NULL, THREAD_SERIALIZED, &level);
  if (code) return bz_error(op, "MPI failed to start, with code %d", code);
  if (!by_host) on_exit(finalize, NULL);
  if (level < THREAD_SERIALIZED)
    return bz_error(op, "evals run on any thread, so MPI needs MPI_THREAD_SERIALIZED, but its level is %d", level);
  void *communicator;
  code = duplicate_world(&communicator);
  return bz_mpi_error(op, code ? code : describe(communicator, &world));
}

Error *bz_mpi_enter(const char *op) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (load_failure[0]) return bz_error(op, "cannot load Open MPI (Debian's openmpi-bin): %s", load_failure);
  unsigned first = 0;
  if (!atomic_compare_exchange_strong(&owner, &first, bz_fork_generation()) && first != bz_fork_generation())
    return bz_error(op, "the child of a fork cannot use its parent's MPI");
  pthread_mutex_lock(&mutex);
  int ended = 0;
  bz_mpi.Finalized(&ended);
  Error *error = ended ? bz_error(op, "MPI has been finalised") : world.size ? NULL : start(op);
  if (error) bz_mpi_leave();
  return error;
}

void bz_mpi_leave(void) { pthread_mutex_unlock(&mutex); }

/* ---- Groups ---- */

/* Graphs and compiled functions refer to communicators, so one that a group has used is never freed. To bound their
 * number, groups with the same members in the same order share a communicator, with different tags. Every member has
 * made all such groups, so the members agree on the tags. */
typedef struct Communicator {
  void *communicator;
  int tag; /* Of the latest group. */
  struct Communicator *next;
} Communicator;

static Communicator *communicators; /* Guarded by `mutex`. */

/* Takes ownership of `fresh` and its communicator, and returns either it or an equivalent older one. */
static const Communicator *intern_communicator(Communicator *fresh) {
  for (Communicator *old = communicators; old; old = old->next) {
    int likeness;
    if (bz_mpi.Comm_compare(old->communicator, fresh->communicator, &likeness) || likeness != CONGRUENT) continue;
    bz_mpi.Comm_free(&fresh->communicator);
    free(fresh);
    old->tag = (old->tag + 1) % TAG_COUNT;
    return old;
  }
  fresh->next = communicators;
  return communicators = fresh;
}

Error *bz_mpi_world(Group *group) {
  Error *error = bz_mpi_enter("distributed");
  if (error) return error;
  *group = world;
  bz_mpi_leave();
  return NULL;
}

static Error *split(Group group, int color, int key, Group *part) {
  Communicator *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return bz_no_memory("split");
  int code = bz_mpi.Comm_split(bz_mpi.Comm_f2c(group.handle), color, key, &fresh->communicator);
  if (code) {
    free(fresh);
    return bz_mpi_error("split", code);
  }
  const Communicator *shared = intern_communicator(fresh);
  part->tag = shared->tag;
  return bz_mpi_error("split", describe(shared->communicator, part));
}

Error *bz_mpi_split(Group group, int color, int key, Group *part) {
  Error *error = bz_mpi_enter("split");
  if (error) return error;
  error = split(group, color, key, part);
  bz_mpi_leave();
  return error;
}
