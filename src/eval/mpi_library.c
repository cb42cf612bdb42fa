/* Loading, starting and ending MPI, and making groups. */
#include "eval/mpi_library.h"

#include "base/lock.h"
#include "eval/eval.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREAD_SERIALIZED = 2, LONGEST_MESSAGE = 256 };

Mpi bz_mpi;
static char load_failure[LONGEST_MESSAGE];

/* Not one of base/lock.h: it is held while a peer is awaited, and MPI itself may fork. A child never takes it. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned owner; /* The fork generation that first used MPI. */
static Group world;            /* Its size is 0 until MPI has started. */

/* ---- Loading ---- */

/* The lookup is global because a host that links MPI has its own copies of the predefined objects. */
static void *symbol(const char *name) {
  void *address = dlsym(RTLD_DEFAULT, name);
  if (!address) snprintf(load_failure, sizeof load_failure, "the library lacks %s", name);
  return address;
}

static void load(void) {
  static const char *const type_names[BZ_DTYPE_COUNT] = {
      [BZ_U8] = "ompi_mpi_uint8_t",  [BZ_U32] = "ompi_mpi_uint32_t",       [BZ_U64] = "ompi_mpi_uint64_t",
      [BZ_I32] = "ompi_mpi_int32_t", [BZ_I64] = "ompi_mpi_int64_t",        [BZ_F32] = "ompi_mpi_float",
      [BZ_F64] = "ompi_mpi_double",  [BZ_C64] = "ompi_mpi_c_float_complex"};
  void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL); /* Its plug-ins need its symbols. */
  if (!library || dlsym(library, "PMPI_Init") != dlsym(RTLD_DEFAULT, "PMPI_Init")) {
    snprintf(load_failure, sizeof load_failure, "%s", library ? "this program has another MPI" : dlerror());
    return;
  }
#define LOAD_FUNCTION(Result, name, ...) *(void **)&bz_mpi.name = symbol("MPI_" #name);
#define LOAD_OBJECT(name) bz_mpi.name = symbol("ompi_mpi_" #name);
  BZ_MPI_FUNCTIONS(LOAD_FUNCTION)
  BZ_MPI_OBJECTS(LOAD_OBJECT)
  for (int dtype = 0; dtype < BZ_DTYPE_COUNT; dtype++)
    if (type_names[dtype]) bz_mpi.types[dtype] = symbol(type_names[dtype]);
}

bool bz_mpi_is_installed(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return !load_failure[0];
}

bool bz_mpi_was_launched(void) { return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK"); }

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

/* The world's error handler, which would end the process, is set aside meanwhile. A new communicator inherits the
 * handler of the old, so errors in this one and in all its parts are returned. */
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

/* A host that has started MPI itself also ends it. A private communicator keeps its messages apart from these. */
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
  if (!bz_mpi_is_installed()) return bz_error(op, "cannot load Open MPI (Debian's openmpi-bin): %s", load_failure);
  unsigned first = 0;
  if (!atomic_compare_exchange_strong(&owner, &first, bz_fork_generation()) && first != bz_fork_generation())
    return bz_error(op, "the child of a fork cannot use its parent's MPI");
  pthread_mutex_lock(&turn);
  int ended = 0;
  bz_mpi.Finalized(&ended);
  Error *error = ended ? bz_error(op, "MPI has been finalised") : world.size ? NULL : start(op);
  if (error) bz_mpi_leave();
  return error;
}

void bz_mpi_leave(void) { pthread_mutex_unlock(&turn); }

/* ---- Groups. They last as long as the process, since graphs and compiled functions name them. ---- */

Error *bz_mpi_world(Group *group) {
  Error *error = bz_mpi_enter("distributed");
  if (error) return error;
  *group = world;
  bz_mpi_leave();
  return NULL;
}

Error *bz_mpi_split(Group group, int color, int key, Group *part) {
  Error *error = bz_mpi_enter("split");
  if (error) return error;
  void *communicator;
  int code = bz_mpi.Comm_split(bz_mpi.Comm_f2c(group.handle), color, key, &communicator);
  error = bz_mpi_error("split", code ? code : describe(communicator, part));
  bz_mpi_leave();
  return error;
}
