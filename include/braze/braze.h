/* What braze adds to MLX's C API. Functions that return int give 0 on success, and 1 after the error handler ran. */
#ifndef BRAZE_H
#define BRAZE_H

#include <stdint.h>

#include "braze/control.h"
#include "braze/error.h"
#include "braze/export.h"
#include "braze/host.h"
#include "braze/io.h"
#include "braze/layers.h"
#include "braze/ops.h"
#include "braze/symbolic.h"
#include "braze/system.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Process-wide totals since the library was loaded. Subtract two readings to measure a piece of work. */
typedef struct braze_counters {
  uint64_t traces;          /* Calls of a compiled function that ran its callback on placeholders. */
  uint64_t cache_hits;      /* Calls of a compiled function that reused a trace. */
  uint64_t plans;           /* Evaluations that had to plan their graph. */
  uint64_t plan_hits;       /* Evaluations that reused a plan. */
  uint64_t kernels_emitted; /* Loops turned into machine code, or prepared for the interpreter. */
  uint64_t launches; /* Steps run: a fused kernel, a routine such as a matmul, or a few products of one vector. */
  uint64_t bytes_allocated; /* Bytes of arrays and temporaries handed out, fresh or from the pool. */
  uint64_t gpu_steps;       /* The steps that ran on a GPU. */
  uint64_t gpu_replays;     /* Launches of a CUDA graph, each of which runs many of those. */
  uint64_t reserved[7];     /* Zero. New counters take their place, so the size never changes. */
} braze_counters;

int braze_stats(braze_counters *res);

/* How many threads a computation may use, the caller included: 1 to 256. BRAZE_THREADS sets the first value. */
int braze_get_threads(int *res);
int braze_set_threads(int count);

/* The instruction set of later evaluations: "portable", "avx2", "avx512" or "neon". BRAZE_ISA sets the first
 * value. Naming one that this processor lacks is an error. The string that `res` receives is never freed. */
int braze_get_isa(const char **res);
int braze_set_isa(const char *name);

/* "exact", or "int8", which lets later quantized products round their activations to 8 bits where that is faster. It
 * changes results: see docs/quantization.md. BRAZE_ACTIVATIONS sets the first value. */
int braze_get_activations(const char **res);
int braze_set_activations(const char *name);

#ifdef __cplusplus
}
#endif

#endif
