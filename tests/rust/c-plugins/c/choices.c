// Correct plugins that choose differently from the reference. The suite must pass them all.
#include <sys/file.h>

#include "variant.h"

// Only what TensorFlow has no default for, in a table that ends with the last slot it needs.
VARIANT(primitives, keep_only_primitives(scheme), writer->flush = NULL, fs->new_region = NULL,
        free(region), scheme->region.ops = NULL,
        scheme->filesystem.size = offsetof(FilesystemOps, get_matching_paths))

static void whole_seconds(Self self, Path path, Statistics *out, Status *status) {
  reference.stat(self, path, out, status);
  if (ok(status)) out->mtime_nsec -= out->mtime_nsec % 1000000000;
}

static void rename_anything(Self self, Path from, Path to, Status *status) {
  if (rename(from, to) != 0) fail(status, from);
}

// Reports OK by hand, and uses the rest of the buffer as scratch space.
static int64_t untidy_read(Self self, uint64_t offset, size_t n, char *buffer, Status *status) {
  memset(buffer, 0, n);
  int64_t count = reference_reader.read(self, offset, n, buffer, status);
  if (ok(status)) TF_SetStatus(status, OK, NULL);
  return count;
}

static void choose_otherwise(Scheme *scheme) {
  use_buffered_writer(scheme);
  scheme->filesystem.api = 7;
  scheme->filesystem.size = 27 * sizeof(void *);
  scheme->filesystem.ops->stat = whole_seconds;
  scheme->filesystem.ops->rename_file = rename_anything;
  scheme->reader.ops->read = untidy_read;
}

VARIANT(otherwise, use_own_allocator(info), choose_otherwise(info->schemes))

static void add_scheme(PluginInfo *info, const char *name) {
  info->schemes = realloc(info->schemes, 2 * sizeof(Scheme));
  info->schemes[info->scheme_count++] = reference_scheme(name);
}

VARIANT(two_schemes, add_scheme(info, "cfs.2"))

static void vague_stat(Self self, Path path, Statistics *out, Status *status) {
  reference.stat(self, path, out, status);
  recode(status, FAILED_PRECONDITION, NOT_FOUND);
}
VARIANT(vague_errors, fs->stat = vague_stat)

// As HDFS does, it lets one writer at a time append to a file.
static void append_alone(Self self, Path path, Handle *file, Status *status) {
  reference.new_appendable_file(self, path, file, status);
  if (!ok(status) || flock(file_of(file)->fd, LOCK_EX | LOCK_NB) == 0) return;
  reference_writer.cleanup(file);
  TF_SetStatus(status, FAILED_PRECONDITION, "another writer has the lease");
}
VARIANT(one_writer, fs->new_appendable_file = append_alone)

static void refuse_changes(FilesystemOps *fs) {
  fs->new_writable_file = fs->new_appendable_file = NULL;
  fs->create_dir = fs->recursively_create_dir = fs->delete_file = fs->delete_dir = NULL;
  fs->rename_file = fs->copy_file = NULL;
  fs->delete_recursively = NULL;
}
VARIANT(read_only, refuse_changes(fs))

// Not choices: read-only plugins that the standard fixture must catch.
static void do_nothing(Self self, Path path, Status *status) {}
VARIANT(fakes_its_deletes, refuse_changes(fs), fs->delete_file = do_nothing)

static void find_nothing(Self self, Path path, Status *status) {
  TF_SetStatus(status, NOT_FOUND, path);
}
VARIANT(finds_nothing_to_delete, refuse_changes(fs), fs->delete_file = find_nothing)

static int one_page(Self self, Path path, char ***entries, Status *status) {
  int count = reference.get_children(self, path, entries, status);
  return count > 1000 ? 1000 : count;
}
VARIANT(lists_one_page, refuse_changes(fs), fs->get_children = one_page)

VARIANT(no_appending, fs->new_appendable_file = NULL)

VARIANT(nothing_implemented, *fs = (FilesystemOps){reference.init, reference.cleanup})

// Not a choice: the reference plugin, with a scheme that is refused before its own.
VARIANT(bad_scheme_first, add_scheme(info, "cfs"), info->schemes[0].filesystem.abi = 1)

// Not choices either: plugins that treat large files differently, as archives do.
static bool is_large(Self file) { return lseek(file_of(file)->fd, 0, SEEK_END) > 1000; }

static int64_t only_small(Self self, uint64_t offset, size_t n, char *buffer, Status *status) {
  if (is_large(self)) return TF_SetStatus(status, UNIMPLEMENTED, "compressed"), -1;
  return reference_reader.read(self, offset, n, buffer, status);
}
VARIANT(reads_only_small_files, reader->read = only_small)

static int64_t only_from_zero(Self self, uint64_t offset, size_t n, char *buffer, Status *status) {
  return reference_reader.read(self, is_large(self) ? 0 : offset, n, buffer, status);
}
VARIANT(cannot_seek_in_large_files, reader->read = only_from_zero)

static void misconfigured(Self self, Path path, Status *status) {
  TF_SetStatus(status, INVALID_ARGUMENT, "unknown option");
}
VARIANT(misconfigured, fs->create_dir = misconfigured)

// As a remote plugin answers a URI with no host.
static void stat_needs_a_host(Self self, Path path, Statistics *out, Status *status) {
  TF_SetStatus(status, INVALID_ARGUMENT, "the URI names no bucket");
}
static void create_needs_a_host(Self self, Path path, Status *status) {
  stat_needs_a_host(self, path, NULL, status);
}
VARIANT(needs_a_host, fs->stat = stat_needs_a_host, fs->create_dir = create_needs_a_host)
