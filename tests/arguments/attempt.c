/* One call: making its arguments, checking the rules that every function obeys, and using its results. */
#include "arguments.h"

#include <sys/time.h>
#include <unistd.h>

enum { LAST_STATUS = 3, CPU_SECONDS_ALLOWED = 5 };

bool tolerates_errors;
static int errors;

static void require(bool holds, const char *complaint) {
  if (holds) return;
  fprintf(stderr, "The function %s.\n", complaint);
  _exit(1);
}

static void note_error(const char *message, void *data) {
  require(strlen(message) > 0, "gave an error without a message");
  errors += !tolerates_errors;
}

/* ---- Parameters. One that points at a handle receives a result, and so does any other pointer without a kind. ---- */

static const Kind *handle_behind(const Parameter *parameter) {
  Sample type;
  const char *rest = parameter->type;
  next_part(&rest, '*', &type);
  const Kind *kind = rest && !*rest && strncmp(type.text, "mlx_", 4) == 0 ? find_kind(type.text, "") : NULL;
  return kind && kind->drop ? kind : NULL;
}

const Kind *kind_of(const Parameter *parameter) {
  const Kind *kind = find_kind(parameter->type, parameter->name);
  if (!kind) kind = handle_behind(parameter);
  if (!kind && strrchr(parameter->type, '\0')[-1] == '*') kind = find_kind("room", "");
  require(kind, "has a parameter of a type that tests/arguments has no samples for");
  return kind;
}

const char *samples_of(const Parameter *parameter, Sample *room) {
  const char *samples = kind_of(parameter)->samples;
  if (!handle_behind(parameter)) return samples;
  snprintf(room->text, sizeof room->text, "empty|%.*s|null", (int)strcspn(samples, "|"), samples);
  return room->text;
}

/* ---- Calling ---- */

typedef struct {
  const Kind *kind;
  Value value;
  bool is_result;
} Argument;

static void check_status(const Entry *entry, int status) {
  if (!is(entry->result, "int") || matches("mlx_@(array_dim|distributed_group_@(rank|size))", entry->name)) return;
  require(status >= 0 && status <= LAST_STATUS, "gave an unknown status");
  require(status != 1 || errors > 0, "failed without calling the error handler");
  require(status == 1 || errors == 0, "called the error handler, and yet succeeded");
}

static void use(const Kind *kind, Value *value) {
  if (kind && kind->use && value->pointer) kind->use(value);
}

static Outcome call_and_use(const Entry *entry, Argument *arguments, Value *passed) {
  Value result = {0};
  void *before[MAX_PARAMETERS];
  for (int i = 0; i < entry->count; i++) before[i] = arguments[i].value.pointer;
  errors = 0;
  entry->call(passed, &result);
  mlx_set_error_handler(note_error, NULL, NULL);
  check_status(entry, AS(int, result));
  bool was_refused = errors > 0;

  for (int i = 0; i < entry->count; i++) {
    if (!arguments[i].is_result) continue;
    require(!was_refused || arguments[i].value.pointer == before[i], "failed, and yet changed a result");
    if (!was_refused) use(arguments[i].kind, &arguments[i].value);
  }
  const Kind *handle = strncmp(entry->result, "mlx_", 4) == 0 ? find_kind(entry->result, "") : NULL;
  if (handle && handle->drop) {
    require(!was_refused || !result.pointer, "failed, and yet gave a handle");
    use(handle, &result);
    handle->drop(&result);
  }
  return was_refused ? REFUSED : errors > 0 ? FAILED_LATER : ACCEPTED;
}

Outcome attempt(const Entry *entry, const Call *call, Progress *progress) {
  memcpy(&progress->last, call, entry->count * sizeof(Sample));
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS_ALLOWED}, NULL);
  mlx_set_error_handler(note_error, NULL, NULL);
  has_vast_input = false;

  Argument arguments[MAX_PARAMETERS];
  int count = entry->count;
  Value passed[MAX_PARAMETERS];
  for (int i = 0; i < count; i++) {
    Argument *a = &arguments[i];
    const char *sample = call->arguments[i].text;
    a->kind = kind_of(&entry->parameters[i]);
    a->is_result = handle_behind(&entry->parameters[i]) && !is(sample, "null");
    make_value(a->kind, &a->value, sample);
    passed[i] = a->is_result ? (Value){.pointer = &a->value} : a->value;
  }
  Outcome outcome = call_and_use(entry, arguments, passed);
  require(outcome == REFUSED || !is_never_valid(entry, call), "accepted an argument that is never valid");
  if (outcome == ACCEPTED) transform_call(entry, passed, &progress->seed);
  if (count > 0 && matches("*_free", entry->name)) memset(&arguments[0].value.largest, 0, sizeof(mlx_io_vtable));
  for (int i = 0; i < count; i++) drop_value(arguments[i].kind, &arguments[i].value);
  progress->outcomes[outcome]++;
  return outcome;
}
