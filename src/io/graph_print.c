#include "io/graph_print.h"

#include "graph/tape.h"
#include "io/text.h"

#include <errno.h>

enum { NONE = -1 };

/* What is shown for an entry of the tape. A tuple is shown as one op with several results, and is no array itself. */
typedef struct {
  bool is_input, is_output, is_op;
  int first_result, next_result; /* The arrays that an op makes, as a linked list. */
  const char *name;
} Shown;

typedef struct {
  Scope *s;
  FILE *to;
  Names names;
  Tape tape;
  Shown *shown;
} Printer;

const char *bz_letters(Scope *s, int64_t number) {
  char text[16] = {0}, *first = &text[sizeof text - 1];
  for (; number >= 0; number = number / 26 - 1) *--first = (char)('A' + number % 26);
  return bz_format(s, "%s", first);
}

static Printer new_printer(Scope *s, FILE *to, Names names, Nodes outputs) {
  Tape tape = bz_tape(s, outputs, (Walk){0});
  Shown *shown = bz_alloc(s, (size_t)tape.n * sizeof *shown);
  if (!shown) return (Printer){s, to, .names = names};
  for (int i = 0; i < tape.n; i++) shown[i].first_result = NONE;
  for (int i = tape.n - 1; i >= 0; i--) {
    if (shown[i].first_result != NONE) continue; /* A tuple. */
    const Op *op = &tape.v[i].op;
    int maker = op->prim->lowering == LOWER_RESULT ? op->inputs.v[0] : i;
    shown[i].is_input = tape.v[maker].op.prim->lowering == LOWER_LEAF;
    shown[maker].is_op = !shown[i].is_input;
    shown[i].next_result = shown[maker].first_result;
    shown[maker].first_result = i;
  }
  for (int i = 0; i < tape.outputs.n; i++) shown[tape.outputs.v[i]].is_output = true;
  return (Printer){s, to, names, tape, shown};
}

static const char *name_of(Printer *p, int i) {
  if (p->shown[i].name) return p->shown[i].name;
  const char *chosen = p->names.find(p->names.context, p->tape.v[i].node);
  return p->shown[i].name = chosen ? bz_printable(p->s, chosen) : bz_letters(p->s, p->names.count++);
}

static void check_written(Printer *p, int status) {
  if (status < 0 && errno == ENOMEM) bz_out_of_memory(p->s);
  if (status < 0) bz_fail(p->s, "cannot write the graph: %s", strerror(errno));
}

BZ_PRINTF(2, 3) static void print(Printer *p, const char *format, ...) {
  if (bz_failed(p->s)) return;
  va_list arguments;
  va_start(arguments, format);
  check_written(p, vfprintf(p->to, format, arguments));
  va_end(arguments);
}

/* Prints a primitive's name in CamelCase, such as SliceUpdate for slice_update. */
static void print_op_name(Printer *p, const Prim *prim) {
  for (const char *word = prim->lowering == LOWER_FORWARD ? "custom_function" : prim->name; *word;) {
    int length = (int)strcspn(word, "_ ");
    if (length) print(p, "%c%.*s", *word >= 'a' && *word <= 'z' ? *word - 'a' + 'A' : *word, length - 1, word + 1);
    word += MAX(length, 1);
  }
}

/* ---- Text ---- */

static void print_array(Printer *p, int i, bool first) {
  const Node *x = p->tape.v[i].node;
  print(p, "%s %s [%s, %s]", first ? "" : ",", name_of(p, i), bz_shape_text(p->s, x), bz_dtype_name(x->dtype));
}

static void print_arrays(Printer *p, Ints list) {
  for (int k = 0; k < list.n; k++) print_array(p, list.v[k], k == 0);
}

static void print_line(Printer *p, int i) {
  print_op_name(p, p->tape.v[i].op.prim);
  print_arrays(p, p->tape.v[i].op.inputs);
  print(p, " ->");
  int first = p->shown[i].first_result;
  for (int result = first; result != NONE; result = p->shown[result].next_result)
    print_array(p, result, result == first);
  print(p, "\n");
}

void bz_print_graph(Scope *s, FILE *to, Names names, Nodes outputs) {
  Printer p = new_printer(s, to, names, outputs);
  print(&p, "Inputs:");
  for (int i = 0, count = 0; i < p.tape.n; i++)
    if (p.shown[i].is_input) print_array(&p, i, count++ == 0);
  print(&p, "\nOutputs:");
  print_arrays(&p, p.tape.outputs);
  print(&p, "\n");
  for (int i = 0; i < p.tape.n; i++)
    if (p.shown[i].is_op) print_line(&p, i);
  check_written(&p, fflush(to));
}

/* ---- Graphviz. Vertices go by number and names are only labels, so arrays with the same name stay apart. ---- */

/* Graphviz expands entities as well as escapes. It refuses a very long string, but joins short ones. */
static void print_label(Printer *p, const char *text) {
  enum { LONGEST_PIECE = 2048 };
  for (const char *piece = text; *text; text++) {
    if (text - piece >= LONGEST_PIECE && !bz_continues_character(*text)) {
      print(p, "\" + \"");
      piece = text;
    }
    if (*text == '&')
      print(p, "&amp;");
    else
      print(p, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
  }
}

static void draw_array(Printer *p, int i) {
  const Shown *shown = &p->shown[i];
  print(p, "{ %sa%d [label=\"", shown->is_input ? "rank=source; " : shown->is_output ? "rank=sink; " : "", i);
  print_label(p, name_of(p, i));
  print(p, "\"]; }\n");
}

static void draw_op(Printer *p, int i) {
  const Op *op = &p->tape.v[i].op;
  print(p, "{ op%d [label=\"", i);
  print_op_name(p, op->prim);
  print(p, "\", shape=rectangle]; }\n");
  for (int k = 0; k < op->inputs.n; k++) print(p, "a%d -> op%d\n", op->inputs.v[k], i);
  for (int result = p->shown[i].first_result; result != NONE; result = p->shown[result].next_result) {
    draw_array(p, result);
    print(p, "op%d -> a%d\n", i, result);
  }
}

void bz_print_dot(Scope *s, FILE *to, Names names, Nodes outputs) {
  Printer p = new_printer(s, to, names, outputs);
  print(&p, "digraph {\n");
  for (int i = 0; i < p.tape.n; i++) {
    if (p.shown[i].is_input) draw_array(&p, i);
    if (p.shown[i].is_op) draw_op(&p, i);
  }
  print(&p, "}\n");
  check_written(&p, fflush(to));
}
