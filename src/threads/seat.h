/* A host that evaluates asynchronously is one thread more than there are cores. If it slept whenever it waited, each
 * waking could land it on a busy core and leave another idle for milliseconds. So it borrows the seat of one of the
 * pool's workers, who rests meanwhile. The seat is kept while the guest goes to build its next graph, on that core. */
#pragma once

#include <stdbool.h>

/* For a guest. False if there is one already. Otherwise the seat is lent at once, or when the worker next looks. */
bool bz_ask_for_seat(void);
bool bz_seat_is_lent(void);
void bz_leave_seat(bool may_return);

/* For the worker, between jobs. Returns when the seat is its own. */
void bz_rest_while_seat_is_needed(void);

/* Gives a kept seat back to the worker, unless the guest may yet come and help with the job in hand. */
void bz_fill_seat(bool guest_could_help);
