/* Reads a zip archive. Time and memory are bounded by the data that is really there, whatever the directory claims. */
#include "io/checksum.h"
#include "io/zip/archive.h"
#include "io/zip/lzma.h"
#include "io/zip/window.h"

#include <inttypes.h>

/* The most that each method can expand its input. */
enum { DEFLATE_RATIO = 1032, LZMA_RATIO = 1 << 13, BZIP2_RATIO = 1 << 22 };

typedef struct {
  Libzip library;
  ZipWindow window;
  zip_t *archive;
  uint64_t claimed; /* The compressed bytes of the members so far. */
} Reader;

typedef struct {
  Decoder decoder;
  Reader *reader;
  zip_stat_t stat;
  const Source *contents;
  zip_file_t *file;
  uint64_t done;
  uint32_t checksum; /* Only with LZMA. libzip checks the others. */
  LzmaDecoder lzma;
} Member;

static void refuse_for(Scope *s, const Reader *r, const Source *source, zip_error_t *error) {
  if (!bz_failed(s)) bz_refuse(s, source, "%s", bz_zip_cause(s, &r->library, error));
}

/* ---- A member's contents ---- */

/* Gives 0 at the end, and after a failure. */
static int64_t read_from_libzip(Scope *s, void *member, void *to, int64_t capacity) {
  Member *m = member;
  Reader *r = m->reader;
  Scope *outer = r->window.s;
  r->window.s = s;
  int64_t count = r->library.zip_fread(m->file, to, (uint64_t)capacity);
  r->window.s = outer;
  if (count < 0) refuse_for(s, r, m->contents, r->library.zip_file_get_error(m->file));
  return bz_failed(s) ? 0 : count;
}

static int64_t read_some(Scope *s, Member *m, void *to, int64_t capacity) {
  if (m->stat.comp_method != ZIP_CM_LZMA) return read_from_libzip(s, m, to, capacity);
  int64_t count = bz_decode_lzma(s, &m->lzma, m->contents, to, capacity);
  m->checksum = bz_crc32(m->checksum, (Bytes){to, (size_t)count});
  return count;
}

static bool read_exactly(Scope *s, Decoder *decoder, char *to, int64_t size) {
  Member *m = (Member *)decoder;
  for (int64_t count; size > 0; to += count, size -= count, m->done += (uint64_t)count)
    if (!(count = read_some(s, m, to, size)))
      return bz_refuse(s, m->contents, "it ends %" PRIu64 " bytes early", m->stat.size - m->done);
  return true;
}

/* Reads the rest of a member, since the checksum is compared only at its end. An implausibly long rest is refused: a
 * few bytes of bzip2 can expand to terabytes. */
static void read_to_end(Scope *s, Member *m) {
  char discarded[4096];
  uint64_t left = m->stat.size - m->done;
  if (left / DEFLATE_RATIO > m->stat.comp_size)
    bz_refuse(s, m->contents, "%" PRIu64 " spare bytes follow its data, in %" PRIu64 " compressed", left,
              m->stat.comp_size);
  while (!bz_failed(s) && m->done < m->stat.size)
    read_exactly(s, &m->decoder, discarded, (int64_t)MIN(sizeof discarded, m->stat.size - m->done));
  if (!bz_failed(s) && read_some(s, m, discarded, 1))
    bz_refuse(s, m->contents, "it holds more than the %" PRIu64 " bytes that the directory says", m->stat.size);
  if (m->stat.comp_method == ZIP_CM_LZMA && m->checksum != m->stat.crc) bz_refuse(s, m->contents, "CRC error");
}

/* ---- Members ---- */

static void check_claims(Scope *s, Member *m) {
  const zip_stat_t *stat = &m->stat;
  uint64_t total = (uint64_t)m->reader->window.source->size;
  uint64_t ratio = stat->comp_method == ZIP_CM_STORE     ? 1
                   : stat->comp_method == ZIP_CM_DEFLATE ? DEFLATE_RATIO
                   : stat->comp_method == ZIP_CM_LZMA    ? LZMA_RATIO
                                                         : BZIP2_RATIO;
  if (stat->encryption_method != ZIP_EM_NONE) bz_refuse(s, m->contents, "it is encrypted");
  /* Members that overlap could otherwise expand the same bytes again and again. */
  if (stat->comp_size > total - m->reader->claimed)
    bz_refuse(s, m->contents, "it takes %" PRIu64 " bytes, but the archive has only %" PRIu64 " to spare",
              stat->comp_size, total - m->reader->claimed);
  if (stat->size / ratio > stat->comp_size || stat->size > INT64_MAX)
    bz_refuse(s, m->contents, "it cannot hold %" PRIu64 " bytes in %" PRIu64, stat->size, stat->comp_size);
  m->reader->claimed += stat->comp_size;
}

static void visit_member(Scope *s, Member *m, VisitMember *visit, void *context) {
  Reader *r = m->reader;
  const Libzip *z = &r->library;
  /* A name that is not UTF-8 is in the code page of DOS. */
  const char *name =
      bz_is_utf8(bz_text(m->stat.name)) ? m->stat.name : z->zip_get_name(r->archive, m->stat.index, ZIP_FL_ENC_STRICT);
  if (!name) bz_out_of_memory(s);
  Source *contents = bz_member_source(s, r->window.source, name, (int64_t)m->stat.size, &m->decoder);
  if (!(m->contents = contents)) return;
  check_claims(s, m);
  m->lzma = (LzmaDecoder){read_from_libzip, m, m->stat.size, .started = false};
  zip_flags_t flags = m->stat.comp_method == ZIP_CM_LZMA ? ZIP_FL_COMPRESSED : 0;
  if (!bz_failed(s)) m->file = z->zip_fopen_index(r->archive, m->stat.index, flags);
  if (m->file) {
    visit(s, context, bz_text(name), contents);
    read_to_end(s, m);
    z->zip_fclose(m->file);
  } else {
    refuse_for(s, r, contents, z->zip_get_error(r->archive));
  }
  bz_end_lzma(&m->lzma);
  bz_unref(contents);
}

/* ---- The archive ---- */

static zip_t *open_archive(Scope *s, Reader *r) {
  const Libzip *z = &r->library;
  zip_error_t error = {0};
  zip_source_t *source = z->zip_source_function_create(bz_serve_zip_window, &r->window, &error);
  zip_t *archive = source ? z->zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
  if (!archive) {
    refuse_for(s, r, r->window.source, &error);
    z->zip_source_free(source);
  }
  z->zip_error_fini(&error);
  return archive;
}

void bz_read_zip(Scope *s, const Source *source, VisitMember *visit, void *context) {
  Reader r = {0};
  if (!bz_open_zip_window(s, &r.window, source) || !bz_open_libzip(s, &r.library)) return;
  Member *m = bz_alloc(s, sizeof *m);
  if (!m || !(r.archive = open_archive(s, &r))) return;
  for (int64_t i = 0, count = r.library.zip_get_num_entries(r.archive, 0); i < count && !bz_failed(s); i++) {
    *m = (Member){{read_exactly}, .reader = &r};
    if (r.library.zip_stat_index(r.archive, (uint64_t)i, ZIP_FL_ENC_RAW, &m->stat))
      refuse_for(s, &r, source, r.library.zip_get_error(r.archive));
    else
      visit_member(s, m, visit, context);
  }
  r.library.zip_discard(r.archive);
}
