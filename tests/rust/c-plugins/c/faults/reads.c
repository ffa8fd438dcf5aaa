// Faults in readers and memory regions.
#include "variant.h"

#define READ(name) \
  static int64_t name(Self self, uint64_t offset, size_t n, char *buffer, Status *status)
#define CORRECT_READ reference_reader.read(self, offset, n, buffer, status)

READ(short_read_is_ok) {
  int64_t count = CORRECT_READ;
  recode(status, OUT_OF_RANGE, OK);
  return count;
}
SLOT_FAULT(short_read_is_ok, "read::across_the_end", reader->read)

READ(short_read_returns_minus_one) {
  int64_t count = CORRECT_READ;
  return ok(status) ? count : -1;
}
SLOT_FAULT(short_read_returns_minus_one, "read::across_the_end", reader->read)

READ(full_read_is_out_of_range) {
  int64_t count = CORRECT_READ;
  if (offset + n >= (uint64_t)lseek(file_of(self)->fd, 0, SEEK_END)) {
    TF_SetStatus(status, OUT_OF_RANGE, "end of file");
  }
  return count;
}
SLOT_FAULT(full_read_is_out_of_range, "read::exactly_to_the_end", reader->read)

READ(empty_read_fails) {
  if (n == 0) TF_SetStatus(status, OUT_OF_RANGE, "end of file");
  return CORRECT_READ;
}
SLOT_FAULT(empty_read_fails, "read::nothing", reader->read)

READ(terminates_the_buffer) {
  int64_t count = CORRECT_READ;
  if (count >= 0) buffer[count] = 0;
  return count;
}
SLOT_FAULT(terminates_the_buffer, "read::exactly_to_the_end", reader->read)

READ(offset_of_32_bits) { return offset = (uint32_t)offset, CORRECT_READ; }
SLOT_FAULT(offset_of_32_bits, "read::beyond_32_bits", reader->read)

READ(fills_only_a_part) {
  int64_t size = lseek(file_of(self)->fd, 0, SEEK_END);
  if (n <= 4 << 20 || offset + n > (uint64_t)size) return CORRECT_READ;
  return reference_reader.read(self, offset, 4 << 20, buffer, status), n;
}
SLOT_FAULT(fills_only_a_part, "jobs::checkpoint_restore", reader->read)

READ(buffer_on_the_stack) {
  char staging[n];
  int64_t count = reference_reader.read(self, offset, n, memset(staging, 0, n), status);
  memcpy(buffer, staging, count < 0 ? 0 : count);
  return count;
}
SLOT_FAULT(buffer_on_the_stack, "jobs::tfrecord_dataset_on_s3", reader->read)

READ(seeks_then_reads) {
  lseek(file_of(self)->fd, offset, SEEK_SET);
  ssize_t count = read(file_of(self)->fd, buffer, n);
  if (count < 0) fail(status, file_of(self)->path);
  if (count >= 0 && (size_t)count < n) TF_SetStatus(status, OUT_OF_RANGE, "end of file");
  return count;
}
SLOT_FAULT(seeks_then_reads, "threads::one_reader", reader->read)

READ(only_seeks_forward) {
  uint64_t position = lseek(file_of(self)->fd, 0, SEEK_CUR);
  return seeks_then_reads(self, offset > position ? offset : position, n, buffer, status);
}
SLOT_FAULT(only_seeks_forward, "read::backwards", reader->read)

READ(end_of_file_sticks) {
  if (lseek(file_of(self)->fd, 0, SEEK_CUR) > 0) offset = 1ull << 60;
  int64_t count = CORRECT_READ;
  if (!ok(status)) lseek(file_of(self)->fd, 1, SEEK_SET);
  return count;
}
SLOT_FAULT(end_of_file_sticks, "read::at_the_end", reader->read)

// The descriptor's position, which pread ignores, holds the size at the first read.
READ(remembers_the_size) {
  uint64_t size = lseek(file_of(self)->fd, 0, SEEK_CUR) ?: lseek(file_of(self)->fd, 0, SEEK_END);
  if (offset >= size && n > 0) offset = 1ull << 60;
  return CORRECT_READ;
}
SLOT_FAULT(remembers_the_size, "jobs::tensorboard", reader->read)
FAULT(misses_what_another_appends, "rivals::growing_file", reader->read = remembers_the_size)

READ(error_is_end_of_file) {
  int64_t count = CORRECT_READ;
  return count >= 0 ? count : (TF_SetStatus(status, OUT_OF_RANGE, "end of file"), 0);
}
SLOT_FAULT(error_is_end_of_file, "trouble::failed_read", reader->read)

READ(waits_at_the_end) {
  int64_t count;
  while (succeed(status), count = CORRECT_READ, count == 0 && n > 0) usleep(1000);
  return count;
}
SLOT_FAULT(waits_at_the_end, "read::at_the_end", reader->read)

static void keeps_the_path(Self self, Path path, Handle *handle, Status *status) {
  reference.new_random_access_file(self, path, handle, status);
  if (!ok(status)) return;
  reference_reader.cleanup(handle);
  handle->state = (void *)path;
}
READ(read_by_path) {
  Handle file;
  open_file(self->state, O_RDONLY, &file, status);
  if (!ok(status)) return -1;
  int64_t count = reference_reader.read(&file, offset, n, buffer, status);
  return reference_reader.cleanup(&file), count;
}
static void nothing_to_clean(Handle *handle) {}
FAULT(keeps_the_path, "new_random_access_file::file", fs->new_random_access_file = keeps_the_path,
      reader->read = read_by_path, reader->cleanup = nothing_to_clean)

static void opens_for_writing_too(Self self, Path path, Handle *file, Status *status) {
  open_file(path, O_RDWR, file, status);
}
SLOT_FAULT(opens_for_writing_too, "trouble::write_protected_file", fs->new_random_access_file)

static void one_reader_for_all(Self self, Path path, Handle *handle, Status *status) {
  static File only;
  reference.new_random_access_file(self, path, handle, status);
  if (ok(status)) only = *file_of(handle), handle->state = &only;
}
FAULT(one_reader_for_all, "read::with_many_readers_open",
      fs->new_random_access_file = one_reader_for_all, reader->cleanup = nothing_to_clean)

static uint64_t whole_pages(Self self) { return (reference_region.length(self) + 4095) & ~4095ull; }
SLOT_FAULT(whole_pages, "region::of_1_bytes", region->length)

static uint64_t length_by_strlen(Self self) {
  return strnlen(reference_region.data(self), reference_region.length(self));
}
SLOT_FAULT(length_by_strlen, "region::of_4096_bytes", region->length)

static void accepts_empty_files(Self self, Path path, Handle *handle, Status *status) {
  reference.new_region(self, path, handle, status);
  if (TF_GetCode(status) == INVALID_ARGUMENT) handle->state = calloc(1, sizeof(Mapping));
  recode(status, INVALID_ARGUMENT, OK);
}
SLOT_FAULT(accepts_empty_files, "new_read_only_memory_region_from_file::file_still_open",
           fs->new_region)

static void unmapped_too_early(Self self, Path path, Handle *handle, Status *status) {
  reference.new_region(self, path, handle, status);
  if (ok(status)) munmap(((Mapping *)handle->state)->address, ((Mapping *)handle->state)->length);
}
SLOT_FAULT(unmapped_too_early, "region::of_4096_bytes", fs->new_region)
