// Faults in renames, copies, deletes and new directories.
#include <ftw.h>

#include "variant.h"

#define TRANSFER(name) static void name(Self self, Path from, Path to, Status *status)
#define DELETE_TREE(name) \
  static void name(Self self, Path path, uint64_t *files, uint64_t *dirs, Status *status)

FAULT(rename_keeps_the_source, "rename_file::file", fs->rename_file = fs->copy_file)
FAULT(copy_moves, "copy_file::file", fs->copy_file = fs->rename_file)

TRANSFER(rename_never_replaces) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) != 0) fail(status, to);
}
SLOT_FAULT(rename_never_replaces, "rename_file::onto_a_longer_file", fs->rename_file)

TRANSFER(rename_deletes_the_target_first) {
  if (strcmp(from, to) != 0) unlink(to);
  reference.rename_file(self, from, to, status);
}
SLOT_FAULT(rename_deletes_the_target_first, "rename_file::missing_onto_a_file", fs->rename_file)

TRANSFER(rename_in_two_steps) {
  if (strcmp(from, to) != 0 && access(from, F_OK) == 0) unlink(to);
  reference.rename_file(self, from, to, status);
}
SLOT_FAULT(rename_in_two_steps, "threads::replacing_a_file", fs->rename_file)

TRANSFER(rename_by_copy) {
  reference.copy_file(self, from, to, status);
  if (ok(status)) unlink(from);
}
SLOT_FAULT(rename_by_copy, "rename_file::onto_itself", fs->rename_file)

TRANSFER(rename_moves_one_level) {
  char **names = NULL;
  int count = reference.get_children(self, from, &names, status);
  succeed(status);
  if (count < 0) return reference.rename_file(self, from, to, status);
  reference.create_dir(self, to, status);
  for (int i = 0; i < count; i++) link(join(from, names[i]), join(to, names[i]));
  if (ok(status)) reference.delete_recursively(self, from, &(uint64_t){0}, &(uint64_t){0}, status);
}
SLOT_FAULT(rename_moves_one_level, "rename_file::full_directory", fs->rename_file)

TRANSFER(copy_truncates_first) {
  if (access(from, F_OK) == 0) truncate(to, 0);
  reference.copy_file(self, from, to, status);
}
SLOT_FAULT(copy_truncates_first, "copy_file::onto_itself", fs->copy_file)

TRANSFER(copy_stops_early) {
  reference.copy_file(self, from, to, status);
  struct stat info;
  if (stat(to, &info) == 0 && info.st_size > 1 << 20) truncate(to, 1 << 20);
}
SLOT_FAULT(copy_stops_early, "copy_file::large_file", fs->copy_file)

TRANSFER(copy_by_link) {
  if (link(from, to) != 0) reference.copy_file(self, from, to, status);
}
SLOT_FAULT(copy_by_link, "copy_file::is_independent_of_its_source", fs->copy_file)

TRANSFER(copy_through_a_fixed_name) {
  char temporary[PATH_MAX];
  snprintf(temporary, sizeof temporary, "%s.tmp", to);
  reference.copy_file(self, from, temporary, status);
  if (ok(status)) reference.rename_file(self, temporary, to, status);
  unlink(temporary);
}
SLOT_FAULT(copy_through_a_fixed_name, "copy_file::spares_its_neighbours", fs->copy_file)

TRANSFER(copy_hides_a_full_disk) {
  reference.copy_file(self, from, to, status);
  recode(status, OUT_OF_RANGE, OK);
}
SLOT_FAULT(copy_hides_a_full_disk, "trouble::full_disk_while_copying", fs->copy_file)

static void removes_directories_too(Self self, Path path, Status *status) {
  if (remove(path) != 0) fail(status, path);
}
SLOT_FAULT(removes_directories_too, "delete_file::empty_directory", fs->delete_file)

static void deletes_the_link_target(Self self, Path path, Status *status) {
  char real[PATH_MAX];
  reference.delete_file(self, realpath(path, real) ?: path, status);
}
SLOT_FAULT(deletes_the_link_target, "mirror::link_to_a_file", fs->delete_file)

static void delete_dir_is_recursive(Self self, Path path, Status *status) {
  if (!reference.is_directory(self, path, status)) return;
  reference.delete_recursively(self, path, &(uint64_t){0}, &(uint64_t){0}, status);
}
SLOT_FAULT(delete_dir_is_recursive, "delete_dir::full_directory", fs->delete_dir)

DELETE_TREE(counters_left_alone) {
  uint64_t own_files, own_dirs;
  reference.delete_recursively(self, path, &own_files, &own_dirs, status);
  *files += own_files, *dirs += own_dirs;
}
SLOT_FAULT(counters_left_alone, "delete_recursively::empty_directory", fs->delete_recursively)

DELETE_TREE(counters_swapped) { reference.delete_recursively(self, path, dirs, files, status); }
SLOT_FAULT(counters_swapped, "delete_recursively::missing", fs->delete_recursively)

DELETE_TREE(deletes_by_prefix) {
  reference.delete_recursively(self, path, files, dirs, status);
  char pattern[PATH_MAX], **matches;
  snprintf(pattern, sizeof pattern, "%s?*", path);
  int count = reference.get_matching_paths(self, pattern, &matches, status);
  for (int i = 0; i < count; i++)
    reference.delete_recursively(self, matches[i], files, dirs, status);
}
SLOT_FAULT(deletes_by_prefix, "delete_recursively::spares_its_neighbours", fs->delete_recursively)

static int remove_entry(Path path, const struct stat *info, int kind, struct FTW *walk) {
  return remove(path), 0;
}
DELETE_TREE(follows_links) {
  nftw(path, remove_entry, 16, FTW_DEPTH);
  *files = *dirs = 0;
  if (access(path, F_OK) == 0) reference.delete_recursively(self, path, files, dirs, status);
}
SLOT_FAULT(follows_links, "mirror::recursive_delete_spares_link_targets", fs->delete_recursively)

DELETE_TREE(hides_what_is_left) {
  reference.delete_recursively(self, path, files, dirs, status);
  if (TF_GetCode(status) == PERMISSION_DENIED) succeed(status), *files = *dirs = 0;
}
SLOT_FAULT(hides_what_is_left, "trouble::failed_recursive_delete", fs->delete_recursively)

FAULT(makedirs_makes_one_level, "recursively_create_dir::deep",
      fs->recursively_create_dir = fs->create_dir)

static void makedirs_checks_then_acts(Self self, Path path, Status *status) {
  if (access(path, F_OK) == 0) return (void)reference.is_directory(self, path, status);
  char *parent = strndup(path, strrchr(path, '/') - path);
  makedirs_checks_then_acts(self, parent, status);
  free(parent);
  if (ok(status)) reference.create_dir(self, path, status);
}
SLOT_FAULT(makedirs_checks_then_acts, "threads::one_new_directory", fs->recursively_create_dir)

// Only a rename of a name that was last appended to goes wrong.
static char appended[PATH_MAX];
static void note_append(Self self, Path path, Handle *file, Status *status) {
  reference.new_appendable_file(self, path, file, status);
  if (ok(status)) strcpy(appended, path);
}
TRANSFER(rename_after_append) {
  reference.rename_file(self, from, to, status);
  if (ok(status) && strcmp(from, appended) == 0) truncate(to, 0);
}
FAULT(rename_after_append, "random::", fs->new_appendable_file = note_append,
      fs->rename_file = rename_after_append)
