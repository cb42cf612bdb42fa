#include "cuda/driver/gate.h"

#include "base/clock.h"
#include "cuda/driver/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* The process has nearly always ended by then. If not, one of the host's handlers may be waiting for the thread. */
enum { HOLD_NANOSECONDS = 1000000000 };

static atomic_int threads_inside;
static atomic_bool is_in_use;
static _Atomic int64_t shut_until; /* 0 before exit. */
static _Thread_local bool is_inside, is_exiting;

bool bz_pass_gate(void) {
  threads_inside++;
  is_inside = !shut_until || is_exiting || bz_nanoseconds() >= shut_until;
  if (!is_inside) threads_inside--;
  return is_inside;
}

void bz_leave_gate(void) {
  is_inside = false;
  threads_inside--;
}

bool bz_exit_has_begun(void) { return shut_until; }

/* A signal handler may exit while its own thread is inside. */
static void shut(void) {
  if (bz_driver_is_inherited()) return;
  is_exiting = true;
  shut_until = INT64_MAX;
  while (threads_inside > is_inside) usleep(1000);
  shut_until = bz_nanoseconds() + HOLD_NANOSECONDS;
}

void bz_shut_gate_at_exit(void) {
  is_in_use = true;
  atexit(shut);
}

static void shut_first(void *unused) {
  if (is_in_use) atexit(shut);
}

/* The driver's compiler adds exit handlers as it goes, perhaps during the very compilation that exit interrupts. Only
 * the destructors of the exiting thread run before them all, and that is nearly always the thread that loaded us. */
__attribute__((constructor)) static void watch_for_exit(void) {
  int (*at_thread_exit)(void (*)(void *), void *argument, void *within_library);
  if (!bz_find_functions(RTLD_DEFAULT, (const char *[]){"__cxa_thread_atexit_impl"}, 1, &at_thread_exit))
    at_thread_exit(shut_first, NULL, &is_in_use);
}
