/* Whole quotients and remainders, exact for every input. Processors have no vector instructions for them. */
#pragma once

#include "kernel/ir.h"

typedef enum { TOWARD_ZERO, DOWNWARD } QuotientRounding;

/* The operands hold values of `dtype`. An integer quotient wraps, and is 0 for a divisor of 0. */
V v_quotient(V a, V b, Dtype dtype, QuotientRounding rounding);
/* Has the sign of a if the quotient is rounded toward zero, and else of b. An integer divisor of 0 leaves 0. */
V v_remainder(V a, V b, Dtype dtype, QuotientRounding rounding);
