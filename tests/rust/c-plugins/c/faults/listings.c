// Faults in listings and globs.
#include <fnmatch.h>

#include "variant.h"

#define LIST(name) static int name(Self self, Path path, char ***entries, Status *status)
#define CORRECT_LIST reference.get_children(self, path, entries, status)

// Defines a listing in which `edit` may change `name`, or drop it by making it null.
#define EDITED_LIST(function, edit)        \
  LIST(function) {                         \
    int count = CORRECT_LIST, kept = 0;    \
    for (int i = 0; i < count; i++) {      \
      char *name = (*entries)[i];          \
      edit;                                \
      if (name) (*entries)[kept++] = name; \
    }                                      \
    return count < 0 ? -1 : kept;          \
  }

static bool is_directory(Path parent, const char *name) {
  struct stat info;
  return stat(join(parent, name), &info) == 0 && S_ISDIR(info.st_mode);
}

EDITED_LIST(hides_dot_files, if (name[0] == '.') name = NULL)
SLOT_FAULT(hides_dot_files, "get_children::one_level_only", fs->get_children)

EDITED_LIST(hides_two_dots, if (strncmp(name, "..", 2) == 0) name = NULL)
SLOT_FAULT(hides_two_dots, "names::dots", fs->get_children)

EDITED_LIST(hides_directories, if (is_directory(path, name)) name = NULL)
SLOT_FAULT(hides_directories, "get_children::full_directory", fs->get_children)

EDITED_LIST(marks_directories, if (is_directory(path, name)) name = join(name, ""))
SLOT_FAULT(marks_directories, "get_children::full_directory", fs->get_children)

EDITED_LIST(lists_whole_paths, name = join(path, name))
SLOT_FAULT(lists_whole_paths, "get_children::full_directory", fs->get_children)

EDITED_LIST(first_page_only, if (i >= 1000) name = NULL)
SLOT_FAULT(first_page_only, "get_children::many_files", fs->get_children)

EDITED_LIST(fixed_array, if (i >= 4096) name = NULL)
SLOT_FAULT(fixed_array, "disk::directory_of_5000_files", fs->get_children)

LIST(changes_directory) { return chdir(path), CORRECT_LIST; }
SLOT_FAULT(changes_directory, "get_children::empty_directory", fs->get_children)

EDITED_LIST(cuts_long_names, name = strndup(name, 127))
SLOT_FAULT(cuts_long_names, "names::long", fs->get_children)

EDITED_LIST(no_room_for_the_terminator, name = strcpy(malloc(strlen(name)), name))
SLOT_FAULT(no_room_for_the_terminator, "get_children::full_directory", fs->get_children)

EDITED_LIST(not_terminated, name = memcpy(malloc(strlen(name) + 1), name, strlen(name)))
SLOT_FAULT(not_terminated, "get_children::full_directory", fs->get_children)

EDITED_LIST(names_in_a_static_array, static char names[9][256]; name = strcpy(names[i % 9], name))
SLOT_FAULT(names_in_a_static_array, "get_children::full_directory", fs->get_children)

EDITED_LIST(bypasses_the_allocator, name = strdup(name))
FAULT(bypasses_the_allocator, "get_children::full_directory", use_own_allocator(info),
      info->schemes->filesystem.ops->get_children = bypasses_the_allocator)

LIST(lists_the_parent) {
  int count = CORRECT_LIST;
  if (count < 0) return -1;
  *entries = realloc(*entries, (count + 1) * sizeof(char *));
  (*entries)[count] = strdup("..");
  return count + 1;
}
FAULT(lists_the_parent, "delete_recursively::full_directory", fs->get_children = lists_the_parent,
      fs->delete_recursively = NULL)

LIST(empty_list_sets_nothing) {
  char **names = NULL;
  int count = reference.get_children(self, path, &names, status);
  if (count > 0) *entries = names;
  return count;
}
SLOT_FAULT(empty_list_sets_nothing, "get_children::empty_directory", fs->get_children)

LIST(error_returns_zero) {
  int count = CORRECT_LIST;
  return count < 0 ? 0 : count;
}
SLOT_FAULT(error_returns_zero, "get_children::missing", fs->get_children)

LIST(missing_is_empty) {
  int count = CORRECT_LIST;
  if (TF_GetCode(status) != NOT_FOUND) return count;
  return succeed(status), *entries = NULL, 0;
}
SLOT_FAULT(missing_is_empty, "get_children::missing", fs->get_children)

// Defines a glob whose matcher is the expression `differs`, in terms of `pattern` and `name`.
#define GLOB(function, differs)                                                          \
  static int function##_match(const char *pattern, const char *name) { return differs; } \
  LIST(function) { return glob_with(function##_match, path, entries, status); }

GLOB(star_skips_dot_files, fnmatch(pattern, name, FNM_PERIOD))
SLOT_FAULT(star_skips_dot_files, "get_matching_paths::star_matches_hidden_names",
           fs->get_matching_paths)

GLOB(no_escapes, fnmatch(pattern, name, FNM_NOESCAPE))
SLOT_FAULT(no_escapes, "get_matching_paths::escapes", fs->get_matching_paths)

GLOB(ignores_case, fnmatch(pattern, name, FNM_CASEFOLD))
SLOT_FAULT(ignores_case, "get_matching_paths::brackets", fs->get_matching_paths)

GLOB(no_negation, strstr(pattern, "[^") ? 1 : fnmatch(pattern, name, 0))
SLOT_FAULT(no_negation, "get_matching_paths::negated_brackets", fs->get_matching_paths)

static const char *with_star(const char *pattern) {
  static __thread char longer[256];
  return snprintf(longer, sizeof longer, "%s*", pattern), longer;
}
GLOB(matches_prefixes, fnmatch(with_star(pattern), name, 0))
SLOT_FAULT(matches_prefixes, "get_matching_paths::whole_names_only", fs->get_matching_paths)

LIST(drops_the_scheme) {
  return reference.get_matching_paths(self, path_of(path), entries, status);
}
SLOT_FAULT(drops_the_scheme, "get_matching_paths::prefix", fs->get_matching_paths)

LIST(no_match_is_an_error) {
  int count = reference.get_matching_paths(self, path, entries, status);
  return count != 0 ? count : (TF_SetStatus(status, NOT_FOUND, path), -1);
}
SLOT_FAULT(no_match_is_an_error, "get_matching_paths::no_match", fs->get_matching_paths)

LIST(literal_is_not_checked) {
  if (strpbrk(path, "*?[\\")) return reference.get_matching_paths(self, path, entries, status);
  *entries = hand_over(&(char *){strdup(path)}, sizeof(char *));
  return 1;
}
SLOT_FAULT(literal_is_not_checked, "get_matching_paths::no_wildcard", fs->get_matching_paths)

LIST(last_level_only) {
  const char *wildcard = strpbrk(path, "*?[");
  if (wildcard && strchr(wildcard, '/')) return *entries = NULL, 0;
  return reference.get_matching_paths(self, path, entries, status);
}
SLOT_FAULT(last_level_only, "get_matching_paths::several_levels", fs->get_matching_paths)
