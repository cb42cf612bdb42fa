#include "cpu/jit/announce.h"

#include "base/lock.h"
#include "base/profile.h"
#include "plan/describe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_bool writes_map;

static void read_setting(void) {
  const char *text = secure_getenv("BRAZE_PERF_MAP");
  if (!text || !*text || strcmp(text, "0") == 0) return;
  writes_map = strcmp(text, "1") == 0;
  if (!writes_map) fprintf(stderr, "braze: ignoring BRAZE_PERF_MAP=%s: expected 0 or 1\n", text);
}

/* perf fixes the path, in /tmp, so anyone may have put a link or a file there. The map is only appended to, since the
 * host may have a JIT compiler of its own that writes to it. Returns null, or the reason for a failure. */
static const char *add_to_map(const char *path, const Code *code, const char *name) {
  int map = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (map < 0) return strerror(errno);
  const char *failure = NULL;
  struct stat status;
  if (fstat(map, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
    failure = "Not a plain file of this user's";
  else if (dprintf(map, "%" PRIxPTR " %zx braze: %s\n", (uintptr_t)code->pages, code->page_bytes, name) < 0)
    failure = strerror(errno);
  close(map);
  return failure;
}

static void name_for_perf(const Code *code, const char *name) {
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  const char *failure = add_to_map(path, code, name);
  if (failure && atomic_exchange(&writes_map, false)) fprintf(stderr, "braze: cannot write %s: %s\n", path, failure);
}

void bz_announce_code(const Code *code, Terms terms, int64_t start) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_setting);
  if (!start && !writes_map) return;
  int64_t end = bz_profile_clock();
  Text ops = {0};
  bz_add_ops(&ops, terms);
  if (start) bz_profile(&(Event){"emit", "emit", start, end, .notes = {{"ops", ops.v}}});
  if (writes_map && code->pages) name_for_perf(code, ops.v);
}
