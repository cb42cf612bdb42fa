/* Exported functions and pictures of graphs, for braze/_export.py. Exporters and imported functions are capsules. */
#include "braze/export.h"

#include "files.h"
#include "tree.h"

OWNED(closure_kwargs)
OWNED(node_namer)

/* `fun(arrays, keywords)` gives a list of arrays. It runs on the calling thread, and its exception stays set. */
static int call_function(mlx_vector_array *res, mlx_vector_array arrays, mlx_map_string_to_array keywords, void *fun) {
  Call call, *c = &call;
  begin_call(c, "export_function");
  PyObject *unnamed = own_object(c, give_list(c, arrays)), *named = array_dict(c, keywords);
  PyObject *outputs = c->failed ? NULL : own_object(c, PyObject_CallFunctionObjArgs(fun, unnamed, named, NULL));
  if (outputs && check(c, !(*res = mlx_vector_array_new()).ctx)) collect_arrays(c, outputs, *res);
  end_call(c, NULL);
  rules_are_on_trial = !c->failed;
  return c->failed;
}

#define CAPSULE(type)                                                                                           \
  static mlx_##type type##_in(PyObject *capsule) { return (mlx_##type){PyCapsule_GetPointer(capsule, #type)}; } \
  static void free_##type(PyObject *capsule) { mlx_##type##_free(type##_in(capsule)); }                         \
  static PyObject *give_##type(Call *c, mlx_##type handle) {                                                    \
    PyObject *capsule = check(c, !handle.ctx) ? PyCapsule_New(handle.ctx, #type, free_##type) : NULL;           \
    if (!capsule) mlx_##type##_free(handle);                                                                    \
    return capsule;                                                                                             \
  }

CAPSULE(function_exporter)
CAPSULE(imported_function)

OP("_exporter(path: bytes, fun: object, shapeless: bool, metadata: str, /) -> object",
   "An exporter with no signatures yet.") {
  mlx_closure_kwargs closure = mlx_closure_kwargs_new_func_payload(call_function, a[1].object, release_object);
  if (closure.ctx) Py_INCREF(a[1].object);
  const char *path = path_of(c, a[0].object);
  closure = own_closure_kwargs(c, closure);
  if (c->failed) return NULL;
  mlx_function_exporter exporter = braze_function_exporter_new_kwargs(path, closure, a[2].flag);
  check(c, !exporter.ctx || braze_function_exporter_set_metadata(exporter, a[3].text));
  return give_function_exporter(c, exporter);
}

#define ARGUMENTS "arrays: Sequence[array], keywords: dict[str, array], /)"

OP("_export(exporter: object, " ARGUMENTS " -> None", "Add a signature to an exporter's file.") {
  int status =
      mlx_function_exporter_apply_kwargs(function_exporter_in(a[0].object), a[1].arrays, array_map(c, a[2].object));
  rules_are_on_trial = false;
  return give_none(c, status || PyErr_Occurred());
}

OP("_import(path: bytes, /) -> object", "The function in a file.") {
  return give_imported_function(c, mlx_imported_function_new(path_of(c, a[0].object)));
}

OP("_imported_metadata(function: object, /) -> str", "The text that was saved with a function.") {
  mlx_string text = own_string(c, mlx_string_new_data(""));
  if (c->failed || !check(c, braze_imported_function_metadata(&text, imported_function_in(a[0].object)))) return NULL;
  return new_text(c, text);
}

OP("_call_imported(function: object, " ARGUMENTS " -> tuple[array, ...]", "The results of an imported function.") {
  mlx_vector_array outputs = {NULL};
  check(c, mlx_imported_function_apply_kwargs(&outputs, imported_function_in(a[0].object), a[1].arrays,
                                              array_map(c, a[2].object)));
  return give_tuple(c, own_vector(c, outputs));
}

OP("_dot(" ARGUMENTS " -> str", "The graph behind the arrays for Graphviz, with the keywords as names.") {
  mlx_node_namer namer = own_node_namer(c, mlx_node_namer_new());
  PyObject *key, *value;
  FOR_ITEMS(a[1].object) check(c, mlx_node_namer_set_name(namer, array_of(c, value), text_of(c, key)));
  char *text = NULL;
  size_t length = 0;
  FILE *memory = c->failed ? NULL : open_memstream(&text, &length);
  if (memory) check(c, mlx_export_to_dot(memory, namer, a[0].arrays));
  if (!memory || fclose(memory)) fail(c, PyExc_MemoryError, "out of memory");
  return own(c, free, text) ? PyUnicode_FromStringAndSize(text, (Py_ssize_t)length) : NULL;
}
