/* What the NEON target's files share. They write NEON code, and do not run any themselves.
 *
 * In a loop with 64-bit values, the 32-bit ones fill the low half of a register, and the rest may be anything. */
#pragma once

#include "cpu/jit/arm64/encode.h"

/* Integer registers, all preserved by calls. LIMIT is a loop's last column; in the tail, the columns left. */
enum { CURSORS = 19, LIMIT, COLUMN, COLUMNS, ROWS, WORKSPACE, IMAGE };
/* The vector registers that are not allocated. Operand k of a micro-op is loaded into TEMP0 + k if it is in memory. */
enum { TEMP0 = 28, TEMP1, TEMP2, TEMP3 };

/* At the start of every image. */
typedef struct {
  uint8_t ones[16], zeros[16]; /* A vector loaded across these two is the mask of a tail. */
  int32_t lowest32[4];
  int64_t lowest64[2];
  float float_past32[4]; /* The first numbers that are too large for a signed integer. */
  double double_past32[2], double_past64[2];
} Tables;

#define TABLE(name) ((Loc){IN_IMAGE, offsetof(Tables, name)})

#define ORR 0x4EA01C00u

/* Emits nothing if `to` and `from` are the same register. */
void neon_move(Assembler *a, Loc to, Loc from);
/* The register that holds `loc`, after loading it into `temp` if it is in memory. */
int neon_in_register(Assembler *a, Loc loc, int temp);
/* The bits of `chosen` where the mask has them set, and elsewhere those of `otherwise`. `to` may be any of the three.
 */
void neon_select(Assembler *a, int to, int mask, int chosen, int otherwise);

bool neon_can_compute(const Assembler *a, const Inst *inst);
bool neon_prefers_memory(const Inst *inst, int operand);
void neon_compute(Assembler *a, const Inst *inst, int to, const Loc in[3]);
