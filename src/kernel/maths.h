/* The hot functions. On float32 they expand into micro-ops; on float64 they call the library. */
#pragma once

#include "kernel/ir.h"

V v_exp(V x);
V v_log(V x);
V v_tanh(V x);
V v_erf(V x);
V v_erfinv(V x);
