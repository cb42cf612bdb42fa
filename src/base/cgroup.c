/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says which part of a
 * hierarchy each mount shows. Both give paths from the root of the process's cgroup namespace. */
#include "base/cgroup.h"

#include "base/common.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNLIMITED INT64_MAX

/* ---- Text ---- */

/* Null if the file cannot be opened, or its path is too long. */
static FILE *open_in(const char *folder, const char *subfolder, const char *name) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s%s/%s", folder, subfolder, name);
  return length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* A file that is read line by line. One that could not be opened has no lines. */
typedef struct {
  FILE *file;
  char *line;
  size_t capacity;
} Lines;

static bool next_line(Lines *lines) {
  if (!lines->file || getline(&lines->line, &lines->capacity, lines->file) <= 0) return false;
  lines->line[strcspn(lines->line, "\n")] = 0;
  return true;
}

static void close_lines(Lines *lines) {
  if (lines->file) fclose(lines->file);
  free(lines->line);
}

static bool has_item(const char *list, const char *item) {
  for (size_t length;; list += length + 1) {
    length = strcspn(list, ",");
    if (length == strlen(item) && !strncmp(list, item, length)) return true;
    if (!list[length]) return false;
  }
}

/* The mount table writes a space, a tab, a newline or a backslash as a backslash and three octal digits. */
static char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from);
    from += is_escape ? 4 : 1;
  }
  *to = 0;
  return path;
}

/* ---- The limits of one group. Both versions' files are tried, and an absent file means no limit. ---- */

/* Reads the numbers that follow `key` on the first line that starts with it, and returns number `index`, from 0. "max"
 * and -1 both mean no limit. */
static int64_t read_number(const char *folder, const char *name, const char *key, int index) {
  Lines lines = {.file = open_in(folder, "", name)};
  bool found = false;
  while (!found && next_line(&lines)) found = !strncmp(lines.line, key, strlen(key));
  int64_t number = -1;
  char *end = found ? lines.line + strlen(key) : NULL;
  for (int i = 0; found && i <= index; i++) {
    const char *start = end;
    number = strtoll(start, &end, 10);
    found = end != start;
  }
  close_lines(&lines);
  return found && number >= 0 ? number : UNLIMITED;
}

static int64_t least(int64_t a, int64_t b) { return MIN(a, b); }

/* Version 1's memory.stat also covers the ancestors that the mount does not show. */
static int64_t memory_of(const char *folder) {
  int64_t v2 = least(read_number(folder, "memory.max", "", 0), read_number(folder, "memory.high", "", 0));
  int64_t v1 = read_number(folder, "memory.limit_in_bytes", "", 0);
  if (v1 != UNLIMITED) v1 = least(v1, read_number(folder, "memory.stat", "hierarchical_memory_limit ", 0));
  return least(v1, v2);
}

static int64_t whole_cores(int64_t quota, int64_t period) {
  return quota && period && quota != UNLIMITED && period != UNLIMITED ? (quota - 1) / period + 1 : UNLIMITED;
}

static int64_t cores_of(const char *folder) {
  int64_t v2 = whole_cores(read_number(folder, "cpu.max", "", 0), read_number(folder, "cpu.max", "", 1));
  int64_t v1 =
      whole_cores(read_number(folder, "cpu.cfs_quota_us", "", 0), read_number(folder, "cpu.cfs_period_us", "", 0));
  return least(v1, v2);
}

/* ---- Finding the process's group and its ancestors ---- */

typedef struct {
  const char *root, *controller;
  int64_t (*limit_of)(const char *folder);
  bool is_v1;        /* Whether the controller belongs to a hierarchy of version 1. */
  const char *group; /* The process's group in the controller's hierarchy. */
} Search;

/* Sets s->group, which points into `lines`. A controller belongs to version 2 unless a version 1 hierarchy lists it. */
static void find_group(Search *s, Lines *lines) {
  static const char unified[] = "0::";
  while (!s->is_v1 && next_line(lines)) {
    char *rest = lines->line;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    if ((s->is_v1 = rest && has_item(controllers, s->controller))) s->group = rest;
  }
  if (!s->is_v1 && lines->file) rewind(lines->file);
  while (!s->group && next_line(lines))
    if (!strncmp(lines->line, unified, strlen(unified))) s->group = lines->line + strlen(unified);
}

static bool is_member(const char *folder, const char *group) {
  Lines lines = {.file = open_in(folder, group, "cgroup.procs")};
  bool found = false;
  while (!found && next_line(&lines)) found = strtol(lines.line, NULL, 10) == getpid();
  close_lines(&lines);
  return found;
}

/* Replaces the wildcards in `folder` by the names under which `group` lists this process. */
static bool resolve_wildcards(char folder[PATH_MAX], const char *group) {
  glob_t matches = {0};
  bool found = false;
  if (glob(folder, GLOB_NOSORT | GLOB_NOESCAPE | GLOB_ONLYDIR, NULL, &matches) == 0)
    for (size_t i = 0; i < matches.gl_pathc && !found; i++)
      if ((found = is_member(matches.gl_pathv[i], group))) snprintf(folder, PATH_MAX, "%s", matches.gl_pathv[i]);
  globfree(&matches);
  return found;
}

static bool append(char folder[PATH_MAX], const char *text) {
  size_t length = strlen(folder), capacity = PATH_MAX - length;
  return (size_t)snprintf(folder + length, capacity, "%s", text) < capacity;
}

static size_t first_part(const char *path) { return *path ? 1 + strcspn(path + 1, "/") : 0; }
static bool goes_up(const char *path) { return first_part(path) == 3 && !strncmp(path, "/..", 3); }

/* `folder` is the mount point of the group `top`. Extends `folder` to the folder of `group`, and returns false if the
 * mount does not include that group. A mount from outside the namespace has a top such as /../.., which hides the names
 * of the groups in between. */
static bool descend(char folder[PATH_MAX], const char *top, const char *group) {
  if (!strcmp(top, "/")) top = "";
  if (!strcmp(group, "/")) group = "";
  for (size_t n; (n = first_part(top)) && n == first_part(group) && !strncmp(top, group, n); group += n) top += n;
  bool hides_names = goes_up(top);
  while (goes_up(top) && append(folder, "/*")) top += first_part(top);
  if (*top || goes_up(group)) return false;
  return (!hides_names || resolve_wildcards(folder, group)) && append(folder, group);
}

/* The tightest limit of the process's group and of its ancestors up to `top`, which is mounted at `point`. */
static int64_t limit_in_mount(const Search *s, const char *top, const char *point) {
  char folder[PATH_MAX];
  int length = snprintf(folder, sizeof folder, "%s%s", s->root, point);
  if (length >= PATH_MAX || !descend(folder, top, s->group)) return UNLIMITED;
  int64_t limit = s->limit_of(folder);
  for (char *slash; (slash = strrchr(folder + length, '/'));) {
    *slash = 0;
    limit = least(limit, s->limit_of(folder));
  }
  return limit;
}

/* A line is: id, parent, device, top, mount point, options and tags, "-", type, source, the file system's options. */
static int64_t limit_in_entry(const Search *s, char *line) {
  char *rest = strstr(line, " - ");
  if (!rest) return UNLIMITED;
  rest += strlen(" - ");
  const char *type = strsep(&rest, " ");
  strsep(&rest, " ");
  if (!rest || strcmp(type, s->is_v1 ? "cgroup" : "cgroup2") != 0) return UNLIMITED;
  if (s->is_v1 && !has_item(rest, s->controller)) return UNLIMITED;
  for (int i = 0; i < 3; i++) strsep(&line, " ");
  char *top = strsep(&line, " "), *point = strsep(&line, " ");
  return point ? limit_in_mount(s, unescape(top), unescape(point)) : UNLIMITED;
}

/* Without a mount table, as in a sandbox that hides /proc, the hierarchies are taken to be in their usual places. */
static int64_t limit_in_usual_mounts(const Search *s) {
  char v1[32];
  snprintf(v1, sizeof v1, "/sys/fs/cgroup/%s", s->controller);
  return least(limit_in_mount(s, "/", "/sys/fs/cgroup"), limit_in_mount(s, "/", v1));
}

static int64_t tightest_limit(Search s) {
  Lines groups = {.file = open_in(s.root, "/proc/self", "cgroup")};
  Lines mounts = {.file = open_in(s.root, "/proc/self", "mountinfo")};
  find_group(&s, &groups);
  bool has_table = s.group && mounts.file;
  if (!s.group) s.group = "/";
  int64_t limit = has_table ? UNLIMITED : limit_in_usual_mounts(&s);
  while (has_table && next_line(&mounts)) limit = least(limit, limit_in_entry(&s, mounts.line));
  close_lines(&mounts);
  close_lines(&groups);
  return limit;
}

int64_t bz_cgroup_memory(const char *root) { return tightest_limit((Search){root, "memory", .limit_of = memory_of}); }
int64_t bz_cgroup_cores(const char *root) { return tightest_limit((Search){root, "cpu", .limit_of = cores_of}); }
