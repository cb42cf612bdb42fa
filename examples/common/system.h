/* What a small program needs from the system. */
#ifndef EXAMPLES_SYSTEM_H
#define EXAMPLES_SYSTEM_H

#include <stddef.h>

/* Prints the program's name and the message, and exits with status 1. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Like realloc for `count` items, but it dies where that would fail. */
void *resize(void *items, size_t count, size_t item_size);

/* Seconds on a clock that never goes back. */
double now(void);

#endif
