/* The formats that the library reads and writes. braze/_files.py chooses among them.
 * A source or a target is either a path, as bytes, or a Python function that moves the data. */
#include "files.h"

/* ---- npy ---- */

OP("_load_npy(source: object, size: object = 0, /) -> array",
   "Read an npy file, whose data is left until it is needed.") {
  mlx_array x = NO_ARRAY;
  const char *path = path_of(c, a[0].object);
  mlx_io_reader reader = path ? (mlx_io_reader){NULL} : reader_for(c, a[0].object, a[1].object);
  UNLOCKED(path ? mlx_load(&x, path, c->stream) : mlx_load_reader(&x, reader, c->stream));
  return give(c, own_array(c, x));
}

OP("_save_npy(target: object, arr: array, /) -> None", "Write an npy file.") {
  const char *path = path_of(c, a[0].object);
  mlx_io_writer writer = path ? (mlx_io_writer){NULL} : writer_for(c, a[0].object);
  mlx_array x = own_array(c, detach(c, a[1].array));
  return give_none(c, !UNLOCKED(path ? mlx_save(path, x) : mlx_save_writer(writer, x)));
}

/* ---- npz ---- */

OP("_load_npz(source: object, size: object = 0, /) -> dict[str, array]", "Read the arrays of an npz archive.") {
  mlx_map_string_to_array arrays = own_map_string_to_array(c, mlx_map_string_to_array_new());
  const char *path = path_of(c, a[0].object);
  mlx_io_reader reader = path ? (mlx_io_reader){NULL} : reader_for(c, a[0].object, a[1].object);
  UNLOCKED(path ? braze_load_npz(&arrays, path, c->stream) : braze_load_npz_reader(&arrays, reader, c->stream));
  PyObject *dict = array_dict(c, arrays);
  return c->failed ? NULL : Py_NewRef(dict);
}

OP("_save_npz(target: object, arrays: dict[str, array], compressed: bool, /) -> None",
   "Write an npz archive. The system's refusals are OSErrors, as from `open`.") {
  mlx_map_string_to_array arrays = array_map(c, a[1].object);
  const char *path = path_of(c, a[0].object);
  mlx_io_writer writer = path ? (mlx_io_writer){NULL} : writer_for(c, a[0].object);
  if (c->failed) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  int status = path ? braze_save_npz(path, arrays, a[2].flag) : braze_save_npz_writer(writer, arrays, a[2].flag);
  PyEval_RestoreThread(thread);
  if (status && errno) PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
  return give_none(c, status);
}

/* ---- safetensors ---- */

OWNED(map_string_to_string)

static PyObject *text_dict(Call *c, mlx_map_string_to_string map) {
  mlx_vector_string keys = {NULL}, values = {NULL};
  if (c->failed || !check(c, braze_map_string_to_string_items(&keys, &values, map))) return NULL;
  keys = own_vector_string(c, keys);
  return dict_of(c, keys, text_list(c, own_vector_string(c, values)));
}

OP("_load_safetensors(source: object, size: object = 0, /) -> tuple[dict[str, array], dict[str, str]]",
   "Read the arrays and the metadata of a safetensors file. The data is left until it is needed.") {
  mlx_map_string_to_array arrays = own_map_string_to_array(c, mlx_map_string_to_array_new());
  mlx_map_string_to_string notes = own_map_string_to_string(c, mlx_map_string_to_string_new());
  const char *path = path_of(c, a[0].object);
  mlx_io_reader reader = path ? (mlx_io_reader){NULL} : reader_for(c, a[0].object, a[1].object);
  UNLOCKED(path ? mlx_load_safetensors(&arrays, &notes, path, c->stream)
                : mlx_load_safetensors_reader(&arrays, &notes, reader, c->stream));
  PyObject *first = array_dict(c, arrays), *second = text_dict(c, notes);
  return c->failed ? NULL : PyTuple_Pack(2, first, second);
}

OP("_save_safetensors(target: object, arrays: dict[str, array], metadata: dict[str, str], /) -> None",
   "Write a safetensors file.") {
  mlx_map_string_to_array arrays = array_map(c, a[1].object);
  mlx_map_string_to_string notes = own_map_string_to_string(c, mlx_map_string_to_string_new());
  PyObject *key, *value;

  FOR_ITEMS(a[2].object) check(c, braze_map_string_to_string_insert(notes, string_of(c, key), string_of(c, value)));
  const char *path = path_of(c, a[0].object);
  mlx_io_writer writer = path ? (mlx_io_writer){NULL} : writer_for(c, a[0].object);
  return give_none(c, !UNLOCKED(path ? mlx_save_safetensors(path, arrays, notes)
                                     : mlx_save_safetensors_writer(writer, arrays, notes)));
}

/* ---- GGUF ---- */

OWNED(io_gguf)

static PyObject *new_gguf_note(Call *c, mlx_io_gguf file, const char *key) {
  mlx_array x = NO_ARRAY;
  if (!mlx_io_gguf_get_metadata_array(&x, file, key)) return wrap_array(x);
  mlx_string text = own_string(c, mlx_string_new_data(""));
  if (!c->failed && !mlx_io_gguf_get_metadata_string(&text, file, key)) return new_text(c, text);
  mlx_vector_string texts = own_vector_string(c, mlx_vector_string_new());
  if (c->failed || !check(c, mlx_io_gguf_get_metadata_vector_string(&texts, file, key))) return NULL;
  return Py_XNewRef(text_list(c, texts));
}

static PyObject *new_gguf_tensor(Call *c, mlx_io_gguf file, const char *key) {
  mlx_array x = NO_ARRAY;
  return check(c, mlx_io_gguf_get_array(&x, file, key)) ? wrap_array(x) : NULL;
}

static PyObject *gguf_dict(Call *c, mlx_io_gguf file, int (*list_keys)(mlx_vector_string *, mlx_io_gguf),
                           PyObject *(*new_value)(Call *, mlx_io_gguf, const char *)) {
  mlx_vector_string keys = own_vector_string(c, mlx_vector_string_new());
  if (c->failed || !check(c, list_keys(&keys, file))) return NULL;
  PyObject *values = own_object(c, PyList_New((Py_ssize_t)mlx_vector_string_size(keys)));
  for (Py_ssize_t i = 0; !c->failed && i < PyList_GET_SIZE(values); i++) {
    char *key;
    check(c, mlx_vector_string_get(&key, keys, (size_t)i) ||
                 !(PySequence_Fast_ITEMS(values)[i] = new_value(c, file, key)));
  }
  return dict_of(c, keys, values);
}

OP("_load_gguf(path: bytes, /) -> tuple[dict[str, array], dict[str, Any]]",
   "Read the arrays and the metadata of a GGUF file.") {
  mlx_io_gguf file = own_io_gguf(c, mlx_io_gguf_new());
  const char *path = path_of(c, a[0].object);
  UNLOCKED(mlx_load_gguf(&file, path, c->stream));
  PyObject *arrays = gguf_dict(c, file, mlx_io_gguf_get_keys, new_gguf_tensor);
  PyObject *notes = gguf_dict(c, file, braze_gguf_get_metadata_keys, new_gguf_note);
  return c->failed ? NULL : PyTuple_Pack(2, arrays, notes);
}

static int set_gguf_note(Call *c, mlx_io_gguf file, const char *key, PyObject *value) {
  if (is_array(value)) return mlx_io_gguf_set_metadata_array(file, key, handle_of(value));
  if (!PyList_Check(value) && !PyTuple_Check(value))
    return braze_gguf_set_metadata_string(file, key, string_of(c, value));
  return mlx_io_gguf_set_metadata_vector_string(file, key, strings_of(c, value));
}

OP("_save_gguf(path: bytes, arrays: dict[str, array], metadata: dict[str, Any], /) -> None", "Write a GGUF file.") {
  mlx_io_gguf file = own_io_gguf(c, mlx_io_gguf_new());
  PyObject *key, *value;
  FOR_ITEMS(a[1].object) check(c, mlx_io_gguf_set_array(file, text_of(c, key), array_of(c, value)));
  FOR_ITEMS(a[2].object) check(c, set_gguf_note(c, file, text_of(c, key), value));
  const char *path = path_of(c, a[0].object);
  return give_none(c, !UNLOCKED(mlx_save_gguf(path, file)));
}
