#include "cpu/lapack/small.h"

#include <math.h>

#define Real float
#define NAME(name) name##_float
#include "cpu/lapack/small_kernels.h"

#define Real double
#define NAME(name) name##_double
#include "cpu/lapack/small_kernels.h"

const SmallRoutines *bz_small_routines(Dtype dtype, int rows, int columns) {
  if (dtype == BZ_C64 || rows > SMALL_EXTENT || columns > SMALL_EXTENT) return NULL;
  return dtype == BZ_F32 ? &routines_float : &routines_double;
}
