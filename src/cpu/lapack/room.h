/* OpenBLAS maps a large buffer for each thread, and if the system refuses it tries again for ever. So under a cap on
 * the address space or on data it is loaded, and called, only when there is room. */
#pragma once

#include "base/error.h"

/* Null, or an error that names `op`. */
Error *bz_check_room_for_loading(const char *op);

/* Lowers `*callers` to 1 if there is no room for them all, and gives an error if there is none for one. */
Error *bz_check_room_for_calling(const char *op, int *callers);
