/* The IR as text, for BRAZE_LOG=kernels. */
#include "kernel/ir.h"

#include <ctype.h>
#include <inttypes.h>

#define NAME(name) #name,
static const char *const op_names[] = {BZ_MICRO_OPS(NAME)};
static const char *const function_names[] = {BZ_MATH_UNARY(NAME) "fmod", "polygamma"};
static const char *const lane_names[] = {"i32", "u32", "f32", "i64", "u64", "f64"};
_Static_assert(COUNT(function_names) == MATH_COUNT, "every function has a name");

static void print_op(MicroOp op, FILE *out) {
  for (const char *c = op_names[op]; *c; c++) fputc(tolower(*c), out);
}

static void print_details(const Inst *inst, FILE *out) {
  if (inst->op == IR_CONST) {
    double as_float = bz_read_double(&inst->bits, inst->type == LANE_U32 ? BZ_F32 : BZ_F64);
    fprintf(out, " 0x%" PRIx64 " (%.9g)", inst->bits, as_float);
  }
  if (inst->op == IR_CALL) fprintf(out, " %s", function_names[inst->function]);
  if (inst->op == IR_CONVERT) fprintf(out, " to %s", lane_names[inst->result]);
  if (inst->op == IR_REDUCE || inst->op == IR_SCATTER) {
    fputs(" by ", out);
    print_op(inst->fold, out);
  }
  if (bz_has_operand(inst)) fprintf(out, " operand %d, %d bytes", inst->operand, inst->width);
  if (inst->op == IR_STORE && inst->nontemporal) fputs("  ; past the cache", out);
  if (inst->invariant && inst->op != IR_CONST) fputs("  ; once a row", out);
}

void bz_ir_print(const Ir *ir, FILE *out) {
  for (int i = 0; i < ir->code.n; i++) {
    const Inst *inst = &ir->code.v[i];
    if (bz_has_effect(inst))
      fputs("         ", out);
    else
      fprintf(out, "  v%-3d = ", i);
    print_op(inst->op, out);
    fprintf(out, ".%s", lane_names[inst->type]);
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) fprintf(out, " v%d", inst->in[k]);
    print_details(inst, out);
    fputc('\n', out);
  }
}
