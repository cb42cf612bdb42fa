#include "graph/registry.h"

#include <limits.h>

/* The linker gives these names to the ends of the section. */
extern const Registered *const first_link[] __asm__("__start_bz_registry") __attribute__((visibility("hidden")));
extern const Registered *const end_of_links[] __asm__("__stop_bz_registry") __attribute__((visibility("hidden")));

Registry bz_registry(void) {
  return (Registry){first_link, (int)(((uintptr_t)end_of_links - (uintptr_t)first_link) / sizeof(void *))};
}

void *bz_form_attr(const Form *f, void *to, size_t size) {
  return f->attr.size ? memcpy(to, f->attr.data, MIN(size, f->attr.size)) : to;
}

double bz_form_real(Scope *s, Form *f, double value) {
  if (f->exports && f->count < MOST_NUMBERS) f->numbers[f->count++] = value;
  if (f->used < f->count) return f->numbers[f->used++];
  bz_fail(s, "needs more than %d numbers", f->count);
  return 0;
}

static int int_within(Scope *s, Form *f, int value, int low, int high) {
  double number = bz_form_real(s, f, value);
  if (number >= low && number <= high && number == (int)number) return (int)number;
  bz_fail(s, "number %d must be an integer from %d to %d, got %.17g", f->used - 1, low, high, number);
  return 0;
}

int bz_form_int(Scope *s, Form *f, int value) { return int_within(s, f, value, INT_MIN, INT_MAX); }

void bz_form_ints(Scope *s, Form *f, int *const *places) {
  for (; *places; places++) **places = bz_form_int(s, f, **places);
}

int bz_form_choice(Scope *s, Form *f, int value, Ints choices) {
  int place = 0;
  while (place < choices.n && choices.v[place] != value) place++;
  return choices.v[int_within(s, f, place, 0, choices.n - 1)];
}

Shape bz_form_list(Scope *s, Form *f, Shape list) {
  list.rank = int_within(s, f, list.rank, 0, BZ_MAX_RANK);
  for (int i = 0; i < list.rank; i++) list.dim[i] = bz_form_int(s, f, list.dim[i]);
  return list;
}

bool bz_form_needs(Scope *s, bool holds, const char *what) {
  if (!holds) bz_fail(s, "needs %s", what);
  return !bz_failed(s);
}
