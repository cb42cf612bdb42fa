/* Destructors run on normal schedulers, and one handle may be all that holds a million nodes or gigabytes of pages.
 * So they only queue the handle, and another thread frees it. */
#include "handle.h"

#include <pthread.h>
#include <time.h>

typedef struct Garbage {
  Handle handle;
  struct Garbage *next;
} Garbage;

static ErlNifResourceType *handle_type;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER;
static Garbage *queue;

void handle_free(Handle handle) {
  if (handle.kind == HANDLE_ARRAY)
    mlx_array_free(handle.array);
  else
    mlx_closure_free(handle.closure);
}

void handles_reap(void) {
  pthread_mutex_lock(&lock);
  Garbage *garbage = queue;
  queue = NULL;
  pthread_mutex_unlock(&lock);
  for (Garbage *next; garbage; garbage = next) {
    next = garbage->next;
    handle_free(garbage->handle);
    free(garbage);
  }
}

static void *reap_forever(void *unused) {
  for (;;) {
    pthread_mutex_lock(&lock);
    while (!queue) pthread_cond_wait(&queued, &lock);
    pthread_mutex_unlock(&lock);
    /* Lets a batch gather, so that few destructors pay for waking this thread. */
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    handles_reap();
  }
  return unused;
}

static void destroy(ErlNifEnv *env, void *resource) {
  const Handle *handle = resource;
  Garbage *garbage = malloc(sizeof *garbage);
  if (!garbage) {
    handle_free(*handle);
    return;
  }
  pthread_mutex_lock(&lock);
  *garbage = (Garbage){*handle, queue};
  queue = garbage;
  pthread_cond_signal(&queued);
  pthread_mutex_unlock(&lock);
}

bool handles_open(ErlNifEnv *env) {
  static bool reaping; /* The library is never unloaded, so one thread serves every version of the module. */
  pthread_t thread;
  reaping = reaping || pthread_create(&thread, NULL, reap_forever, NULL) == 0;
  handle_type = enif_open_resource_type(env, NULL, "handle", destroy, ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER, NULL);
  return reaping && handle_type;
}

ERL_NIF_TERM handle_term(ErlNifEnv *env, Handle handle) {
  Handle *resource = enif_alloc_resource(handle_type, sizeof *resource);
  *resource = handle;
  ERL_NIF_TERM term = enif_make_resource(env, resource);
  enif_release_resource(resource);
  return term;
}

Handle *handle_of(ErlNifEnv *env, ERL_NIF_TERM term, HandleKind kind) {
  void *resource;
  if (!enif_get_resource(env, term, handle_type, &resource)) return NULL;
  Handle *handle = resource;
  return handle->kind == kind ? handle : NULL;
}
