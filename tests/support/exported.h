/* Exporting and importing, as functions from closure to closure. Everything returned belongs to the pool. */
#pragma once

#include "files.h"
#include "functions.h"

/* The function in the file. Its applications fail if the import did. */
mlx_closure imported(const char *path);
/* `f`, exported for these arguments and imported again. */
mlx_closure round_trip(mlx_closure f, Arrays arguments, bool is_shapeless);
/* Whether importing gives a function, which is freed at once. */
bool imports(const char *path);
/* With its CRC-32 after it. */
Blob sealed(Blob contents);
/* The file of a shapeless export, without its checksum. */
Blob exported_bytes(mlx_closure f, Arrays in);
/* Changes the bytes of that file, one at a time, and uses each import. A quarter of them at least must give an error.
 */
void try_wrong_bytes(mlx_closure f, Arrays in, void (*use)(mlx_closure f, Arrays in));
