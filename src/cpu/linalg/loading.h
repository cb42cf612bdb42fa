/* Loading LAPACK. The routines are declared apart, in library.h, which cannot be included beside complex.h. */
#pragma once

#include "base/error.h"

/* Gives null, or an error that names `op`. Loading is tried once, by the first call that has the address space for
 * it. */
Error *bz_load_lapack(const char *op);
/* Needs a successful load. */
const char *bz_lapack_path(void);

/* Under a cap on the address space: null if there is room to load LAPACK, or else an error that names `op`. */
Error *bz_check_room_for_loading(const char *op);

/* Lowers `*callers` to 1 if there is no room for them all, and gives an error if there is none for one. */
Error *bz_check_room_for_calling(const char *op, int *callers);
