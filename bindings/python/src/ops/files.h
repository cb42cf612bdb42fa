/* What the ops that read and write files share: paths, text, dicts of arrays, readers and writers. */
#pragma once

#include "braze/io.h"
#include "ops.h"

/* Defines own_TYPE, which makes a handle of the type mlx_TYPE last as long as the call. */
#define OWNED(type)                                                                   \
  static inline void free_##type(void *ctx) { mlx_##type##_free((mlx_##type){ctx}); } \
  static inline mlx_##type own_##type(Call *c, mlx_##type handle) {                   \
    return (mlx_##type){own(c, free_##type, handle.ctx)};                             \
  }

OWNED(map_string_to_array)
OWNED(string)
OWNED(vector_string)

/* Visits a dict with the caller's `key` and `value`, until the call fails. */
#define FOR_ITEMS(dict) for (Py_ssize_t at = 0; !c->failed && PyDict_Next(dict, &at, &key, &value);)

/* Null unless the object is bytes. */
const char *path_of(Call *c, PyObject *object);
/* Refuses a text that holds a zero. Empty after a failure. */
const char *text_of(Call *c, PyObject *object);
/* These keep zeros. A byte that is not UTF-8 is a lone surrogate in Python, as in a file's name, so it survives too. */
mlx_string string_of(Call *c, PyObject *object);        /* A temporary. */
mlx_vector_string strings_of(Call *c, PyObject *items); /* A temporary, from a list or a tuple. */
PyObject *new_text(Call *c, mlx_string string);
PyObject *text_list(Call *c, mlx_vector_string texts); /* A temporary. */
mlx_array array_of(Call *c, PyObject *object);

/* These give temporaries. The first pairs the keys with a list of values. */
PyObject *dict_of(Call *c, mlx_vector_string keys, PyObject *values);
PyObject *array_dict(Call *c, mlx_map_string_to_array map);
mlx_map_string_to_array array_map(Call *c, PyObject *dict);

/* Temporaries that call `move`, a Channel of braze/_channels.py. */
mlx_io_reader reader_for(Call *c, PyObject *move, PyObject *size);
mlx_io_writer writer_for(Call *c, PyObject *move);
