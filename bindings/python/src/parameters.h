/* A parsed signature, and the matching of a call's arguments to it. */
#pragma once

#include "op.h"

/* Gives false, with or without an exception, if the object will not do. */
typedef bool Converter(Call *c, PyObject *object, Arg *arg);

typedef struct {
  PyObject *name;
  PyObject *annotation;
  PyObject *fallback; /* The default, or null. */
  Converter *convert;
  bool takes_none;
} Parameter;

struct Parameters {
  int count;
  int positional_only, positional; /* How many of the first parameters are. */
  int rest, keywords;              /* The places of *args and **kwargs, or -1. */
  Parameter v[MAX_PARAMETERS];
};

/* Defaults are evaluated among `globals`. */
Parameters *parse_parameters(const char *signature, PyObject *globals);
/* Chooses the converter for an annotation, which is not terminated. */
void choose_converter(Parameter *parameter, const char *annotation, size_t length);
bool read_arguments(Call *c, const Parameters *p, PyObject *const *args, Py_ssize_t count, PyObject *names, Arg *out);
