/* Calls every public function with good and bad arguments. Each argument is made from a short text, its sample, so a
 * call can be printed, kept and varied. scripts/entry_points.py writes the table of functions from the headers. */
#pragma once

#include "braze/braze.h"
#include "mlx/c/mlx.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 20, MAX_ITEMS = 80, SAMPLE_SIZE = 192 };

/* An argument or a result. A handle is a struct of one pointer, so it lies in `pointer`. */
typedef struct {
  union {
    void *pointer;
    mlx_io_vtable largest;
  };
  size_t count; /* Of a list, as the callee is told it. */
  int made;     /* The items that a list really has. */
  void *owned;  /* What the value borrows, to be freed with it. */
} Value;

#define AS(type, value) (*(__typeof__(type) *)&(value))

typedef struct {
  const char *name, *type;
} Parameter;

typedef struct {
  const char *name, *result;
  void (*call)(Value *arguments, Value *result);
  int count;
  Parameter parameters[MAX_PARAMETERS];
} Entry;

extern const Entry entries[]; /* Like every table here, it ends in a row of zeros. */

/* ---- Kinds of argument ---- */

typedef struct {
  const char *type;
  const char *samples; /* Separated by '|'. The first is an ordinary one. */
  void (*make)(Value *value, const char *sample);
  void (*drop)(Value *value); /* Null if there is nothing to free. */
  void (*use)(Value *value);  /* Does with a result what a host would. May be null. */
  const char *item;           /* The type of the items, if a sample is a list of them, separated by ','. */
  const char *names;          /* If not null, the kind is only for parameters whose name matches this pattern. */
  size_t size;                /* Given for the kinds that are items of lists. */
} Kind;

extern const Kind plain_kinds[], array_kinds[], handle_kinds[], closure_kinds[];

/* Null if there is none. A type that ends in "[]" is a pointer with its count. */
const Kind *find_kind(const char *type, const char *name);

/* Every handle also has the sample "empty", for which `make` is not called. */
void make_value(const Kind *kind, Value *value, const char *sample);
void drop_value(const Kind *kind, Value *value);
/* A value of the named type, and its disposal. */
Value value_of(const char *type, const char *sample);
void drop_as(const char *type, Value value);

typedef struct {
  char text[SAMPLE_SIZE];
} Sample;

/* Copies the part of `*text` before `separator`, and moves past it. False at the end, where `*text` is null. */
bool next_part(const char **text, char separator, Sample *part);

static inline bool is(const char *a, const char *b) { return strcmp(a, b) == 0; }
static inline bool matches(const char *pattern, const char *name) { return fnmatch(pattern, name, FNM_EXTMATCH) == 0; }

/* Defines drop_NAME, for a handle mlx_NAME. */
#define DROP(name) \
  static void drop_##name(Value *value) { mlx_##name##_free(AS(mlx_##name, *value)); }

/* ---- Arrays ---- */

extern mlx_stream cpu;
/* Set when a sample has so many elements that even a right computation on it would take too long. */
extern bool has_vast_input;

mlx_array sample_array(const char *sample); /* Borrowed, until forget_arrays. */
void forget_arrays(void);
mlx_vector_array new_vector(const char *sample);
void finish_vector(mlx_vector_array vector); /* Uses it, and frees it. */

/* ---- Transforms. Not everything has a derivative or can be traced, so their errors are tolerated. ---- */

typedef enum { DIFFERENTIATE, MAP, COMPILE, TRANSFORM_COUNT } Transform;
extern bool tolerates_errors;

void transform(mlx_closure f, mlx_array x, Transform which);
/* Repeats a call that gives arrays, under a random transform. */
void transform_call(const Entry *entry, Value *arguments, unsigned *seed);

/* ---- Files, all in the current folder ---- */

void write_sample_files(void);

/* ---- Calls ---- */

typedef struct {
  Sample arguments[MAX_PARAMETERS];
} Call;

typedef enum { REFUSED, FAILED_LATER, ACCEPTED } Outcome;

/* Shared with the parent process, which reports the last call if this one dies. */
typedef struct {
  Call last;
  unsigned seed;
  long outcomes[ACCEPTED + 1];
} Progress;

/* The kind of a parameter. For a handle that receives a result, that of the handle. */
const Kind *kind_of(const Parameter *parameter);
const char *samples_of(const Parameter *parameter, Sample *room);
/* Makes the call and uses its results. Ends the process if the function breaks a rule of the interface. */
Outcome attempt(const Entry *entry, const Call *call, Progress *progress);

/* Arguments that the function is likely to accept. */
Call first_call(const Entry *entry);
/* Why no call of the function can succeed here, or null. */
const char *excuse_for(const Entry *entry);

/* Whether the call has an argument that no function may accept. */
bool is_never_valid(const Entry *entry, const Call *call);

/* Tries each sample in each place, and then `rounds` random changes for each parameter. */
void explore(const Entry *entry, int rounds, Progress *progress);
