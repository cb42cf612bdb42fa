#include "cpu/move/moves.h"

typedef void PlaceFn(Move move, char *to, const char *from, size_t size);

/* `size` is the constant for which `place` is specialised. */
TEMPLATE void at_each_place(PlaceFn *place, size_t size, Move move, const BoxAxis *two, char *to, const char *from) {
  BoxAxis rows = two[0], columns = two[1];
  for (; rows.count > 0; rows.count--, to += rows.to, from += rows.from)
    for (int64_t c = 0; c < columns.count; c++) place(move, to + c * columns.to, from + c * columns.from, size);
}

/* ---- Runs ---- */

TEMPLATE void move_items(size_t size, const BoxAxis *two, char *to, const char *from) {
  BoxAxis rows = two[0], columns = two[1];
  for (; rows.count > 0; rows.count--, to += rows.to, from += rows.from) {
    char *target = to;
    const char *source = from;
    int64_t left = columns.count;
    for (; left >= 4; left -= 4, target += 4 * columns.to, source += 4 * columns.from)
      UNROLLED for (int i = 0; i < 4; i++) memcpy(target + i * columns.to, source + i * columns.from, size);
    for (; left > 0; left--, target += columns.to, source += columns.from) memcpy(target, source, size);
  }
}

/* A run of `size` to twice `size` bytes, as two moves that may overlap. */
TEMPLATE void move_ends(Move move, char *to, const char *from, size_t size) {
  memcpy(to, from, size);
  memcpy(to + move.bytes - size, from + move.bytes - size, size);
}

TEMPLATE void move_long_run(Move move, char *to, const char *from, size_t size) {
  memcpy(to, from, (size_t)move.bytes);
}

void bz_move_runs(const Move *move, const BoxAxis *two, char *to, const char *from) {
  switch (move->bytes) {
  case 1: move_items(1, two, to, from); return;
  case 2: move_items(2, two, to, from); return;
  case 4: move_items(4, two, to, from); return;
  case 8: move_items(8, two, to, from); return;
  case 16: move_items(16, two, to, from); return;
  default: break;
  }
  switch (63 - __builtin_clzll((uint64_t)move->bytes - 1)) {
  case 1: at_each_place(move_ends, 2, *move, two, to, from); break;
  case 2: at_each_place(move_ends, 4, *move, two, to, from); break;
  case 3: at_each_place(move_ends, 8, *move, two, to, from); break;
  case 4: at_each_place(move_ends, 16, *move, two, to, from); break;
  case 5: at_each_place(move_ends, 32, *move, two, to, from); break;
  case 6: at_each_place(move_ends, 64, *move, two, to, from); break;
  default: at_each_place(move_long_run, 0, *move, two, to, from);
  }
}

/* ---- Repeats ---- */

TEMPLATE Quad splat_item(const char *from, size_t size) {
  union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
  } item;
  memcpy(&item, from, size);
  if (size == 1) return (Quad)((Lane8){0} + item.u8);
  if (size == 2) return (Quad)((Lane16){0} + item.u16);
  return size == 4 ? (Quad){0} + item.u32 : (Quad)((Lane64){0} + item.u64);
}

TEMPLATE void fill_short(Move move, char *to, const char *from, size_t size) {
  Quad lane = splat_item(from, size);
  memcpy(to, &lane, LANE_BYTES);
  if (move.bytes > 2 * LANE_BYTES) {
    memcpy(to + LANE_BYTES, &lane, LANE_BYTES);
    memcpy(to + move.bytes - 2 * LANE_BYTES, &lane, LANE_BYTES);
  }
  memcpy(to + move.bytes - LANE_BYTES, &lane, LANE_BYTES);
}

TEMPLATE void fill_long(Move move, char *to, const char *from, size_t size) {
  enum { MEMSET_BYTES = 512 };
  Quad lane = splat_item(from, size);
  if (move.bytes >= MEMSET_BYTES && (size == 1 || !(lane[0] | lane[1]))) {
    memset(to, (uint8_t)lane[0], (size_t)move.bytes);
    return;
  }
  for (int64_t done = 0; done < move.bytes; done += CACHE_LINE) {
    char *line = to + MIN(done, move.bytes - CACHE_LINE);
    UNROLLED for (int at = 0; at < CACHE_LINE; at += LANE_BYTES) memcpy(line + at, &lane, LANE_BYTES);
  }
}

TEMPLATE void for_unit(PlaceFn *place, const Move *move, const BoxAxis *two, char *to, const char *from) {
  switch (move->unit) {
  case 1: at_each_place(place, 1, *move, two, to, from); break;
  case 2: at_each_place(place, 2, *move, two, to, from); break;
  case 4: at_each_place(place, 4, *move, two, to, from); break;
  default: at_each_place(place, 8, *move, two, to, from);
  }
}

void bz_move_fills(const Move *move, const BoxAxis *two, char *to, const char *from) {
  if (move->bytes <= CACHE_LINE)
    for_unit(fill_short, move, two, to, from);
  else
    for_unit(fill_long, move, two, to, from);
}

TEMPLATE void replicate(Move move, char *to, const char *from, size_t size) {
  for (int64_t done = move.unit; done < move.bytes; done *= 2)
    memcpy(to + done, to, (size_t)MIN(done, move.bytes - done));
}

void bz_move_replications(const Move *move, const BoxAxis *two, char *to, const char *from) {
  at_each_place(replicate, 0, *move, two, to, from);
}

/* ---- Transposes ---- */

TEMPLATE void transpose_lanes(Move move, char *to, const char *from, size_t size) {
  bz_transpose_lanes(to, move.to_row, from, move.from_row, (int)size);
}

/* A square touches too many rows for the hardware prefetcher. The one below it in the target comes a few squares later.
 */
TEMPLATE void prefetch_square_below(Move move, char *to, const char *from, int64_t side) {
  for (int64_t i = 0; i < side; i++) {
    __builtin_prefetch(from + i * move.from_row + 2 * CACHE_LINE - 1, 0, 2);
    __builtin_prefetch(to + (side + i) * move.to_row + CACHE_LINE - 1, 1, 2);
  }
}

/* The square goes through a local buffer, so that each cache line of the source is read once and few of the target are
 * open at a time: with a power-of-two stride, more would evict each other. */
TEMPLATE void transpose_lines(Move move, char *to, const char *from, size_t size) {
  _Alignas(CACHE_LINE) char lines[CACHE_LINE][CACHE_LINE];
  int64_t side = CACHE_LINE / (int64_t)size, lane_items = LANE_BYTES / (int64_t)size;
  prefetch_square_below(move, to, from, side);
  for (int64_t i = 0; i < side; i++) memcpy(lines[i], from + i * move.from_row, CACHE_LINE);
  for (int64_t row = 0; row < side; row += lane_items)
    for (int64_t column = 0; column < side; column += lane_items)
      bz_transpose_lanes(to + row * move.to_row + column * size, move.to_row, lines[column] + row * size, CACHE_LINE,
                         (int)size);
}

TEMPLATE void transpose_by_kernel(Move move, char *to, const char *from, size_t size) {
  prefetch_square_below(move, to, from, SQUARE);
  move.squares(to, move.to_row, from, move.from_row, 1);
}

void bz_move_squares(const Move *move, const BoxAxis *two, char *to, const char *from) {
  if (move->bytes == LANE_BYTES)
    for_unit(transpose_lanes, move, two, to, from);
  else if (move->squares)
    at_each_place(transpose_by_kernel, 4, *move, two, to, from);
  else
    for_unit(transpose_lines, move, two, to, from);
}

void bz_move_shuffles(const Move *move, const BoxAxis *two, char *to, const char *from) {
  const Shuffle *shuffle = move->shuffle;
  for (int k = 0; k < shuffle->lane_count; k++) shuffle->kernel(&shuffle->lanes[k], two, to, from);
}
