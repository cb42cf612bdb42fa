/* Runs an epilogue on one tile of a core's result. */
#include "cpu/loops/fused.h"
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"

/* A row of the loop is one row of the result, or several end to end if every operand lies that way. */
static void run_rows(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums, char *memory) {
  const Loop *loop = epilogue->loop;
  const Code *code = bz_code_of(loop);
  Ints shape = run->core->outputs[epilogue->first].shape;
  Grid grid = {loop->rank, loop->extents};
  int last = grid.rank - 1;
  int64_t columns = shape.v[shape.n - 1];
  bool joins_rows = grid.extents[last] > columns;
  Cursor *cursors = (Cursor *)(memory + bz_round_up((int64_t)code->workspace_bytes, CACHE_LINE));
  for (int64_t done = 0, rows; done < tile.rows; done += rows) {
    int64_t begin = (tile.row + done) * columns, end = (tile.row + tile.rows) * columns;
    Piece piece;
    bz_next_piece(grid, begin, end, &piece);
    rows = joins_rows ? piece.columns / columns : piece.rows;
    for (int k = 0; k < loop->operand_count; k++) {
      const Operand *operand = &loop->operands[k];
      if (operand->slot == CORE_SLOT) {
        Cursor from = sums[operand->core_output - epilogue->first];
        cursors[k] = (Cursor){from.data + done * from.row_stride, from.row_stride};
        continue;
      }
      int64_t offset = bz_piece_offset(grid, &piece, operand->strides) + tile.column * operand->strides[last];
      cursors[k] = (Cursor){run->slots[operand->slot] + operand->offset + offset,
                            joins_rows ? columns * operand->strides[last] : bz_row_stride(grid, operand->strides)};
    }
    code->run(cursors, rows, tile.columns, memory, code);
  }
}

void bz_run_epilogue(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums) {
  _Alignas(CACHE_LINE) char on_stack[STACK_BYTES];
  const Loop *loop = epilogue->loop;
  size_t bytes = bz_code_of(loop)->workspace_bytes + CACHE_LINE + (size_t)loop->operand_count * sizeof(Cursor);
  Buffer *buffer = NULL;
  if (bytes > STACK_BYTES && !(buffer = bz_scratch_new(bytes))) {
    *run->out_of_memory = true;
    return;
  }
  run_rows(run, epilogue, tile, sums, buffer ? buffer->data : on_stack);
  bz_unref(buffer);
}
