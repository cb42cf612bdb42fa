#include "cpu/jit/x86/encode.h"

/* One instruction, of at most 15 bytes, gathered so that it goes into the image at once. */
typedef struct {
  uint8_t bytes[16];
  int size;
} Encoding;

static void byte(Encoding *e, int value) { e->bytes[e->size++] = (uint8_t)value; }

static void word(Encoding *e, int32_t value) {
  memcpy(e->bytes + e->size, &value, sizeof value);
  e->size += (int)sizeof value;
}

static void finish(Assembler *a, const Encoding *e) { bz_put_bytes(a, e->bytes, e->size); }

static int high_bit(int reg) { return reg >> 3 & 1; } /* Clear for RIP and NO_REGISTER. */

/* The R, X and B bits of a REX or VEX prefix. */
static int extension(int reg, Rm rm) { return high_bit(reg) << 2 | high_bit(rm.index) << 1 | high_bit(rm.base); }

enum { EVEX = 0x62 };

/* `trailing` counts the instruction's bytes after these, which an offset from RIP must skip. */
static void operands(const Assembler *a, Encoding *e, int reg, Rm rm, int trailing) {
  int middle = (reg & 7) << 3;
  if (!rm.memory) {
    byte(e, 0xC0 | middle | (rm.base & 7));
  } else if (rm.base == RIP) {
    byte(e, middle | 5);
    word(e, rm.offset - (a->size + e->size + 4 + trailing));
  } else {
    /* AVX-512 scales a short offset by a size that depends on the instruction. */
    bool short_offset = e->bytes[0] == EVEX ? rm.offset == 0 : rm.offset >= INT8_MIN && rm.offset <= INT8_MAX;
    bool needs_sib = rm.index != NO_REGISTER || (rm.base & 7) == RSP;
    byte(e, (short_offset ? 0x40 : 0x80) | middle | (needs_sib ? RSP : rm.base & 7));
    int index = rm.index == NO_REGISTER ? RSP : rm.index & 7;
    if (needs_sib) byte(e, __builtin_ctz((unsigned)rm.scale) << 6 | index << 3 | (rm.base & 7));
    if (short_offset)
      byte(e, rm.offset);
    else
      word(e, rm.offset);
  }
}

static Encoding integer(const Assembler *a, int code, int reg, Rm rm) {
  Encoding e = {{(uint8_t)(0x48 | extension(reg, rm)), (uint8_t)code}, 2};
  operands(a, &e, reg, rm, 0);
  return e;
}

void x86_op(Assembler *a, IntegerOp op, int reg, Rm rm) {
  Encoding e = integer(a, (int)op, reg, rm);
  finish(a, &e);
}

static void with_constant(Assembler *a, int code, int reg, int32_t value) {
  Encoding e = integer(a, code, 0, x86_register(reg));
  word(&e, value);
  finish(a, &e);
}

void x86_add(Assembler *a, int reg, int32_t amount) { with_constant(a, 0x81, reg, amount); }
void x86_test(Assembler *a, int reg, int32_t bits) { with_constant(a, 0xF7, reg, bits); }

void x86_set(Assembler *a, int reg, uint64_t value) {
  finish(a, &(Encoding){{(uint8_t)(0x48 | high_bit(reg)), (uint8_t)(0xB8 | (reg & 7))}, 2});
  bz_put_bytes(a, &value, sizeof value);
}

static void stack(Assembler *a, int code, int reg) {
  finish(a, &(Encoding){{(uint8_t)(0x40 | high_bit(reg)), (uint8_t)(code | (reg & 7))}, 2});
}

void x86_push(Assembler *a, int reg) { stack(a, 0x50, reg); }
void x86_pop(Assembler *a, int reg) { stack(a, 0x58, reg); }
void x86_return(Assembler *a) { finish(a, &(Encoding){{0xC3}, 1}); }
void x86_sfence(Assembler *a) { finish(a, &(Encoding){{0x0F, 0xAE, 0xF8}, 3}); }
void x86_vzeroupper(Assembler *a) { finish(a, &(Encoding){{0xC5, 0xF8, 0x77}, 3}); }

void x86_prefetch(Assembler *a, Rm rm) {
  Encoding e = {{(uint8_t)(0x40 | extension(0, rm)), 0x0F, 0x18}, 3};
  operands(a, &e, 2, rm, 0);
  finish(a, &e);
}

void x86_call(Assembler *a, int reg) {
  Encoding e = integer(a, 0xFF, 2, x86_register(reg));
  finish(a, &e);
}

void x86_jump_back(Assembler *a, Condition condition, int target) {
  Encoding e = {{0x0F, (uint8_t)(0x80 | condition)}, 2};
  word(&e, target - (a->size + 6));
  finish(a, &e);
}

int x86_jump_ahead(Assembler *a, Condition condition) {
  x86_jump_back(a, condition, 0);
  return a->size;
}

void x86_bind_jump(Assembler *a, int jump) {
  int32_t distance = a->size - jump;
  memcpy(a->bytes + jump - sizeof distance, &distance, sizeof distance);
}

static void finish_vector(Assembler *a, Encoding *e, Opcode op, int reg, Rm rm, int immediate) {
  byte(e, op.code);
  operands(a, e, reg, rm, immediate != NO_IMMEDIATE);
  if (immediate != NO_IMMEDIATE) byte(e, immediate);
  finish(a, e);
}

void x86_vex(Assembler *a, Opcode op, int bytes, int reg, int source, Rm rm, int immediate) {
  Encoding e = {.size = 0};
  int inverted = ~extension(reg, rm) & 7, last = (~source & 15) << 3 | (bytes == 32) << 2 | op.prefix;
  if (op.map == MAP_0F && (inverted & 3) == 3) { /* Every instruction that we use from that map ignores `w`. */
    byte(&e, 0xC5);
    byte(&e, (inverted & 4) << 5 | last);
  } else {
    byte(&e, 0xC4);
    byte(&e, inverted << 5 | op.map);
    byte(&e, op.w << 7 | last);
  }
  finish_vector(a, &e, op, reg, rm, immediate);
}

/* If `rm` is a register, its fifth bit goes in the X bit, which otherwise extends an index register. */
static Encoding evex_prefix(Opcode op, int bytes, int reg, int source, Rm rm, int mask) {
  Encoding e = {{EVEX}, 1};
  int extensions = (extension(reg, rm) | (rm.memory ? 0 : rm.base >> 4 << 1)) << 1 | reg >> 4;
  byte(&e, (~extensions & 15) << 4 | op.map);
  byte(&e, op.w << 7 | (~source & 15) << 3 | 4 | op.prefix);
  byte(&e, bytes / 32 << 5 | (~source & 16) >> 1 | mask);
  return e;
}

void x86_vector(Assembler *a, Opcode op, int bytes, int reg, int source, Rm rm, int immediate) {
  if (!x86_has_evex(a)) {
    x86_vex(a, op, bytes, reg, source, rm, immediate);
    return;
  }
  Encoding e = evex_prefix(op, bytes, reg, source, rm, 0);
  finish_vector(a, &e, op, reg, rm, immediate);
}

void x86_masked(Assembler *a, Opcode op, int bytes, int reg, Rm rm, int mask) {
  Encoding e = evex_prefix(op, bytes, reg, 0, rm, mask);
  finish_vector(a, &e, op, reg, rm, NO_IMMEDIATE);
}
