#include "cpu/jit/arm64/encode.h"

enum { INSTRUCTION_BYTES = 4, LONGEST_SKIP = 1 << 18 };

static uint32_t field(int value, int place) { return (uint32_t)value << place; }
static uint32_t signed_field(int value, int bits, int place) { return field(value & ((1 << bits) - 1), place); }
static int log_of(int power) { return __builtin_ctz((unsigned)power); }

void a64_op(Assembler *a, uint32_t op, int to, int first, int second) {
  uint32_t word = op | field(second, 16) | field(first, 5) | field(to, 0);
  bz_put_bytes(a, &word, sizeof word);
}

void a64_scaled(Assembler *a, uint32_t op, int to, int first, int second, int scale) {
  a64_op(a, op | field(log_of(scale), 10), to, first, second);
}

void a64_immediate(Assembler *a, uint32_t op, int to, int from, int amount) {
  a64_op(a, op | field(amount, 10), to, from, 0);
}

void a64_move(Assembler *a, int to, int from) { a64_op(a, 0xAA000000, to, A64_ZERO, from); }

void a64_set(Assembler *a, int reg, uint64_t value) {
  const uint32_t movz = 0xD2800000, movk = 0xF2800000;
  for (int part = 0; part == 0 || value; part++, value >>= 16)
    a64_op(a, (part ? movk : movz) | field(part, 21) | field((uint16_t)value, 5), reg, 0, 0);
}

void a64_address(Assembler *a, int reg, int64_t offset) {
  int64_t distance = a->size - offset;
  a64_op(a, 0x10000000, reg, 0, 0); /* ADR, of this instruction's own address. */
  a64_set(a, A64_FAR, (uint64_t)distance);
  a64_op(a, A64_SUB, reg, reg, A64_FAR);
}

/* ---- Control flow. Distances count instructions, from the jump itself. ---- */

static uint32_t jump_by(int distance) { return 0x14000000 | signed_field(distance, 26, 0); }

void a64_skip(Assembler *a, Condition condition, int instructions) {
  a64_op(a, 0x54000000 | signed_field(instructions + 1, 19, 5), (int)condition, 0, 0);
}

/* A conditional jump has a short range, so a far one is the opposite condition skipping a plain jump. */
static void jump_far(Assembler *a, Condition condition, int target) {
  a64_skip(a, (Condition)(condition ^ 1), 1);
  a64_op(a, jump_by((target - a->size) / INSTRUCTION_BYTES), 0, 0, 0);
}

void a64_jump_back(Assembler *a, Condition condition, int target) {
  int distance = (target - a->size) / INSTRUCTION_BYTES;
  if (distance >= -LONGEST_SKIP)
    a64_skip(a, condition, distance - 1);
  else
    jump_far(a, condition, target);
}

int a64_jump_ahead(Assembler *a, Condition condition) {
  jump_far(a, condition, 0);
  return a->size - INSTRUCTION_BYTES;
}

void a64_bind_jump(Assembler *a, int jump) {
  uint32_t word = jump_by((a->size - jump) / INSTRUCTION_BYTES);
  memcpy(a->bytes + jump, &word, sizeof word);
}

void a64_call(Assembler *a, int reg) { a64_op(a, 0xD63F0000, 0, reg, 0); }
void a64_return(Assembler *a) { a64_op(a, 0xD65F03C0, 0, 0, 0); }

/* ---- Memory ---- */

static void stack(Assembler *a, uint32_t op, RegisterPair pair, int words) {
  a64_op(a, op | signed_field(words, 7, 15) | field(pair.first + 1, 10), pair.first, A64_SP, 0);
}

void a64_push(Assembler *a, RegisterPair pair) { stack(a, pair.vectors ? 0x6D800000 : 0xA9800000, pair, -2); }
void a64_pop(Assembler *a, RegisterPair pair) { stack(a, pair.vectors ? 0x6CC00000 : 0xA8C00000, pair, 2); }

/* An instruction holds an offset of up to 4095 times its size. Any other goes through a register. */
static void transfer(Assembler *a, uint32_t op, int reg, int bytes, Address address) {
  const uint32_t by_immediate = 0x01000000, by_register = 0x00206800;
  if (address.offset % bytes == 0 && address.offset / bytes < 4096) {
    a64_immediate(a, op | by_immediate, reg, address.base, address.offset / bytes);
    return;
  }
  a64_set(a, A64_FAR, (uint64_t)address.offset);
  a64_op(a, op | by_register, reg, address.base, A64_FAR);
}

void a64_transfer(Assembler *a, Direction direction, int reg, Address address) {
  transfer(a, 0xF8000000 | direction, reg, 8, address);
}

void a64_transfer_vector(Assembler *a, Direction direction, int reg, int bytes, Address address) {
  transfer(a, (bytes == 16 ? 0x3C800000 : 0x3C000000 | field(log_of(bytes), 30)) | direction, reg, bytes, address);
}

void a64_transfer_lane(Assembler *a, Direction direction, int reg, int lane, int width, int base) {
  static const uint32_t of_width[] = {[1] = 0x0D9F0000, [2] = 0x0D9F4000, [4] = 0x0D9F8000, [8] = 0x0D9F8400};
  int byte = lane * width;
  a64_op(a, of_width[width] | direction | field(byte / 8, 30) | field(byte % 8, 10), reg, base, 0);
}

void a64_load_every_lane(Assembler *a, int reg, int width, int base) {
  a64_op(a, 0x4D40C000 | field(log_of(width), 10), reg, base, 0);
}

void a64_prefetch(Assembler *a, Address address) { transfer(a, 0xF8800000, 2 /* PLDL2KEEP */, 8, address); }

/* ---- Vectors ---- */

void a64_widen(Assembler *a, int to, int from, int width, bool is_signed) {
  a64_op(a, (is_signed ? 0x0F00A400 : 0x2F00A400) | field(8 * width, 16), to, from, 0);
}

void a64_narrow(Assembler *a, int to, int from, int width) {
  a64_op(a, 0x0E212800 | field(log_of(width), 22), to, from, 0);
}
