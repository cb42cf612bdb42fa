/* The CPU back end. */
#pragma once

#include "plan/backend.h"

/* The back end for the instruction set now in force. */
const Backend *bz_cpu_backend(void);
