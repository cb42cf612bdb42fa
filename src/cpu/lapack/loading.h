/* Loading LAPACK. The routines are apart, in library.h, which cannot be included beside complex.h. */
#pragma once

#include "base/error.h"

/* Gives null, or an error that names `op`. Only the first call that has room tries to load anything. */
Error *bz_load_lapack(const char *op);
/* Needs a successful load. */
const char *bz_lapack_path(void);
