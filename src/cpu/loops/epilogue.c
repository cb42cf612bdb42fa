/* Runs an epilogue on one tile of a core's result, and prefetches the arrays that it will need for that. */
#include "cpu/loops/fused.h"
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"
#include "cpu/loops/workspace.h"

/* The first rows of a tile, as many as are evenly spaced in every operand. A row of the loop is one row of the result,
 * or several end to end if every operand lies that way. */
typedef struct {
  Grid grid;
  Piece piece;
  int64_t rows, column, width; /* The width is the whole result's. */
  bool joins_rows;
} Band;

static void find_band(Band *b, const Invocation *run, const Epilogue *epilogue, Tile tile) {
  Ints shape = run->core->outputs[epilogue->first].shape;
  b->grid = (Grid){epilogue->loop->rank, epilogue->loop->extents};
  b->column = tile.column;
  b->width = shape.v[shape.n - 1];
  b->joins_rows = b->grid.extents[b->grid.rank - 1] > b->width;
  bz_next_piece(b->grid, tile.row * b->width, (tile.row + tile.rows) * b->width, &b->piece);
  b->rows = b->joins_rows ? b->piece.columns / b->width : b->piece.rows;
}

static Cursor locate(const Band *b, const Invocation *run, const Operand *operand) {
  int64_t step = operand->strides[b->grid.rank - 1];
  int64_t offset = operand->offset + bz_piece_offset(b->grid, &b->piece, operand->strides) + b->column * step;
  return (Cursor){run->slots[operand->slot] + offset,
                  b->joins_rows ? b->width * step : bz_row_stride(b->grid, operand->strides)};
}

/* ---- Running ---- */

static void run_bands(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums, char *workspace,
                      Cursor *cursors) {
  const Loop *loop = epilogue->loop;
  const Code *code = bz_code_of(loop);
  Band band;
  for (int64_t done = 0; done < tile.rows; done += band.rows) {
    find_band(&band, run, epilogue, (Tile){tile.row + done, tile.rows - done, tile.column, tile.columns});
    for (int k = 0; k < loop->operand_count; k++) {
      const Operand *operand = &loop->operands[k];
      if (operand->slot == CORE_SLOT) {
        Cursor from = sums[operand->core_output - epilogue->first];
        cursors[k] = (Cursor){from.data + done * from.row_stride, from.row_stride};
      } else {
        cursors[k] = locate(&band, run, operand);
      }
    }
    code->run(cursors, band.rows, tile.columns, workspace, code);
  }
}

void bz_run_epilogue(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums) {
  const Loop *loop = epilogue->loop;
  int64_t cursors_at = bz_round_up((int64_t)bz_code_of(loop)->workspace_bytes, CACHE_LINE);
  int64_t bytes = cursors_at + loop->operand_count * (int64_t)sizeof(Cursor);
  Buffer *buffer = NULL;
  if (bytes > STACK_BYTES && !bz_reserve_scratch(&buffer, bytes)) {
    *run->out_of_memory = true;
    return;
  }
  char *memory = buffer ? buffer->data : ON_STACK(bytes);
  run_bands(run, epilogue, tile, sums, memory, (Cursor *)(memory + cursors_at));
  bz_unref(buffer);
}

/* ---- Prefetching ---- */

/* The arrays of a smaller loop are likely to be in the core's own cache already. */
enum { LEAST_PREFETCHED = 32 << 10 /* elements */ };

static bool has_stream(const TilePrefetcher *p, const char *data) {
  for (int k = 0; k < p->count; k++)
    if (p->streams[k].row.data == data) return true;
  return false;
}

/* Only the tile's first band is prefetched, which is nearly always the whole tile. */
bool bz_start_prefetcher(TilePrefetcher *p, const Invocation *run, const Epilogue *epilogue, Tile tile) {
  const Loop *loop = epilogue->loop;
  if (loop->size < LEAST_PREFETCHED) return false;
  Band band;
  find_band(&band, run, epilogue, tile);
  *p = (TilePrefetcher){band.rows, tile.columns, .column = 0};
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    if (operand->slot == CORE_SLOT || !operand->strides[loop->rank - 1]) continue;
    Cursor row = locate(&band, run, operand);
    if (row.row_stride && p->count < MOST_PREFETCHED && !has_stream(p, row.data))
      p->streams[p->count++] = (PrefetchStream){row, operand->itemsize};
  }
  return p->count > 0;
}

void bz_prefetch_elements(TilePrefetcher *p, int64_t count) {
  while (count > 0 && p->rows > 0) {
    int64_t columns = MIN(count, p->columns - p->column);
    for (const PrefetchStream *s = p->streams; s < p->streams + p->count; s++)
      for (int64_t at = p->column * s->itemsize; at < (p->column + columns) * s->itemsize; at += CACHE_LINE)
        __builtin_prefetch(s->row.data + at, 0, 2);
    count -= columns;
    if ((p->column += columns) < p->columns) return;
    for (PrefetchStream *s = p->streams; s < p->streams + p->count; s++) s->row.data += s->row.row_stride;
    p->column = 0;
    p->rows--;
  }
}
