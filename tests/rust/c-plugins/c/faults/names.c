// Faults in name translation and in what stat reports.
#include <ctype.h>
#include <time.h>

#include "variant.h"

// Defines a translation in which `edit` changes the correct `path`.
#define TRANSLATE(name, ...)                          \
  static char *name(Self self, Path uri) {            \
    char *path = reference.translate_name(self, uri); \
    __VA_ARGS__;                                      \
    return path;                                      \
  }

TRANSLATE(does_not_clean, path = strdup(path_of(uri)))
SLOT_FAULT(does_not_clean, "translate_name::cleans_paths", fs->translate_name)

TRANSLATE(null_for_the_root, if (!*path_of(uri)) path = NULL)
SLOT_FAULT(null_for_the_root, "translate_name::bare_scheme", fs->translate_name)

TRANSLATE(returns_its_argument, path = (char *)path_of(uri))
SLOT_FAULT(returns_its_argument, "stat::file", fs->translate_name)

TRANSLATE(cuts_at_a_query, *strchrnul(path, '?') = 0)
SLOT_FAULT(cuts_at_a_query, "names::url_signs", fs->translate_name)

TRANSLATE(decodes_spaces, char *at = strstr(path, "%20");
          if (at) *at = ' ', memmove(at + 1, at + 3, strlen(at + 2)))
SLOT_FAULT(decodes_spaces, "names::percent_signs", fs->translate_name)

TRANSLATE(trims_spaces, char *last = strchr(path, 0) - 1; if (*last == ' ') *last = 0)
SLOT_FAULT(trims_spaces, "names::spaces", fs->translate_name)

TRANSLATE(folds_case, for (char *at = strrchr(path, '/'); *at; at++) *at = tolower(*at))
SLOT_FAULT(folds_case, "names::letter_case", fs->translate_name)

TRANSLATE(ascii_only, for (char *at = strrchr(path, '/'); *at; at++) if (*at & 0x80) *at = '_')
SLOT_FAULT(ascii_only, "names::unicode", fs->translate_name)

TRANSLATE(drops_the_last_name, *strrchr(path, '/') = 0)
SLOT_FAULT(drops_the_last_name, "stat::file", fs->translate_name)

TRANSLATE(cuts_long_paths, path = strndup(path, 1023))
SLOT_FAULT(cuts_long_paths, "names::deep", fs->translate_name)

static char *shared_scratch(Self self, Path uri) {
  static char scratch[8192];
  strncpy(scratch, uri, sizeof scratch - 1);
  return reference.translate_name(self, scratch);
}
SLOT_FAULT(shared_scratch, "threads::lookups", fs->translate_name)

// Defines a stat in which `edit` changes the correct `out`, with the system's answer in `info`.
#define STAT(name, edit)                                                    \
  static void name(Self self, Path path, Statistics *out, Status *status) { \
    struct stat info;                                                       \
    reference.stat(self, path, out, status);                                \
    if (lstat(path, &info) == 0) edit;                                      \
  }

STAT(time_in_seconds, out->mtime_nsec = info.st_mtime)
SLOT_FAULT(time_in_seconds, "mtime::is_now_in_nanoseconds", fs->stat)

STAT(time_is_zero, out->mtime_nsec = 0)
SLOT_FAULT(time_is_zero, "mtime::is_now_in_nanoseconds", fs->stat)

STAT(time_of_status_change, out->mtime_nsec = info.st_ctime * 1000000000)
SLOT_FAULT(time_of_status_change, "mtime::agrees_with_the_disk", fs->stat)

STAT(fraction_in_microseconds,
     out->mtime_nsec -= info.st_mtim.tv_nsec - info.st_mtim.tv_nsec / 1000)
SLOT_FAULT(fraction_in_microseconds, "mtime::agrees_with_the_disk", fs->stat)

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}
STAT(time_is_now, out->mtime_nsec = now())
SLOT_FAULT(time_is_now, "mtime::stands_still_otherwise", fs->stat)

STAT(length_of_32_bits, out->length = (uint32_t)out->length)
SLOT_FAULT(length_of_32_bits, "disk::file_over_4_gib", fs->stat)

STAT(length_in_blocks, out->length = info.st_blocks * 512)
SLOT_FAULT(length_in_blocks, "stat::file", fs->stat)

STAT(length_of_the_link, out->length = info.st_size)
SLOT_FAULT(length_of_the_link, "mirror::link_to_a_file", fs->stat)

static void kind_left_unset(Self self, Path path, Statistics *out, Status *status) {
  Statistics own = {0};
  reference.stat(self, path, &own, status);
  memcpy(out, &own, own.is_directory ? sizeof own : offsetof(Statistics, is_directory));
}
SLOT_FAULT(kind_left_unset, "stat::file", fs->stat)

static __thread char cached_path[PATH_MAX];
static void stale_cache(Self self, Path path, Statistics *out, Status *status) {
  static __thread Statistics cached;
  if (strcmp(path, cached_path) != 0) reference.stat(self, path, &cached, status);
  if (ok(status)) *out = cached, snprintf(cached_path, PATH_MAX, "%s", path);
}
SLOT_FAULT(stale_cache, "new_writable_file::file", fs->stat)
