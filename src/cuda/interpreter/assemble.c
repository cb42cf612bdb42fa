/* Assembles the PTX that codegen/ptx.c writes, with one statement on each line, into bytecode. PTX's registers are
 * mapped to the interpreter's by linear scan. */
#include "base/key.h"
#include "cuda/interpreter/bytecode.h"

#include <stdlib.h>

enum { MOST_TOKENS = 6, LONGEST_OPCODE = 40 };

/* A register or a label. */
typedef struct {
  int first, last; /* The first and last statements that use it. A label stands before `first`. */
  int reg;         /* The interpreter's register, or 0 before allocation. */
} Name;

typedef struct {
  enum { OF_NAME, IN_REGISTER, LITERAL } kind;
  uint64_t value; /* The name's number, the register, or the bits. */
} Token;

/* One instruction, with its result first if it has one. A vector load or store becomes one statement for each
 * element. */
typedef struct {
  int op, count;
  Token tokens[MOST_TOKENS];
  int offset, target; /* `target` is the name of a jump's label, or -1. */
  int start;          /* The index of its first bytecode. */
} Statement;

typedef struct {
  Arena *arena;
  const char *text;
  Table numbers, ops;
  LIST(Name) names;
  LIST(Statement) statements;
  LIST(Bytecode) code;
  int busy_until[VM_REGISTERS];
} Assembler;

static _Noreturn void give_up(const Assembler *a) { bz_arena_fail(a->arena); }

/* ---- Reading ---- */

static void list_ops(Assembler *a) {
  for (int op = 0; op < bz_vm_op_count; op++)
    for (const char *at = bz_vm_ops[op].opcodes; *at; at += *at == ' ') {
      size_t size = strcspn(at, " ");
      bz_table_intern(&a->ops, (Bytes){at, size}, op);
      at += size;
    }
}

static int op_of(Assembler *a, const char *opcode) {
  int op = bz_table_intern(&a->ops, (Bytes){opcode, strlen(opcode)}, bz_vm_op_count);
  if (op == bz_vm_op_count) give_up(a);
  return op;
}

static int name_of(Assembler *a, Bytes text) {
  int number = bz_table_intern(&a->numbers, text, a->names.n);
  if (number == a->names.n) *PUSH(a->arena, a->names) = (Name){.first = -1};
  return number;
}

static Token token_of(Assembler *a, const char *text, size_t size) {
  static const char *const fixed[FIRST_TEMP_REGISTER] = {"%tid.x", "%ntid.x", "%ctaid.x", "shared", "arguments"};
  if (*text == '-' || (*text >= '0' && *text <= '9')) {
    bool is_float = size > 2 && (text[1] == 'f' || text[1] == 'd');
    return (Token){LITERAL, is_float ? strtoull(text + 2, NULL, 16) : strtoull(text, NULL, 0)};
  }
  for (unsigned reg = 0; reg < COUNT(fixed); reg++)
    if (size == strlen(fixed[reg]) && !memcmp(text, fixed[reg], size)) return (Token){IN_REGISTER, reg};
  return (Token){OF_NAME, (uint64_t)name_of(a, (Bytes){text, size})};
}

static void add_statement(Assembler *a, Statement s) {
  for (const Token *token = s.tokens; token < s.tokens + s.count; token++) {
    Name *name = token->kind == OF_NAME ? &a->names.v[token->value] : NULL;
    if (name && name->first < 0) name->first = a->statements.n;
    if (name) name->last = a->statements.n;
  }
  *PUSH(a->arena, a->statements) = s;
}

static void read_operands(Assembler *a, const char *at, Statement *s) {
  while (*(at += strspn(at, " ,{}[]")) != ';') {
    size_t size = strcspn(at + 1, " ,{}[]+;") + 1;
    if (s->count == MOST_TOKENS) give_up(a);
    if (*at == '+')
      s->offset = (int)strtol(at, NULL, 10);
    else
      s->tokens[s->count++] = token_of(a, at, size);
    at += size;
  }
}

/* A jump that is taken if the guard's truth equals `when_it_holds`. A null guard is always true. */
static Statement jump_to(Assembler *a, int label, const char *guard, bool when_it_holds) {
  bool is_negated = guard && *guard == '!';
  Token condition = guard ? token_of(a, guard + is_negated, strcspn(guard + is_negated, " ")) : (Token){LITERAL, 1};
  return (Statement){is_negated == when_it_holds ? VM_JUMP_UNLESS : VM_JUMP_IF, 1, {condition}, .target = label};
}

static void add_elements(Assembler *a, Statement whole, bool loads, int size) {
  Token address = whole.tokens[loads ? whole.count - 1 : 0];
  for (int k = 0; k < whole.count - 1; k++) {
    Statement s = {whole.op, 2, .offset = whole.offset + k * size, .target = -1};
    s.tokens[loads] = address;
    s.tokens[!loads] = whole.tokens[k + !loads];
    add_statement(a, s);
  }
}

/* Adds a statement, behind a jump if it has a guard. `vector` is the opcode of a vector load or store, or else null. */
static void add_guarded(Assembler *a, Statement s, const char *guard, const char *vector) {
  int end = a->names.n;
  if (guard) {
    *PUSH(a->arena, a->names) = (Name){.first = -1};
    add_statement(a, jump_to(a, end, guard, false));
  }
  if (vector)
    add_elements(a, s, *vector == 'l', strstr(vector, "64") ? 8 : 4);
  else
    add_statement(a, s);
  if (guard) a->names.v[end].first = a->statements.n;
}

static void read_instruction(Assembler *a, const char *line) {
  const char *guard = *line == '@' ? line + 1 : NULL;
  if (guard) line += strcspn(line, " ") + 1;
  char opcode[LONGEST_OPCODE];
  size_t size = strcspn(line, " ;");
  snprintf(opcode, sizeof opcode, "%.*s", (int)size, line);
  char *vector = strstr(opcode, ".v2.") ? strstr(opcode, ".v2.") : strstr(opcode, ".v4.");
  if (vector) memmove(vector, vector + 3, strlen(vector + 3) + 1);
  Statement s = {op_of(a, strcmp(opcode, "ld.param.b64") ? opcode : "ld.global.b64"), .target = -1};
  read_operands(a, line + size, &s);
  if (s.op <= VM_JUMP_UNLESS) /* A return is a jump to the end, whose label has no text. */
    add_statement(a, jump_to(a, s.count ? (int)s.tokens[0].value : name_of(a, (Bytes){"", 0}), guard, true));
  else if (!vector && line[strcspn(line, "{;")] == '{')
    give_up(a);
  else
    add_guarded(a, s, guard, vector ? opcode : NULL);
}

static void place_label(Assembler *a, Bytes text) {
  int label = name_of(a, text);
  a->names.v[label].first = a->statements.n;
}

static void read_lines(Assembler *a) {
  for (const char *line = a->text; *line; line += strcspn(line, "\n") + 1) {
    if (*line == 'L')
      place_label(a, (Bytes){line, strcspn(line, ":")});
    else if (!strchr(".{}", *line))
      read_instruction(a, line);
  }
  place_label(a, (Bytes){"", 0});
  add_statement(a, (Statement){VM_EXIT, .target = -1});
}

/* ---- Writing ---- */

/* A value that is defined before a loop and read inside it must live to the loop's end. Values defined inside a loop
 * are not carried between iterations. */
static void keep_through_loops(const Assembler *a) {
  for (int end = 0; end < a->statements.n; end++) {
    int target = a->statements.v[end].target, top = target < 0 ? end + 1 : a->names.v[target].first;
    for (Name *name = a->names.v; top <= end && name < a->names.v + a->names.n; name++)
      if (name->first < top && name->last >= top) name->last = MAX(name->last, end);
  }
}

static uint8_t register_of(Assembler *a, Token token, int now) {
  if (token.kind == IN_REGISTER) return (uint8_t)token.value;
  Name *name = &a->names.v[token.value];
  for (int reg = FIRST_FREE_REGISTER; !name->reg; reg++) {
    if (reg == VM_REGISTERS) give_up(a);
    if (a->busy_until[reg] > now) continue;
    a->busy_until[reg] = name->last + 1;
    name->reg = reg;
  }
  return (uint8_t)name->reg;
}

static void write_statement(Assembler *a, int now) {
  Statement *s = &a->statements.v[now];
  int has_result = bz_vm_ops[s->op].operands[0] != '-', literals = 0;
  Bytecode code = {
      FIRST_TEMP_REGISTER, {IMMEDIATE, IMMEDIATE, IMMEDIATE}, .op_and_offset = (uint32_t)(s->op | s->offset << 8)};
  s->start = a->code.n;
  for (int k = 0; k < MIN(s->count - has_result, 3); k++) {
    Token token = s->tokens[has_result + k];
    if (token.kind != LITERAL) {
      code.in[k] = register_of(a, token, now);
    } else if (literals++) {
      code.in[k] = (uint8_t)(FIRST_TEMP_REGISTER + literals - 2);
      *PUSH(a->arena, a->code) = (Bytecode){code.in[k], {IMMEDIATE, IMMEDIATE, IMMEDIATE}, VM_MOVE, token.value};
    } else {
      code.immediate = token.value;
    }
  }
  if (has_result) code.result = register_of(a, s->tokens[0], now);
  *PUSH(a->arena, a->code) = code;
}

static void assemble(void *assembler) {
  Assembler *a = assembler;
  list_ops(a);
  read_lines(a);
  keep_through_loops(a);
  for (int i = 0; i < a->statements.n; i++) write_statement(a, i);
  if (a->code.n > LONGEST_BYTECODE) give_up(a);
  for (const Statement *s = a->statements.v; s < a->statements.v + a->statements.n; s++) {
    size_t target = s->target < 0 ? 0 : (size_t)a->statements.v[a->names.v[s->target].first].start;
    a->code.v[s->start].op_and_offset |= (uint32_t)(target * sizeof(Bytecode)) << 8;
  }
}

Bytes bz_assemble(const char *text) {
  Arena arena = {0};
  Assembler a = {&arena, text, {.arena = &arena}, .ops = {.arena = &arena}};
  size_t size = bz_arena_try(&arena, NULL, assemble, &a) ? (size_t)a.code.n * sizeof(Bytecode) : 0;
  void *code = size ? malloc(size) : NULL;
  if (code) memcpy(code, a.code.v, size);
  bz_arena_free(&arena);
  return code ? (Bytes){code, size} : NO_BYTES;
}
