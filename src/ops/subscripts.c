#include "ops/subscripts.h"

#include <string.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

enum { NO_ELLIPSIS = -1 };

/* One operand's subscripts, or the output's, as written. */
typedef struct {
  Shape letters;
  int ellipsis; /* How many letters precede it. */
} Subscripts;

LabelSet bz_label_set(const Shape *labels) {
  LabelSet set = 0;
  for (int i = 0; i < labels->rank; i++) set |= bz_label_bit(labels->dim[i]);
  return set;
}

const char *bz_label_text(Scope *s, int label) {
  char *text = label < LETTER_COUNT ? bz_alloc(s, 2) : NULL;
  if (text) *text = letters[label];
  return text ? text : "...";
}

/* Reads letters and at most one ellipsis, up to the first character that is neither. */
static Subscripts read_subscripts(Scope *s, const char **at) {
  Subscripts read = {.ellipsis = NO_ELLIPSIS};
  for (; **at && !bz_failed(s); ++*at) {
    const char *letter = strchr(letters, **at);
    if (letter) {
      bz_shape_append(s, &read.letters, (int)(letter - letters));
    } else if (read.ellipsis == NO_ELLIPSIS && strncmp(*at, "...", 3) == 0) {
      read.ellipsis = read.letters.rank;
      *at += 2;
    } else if (**at != ' ') {
      break;
    }
  }
  return read;
}

static Shape labels_of(Scope *s, Subscripts written, int ellipsis_rank) {
  for (int i = 0; written.ellipsis != NO_ELLIPSIS && i < ellipsis_rank; i++)
    bz_shape_insert(s, &written.letters, written.ellipsis, LETTER_COUNT + i);
  return written.letters;
}

static void reject_character(Scope *s, const char *text, const char *at) {
  bz_fail(s, "cannot read the subscripts \"%s\" from position %d on", text, (int)(at - text));
}

/* Without an arrow the output is the ellipsis, and then the letters that occur once, in ASCII order. */
static Subscripts implied_output(Scope *s, const int *uses) {
  Subscripts output = {.ellipsis = 0};
  for (int label = 0; label < LETTER_COUNT; label++)
    if (uses[label] == 1) bz_shape_append(s, &output.letters, label);
  return output;
}

static Shape read_output(Scope *s, const char *text, const char *at, const int *uses) {
  bool stated = strncmp(at, "->", 2) == 0;
  if (stated) at += 2;
  Subscripts output = stated ? read_subscripts(s, &at) : implied_output(s, uses);
  if (*at) reject_character(s, text, at);
  LabelSet seen = 0;
  for (int i = 0; i < output.letters.rank; i++) {
    int label = output.letters.dim[i];
    if (!uses[label]) bz_fail(s, "the output of \"%s\" has the label %c, which no operand has", text, letters[label]);
    if (seen & bz_label_bit(label)) bz_fail(s, "the output of \"%s\" repeats the label %c", text, letters[label]);
    seen |= bz_label_bit(label);
  }
  int ellipsis_rank = 0;
  while (ellipsis_rank < BZ_MAX_RANK && uses[LETTER_COUNT + ellipsis_rank]) ellipsis_rank++;
  return labels_of(s, output, ellipsis_rank);
}

static Factor read_factor(Scope *s, const char *text, const char **at, Node *x, int place) {
  Subscripts written = read_subscripts(s, at);
  int spare = x->rank - written.letters.rank;
  if (**at && **at != ',' && strncmp(*at, "->", 2) != 0) reject_character(s, text, *at);
  if (spare < 0 || (spare > 0 && written.ellipsis == NO_ELLIPSIS))
    bz_fail(s, "\"%s\" has %d labels for operand %d, of shape %s", text, written.letters.rank, place,
            bz_shape_text(s, x));
  return (Factor){x, labels_of(s, written, spare), place};
}

Equation bz_parse_subscripts(Scope *s, const char *text, Nodes operands) {
  size_t count = 1;
  for (const char *c = text; *c && *c != '-'; c++) count += *c == ',';
  if (count != (size_t)operands.n) bz_fail(s, "\"%s\" is for %zu operands, got %d", text, count, operands.n);
  Factor *factors = bz_failed(s) ? NULL : bz_alloc(s, count * sizeof *factors);
  if (!factors) return (Equation){0};
  int uses[LABEL_COUNT] = {0};
  const char *at = text;
  for (int i = 0; i < operands.n && !bz_failed(s); i++) {
    if (i > 0) at++; /* The comma. */
    factors[i] = read_factor(s, text, &at, operands.v[i], i);
    for (int axis = 0; axis < factors[i].labels.rank; axis++) uses[factors[i].labels.dim[axis]]++;
  }
  return (Equation){factors, operands.n, read_output(s, text, at, uses)};
}
