/* Writes the profiler's trace, a JSON array of Chrome trace events. Each event overwrites the closing bracket and
 * appends a new one, so nothing is buffered, and the file is valid JSON between any two writes. */
#include "base/profile.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/yajl.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Processes that share the file take range locks on these bytes: WRITER_BYTE during a write, and USER_BYTE, shared, for
 * as long as they live. */
enum { WRITER_BYTE, USER_BYTE };
enum { LONGEST_EVENT = 4096 };

static const char ending[] = "\n]\n";
static const off_t ending_size = sizeof ending - 1;

atomic_bool bz_may_profile = true;

/* Guarded by LOCK_PROFILE. */
static struct {
  const char *setting;
  int descriptor;
  struct stat identity;
  pid_t named_process; /* The process whose name has been written. */
} file;

static void give_up(const char *reason) {
  if (atomic_exchange(&bz_may_profile, false))
    fprintf(stderr, "braze: cannot write BRAZE_PROFILE=%s: %s\n", file.setting, reason);
}

/* ---- The file. These functions return null, or the reason for a failure. ---- */

static const char *lock_byte(int command, short type, int byte) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  while (fcntl(file.descriptor, command, &range) != 0)
    if (errno != EINTR) return strerror(errno);
  return NULL;
}

static const char *write_at(off_t offset, const char *text, size_t size) {
  struct rlimit limit; /* Writing past the limit would raise SIGXFSZ. */
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)offset + size > limit.rlim_cur) return strerror(EFBIG);
  ssize_t written = pwrite(file.descriptor, text, size, offset);
  return written == (ssize_t)size ? NULL : strerror(written < 0 ? errno : ENOSPC);
}

/* Closes the array, and only then cuts the file short, so that a failure cannot take the bracket away. */
static const char *end_at(off_t offset) {
  const char *failure = write_at(offset, ending, (size_t)ending_size);
  if (failure) return failure;
  return ftruncate(file.descriptor, offset + ending_size) ? strerror(errno) : NULL;
}

/* Empties the file, unless a living process is tracing to it. A forked child inherits its parent's lock on
 * USER_BYTE. */
static const char *attach(void) {
  bool alone = !lock_byte(F_OFD_SETLK, F_WRLCK, USER_BYTE);
  const char *failure = alone ? write_at(0, "[", 1) : NULL;
  if (alone && !failure) failure = end_at(1);
  return failure ? failure : lock_byte(F_OFD_SETLKW, F_RDLCK, USER_BYTE);
}

static const char *open_file(const char *setting) {
  char path[PATH_MAX];
  const char *mark = strstr(setting, "%p");
  int length = mark ? snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - setting), setting, getpid(), mark + 2)
                    : snprintf(path, sizeof path, "%s", setting);
  if (length >= PATH_MAX) return strerror(ENAMETOOLONG);
  file.descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (file.descriptor < 0) return strerror(errno);
  bool regular = fstat(file.descriptor, &file.identity) == 0 && S_ISREG(file.identity.st_mode);
  const char *failure = regular ? attach() : "Not a regular file";
  if (failure) close(file.descriptor);
  return failure;
}

/* A host that closes every descriptor may have reused the number for a file of its own. */
static bool is_still_open(void) {
  struct stat now;
  return fstat(file.descriptor, &now) == 0 && now.st_dev == file.identity.st_dev && now.st_ino == file.identity.st_ino;
}

/* `text` starts with a comma, which is left out before the first item of the array. */
static const char *write_item(const char *text, size_t size) {
  off_t offset = lseek(file.descriptor, 0, SEEK_END) - ending_size;
  if (offset < 1) return "Something else has emptied the file";
  bool first = offset == 1;
  const char *failure = write_at(offset, text + first, size - first);
  if (failure) end_at(offset);
  return failure;
}

/* An empty item, which is what running out of memory produces, is dropped. */
static void append(Bytes item) {
  char text[LONGEST_EVENT] = ",\n";
  size_t size = item.size;
  if (size == 0 || size > sizeof text - 2 - sizeof ending || !bz_may_profile) return;
  memcpy(text + 2, item.data, size);
  memcpy(text + 2 + size, ending, sizeof ending);
  const char *failure = is_still_open() ? lock_byte(F_SETLKW, F_WRLCK, WRITER_BYTE) : "The program has closed the file";
  if (!failure) {
    failure = write_item(text, 2 + size + (size_t)ending_size);
    lock_byte(F_SETLK, F_UNLCK, WRITER_BYTE);
  }
  if (failure) give_up(failure);
}

static void start(void) {
  file.setting = secure_getenv("BRAZE_PROFILE");
  if (!file.setting || !*file.setting) {
    bz_may_profile = false;
    return;
  }
  const char *failure = open_file(file.setting);
  if (failure) give_up(failure);
}

bool bz_open_profile(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  return bz_may_profile;
}

/* ---- Events ---- */

int64_t bz_profile_clock(void) { return bz_nanoseconds() + 1; }

/* Bytes that are not UTF-8, as a program's name may hold, would spoil the whole trace. */
static void put_text(yajl_gen json, const char *key, const char *text) {
  bz_json_string(json, key);
  yajl_gen_config(json, yajl_gen_validate_utf8, true);
  if (yajl_gen_string(json, (const unsigned char *)text, strlen(text)) != yajl_gen_status_ok) bz_json_string(json, "?");
}

static void put_integer(yajl_gen json, const char *key, int64_t value) {
  bz_json_string(json, key);
  yajl_gen_integer(json, value);
}

/* Formats from integers, since the host's locale may write a double with a comma. */
static void put_thousandths(yajl_gen json, const char *key, int64_t count) {
  char text[32];
  bz_json_string(json, key);
  yajl_gen_number(json, text,
                  (size_t)snprintf(text, sizeof text, "%" PRId64 ".%03d", count / 1000, (int)(count % 1000)));
}

static void put_rate(yajl_gen json, const char *amount_key, const char *rate_key, double amount, int64_t nanoseconds) {
  if (amount <= 0 || amount >= 0x1p63) return;
  put_integer(json, amount_key, (int64_t)amount);
  put_thousandths(json, rate_key, llround(fmin(amount / (double)MAX(nanoseconds, 1) * 1e3, 0x1p62)));
}

static void open_item(yajl_gen json, const char *name, const char *phase) {
  yajl_gen_map_open(json);
  put_text(json, "name", name);
  put_text(json, "ph", phase);
  put_integer(json, "pid", getpid());
}

static void open_arguments(yajl_gen json) {
  bz_json_string(json, "args");
  yajl_gen_map_open(json);
}

static void close_arguments_and_item(yajl_gen json) {
  yajl_gen_map_close(json);
  yajl_gen_map_close(json);
}

static void describe_process(yajl_gen json, const void *unused) {
  open_item(json, "process_name", "M");
  open_arguments(json);
  put_text(json, "name", program_invocation_short_name);
  close_arguments_and_item(json);
}

static void describe_event(yajl_gen json, const void *context) {
  const Event *event = context;
  int64_t duration = event->end - event->start;
  open_item(json, event->name, "X");
  put_integer(json, "tid", syscall(SYS_gettid));
  put_text(json, "cat", event->category);
  put_thousandths(json, "ts", event->start);
  put_thousandths(json, "dur", duration);
  open_arguments(json);
  for (const Note *note = event->notes; note < event->notes + COUNT(event->notes); note++)
    if (note->text && *note->text) put_text(json, note->key, note->text);
  put_rate(json, "bytes", "GB/s", event->bytes, duration);
  put_rate(json, "flops", "GFLOP/s", event->flops, duration);
  close_arguments_and_item(json);
}

void bz_profile(const Event *event) {
  pid_t process = getpid();
  Arena arena = {0};
  Bytes item = bz_generate_json(&arena, describe_event, event);
  bz_lock(LOCK_PROFILE);
  if (file.named_process != process) append(bz_generate_json(&arena, describe_process, NULL));
  file.named_process = process;
  append(item);
  bz_unlock(LOCK_PROFILE);
  bz_arena_free(&arena);
}
