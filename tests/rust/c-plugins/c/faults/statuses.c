// Wrong codes, and misuse of the status itself.
#include "variant.h"

static void missing_is_unknown(Self self, Path path, Handle *file, Status *status) {
  reference.new_random_access_file(self, path, file, status);
  recode(status, NOT_FOUND, UNKNOWN);
}
SLOT_FAULT(missing_is_unknown, "new_random_access_file::missing", fs->new_random_access_file)

static void opens_directories(Self self, Path path, Handle *handle, Status *status) {
  int fd = open(path, O_RDONLY);
  if (fd < 0) return fail(status, path);
  *(File *)(handle->state = malloc(sizeof(File))) = (File){fd, strdup(path)};
}
SLOT_FAULT(opens_directories, "new_random_access_file::empty_directory", fs->new_random_access_file)

static void beneath_a_file_is_missing(Self self, Path path, Status *status) {
  reference.path_exists(self, path, status);
  recode(status, FAILED_PRECONDITION, NOT_FOUND);
}
SLOT_FAULT(beneath_a_file_is_missing, "path_exists::beneath_a_file", fs->path_exists)

static void forbidden_is_missing(Self self, Path path, Status *status) {
  reference.path_exists(self, path, status);
  recode(status, PERMISSION_DENIED, NOT_FOUND);
}
SLOT_FAULT(forbidden_is_missing, "trouble::no_permission", fs->path_exists)

static void any_open_error_is_missing(Self self, Path path, Handle *file, Status *status) {
  reference.new_random_access_file(self, path, file, status);
  if (!ok(status) && TF_GetCode(status) != FAILED_PRECONDITION)
    TF_SetStatus(status, NOT_FOUND, path);
}
SLOT_FAULT(any_open_error_is_missing, "trouble::no_descriptors_left", fs->new_random_access_file)

static void mkdir_hides_existing(Self self, Path path, Status *status) {
  reference.create_dir(self, path, status);
  recode(status, ALREADY_EXISTS, OK);
}
SLOT_FAULT(mkdir_hides_existing, "create_dir::empty_directory", fs->create_dir)

static void makedirs_rejects_existing(Self self, Path path, Status *status) {
  if (access(path, F_OK) == 0) return TF_SetStatus(status, ALREADY_EXISTS, path);
  reference.recursively_create_dir(self, path, status);
}
SLOT_FAULT(makedirs_rejects_existing, "recursively_create_dir::existing_chain",
           fs->recursively_create_dir)

static void makedirs_accepts_a_file(Self self, Path path, Status *status) {
  if (access(path, F_OK) != 0) reference.recursively_create_dir(self, path, status);
}
SLOT_FAULT(makedirs_accepts_a_file, "recursively_create_dir::file", fs->recursively_create_dir)

static void errno_lost(Self self, Path path, Status *status) {
  if (unlink(path) != 0) errno = 0, fail(status, path);
}
SLOT_FAULT(errno_lost, "delete_file::missing", fs->delete_file)

static bool is_directory_by_the_header(Self self, Path path, Status *status) {
  Statistics info = {0};
  reference.stat(self, path, &info, status);
  return info.is_directory;
}
SLOT_FAULT(is_directory_by_the_header, "is_directory::file", fs->is_directory)

static int64_t size_of_directories(Self self, Path path, Status *status) {
  Statistics info = {0};
  reference.stat(self, path, &info, status);
  return info.length;
}
SLOT_FAULT(size_of_directories, "get_file_size::empty_directory", fs->get_file_size)

static void message_in_latin_1(Self self, Path path, Statistics *out, Status *status) {
  reference.stat(self, path, out, status);
  if (!ok(status)) TF_SetStatus(status, TF_GetCode(status), "non trouv\xE9");
}
SLOT_FAULT(message_in_latin_1, "stat::missing", fs->stat)

static void errno_as_code(Self self, Path path, Status *status) {
  if (rmdir(path) != 0) TF_SetStatus(status, errno, path);
}
SLOT_FAULT(errno_as_code, "delete_dir::full_directory", fs->delete_dir)

static void deletes_the_status(Self self, Path path, Status *status) {
  reference.path_exists(self, path, status);
  TF_DeleteStatus(status);
}
SLOT_FAULT(deletes_the_status, "path_exists::file", fs->path_exists)

static bool batch_stops_early(Self self, char **paths, int count, Status **statuses) {
  for (int i = 0; i < count; i++) {
    if (!reference.paths_exist(self, paths + i, 1, statuses ? statuses + i : NULL)) return false;
  }
  return true;
}
SLOT_FAULT(batch_stops_early, "paths_exist::some", fs->paths_exist)

static bool batch_keeps_the_last(Self self, char **paths, int count, Status **statuses) {
  reference.paths_exist(self, paths, count, statuses);
  return access(paths[count - 1], F_OK) == 0;
}
SLOT_FAULT(batch_keeps_the_last, "paths_exist::any_position", fs->paths_exist)

static bool batch_needs_statuses(Self self, char **paths, int count, Status **statuses) {
  succeed(statuses[0]);
  return reference.paths_exist(self, paths, count, statuses);
}
SLOT_FAULT(batch_needs_statuses, "paths_exist::all", fs->paths_exist)
