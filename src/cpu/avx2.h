/* What the AVX2 target's files share. They write AVX2 code, and do not run any themselves. */
#pragma once

#include "cpu/x86.h"

/* Integer registers, all preserved by calls. LIMIT is a loop's last column; in the tail, minus the columns left. */
enum { CURSORS = RBX, LIMIT = RBP, COLUMN = R12, COLUMNS = R13, ROWS = R14, WORKSPACE = R15 };
/* The vector registers that are not allocated. */
enum { TEMP0 = 14, TEMP1 = 15 };

/* At the start of every image. */
typedef struct {
  uint8_t ones[32], zeros[32]; /* A window that straddles the two masks a tail. */
  uint32_t sign32[8];
  uint64_t sign64[4];
  uint32_t even_lanes[8];
  uint8_t low_bytes[32], low_halves[32];
} Tables;

#define TABLE(name) x86_at(RIP, offsetof(Tables, name))

#define OP_0F(prefix, code) ((Opcode){prefix, MAP_0F, code, 0})
#define OP_38(code) ((Opcode){PREFIX_66, MAP_0F38, code, 0})
#define OP_3A(code) ((Opcode){PREFIX_66, MAP_0F3A, code, 0})

#define VMOVUPS OP_0F(NO_PREFIX, 0x10)
#define VBLENDVPS OP_3A(0x4A)
#define VEXTRACTF128 OP_3A(0x19)
#define VPMOVZXWD OP_38(0x33)

static inline Rm avx2_rm(Loc loc) {
  return loc.kind == IN_REGISTER ? x86_register(loc.at) : x86_at(loc.kind == IN_IMAGE ? RIP : WORKSPACE, loc.at);
}

/* Whether vectors of this type fill a register. In a loop with 64-bit values, the 32-bit ones take half. */
static inline bool avx2_is_full(const Assembler *a, Lane type) { return a->lanes * bz_lane_size(type) == 32; }

/* The register that holds `loc`, after loading it into `spare` if it is in memory. */
int avx2_in_register(Assembler *a, Loc loc, int spare);
/* Packs the low `width` bytes of each 32-bit lane at the start of TEMP0. */
void avx2_pack(Assembler *a, Loc from, int width);

bool avx2_can_compute(const Inst *inst);
void avx2_compute(Assembler *a, const Inst *inst, int to, const Loc in[3]);
