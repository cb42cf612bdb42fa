/* The interpreter is a single kernel, generated from the table of ops. Each thread steps through the bytecode
 * independently, so it uses the barriers and shuffles that allow a warp's threads to arrive at different times. */
#include "cuda/interpreter/interpreter.h"

#include "base/settings.h"
#include "cuda/codegen/ptx.h"
#include "cuda/interpreter/bytecode.h"

/* Limits on interpreted instructions, for all threads together and for one thread. Either takes about as long as
 * compiling would. */
static const double most_work = 2e9, longest_thread = 1e5;

static _Atomic(Module *) interpreter;
static GpuAddress staging; /* Holds the bytecode and the arguments of the current launch. */

/* ---- The kernel ---- */

typedef struct {
  Ptx *p;
  Reg code, next, registers; /* Addresses. */
  Reg op, offset, in[3], result;
  Reg fetch, finish;
} Vm;

static Reg operand_for(const Vm *m, char letter, Reg value) {
  Ptx *p = m->p;
  switch (letter) {
  case 'p': return OP(p, PRED, "setp.ne.b64", value, ptx_imm(0));
  case 'h': return OP(p, B16, "cvt.u16.u64", value);
  case 'r': return ptx_low_word(p, value);
  case 'g': return ptx_at(ptx_add(p, value, m->offset), 0);
  case 's': return ptx_at(ptx_low_word(p, ptx_add(p, value, m->offset)), 0);
  case 'w': return ptx_format("0xffffffff");
  default: return value;
  }
}

static void write_operation(const Vm *m, const VmOp *op) {
  static const char kinds[] = "phrd";
  Ptx *p = m->p;
  Reg operands[5];
  int count = 0;
  char result = op->operands[0];
  if (result != '-') operands[count++] = ptx_register(p, (RegKind)(strchr(kinds, result) - kinds));
  for (int k = 0; op->operands[1 + k]; k++) operands[count++] = operand_for(m, op->operands[1 + k], m->in[MIN(k, 2)]);
  ptx_instruction(p, NAMED("%.*s", (int)strcspn(op->opcodes, " "), op->opcodes), operands, count);
  if (result == 'p') DO(p, "selp.b64", m->result, ptx_imm(1), ptx_imm(0), operands[0]);
  if (result == 'h' || result == 'r') DO(p, result == 'h' ? "cvt.u64.u16" : "cvt.u64.u32", m->result, operands[0]);
  if (result == 'd') DO(p, "mov.b64", m->result, operands[0]);
  ptx_jump(p, result == '-' ? m->fetch : m->finish);
}

static void write_handler(const Vm *m, int op) {
  Ptx *p = m->p;
  if (op >= VM_MOVE) {
    write_operation(m, &bz_vm_ops[op]);
  } else if (op == VM_EXIT) {
    ptx_line(p, "ret;");
  } else if (op == VM_BARRIER) {
    DO(p, "barrier.sync", ptx_imm(0));
    ptx_jump(p, m->fetch);
  } else {
    Reg jumps = OP(p, PRED, op == VM_JUMP_IF ? "setp.ne.b64" : "setp.eq.b64", m->in[0], ptx_imm(0));
    DO(p, "selp.b64", m->next, ptx_add(p, m->code, m->offset), m->next, jumps);
    ptx_jump(p, m->fetch);
  }
}

static void write_dispatch(const Vm *m, int first, int end) {
  if (first + 1 == end) {
    write_handler(m, first);
    return;
  }
  int middle = (first + end) / 2;
  Reg later = ptx_if(m->p, OP(m->p, PRED, "setp.lt.u32", m->op, ptx_imm(middle)));
  write_dispatch(m, first, middle);
  ptx_end_if(m->p, later);
  write_dispatch(m, middle, end);
}

static Reg register_at(const Vm *m, Reg number) {
  return ptx_at(OP(m->p, B64, "mad.wide.u32", number, ptx_imm(8), m->registers), 0);
}

static Reg byte_of(Ptx *p, Reg token, int byte) {
  return OP(p, B32, "bfe.u32", token, ptx_imm(8 * (int64_t)byte), ptx_imm(8));
}

/* Writes the fetch and decode of one instruction. Returns the word that holds its register numbers. */
static Reg write_fetch(Vm *m) {
  Ptx *p = m->p;
  Reg registers = ptx_register(p, B32), rest = ptx_register(p, B32);
  ptx_place_label(p, m->fetch);
  ptx_line(p, "ld.global.nc.v2.b32 {%s, %s}, [%s];", registers.v, rest.v, m->next.v);
  Reg immediate = OP(p, B64, "ld.global.nc.b64", ptx_at(m->next, offsetof(Bytecode, immediate)));
  DO(p, "add.s64", m->next, m->next, ptx_imm(sizeof(Bytecode)));
  m->op = byte_of(p, rest, 0);
  m->offset = OP(p, B64, "cvt.u64.u32", OP(p, B32, "shr.u32", rest, ptx_imm(8)));
  for (int k = 0; k < 3; k++) {
    Reg number = byte_of(p, registers, 1 + k), in_register = OP(p, PRED, "setp.ne.u32", number, ptx_imm(IMMEDIATE));
    m->in[k] = OP(p, B64, "mov.b64", immediate);
    ptx_line(p, "@%s ld.local.b64 %s, %s;", in_register.v, m->in[k].v, register_at(m, number).v);
  }
  return registers;
}

/* The interpreter's two arguments are the addresses of the bytecode and of the interpreted kernel's arguments. */
static void write_interpreter(void *arena) {
  Ptx ptx = ptx_begin_in(arena), *p = &ptx;
  ptx_line(p, ".local .align 8 .b8 slots[%d];", 8 * VM_REGISTERS);
  Vm m = {p, ptx_argument(p, 0), .result = ptx_register(p, B64)};
  m.next = OP(p, B64, "mov.b64", m.code);
  m.registers = OP(p, B64, "mov.u64", ptx_format("slots"));
  m.fetch = ptx_label(p);
  m.finish = ptx_label(p);
  Reg shared = OP(p, B64, "cvt.u64.u32", ptx_shared(p, OP(p, B64, "mov.b64", ptx_imm(0))));
  const Reg fixed[FIRST_TEMP_REGISTER] = {p->thread, p->threads, p->block, shared, ptx_argument(p, 0)};
  for (int reg = 0; reg < FIRST_TEMP_REGISTER; reg++) DO(p, "st.local.b64", ptx_at(m.registers, 8 * reg), fixed[reg]);
  Reg registers = write_fetch(&m);
  write_dispatch(&m, 0, bz_vm_op_count);
  ptx_place_label(p, m.finish);
  DO(p, "st.local.b64", register_at(&m, byte_of(p, registers, 0)), m.result);
  ptx_jump(p, m.fetch);
  Module *none = NULL, *module = bz_module_for(ptx_whole_text(p, MOST_BLOCK_THREADS));
  if (!atomic_compare_exchange_strong(&interpreter, &none, module)) bz_unref(module);
}

/* ---- Using it ---- */

static bool start_interpreter(void) {
  Arena arena = {0};
  if (!interpreter) bz_arena_try(&arena, NULL, write_interpreter, &arena);
  bz_arena_free(&arena);
  if (interpreter) bz_log_fallback(bz_load_module(interpreter), "new kernels wait for the driver");
  return interpreter && interpreter->function;
}

bool bz_can_interpret(const Command *command) {
  GpuKernels choice = bz_gpu_kernels();
  if (choice == KERNELS_COMPILED || !command->rounds) return false;
  size_t length = bz_bytecode_of(command->module).size / sizeof(Bytecode);
  double each = (double)length * (double)command->rounds;
  bool is_brief = each <= longest_thread && each * command->blocks * command->threads <= most_work;
  return length && (is_brief || choice == KERNELS_INTERPRETED) && start_interpreter();
}

Error *bz_interpret_command(const Command *command, const uint64_t *words) {
  const size_t code_bytes = LONGEST_BYTECODE * sizeof(Bytecode);
  Error *error = staging ? NULL : bz_cuda_memory.allocate(&staging, code_bytes + MOST_ARGUMENTS * sizeof *words);
  GpuAddress addresses[] = {staging, staging + code_bytes};
  if (!error) error = bz_cuda_memory.upload(addresses[0], bz_bytecode_of(command->module));
  if (!error)
    error = bz_cuda_memory.upload(addresses[1], (Bytes){words, (size_t)command->argument_count * sizeof *words});
  return error ? error : bz_launch_function(interpreter->function, command, addresses, bz_driver.stream);
}
