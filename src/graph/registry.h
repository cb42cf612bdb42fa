/* The list of all primitives, and how each is serialised in an exported function (docs/export.md).
 *
 * A file holds a primitive's name, its inputs and a list of numbers. One function, the primitive's form, serves both
 * directions: it passes each setting through bz_form_int or a similar function, and gives the result to a builder. On
 * export the setting is recorded and returned unchanged. On import it is ignored, and the file's next number is
 * returned.
 *
 * A file is untrusted, so a form checks whatever its builder assumes. Files outlive releases, so a primitive's name and
 * the meaning of its numbers never change. */
#pragma once

#include "graph/prim.h"

enum { MOST_NUMBERS = 128 };

typedef struct {
  const Prim *prim;
  Nodes in;
  Dtype dtype; /* Of the result. */
  bool exports;
  Bytes attr; /* Empty on import. */
  int count, used;
  double numbers[MOST_NUMBERS];
  Nodes results;              /* The form of a tuple leaves them here, and gives null. */
  struct Function *bodies[2]; /* Of a branch or a loop, on import. */
  struct Rules *rules;        /* Of a custom function, on import. */
} Form;

typedef struct {
  const Prim *prim;
  Node *(*form)(Scope *s, Form *f);
  int inputs; /* How many inputs are stored. The form rebuilds any others. */
  bool or_more;
  int bodies;     /* How many functions are stored with it. */
  bool has_rules; /* A custom function's rules are stored with it. */
  bool no_derivative;
  bool no_inputs;      /* No transform reaches it, and a trace holds only its value. */
  const char *unsaved; /* In place of a form: why no file holds it. */
} Registered;

/* Follows each primitive's definition. The linker gathers the entries. */
#define REGISTER(name, ...) REGISTER_AS(name, &name, __VA_ARGS__)
#define REGISTER_AS(label, address, ...)                                    \
  static const Registered label##_entry = {.prim = (address), __VA_ARGS__}; \
  __attribute__((used, section("bz_registry"))) static const Registered *const label##_link = &label##_entry

/* For a primitive without settings: its form is `expression`, in terms of the inputs x[0], x[1], ... */
#define REGISTER_PLAIN(name, expression, ...)   \
  static Node *name##_form(Scope *s, Form *f) { \
    Node *const *x = f->in.v;                   \
    return expression;                          \
  }                                             \
  REGISTER(name, name##_form, __VA_ARGS__)

typedef struct {
  const Registered *const *v;
  int n;
} Registry;

Registry bz_registry(void);

/* ---- For forms. A missing or unsuitable number fails the scope, and gives something harmless. ---- */

/* The primitive's attribute on export, and zeros on import. */
#define SAVED(type, f) (*(type *)bz_form_attr(f, (type[1]){0}, sizeof(type)))
void *bz_form_attr(const Form *f, void *to, size_t size);

double bz_form_real(Scope *s, Form *f, double value);
int bz_form_int(Scope *s, Form *f, int value);
#define FORM_INTS(s, f, ...) bz_form_ints(s, f, (int *[]){__VA_ARGS__, NULL})
void bz_form_ints(Scope *s, Form *f, int *const *places);
/* Stored as its index in `choices`, so that files do not depend on the order of an enum. */
int bz_form_choice(Scope *s, Form *f, int value, Ints choices);
static inline bool bz_form_flag(Scope *s, Form *f, bool value) { return bz_form_choice(s, f, value, INTS(0, 1)); }
/* Stored after its length. */
Shape bz_form_list(Scope *s, Form *f, Shape list);
/* Fails the scope unless `holds`, saying that the op needs `what`. False if the scope has failed. */
bool bz_form_needs(Scope *s, bool holds, const char *what);
