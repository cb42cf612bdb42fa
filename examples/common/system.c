#include "system.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

void die(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vwarnx(format, arguments);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

void *resize(void *items, size_t count, size_t item_size) {
  void *resized = reallocarray(items, count, item_size);
  if (!resized) die("out of memory");
  return resized;
}

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
