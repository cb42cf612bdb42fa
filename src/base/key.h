/* Keys for caches and tables: byte strings that are hashed, and then compared in full. */
#pragma once

#include "base/arena.h"

#include <string.h>

uint64_t bz_hash(Bytes bytes);

static inline bool bz_bytes_equal(Bytes a, Bytes b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* A key being written, a word at a time, inside bz_arena_try. */
typedef struct {
  Arena *arena;
  uint32_t *words;
  size_t count, capacity;
} Key;

/* Doubles a key's capacity. Takes the key by value, so that a local one can stay in registers. */
Key bz_larger_key(Key key);

static inline void bz_key_add(Key *key, uint32_t word) {
  if (key->count == key->capacity) *key = bz_larger_key(*key);
  key->words[key->count++] = word;
}

static inline void bz_key_add_wide(Key *key, uint64_t value) {
  bz_key_add(key, (uint32_t)value);
  bz_key_add(key, (uint32_t)(value >> 32));
}

/* Lists are written with their length, so that no key is a rearrangement of another. */
static inline void bz_key_add_ints(Key *key, Ints list) {
  bz_key_add(key, (uint32_t)list.n);
  for (int i = 0; i < list.n; i++) bz_key_add(key, (uint32_t)list.v[i]);
}

static inline void bz_key_add_bytes(Key *key, Bytes bytes) {
  bz_key_add(key, (uint32_t)bytes.size);
  for (size_t at = 0; at < bytes.size; at += sizeof(uint32_t)) {
    uint32_t word = 0;
    if (at + sizeof word <= bytes.size)
      memcpy(&word, (const char *)bytes.data + at, sizeof word);
    else
      memcpy(&word, (const char *)bytes.data + at, bytes.size - at);
    bz_key_add(key, word);
  }
}

static inline Bytes bz_key_bytes(const Key *key) { return (Bytes){key->words, key->count * sizeof(uint32_t)}; }

/* A hash table from keys to numbers, for passes that merge duplicates. To make an empty one, set `arena` and leave the
 * rest zero. It is used inside bz_arena_try. */
typedef struct {
  Arena *arena;
  struct TableEntry *entries;
  size_t count, capacity;
} Table;

/* The number stored under `key`. If there is none, stores `number` under a copy of the key, and returns it. */
int bz_table_intern(Table *table, Bytes key, int number);
