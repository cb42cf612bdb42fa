/* Decodes a module of one kernel, written one statement to a line. */
#include "floats.h"
#include "ptx.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LINE = 512, MAX_NAME = 64, MAX_BANKS = 16 };

typedef struct {
  char prefix[MAX_NAME];
  int width, first, count;
} Bank;

typedef struct {
  const char *name;
  int pc;
} Label;

typedef struct {
  Kernel *kernel;
  Bank banks[MAX_BANKS];
  Label *labels;
  int bank_count, label_count, constant_capacity;
  char arguments[MAX_NAME], shared[MAX_NAME], local[MAX_NAME];
  const char *error;
} Parser;

typedef struct {
  int index, width; /* A constant has no width. */
} Operand;

/* The parts of a mnemonic that are no part of a form's name. One with no fields is a hint, and is dropped. */
static const struct {
  const char *name;
  Type type;
  Space space;
  int vector, outcomes;
} modifiers[] = {
    {"b8", .type = {BITS, 8}},
    {"b16", .type = {BITS, 16}},
    {"b32", .type = {BITS, 32}},
    {"b64", .type = {BITS, 64}},
    {"u8", .type = {UNSIGNED, 8}},
    {"u16", .type = {UNSIGNED, 16}},
    {"u32", .type = {UNSIGNED, 32}},
    {"u64", .type = {UNSIGNED, 64}},
    {"s8", .type = {SIGNED, 8}},
    {"s16", .type = {SIGNED, 16}},
    {"s32", .type = {SIGNED, 32}},
    {"s64", .type = {SIGNED, 64}},
    {"f16", .type = {F16, 16}},
    {"bf16", .type = {BF16, 16}},
    {"f32", .type = {F32, 32}},
    {"f64", .type = {F64, 64}},
    {"pred", .type = {PRED, 1}},
    {"param", .space = PARAM},
    {"global", .space = GLOBAL},
    {"shared", .space = SHARED},
    {"local", .space = LOCAL},
    {"v2", .vector = 2},
    {"v4", .vector = 4},
    {"eq", .outcomes = EQUAL},
    {"ne", .outcomes = LESS | GREATER},
    {"lt", .outcomes = LESS},
    {"le", .outcomes = LESS | EQUAL},
    {"gt", .outcomes = GREATER},
    {"ge", .outcomes = GREATER | EQUAL},
    {"lo", .outcomes = LESS},
    {"ls", .outcomes = LESS | EQUAL},
    {"hi", .outcomes = GREATER},
    {"hs", .outcomes = GREATER | EQUAL},
    {"equ", .outcomes = EQUAL | UNORDERED},
    {"neu", .outcomes = LESS | GREATER | UNORDERED},
    {"ltu", .outcomes = LESS | UNORDERED},
    {"leu", .outcomes = LESS | EQUAL | UNORDERED},
    {"gtu", .outcomes = GREATER | UNORDERED},
    {"geu", .outcomes = GREATER | EQUAL | UNORDERED},
    {"nan", .outcomes = UNORDERED},
    {"num", .outcomes = LESS | EQUAL | GREATER},
    {.name = "nc"},
    {.name = "cs"},
    {.name = "volatile"},
    {.name = "uni"},
};

static bool same(const char *a, const char *b) { return *a == *b && !strcmp(a, b); }
static bool starts(const char *text, const char *prefix) { return !strncmp(text, prefix, strlen(prefix)); }

static bool fail(Parser *p, const char *error) {
  p->error = error;
  return false;
}

static bool apply_modifier(Instruction *in, const char *word, bool compares) {
  for (size_t i = 0; i < COUNT(modifiers); i++) {
    if (!same(word, modifiers[i].name) || (modifiers[i].outcomes && !compares)) continue;
    if (modifiers[i].type.kind) *(in->type.kind ? &in->source : &in->type) = modifiers[i].type;
    if (modifiers[i].space) in->space = modifiers[i].space;
    if (modifiers[i].vector) in->vector = modifiers[i].vector;
    in->outcomes |= modifiers[i].outcomes;
    return true;
  }
  return false;
}

/* Moves the modifiers into the instruction, and leaves the form's name in their place. */
static void strip_modifiers(Instruction *in, char *mnemonic) {
  bool compares = starts(mnemonic, "setp.");
  char *rest = mnemonic, *end = mnemonic + strlen(strsep(&rest, "."));
  for (char *word; (word = strsep(&rest, "."));) {
    if (apply_modifier(in, word, compares)) continue;
    size_t length = strlen(word);
    *end++ = '.';
    memmove(end, word, length + 1);
    end += length;
  }
}

static bool add_constant(Parser *p, uint64_t value, Operand *out) {
  Kernel *k = p->kernel;
  int i = 0;
  while (i < k->constant_count && k->constants[i][0] != value) i++;
  *out = (Operand){~i, 0};
  if (i < k->constant_count) return true;
  if (i == p->constant_capacity) {
    p->constant_capacity = 2 * i + 16;
    Row *grown = realloc(k->constants, p->constant_capacity * sizeof(Row));
    if (!grown) return fail(p, "out of memory");
    k->constants = grown;
  }
  for (int lane = 0; lane < LANES; lane++) k->constants[i][lane] = value;
  k->constant_count++;
  return true;
}

static bool parse_register(Parser *p, const char *word, Operand *out) {
  static const char *const special[] = {
      [TID] = "%tid.x", [NTID] = "%ntid.x", [CTAID] = "%ctaid.x", [NCTAID] = "%nctaid.x"};
  for (const Bank *bank = p->banks; bank < p->banks + p->bank_count; bank++) {
    if (!starts(word, bank->prefix)) continue;
    const char *digits = word + strlen(bank->prefix);
    char *end;
    unsigned long number = strtoul(digits, &end, 10);
    if (!isdigit(*digits) || *end || number >= (unsigned long)bank->count) continue;
    *out = (Operand){bank->first + number, bank->width};
    return true;
  }
  for (int i = 0; i < SPECIAL_REGISTERS; i++) {
    *out = (Operand){i, 32};
    if (same(word, special[i])) return true;
  }
  return fail(p, "undeclared register");
}

static bool parse_value(Parser *p, const char *word, Type type, Operand *out) {
  if (*word == '%') return parse_register(p, word, out);
  if (same(word, p->arguments) || same(word, p->local)) return add_constant(p, 0, out);
  if (same(word, p->shared)) return add_constant(p, SHARED_BASE, out);
  int float_width = starts(word, "0f") ? 32 : starts(word, "0d") ? 64 : 0;
  char *end;
  uint64_t value = float_width ? strtoull(word + 2, &end, 16) : strtoull(word, &end, 0);
  if (*end || end == word) return fail(p, "unknown operand");
  if (float_width ? float_width != type.width || type.kind & INTEGER : type.kind & FLOAT)
    return fail(p, "immediate of the wrong type");
  return add_constant(p, type.kind == PRED ? value != 0 : value & low_bits(type.width), out);
}

static bool parse_address(Parser *p, Instruction *in, const char *word, Operand *out) {
  char base[MAX_LINE], *end;
  size_t length = strcspn(word, "+]");
  if (*word != '[' || !in->space) return fail(p, "expected an address in a state space");
  snprintf(base, sizeof base, "%.*s", (int)length - 1, word + 1);
  in->offset = strtoull(word + length, &end, 0);
  if (starts(word + length, "+-")) in->offset = strtoull(word + length + 1, &end, 0);
  if (!same(end, "]")) return fail(p, "malformed address");
  if (!parse_value(p, base, (Type){BITS, 64}, out)) return false;
  return in->space != GLOBAL || out->width == 64 || fail(p, "a global address needs a 64-bit register");
}

static bool parse_label(Parser *p, const char *word, Operand *out) {
  size_t length = strlen(word);
  for (const Label *label = p->labels; label < p->labels + p->label_count; label++) {
    *out = (Operand){label->pc, 0};
    if (!strncmp(label->name, word, length) && label->name[length] == ':') return true;
  }
  return fail(p, "unknown label");
}

static Type operand_type(const Instruction *in, char letter) {
  switch (letter) {
  case 'w': return (Type){BITS, 2 * in->type.width};
  case 'h': return (Type){BITS, in->type.width / 2};
  case 'u': return (Type){BITS, 32};
  case 'p': return (Type){PRED, 1};
  case 'S': return in->source;
  default: return in->type;
  }
}

static bool parse_operand(Parser *p, Instruction *in, char letter, const char *word, Operand *out) {
  if (letter == 'l') return parse_label(p, word, out);
  if (letter == 'a') return parse_address(p, in, word, out);
  if (letter == 'p' && *word == '!' && in->outcomes) {
    in->operand_negated = true;
    word++;
  }
  Type type = operand_type(in, letter);
  if (!parse_value(p, word, type, out)) return false;
  bool fits = !out->width || out->width == type.width || (strchr("TSv", letter) && out->width > type.width);
  return fits || fail(p, "register of the wrong width");
}

static bool parse_operands(Parser *p, Instruction *in, const Form *form, char **words, int count) {
  bool has_result = form->operands[0] && !strchr("al", form->operands[0]) && form->action;
  int at = 0;
  for (const char *letter = form->operands; *letter; letter++)
    for (int k = 0; k < (*letter == 'v' ? in->vector : 1); k++, at++) {
      Operand operand;
      if (at == count) return fail(p, "too few operands");
      if (!parse_operand(p, in, *letter, words[at], &operand)) return false;
      if (has_result && letter == form->operands && operand.index < SPECIAL_REGISTERS)
        return fail(p, "the result needs a register");
      if (at == 0) in->keep = low_bits(operand.width);
      in->operands[at] = operand.index;
    }
  return at == count || fail(p, "too many operands");
}

static bool admits(int kinds, Type type) { return kinds ? kinds & type.kind : !type.kind; }

static bool match_form(Parser *p, Instruction *in, const char *name, char **words, int count) {
  const char *first_error = NULL;
  for (const Form *form = forms; form->name; form++) {
    if (!same(name, form->name) || !admits(form->kinds, in->type) || !admits(form->source_kinds, in->source)) continue;
    in->action = form->action;
    in->flow = form->flow;
    if (parse_operands(p, in, form, words, count)) return true;
    if (!first_error) first_error = p->error;
  }
  return fail(p, first_error ? first_error : "unknown instruction");
}

static bool parse_guard(Parser *p, Instruction *in, const char *word) {
  Operand guard;
  in->guard_negated = *word == '!';
  if (!parse_register(p, word + in->guard_negated, &guard)) return false;
  in->guard = guard.index;
  return guard.width == 1 || fail(p, "the guard is not a predicate");
}

static bool parse_instruction(Parser *p, const char *line) {
  char copy[MAX_LINE], *words[MAX_OPERANDS + 2] = {0}, *rest = copy;
  size_t length = strcspn(line, ";");
  if (!line[length] || length >= sizeof copy) return fail(p, "expected a semicolon");
  snprintf(copy, sizeof copy, "%.*s", (int)length, line);
  int count = 0, guarded = *line == '@' ? 1 : 0;
  for (char *word; (word = strsep(&rest, " \t,{}"));) {
    if (*word && count == MAX_OPERANDS + 1 + guarded) return fail(p, "too many operands");
    if (*word) words[count++] = word;
  }
  if (count <= guarded) return fail(p, "expected an instruction");
  Instruction *in = &p->kernel->code[p->kernel->length++];
  *in = (Instruction){.vector = 1, .line = line};
  if (guarded && !parse_guard(p, in, words[0] + 1)) return false;
  strip_modifiers(in, words[guarded]);
  if (!match_form(p, in, words[guarded], words + guarded + 1, count - guarded - 1)) return false;
  p->kernel->has_barrier |= in->flow == BLOCK_BARRIER;
  return true;
}

static bool declare_registers(Parser *p, const char *line) {
  if (p->bank_count == MAX_BANKS) return fail(p, "too many declarations");
  Bank *bank = &p->banks[p->bank_count++];
  Instruction typed = {0};
  char type[MAX_NAME];
  if (sscanf(line, ".reg .%63s %63[^<]<%d>", type, bank->prefix, &bank->count) != 3 || bank->count < 0 ||
      !apply_modifier(&typed, type, false))
    return fail(p, "malformed declaration");
  bank->width = typed.type.width;
  bank->first = p->kernel->register_count;
  p->kernel->register_count += bank->count;
  return true;
}

static bool parse_directive(Parser *p, const char *line) {
  static const char *const ignored[] = {".version ", ".target ", ".address_size 64", ".pragma ", ".minnctapersm "};
  Kernel *k = p->kernel;
  for (size_t i = 0; i < COUNT(ignored); i++)
    if (starts(line, ignored[i])) return true;
  if (starts(line, ".reg ")) return declare_registers(p, line);
  if (sscanf(line, ".extern .shared .align %*u .b8 %63[^[]", p->shared) == 1) return true;
  if (sscanf(line, ".local .align %*u .b8 %63[^[][%u]", p->local, &k->local_size) == 2)
    return k->local_size <= MAX_LOCAL || fail(p, "too much local memory");
  if (sscanf(line, ".maxntid %u", &k->max_threads) == 1) return true;
  if (k->name[0] || sscanf(line, ".visible .entry %255[^( ] ( .param .align %*u .b8 %63[^[][%u]", k->name, p->arguments,
                           &k->argument_size) != 3)
    return fail(p, "unknown directive");
  return k->argument_size <= MAX_ARGUMENTS || fail(p, "too many bytes of parameters");
}

static bool is_label(const char *line) { return *line && line[strlen(line) - 1] == ':'; }
static bool is_instruction(const char *line) { return !strchr(".{}", *line) && !is_label(line); }

/* Splits the text in place into lines without comments or margins, and notes where the labels are. */
static void split_lines(Parser *p, char **lines) {
  int pc = 0;
  for (char *rest = p->kernel->text, *line; (line = strsep(&rest, "\n"));) {
    char *end = strstr(line, "//");
    if (!end) end = line + strlen(line);
    while (end > line && isspace(end[-1])) end--;
    *end = 0;
    *lines++ = line += strspn(line, " \t");
    if (is_label(line)) p->labels[p->label_count++] = (Label){line, pc};
    pc += is_instruction(line);
  }
}

static bool parse_lines(Parser *p, char **lines, char *log, size_t log_size) {
  split_lines(p, lines);
  for (int i = 0; lines[i]; i++) {
    const char *line = lines[i];
    if (*line == '.' ? parse_directive(p, line) : !is_instruction(line) || parse_instruction(p, line)) continue;
    snprintf(log, log_size, "line %d: %s: %s", i + 1, p->error, line);
    return false;
  }
  p->kernel->code[p->kernel->length++] = (Instruction){.flow = EXIT};
  if (!p->kernel->name[0]) snprintf(log, log_size, "the module has no entry");
  return p->kernel->name[0];
}

bool kernel_parse(Kernel *kernel, const char *text, char *log, size_t log_size) {
  size_t room = 2;
  for (const char *c = text; *c; c++) room += *c == '\n';
  *kernel = (Kernel){.text = strdup(text),
                     .code = calloc(room, sizeof(Instruction)),
                     .register_count = SPECIAL_REGISTERS,
                     .max_threads = MAX_THREADS,
                     .max_shared = 48 << 10};
  Parser p = {.kernel = kernel, .labels = calloc(room, sizeof(Label))};
  char **lines = calloc(room, sizeof *lines);
  bool parsed = kernel->text && kernel->code && p.labels && lines && parse_lines(&p, lines, log, log_size);
  free(lines);
  free(p.labels);
  if (!parsed) kernel_clear(kernel);
  return parsed;
}

void kernel_clear(Kernel *kernel) {
  free(kernel->text);
  free(kernel->code);
  free(kernel->constants);
  *kernel = (Kernel){.next = kernel->next};
}
