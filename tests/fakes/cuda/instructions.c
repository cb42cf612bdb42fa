/* What each instruction does, to several lanes of a warp at once. */
#include "floats.h"
#include "ptx.h"
#include <inttypes.h>
#include <stdio.h>

static inline uint64_t *operand(const Instruction *in, Warp *warp, int i) {
  int index = in->operands[i];
  return index < 0 ? warp->constants[~index] : warp->registers[index];
}

static inline int64_t sign_extend(uint64_t x, int width) { return (int64_t)(x << (64 - width)) >> (64 - width); }

static inline uint64_t extend(uint64_t x, Type type) {
  uint64_t sign = (uint64_t)(type.kind == SIGNED) << (type.width - 1);
  return ((x & low_bits(type.width)) ^ sign) - sign;
}

/* Defines an action from its result in one lane, given the sources a, b and c and the instruction's type t. */
#define LANEWISE(name, result)                                                                            \
  static inline uint64_t name##_lane(const Instruction *in, Type t, uint64_t a, uint64_t b, uint64_t c) { \
    return result;                                                                                        \
  }                                                                                                       \
  static void name(const Instruction *shared, Warp *warp, uint32_t lanes) {                               \
    const Instruction in = *shared; /* No store can alias a copy, so the loop vectorises. */              \
    uint64_t *d = operand(&in, warp, 0), *a = operand(&in, warp, 1), *b = operand(&in, warp, 2);          \
    uint64_t *c = operand(&in, warp, 3);                                                                  \
    if (lanes == ALL_LANES)                                                                               \
      for (int i = 0; i < LANES; i++) d[i] = name##_lane(&in, in.type, a[i], b[i], c[i]) & in.keep;       \
    else                                                                                                  \
      EACH_LANE(i, lanes) d[i] = name##_lane(&in, in.type, a[i], b[i], c[i]) & in.keep;                   \
  }

/* Integers. */

static uint64_t high_product(Type t, uint64_t a, uint64_t b) {
  if (t.kind == SIGNED) return (__int128)sign_extend(a, t.width) * sign_extend(b, t.width) >> t.width;
  return (unsigned __int128)a * b >> t.width;
}

static uint64_t quotient(Type t, uint64_t a, uint64_t b) {
  if (!b) return UINT64_MAX; /* PTX leaves it open. */
  if (t.kind != SIGNED) return a / b;
  return sign_extend(b, t.width) == -1 ? -a : (uint64_t)(sign_extend(a, t.width) / sign_extend(b, t.width));
}

static inline bool below(Type t, uint64_t a, uint64_t b) {
  uint64_t sign = (uint64_t)(t.kind == SIGNED) << (t.width - 1);
  return (a ^ sign) < (b ^ sign);
}

static inline uint64_t shift_right(Type t, uint64_t a, uint64_t count) {
  if (t.kind == SIGNED) return sign_extend(a, t.width) >> (count < 64 ? count : 63);
  return count < 64 ? a >> count : 0;
}

static uint64_t bit_field(Type t, uint64_t a, int start, int length) {
  return length ? extend(shift_right(t, a, start), (Type){t.kind, length < 64 ? length : 64}) : 0;
}

static uint64_t permute(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

LANEWISE(move, a)
LANEWISE(pack, a | b << t.width / 2)
LANEWISE(choose, c ? a : b)
LANEWISE(add, a + b)
LANEWISE(subtract, a - b)
LANEWISE(mul_lo, (a * b))
LANEWISE(mul_hi, high_product(t, a, b))
LANEWISE(mul_wide, extend(a, t) * extend(b, t))
LANEWISE(mad_lo, (a * b) + c)
LANEWISE(mad_wide, extend(a, t) * extend(b, t) + c)
LANEWISE(divide, quotient(t, a, b))
LANEWISE(modulo, b ? a - quotient(t, a, b) * b : UINT64_MAX)
LANEWISE(negate, -a)
LANEWISE(absolute, a >> (t.width - 1) ? -a : a)
LANEWISE(minimum, below(t, a, b) ? a : b)
LANEWISE(maximum, below(t, a, b) ? b : a)
LANEWISE(bit_and, (a & b))
LANEWISE(bit_or, a | b)
LANEWISE(bit_xor, a ^ b)
LANEWISE(bit_not, ~a)
LANEWISE(shl, b < 64 ? a << b : 0)
LANEWISE(shr, shift_right(t, a, b))
LANEWISE(bfe, bit_field(t, a, b & 0xff, c & 0xff))
LANEWISE(clz, a ? __builtin_clzll(a) - (64 - t.width) : t.width)
LANEWISE(prmt, permute(b << 32 | a, c))

static void unpack(const Instruction *in, Warp *warp, uint32_t lanes) {
  uint64_t *low = operand(in, warp, 0), *high = operand(in, warp, 1), *whole = operand(in, warp, 2);
  EACH_LANE(i, lanes) {
    low[i] = whole[i] & in->keep;
    high[i] = whole[i] >> in->type.width / 2;
  }
}

/* Floats. Working in double and rounding again is exact for the basic operations on f32, though not for fma. */

static inline double real(Type t, uint64_t x) {
  return t.kind == F32 ? as_f32(x) : t.kind == F64 ? as_f64(x) : t.kind == F16 ? as_f16(x) : as_bf16(x);
}

static inline uint64_t rounded(Type t, double x) {
  if (t.width == 16) return half_bits(x, t.kind == F16 ? F16_FRACTION : BF16_FRACTION);
  return t.kind == F32 ? f32_bits(x) : f64_bits(x);
}

/* These pass over a NaN, and put -0 below +0. */
static inline double lesser(double x, double y) { return isnan(y) || x < y || (x == y && signbit(x)) ? x : y; }
static inline double greater(double x, double y) { return -lesser(-x, -y); }

static inline uint64_t with_sign_of(Type t, uint64_t sign, uint64_t size) {
  return (sign & ~low_bits(t.width - 1)) | (size & low_bits(t.width - 1));
}

static inline uint64_t fma_bf16(uint16_t a, uint16_t b, uint16_t c) {
  return half_bits(fma(as_bf16(a), as_bf16(b), as_bf16(c)), BF16_FRACTION);
}

LANEWISE(add_f32, f32_bits(as_f32(a) + as_f32(b)))
LANEWISE(sub_f32, f32_bits(as_f32(a) - as_f32(b)))
LANEWISE(mul_f32, f32_bits(as_f32(a) * as_f32(b)))
LANEWISE(fma_f32, f32_bits(fmaf(as_f32(a), as_f32(b), as_f32(c))))
LANEWISE(add_f64, f64_bits(as_f64(a) + as_f64(b)))
LANEWISE(sub_f64, f64_bits(as_f64(a) - as_f64(b)))
LANEWISE(mul_f64, f64_bits(as_f64(a) * as_f64(b)))
LANEWISE(fma_f64, f64_bits(fma(as_f64(a), as_f64(b), as_f64(c))))
LANEWISE(fma_pair, fma_bf16(a >> 16, b >> 16, c >> 16) << 16 | fma_bf16(a, b, c))
LANEWISE(div_real, rounded(t, real(t, a) / real(t, b)))
LANEWISE(rcp_real, rounded(t, 1 / real(t, a)))
LANEWISE(sqrt_real, rounded(t, sqrt(real(t, a))))
LANEWISE(neg_real, rounded(t, -real(t, a)))
LANEWISE(abs_real, rounded(t, fabs(real(t, a))))
LANEWISE(min_real, rounded(t, lesser(real(t, a), real(t, b))))
LANEWISE(max_real, rounded(t, greater(real(t, a), real(t, b))))
LANEWISE(min_nan, f32_bits(isunordered(as_f32(a), as_f32(b)) ? NAN : lesser(as_f32(a), as_f32(b))))
LANEWISE(max_nan, f32_bits(isunordered(as_f32(a), as_f32(b)) ? NAN : greater(as_f32(a), as_f32(b))))
LANEWISE(ex2, f32_bits(exp2f(as_f32(a))))
LANEWISE(copy_sign, with_sign_of(t, a, b))

/* Comparisons and conversions. */

static inline bool holds(const Instruction *in, Type t, uint64_t a, uint64_t b) {
  if (!(t.kind & FLOAT)) return in->outcomes & (a == b ? EQUAL : below(t, a, b) ? LESS : GREATER);
  double x = real(t, a), y = real(t, b);
  return in->outcomes & (x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED);
}

static uint64_t saturate(Type t, Type source, double x) {
  uint64_t top = UINT64_C(1) << (t.width - 1);
  if (isnan(x)) return t.width == 64 || source.kind == F64 ? extend(top, t) : 0;
  if (t.kind == UNSIGNED) return x <= 0 ? 0 : x >= 2.0 * top ? low_bits(t.width) : (uint64_t)x;
  return x <= -(double)top ? -top : x >= (double)top ? top - 1 : (uint64_t)(int64_t)x;
}

static uint64_t from_whole(Type t, Type source, double x) {
  return t.kind & FLOAT ? rounded(t, x) : saturate(t, source, x);
}

static uint64_t from_integer(Type t, Type source, uint64_t x) {
  x = extend(x, source);
  bool negative = source.kind == SIGNED && x >> 63;
  if (negative) x = -x;
  /* One sticky bit stands for those that a double would drop, so that the result is rounded only once. */
  if (t.kind != F64 && x >> 53 && x & 0x7ff) x = (x & ~UINT64_C(0x7ff)) | 0x800;
  return rounded(t, negative ? -(double)x : (double)x);
}

LANEWISE(setp, holds(in, t, a, b))
LANEWISE(setp_and, holds(in, t, a, b) && c != in->operand_negated)
LANEWISE(setp_or, holds(in, t, a, b) || c != in->operand_negated)
LANEWISE(cvt_integer, extend(extend(a, in->source), t))
LANEWISE(cvt_to_real, from_integer(t, in->source, a))
LANEWISE(cvt_real, rounded(t, real(in->source, a)))
LANEWISE(cvt_pair, half_bits(as_f32(a), BF16_FRACTION) << 16 | half_bits(as_f32(b), BF16_FRACTION))
LANEWISE(cvt_rzi, from_whole(t, in->source, trunc(real(in->source, a))))
LANEWISE(cvt_rni, from_whole(t, in->source, rint(real(in->source, a))))
LANEWISE(cvt_rmi, from_whole(t, in->source, floor(real(in->source, a))))
LANEWISE(cvt_rpi, from_whole(t, in->source, ceil(real(in->source, a))))

/* Memory. */

static void *refuse(const Instruction *in, Warp *warp, int lane, uint64_t address, Result fault) {
  char why[64];
  snprintf(why, sizeof why, "address 0x%" PRIx64 " is %s", address,
           fault == ILLEGAL_ADDRESS ? "out of bounds" : "misaligned");
  warp_fail(warp, in, lane, fault, why);
  return NULL;
}

static inline unsigned char *locate(const Instruction *in, Warp *warp, int lane, uint64_t base) {
  uint64_t address = base + in->offset, size = in->vector * in->type.width / 8;
  if (in->space == SHARED) address = (uint32_t)address;
  if (address & (size - 1)) return refuse(in, warp, lane, address, MISALIGNED_ADDRESS);
  unsigned char *bytes = span_reach(warp->spaces[in->space], address, size);
  if (bytes && in->space == LOCAL) return bytes + (size_t)lane * MAX_LOCAL;
  if (!bytes && in->space == GLOBAL) {
    warp->spaces[GLOBAL] = memory_find(address);
    bytes = span_reach(warp->spaces[GLOBAL], address, size);
  }
  return bytes ? bytes : refuse(in, warp, lane, address, ILLEGAL_ADDRESS);
}

/* Each size is spelt out so that the copy is inlined. */
static inline void copy_value(void *to, const void *from, int width) {
  switch (width) {
  case 8: memcpy(to, from, 1); break;
  case 16: memcpy(to, from, 2); break;
  case 32: memcpy(to, from, 4); break;
  default: memcpy(to, from, 8);
  }
}

static inline uint64_t read_value(const unsigned char *bytes, int width) {
  uint64_t value = 0;
  copy_value(&value, bytes, width);
  return value;
}

static void load(const Instruction *shared, Warp *warp, uint32_t lanes) {
  const Instruction in = *shared;
  const uint64_t *base = operand(&in, warp, in.vector);
  EACH_LANE(i, lanes) {
    const unsigned char *bytes = locate(&in, warp, i, base[i]);
    for (int k = 0; bytes && k < in.vector; k++, bytes += in.type.width / 8)
      operand(&in, warp, k)[i] = extend(read_value(bytes, in.type.width), in.type) & in.keep;
  }
}

static void store(const Instruction *shared, Warp *warp, uint32_t lanes) {
  const Instruction in = *shared;
  const uint64_t *base = operand(&in, warp, 0);
  EACH_LANE(i, lanes) {
    unsigned char *bytes = locate(&in, warp, i, base[i]);
    for (int k = 0; bytes && k < in.vector; k++, bytes += in.type.width / 8)
      copy_value(bytes, &operand(&in, warp, k + 1)[i], in.type.width);
  }
}

typedef uint64_t Update(const Instruction *in, Type t, uint64_t old, uint64_t b, uint64_t c);

/* An atom has a result before its address, and a red has none. */
static void update(const Instruction *in, Warp *warp, uint32_t lanes, bool has_result, Update *combine) {
  const uint64_t *b = operand(in, warp, has_result + 1), *c = operand(in, warp, has_result + 2);
  EACH_LANE(i, lanes) {
    unsigned char *bytes = locate(in, warp, i, operand(in, warp, has_result)[i]);
    if (!bytes) return;
    uint64_t old = read_value(bytes, in->type.width), value = combine(in, in->type, old, b[i], c[i]);
    copy_value(bytes, &value, in->type.width);
    if (has_result) operand(in, warp, 0)[i] = old;
  }
}

static uint64_t flush(uint64_t f32) { return f32 & 0x7f800000 ? f32 : f32 & 0x80000000; }

static uint64_t sum(const Instruction *in, Type t, uint64_t old, uint64_t b, uint64_t c) {
  if (t.kind == F32 && in->space == GLOBAL) return flush(add_f32_lane(in, t, flush(old), flush(b), c));
  return t.kind & FLOAT ? rounded(t, real(t, old) + real(t, b)) : old + b;
}

static uint64_t swap(const Instruction *in, Type t, uint64_t old, uint64_t b, uint64_t c) { return b; }
static uint64_t swap_if(const Instruction *in, Type t, uint64_t old, uint64_t b, uint64_t c) {
  return old == b ? c : old;
}

#define ATOMIC(name, has_result, combine) \
  static void name(const Instruction *in, Warp *warp, uint32_t lanes) { update(in, warp, lanes, has_result, combine); }
ATOMIC(atom_add, true, sum)
ATOMIC(atom_min, true, minimum_lane)
ATOMIC(atom_max, true, maximum_lane)
ATOMIC(atom_exch, true, swap)
ATOMIC(atom_cas, true, swap_if)
ATOMIC(red_add, false, sum)
ATOMIC(red_min, false, minimum_lane)
ATOMIC(red_max, false, maximum_lane)

/* Shuffles. */

typedef enum { UP, DOWN, BUTTERFLY, INDEX } Direction;

static int source_lane(Direction direction, int lane, int b, int c) {
  int segment = c >> 8 & 31, first = lane & segment, bound = first | (c & 31 & ~segment);
  if (direction == UP) return lane - b >= bound ? lane - b : lane;
  int source = direction == DOWN ? lane + b : direction == BUTTERFLY ? lane ^ b : first | (b & ~segment);
  return source <= bound ? source : lane;
}

static void shuffle(const Instruction *in, Warp *warp, uint32_t lanes, Direction direction) {
  uint64_t *d = operand(in, warp, 0), *b = operand(in, warp, 2), *c = operand(in, warp, 3);
  if (lanes != ALL_LANES || operand(in, warp, 4)[0] != ALL_LANES) {
    warp_fail(warp, in, __builtin_ctz(lanes), LAUNCH_FAILED, "a shuffle needs all 32 lanes");
    return;
  }
  Row a;
  memcpy(a, operand(in, warp, 1), sizeof a);
  for (int i = 0; i < LANES; i++) d[i] = a[source_lane(direction, i, b[i] & 31, c[i] & 0x1fff)];
}

static void shfl_up(const Instruction *in, Warp *warp, uint32_t lanes) { shuffle(in, warp, lanes, UP); }
static void shfl_down(const Instruction *in, Warp *warp, uint32_t lanes) { shuffle(in, warp, lanes, DOWN); }
static void shfl_bfly(const Instruction *in, Warp *warp, uint32_t lanes) { shuffle(in, warp, lanes, BUTTERFLY); }
static void shfl_idx(const Instruction *in, Warp *warp, uint32_t lanes) { shuffle(in, warp, lanes, INDEX); }

static void nothing(const Instruction *in, Warp *warp, uint32_t lanes) {}

/* Float arithmetic without .rn is left out on purpose: ptxas may contract it, so it has no one result. */
const Form forms[] = {
    {"mov", PLAIN | PRED, "tt", .action = move},
    {"mov", BITS, "thh", .action = pack},
    {"mov", BITS, "hht", .action = unpack},
    {"selp", PLAIN, "tttp", .action = choose},
    {"add", INTEGER, "ttt", .action = add},
    {"sub", INTEGER, "ttt", .action = subtract},
    {"mul.lo", INTEGER, "ttt", .action = mul_lo},
    {"mul.hi", INTEGER, "ttt", .action = mul_hi},
    {"mul.wide", INTEGER, "wtt", .action = mul_wide},
    {"mad.lo", INTEGER, "tttt", .action = mad_lo},
    {"mad.wide", INTEGER, "wttw", .action = mad_wide},
    {"div", INTEGER, "ttt", .action = divide},
    {"rem", INTEGER, "ttt", .action = modulo},
    {"neg", SIGNED, "tt", .action = negate},
    {"abs", SIGNED, "tt", .action = absolute},
    {"min", INTEGER, "ttt", .action = minimum},
    {"max", INTEGER, "ttt", .action = maximum},
    {"and", BITS | PRED, "ttt", .action = bit_and},
    {"or", BITS | PRED, "ttt", .action = bit_or},
    {"xor", BITS | PRED, "ttt", .action = bit_xor},
    {"not", BITS | PRED, "tt", .action = bit_not},
    {"shl", BITS, "ttu", .action = shl},
    {"shr", BITS | INTEGER, "ttu", .action = shr},
    {"bfe", INTEGER, "ttuu", .action = bfe},
    {"clz", BITS, "ut", .action = clz},
    {"prmt", BITS, "uuuu", .action = prmt},
    {"add.rn", F32, "ttt", .action = add_f32},
    {"sub.rn", F32, "ttt", .action = sub_f32},
    {"mul.rn", F32, "ttt", .action = mul_f32},
    {"fma.rn", F32, "tttt", .action = fma_f32},
    {"add.rn", F64, "ttt", .action = add_f64},
    {"sub.rn", F64, "ttt", .action = sub_f64},
    {"mul.rn", F64, "ttt", .action = mul_f64},
    {"fma.rn", F64, "tttt", .action = fma_f64},
    {"fma.rn.bf16x2", 0, "uuuu", .action = fma_pair},
    {"div.rn", F32 | F64, "ttt", .action = div_real},
    {"rcp.rn", F32 | F64, "tt", .action = rcp_real},
    {"sqrt.rn", F32 | F64, "tt", .action = sqrt_real},
    {"neg", F32 | F64, "tt", .action = neg_real},
    {"abs", F32 | F64, "tt", .action = abs_real},
    {"min", F32 | F64, "ttt", .action = min_real},
    {"max", F32 | F64, "ttt", .action = max_real},
    {"min.NaN", F32, "ttt", .action = min_nan},
    {"max.NaN", F32, "ttt", .action = max_nan},
    {"ex2.approx", F32, "tt", .action = ex2},
    {"copysign", F32 | F64, "ttt", .action = copy_sign},
    {"setp", PLAIN, "ptt", .action = setp},
    {"setp.and", PLAIN, "pttp", .action = setp_and},
    {"setp.or", PLAIN, "pttp", .action = setp_or},
    {"cvt", INTEGER, "TS", .action = cvt_integer, .source_kinds = INTEGER},
    {"cvt", F32, "TS", .action = cvt_real, .source_kinds = F16 | BF16 | F32},
    {"cvt", F64, "TS", .action = cvt_real, .source_kinds = FLOAT},
    {"cvt.rn", FLOAT, "TS", .action = cvt_to_real, .source_kinds = INTEGER},
    {"cvt.rn", F16 | BF16, "TS", .action = cvt_real, .source_kinds = FLOAT},
    {"cvt.rn", F32, "TS", .action = cvt_real, .source_kinds = F64},
    {"cvt.rn.bf16x2", F32, "ttt", .action = cvt_pair},
    {"cvt.rzi", INTEGER | FLOAT, "TS", .action = cvt_rzi, .source_kinds = FLOAT},
    {"cvt.rni", INTEGER | FLOAT, "TS", .action = cvt_rni, .source_kinds = FLOAT},
    {"cvt.rmi", INTEGER | FLOAT, "TS", .action = cvt_rmi, .source_kinds = FLOAT},
    {"cvt.rpi", INTEGER | FLOAT, "TS", .action = cvt_rpi, .source_kinds = FLOAT},
    {"ld", PLAIN, "va", .action = load},
    {"st", PLAIN, "av", .action = store},
    {"atom.add", INTEGER | F32 | F64, "tat", .action = atom_add},
    {"atom.min", INTEGER, "tat", .action = atom_min},
    {"atom.max", INTEGER, "tat", .action = atom_max},
    {"atom.exch", BITS, "tat", .action = atom_exch},
    {"atom.cas", BITS, "tatt", .action = atom_cas},
    {"red.add", INTEGER | F32 | F64, "at", .action = red_add},
    {"red.min", INTEGER, "at", .action = red_min},
    {"red.max", INTEGER, "at", .action = red_max},
    {"griddepcontrol.wait", 0, "", .action = nothing},
    {"griddepcontrol.launch_dependents", 0, "", .action = nothing},
    {"shfl.sync.up", BITS, "uuuuu", .action = shfl_up, .flow = SHUFFLE},
    {"shfl.sync.down", BITS, "uuuuu", .action = shfl_down, .flow = SHUFFLE},
    {"shfl.sync.bfly", BITS, "uuuuu", .action = shfl_bfly, .flow = SHUFFLE},
    {"shfl.sync.idx", BITS, "uuuuu", .action = shfl_idx, .flow = SHUFFLE},
    {"bar.warp.sync", 0, "u", .flow = WARP_BARRIER},
    {"bar.sync", 0, "u", .flow = BLOCK_BARRIER},
    {"barrier.sync", 0, "u", .flow = BLOCK_BARRIER},
    {"bra", 0, "l", .flow = BRANCH},
    {"ret", 0, "", .flow = EXIT},
    {0},
};
