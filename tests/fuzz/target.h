/* What the fuzz targets share. An input may be refused, but must not crash, hang, leak, or take much memory. */
#pragma once

#include "support/files.h"

/* Each target defines this. It runs as a test does, except that the library's errors are expected. */
void try_input(Blob input);

/* The path of a file in memory with these contents, until the next call. */
const char *as_file(Blob contents);
/* A reader of the contents, until the next call. Empty if there are too many. */
mlx_io_reader as_reader(Blob contents);
/* A copy with the length of a header, which is `width` bytes at `place`, set so that the header ends at `end`. A
 * mutation that changes a header's length would otherwise be refused at once. */
Blob with_header_to(Blob contents, size_t place, size_t width, const char *end);

/* Whether a call succeeded. The error handler must have run if and only if it did not. */
bool accepted(int status);
/* The array must evaluate. Reads all of it, for the sanitizer to see. */
void read_through(mlx_array x);
/* Reads through each array of a map, and compares it with its namesake in `twins` unless that handle is empty. */
void read_tensors(mlx_map_string_to_array tensors, mlx_map_string_to_array twins);
/* They must have the same dtype, shape and bytes. Their rank may be more than a Shape holds. */
void expect_identical(mlx_array a, mlx_array b);
/* Values from -2 to 2, or from 0 if the dtype is not a float's, so that they serve as indices. */
mlx_array sample(mlx_dtype dtype, const int *shape, size_t rank);
