/* Functions defined by a Python signature, whose annotations say how to convert each argument.
 * ../README.md has the table of annotations. */
#pragma once

#include "array.h"

enum { MAX_PARAMETERS = 16 };

typedef struct {
  PyObject *object; /* As given, or the default. Null for None, and then the value below is zero. */
  union {
    mlx_array array;
    mlx_vector_array arrays;
    int integer;
    double real;
    bool flag;
    const char *text;
    mlx_dtype dtype;
    struct {
      Ints ints;
      bool is_single; /* It came as an integer, and not as a sequence. */
    };
    struct {
      PyObject *const *items; /* Of *args. */
      Py_ssize_t count;
    };
  };
} Arg;

typedef struct Parameters Parameters;

typedef struct Op {
  const char *signature; /* "name(...) -> type", where the name may follow "submodule." or "class.". */
  const char *doc;
  PyObject *(*body)(Call *c, const Arg *a);
  Parameters *parameters; /* Parsed at the first call. */
  struct Op *next;
} Op;

void register_op(Op *op);

#define OP_AS(body, signature, doc)                                 \
  static PyObject *body(Call *c, const Arg *a);                     \
  __attribute__((constructor)) static void JOIN(add_, body)(void) { \
    static Op op = {signature, doc, body, NULL, NULL};              \
    register_op(&op);                                               \
  }                                                                 \
  static PyObject *body(Call *c, const Arg *a)

/* Defines a function and adds it to the module. The body follows, and sees the call `c` and the arguments `a`. */
#define OP(signature, doc) OP_AS(JOIN(op_, __COUNTER__), signature, doc)

/* The same for a body that is one call of the C API: ROW(signature, doc, mlx_tril, a[0].array, a[1].integer) */
#define ROW(signature, doc, ...) \
  OP(signature, doc) { return give(c, CALL(__VA_ARGS__)); }

/* How most signatures end. */
#define STREAM "stream: StreamOrDevice = None"
#define TO_ARRAY "*, " STREAM ") -> array"

static inline mlx_dtype dtype_or(Arg arg, mlx_dtype otherwise) { return arg.object ? arg.dtype : otherwise; }
static inline mlx_optional_dtype optional_dtype(Arg arg) { return (mlx_optional_dtype){arg.dtype, arg.object}; }
static inline mlx_optional_int optional_int(Arg arg) { return (mlx_optional_int){arg.integer, arg.object}; }
static inline mlx_optional_float optional_float(Arg arg) { return (mlx_optional_float){(float)arg.real, arg.object}; }

/* Makes a function of each op, once the module has its dtypes and the array type. */
int add_ops(PyObject *module);
/* Makes the module's function `name` a method of arrays too, if there is one. */
int add_method(PyObject *module, const char *name);
