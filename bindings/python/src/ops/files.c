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

static const char stray_bytes[] = "surrogateescape";

/* ASCII needs no encoding, which matters for the many tokens of a vocabulary. */
static int store_text(Call *c, mlx_string *res, PyObject *object) {
  if (!PyUnicode_Check(object)) fail(c, PyExc_TypeError, "expected a str, got %s", Py_TYPE(object)->tp_name);
  if (c->failed) return 1;
  if (PyUnicode_IS_ASCII(object))
    return braze_string_set_bytes(res, PyUnicode_DATA(object), (size_t)PyUnicode_GET_LENGTH(object));
  PyObject *bytes = PyUnicode_AsEncodedString(object, "utf-8", stray_bytes);
  int status =
      !bytes || braze_string_set_bytes(res, (uint8_t *)PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes));
  Py_XDECREF(bytes);
  return status;
}

mlx_string string_of(Call *c, PyObject *object) {
  mlx_string string = {NULL};
  check(c, store_text(c, &string, object));
  return own_string(c, string);
}

mlx_vector_string strings_of(Call *c, PyObject *items) {
  mlx_vector_string texts = own_vector_string(c, mlx_vector_string_new());
  mlx_string text = own_string(c, mlx_string_new_data(""));
  for (Py_ssize_t i = 0; !c->failed && i < PySequence_Fast_GET_SIZE(items); i++)
    check(c, store_text(c, &text, PySequence_Fast_GET_ITEM(items, i)) || braze_vector_string_append(texts, text));
  return texts;
}

PyObject *new_text(Call *c, mlx_string string) {
  size_t size;
  if (c->failed || !check(c, braze_string_size(&size, string))) return NULL;
  return PyUnicode_DecodeUTF8(mlx_string_data(string), (Py_ssize_t)size, stray_bytes);
}

PyObject *text_list(Call *c, mlx_vector_string texts) {
  PyObject *list = c->failed ? NULL : own_object(c, PyList_New((Py_ssize_t)mlx_vector_string_size(texts)));
  mlx_string text = own_string(c, mlx_string_new_data(""));
  for (Py_ssize_t i = 0; list && !c->failed && i < PyList_GET_SIZE(list); i++)
    check(c, braze_vector_string_get(&text, texts, (size_t)i) || !(PySequence_Fast_ITEMS(list)[i] = new_text(c, text)));
  return c->failed ? NULL : list;
}

mlx_array array_of(Call *c, PyObject *object) {
  if (is_array(object)) return handle_of(object);
  fail(c, PyExc_TypeError, "expected an array, got %s", Py_TYPE(object)->tp_name);
  return NO_ARRAY;
}

PyObject *dict_of(Call *c, mlx_vector_string keys, PyObject *values) {
  PyObject *names = text_list(c, keys), *dict = names ? own_object(c, PyDict_New()) : NULL;
  for (Py_ssize_t i = 0; dict && !c->failed && i < PyList_GET_SIZE(names); i++)
    check(c, PyDict_SetItem(dict, PyList_GET_ITEM(names, i), PyList_GET_ITEM(values, i)));
  return dict;
}

PyObject *array_dict(Call *c, mlx_map_string_to_array map) {
  mlx_vector_string keys = {NULL};
  mlx_vector_array values = {NULL};
  if (c->failed || !check(c, braze_map_string_to_array_items(&keys, &values, map))) return NULL;
  keys = own_vector_string(c, keys);
  return dict_of(c, keys, own_object(c, give_list(c, own_vector(c, values))));
}

mlx_map_string_to_array array_map(Call *c, PyObject *dict) {
  mlx_map_string_to_array map = own_map_string_to_array(c, mlx_map_string_to_array_new());
  PyObject *key, *value;
  FOR_ITEMS(dict) check(c, braze_map_string_to_array_insert(map, string_of(c, key), array_of(c, value)));
  return map;
}
