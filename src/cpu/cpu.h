/* The CPU, as the layers above see it. */
#pragma once

#include "plan/device.h"

/* For the instruction set in use. */
const Device *bz_cpu(void);
