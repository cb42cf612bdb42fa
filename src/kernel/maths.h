/* The hot functions. On float32 they expand into micro-ops; on float64 they call the library. */
#pragma once

#include "kernel/ir.h"

V v_exp(V x);
V v_log(V x);
V v_tanh(V x);
V v_erf(V x);
V v_erfinv(V x);

/* e^r on |r| <= ln 2 / 2, lowest power first, fitted for relative error. Attention's kernels use it too. */
static const float bz_exp_series[] = {1, 1, 0.49999994f, 0.166665211f, 0.0416682586f, 0.00836866628f, 0.00138211728f};
