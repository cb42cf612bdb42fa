#include "cuda/codegen/access.h"

static RegKind kind_for(int size) { return size == 8 ? B64 : B32; }

static Reg address_of(Ptx *p, const Pack *pack, int item) {
  Reg address = item ? ptx_times_plus(p, pack->stride, ptx_imm(item), pack->address) : pack->address;
  return pack->space[0] == 's' ? ptx_shared(p, address) : address;
}

static void move(Ptx *p, const Pack *pack, bool stores, Reg place, const char *type, const Reg *words, int count) {
  char list[4 * sizeof(Reg) + 8];
  int at = 0;
  for (int k = 0; k < count; k++) at += sprintf(list + at, "%s%s", k ? ", " : count > 1 ? "{" : "", words[k].v);
  sprintf(list + at, "%s", count > 1 ? "}" : "");
  ptx_line(p, "%s%s.%s%s.%s %s, %s;", ptx_exists(pack->guard) ? NAMED("@%.16s ", pack->guard.v) : "",
           stores ? "st" : "ld", pack->space, count > 1 ? NAMED(".v%d", count) : "", type, stores ? place.v : list,
           stores ? list : place.v);
}

static void move_singly(Ptx *p, const Pack *pack, bool stores, const Reg *items) {
  Reg type = ptx_spell("%c%d", pack->is_signed ? 's' : 'u', 8 * pack->itemsize);
  for (int k = 0; k < pack->count; k++) {
    Reg item = stores && pack->is_bfloat ? OP(p, B32, "shr.u32", items[k], ptx_imm(16)) : items[k];
    move(p, pack, stores, ptx_at(address_of(p, pack, k), 0), type.v, &item, 1);
  }
}

/* Items of under four bytes share words. */
static int word_size(const Pack *pack) { return MAX(pack->itemsize, 4); }
static int word_count(const Pack *pack) { return pack->count * pack->itemsize / word_size(pack); }
static bool is_whole(const Pack *pack) { return pack->count > 1 && !ptx_exists(pack->stride); }

static void move_words(Ptx *p, const Pack *pack, bool stores, const Reg *words) {
  int size = word_size(pack), at_once = MIN(word_count(pack), SLOT_ALIGNMENT / size);
  Reg address = address_of(p, pack, 0);
  for (int k = 0; k < word_count(pack); k += at_once)
    move(p, pack, stores, ptx_at(address, k * size), size == 8 ? "b64" : "b32", words + k, at_once);
}

static Reg item_among(Ptx *p, const Pack *pack, const Reg *words, int k) {
  int bits = 8 * pack->itemsize, place = is_whole(pack) ? k * bits % 32 : 0;
  Reg word = words[is_whole(pack) ? k * pack->itemsize / word_size(pack) : k];
  if (pack->is_bfloat) return OP(p, B32, "shl.b32", word, ptx_imm(16));
  if (bits >= 32 || !is_whole(pack)) return word;
  return OP(p, B32, pack->is_signed ? "bfe.s32" : "bfe.u32", word, ptx_imm(place), ptx_imm(bits));
}

void ptx_load_pack(Ptx *p, const Pack *pack, Reg *items) {
  Reg words[WIDEST_PACK] = {0};
  for (int k = 0; k < (is_whole(pack) ? word_count(pack) : pack->count); k++)
    words[k] = ptx_register(p, kind_for(pack->itemsize));
  if (is_whole(pack))
    move_words(p, pack, false, words);
  else
    move_singly(p, pack, false, words);
  for (int k = 0; k < pack->count; k++) items[k] = item_among(p, pack, words, k);
}

/* The low bytes of `count` items, side by side. */
static Reg join_items(Ptx *p, const Reg *items, int count, int itemsize) {
  if (count == 1) return items[0];
  Reg low = join_items(p, items, count / 2, itemsize), high = join_items(p, items + count / 2, count / 2, itemsize);
  return OP(p, B32, "prmt.b32", low, high, ptx_spell(count * itemsize == 4 ? "0x5410" : "0x0040"));
}

void ptx_store_pack(Ptx *p, const Pack *pack, const Reg *items) {
  if (!is_whole(pack)) {
    move_singly(p, pack, true, items);
    return;
  }
  Reg words[WIDEST_PACK];
  int each = word_size(pack) / pack->itemsize;
  for (int k = 0; k < word_count(pack); k++, items += each) words[k] = join_items(p, items, each, pack->itemsize);
  move_words(p, pack, true, words);
}
