/* Encodes the few forms of x86-64 instruction that kernels use. */
#pragma once

#include "cpu/jit/emit.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, RIP, NO_REGISTER };

/* The register-or-memory operand. In memory it is base + index * scale + offset; from RIP, an offset in the image. */
typedef struct {
  bool memory;
  int base, index, scale, offset;
} Rm;

static inline Rm x86_register(int number) { return (Rm){false, number, NO_REGISTER, 1, 0}; }
static inline Rm x86_at(int base, int offset) { return (Rm){true, base, NO_REGISTER, 1, offset}; }
static inline Rm x86_indexed(int base, int index, int scale, int offset) {
  return (Rm){true, base, index, scale, offset};
}

/* ---- Integer instructions, on 64 bits. Most take a register and then the other operand. ---- */

typedef enum {
  X86_ADD_TO_RM = 0x01,
  X86_ADD = 0x03,
  X86_OR = 0x0B,
  X86_SUB_FROM_RM = 0x29,
  X86_SUB = 0x2B,
  X86_XOR = 0x33,
  X86_CMP = 0x3B,
  X86_LOAD_INT32 = 0x63, /* Extends the sign. */
  X86_STORE_BYTE = 0x88,
  X86_MOV_TO_RM = 0x89,
  X86_LOAD_BYTE = 0x8A,
  X86_MOV = 0x8B,
  X86_LEA = 0x8D,
} IntegerOp;

typedef enum {
  X86_ZERO = 0x4,
  X86_NOT_ZERO = 0x5,
  X86_GREATER_EQUAL = 0xD,
  X86_LESS_EQUAL = 0xE,
  X86_GREATER = 0xF
} Condition;

void x86_op(Assembler *a, IntegerOp op, int reg, Rm rm);
void x86_add(Assembler *a, int reg, int32_t amount);
void x86_test(Assembler *a, int reg, int32_t bits);
void x86_set(Assembler *a, int reg, uint64_t value);
void x86_push(Assembler *a, int reg);
void x86_pop(Assembler *a, int reg);
void x86_call(Assembler *a, int reg);
void x86_return(Assembler *a);
void x86_vzeroupper(Assembler *a);
void x86_sfence(Assembler *a);
void x86_prefetch(Assembler *a, Rm rm); /* Into the second-level cache. */

void x86_jump_back(Assembler *a, Condition condition, int target);
/* Returns a forward jump, to pass to x86_bind_jump at its target. */
int x86_jump_ahead(Assembler *a, Condition condition);
void x86_bind_jump(Assembler *a, int jump);

/* ---- Vector instructions ---- */

enum { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A };

typedef struct {
  uint8_t prefix, map, code, w;
} Opcode;

enum { NO_IMMEDIATE = -1 };

static inline bool x86_has_evex(const Assembler *a) { return a->vector_bytes == 64; }

/* A VEX instruction on vectors of `bytes`, or of 16 if `bytes` is less. `source` is the vvvv register, or 0 if the
 * instruction has none. */
void x86_vex(Assembler *a, Opcode op, int bytes, int reg, int source, Rm rm, int immediate);
/* As x86_vex, but in the EVEX encoding on the AVX-512 target. */
void x86_vector(Assembler *a, Opcode op, int bytes, int reg, int source, Rm rm, int immediate);

/* `mask` is a mask register's number. With ZEROING added, the other lanes are cleared instead of kept. */
enum { ZEROING = 0x80 };
void x86_masked(Assembler *a, Opcode op, int bytes, int reg, Rm rm, int mask);
