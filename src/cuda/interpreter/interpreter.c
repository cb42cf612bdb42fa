/* The interpreter is one kernel, written from the table of forms. Each thread goes through the bytecode by itself, so
 * its barriers and shuffles are those that let a warp's threads arrive apart. */
#include "cuda/interpreter/interpreter.h"

#include "base/settings.h"
#include "cuda/codegen/ptx.h"
#include "cuda/interpreter/bytecode.h"

/* In instructions: of all threads together, and of one. Either takes about as long as compiling would. */
static const double most_work = 2e9, longest_thread = 1e5;

static _Atomic(Module *) interpreter;
static GpuAddress staging; /* For the bytecode and the arguments of one launch after another. */

/* ---- The kernel ---- */

typedef struct {
  Ptx *p;
  Reg code, next, slots; /* Addresses. */
  Reg form, offset, in[3], result;
  Reg fetch, finish;
} Machine;

static Reg operand_for(const Machine *m, char letter, Reg value) {
  Ptx *p = m->p;
  switch (letter) {
  case 'p': return OP(p, PRED, "setp.ne.b64", value, ptx_imm(0));
  case 'h': return OP(p, B16, "cvt.u16.u64", value);
  case 'r': return ptx_low_word(p, value);
  case 'g': return ptx_at(ptx_plus(p, value, m->offset), 0);
  case 's': return ptx_at(ptx_low_word(p, ptx_plus(p, value, m->offset)), 0);
  case 'w': return ptx_spell("0xffffffff");
  default: return value;
  }
}

static void write_operation(const Machine *m, const Form *form) {
  static const char kinds[] = "phrd";
  Ptx *p = m->p;
  Reg operands[5];
  int count = 0;
  char result = form->operands[0];
  if (result != '-') operands[count++] = ptx_register(p, (RegKind)(strchr(kinds, result) - kinds));
  for (int k = 0; form->operands[1 + k]; k++)
    operands[count++] = operand_for(m, form->operands[1 + k], m->in[MIN(k, 2)]);
  ptx_instruction(p, NAMED("%.*s", (int)strcspn(form->opcodes, " "), form->opcodes), operands, count);
  if (result == 'p') DO(p, "selp.b64", m->result, ptx_imm(1), ptx_imm(0), operands[0]);
  if (result == 'h' || result == 'r') DO(p, result == 'h' ? "cvt.u64.u16" : "cvt.u64.u32", m->result, operands[0]);
  if (result == 'd') DO(p, "mov.b64", m->result, operands[0]);
  ptx_jump(p, result == '-' ? m->fetch : m->finish);
}

static void write_form(const Machine *m, int form) {
  Ptx *p = m->p;
  if (form >= FORM_MOVE) {
    write_operation(m, &bz_forms[form]);
  } else if (form == FORM_EXIT) {
    ptx_line(p, "ret;");
  } else if (form == FORM_BARRIER) {
    DO(p, "barrier.sync", ptx_imm(0));
    ptx_jump(p, m->fetch);
  } else {
    Reg jumps = OP(p, PRED, form == FORM_JUMP_IF ? "setp.ne.b64" : "setp.eq.b64", m->in[0], ptx_imm(0));
    DO(p, "selp.b64", m->next, ptx_plus(p, m->code, m->offset), m->next, jumps);
    ptx_jump(p, m->fetch);
  }
}

static void write_forms(const Machine *m, int first, int end) {
  if (first + 1 == end) {
    write_form(m, first);
    return;
  }
  int middle = (first + end) / 2;
  Reg later = ptx_if(m->p, OP(m->p, PRED, "setp.lt.u32", m->form, ptx_imm(middle)));
  write_forms(m, first, middle);
  ptx_end_if(m->p, later);
  write_forms(m, middle, end);
}

static Reg slot_at(const Machine *m, Reg number) {
  return ptx_at(OP(m->p, B64, "mad.wide.u32", number, ptx_imm(8), m->slots), 0);
}

static Reg byte_of(Ptx *p, Reg word, int byte) {
  return OP(p, B32, "bfe.u32", word, ptx_imm(8 * (int64_t)byte), ptx_imm(8));
}

/* Gives the word that names its slots. */
static Reg write_fetch(Machine *m) {
  Ptx *p = m->p;
  Reg slots = ptx_register(p, B32), rest = ptx_register(p, B32);
  ptx_place_label(p, m->fetch);
  ptx_line(p, "ld.global.nc.v2.b32 {%s, %s}, [%s];", slots.v, rest.v, m->next.v);
  Reg immediate = OP(p, B64, "ld.global.nc.b64", ptx_at(m->next, offsetof(Bytecode, immediate)));
  DO(p, "add.s64", m->next, m->next, ptx_imm(sizeof(Bytecode)));
  m->form = byte_of(p, rest, 0);
  m->offset = OP(p, B64, "cvt.u64.u32", OP(p, B32, "shr.u32", rest, ptx_imm(8)));
  for (int k = 0; k < 3; k++) {
    Reg number = byte_of(p, slots, 1 + k), in_slot = OP(p, PRED, "setp.ne.u32", number, ptx_imm(IMMEDIATE));
    m->in[k] = OP(p, B64, "mov.b64", immediate);
    ptx_line(p, "@%s ld.local.b64 %s, %s;", in_slot.v, m->in[k].v, slot_at(m, number).v);
  }
  return slots;
}

/* Its arguments are the addresses of the bytecode and of the kernel's own arguments. */
static void write_interpreter(void *arena) {
  Ptx ptx = ptx_begin_in(arena), *p = &ptx;
  ptx_line(p, ".local .align 8 .b8 slots[%d];", 8 * SLOT_COUNT);
  Machine m = {p, ptx_number(p, 0), .result = ptx_register(p, B64)};
  m.next = OP(p, B64, "mov.b64", m.code);
  m.slots = OP(p, B64, "mov.u64", ptx_spell("slots"));
  m.fetch = ptx_label(p);
  m.finish = ptx_label(p);
  Reg shared = OP(p, B64, "cvt.u64.u32", ptx_shared(p, OP(p, B64, "mov.b64", ptx_imm(0))));
  const Reg fixed[FIRST_SPARE_SLOT] = {p->thread, p->threads, p->block, shared, ptx_number(p, 0)};
  for (int slot = 0; slot < FIRST_SPARE_SLOT; slot++) DO(p, "st.local.b64", ptx_at(m.slots, 8 * slot), fixed[slot]);
  Reg slots = write_fetch(&m);
  write_forms(&m, 0, bz_form_count);
  ptx_place_label(p, m.finish);
  DO(p, "st.local.b64", slot_at(&m, byte_of(p, slots, 0)), m.result);
  ptx_jump(p, m.fetch);
  Module *none = NULL, *module = bz_module_for(ptx_whole_text(p, MOST_BLOCK_THREADS));
  if (!atomic_compare_exchange_strong(&interpreter, &none, module)) bz_unref(module);
}

/* ---- Using it ---- */

static bool start_interpreter(void) {
  Arena arena = {0};
  if (!interpreter) bz_arena_try(&arena, NULL, write_interpreter, &arena);
  bz_arena_free(&arena);
  if (interpreter) bz_log_setback(bz_load_module(interpreter), "new kernels wait for the driver");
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
