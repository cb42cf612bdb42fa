/* The fast Walsh-Hadamard transform of each line along the last axis, whose length is a power of two. */
#include "cpu/lines.h"

#define Real float
#define NAMED(name) name##_floats
#include "cpu/fft/hadamard_line.h"

#define Real double
#define NAMED(name) name##_doubles
#include "cpu/fft/hadamard_line.h"

Error *bz_run_hadamard(const Invocation *run) {
  bool wide = bz_output(run).dtype == BZ_F64;
  return bz_for_each_line(run, (LineVisitor){wide ? transform_doubles : transform_floats, .cost = 8, .widest = 1});
}
