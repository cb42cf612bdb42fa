#include "threads/seat.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/fork.h"
#include "base/lock.h"

enum {
  KEPT_NANOSECONDS = 3000000, /* Longer than a host takes to build a model's graph. */
  /* In a long job nobody recalls the worker, so it also looks for itself. Each look interrupts another thread, so its
   * naps grow while the guest keeps coming back. */
  LONGEST_NAP_NANOSECONDS = 20000000,
};

typedef enum { WORKERS_OWN, WANTED, LENT, KEPT } State;

/* Written under LOCK_SEAT. */
static struct {
  _Alignas(CACHE_LINE) _Atomic State state;
  _Atomic int64_t kept_until;
  unsigned generation;
} seat;

/* The child of a fork has neither the guest nor the resting worker. */
static void lock_seat(void) {
  bz_lock(LOCK_SEAT);
  if (seat.generation != bz_fork_generation()) seat.state = WORKERS_OWN;
  seat.generation = bz_fork_generation();
}

static bool is_abandoned(void) { return seat.state == KEPT && bz_nanoseconds() >= seat.kept_until; }

static void recall_worker(void) {
  seat.state = WORKERS_OWN;
  bz_wake_all(LOCK_SEAT);
}

bool bz_ask_for_seat(void) {
  lock_seat();
  bool is_free = seat.state == WORKERS_OWN || seat.state == KEPT;
  if (is_free) seat.state = seat.state == KEPT ? LENT : WANTED;
  bz_unlock(LOCK_SEAT);
  return is_free;
}

bool bz_seat_is_lent(void) { return seat.state == LENT; }

void bz_leave_seat(bool may_return) {
  lock_seat();
  seat.kept_until = bz_nanoseconds() + KEPT_NANOSECONDS;
  if (may_return && seat.state == LENT)
    seat.state = KEPT;
  else
    recall_worker();
  bz_unlock(LOCK_SEAT);
}

/* A guest may ask again before a worker that was recalled has woken. */
void bz_rest_while_seat_is_needed(void) {
  if (seat.state != WANTED) return;
  lock_seat();
  for (int nap = KEPT_NANOSECONDS; seat.state != WORKERS_OWN; nap = MIN(nap + nap / 4, LONGEST_NAP_NANOSECONDS)) {
    if (seat.state == WANTED) seat.state = LENT;
    bz_wait_at_most(LOCK_SEAT, nap);
    if (is_abandoned()) seat.state = WORKERS_OWN;
  }
  bz_unlock(LOCK_SEAT);
}

void bz_fill_seat(bool guest_could_help) {
  if (seat.state != KEPT || (guest_could_help && !is_abandoned())) return;
  lock_seat();
  if (seat.state == KEPT) recall_worker();
  bz_unlock(LOCK_SEAT);
}
