/* A builder for the PTX text of one kernel. It is used inside bz_arena_try.
 *
 * Extents, strides and addresses go in through ptx_argument and ptx_address, which make them kernel arguments. The text
 * is the key of the kernel's code, so a new shape needs new code only if it leads to other instructions. */
#pragma once

#include "cuda/offload.h"

/* Registers hold bits, and each instruction says what type it reads them as. */
typedef enum { PRED, B16, B32, B64, REGISTER_KINDS } RegKind;

/* The text of an operand: a register, an immediate, an address or a label. Empty for none. */
typedef struct {
  char v[32];
} Reg;

enum { WARP = 32, MOST_BLOCK_THREADS = 1024 };

typedef struct {
  OffloadBuilder *builder;
  Arena *arena;
  LIST(char) text;
  LIST(Argument) arguments;
  int registers[REGISTER_KINDS], labels;
  Reg thread, threads, block; /* In 64 bits. */
  int64_t rounds;             /* See Command. */
} Ptx;

Ptx ptx_begin(OffloadBuilder *builder);
/* Finishes the kernel, and adds its launch to the step's commands. */
void ptx_end(Ptx *p, int64_t blocks, int threads, int64_t shared_bytes);
/* For a kernel that is no step of a plan. */
Ptx ptx_begin_in(Arena *arena);
Bytes ptx_whole_text(const Ptx *body, int threads);

/* ---- Instructions ---- */

void ptx_line(Ptx *p, const char *format, ...) BZ_PRINTF(2, 3);
Reg ptx_format(const char *format, ...) BZ_PRINTF(1, 2);
Reg ptx_register(Ptx *p, RegKind kind);
void ptx_instruction(Ptx *p, const char *opcode, const Reg *operands, int count);
Reg ptx_operation(Ptx *p, RegKind kind, const char *opcode, const Reg *operands, int count);

#define REGS(...) (const Reg[]){__VA_ARGS__}, (int)(sizeof((const Reg[]){__VA_ARGS__}) / sizeof(Reg))
/* Writes an instruction, and returns the new register that holds its result. Operands that are themselves OP calls are
 * written in an unspecified order. */
#define OP(p, kind, opcode, ...) ptx_operation(p, kind, opcode, REGS(__VA_ARGS__))
/* Writes an instruction that has no result, or that overwrites its first operand. */
#define DO(p, opcode, ...) ptx_instruction(p, opcode, REGS(__VA_ARGS__))
/* An opcode formatted as by printf. The text lasts to the end of the full expression. */
#define NAMED(...) ptx_format(__VA_ARGS__).v

static inline Reg ptx_imm(int64_t value) { return ptx_format("%lld", (long long)value); }
static inline Reg ptx_at(Reg address, int offset) { return ptx_format("[%.16s+%d]", address.v, offset); }
static inline bool ptx_exists(Reg r) { return r.v[0]; }
static inline RegKind ptx_kind_of(Lane lane) { return bz_lane_size(lane) == 8 ? B64 : B32; }

/* ---- Control ---- */

static inline Reg ptx_label(Ptx *p) { return ptx_format("L%d", p->labels++); }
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
static inline Reg ptx_argument(Ptx *p, int64_t value) { return ptx_address(p, NO_SLOT, value); }

static inline Reg ptx_add(Ptx *p, Reg a, Reg b) { return OP(p, B64, "add.s64", a, b); }
static inline Reg ptx_sub(Ptx *p, Reg a, Reg b) { return OP(p, B64, "sub.s64", a, b); }
static inline Reg ptx_mul(Ptx *p, Reg a, Reg b) { return OP(p, B64, "mul.lo.s64", a, b); }
static inline Reg ptx_mad(Ptx *p, Reg a, Reg b, Reg c) { return OP(p, B64, "mad.lo.s64", a, b, c); }
static inline Reg ptx_min(Ptx *p, Reg a, Reg b) { return OP(p, B64, "min.s64", a, b); }
static inline Reg ptx_less(Ptx *p, Reg a, Reg b) { return OP(p, PRED, "setp.lt.s64", a, b); }
static inline Reg ptx_low_word(Ptx *p, Reg a) { return OP(p, B32, "cvt.u32.u64", a); }
Reg ptx_join_words(Ptx *p, Reg low, Reg high);
/* The 32-bit address of an offset in the block's shared memory. */
Reg ptx_shared(Ptx *p, Reg offset);

/* n / divisor, for 0 <= n < limit. */
Reg ptx_div(Ptx *p, Reg n, int64_t limit, int64_t divisor);
static inline Reg ptx_remainder(Ptx *p, Reg n, Reg quotient, int64_t divisor) {
  return ptx_mad(p, quotient, ptx_argument(p, -divisor), n);
}

/* An element of an array, by its number in row-major order. Divisions are made when first needed, and then shared. */
typedef struct {
  Ints shape;
  /* For each axis: the number, divided by the product of the extents from that axis on. */
  Reg quotients[BZ_MAX_RANK + 1];
} Index;

Index *ptx_index(Ptx *p, Ints shape, Reg number);
Reg ptx_quotient_at(Ptx *p, Index *index, int axis);
/* `base`, plus the element's offset in bytes, where a stride counts `unit` bytes. */
Reg ptx_locate(Ptx *p, Index *index, const int64_t *strides, int unit, Reg base);
/* The first axis of the run that ends at `last` and can be merged into one axis. `last` has an extent above 1. */
int bz_start_of_run(Ints shape, const int64_t *strides, int last);

/* Records a bad index, extended to 64 bits, for one of the plan's checks. */
void ptx_report_bad_index(Ptx *p, int check, Reg index);

/* For a kernel with one thread for each of `count` items: returns the thread's item, and makes any threads beyond the
 * last item exit. */
Reg ptx_one_thread_each(Ptx *p, int64_t count);
void ptx_end_one_thread_each(Ptx *p, int64_t count);
