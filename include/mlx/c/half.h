#ifndef MLX_HALF_H
#define MLX_HALF_H

#ifdef __cplusplus
extern "C" {
#endif

#include <stdint.h>
typedef uint16_t float16_t;
typedef uint16_t bfloat16_t;

#ifdef __cplusplus
}
#endif

#endif
