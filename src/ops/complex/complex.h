/* Element ops on complex64, written with real ones. They fuse, and take their derivatives from their parts.
 * Each receives operands that are all complex64 already. An op that is not listed rejects complex64. */
#pragma once

#include "graph/scope.h"

/* clang-format off */
#define BZ_COMPLEX_ELEMENTS(X) \
  X(abs) X(neg) X(sign) X(square) X(rint) X(sqrt) X(rsqrt) \
  X(exp) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sigmoid) \
  X(sin) X(cos) X(tan) X(arcsin) X(arccos) X(arctan) X(sinh) X(cosh) X(tanh) X(arcsinh) X(arccosh) X(arctanh) \
  X(add) X(sub) X(mul) X(div) X(power) X(maximum) X(minimum) X(logaddexp) \
  X(equal) X(not_equal) X(less) X(less_equal)
/* clang-format on */

#define DECLARE_COMPLEX(name) Node *bz_complex_##name(Scope *s, Node *const *z);
BZ_COMPLEX_ELEMENTS(DECLARE_COMPLEX)
#undef DECLARE_COMPLEX
