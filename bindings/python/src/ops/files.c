#include "files.h"

const char *path_of(Call *c, PyObject *object) {
  char *path = NULL;
  if (PyBytes_Check(object)) check(c, PyBytes_AsStringAndSize(object, &path, NULL));
  return path;
}

const char *text_of(Call *c, PyObject *object) {
  const char *text = NULL;
  return c->failed || !check(c, !PyArg_Parse(object, "s", &text)) ? "" : text;
}

PyObject *new_text(const char *text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"); }

void put(Call *c, PyObject *dict, const char *key, PyObject *value) {
  PyObject *name = value ? new_text(key) : NULL;
  check(c, !name || c->failed || PyDict_SetItem(dict, name, value));
  Py_XDECREF(name);
  Py_XDECREF(value);
}

mlx_array array_of(Call *c, PyObject *object) {
  if (is_array(object)) return handle_of(object);
  fail(c, PyExc_TypeError, "expected an array, got %s", Py_TYPE(object)->tp_name);
  return NO_ARRAY;
}

PyObject *array_dict(Call *c, mlx_map_string_to_array map) {
  PyObject *dict = own_object(c, PyDict_New());
  if (!dict) return NULL;
  mlx_map_string_to_array_iterator entries = mlx_map_string_to_array_iterator_new(map);
  const char *key;
  int status = 0;
  for (mlx_array x = NO_ARRAY; !c->failed && !(status = mlx_map_string_to_array_iterator_next(&key, &x, entries));
       x = NO_ARRAY)
    put(c, dict, key, wrap_array(x));
  check(c, status == 1);
  mlx_map_string_to_array_iterator_free(entries);
  return dict;
}

mlx_map_string_to_array array_map(Call *c, PyObject *dict) {
  mlx_map_string_to_array map = own_map_string_to_array(c, mlx_map_string_to_array_new());
  PyObject *key, *value;
  FOR_ITEMS(dict) check(c, mlx_map_string_to_array_insert(map, text_of(c, key), array_of(c, value)));
  return map;
}
