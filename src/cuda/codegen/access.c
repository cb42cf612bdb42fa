#include "cuda/codegen/access.h"

static RegKind kind_for(int size) { return size == 8 ? B64 : B32; }

static Reg address_of(Ptx *p, const VectorAccess *access, int item) {
  Reg address = item ? ptx_mad(p, access->stride, ptx_imm(item), access->address) : access->address;
  return access->space[0] == 's' ? ptx_shared(p, address) : address;
}

static void move(Ptx *p, const VectorAccess *access, bool stores, Reg place, const char *type, const Reg *words,
                 int count) {
  char list[4 * sizeof(Reg) + 8];
  int at = 0;
  for (int k = 0; k < count; k++) at += sprintf(list + at, "%s%s", k ? ", " : count > 1 ? "{" : "", words[k].v);
  sprintf(list + at, "%s", count > 1 ? "}" : "");
  ptx_line(p, "%s%s.%s%s.%s %s, %s;", ptx_exists(access->guard) ? NAMED("@%.16s ", access->guard.v) : "",
           stores ? "st" : "ld", access->space, count > 1 ? NAMED(".v%d", count) : "", type, stores ? place.v : list,
           stores ? list : place.v);
}

static void move_singly(Ptx *p, const VectorAccess *access, bool stores, const Reg *items) {
  Reg type = ptx_format("%c%d", access->is_signed ? 's' : 'u', 8 * access->itemsize);
  for (int k = 0; k < access->count; k++) {
    Reg item = stores && access->is_bfloat ? OP(p, B32, "shr.u32", items[k], ptx_imm(16)) : items[k];
    move(p, access, stores, ptx_at(address_of(p, access, k), 0), type.v, &item, 1);
  }
}

/* Adjacent items move as whole words, so those of under four bytes share a word. */
static int word_size(const VectorAccess *access) { return MAX(access->itemsize, 4); }
static int word_count(const VectorAccess *access) { return access->count * access->itemsize / word_size(access); }
static bool is_whole(const VectorAccess *access) { return access->count > 1 && !ptx_exists(access->stride); }

static void move_words(Ptx *p, const VectorAccess *access, bool stores, const Reg *words) {
  int size = word_size(access), at_once = MIN(word_count(access), SLOT_ALIGNMENT / size);
  Reg address = address_of(p, access, 0);
  for (int k = 0; k < word_count(access); k += at_once)
    move(p, access, stores, ptx_at(address, k * size), size == 8 ? "b64" : "b32", words + k, at_once);
}

static Reg item_among(Ptx *p, const VectorAccess *access, const Reg *words, int k) {
  int bits = 8 * access->itemsize, place = is_whole(access) ? k * bits % 32 : 0;
  Reg word = words[is_whole(access) ? k * access->itemsize / word_size(access) : k];
  if (access->is_bfloat) return OP(p, B32, "shl.b32", word, ptx_imm(16));
  if (bits >= 32 || !is_whole(access)) return word;
  return OP(p, B32, access->is_signed ? "bfe.s32" : "bfe.u32", word, ptx_imm(place), ptx_imm(bits));
}

void ptx_load_vector(Ptx *p, const VectorAccess *access, Reg *items) {
  Reg words[WIDEST_VECTOR] = {0};
  for (int k = 0; k < (is_whole(access) ? word_count(access) : access->count); k++)
    words[k] = ptx_register(p, kind_for(access->itemsize));
  if (is_whole(access))
    move_words(p, access, false, words);
  else
    move_singly(p, access, false, words);
  for (int k = 0; k < access->count; k++) items[k] = item_among(p, access, words, k);
}

/* Packs the low bytes of `count` items into one word. */
static Reg join_items(Ptx *p, const Reg *items, int count, int itemsize) {
  if (count == 1) return items[0];
  Reg low = join_items(p, items, count / 2, itemsize), high = join_items(p, items + count / 2, count / 2, itemsize);
  return OP(p, B32, "prmt.b32", low, high, ptx_format(count * itemsize == 4 ? "0x5410" : "0x0040"));
}

void ptx_store_vector(Ptx *p, const VectorAccess *access, const Reg *items) {
  if (!is_whole(access)) {
    move_singly(p, access, true, items);
    return;
  }
  Reg words[WIDEST_VECTOR];
  int each = word_size(access) / access->itemsize;
  for (int k = 0; k < word_count(access); k++, items += each) words[k] = join_items(p, items, each, access->itemsize);
  move_words(p, access, true, words);
}
