#include "base/key.h"

/* Mixes two words into the hash with one 128-bit multiplication. The constants keep a zero word from zeroing the
 * product. */
static uint64_t mix(uint64_t hash, uint64_t a, uint64_t b) {
  __extension__ unsigned __int128 product =
      (unsigned __int128)(hash ^ a ^ 0x9E3779B97F4A7C15u) * (b ^ 0xD1B54A32D192ED03u);
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t bz_hash(Bytes bytes) {
  const char *data = bytes.data;
  uint64_t hash = bytes.size, words[2];
  size_t at = 0;
  for (; at + sizeof words <= bytes.size; at += sizeof words) {
    memcpy(words, data + at, sizeof words);
    hash = mix(hash, words[0], words[1]);
  }
  for (uint32_t word; at + sizeof word <= bytes.size; at += sizeof word) {
    memcpy(&word, data + at, sizeof word);
    hash = mix(hash, word, 0);
  }
  for (; at < bytes.size; at++) hash = mix(hash, (unsigned char)data[at], 0);
  return hash;
}

Key bz_larger_key(Key key) {
  size_t capacity = MAX(key.capacity * 2, 64);
  uint32_t *words = bz_arena_take(key.arena, capacity * sizeof *words);
  if (key.count) memcpy(words, key.words, key.count * sizeof *words);
  return (Key){key.arena, words, key.count, capacity};
}

typedef struct TableEntry {
  Bytes key; /* Null data marks a free entry. */
  uint32_t hash;
  int number;
} TableEntry;

static TableEntry *probe(const Table *table, Bytes key, uint32_t hash) {
  for (size_t at = hash;; at++) {
    TableEntry *entry = &table->entries[at & (table->capacity - 1)];
    if (!entry->key.data || (entry->hash == hash && bz_bytes_equal(entry->key, key))) return entry;
  }
}

static void grow(Table *table) {
  Table old = *table;
  table->capacity = MAX(old.capacity * 4, 32);
  table->entries = ARENA_NEW(table->arena, TableEntry, table->capacity);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key.data) *probe(table, old.entries[i].key, old.entries[i].hash) = old.entries[i];
}

int bz_table_intern(Table *table, Bytes key, int number) {
  if (table->count * 3 >= table->capacity * 2) grow(table);
  uint32_t hash = (uint32_t)bz_hash(key);
  TableEntry *entry = probe(table, key, hash);
  if (!entry->key.data) {
    *entry = (TableEntry){bz_copy_of_bytes(table->arena, key), hash, number};
    table->count++;
  }
  return entry->number;
}
