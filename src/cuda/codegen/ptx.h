/* Writing one kernel as PTX, inside bz_arena_try.
 *
 * Extents, strides and addresses go in through ptx_number and ptx_address, which make them arguments. The text is the
 * key of the kernel's code, so a new shape needs new code only if it leads to other instructions. */
#pragma once

#include "cuda/offload.h"

/* Registers hold bits, and each instruction says what type it reads them as. */
typedef enum { PRED, B16, B32, B64, REGISTER_KINDS } RegKind;

/* An operand, as it is spelt. */
typedef struct {
  char v[32];
} Reg;

enum { WARP = 32, MOST_BLOCK_THREADS = 1024 };

typedef struct {
  Job *job;
  Arena *arena;
  LIST(char) text;
  LIST(Argument) arguments;
  int registers[REGISTER_KINDS], labels;
  Reg thread, threads, block; /* In 64 bits. */
  int64_t rounds;             /* See Command. */
} Ptx;

Ptx ptx_begin(Job *job);
/* Adds the kernel to the job's commands. */
void ptx_end(Ptx *p, int64_t blocks, int threads, int64_t shared_bytes);
/* For a kernel that belongs to no job. */
Ptx ptx_begin_in(Arena *arena);
Bytes ptx_whole_text(const Ptx *body, int threads);

/* ---- Instructions ---- */

void ptx_line(Ptx *p, const char *format, ...) BZ_PRINTF(2, 3);
Reg ptx_spell(const char *format, ...) BZ_PRINTF(1, 2);
Reg ptx_register(Ptx *p, RegKind kind);
void ptx_instruction(Ptx *p, const char *opcode, const Reg *operands, int count);
Reg ptx_operation(Ptx *p, RegKind kind, const char *opcode, const Reg *operands, int count);

#define REGS(...) (const Reg[]){__VA_ARGS__}, (int)(sizeof((const Reg[]){__VA_ARGS__}) / sizeof(Reg))
/* An instruction whose result is a new register. Operands that are themselves instructions may come in any order. */
#define OP(p, kind, opcode, ...) ptx_operation(p, kind, opcode, REGS(__VA_ARGS__))
/* One that has no result, or changes its first operand. */
#define DO(p, opcode, ...) ptx_instruction(p, opcode, REGS(__VA_ARGS__))
/* An opcode, put together as by printf. It lasts to the end of the full expression. */
#define NAMED(...) ptx_spell(__VA_ARGS__).v

static inline Reg ptx_imm(int64_t value) { return ptx_spell("%lld", (long long)value); }
static inline Reg ptx_at(Reg address, int offset) { return ptx_spell("[%.16s+%d]", address.v, offset); }
static inline bool ptx_exists(Reg r) { return r.v[0]; }
static inline RegKind ptx_kind_of(Lane lane) { return bz_lane_size(lane) == 8 ? B64 : B32; }

/* ---- Control ---- */

static inline Reg ptx_label(Ptx *p) { return ptx_spell("L%d", p->labels++); }
static inline void ptx_place_label(Ptx *p, Reg label) { ptx_line(p, "%s:", label.v); }
static inline void ptx_jump(Ptx *p, Reg label) { DO(p, "bra", label); }
static inline void ptx_jump_if(Ptx *p, Reg condition, Reg label) { ptx_line(p, "@%s bra %s;", condition.v, label.v); }
static inline void ptx_barrier(Ptx *p) { DO(p, "bar.sync", ptx_imm(0)); }

/* What is written up to ptx_end_if runs only where the condition holds. */
Reg ptx_if(Ptx *p, Reg condition);
static inline void ptx_end_if(Ptx *p, Reg end) { ptx_place_label(p, end); }

/* for (index = first; index < end; index += step), in 64 bits. */
typedef struct {
  Reg index, step, top, done;
} For;

For ptx_for(Ptx *p, Reg first, Reg end, Reg step);
void ptx_end_for(Ptx *p, const For *loop);

/* ---- Indices and addresses, all in 64 bits ---- */

Reg ptx_address(Ptx *p, int slot, int64_t offset);
static inline Reg ptx_number(Ptx *p, int64_t value) { return ptx_address(p, NO_SLOT, value); }

static inline Reg ptx_plus(Ptx *p, Reg a, Reg b) { return OP(p, B64, "add.s64", a, b); }
static inline Reg ptx_minus(Ptx *p, Reg a, Reg b) { return OP(p, B64, "sub.s64", a, b); }
static inline Reg ptx_times(Ptx *p, Reg a, Reg b) { return OP(p, B64, "mul.lo.s64", a, b); }
static inline Reg ptx_times_plus(Ptx *p, Reg a, Reg b, Reg c) { return OP(p, B64, "mad.lo.s64", a, b, c); }
static inline Reg ptx_least(Ptx *p, Reg a, Reg b) { return OP(p, B64, "min.s64", a, b); }
static inline Reg ptx_below(Ptx *p, Reg a, Reg b) { return OP(p, PRED, "setp.lt.s64", a, b); }
static inline Reg ptx_low_word(Ptx *p, Reg a) { return OP(p, B32, "cvt.u32.u64", a); }
Reg ptx_join_words(Ptx *p, Reg low, Reg high);
/* A 32-bit address, of the block's shared memory. */
Reg ptx_shared(Ptx *p, Reg offset);

/* For 0 <= n < limit. */
Reg ptx_divided(Ptx *p, Reg n, int64_t limit, int64_t divisor);
static inline Reg ptx_left_over(Ptx *p, Reg n, Reg quotient, int64_t divisor) {
  return ptx_times_plus(p, quotient, ptx_number(p, -divisor), n);
}

/* An element of an array, by its number in row-major order. Divisions are made when first needed, and then shared. */
typedef struct {
  Ints shape;
  Reg quotients[BZ_MAX_RANK + 1]; /* By the product of the extents from each axis on. */
} Index;

Index *ptx_index(Ptx *p, Ints shape, Reg number);
Reg ptx_quotient_at(Ptx *p, Index *index, int axis);
/* `base`, plus the element's offset in bytes, where a stride counts `unit` bytes. */
Reg ptx_locate(Ptx *p, Index *index, const int64_t *strides, int unit, Reg base);
/* The first of the axes up to `last` that have one stride between them. `last` has an extent above 1. */
int bz_start_of_run(Ints shape, const int64_t *strides, int last);

/* Records a bad index in the step's Fault. Offload.explain is given the failure with the least `number`. */
void ptx_report(Ptx *p, Reg number, Reg index);

/* For a kernel with a thread for each of `count` things: gives the thread's number, and ends those beyond. */
Reg ptx_one_thread_each(Ptx *p, int64_t count);
void ptx_end_one_thread_each(Ptx *p, int64_t count);
