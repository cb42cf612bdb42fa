/* Definitions that every layer uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Small enough that a set of axes is a bit mask in a uint32_t. */
enum { BZ_MAX_RANK = 32 };
enum { CACHE_LINE = 64 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define BZ_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* A borrowed list of integers. */
typedef struct {
  const int *v;
  int n;
} Ints;

#define INTS(...) ((Ints){(const int[]){__VA_ARGS__}, (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int))})
#define NO_INTS ((Ints){NULL, 0})

/* Borrowed bytes. */
typedef struct {
  const void *data;
  size_t size;
} Bytes;

#define BYTES_OF(value) ((Bytes){&(value), sizeof(value)})
#define NO_BYTES ((Bytes){NULL, 0})

static inline int64_t bz_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t bz_round_up(int64_t a, int64_t b) { return bz_ceil_div(a, b) * b; }
static inline bool bz_has_axis(uint32_t axes, int axis) { return axes >> axis & 1; }

/* The first member of anything with shared ownership. Any thread may drop the last reference. */
typedef struct Object {
  atomic_int refs;
  void (*destroy)(struct Object *);
} Object;

static inline void bz_object_init(Object *object, void (*destroy)(Object *)) {
  atomic_init(&object->refs, 1);
  object->destroy = destroy;
}

/* Both take a pointer to any struct that starts with an Object, or null. */
static inline void *bz_ref(void *object) {
  if (object) atomic_fetch_add_explicit(&((Object *)object)->refs, 1, memory_order_relaxed);
  return object;
}

static inline void bz_unref(void *object) {
  Object *o = object;
  if (o && atomic_fetch_sub_explicit(&o->refs, 1, memory_order_acq_rel) == 1) o->destroy(o);
}
