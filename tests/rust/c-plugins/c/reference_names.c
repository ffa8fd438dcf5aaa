// The reference plugin's translation, listings and globs.
#include <fnmatch.h>

#include "reference.h"

typedef struct {
  char **names;
  int count;
} List;

static void push(List *list, const char *name) {
  list->names = realloc(list->names, (list->count + 1) * sizeof(char *));
  list->names[list->count++] = hand_over_string(name);
}

// Gives the list to the host, or drops it if the call has failed.
static int deliver(List list, char ***entries, Status *status) {
  *entries = list.count ? hand_over(list.names, list.count * sizeof(char *)) : NULL;
  free(list.names);
  if (ok(status)) return list.count;
  free_names(*entries, list.count);
  return -1;
}

void free_names(char **names, int count) {
  for (int i = 0; i < count; i++) free_hook(names[i]);
  if (count >= 0) free_hook(names);
}

char *join(Path directory, const char *name) {
  char *path = malloc(strlen(directory) + strlen(name) + 2);
  sprintf(path, "%s/%s", directory, name);
  return path;
}

Path path_of(const char *uri) {
  const char *host = strstr(uri, "://");
  return host ? strchrnul(host + 3, '/') : uri;
}

char *reference_translate_name(Self self, Path uri) {
  char *segments = strdup(path_of(uri)), *rest = segments;
  char *path = calloc(strlen(segments) + 2, 1);
  for (char *segment; (segment = strsep(&rest, "/"));) {
    if (strcmp(segment, "..") == 0) {
      if (*path) *strrchr(path, '/') = 0;
    } else if (*segment && strcmp(segment, ".") != 0) {
      strcat(strcat(path, "/"), segment);
    }
  }
  char *result = hand_over_string(*path ? path : "/");
  free(segments);
  free(path);
  return result;
}

int reference_get_children(Self self, Path path, char ***entries, Status *status) {
  DIR *directory = opendir(path);
  if (!directory) return fail(status, path), -1;
  List list = {0};
  for (struct dirent *entry; errno = 0, entry = readdir(directory);) {
    if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) push(&list, entry->d_name);
  }
  if (errno) fail(status, path);
  closedir(directory);
  return deliver(list, entries, status);
}

// Matches the segments in `rest` beneath the URI `base`.
static void expand(Matcher *matcher, const char *base, const char *rest, List *found,
                   Status *status) {
  rest += strspn(rest, "/");
  if (!*rest) {
    struct stat info;
    if (stat(path_of(base), &info) == 0) {
      push(found, base);
    } else if (errno == EACCES) {
      fail(status, base);
    }
    return;
  }
  char *segment = strndup(rest, strcspn(rest, "/"));
  rest += strlen(segment);
  if (!strpbrk(segment, "*?[\\")) {
    char *child = join(base, segment);
    expand(matcher, child, rest, found, status);
    free(child);
  } else {
    Status *listing = TF_NewStatus();
    char **names = NULL;
    int count = reference_get_children(NULL, *path_of(base) ? path_of(base) : "/", &names, listing);
    Code code = TF_GetCode(listing);
    if (code != OK && code != NOT_FOUND && code != FAILED_PRECONDITION) {
      TF_SetStatus(status, code, base);
    }
    for (int i = 0; i < count; i++) {
      char *child = join(base, names[i]);
      if (matcher(segment, names[i]) == 0) expand(matcher, child, rest, found, status);
      free(child);
    }
    free_names(names, count);
    TF_DeleteStatus(listing);
  }
  free(segment);
}

int glob_with(Matcher *matcher, Path pattern, char ***entries, Status *status) {
  List found = {0};
  char *origin = strndup(pattern, path_of(pattern) - pattern);
  expand(matcher, origin, path_of(pattern), &found, status);
  free(origin);
  return deliver(found, entries, status);
}

static int match(const char *pattern, const char *name) { return fnmatch(pattern, name, 0); }

int reference_get_matching_paths(Self self, Path pattern, char ***entries, Status *status) {
  return glob_with(match, pattern, entries, status);
}
