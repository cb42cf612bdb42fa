/* Decoded PTX, and the warps that run it. */
#pragma once
#include "device.h"

enum { LANES = 32, MAX_THREADS = 1024, MAX_OPERANDS = 5, MAX_ARGUMENTS = 32764, MAX_LOCAL = 1024 };
enum { MAX_SHARED = 232448, SHARED_BASE = 1024 }; /* As on an H100, shared memory does not start at 0. */
#define ALL_LANES UINT32_MAX
#define EACH_LANE(lane, lanes) \
  for (uint32_t rest = (lanes), lane = 0; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

/* A register or a constant, in every lane. A register's bits above its width are zero. */
typedef uint64_t Row[LANES];
enum { TID, NTID, CTAID, NCTAID, SPECIAL_REGISTERS };

/* The kinds of type, as bits so that they form sets. */
enum { BITS = 1, UNSIGNED = 2, SIGNED = 4, F16 = 8, BF16 = 16, F32 = 32, F64 = 64, PRED = 128 };
enum { INTEGER = UNSIGNED | SIGNED, FLOAT = F16 | BF16 | F32 | F64, PLAIN = BITS | INTEGER | F32 | F64 };
typedef struct {
  uint8_t kind, width;
} Type;

/* A comparison is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

typedef enum { ONWARD, BRANCH, EXIT, BLOCK_BARRIER, WARP_BARRIER, SHUFFLE } Flow;
typedef enum { NO_SPACE, PARAM, GLOBAL, SHARED, LOCAL } Space;
typedef struct Instruction Instruction;
typedef struct Warp Warp;
typedef void Action(const Instruction *in, Warp *warp, uint32_t lanes);

struct Instruction {
  Action *action;
  Flow flow;
  Space space;
  Type type, source;
  uint8_t vector, outcomes;
  bool guard_negated, operand_negated;
  int guard;                  /* A register, or 0 for none. */
  int operands[MAX_OPERANDS]; /* A register, the complement of a constant's index, or a branch's target. */
  uint64_t keep;              /* The bits that the first operand holds. */
  uint64_t offset;            /* Added to the address. */
  const char *line;
};

/* One way to write an instruction. The name lacks types, vector size, state space and comparison.
 * Each letter of `operands` stands for one:
 *   t  as wide as the type    w  twice as wide    h  half as wide    u  32 bits    p  a predicate    l  a label
 *   T  at least as wide as the type    S  or as the source type    v  a T for each element    a  an address */
typedef struct {
  const char *name;
  int kinds;
  const char *operands;
  Action *action;
  int source_kinds;
  Flow flow;
} Form;
extern const Form forms[]; /* Ends with a null name. */

typedef struct Kernel {
  char *text;
  char name[256];
  Instruction *code; /* Null once unloaded. */
  Row *constants;
  int length, constant_count, register_count;
  unsigned argument_size, max_threads, max_shared, local_size;
  bool has_barrier;
  struct Kernel *next;
} Kernel;

typedef struct {
  const Kernel *kernel;
  unsigned blocks, threads, shared_size;
  unsigned char arguments[MAX_ARGUMENTS];
} Launch;

struct Warp {
  Row *registers, *constants;
  Span spaces[LOCAL + 1]; /* For global memory, the allocation last used. For local, the first lane's. */
  int pc[LANES];
  uint32_t ready, at_block_barrier, meeting; /* Sets of lanes. Those in none have exited. */
  Result fault;
};

static inline uint64_t low_bits(int width) { return width >= 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1; }

bool kernel_parse(Kernel *kernel, const char *text, char *log, size_t log_size);
void kernel_clear(Kernel *kernel);
Result kernel_run(const void *launch);
void warp_fail(Warp *warp, const Instruction *in, int lane, Result fault, const char *why);
