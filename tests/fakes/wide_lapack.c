/* Looks like a LAPACK with 64-bit integers under the usual names, as MKL's ILP64 layer is. Nothing may call it. */
#include <stdint.h>
#include <stdlib.h>

void ilaver_(int64_t *major, int64_t *minor, int64_t *patch) { *major = 3, *minor = 11, *patch = 0; }

#define ROUTINE(name) \
  void name##_(void) { abort(); }
#define ROUTINES(real, complex) ROUTINE(s##real) ROUTINE(d##real) ROUTINE(c##complex)

ROUTINES(getrf, getrf)
ROUTINES(potrf, potrf)
ROUTINES(trtri, trtri)
ROUTINES(trsm, trsm)
ROUTINES(geqrf, geqrf)
ROUTINES(orgqr, ungqr)
ROUTINES(syevd, heevd)
ROUTINES(geev, geev)
ROUTINES(gesdd, gesdd)
