/* Ops that work on each element. */
#include "op.h"

#define UNARY(name, function, doc) ROW(name "(a: Operand, /, " TO_ARRAY, doc, function, operand(c, a[0].object))

#define BINARY(name, function, doc)                        \
  OP(name "(a: Operand, b: Operand, " TO_ARRAY, doc) {     \
    Pair pair = operand_pair(c, a[0].object, a[1].object); \
    return give(c, CALL(function, pair.a, pair.b));        \
  }

UNARY("abs", mlx_abs, "The magnitude of each element.")
UNARY("exp", mlx_exp, "e to the power of each element.")
UNARY("square", mlx_square, "Each element times itself.")

BINARY("add", mlx_add, "The sums of elements, after broadcasting.")
BINARY("floor_divide", python_floor_divide, "The quotients of elements, rounded down.")

OP("where(condition: Operand, x: Operand, y: Operand, /, " TO_ARRAY,
   "`x` where the condition holds, and `y` elsewhere.") {
  mlx_array condition = operand(c, a[0].object);
  Pair pair = operand_pair(c, a[1].object, a[2].object);
  return give(c, CALL(mlx_where, condition, pair.a, pair.b));
}
