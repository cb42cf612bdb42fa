/* The process-wide error handler. */
#include "braze/error.h"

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
static _Thread_local braze_error latest;

_Static_assert((int)ERROR_RUNTIME == BRAZE_ERROR_RUNTIME, "the kinds are numbered alike");

braze_error braze_last_error(void) { return latest; }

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
    if (bz_in_trial()) return;
    printf("MLX error: %s\n", message);
    exit(255);
  }
  handler.call(message, handler.data);
  bz_unref(handler.owner);
}

int bz_report(Error *error) {
  char message[sizeof error->text];
  memcpy(message, error->text, sizeof message);
  braze_span op = {sizeof "[" - 1, error->tag_size};
  latest = (braze_error){(braze_error_kind)error->kind, op, {op.size + (int)sizeof "[] " - 1, error->cause_size}};
  bz_note_in_trial(error);
  bz_unref(error);
  call_handler(message);
  return 1;
}

void mlx_set_error_handler(mlx_error_handler_func handler, void *data, void (*dtor)(void *)) {
  Owner *owner = NULL;
  if (dtor) {
    owner = malloc(sizeof *owner);
    if (!owner) {
      bz_report(bz_no_memory(__func__));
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
  latest = (braze_error){BRAZE_ERROR_RUNTIME, .cause = {0, (int)strlen(message)}};
  if (bz_in_trial()) {
    Error *error = bz_error("host", "%s", message);
    bz_note_in_trial(error);
    bz_unref(error);
  }
  snprintf(message + strlen(message), PLACE_ROOM, " at %s:%d", file ? file : "?", line);
  call_handler(message);
}
