#include "machine.h"

#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "system.h"

enum { COPY_BYTES = 64 << 20, COPIES = 4, READ_BYTES = 1 << 30, STREAMS = 4, TRIES = 8, CHAINS = 12, ROUNDS = 1 << 22 };

/* One thread's part of a measurement. */
typedef struct {
  pthread_t thread;
  char *from, *to;
  size_t bytes;
  float seed, result[16]; /* In memory, so that the compiler can neither predict nor drop the arithmetic. */
} Share;

typedef void *(*Job)(void *share);

static double best_seconds(Job job, Share *shares, int threads) {
  double best = INFINITY;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    double start = now();
    for (int i = 1; i < threads; i++)
      if (pthread_create(&shares[i].thread, NULL, job, &shares[i])) die("cannot start a thread");
    job(&shares[0]);
    for (int i = 1; i < threads; i++) pthread_join(shares[i].thread, NULL);
    best = fmin(best, now() - start);
  }
  return best;
}

static void *copy(void *argument) {
  Share *share = argument;
  for (int i = 0; i < COPIES; i++) {
    memcpy(share->to, share->from, share->bytes);
    __asm__ volatile("" ::: "memory"); /* Or the compiler would make one copy of them all. */
  }
  return NULL;
}

double machine_copy_seconds(int threads) {
  char *memory = memset(resize(NULL, 2, COPY_BYTES), 1, 2 * (size_t)COPY_BYTES);
  Share *shares = resize(NULL, threads, sizeof(Share));
  size_t bytes = COPY_BYTES / threads;
  for (int i = 0; i < threads; i++)
    shares[i] = (Share){.from = memory + i * bytes, .to = memory + COPY_BYTES + i * bytes, .bytes = bytes};
  double seconds = best_seconds(copy, shares, threads) / COPIES;
  free(shares);
  free(memory);
  return seconds;
}

/* Several streams at once keep more cache lines in flight than one does. */
#define READ(share, width)                                                                  \
  typedef uint32_t Vector __attribute__((vector_size(width)));                              \
  const Vector *from = (const Vector *)(share)->from;                                       \
  size_t length = (share)->bytes / sizeof(Vector) / STREAMS;                                \
  Vector sum = {0};                                                                         \
  for (size_t at = 0; at < length; at++) {                                                  \
    _Pragma("GCC unroll 4") for (int i = 0; i < STREAMS; i++) sum ^= from[i * length + at]; \
  }                                                                                         \
  memcpy((share)->result, &sum, sizeof sum);                                                \
  return NULL

static void *read_16(void *share) { READ((Share *)share, 16); }

#ifdef __x86_64__
__attribute__((target("avx2"))) static void *read_32(void *share) { READ((Share *)share, 32); }
__attribute__((target("avx512f"))) static void *read_64(void *share) { READ((Share *)share, 64); }
#endif

static Job widest_read(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return read_64;
  if (__builtin_cpu_supports("avx2")) return read_32;
#endif
  return read_16;
}

static char *map_filled(void) {
  char *memory = mmap(NULL, READ_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("cannot allocate %d bytes", READ_BYTES);
  madvise(memory, READ_BYTES, MADV_HUGEPAGE);
  return memset(memory, 1, READ_BYTES); /* Untouched pages would all be the kernel's one page of zeros. */
}

/* The memory is kept for the next time, since filling it takes far longer than reading it. */
double machine_read_bandwidth(int threads) {
  static char *memory;
  if (!memory) memory = map_filled();
  Share *shares = resize(NULL, threads, sizeof(Share));
  size_t bytes = (size_t)READ_BYTES / threads / 4096 * 4096; /* Whole pages, so that every vector is aligned. */
  for (int i = 0; i < threads; i++) shares[i] = (Share){.from = memory + i * bytes, .bytes = bytes};
  double seconds = best_seconds(widest_read(), shares, threads);
  free(shares);
  return (double)bytes * threads / seconds;
}

/* Enough independent chains to hide the instruction's latency, and few enough to stay in 16 registers. */
#define MULTIPLY_ADD(share, lanes)                                                       \
  typedef float Vector __attribute__((vector_size(sizeof(float) * (lanes))));            \
  Vector seed = (Vector){0} + (share)->seed, sums[CHAINS];                               \
  for (int i = 0; i < CHAINS; i++) sums[i] = seed + (float)i;                            \
  for (int round = 0; round < ROUNDS; round++) {                                         \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] += seed * sums[i]; \
  }                                                                                      \
  for (int i = 0; i < CHAINS; i++) seed += sums[i];                                      \
  memcpy((share)->result, &seed, sizeof seed);                                           \
  return NULL

static void *multiply_add_4(void *share) { MULTIPLY_ADD((Share *)share, 4); }

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void *multiply_add_8(void *share) { MULTIPLY_ADD((Share *)share, 8); }
__attribute__((target("avx512f"))) static void *multiply_add_16(void *share) { MULTIPLY_ADD((Share *)share, 16); }
#endif

static double flops(Job job, int lanes, int threads) {
  Share *shares = resize(NULL, threads, sizeof(Share));
  for (int i = 0; i < threads; i++) shares[i] = (Share){.seed = 1e-9f};
  double seconds = best_seconds(job, shares, threads);
  free(shares);
  return 2.0 * lanes * CHAINS * ROUNDS * threads / seconds;
}

double machine_peak_flops(int threads) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return flops(multiply_add_16, 16, threads);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return flops(multiply_add_8, 8, threads);
#endif
  return flops(multiply_add_4, 4, threads);
}
