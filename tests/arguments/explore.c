/* Choosing the calls to make. Each differs little from one that was accepted, so it gets past the first checks. */
#include "arguments.h"

enum { MOST_KEPT = 256, PLACES_SWEPT = 3 };

typedef struct {
  const Entry *entry;
  Progress *progress;
  int kept_count;
  Call kept[MOST_KEPT];
} Search;

static int below(Search *search, int limit) { return rand_r(&search->progress->seed) % limit; }

static void try_call(Search *search, const Call *call) {
  if (attempt(search->entry, call, search->progress) != ACCEPTED) return;
  /* The first is never replaced. */
  int place = search->kept_count < MOST_KEPT ? search->kept_count++ : 1 + below(search, MOST_KEPT - 1);
  search->kept[place] = *call;
}

static int count_parts(const char *text, char separator) {
  int count = 0;
  for (Sample part; next_part(&text, separator, &part);) count++;
  return count;
}

static Sample any_of(Search *search, const char *samples) {
  Sample sample;
  for (int skip = below(search, count_parts(samples, '|')); skip >= 0; skip--) next_part(&samples, '|', &sample);
  return sample;
}

static bool has_items(const Kind *kind, const Sample *list) {
  return kind->item && *list->text && !strstr("null endless empty", list->text);
}

/* Leaves the list alone if the result would not fit. */
static void replace_item(Sample *list, int place, const char *item) {
  char text[2 * SAMPLE_SIZE + 1];
  const char *start = list->text;
  for (; place > 0; place--) start = strchr(start, ',') + 1;
  int length =
      snprintf(text, sizeof text, "%.*s%s%s", (int)(start - list->text), list->text, item, strchrnul(start, ','));
  if (length < SAMPLE_SIZE) memcpy(list->text, text, length + 1);
}

static void sweep_parameter(Search *search, const Call *base, int i) {
  const Parameter *parameter = &search->entry->parameters[i];
  Call call = *base;
  Sample room, item;
  for (const char *samples = samples_of(parameter, &room); next_part(&samples, '|', &call.arguments[i]);)
    try_call(search, &call);

  const Kind *kind = kind_of(parameter);
  if (!has_items(kind, &base->arguments[i])) return;
  for (int place = 0; place < count_parts(base->arguments[i].text, ',') && place < PLACES_SWEPT; place++) {
    for (const char *items = find_kind(kind->item, "")->samples; next_part(&items, '|', &item);) {
      call = *base;
      replace_item(&call.arguments[i], place, item.text);
      try_call(search, &call);
    }
  }
}

/* Many functions need their arrays to agree, or their lists, so these change together too. */
static void spread(const Entry *entry, Call *call, int from) {
  for (int i = 0; i < entry->count; i++)
    if (is(entry->parameters[i].type, entry->parameters[from].type) && !is(entry->parameters[i].type, "text"))
      call->arguments[i] = call->arguments[from];
}

static void sweep(Search *search, Call base) {
  for (int i = 0; i < search->entry->count; i++) sweep_parameter(search, &base, i);
}

static void change(Search *search, Call *call) {
  int i = below(search, search->entry->count);
  const Parameter *parameter = &search->entry->parameters[i];
  const Kind *kind = kind_of(parameter);
  Sample *sample = &call->arguments[i], room;
  if (has_items(kind, sample) && below(search, 2))
    replace_item(sample, below(search, count_parts(sample->text, ',')),
                 any_of(search, find_kind(kind->item, "")->samples).text);
  else
    *sample = any_of(search, samples_of(parameter, &room));
  if (below(search, 6) == 0) spread(search->entry, call, i);
}

/* Results and streams have few samples, which the sweep has tried. */
static int count_inputs(const Entry *entry) {
  int count = 0;
  Sample room;
  for (int i = 0; i < entry->count; i++) count += count_parts(samples_of(&entry->parameters[i], &room), '|') > 3;
  return count;
}

void explore(const Entry *entry, int rounds, Progress *progress) {
  static Search search;
  search.entry = entry;
  search.progress = progress;
  Call first = first_call(entry);
  try_call(&search, &first);
  bool started_well = search.kept_count > 0;
  sweep(&search, first);
  if (!started_well && search.kept_count > 0) sweep(&search, search.kept[0]);

  int inputs = count_inputs(entry);
  for (int round = 0; round < rounds * inputs * (inputs - 1); round++) {
    Call call = search.kept_count > 0 ? search.kept[below(&search, search.kept_count)] : first;
    for (int changes = 1 + below(&search, 3); changes > 0; changes--) change(&search, &call);
    try_call(&search, &call);
  }
}
