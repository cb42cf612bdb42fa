#include "cuda/driver/exit_guard.h"

#include "base/clock.h"
#include "cuda/driver/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* How long the guard stays closed. The process has nearly always ended by then; if not, one of the host's exit handlers
 * may be waiting for a thread that the guard is keeping out. */
enum { CLOSED_NANOSECONDS = 1000000000 };

static atomic_int threads_inside;
static atomic_bool is_in_use;
static _Atomic int64_t closed_until; /* 0 before exit. */
static _Thread_local bool is_inside, is_exiting;

bool bz_enter_exit_guard(void) {
  threads_inside++;
  is_inside = !closed_until || is_exiting || bz_nanoseconds() >= closed_until;
  if (!is_inside) threads_inside--;
  return is_inside;
}

void bz_leave_exit_guard(void) {
  is_inside = false;
  threads_inside--;
}

bool bz_exit_has_begun(void) { return closed_until; }

/* A signal handler may call exit while its own thread is inside the guard, so that thread is not waited for. */
static void close_guard(void) {
  if (bz_driver_is_inherited()) return;
  is_exiting = true;
  closed_until = INT64_MAX;
  while (threads_inside > is_inside) usleep(1000);
  closed_until = bz_nanoseconds() + CLOSED_NANOSECONDS;
}

void bz_install_exit_guard(void) {
  is_in_use = true;
  atexit(close_guard);
}

static void close_guard_first(void *unused) {
  if (is_in_use) atexit(close_guard);
}

/* The driver's compiler registers exit handlers as it goes, perhaps during the very compilation that exit interrupts.
 * Only the thread-local destructors of the exiting thread run before all of those, so one is registered on the thread
 * that loads braze, which is nearly always the thread that exits. */
__attribute__((constructor)) static void watch_for_exit(void) {
  int (*at_thread_exit)(void (*)(void *), void *argument, void *within_library);
  if (!bz_find_functions(RTLD_DEFAULT, (const char *[]){"__cxa_thread_atexit_impl"}, 1, &at_thread_exit))
    at_thread_exit(close_guard_first, NULL, &is_in_use);
}
