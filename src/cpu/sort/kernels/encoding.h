/* From items to keys and back, and passes that only read them. */
#pragma once

#include "cpu/sort/kernels/lanes.h"

#define INFINITE_KEY ((SignedKey)(KEY_BITS == 32 ? 0x7f800000 : 0x7ff0000000000000))

/* Turns a sign and a magnitude into two's complement, or back. Both zeros give 0. */
TEMPLATE Keys other_sign_form(Keys x) {
  UnsignedKeys negative = (UnsignedKeys)(x < 0);
  return (Keys)(((UnsignedKeys)x ^ negative >> 1) - negative);
}

/* By the real part and then the imaginary, which is in the high word. */
TEMPLATE Keys complex_keys(Keys x) {
  Signed magnitudes = (Signed)x & INT32_MAX, negative = (Signed)x < 0;
  UnsignedKeys parts = (UnsignedKeys)((magnitudes ^ negative) - negative);
  Keys keys = (Keys)(parts << KEY_BITS / 2 | (parts ^ (UnsignedKey)LEAST_KEY) >> KEY_BITS / 2);
  return choose_keys((Keys)(magnitudes > 0x7f800000) == 0, keys, splat_key(GREATEST_KEY));
}

TEMPLATE Keys keys_of(Keys x, DtypeKind kind) {
  if (kind == KIND_FLOAT) {
    Keys magnitude = x & GREATEST_KEY, negative = x < 0;
    return choose_keys(magnitude > INFINITE_KEY, splat_key(GREATEST_KEY), (magnitude ^ negative) - negative);
  }
  if (KEY_BITS == 64 && kind == KIND_COMPLEX) return complex_keys(x);
  return x ^ (kind == KIND_UNSIGNED ? LEAST_KEY : 0);
}

/* Not for complex numbers. */
TEMPLATE Keys items_of(Keys keys, DtypeKind kind) {
  return kind == KIND_FLOAT ? other_sign_form(keys) : keys ^ (kind == KIND_UNSIGNED ? LEAST_KEY : 0);
}

TEMPLATE Keys keys_at(Items items, int64_t i) { return keys_of(load_until(items.data, i, items.count), items.kind); }

/* The lanes in which a NaN or a -0 has been seen. */
typedef struct {
  Keys nan, zero;
} Lossy;

TEMPLATE Keys keys_seen(Keys x, DtypeKind kind, Lossy *seen) {
  Keys keys = keys_of(x, kind);
  if (kind == KIND_FLOAT) *seen = (Lossy){seen->nan | (keys == GREATEST_KEY), seen->zero | (x == LEAST_KEY)};
  return keys;
}

TEMPLATE int losses_in(Lossy seen) {
  return (lanes_of(seen.nan) ? LOST_NAN : 0) | (lanes_of(seen.zero) ? LOST_ZERO : 0);
}

/* Whether all the items are surely on that side of the item `bound`. Comparing floats as such saves encoding them. A
 * NaN, or a subnormal that is flushed to zero, can only make the answer false. */
TEMPLATE bool all_on_side(Keys x, int side, Keys bound, DtypeKind kind) {
  Keys a = side == BELOW ? x : bound, b = side == BELOW ? bound : x;
  if (kind != KIND_FLOAT) return lanes_below(keys_of(a, kind), keys_of(b, kind)) == ALL_LANES;
  return lanes_of(KEY_BITS == 32 ? (Keys)((Floats)a < (Floats)b) : (Keys)((Doubles)a < (Doubles)b)) == ALL_LANES;
}

static void encode(char *keys, Items items) {
  for (int64_t i = 0; i < items.count; i += KEY_LANES) store_until(keys, i, items.count, keys_at(items, i));
}

static void fill(char *to, int64_t count, int64_t key, DtypeKind kind) {
  Keys x = items_of(splat_key(key), kind);
  for (int64_t i = 0; i < count; i += KEY_LANES) store_until(to, i, count, x);
}

static Survey survey(Items items) {
  Keys first = splat_key(keys_at(items, 0)[0]), low = first, high = first, varying = {0};
  for (int64_t i = 0; i < items.count; i += KEY_LANES) {
    Keys x = keys_at(items, i);
    if (items.count - i < KEY_LANES) x = choose_keys(first_keys(items.count - i), x, first);
    low = lesser(low, x);
    high = greater(high, x);
    varying |= x ^ first;
  }
  FULLY_UNROLLED for (int round = 0; round < LOG2(KEY_LANES); round++) {
    low = lesser(low, partners(low, 1 << round));
    high = greater(high, partners(high, 1 << round));
    varying |= partners(varying, 1 << round);
  }
  return (Survey){{low[0], high[0]}, varying[0]};
}

static Trend trend(Items items) {
  Items next = {items.data + KEY_BYTES, items.count - 1, items.kind};
  LaneSet falls = 0, rises = 0;
  for (int64_t i = 0; i < next.count && !(falls && rises); i += KEY_LANES) {
    Keys x = keys_at(items, i), y = keys_at(next, i);
    falls |= lanes_below(y, x) & lanes_until(i, next.count);
    rises |= lanes_below(x, y) & lanes_until(i, next.count);
  }
  return !falls ? ASCENDING : !rises ? DESCENDING : UNORDERED;
}

/* ---- Keys packed with their positions ---- */

TEMPLATE void store_words(char *to, int64_t i, int64_t end, Keys x) {
  Keys words = KEY_WORDS == 1 ? x : shuffled(x, x, LANE_NUMBERS * 2 % LANES);
  if (end - i >= KEY_LANES)
    memcpy(to + 4 * i, &words, 4 * (size_t)KEY_LANES);
  else
    store_first(to + 4 * i, (Floats)words, 4 * (end - i));
}

typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES)));

/* The words of half a vector, extended with zeros. */
TEMPLATE Longs longs_of(Keys x, int half) {
  return (Longs)shuffled(x, (Keys){0}, LANE_NUMBERS / 2 + (uint32_t)half * LANES / 2 + LANE_NUMBERS % 2 * LANES);
}

static void pack(char *to, int size, Items items, int64_t first_position, Packing p) {
  UnsignedKeys positions = (UnsignedKeys)KEY_NUMBERS + (UnsignedKey)first_position;
  for (int64_t i = 0; i < items.count; i += KEY_LANES, positions += KEY_LANES) {
    UnsignedKeys x = ((UnsignedKeys)keys_at(items, i) - (UnsignedKey)p.low) >> p.dropped;
    if (size == KEY_BYTES)
      store_until(to, i, items.count, (Keys)(x << p.position_bits | positions));
    else if (KEY_BITS == 64)
      store_words(to, i, items.count, (Keys)(x << p.position_bits | positions));
    else
      FULLY_UNROLLED for (int half = 0; half < 2; half++) {
        Longs wide = longs_of((Keys)x, half) << p.position_bits | longs_of((Keys)positions, half);
        int64_t word = 2 * i + half * LANES, end = 2 * (int64_t)items.count;
        if (word < end) store_until(to, word, end, (Keys)wide);
      }
  }
}

static void unpack(uint32_t *positions, const char *packed, int64_t count, int position_bits) {
  SignedKey mask = (SignedKey)(((int64_t)1 << position_bits) - 1);
  for (int64_t i = 0; i < count; i += KEY_LANES)
    store_words((char *)positions, i, count, load_until(packed, i, count) & mask);
}

static int64_t find_tie(const char *packed, int64_t count, int position_bits) {
  Keys limit = splat_key((int64_t)1 << position_bits);
  for (int64_t i = 0; i < count - 1; i += KEY_LANES) {
    Keys differences = load_until(packed, i, count) ^ load_until(packed, i + 1, count);
    LaneSet ties = lanes_below(differences, limit) & lanes_until(i, count - 1);
    if (ties) return i + __builtin_ctz(ties);
  }
  return count;
}
