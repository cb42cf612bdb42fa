/* Declaring tests, owning handles, and checking statuses.
 *
 * The upper-case checks record a failure and carry on, so a table reports every bad row, and they are safe in
 * callbacks and on other threads. cmocka's assert_* jump out of the test, and are safe in neither place.
 * Every test also fails on an error that it did not expect, and on array memory that it leaves behind. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "braze/braze.h"
#include "mlx/c/mlx.h"

#define COUNT(table) (sizeof(table) / sizeof((table)[0]))
#define FOR_EACH(row, table) for (__typeof__(&(table)[0]) row = (table); row < (table) + COUNT(table); row++)
#define PASTE(a, b) a##b
#define NUMBERED(name, number) PASTE(name, number)

typedef struct {
  const char *file;
  int line;
} Place;

#define HERE ((Place){__FILE__, __LINE__})

/* ---- Tests ---- */

typedef enum { ON_ANY_DEVICE, ON_CPU_ONLY, ON_GPU_ONLY, IN_CHILD } EntryKind;

#define ENTRY(name, kind)                                                                               \
  static void name(void);                                                                               \
  __attribute__((constructor)) static void add_##name(void) { add_entry(__FILE__, #name, name, kind); } \
  static void name(void)

#define TEST(name) ENTRY(name, ON_ANY_DEVICE)
/* For what only one back end does. A run on the other device leaves these out. */
#define CPU_TEST(name) ENTRY(name, ON_CPU_ONLY)
#define GPU_TEST(name) ENTRY(name, ON_GPU_ONLY)
/* A program for run_child. It starts with the library untouched, and so with the default error handler. */
#define CHILD(name) ENTRY(name, IN_CHILD)

void add_entry(const char *file, const char *name, void (*run)(void), EntryKind kind);

typedef struct {
  int status; /* The exit status, or -1 after a signal. */
  const char *out, *err;
} Outcome;

/* Runs a CHILD in a new process, whose only library setting is `setting` ("NAME=value", or null). */
Outcome run_child(const char *name, const char *setting);

/* ---- Failures ---- */

/* Names the case in hand, for the failures that follow. */
__attribute__((format(printf, 1, 2))) void describe(const char *format, ...);
__attribute__((format(printf, 2, 3))) void report(Place place, const char *format, ...);
/* Since the test began. */
int failure_count(void);
void check_status(Place place, const char *what, int status);
void check_equal(Place place, const char *what, long double got, long double want);
void check_range(Place place, const char *what, long double got, long double low, long double high);
void check_text(Place place, const char *got, const char *want);

#define CHECK(condition) ((condition) ? (void)0 : report(HERE, "%s is false", #condition))
#define CHECK_RANGE(got, low, high) check_range(HERE, #got, got, low, high)
#define CHECK_EQUAL(got, want) check_equal(HERE, #got, got, want)
#define CHECK_TEXT(got, want) check_text(HERE, got, want)
#define OK(call) check_status(HERE, #call, call)

/* ---- Errors ---- */

void install_recording_handler(void);
/* Until stop_expecting_errors, this thread's errors are collected and fail nothing. */
void expect_errors(void);
/* How many times the handler ran. */
int stop_expecting_errors(void);
/* The collected messages, a line each, without their source locations. */
const char *error_messages(void);
/* `words` lists what the messages must contain, separated by '|'. */
void check_error(Place place, const char *words, bool failed);

/* The call returns 1, after running the handler. */
#define FAILS(words, call) (expect_errors(), check_error(HERE, words, (call) == 1))
/* For functions that return a value in place of a status: the handler runs, and the condition holds. */
#define FAILS_WITH(words, condition) (expect_errors(), check_error(HERE, words, condition))

/* ---- The pool: each thread's handles and memory, freed when the test ends ---- */

#define HANDLE_TYPES(X)         \
  X(mlx_array)                  \
  X(mlx_string)                 \
  X(mlx_device)                 \
  X(mlx_device_info)            \
  X(mlx_stream)                 \
  X(mlx_vector_stream)          \
  X(mlx_stream_thread_local)    \
  X(mlx_compile_cache)          \
  X(mlx_vector_array)           \
  X(mlx_vector_vector_array)    \
  X(mlx_vector_int)             \
  X(mlx_vector_string)          \
  X(mlx_map_string_to_array)    \
  X(mlx_map_string_to_string)   \
  X(mlx_closure)                \
  X(mlx_closure_kwargs)         \
  X(mlx_closure_value_and_grad) \
  X(mlx_closure_custom)         \
  X(mlx_closure_custom_jvp)     \
  X(mlx_closure_custom_vmap)

#define DECLARE_OWN(Type) Type own_##Type(Type handle);
HANDLE_TYPES(DECLARE_OWN)
#define SELECT_OWN(Type) , Type : own_##Type

/* Gives a live handle to the pool, and returns it. */
#define OWN(handle) _Generic((handle)HANDLE_TYPES(SELECT_OWN))(handle)

/* Zeroed memory. */
void *pool_alloc(size_t count, size_t size);
size_t pool_mark(void);
/* Frees everything that the pool took after the mark. */
void pool_release(size_t mark);
/* Frees one of the pool's handles early. */
#define DROP(handle) pool_drop((handle).ctx)
void pool_drop(void *ctx);

/* Calls a function whose first parameter receives a handle, checks the status, and pools the handle. */
#define GET(Type, ...) GET_AS(NUMBERED(result, __COUNTER__), Type, __VA_ARGS__)
#define GET_AS(result, Type, function, ...)                          \
  __extension__({                                                    \
    Type result = {0};                                               \
    check_status(HERE, #function, (function)(&result, __VA_ARGS__)); \
    own_##Type(result);                                              \
  })

/* The stream that the tests' operations run on. */
extern mlx_stream test_stream;
/* The handle holds nothing, so it need not be freed. */
mlx_compile_cache compile_cache(void);
extern bool testing_gpu;
/* In a run on the GPU, sends later operations to the CPU, or back. */
void use_cpu(bool on);

/* OP(mlx_add, a, b) is the array a + b. */
#define OP(...) GET(mlx_array, __VA_ARGS__, test_stream)

/* ---- Settings and counters ---- */

/* Selects the default instruction set, then the interpreter, then AVX2 if the first was AVX-512; false after the last.
 * A run on the GPU has only the first. */
bool use_isa(int number);
#define FOR_EACH_ISA for (int isa_number = 0; use_isa(isa_number); isa_number++)

size_t active_memory(void);
/* Starts a measurement, which counted() reads. */
void start_counting(void);
braze_counters counted(void);
/* A destructor that adds 1 to an int. */
static inline void count_release(void *count) { ++*(int *)count; }

/* ---- For the runner ---- */

void begin_test(void);
/* Frees the pool, restores the library's settings, and returns the number of failures. */
int end_test(void);
