#include "io/atomic_file.h"

#include "io/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

void bz_fail_atomic_file(Scope *s, AtomicFile *file) {
  if (bz_failed(s)) return;
  file->cause = errno;
  bz_fail_as(s, ERROR_FILE, "cannot save %s: %s", bz_quoted(s, file->path), strerror(file->cause));
}

static const char *beside(Scope *s, const char *path, const char *name) {
  const char *slash = strrchr(path, '/');
  return bz_format(s, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

/* Unlike realpath, also follows a link to a file that does not exist yet. */
static const char *follow_links(Scope *s, const char *path) {
  char *link = bz_alloc(s, PATH_MAX + 1);
  ssize_t length;
  for (int i = 0; link && i < MOST_LINKS && (length = readlink(path, link, PATH_MAX)) > 0; i++) {
    link[length] = 0;
    path = beside(s, link[0] == '/' ? "" : path, link);
  }
  return path;
}

static int create_temporary(Scope *s, AtomicFile *file, mode_t mode) {
  static atomic_uint serial;
  for (;;) {
    const char *path = beside(s, file->target, bz_format(s, ".braze-%d-%u.tmp", getpid(), serial++));
    int descriptor = bz_failed(s) ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) file->temporary = path;
    if (descriptor >= 0 || errno != EEXIST || bz_failed(s)) return descriptor;
  }
}

/* Copies the owner, group and mode, as far as this user and this file system allow. If the group cannot be kept, the
 * new group must not inherit its rights, and gets those of everyone else. */
static void copy_permissions(int descriptor, const struct stat *old) {
  bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, -1, old->st_gid) == 0;
  mode_t mode = old->st_mode & ACCESSPERMS;
  fchmod(descriptor, same_group ? mode : (mode & ~S_IRWXG) | (mode & S_IRWXO) << 3);
}

/* A descriptor, or -1 with errno set. */
static int open_target(Scope *s, AtomicFile *file) {
  const char *path = file->path;
  struct stat old;
  file->replaces = stat(path, &old) == 0;
  if (!file->replaces && (errno != ENOENT || !*path)) return -1;
  if (file->replaces && !S_ISREG(old.st_mode)) return open(path, O_WRONLY | O_CLOEXEC);
  /* rename would replace a read-only file. */
  if (file->replaces && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)) return -1;
  file->target = follow_links(s, path);
  int descriptor = create_temporary(s, file, file->replaces ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (descriptor >= 0 && file->replaces) copy_permissions(descriptor, &old);
  return descriptor;
}

bool bz_open_atomic_file(Scope *s, AtomicFile *file, const char *path) {
  *file = (AtomicFile){.path = path, .descriptor = -1};
  if (!bz_failed(s)) file->descriptor = open_target(s, file);
  if (file->descriptor < 0) bz_fail_atomic_file(s, file);
  return file->descriptor >= 0;
}

void bz_close_atomic_file(Scope *s, AtomicFile *file) {
  /* Otherwise a power cut could keep the rename and lose the data. A new file has no old one to protect. */
  bool must_sync = file->temporary && file->replaces && !bz_failed(s);
  if (must_sync && fsync(file->descriptor)) bz_fail_atomic_file(s, file);
  if (close(file->descriptor)) bz_fail_atomic_file(s, file);
  if (!file->temporary) return;
  if (!bz_failed(s) && rename(file->temporary, file->target)) bz_fail_atomic_file(s, file);
  if (bz_failed(s)) unlink(file->temporary);
}
