/* The x86 targets: moving whole vectors, and single items. */
#include "cpu/jit/x86/target.h"

#define VMOVUPS_STORE ((Opcode)PS(0x11))
#define VMOVNTPS ((Opcode)PS(0x2B))
#define VMOVD_STORE ((Opcode)P66(0x7E, 0))
#define VMOVQ_STORE ((Opcode)P66(0xD6, 1))
#define VPEXTRB ((Opcode)P3A(0x14, 0))
#define VPEXTRW ((Opcode)P3A(0x15, 0))
#define VEXTRACTF128 ((Opcode)P3A(0x19, 0))
#define VEXTRACTF64X4 ((Opcode)P3A(0x1B, 1))
#define VPSRLDQ ((Opcode)P66(0x73, 0)) /* With 3 in place of a register. */

int x86_in_register(Assembler *a, Loc loc, int temp) {
  if (loc.kind == IN_REGISTER) return loc.at;
  x86_move(a, bz_register(temp), loc);
  return temp;
}

void x86_move(Assembler *a, Loc to, Loc from) {
  if (to.kind == IN_REGISTER) {
    x86_vector(a, VMOVUPS, a->vector_bytes, to.at, 0, x86_rm(from), NO_IMMEDIATE);
    return;
  }
  if (from.kind != IN_REGISTER) x86_vector(a, VMOVUPS, a->vector_bytes, TEMP0, 0, x86_rm(from), NO_IMMEDIATE);
  x86_store_bytes(a, x86_rm(to), from.kind == IN_REGISTER ? from.at : TEMP0, a->vector_bytes, false);
}

void x86_shift_down(Assembler *a, int to, int from, int bytes) {
  if (bytes >= 16)
    x86_vector(a, bytes == 16 ? VEXTRACTF128 : VEXTRACTF64X4, 2 * bytes, from, 0, x86_register(to), 1);
  else
    x86_vector(a, VPSRLDQ, 16, 3, to, x86_register(from), bytes);
}

Opcode x86_extension(const Inst *inst) {
  return (Opcode)P38((bz_lane_is_signed(inst->type) ? 0x21 : 0x31) + (inst->width == 2 ? 2 : 0), 0);
}

void x86_load(Assembler *a, const Inst *inst, int to, Rm from) {
  static const uint8_t vpbroadcast[] = {[1] = 0x78, [2] = 0x79, [4] = 0x58, [8] = 0x59};
  if (inst->invariant) {
    Opcode op = P38(vpbroadcast[inst->width], inst->width == 8 && x86_has_evex(a));
    x86_vector(a, op, a->vector_bytes, to, 0, x86_at(from.base, 0), NO_IMMEDIATE);
    if (inst->width >= 4) return;
    from = x86_register(to);
  }
  x86_vector(a, inst->width < 4 ? x86_extension(inst) : VMOVUPS, x86_bytes_of(a, inst->type), to, 0, from,
             NO_IMMEDIATE);
}

void x86_store_bytes(Assembler *a, Rm to, int from, int bytes, bool nontemporal) {
  Opcode op = bytes == 4 ? VMOVD_STORE : bytes == 8 ? VMOVQ_STORE : nontemporal ? VMOVNTPS : VMOVUPS_STORE;
  if (bytes < 4)
    x86_vector(a, bytes == 1 ? VPEXTRB : VPEXTRW, 16, from, 0, to, 0);
  else
    x86_vector(a, op, bytes, from, 0, to, NO_IMMEDIATE);
}

void x86_prefetch_columns(Assembler *a, const Inst *inst, int columns) {
  for (int ahead = 0; ahead < columns; ahead += CACHE_LINE / inst->width) x86_prefetch(a, x86_address(a, inst, ahead));
}

void x86_store_first_lane(Assembler *a, const Inst *inst, int from) {
  x86_store_bytes(a, x86_at(x86_address(a, inst, 0).base, 0), from, inst->width, false);
}
