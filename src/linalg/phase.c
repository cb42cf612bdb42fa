/* The phase of complex eigenvectors and singular vectors, which are columns. Any phase would do, but a derivative has
 * to agree with the phase that the op returns. So each vector's largest entry is made real, as LAPACK does only for
 * eig. */
#include "linalg/parts.h"

/* The entries of `x` that lie where each vector has its largest, as a row. */
static Node *at_largest(Scope *s, Node *x, Node *vectors) {
  return bz_take_along_axis(s, x, bz_arg_reduce(s, COMBINE_MAX, bz_abs(s, vectors), -2, KEEP_DIMS), -2);
}

bool bz_has_phases(Scope *s, Node *a) { return a->dtype == BZ_C64 && bz_dim(s, a, -1) && bz_dim(s, a, -2); }

Node *bz_phase_fix(Scope *s, Node *vectors) { return bz_conjugate(s, bz_sign(s, at_largest(s, vectors, vectors))); }

Node *bz_phase_drift(Scope *s, Node *vectors, Node *change) {
  Node *angle = bz_imag(s, bz_div(s, at_largest(s, change, vectors), at_largest(s, vectors, vectors)));
  return bz_complex(s, bz_scalar(s, BZ_F32, 0), angle);
}
