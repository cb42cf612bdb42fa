/* The process-wide error handler. */
#include "base/lock.h"
#include "capi/call.h"

/* Holds the handler's data, so that replacing the handler cannot destroy it under a call that is still running. */
typedef struct {
  Object object;
  void *data;
  void (*dtor)(void *);
} Owner;

typedef struct {
  mlx_error_handler_func call; /* Null for the default. */
  void *data;
  Owner *owner; /* Null without a destructor. */
} Handler;

static Handler installed; /* Guarded by LOCK_HOST. */

static void destroy_owner(Object *object) {
  Owner owner = *(Owner *)object;
  free(object);
  owner.dtor(owner.data);
}

static void call_handler(const char *message) {
  bz_lock(LOCK_HOST);
  Handler handler = installed;
  bz_ref(handler.owner);
  bz_unlock(LOCK_HOST);

  if (!handler.call) {
    printf("MLX error: %s\n", message);
    exit(255);
  }
  handler.call(message, handler.data);
  bz_unref(handler.owner);
}

int bz_report(Error *error) {
  char message[sizeof error->text];
  memcpy(message, error->text, sizeof message);
  bz_unref(error);
  call_handler(message);
  return 1;
}

void mlx_set_error_handler(mlx_error_handler_func handler, void *data, void (*dtor)(void *)) {
  Owner *owner = NULL;
  if (dtor) {
    owner = malloc(sizeof *owner);
    if (!owner) {
      bz_report(bz_error(__func__, "out of memory"));
      return;
    }
    *owner = (Owner){.data = data, .dtor = dtor};
    bz_object_init(&owner->object, destroy_owner);
  }
  bz_lock(LOCK_HOST);
  Owner *old = installed.owner;
  installed = (Handler){handler, data, owner};
  bz_unlock(LOCK_HOST);
  bz_unref(old);
}

void _mlx_error(const char *file, const int line, const char *fmt, ...) {
  enum { TEXT_ROOM = 3584, PLACE_ROOM = 512 };
  char message[TEXT_ROOM + PLACE_ROOM] = "";
  va_list arguments;
  va_start(arguments, fmt);
  if (fmt) vsnprintf(message, TEXT_ROOM, fmt, arguments);
  va_end(arguments);
  snprintf(message + strlen(message), PLACE_ROOM, " at %s:%d", file ? file : "?", line);
  call_handler(message);
}
