/* Helpers that the formats share: lists of entries, and checks before saving. */
#include "io/formats.h"

#include <inttypes.h>
#include <stdlib.h>

static int by_name(const void *a, const void *b) {
  return bz_compare_texts(((const Entry *)a)->name, ((const Entry *)b)->name);
}

Entries bz_sorted_entries(Scope *s, Entries entries) {
  Entries sorted = bz_entries(s, entries.n);
  if (sorted.n)
    qsort(memcpy(sorted.v, entries.v, (size_t)sorted.n * sizeof(Entry)), (size_t)sorted.n, sizeof(Entry), by_name);
  return sorted;
}

Nodes bz_arrays_in(Scope *s, Entries entries) {
  Nodes arrays = bz_nodes(s, entries.n);
  int count = 0;
  for (int i = 0; i < arrays.n; i++)
    if (entries.v[i].kind == ENTRY_ARRAY) arrays.v[count++] = entries.v[i].array;
  return (Nodes){arrays.v, count};
}

void bz_check_savable(Scope *s, const Sink *sink, String text) {
  if (!bz_is_utf8(text))
    bz_fail_as(s, ERROR_FILE, "cannot save %s: %s is not valid UTF-8", sink->label, bz_quoted_text(s, text));
}

void bz_check_savable_name(Scope *s, const Sink *sink, String name) {
  bz_check_savable(s, sink, name);
  if (bz_holds_zero(name))
    bz_fail_as(s, ERROR_FILE, "cannot save %s: the name %s holds a zero byte", sink->label, bz_quoted_text(s, name));
}

void bz_check_header_size(Scope *s, const Sink *sink, uint64_t size) {
  if (size > LARGEST_HEADER)
    bz_fail_as(s, ERROR_FILE, "cannot save %s: its header of %" PRIu64 " bytes is over the limit of %d", sink->label,
               size, LARGEST_HEADER);
}
