// Resources that are never given back.
#include "variant.h"

static void forget_the_descriptor(Handle *handle) {
  free(file_of(handle)->path);
  free(handle->state);
}
FAULT(reader_leaks_its_descriptor, "leaks::reader", reader->cleanup = forget_the_descriptor)
FAULT(writer_needs_close, "leaks::unclosed_writer", writer->cleanup = forget_the_descriptor)

static void leaks_the_path(Handle *handle) {
  file_of(handle)->path = NULL;
  reference_reader.cleanup(handle);
}
SLOT_FAULT(leaks_the_path, "leaks::reader", reader->cleanup)

static void never_unmaps(Handle *handle) { free(handle->state); }
SLOT_FAULT(never_unmaps, "leaks::region", region->cleanup)

static void leaks_on_a_directory(Self self, Path path, Handle *file, Status *status) {
  reference.new_random_access_file(self, path, file, status);
  if (!ok(status)) open(path, O_RDONLY);
}
SLOT_FAULT(leaks_on_a_directory, "leaks::reader", fs->new_random_access_file)

static int never_closes_the_directory(Self self, Path path, char ***entries, Status *status) {
  opendir(path);
  return reference.get_children(self, path, entries, status);
}
SLOT_FAULT(never_closes_the_directory, "leaks::get_children", fs->get_children)

static void failed_copy_leaks_its_source(Self self, Path from, Path to, Status *status) {
  reference.copy_file(self, from, to, status);
  if (!ok(status)) open(from, O_RDONLY);
}
SLOT_FAULT(failed_copy_leaks_its_source, "leaks::copy_file", fs->copy_file)

static void free_nothing(void *block) {}
FAULT(free_hook_does_nothing, "leaks::lookups", info->free = free_nothing)
