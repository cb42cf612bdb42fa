/* The driver takes tens of milliseconds to compile a kernel. So a new one is at first run by an interpreter on the GPU,
 * from a bytecode of its own PTX, which takes microseconds to make and gives the same bits. */
#pragma once

#include "cuda/driver/driver.h"

/* A thread's values lie in slots of 64 bits. What a narrower value leaves of its slot is undefined. */
enum {
  THREAD_SLOT,
  THREADS_SLOT,
  BLOCK_NUMBER_SLOT,
  SHARED_SLOT,
  ARGUMENTS_SLOT,
  FIRST_SPARE_SLOT, /* For the second and third immediates of one instruction. */
  FIRST_FREE_SLOT = FIRST_SPARE_SLOT + 2,
  SLOT_COUNT = 120, /* Within the 1 KB that the driver sets aside for each thread anyway. */
  IMMEDIATE = 255,
};

typedef struct {
  uint8_t result, in[3];
  uint32_t form_and_offset; /* The form is the low byte. The offset is an address's, or a branch's target in bytes. */
  uint64_t immediate;
} Bytecode;

enum { LONGEST_BYTECODE = 8192 };

/* An instruction that the interpreter has. */
typedef struct {
  const char *opcodes; /* It runs the first. The others, after spaces, can be served by that. */
  /* A letter for the result, or '-', and one for each operand: p, h, r or d as in a register's name; g or s for an
   * address in global or shared memory; w for the mask of a whole warp. */
  const char *operands;
} Form;

enum { FORM_EXIT, FORM_JUMP_IF, FORM_JUMP_UNLESS, FORM_BARRIER, FORM_MOVE };
extern const Form bz_forms[];
extern const int bz_form_count;

/* In memory from malloc. Empty if the kernel needs a form or more slots than there are, or memory runs out. */
Bytes bz_assemble(const char *text);
