#include "files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

Blob blob_join(Blob a, Blob b) {
  Blob both = {pool_alloc(a.size + b.size + 1, 1), a.size + b.size};
  memcpy(mempcpy(both.data, a.data, a.size), b.data, b.size);
  return both;
}

bool blobs_equal(Blob a, Blob b) { return a.size == b.size && memcmp(a.data, b.data, a.size) == 0; }

/* ---- Files ---- */

static char folder[256];
static pid_t owner;

static int visit_files(bool remove_them) {
  DIR *list = opendir(folder);
  int count = 0;
  for (struct dirent *entry; list && (entry = readdir(list));) {
    count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    if (remove_them) unlinkat(dirfd(list), entry->d_name, 0);
  }
  if (list) closedir(list);
  return count;
}

static void remove_folder(void) {
  if (getpid() != owner) return;
  visit_files(true);
  rmdir(folder);
}

const char *scratch(const char *name) {
  if (!owner) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/braze-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(folder) != NULL);
    owner = getpid();
    atexit(remove_folder);
  }
  char *path = pool_alloc(strlen(folder) + strlen(name) + 2, 1);
  sprintf(path, "%s/%s", folder, name);
  return path;
}

int scratch_count(void) { return visit_files(false); }

const char *put_file(const char *name, Blob contents) {
  const char *path = scratch(name);
  FILE *file = fopen(path, "wb");
  CHECK(file && fwrite(contents.data, 1, contents.size, file) == contents.size);
  if (file) fclose(file);
  return path;
}

Blob file_contents(const char *path) {
  enum { ROOM = 1 << 16 };
  Blob contents = {pool_alloc(ROOM + 1, 1), 0};
  FILE *file = fopen(path, "rb");
  CHECK(file && (contents.size = fread(contents.data, 1, ROOM, file)) < ROOM);
  if (file) fclose(file);
  return contents;
}

const char *saved(const char *name, mlx_array x) {
  OK(mlx_save(scratch(name), x));
  return scratch(name);
}

rlim_t set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  OK(getrlimit(resource, &limit));
  OK(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}));
  return limit.rlim_cur;
}

/* ---- Streams ---- */

static bool is_open(void *memory) { return true; }
static bool good(void *memory) { return !((Memory *)memory)->failed; }
static size_t tell(void *memory) { return ((Memory *)memory)->position; }
static const char *label(void *memory) { return "memory"; }
static void count_free(void *memory) { ((Memory *)memory)->frees++; }

static int seek(void *memory, int64_t offset, int whence) {
  Memory *m = memory;
  m->position = (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? m->position : m->size) + (size_t)offset;
  return 0;
}

static size_t copy_out(Memory *m, char *data, size_t n, size_t offset) {
  m->failed |= offset + n > m->size || offset + n > m->limit;
  if (!m->failed) memcpy(data, m->data + offset, n);
  return m->failed ? 0 : n;
}

static size_t read_next(void *memory, char *data, size_t n) {
  n = copy_out(memory, data, n, tell(memory));
  seek(memory, (int64_t)n, SEEK_CUR);
  return n;
}

static size_t read_at_offset(void *memory, char *data, size_t n, size_t offset) {
  ((Memory *)memory)->reads_at_offsets++;
  return copy_out(memory, data, n, offset);
}

static size_t append(void *memory, const char *data, size_t n) {
  Memory *m = memory;
  m->failed |= m->size + n > m->limit;
  if (m->failed) return 0;
  memcpy(m->data + m->size, data, n);
  m->size += n;
  return n;
}

const mlx_io_vtable memory_calls = {is_open, good, tell, seek, read_next, read_at_offset, append, label, count_free};
