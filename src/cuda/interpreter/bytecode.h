/* The bytecode of the GPU's interpreter. The driver takes tens of milliseconds to compile a kernel, so a new kernel is
 * at first run by an interpreter on the GPU. The bytecode is assembled from the kernel's PTX in microseconds, and gives
 * the same bits. */
#pragma once

#include "cuda/driver/driver.h"

/* Each thread has registers of 64 bits, in local memory. The upper bits of a narrower value are undefined. */
enum {
  THREAD_REGISTER,
  THREADS_REGISTER,
  BLOCK_REGISTER,
  SHARED_REGISTER,
  ARGUMENTS_REGISTER,
  FIRST_TEMP_REGISTER, /* For the second and third immediates of one instruction. */
  FIRST_FREE_REGISTER = FIRST_TEMP_REGISTER + 2,
  VM_REGISTERS = 120, /* Within the 1 KB that the driver sets aside for each thread anyway. */
  IMMEDIATE = 255,
};

typedef struct {
  uint8_t result, in[3];
  /* The low byte indexes bz_vm_ops. The rest is an address's offset, or a jump's target in bytes. */
  uint32_t op_and_offset;
  uint64_t immediate;
} Bytecode;

enum { LONGEST_BYTECODE = 8192 };

/* An instruction that the interpreter has. */
typedef struct {
  const char *opcodes; /* PTX opcodes between spaces. The first is run, and serves for the others too. */
  /* A letter for the result, or '-', and one for each operand: p, h, r or d as in a register's name; g or s for an
   * address in global or shared memory; w for the mask of a whole warp. */
  const char *operands;
} VmOp;

enum { VM_EXIT, VM_JUMP_IF, VM_JUMP_UNLESS, VM_BARRIER, VM_MOVE };
extern const VmOp bz_vm_ops[];
extern const int bz_vm_op_count;

/* Returns bytecode in memory from malloc. Empty if the kernel needs an op that the interpreter lacks or too many
 * registers, or if memory runs out. */
Bytes bz_assemble(const char *text);
