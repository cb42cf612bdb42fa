#include "corpus.h"

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "system.h"

enum {
  MAX_LENGTH = 1 << 24, /* Far more than training gets through. */
  MAX_SPACES = 8, /* Longer runs are cut short, or the model learns that a space is followed by spaces for ever. */
  CODE_POINTS = 0x110000,
  BYTE_ORDER_MARK = 0xFEFF,
  REPLACEMENT = 0xFFFD,
};

typedef struct {
  wchar_t character;
  size_t count;
} Tally;

static bool is_plain(wint_t c) { return c == L'\n' || c == L'\t' || (iswprint(c) && c != BYTE_ORDER_MARK); }

static _Noreturn void reject(const char *path, size_t line) {
  die("%s, line %zu: not UTF-8 text. If it is in another encoding, convert it: iconv -f ENCODING -t UTF-8", path, line);
}

/* Appends code points, which `tokenize` later turns into tokens. Every kind of line ending becomes a newline. */
static void append_file(Corpus *corpus, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) die("%s: %s", path, strerror(errno));
  size_t line = 1, spaces = 0;
  for (wint_t c, previous = 0; corpus->length < MAX_LENGTH && (c = fgetwc(file)) != WEOF; previous = c) {
    if (c == 0) reject(path, line);
    if (c == L'\n' && previous == L'\r') continue;
    wint_t character = c == L'\r' ? L'\n' : c;
    if (character == L'\n') line++;
    spaces = character == L' ' ? spaces + 1 : 0;
    if (is_plain(character) && spaces <= MAX_SPACES) corpus->tokens[corpus->length++] = (int32_t)character;
  }
  if (ferror(file) && errno == EILSEQ) reject(path, line);
  if (ferror(file)) die("%s: %s", path, strerror(errno));
  fclose(file);
}

static int commonest_first(const void *left, const void *right) {
  const Tally *a = left, *b = right;
  if (a->count != b->count) return a->count > b->count ? -1 : 1;
  return a->character - b->character;
}

/* Lists the characters that occur, commonest first, and returns how many there are. */
static int rank_characters(const Corpus *corpus, Tally *tallies) {
  for (int c = 0; c < CODE_POINTS; c++) tallies[c] = (Tally){.character = c};
  for (size_t i = 0; i < corpus->length; i++) tallies[corpus->tokens[i]].count++;
  int distinct = 0;
  for (int c = 0; c < CODE_POINTS; c++)
    if (tallies[c].count) tallies[distinct++] = tallies[c];
  qsort(tallies, distinct, sizeof(Tally), commonest_first);
  return distinct;
}

/* When there are too many characters, the rarest share the last token. */
static void tokenize(Corpus *corpus) {
  Tally *tallies = resize(NULL, CODE_POINTS, sizeof(Tally));
  int32_t *token_of = resize(NULL, CODE_POINTS, sizeof(int32_t));
  int distinct = rank_characters(corpus, tallies);
  for (int rank = 0; rank < distinct; rank++) {
    bool fits = rank < MAX_VOCABULARY;
    int token = fits ? rank : MAX_VOCABULARY - 1;
    token_of[tallies[rank].character] = token;
    corpus->characters[token] = fits ? tallies[rank].character : REPLACEMENT;
    corpus->vocabulary = token + 1;
  }
  for (size_t i = 0; i < corpus->length; i++) corpus->tokens[i] = token_of[corpus->tokens[i]];
  free(token_of);
  free(tallies);
}

Corpus corpus_read(char *const *paths, int count) {
  if (!setlocale(LC_CTYPE, "C.UTF-8")) die("this system has no C.UTF-8 locale");
  Corpus corpus = {.tokens = resize(NULL, MAX_LENGTH, sizeof(int32_t))};
  for (int i = 0; i < count; i++) append_file(&corpus, paths[i]);
  if (corpus.length == MAX_LENGTH) printf("Only the first %d characters are used.\n", MAX_LENGTH);
  tokenize(&corpus);
  return corpus;
}

void corpus_free(Corpus *corpus) { free(corpus->tokens); }
