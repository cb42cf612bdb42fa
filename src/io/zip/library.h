/* libzip and liblzma, which are opened on first use: libzip brings OpenSSL with it, and most programs need neither. */
#pragma once

#include "graph/scope.h"

#include <lzma.h>
#include <zip.h>

/* clang-format off */
#define ZIP_FUNCTIONS(X)                                                                                  \
  X(zip_open_from_source) X(zip_close) X(zip_discard) X(zip_get_error) X(zip_error_fini)                  \
  X(zip_error_strerror) X(zip_source_function_create) X(zip_source_free) X(zip_get_num_entries)           \
  X(zip_get_name) X(zip_stat_index) X(zip_fopen_index) X(zip_fread) X(zip_fclose) X(zip_file_get_error)   \
  X(zip_file_add) X(zip_file_set_dostime) X(zip_set_file_compression)
/* clang-format on */
#define LZMA_FUNCTIONS(X) X(lzma_properties_decode) X(lzma_raw_decoder) X(lzma_code) X(lzma_end)

#define FUNCTION_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */

typedef struct {
  ZIP_FUNCTIONS(FUNCTION_POINTER)
} Libzip;

typedef struct {
  LZMA_FUNCTIONS(FUNCTION_POINTER)
} Liblzma;

/* Each gives false with the scope failed. */
bool bz_open_libzip(Scope *s, Libzip *library);
bool bz_open_liblzma(Scope *s, Liblzma *library);

/* libzip's description of an error, valid until the error changes. If the cause is a lack of memory, fails the scope
 * with that instead. */
const char *bz_zip_cause(Scope *s, const Libzip *library, zip_error_t *error);

/* Answers ZIP_SOURCE_ERROR for a libzip source whose real error has been put in the scope. */
zip_int64_t bz_zip_source_error(void *data);
/* Where ZIP_SOURCE_SEEK or ZIP_SOURCE_SEEK_WRITE goes, or -1 if that is outside the data. */
int64_t bz_zip_seek_target(const void *data, int64_t position, int64_t size);
