// Faults with links and dot files, which only a look at the disk shows.
#include "variant.h"

#define LIST(name) static int name(Self self, Path path, char ***entries, Status *status)
#define TRANSFER(name) static void name(Self self, Path from, Path to, Status *status)

static bool is_link(Path path) { return readlink(path, (char[1]){0}, 1) >= 0; }

static void delete_tree(Self self, Path path, Status *status) {
  reference.delete_recursively(self, path, &(uint64_t){0}, &(uint64_t){0}, status);
}

LIST(hides_links) {
  int count = reference.get_children(self, path, entries, status), kept = 0;
  for (int i = 0; i < count; i++) {
    if (!is_link(join(path, (*entries)[i]))) (*entries)[kept++] = (*entries)[i];
  }
  return count < 0 ? count : kept;
}
SLOT_FAULT(hides_links, "mirror::link_to_a_directory", fs->get_children)

LIST(stats_each_entry) {
  int count = reference.get_children(self, path, entries, status);
  for (int i = 0; i < count && ok(status); i++) {
    reference.path_exists(self, join(path, (*entries)[i]), status);
  }
  return ok(status) ? count : -1;
}
SLOT_FAULT(stats_each_entry, "mirror::dangling_link", fs->get_children)

static void resolves_the_root(Self self, Path path, uint64_t *files, uint64_t *dirs,
                              Status *status) {
  char real[PATH_MAX];
  reference.delete_recursively(self, realpath(path, real) ?: path, files, dirs, status);
}
SLOT_FAULT(resolves_the_root, "mirror::recursive_delete_of_a_link", fs->delete_recursively)

// As a server whose listings hide dot files has it.
static bool looks_empty(Path path) {
  DIR *directory = opendir(path);
  if (!directory) return false;
  struct dirent *entry;
  while ((entry = readdir(directory)) && entry->d_name[0] == '.') continue;
  return closedir(directory), !entry;
}

static void deletes_what_looks_empty(Self self, Path path, Status *status) {
  (looks_empty(path) ? delete_tree : reference.delete_dir)(self, path, status);
}
SLOT_FAULT(deletes_what_looks_empty, "mirror::delete_dir_spares_a_dot_file", fs->delete_dir)

TRANSFER(replaces_what_looks_empty) {
  if (looks_empty(to)) delete_tree(self, to, status);
  if (rename(from, to) != 0) fail(status, from);
}
SLOT_FAULT(replaces_what_looks_empty, "mirror::rename_of_a_directory_spares_a_dot_file",
           fs->rename_file)
FAULT(puts_a_file_in_its_place, "mirror::rename_of_a_file_spares_a_dot_file",
      fs->rename_file = replaces_what_looks_empty)

TRANSFER(moves_what_it_sees) {
  char **names = NULL;
  int count = reference.get_children(self, from, &names, status);
  reference.create_dir(self, to, status);
  for (int i = 0; i < count; i++) {
    if (names[i][0] != '.') rename(join(from, names[i]), join(to, names[i]));
  }
  if (ok(status)) delete_tree(self, from, status);
}
SLOT_FAULT(moves_what_it_sees, "mirror::dot_files_move_with_their_directory", fs->rename_file)

FAULT(sync_stores_nothing, "mirror::stores_what_it_acknowledges", use_buffered_writer(scheme),
      writer->sync = reference_writer.flush)

static void remembers_what_is_missing(Self self, Path path, Status *status) {
  static char missing[PATH_MAX];
  if (strcmp(path, missing) == 0) return TF_SetStatus(status, NOT_FOUND, path);
  reference.path_exists(self, path, status);
  if (!*missing && !ok(status)) snprintf(missing, sizeof missing, "%s", path);
}
SLOT_FAULT(remembers_what_is_missing, "mirror::outside_change_after_flush_caches", fs->path_exists)
