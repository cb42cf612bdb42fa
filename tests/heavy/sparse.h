/* Huge arrays of zeros, which take memory only where a test writes to them. */
#pragma once

#include "support/arrays.h"

/* `data` receives the array's memory, to be written before anything reads the array. */
mlx_array sparse_array(mlx_dtype dtype, Shape shape, void **data);
