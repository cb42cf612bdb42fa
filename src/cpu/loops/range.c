/* Runs a range of one loop's elements: packs its operands, cuts it into rectangles, and calls the code on each. */
#include "cpu/loops/grid.h"
#include "cpu/loops/pass.h"
#include "cpu/loops/positions.h"
#include "cpu/scan/scan.h"

enum { SMALL_PLANE = 512, FEW_COLUMNS = 128, FEW_ROWS = 3 };

/* ---- Loops without code ---- */

static void run_copies(const Pass *p, int64_t begin, int64_t end) {
  for (const Operand *to = p->loop->operands; to < p->loop->operands + p->loop->operand_count; to++) {
    if (!to->written) continue;
    const Operand *from = &p->loop->operands[to->source];
    CopyEnds ends = {address(p, to, skipped(p, to)), address(p, from, skipped(p, from)), skipped(p, to),
                     skipped(p, from)};
    bz_copy_range(to->copy, ends, begin, end);
  }
}

/* The range has whole rows. */
static void run_scan(const Pass *p, int64_t begin, int64_t end) {
  const Loop *loop = p->loop;
  const Operand *from = &loop->operands[0], *to = &loop->operands[1];
  int64_t length = loop->shape.v[loop->scan->axis], start = begin * to->itemsize;
  bz_scan_rows(p->launch->kernel->isa, *loop->scan, to->dtype, address(p, to, start), address(p, from, start),
               (end - begin) / length, length);
}

/* ---- Rectangles ---- */

/* The piece's rows lie along axis `along`. `place` is where it starts in the tiles of packed operands, in items. */
static void call_code(const Pass *p, const Piece *piece, int along, int64_t place) {
  const Loop *loop = p->loop;
  const Code *code = bz_code_of(loop);
  Cursor *cursors = (Cursor *)(p->memory + p->launch->cursors_at);
  char *tile = p->memory + p->launch->packing_at;
  for (int k = 0; k < loop->operand_count; k++) {
    const Operand *operand = &loop->operands[k];
    cursors[k].row_stride = operand->strides[along];
    if (operand->copy) {
      cursors[k].data = tile + place * operand->itemsize;
      tile += packing_bytes(loop);
    } else {
      cursors[k].data =
          address(p, operand, bz_piece_offset((Grid){loop->rank, loop->extents}, piece, operand->strides));
    }
  }
  code->run(cursors, piece->rows, piece->columns, p->memory + p->launch->workspace_at, code);
}

/* Code that keeps its sums in registers takes a strip of columns at a time. */
static void run_piece(const Pass *p, Piece *piece, int along, int64_t place) {
  int64_t *column = &piece->index[p->loop->rank - 1], first = *column, width = piece->columns;
  int64_t widest = bz_code_of(p->loop)->most_columns ? bz_code_of(p->loop)->most_columns : width;
  for (int64_t done = 0; done < width; done += widest) {
    *column = first + done;
    piece->columns = MIN(widest, width - done);
    call_code(p, piece, along, place + done);
  }
  *column = first;
  piece->columns = width;
}

/* Whether each result gets its terms in the same order if `axis` is visited inside the axes that follow it. */
static bool can_move_inwards(const Loop *loop, int axis) {
  if (!loop->segment) return true;
  if (loop->table_size || loop->carries_sums) return false;
  const Operand *result = loop->operands;
  while (!result->reduced) result++;
  for (int inner = axis + 1; inner < loop->rank - 1; inner++)
    if (!result->strides[axis] && !result->strides[inner]) return false;
  return true;
}

/* Whether each row adds into the same few vectors as the row before, and so waits for its stores. */
static bool rows_wait(const Loop *loop) {
  if (loop->rank <= 2 || loop->carries_sums || loop->extents[loop->rank - 1] > FEW_COLUMNS) return false;
  const Operand *sums = bz_accumulator_of(loop);
  return sums && !sums->strides[loop->rank - 2];
}

/* A small plane makes a short call. So if the range has many whole planes, this takes the rows along whichever axis
 * has the most, and gives that axis. A few independent rows are also better than many that wait for each other.
 * `spacing` gets the number of elements from one row to the next. */
static int choose_rows(const Loop *loop, bool waits, Piece *piece, int64_t left, int64_t *spacing) {
  int along = MAX(loop->rank - 2, 0);
  int64_t each = *spacing = piece->columns, whole = piece->rows;
  for (int axis = along; axis > 0 && whole == loop->extents[axis] && ((each *= whole) <= SMALL_PLANE || waits);) {
    axis--;
    whole = bz_runs_within(left, each, loop->extents[axis] - piece->index[axis]);
    if (whole <= (waits ? FEW_ROWS : piece->rows) || !can_move_inwards(loop, axis)) continue;
    piece->rows = whole;
    *spacing = each;
    along = axis;
    waits = false;
  }
  return along;
}

/* Moves on along an axis, and carries into those before it as far as `first`, which wraps round to 0. */
static void advance(Grid grid, Piece *piece, int first, int axis, int64_t steps) {
  for (; axis >= first && (piece->index[axis] += steps) == grid.extents[axis]; steps = 1) piece->index[axis--] = 0;
}

static void run_pieces(const Pass *p, int64_t first, int64_t end) {
  Grid grid = {p->loop->rank, p->loop->extents};
  bool waits = rows_wait(p->loop);
  Piece piece = {.rows = 0};
  if (first < end) bz_next_piece(grid, first, end, &piece);
  for (int64_t begin = first, spacing; begin < end; bz_fit_piece(grid, end - begin, &piece)) {
    int along = choose_rows(p->loop, waits, &piece, end - begin, &spacing);
    for (int64_t start = 0; start < spacing; start += piece.columns) {
      run_piece(p, &piece, along, begin - first + start);
      advance(grid, &piece, along + 1, grid.rank - 2, 1);
    }
    begin += piece.rows * spacing;
    advance(grid, &piece, 0, along, piece.rows);
    piece.index[grid.rank - 1] = 0;
  }
}

/* ---- Packing ---- */

/* Copies elements `begin` to `end` of the packed operands to their tiles, or of the written ones from theirs. The
 * tiles still hold the `held` elements before those, which may be the same. */
static void transfer_tiles(const Pass *p, int64_t begin, int64_t end, int64_t held, bool written) {
  const Loop *loop = p->loop;
  char *tile = p->memory + p->launch->packing_at - packing_bytes(loop);
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    if (!operand->copy) continue;
    tile += packing_bytes(loop);
    if (operand->written != written || (held && held % operand->period == 0)) continue;
    if (operand->kind == TERM_POSITION)
      bz_count_range(operand->copy, tile, operand->offset, begin, end);
    else
      transfer(p, operand, tile, begin * operand->itemsize, begin, end);
  }
}

static void run_in_tiles(const Pass *p, int64_t first, int64_t end) {
  int64_t row = bz_reduces_rows(p->loop) ? p->loop->segment : 1, step = MAX(p->loop->packed_elements / row, 1) * row;
  for (int64_t begin = first; begin < end; begin += step) {
    transfer_tiles(p, begin, MIN(begin + step, end), begin > first ? step : 0, false);
    run_pieces(p, begin, MIN(begin + step, end));
    transfer_tiles(p, begin, MIN(begin + step, end), 0, true);
  }
}

void bz_run_range(const Pass *p, int64_t begin, int64_t end) {
  const Loop *loop = p->loop;
  if (!loop->code)
    (loop->scan ? run_scan : run_copies)(p, begin, end);
  else
    (loop->interchanged ? bz_run_interchanged : loop->packed_count ? run_in_tiles : run_pieces)(p, begin, end);
}
