/* The extension module, braze._core. */
#include "op.h"

/* Functions that are methods of arrays too, with the array as their first argument. */
static const char *const shared_methods[] = {
    "abs",       "all",  "any",      "argmax",  "argmin",   "conj", "cos",        "cummax", "cummin", "cumprod",
    "cumsum",    "diag", "diagonal", "exp",     "flatten",  "log",  "log10",      "log1p",  "log2",   "logcumsumexp",
    "logsumexp", "max",  "mean",     "min",     "moveaxis", "prod", "reciprocal", "round",  "rsqrt",  "sin",
    "split",     "sqrt", "square",   "squeeze", "std",      "sum",  "swapaxes",   "var",    "view",
};

static int fill_module(PyObject *module) {
  install_error_handler();
  device_streams[MLX_CPU] = mlx_default_cpu_stream_new();
  /* Without a GPU this computes on the CPU, so an import need not start the driver to find out. */
  default_stream = device_streams[MLX_GPU] = mlx_default_gpu_stream_new();
  if (!default_stream.ctx || !device_streams[MLX_CPU].ctx) return raise_library_error(), -1;
  if (add_dtypes(module) < 0 || add_array_type(module) < 0 || add_index_types(module) < 0) return -1;
  if (prepare_compile() < 0 || add_ops(module) < 0) return -1;
  for (int i = 0; i < COUNT(shared_methods); i++)
    if (add_method(module, shared_methods[i]) < 0) return -1;
  return 0;
}

PyMODINIT_FUNC PyInit__core(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "braze._core",
                                   .m_doc = "The part of braze that is written in C.", .m_size = -1};
  PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  /* The GIL guards the module's state, so importing the module turns it on. */
  if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_USED) < 0) Py_CLEAR(module);
#endif
  if (module && fill_module(module) < 0) Py_CLEAR(module);
  return module;
}
