/* Encodes the few forms of AArch64 instruction that kernels use. */
#pragma once

#include "cpu/jit/emit.h"

/* Register 31 is the stack pointer as a base or beside an immediate, and otherwise zero. */
enum { A64_FAR = 16 /* Holds an offset that does not fit its instruction. */, A64_FP = 29, A64_SP = 31, A64_ZERO = 31 };

/* Any instruction whose register fields are in the usual places. Pass 0 for a register that it lacks. */
void a64_op(Assembler *a, uint32_t op, int to, int first, int second);

/* ---- Integer instructions, on 64 bits ---- */

#define A64_ADD 0x8B000000u
#define A64_SUB 0xCB000000u
#define A64_SUBS 0xEB000000u
#define A64_ADD_IMMEDIATE 0x91000000u
#define A64_SUB_IMMEDIATE 0xD1000000u
#define A64_SUBS_IMMEDIATE 0xF1000000u
#define A64_OR_ONES 0xB2400000u /* Sets the low bits, up to and including the bit that its immediate names. */

/* The second source is first multiplied by `scale`, a power of two. */
void a64_scaled(Assembler *a, uint32_t op, int to, int first, int second, int scale);
/* `amount` is from 0 to 4095. */
void a64_immediate(Assembler *a, uint32_t op, int to, int from, int amount);
void a64_move(Assembler *a, int to, int from);
void a64_set(Assembler *a, int reg, uint64_t value);
/* The address of a place in the image, however far away. */
void a64_address(Assembler *a, int reg, int64_t offset);

/* ---- Control flow. Jumps reach 128 MB. ---- */

typedef enum { A64_EQUAL = 0x0, A64_NOT_EQUAL = 0x1, A64_LESS_EQUAL = 0xD, A64_GREATER = 0xC } Condition;

/* Conditionally skips some instructions, at most a megabyte of them. */
void a64_skip(Assembler *a, Condition condition, int instructions);
void a64_jump_back(Assembler *a, Condition condition, int target);
/* Returns a forward jump, to pass to a64_bind_jump at its target. */
int a64_jump_ahead(Assembler *a, Condition condition);
void a64_bind_jump(Assembler *a, int jump);
void a64_call(Assembler *a, int reg);
void a64_return(Assembler *a);

/* ---- Memory ---- */

typedef struct {
  int base, offset; /* The offset is not negative. */
} Address;

/* Two integer registers, or the low halves of two vector registers: `first` and the next. */
typedef struct {
  bool vectors;
  int first;
} RegisterPair;

void a64_push(Assembler *a, RegisterPair pair);
void a64_pop(Assembler *a, RegisterPair pair);

typedef enum { A64_STORE = 0, A64_LOAD = 1 << 22 } Direction;

void a64_transfer(Assembler *a, Direction direction, int reg, Address address);
/* The first `bytes` of a vector register, which are a power of two. A load clears the rest. */
void a64_transfer_vector(Assembler *a, Direction direction, int reg, int bytes, Address address);
/* Transfers one lane of `width` bytes at register `base`, which is then advanced past it. */
void a64_transfer_lane(Assembler *a, Direction direction, int reg, int lane, int width, int base);
void a64_load_every_lane(Assembler *a, int reg, int width, int base);
void a64_prefetch(Assembler *a, Address address); /* Into the second-level cache. */

/* ---- Vector instructions that change the width of lanes. They use the low half of the narrower vector. ---- */

/* Doubles lanes of `width` bytes. */
void a64_widen(Assembler *a, int to, int from, int width, bool is_signed);
/* Halves lanes to `width` bytes, keeping their low bits. */
void a64_narrow(Assembler *a, int to, int from, int width);
