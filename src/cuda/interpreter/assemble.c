/* From the PTX that ptx.c writes, a statement to a line, to bytecode. Registers share slots by their lifetimes. */
#include "base/key.h"
#include "cuda/interpreter/bytecode.h"

#include <stdlib.h>

enum { MOST_WORDS = 6, LONGEST_OPCODE = 40 };

/* A register or a label. */
typedef struct {
  int first, last; /* Statements. A label stands before its first. */
  int slot;        /* 0 until it has one. */
} Name;

typedef struct {
  enum { OF_NAME, IN_SLOT, LITERAL } kind;
  uint64_t value; /* The name's number, the slot, or the bits. */
} Word;

/* One instruction, with its result first if it has one. A vector's load or store is one for each element. */
typedef struct {
  int form, count;
  Word words[MOST_WORDS];
  int offset, target; /* A name, or -1. */
  int start;          /* Its first bytecode. */
} Statement;

typedef struct {
  Arena *arena;
  const char *text;
  Table numbers, forms;
  LIST(Name) names;
  LIST(Statement) statements;
  LIST(Bytecode) code;
  int busy_until[SLOT_COUNT];
} Assembler;

static _Noreturn void give_up(const Assembler *a) { bz_arena_fail(a->arena); }

/* ---- Reading ---- */

static void list_forms(Assembler *a) {
  for (int form = 0; form < bz_form_count; form++)
    for (const char *at = bz_forms[form].opcodes; *at; at += *at == ' ') {
      size_t size = strcspn(at, " ");
      bz_table_intern(&a->forms, (Bytes){at, size}, form);
      at += size;
    }
}

static int form_of(Assembler *a, const char *opcode) {
  int form = bz_table_intern(&a->forms, (Bytes){opcode, strlen(opcode)}, bz_form_count);
  if (form == bz_form_count) give_up(a);
  return form;
}

static int name_of(Assembler *a, Bytes text) {
  int number = bz_table_intern(&a->numbers, text, a->names.n);
  if (number == a->names.n) *PUSH(a->arena, a->names) = (Name){.first = -1};
  return number;
}

static Word word_of(Assembler *a, const char *text, size_t size) {
  static const char *const fixed[FIRST_SPARE_SLOT] = {"%tid.x", "%ntid.x", "%ctaid.x", "shared", "arguments"};
  if (*text == '-' || (*text >= '0' && *text <= '9')) {
    bool is_float = size > 2 && (text[1] == 'f' || text[1] == 'd');
    return (Word){LITERAL, is_float ? strtoull(text + 2, NULL, 16) : strtoull(text, NULL, 0)};
  }
  for (unsigned slot = 0; slot < COUNT(fixed); slot++)
    if (size == strlen(fixed[slot]) && !memcmp(text, fixed[slot], size)) return (Word){IN_SLOT, slot};
  return (Word){OF_NAME, (uint64_t)name_of(a, (Bytes){text, size})};
}

static void add_statement(Assembler *a, Statement s) {
  for (const Word *word = s.words; word < s.words + s.count; word++) {
    Name *name = word->kind == OF_NAME ? &a->names.v[word->value] : NULL;
    if (name && name->first < 0) name->first = a->statements.n;
    if (name) name->last = a->statements.n;
  }
  *PUSH(a->arena, a->statements) = s;
}

static void read_operands(Assembler *a, const char *at, Statement *s) {
  while (*(at += strspn(at, " ,{}[]")) != ';') {
    size_t size = strcspn(at + 1, " ,{}[]+;") + 1;
    if (s->count == MOST_WORDS) give_up(a);
    if (*at == '+')
      s->offset = (int)strtol(at, NULL, 10);
    else
      s->words[s->count++] = word_of(a, at, size);
    at += size;
  }
}

/* Taken when the guard holds, or else when it does not. A null guard always holds. */
static Statement jump_to(Assembler *a, int label, const char *guard, bool when_it_holds) {
  bool is_negated = guard && *guard == '!';
  Word condition = guard ? word_of(a, guard + is_negated, strcspn(guard + is_negated, " ")) : (Word){LITERAL, 1};
  return (Statement){is_negated == when_it_holds ? FORM_JUMP_UNLESS : FORM_JUMP_IF, 1, {condition}, .target = label};
}

static void add_elements(Assembler *a, Statement whole, bool loads, int size) {
  Word address = whole.words[loads ? whole.count - 1 : 0];
  for (int k = 0; k < whole.count - 1; k++) {
    Statement s = {whole.form, 2, .offset = whole.offset + k * size, .target = -1};
    s.words[loads] = address;
    s.words[!loads] = whole.words[k + !loads];
    add_statement(a, s);
  }
}

/* `vector` is the opcode, if that moves one. */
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
  Statement s = {form_of(a, strcmp(opcode, "ld.param.b64") ? opcode : "ld.global.b64"), .target = -1};
  read_operands(a, line + size, &s);
  if (s.form <= FORM_JUMP_UNLESS) /* A return is a jump to the end, whose label has no text. */
    add_statement(a, jump_to(a, s.count ? (int)s.words[0].value : name_of(a, (Bytes){"", 0}), guard, true));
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
  add_statement(a, (Statement){FORM_EXIT, .target = -1});
}

/* ---- Writing ---- */

/* What is made before a loop and read within it lives to its end. What is made within is made anew each time round. */
static void keep_through_loops(const Assembler *a) {
  for (int end = 0; end < a->statements.n; end++) {
    int target = a->statements.v[end].target, top = target < 0 ? end + 1 : a->names.v[target].first;
    for (Name *name = a->names.v; top <= end && name < a->names.v + a->names.n; name++)
      if (name->first < top && name->last >= top) name->last = MAX(name->last, end);
  }
}

static uint8_t slot_of(Assembler *a, Word word, int now) {
  if (word.kind == IN_SLOT) return (uint8_t)word.value;
  Name *name = &a->names.v[word.value];
  for (int slot = FIRST_FREE_SLOT; !name->slot; slot++) {
    if (slot == SLOT_COUNT) give_up(a);
    if (a->busy_until[slot] > now) continue;
    a->busy_until[slot] = name->last + 1;
    name->slot = slot;
  }
  return (uint8_t)name->slot;
}

static void write_statement(Assembler *a, int now) {
  Statement *s = &a->statements.v[now];
  int has_result = bz_forms[s->form].operands[0] != '-', literals = 0;
  Bytecode code = {
      FIRST_SPARE_SLOT, {IMMEDIATE, IMMEDIATE, IMMEDIATE}, .form_and_offset = (uint32_t)(s->form | s->offset << 8)};
  s->start = a->code.n;
  for (int k = 0; k < MIN(s->count - has_result, 3); k++) {
    Word word = s->words[has_result + k];
    if (word.kind != LITERAL) {
      code.in[k] = slot_of(a, word, now);
    } else if (literals++) {
      code.in[k] = (uint8_t)(FIRST_SPARE_SLOT + literals - 2);
      *PUSH(a->arena, a->code) = (Bytecode){code.in[k], {IMMEDIATE, IMMEDIATE, IMMEDIATE}, FORM_MOVE, word.value};
    } else {
      code.immediate = word.value;
    }
  }
  if (has_result) code.result = slot_of(a, s->words[0], now);
  *PUSH(a->arena, a->code) = code;
}

static void assemble(void *assembler) {
  Assembler *a = assembler;
  list_forms(a);
  read_lines(a);
  keep_through_loops(a);
  for (int i = 0; i < a->statements.n; i++) write_statement(a, i);
  if (a->code.n > LONGEST_BYTECODE) give_up(a);
  for (const Statement *s = a->statements.v; s < a->statements.v + a->statements.n; s++) {
    size_t target = s->target < 0 ? 0 : (size_t)a->statements.v[a->names.v[s->target].first].start;
    a->code.v[s->start].form_and_offset |= (uint32_t)(target * sizeof(Bytecode)) << 8;
  }
}

Bytes bz_assemble(const char *text) {
  Arena arena = {0};
  Assembler a = {&arena, text, {.arena = &arena}, .forms = {.arena = &arena}};
  size_t size = bz_arena_try(&arena, NULL, assemble, &a) ? (size_t)a.code.n * sizeof(Bytecode) : 0;
  void *code = size ? malloc(size) : NULL;
  if (code) memcpy(code, a.code.v, size);
  bz_arena_free(&arena);
  return code ? (Bytes){code, size} : NO_BYTES;
}
