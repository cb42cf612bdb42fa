/* The 16-bit floating-point types. */
#ifndef MLX_HALF_H
#define MLX_HALF_H

#include <stdint.h>

/* HAS_FLOAT16 and HAS_BFLOAT16 say that the type is the compiler's own. Elsewhere it holds the number's bits.
 * Unlike MLX, braze has the types and their accessors in array.h on every processor. */

#if defined(__aarch64__) || defined(__ARM_FEATURE_FP16_SCALAR_ARITHMETIC)
#define HAS_FLOAT16
#include <arm_fp16.h>
typedef __fp16 float16_t;
#else
typedef uint16_t float16_t;
#endif

/* Older versions of clang have __bf16 only when they target a processor that computes with it. */
#if (defined(__aarch64__) && !(defined(__clang__) && __clang_major__ < 17)) || defined(__ARM_FEATURE_BF16)
#define HAS_BFLOAT16
#include <arm_bf16.h>
typedef __bf16 bfloat16_t;
#else
typedef uint16_t bfloat16_t;
#endif

#endif
