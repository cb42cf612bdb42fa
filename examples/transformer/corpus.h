/* Text as tokens, one for each Unicode character. */
#ifndef TRANSFORMER_CORPUS_H
#define TRANSFORMER_CORPUS_H

#include <stdint.h>
#include <wchar.h>

enum { MAX_VOCABULARY = 1024 };

typedef struct {
  int32_t *tokens;
  size_t length;
  wchar_t characters[MAX_VOCABULARY]; /* By token. Tab and newline are the only controls, so all are safe to print. */
  int vocabulary;
} Corpus;

/* Reads UTF-8 files, one after another, and dies with the reason if one is not such a file. */
Corpus corpus_read(char *const *paths, int count);
void corpus_free(Corpus *corpus);

#endif
