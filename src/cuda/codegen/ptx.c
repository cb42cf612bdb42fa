#include "cuda/codegen/ptx.h"

#include <stdarg.h>

enum { LONGEST_LINE = 200, FEW_THREADS = 256 };

/* ---- Text ---- */

static void append(Ptx *p, const char *text, size_t size) {
  while ((size_t)(p->text.capacity - p->text.n) < size)
    p->text.v = bz_arena_grow(p->arena, p->text.v, &p->text.capacity, 1);
  memcpy(p->text.v + p->text.n, text, size);
  p->text.n += (int)size;
}

static void append_text(Ptx *p, const char *text) { append(p, text, strlen(text)); }

void ptx_line(Ptx *p, const char *format, ...) {
  char line[LONGEST_LINE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  append_text(p, line);
  append_text(p, "\n");
}

Reg ptx_format(const char *format, ...) {
  Reg r;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(r.v, sizeof r.v, format, arguments);
  va_end(arguments);
  return r;
}

Reg ptx_register(Ptx *p, RegKind kind) { return ptx_format("%%%c%d", "phrd"[kind], p -> registers[kind]++); }

void ptx_instruction(Ptx *p, const char *opcode, const Reg *operands, int count) {
  append_text(p, opcode);
  for (int k = 0; k < count; k++) {
    append_text(p, k ? ", " : " ");
    append_text(p, operands[k].v);
  }
  append_text(p, ";\n");
}

Reg ptx_operation(Ptx *p, RegKind kind, const char *opcode, const Reg *operands, int count) {
  Reg all[5] = {ptx_register(p, kind)};
  memcpy(all + 1, operands, (size_t)count * sizeof(Reg));
  ptx_instruction(p, opcode, all, count + 1);
  return all[0];
}

/* ---- The kernel ---- */

static Reg special(Ptx *p, const char *name) {
  return OP(p, B64, "cvt.u64.u32", OP(p, B32, "mov.u32", ptx_format("%%%s.x", name)));
}

Ptx ptx_begin_in(Arena *arena) {
  Ptx p = {.arena = arena};
  p.thread = special(&p, "tid");
  p.threads = special(&p, "ntid");
  p.block = special(&p, "ctaid");
  return p;
}

Ptx ptx_begin(OffloadBuilder *builder) {
  Ptx p = ptx_begin_in(builder->offer->scratch);
  p.builder = builder;
  return p;
}

Bytes ptx_whole_text(const Ptx *body, int threads) {
  static const char *const kinds[] = {"pred %p", "b16 %h", "b32 %r", "b64 %d"};
  Ptx p = {.arena = body->arena};
  ptx_line(&p, ".version 8.1\n.target sm_80\n.address_size 64\n.extern .shared .align 16 .b8 shared[];");
  ptx_line(&p, ".visible .entry kernel(.param .align 8 .b8 arguments[%d])", 8 * body->arguments.n);
  ptx_line(&p, ".maxntid %d\n{", threads <= FEW_THREADS ? FEW_THREADS : MOST_BLOCK_THREADS);
  for (int kind = 0; kind < REGISTER_KINDS; kind++)
    ptx_line(&p, ".reg .%s<%d>;", kinds[kind], body->registers[kind] + 1);
  append(&p, body->text.v, (size_t)body->text.n);
  ptx_line(&p, "ret;\n}");
  return (Bytes){p.text.v, (size_t)p.text.n};
}

void ptx_end(Ptx *p, int64_t blocks, int threads, int64_t shared_bytes) {
  OffloadBuilder *builder = p->builder;
  if (p->arguments.n > MOST_ARGUMENTS) bz_unsupported(builder, "it has too many operands");
  if (blocks > INT32_MAX) bz_unsupported(builder, "it has too many elements");
  if (shared_bytes > bz_card()->most_shared) bz_unsupported(builder, "its rows do not fit the GPU's shared memory");
  if (builder->unsupported) return;
  Arena *arena = &builder->offer->plan->arena;
  Bytes text = ptx_whole_text(p, threads);
  Object **held = bz_hold(builder);
  if (!(*held = (Object *)bz_module_for(text))) bz_arena_fail(arena);
  const Argument *arguments = bz_arena_copy(arena, p->arguments.v, (size_t)p->arguments.n * sizeof(Argument));
  *PUSH(arena, builder->offload->commands) =
      (Command){(Module *)*held,        NULL,     arguments, p->arguments.n, (unsigned)blocks, (unsigned)threads,
                (unsigned)shared_bytes, p->rounds};
}

/* ---- Control ---- */

Reg ptx_if(Ptx *p, Reg condition) {
  Reg end = ptx_label(p);
  ptx_line(p, "@!%s bra %s;", condition.v, end.v);
  return end;
}

/* The loop is marked nounroll, since unrolling costs more time to compile than it saves. */
For ptx_for(Ptx *p, Reg first, Reg end, Reg step) {
  For loop = {OP(p, B64, "mov.b64", first), step, .top = ptx_label(p)};
  ptx_place_label(p, loop.top);
  ptx_line(p, ".pragma \"nounroll\";");
  loop.done = ptx_if(p, ptx_less(p, loop.index, end));
  return loop;
}

void ptx_end_for(Ptx *p, const For *loop) {
  DO(p, "add.s64", loop->index, loop->index, loop->step);
  ptx_jump(p, loop->top);
  ptx_place_label(p, loop->done);
}

Reg ptx_one_thread_each(Ptx *p, int64_t count) {
  p->rounds = 1;
  Reg number = ptx_mad(p, p->block, p->threads, p->thread);
  ptx_line(p, "@!%s ret;", ptx_less(p, number, ptx_argument(p, count)).v);
  return number;
}

void ptx_end_one_thread_each(Ptx *p, int64_t count) { ptx_end(p, bz_ceil_div(count, FEW_THREADS), FEW_THREADS, 0); }

/* ---- Addresses ---- */

Reg ptx_address(Ptx *p, int slot, int64_t offset) {
  *PUSH(p->arena, p->arguments) = (Argument){offset, slot};
  return OP(p, B64, "ld.param.b64", ptx_at(ptx_format("arguments"), 8 * (p->arguments.n - 1)));
}

void ptx_report_bad_index(Ptx *p, int check, Reg index) {
  Reg record = ptx_address(p, FAULT_SLOT, (check - p->builder->offer->step->first_check) * (int64_t)sizeof(uint64_t));
  DO(p, "red.global.min.u64", ptx_at(record, 0), OP(p, B64, "not.b64", index));
  Reg flag = ptx_address(p, FAULT_FLAG_SLOT, 0);
  DO(p, "st.global.u32", ptx_at(flag, 0), OP(p, B32, "mov.b32", ptx_imm(1)));
}

Reg ptx_join_words(Ptx *p, Reg low, Reg high) {
  high = OP(p, B64, "shl.b64", OP(p, B64, "cvt.u64.u32", high), ptx_imm(32));
  return OP(p, B64, "or.b64", OP(p, B64, "cvt.u64.u32", low), high);
}

Reg ptx_shared(Ptx *p, Reg offset) {
  Reg start = OP(p, B32, "mov.u32", ptx_format("shared"));
  return OP(p, B32, "add.s32", start, ptx_low_word(p, offset));
}
