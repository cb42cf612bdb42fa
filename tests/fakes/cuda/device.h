/* The simulated device's memory and streams, as the driver, the interpreter and the fake cuBLAS share them. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { POISON = 0xff }; /* A NaN in every float type. */

/* CUresult's values. */
typedef enum {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  INVALID_PTX = 218,
  INVALID_HANDLE = 400,
  ILLEGAL_STATE = 401,
  NOT_FOUND = 500,
  ILLEGAL_ADDRESS = 700,
  MISALIGNED_ADDRESS = 716,
  LAUNCH_FAILED = 719,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
} Result;

/* A range of addresses as a kernel sees them, and the bytes behind it. */
typedef struct {
  uint64_t start, size;
  unsigned char *bytes;
} Span;

static inline unsigned char *span_reach(Span span, uint64_t address, uint64_t size) {
  uint64_t offset = address - span.start;
  return offset < span.size && size <= span.size - offset ? span.bytes + offset : NULL;
}

/* These need the driver's lock, which is held while work runs. */
size_t memory_total(void);
size_t memory_used(void);
Result memory_allocate(uint64_t *address, size_t size);
Result memory_allocate_host(void **pointer, size_t size);
Result memory_free(uint64_t address);
Span memory_find(uint64_t address);                       /* The only allocation that could hold the address. */
EXPORT void *fake_reach(uint64_t address, uint64_t size); /* Null unless one allocation holds the whole range. */

/* Queues work with a copy of its data, or adds it to the graph being captured. If the work fails, so do later calls. */
typedef struct Stream Stream;
typedef Result Work(const void *data);
EXPORT Result fake_submit(Stream *stream, Work *work, const void *data, size_t size);
