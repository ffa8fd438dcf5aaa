// The reference plugin, printing each call that it gets.
//
// `full` fills every slot, `bare` only those with no default, and `traced` adds translate_name to
// those. Some names fail on purpose, so that TensorFlow's defaults show how they treat errors.
#include <stdarg.h>

#include "reference.h"

// One write for each line, so that lines from different threads do not mix.
static void record(const char *format, ...) {
  char line[4096];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(line, sizeof line - 1, format, arguments);
  va_end(arguments);
  line[length] = '\n';
  write(STDOUT_FILENO, line, length + 1);
}

static bool is_named(Path path, const char *name) {
  return strcmp(strrchr(path, '/') + 1, name) == 0;
}

static const struct {
  const char *name, *slot;
  Code code;
} REFUSALS[] = {
    {"denied", "get_children", PERMISSION_DENIED},
    {"denied", "delete_dir", PERMISSION_DENIED},
    {"denied", "delete_file", PERMISSION_DENIED},
    {"flaky", "stat", UNAVAILABLE},
    {"flaky", "close", UNAVAILABLE},
    {"cancelled", "stat", CANCELLED},
    {"odd", "stat", UNIMPLEMENTED},
    {"raced", "create_dir", ALREADY_EXISTS},
    {"raced", "read", UNAVAILABLE},
    {"cancelled", "read", OUT_OF_RANGE},
    {"odd", "get_children", UNAVAILABLE},
    {"unknown", "path_exists", UNKNOWN},
};

// Records a call on a path, and says whether it goes ahead.
static bool admit(const char *slot, Path path, Status *status) {
  record("%s %s%s", slot, path, ok(status) ? "" : " with a used status");
  for (size_t i = 0; i < sizeof REFUSALS / sizeof *REFUSALS; i++) {
    if (is_named(path, REFUSALS[i].name) && strcmp(slot, REFUSALS[i].slot) == 0) {
      TF_SetStatus(status, REFUSALS[i].code, "refused");
    }
  }
  return ok(status);
}

#define ON_PATH(slot)                                                   \
  static void slot(Self self, Path path, Status *status) {              \
    if (admit(#slot, path, status)) reference.slot(self, path, status); \
  }
#define ON_TWO_PATHS(slot)                                          \
  static void slot(Self self, Path from, Path to, Status *status) { \
    record(#slot " %s %s", from, to);                               \
    reference.slot(self, from, to, status);                         \
  }
#define OPEN(slot)                                                            \
  static void slot(Self self, Path path, Handle *file, Status *status) {      \
    if (file->state) record("a handle that is not zeroed");                   \
    if (admit(#slot, path, status)) reference.slot(self, path, file, status); \
  }
#define ON_WRITER(slot)                                                                 \
  static void writer_##slot(Self self, Status *status) {                                \
    if (admit(#slot, file_of(self)->path, status)) reference_writer.slot(self, status); \
  }

ON_PATH(create_dir)
ON_PATH(recursively_create_dir)
ON_PATH(delete_file)
ON_PATH(delete_dir)
ON_PATH(path_exists)
ON_TWO_PATHS(rename_file)
ON_TWO_PATHS(copy_file)
OPEN(new_random_access_file)
OPEN(new_writable_file)
OPEN(new_appendable_file)
OPEN(new_region)
ON_WRITER(flush)
ON_WRITER(sync)
ON_WRITER(close)

static void init(Handle *self, Status *status) { record("init"); }
static void cleanup(Handle *self) { record("cleanup"); }
static void flush_caches(Self self) { record("flush_caches"); }

static void delete_recursively(Self self, Path path, uint64_t *files, uint64_t *dirs,
                               Status *status) {
  record("delete_recursively %s", path);
  reference.delete_recursively(self, path, files, dirs, status);
}

static bool paths_exist(Self self, char **paths, int count, Status **statuses) {
  for (int i = 0; i < count; i++)
    record("paths_exist %d %s %s", i, paths[i], statuses ? "statuses" : "NULL");
  return reference.paths_exist(self, paths, count, statuses);
}

static void get_statistics(Self self, Path path, Statistics *out, Status *status) {
  if (admit("stat", path, status)) reference.stat(self, path, out, status);
  // Only what is the same in every run.
  if (ok(status)) out->mtime_nsec = 1234567890123456789, out->length *= !out->is_directory;
}

// The result is wrong on purpose: TensorFlow goes by the status alone.
static bool is_directory(Self self, Path path, Status *status) {
  return admit("is_directory", path, status) && !reference.is_directory(self, path, status);
}

static int64_t get_file_size(Self self, Path path, Status *status) {
  return admit("get_file_size", path, status) ? reference.get_file_size(self, path, status) : -1;
}

static char *translate_name(Self self, Path uri) {
  record("translate_name %s", uri);
  return reference.translate_name(self, uri);
}

static int by_name(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

static int get_children(Self self, Path path, char ***entries, Status *status) {
  if (!admit("get_children", path, status)) return -1;
  int count = reference.get_children(self, path, entries, status);
  if (count > 0) qsort(*entries, count, sizeof(char *), by_name);
  return count;
}

static int get_matching_paths(Self self, Path pattern, char ***entries, Status *status) {
  record("get_matching_paths %s", pattern);
  return reference.get_matching_paths(self, pattern, entries, status);
}

static void set_options(int slot, const Option *options, int count) {
  const OptionValue *value = options->value;
  record("slot %d: %d option %s, description %p, per_file %d, type %d", slot, count, options->name,
         options->description, options->per_file, value->type_tag);
  for (int i = 0; i < value->count; i++) {
    if (value->type_tag == 0) record("integer %lld", (long long)value->values[i].integer);
    if (value->type_tag == 1) record("real %g", value->values[i].real);
    if (value->type_tag == 2)
      record("buffer %d [%s]", value->values[i].buffer.length, value->values[i].buffer.bytes);
  }
}
static void set_at_23(Self self, const Option *options, int count, Status *status) {
  set_options(23, options, count);
}
static void set_at_29(Self self, const Option *options, int count, Status *status) {
  set_options(29, options, count);
}

static int64_t reader_read(Self self, uint64_t offset, size_t n, char *buffer, Status *status) {
  record("%zu bytes at %llu", n, (unsigned long long)offset);
  if (!admit("read", file_of(self)->path, status)) return -1;
  return reference_reader.read(self, offset, n, buffer, status);
}

static void writer_append(Self self, const char *bytes, size_t n, Status *status) {
  record("append %s %zu%s", file_of(self)->path, n, bytes ? "" : " NULL");
  reference_writer.append(self, bytes, n, status);
}

static int64_t writer_tell(Self self, Status *status) {
  return admit("tell", file_of(self)->path, status) ? reference_writer.tell(self, status) : -1;
}

static void reader_cleanup(Handle *file) {
  record("reader cleanup"), reference_reader.cleanup(file);
}
static void writer_cleanup(Handle *file) {
  record("writer cleanup"), reference_writer.cleanup(file);
}
static void region_cleanup(Handle *file) {
  record("region cleanup"), reference_region.cleanup(file);
}

static void free_and_record_null(void *block) {
  if (!block) record("free NULL");
  free(block);
}

static Scheme recording_scheme(const char *name) {
  Scheme scheme = reference_scheme(name);
  *scheme.filesystem.ops = (FilesystemOps){init,
                                           cleanup,
                                           new_random_access_file,
                                           new_writable_file,
                                           new_appendable_file,
                                           new_region,
                                           create_dir,
                                           recursively_create_dir,
                                           delete_file,
                                           delete_dir,
                                           delete_recursively,
                                           rename_file,
                                           copy_file,
                                           path_exists,
                                           paths_exist,
                                           get_statistics,
                                           is_directory,
                                           get_file_size,
                                           translate_name,
                                           get_children,
                                           get_matching_paths,
                                           flush_caches,
                                           .set_options_from_2_22 = set_at_23,
                                           .set_options_until_2_21 = set_at_29};
  *scheme.reader.ops = (ReaderOps){reader_cleanup, reader_read};
  *scheme.writer.ops = (WriterOps){writer_cleanup, writer_append, writer_tell,
                                   writer_flush,   writer_sync,   writer_close};
  scheme.region.ops->cleanup = region_cleanup;
  return scheme;
}

void TF_InitPlugin(PluginInfo *info) {
  record("TF_InitPlugin");
  Scheme schemes[] = {recording_scheme("full"), recording_scheme("bare"),
                      recording_scheme("traced"), recording_scheme("empty")};
  keep_only_primitives(&schemes[1]);
  keep_only_primitives(&schemes[2]);
  schemes[2].filesystem.ops->translate_name = translate_name;
  schemes[2].writer.ops->flush = NULL;

  // The fourth has nothing but a writer that cannot write, and a size that hides its later slots.
  Scheme *empty = &schemes[3];
  empty->filesystem.size = offsetof(FilesystemOps, new_appendable_file);
  empty->filesystem.ops->new_random_access_file = NULL;
  empty->filesystem.ops->new_region = NULL;
  empty->writer.size = sizeof(void *);
  free(empty->reader.ops), free(empty->region.ops);
  empty->reader.ops = NULL, empty->region.ops = NULL;

  *info = (PluginInfo){4, hand_over(schemes, sizeof schemes), malloc, free_and_record_null};
}
