// The reference plugin's filesystem table and registration.
#include "reference.h"

char *reference_translate_name(Self, Path);
int reference_get_children(Self, Path, char ***, Status *);
int reference_get_matching_paths(Self, Path, char ***, Status *);

static void init(Handle *self, Status *status) { self->state = malloc(1); }
static void cleanup(Handle *self) { free(self->state); }

static void new_random_access_file(Self self, Path path, Handle *file, Status *status) {
  open_file(path, O_RDONLY, file, status);
}

static void new_writable_file(Self self, Path path, Handle *file, Status *status) {
  open_file(path, O_WRONLY | O_CREAT | O_TRUNC, file, status);
}

static void new_appendable_file(Self self, Path path, Handle *file, Status *status) {
  open_file(path, O_WRONLY | O_CREAT | O_APPEND, file, status);
}

static void new_region(Self self, Path path, Handle *region, Status *status) {
  Handle file;
  open_file(path, O_RDONLY, &file, status);
  if (!ok(status)) return;
  off_t length = lseek(file_of(&file)->fd, 0, SEEK_END);
  // An empty file gives EINVAL here, which is the code that the header asks for.
  void *address = mmap(NULL, length, PROT_READ, MAP_PRIVATE, file_of(&file)->fd, 0);
  if (address == MAP_FAILED) {
    fail(status, path);
  } else {
    Mapping *mapping = region->state = malloc(sizeof *mapping);
    *mapping = (Mapping){address, length};
  }
  reference_reader.cleanup(&file);
}

static bool is_real_directory(Path path) {
  struct stat info;
  return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static void get_statistics(Self self, Path path, Statistics *out, Status *status) {
  struct stat info;
  if (stat(path, &info) != 0) return fail(status, path);
  int64_t mtime = info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec;
  *out = (Statistics){info.st_size, mtime, S_ISDIR(info.st_mode)};
}

static void path_exists(Self self, Path path, Status *status) {
  get_statistics(self, path, &(Statistics){0}, status);
}

static bool paths_exist(Self self, char **paths, int count, Status **statuses) {
  bool all = true;
  for (int i = 0; i < count; i++) {
    if (stat(paths[i], &(struct stat){0}) == 0) continue;
    all = false;
    if (statuses) fail(statuses[i], paths[i]);
  }
  return all;
}

static bool is_directory(Self self, Path path, Status *status) {
  Statistics info = {0};
  get_statistics(self, path, &info, status);
  if (ok(status) && !info.is_directory) TF_SetStatusFromIOError(status, ENOTDIR, path);
  return info.is_directory;
}

static int64_t get_file_size(Self self, Path path, Status *status) {
  Statistics info = {0};
  get_statistics(self, path, &info, status);
  if (info.is_directory) TF_SetStatusFromIOError(status, EISDIR, path);
  return info.length;
}

static void create_dir(Self self, Path path, Status *status) {
  if (mkdir(path, 0777) != 0) fail(status, path);
}

static void recursively_create_dir(Self self, Path path, Status *status) {
  for (Path end = path; *end && ok(status);) {
    end = strchrnul(end + 1, '/');
    char *level = strndup(path, end - path);
    create_dir(self, level, status);
    if (TF_GetCode(status) == ALREADY_EXISTS) {
      succeed(status);
      is_directory(self, level, status);
    }
    free(level);
  }
}

static void delete_file(Self self, Path path, Status *status) {
  if (unlink(path) != 0) fail(status, path);
}

static void delete_dir(Self self, Path path, Status *status) {
  if (rmdir(path) != 0) fail(status, path);
}

static void delete_tree(Path path, uint64_t *files, uint64_t *dirs, Status *status) {
  if (!is_real_directory(path)) {
    if (unlink(path) != 0) fail(status, path), ++*files;
    return;
  }
  Status *listing = TF_NewStatus();
  char **names = NULL;
  int count = reference_get_children(NULL, path, &names, listing);
  TF_DeleteStatus(listing);
  for (int i = 0; i < count; i++) {
    char *child = join(path, names[i]);
    delete_tree(child, files, dirs, status);
    free(child);
  }
  free_names(names, count);
  if (rmdir(path) != 0) {
    if (ok(status)) fail(status, path);
    ++*dirs;
  }
}

static void delete_recursively(Self self, Path path, uint64_t *files, uint64_t *dirs,
                               Status *status) {
  *files = *dirs = 0;
  if (lstat(path, &(struct stat){0}) != 0) {
    *dirs = 1;
    return fail(status, path);
  }
  delete_tree(path, files, dirs, status);
}

static void rename_file(Self self, Path from, Path to, Status *status) {
  if (is_real_directory(from)) return TF_SetStatusFromIOError(status, EISDIR, from);
  if (rename(from, to) != 0) fail(status, from);
}

static void copy_file(Self self, Path from, Path to, Status *status) {
  Handle source, target;
  new_random_access_file(self, from, &source, status);
  if (!ok(status)) return;
  if (strcmp(from, to) != 0) {
    new_writable_file(self, to, &target, status);
    if (ok(status)) {
      char buffer[1 << 16];
      ssize_t count = 0;
      while (ok(status) && (count = read(file_of(&source)->fd, buffer, sizeof buffer)) > 0) {
        reference_writer.append(&target, buffer, count, status);
      }
      if (count < 0) fail(status, from);
      reference_writer.cleanup(&target);
    }
  }
  reference_reader.cleanup(&source);
}

static void flush_caches(Self self) {}

static void set_options(Self self, const Option *options, int count, Status *status) {
  TF_SetStatus(status, NOT_FOUND, "there are no options");
  TF_SetPayload(status, "option", options[0].name);
}

const FilesystemOps reference = {
    .init = init,
    .cleanup = cleanup,
    .new_random_access_file = new_random_access_file,
    .new_writable_file = new_writable_file,
    .new_appendable_file = new_appendable_file,
    .new_region = new_region,
    .create_dir = create_dir,
    .recursively_create_dir = recursively_create_dir,
    .delete_file = delete_file,
    .delete_dir = delete_dir,
    .delete_recursively = delete_recursively,
    .rename_file = rename_file,
    .copy_file = copy_file,
    .path_exists = path_exists,
    .paths_exist = paths_exist,
    .stat = get_statistics,
    .is_directory = is_directory,
    .get_file_size = get_file_size,
    .translate_name = reference_translate_name,
    .get_children = reference_get_children,
    .get_matching_paths = reference_get_matching_paths,
    .flush_caches = flush_caches,
    .set_options_from_2_22 = set_options,
    .set_options_until_2_21 = set_options,
};

void *(*allocate_hook)(size_t) = malloc;
void (*free_hook)(void *) = free;

void *hand_over(const void *data, size_t size) { return memcpy(allocate_hook(size), data, size); }
char *hand_over_string(const char *text) { return hand_over(text, strlen(text) + 1); }

#define FRESH(table) {.size = sizeof table, .ops = hand_over(&table, sizeof table)}

Scheme reference_scheme(const char *name) {
  return (Scheme){hand_over_string(name), FRESH(reference), FRESH(reference_reader),
                  FRESH(reference_writer), FRESH(reference_region)};
}

void reference_plugin(PluginInfo *info) {
  Scheme scheme = reference_scheme("cfs");
  *info = (PluginInfo){1, hand_over(&scheme, sizeof scheme), allocate_hook, free_hook};
}

void keep_only_primitives(Scheme *scheme) {
  FilesystemOps *fs = scheme->filesystem.ops;
  fs->recursively_create_dir = NULL;
  fs->delete_recursively = NULL;
  fs->rename_file = fs->copy_file = NULL;
  fs->paths_exist = NULL;
  fs->is_directory = NULL;
  fs->get_file_size = NULL;
  fs->translate_name = NULL;
  fs->get_matching_paths = NULL;
  fs->flush_caches = NULL;
  fs->set_options_from_2_22 = fs->set_options_until_2_21 = NULL;
  scheme->writer.ops->sync = NULL;
}
