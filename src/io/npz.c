/* npz: a zip archive of npy files, each named after its array. */
#include "eval/eval.h"
#include "io/stored.h"
#include "io/zip/archive.h"

static const char extension[] = ".npy";
static const size_t extension_size = sizeof extension - 1;

typedef struct {
  Entries entries;
  int capacity;
} Loaded;

/* Folders, and the files in which macOS keeps attributes, appear when a user unpacks an archive and zips it again. */
static bool is_clutter(String name, const Source *contents) {
  static const char attributes[] = "__MACOSX/";
  bool is_folder = !contents->size && name.size && name.data[name.size - 1] == '/';
  return is_folder || (strncmp(name.data, attributes, sizeof attributes - 1) == 0 && strstr(name.data, "/._"));
}

static void load_member(Scope *s, void *context, String name, Source *contents) {
  if (is_clutter(name, contents)) return;
  Loaded *loaded = context;
  Entries *entries = &loaded->entries;
  if (entries->n == loaded->capacity) {
    Entries larger = bz_entries(s, 2 * loaded->capacity + 8);
    if (!larger.n) return;
    if (entries->n) memcpy(larger.v, entries->v, (size_t)entries->n * sizeof(Entry));
    entries->v = larger.v;
    loaded->capacity = larger.n;
  }
  bool has_extension = name.size >= extension_size && strcmp(name.data + name.size - extension_size, extension) == 0;
  String stem = bz_copy_text(s, name.data, name.size - (has_extension ? extension_size : 0));
  entries->v[entries->n++] = (Entry){stem, ENTRY_ARRAY, .array = bz_load_npy(s, contents)};
}

Entries bz_load_npz(Scope *s, Source *source) {
  Loaded loaded = {0};
  bz_read_zip(s, source, load_member, &loaded);
  return loaded.entries;
}

void bz_save_npz(Scope *s, Sink *sink, Entries arrays, bool compressed) {
  for (int i = 0; i < arrays.n; i++) {
    bz_check_savable_name(s, sink, arrays.v[i].name);
    /* Checked now, since the checksum is computed before anything is written, and for a vast broadcast would never
     * end. */
    if ((uint64_t)arrays.v[i].array->size > bz_most_stored_elements)
      bz_fail_as(s, ERROR_FILE, "cannot save %s: it would be too large", sink->label);
  }
  bz_eval(s, bz_arrays_in(s, arrays));
  ZipMember *members = bz_alloc(s, (size_t)arrays.n * sizeof *members);
  for (int i = 0; i < arrays.n && !bz_failed(s); i++) {
    NpyParts npy = bz_npy_parts(s, arrays.v[i].array);
    members[i] = (ZipMember){bz_format(s, "%s%s", arrays.v[i].name.data, extension), npy.header, npy.elements};
  }
  bz_write_zip(s, sink, members, arrays.n, compressed);
}
