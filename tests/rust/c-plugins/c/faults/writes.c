// Faults in writers.
#include "variant.h"

#define OPEN(name) static void name(Self self, Path path, Handle *file, Status *status)
#define APPEND(name) static void name(Self self, const char *bytes, size_t n, Status *status)

OPEN(does_not_truncate) { open_file(path, O_WRONLY | O_CREAT, file, status); }
SLOT_FAULT(does_not_truncate, "append::replaces_a_longer_file", fs->new_writable_file)

FAULT(appending_truncates, "new_appendable_file::file",
      fs->new_appendable_file = fs->new_writable_file)
FAULT(appending_overwrites, "new_appendable_file::file",
      fs->new_appendable_file = does_not_truncate)

OPEN(appending_never_creates) { open_file(path, O_WRONLY | O_APPEND, file, status); }
SLOT_FAULT(appending_never_creates, "new_appendable_file::missing", fs->new_appendable_file)

OPEN(tell_starts_at_zero) {
  reference.new_appendable_file(self, path, file, status);
  if (ok(status)) lseek(file_of(file)->fd, 0, SEEK_SET);
}
SLOT_FAULT(tell_starts_at_zero, "tell::starts_at_the_end_when_appending", fs->new_appendable_file)

OPEN(creates_parents) {
  char *parent = strndup(path, strrchr(path, '/') - path);
  mkdir(parent, 0777);
  free(parent);
  reference.new_writable_file(self, path, file, status);
}
SLOT_FAULT(creates_parents, "new_writable_file::missing_parent", fs->new_writable_file)

OPEN(forgets_the_mode) {
  reference.new_writable_file(self, path, file, status);
  if (ok(status)) fchmod(file_of(file)->fd, 0440);
}
SLOT_FAULT(forgets_the_mode, "disk::new_entries_are_usable", fs->new_writable_file)

APPEND(stops_at_nul) { reference_writer.append(self, bytes, n ? strnlen(bytes, n) : 0, status); }
SLOT_FAULT(stops_at_nul, "append::bytes_that_look_like_text", writer->append)

APPEND(rejects_null) {
  if (!bytes) return TF_SetStatus(status, INVALID_ARGUMENT, "null buffer");
  reference_writer.append(self, bytes, n, status);
}
SLOT_FAULT(rejects_null, "append::nothing", writer->append)

APPEND(caps_one_append) { reference_writer.append(self, bytes, n < 4 << 20 ? n : 4 << 20, status); }
SLOT_FAULT(caps_one_append, "jobs::checkpoint_save", writer->append)

APPEND(ignores_a_short_write) {
  if (n > 0 && write(file_of(self)->fd, bytes, n) < 0) fail(status, file_of(self)->path);
}
SLOT_FAULT(ignores_a_short_write, "trouble::full_disk_while_writing", writer->append)

APPEND(scrubs_the_buffer) {
  reference_writer.append(self, bytes, n, status);
  if (n > 0) memset((char *)bytes, 0, n);
}
SLOT_FAULT(scrubs_the_buffer, "new_writable_file::missing", writer->append)

APPEND(drops_late_data) {
  if (file_of(self)->fd >= 0) reference_writer.append(self, bytes, n, status);
}
SLOT_FAULT(drops_late_data, "append::after_close", writer->append)

APPEND(overtakes_the_buffer) {
  (n > 4096 ? reference_writer : buffered_writer).append(self, bytes, n, status);
}
FAULT(overtakes_the_buffer, "append::pieces_of_every_size", use_buffered_writer(scheme),
      writer->append = overtakes_the_buffer)

FAULT(tell_ignores_the_buffer, "tell::counts_unflushed_bytes", use_buffered_writer(scheme),
      writer->tell = reference_writer.tell)
FAULT(flush_keeps_the_buffer, "flush::makes_data_visible", use_buffered_writer(scheme),
      writer->flush = reference_writer.flush)
FAULT(sync_keeps_the_buffer, "sync::makes_data_visible", use_buffered_writer(scheme),
      writer->sync = reference_writer.sync)
FAULT(cleanup_drops_the_buffer, "cleanup::without_close", use_buffered_writer(scheme),
      writer->cleanup = reference_writer.cleanup)
FAULT(close_leaves_it_to_cleanup, "close::stores_before_cleanup", use_buffered_writer(scheme),
      writer->close = reference_writer.flush)

static void flush_writes_twice(Self self, Status *status) {
  Buffered *writer = self->state;
  reference_writer.append(self, writer->bytes, writer->used, status);
}
FAULT(flush_writes_twice, "flush::keeps_the_writer_going", use_buffered_writer(scheme),
      writer->flush = flush_writes_twice)

// As a store without appends does it, but in place.
static void rewrite(Self self, bool unlinks) {
  File *file = file_of(self);
  if (file->fd < 0) return;
  off_t size = lseek(file->fd, 0, SEEK_END);
  char *bytes = malloc(size + 1);
  int old = open(file->path, O_RDONLY);
  read(old, bytes, size);
  close(old);
  close(file->fd);
  if (unlinks) unlink(file->path);
  else truncate(file->path, 0);
  usleep(200);
  file->fd = open(file->path, O_WRONLY | O_CREAT, 0666);
  write(file->fd, bytes, size);
  free(bytes);
}

static void flush_truncates(Self self, Status *status) { rewrite(self, false); }
SLOT_FAULT(flush_truncates, "threads::reading_during_flushes", writer->flush)

static void flush_deletes(Self self, Status *status) { rewrite(self, true); }
SLOT_FAULT(flush_deletes, "threads::reading_during_flushes", writer->flush)

static void close_hides_failure(Self self, Status *status) {
  buffered_writer.close(self, status);
  succeed(status);
}
FAULT(close_hides_failure, "trouble::full_disk_while_writing", use_buffered_writer(scheme),
      writer->close = close_hides_failure)

static void keeps_the_descriptor(Self self, Status *status) { close(file_of(self)->fd); }
FAULT(closes_twice, "close::twice", writer->close = keeps_the_descriptor)
FAULT(closes_again_in_cleanup, "cleanup::after_close_changes_nothing",
      writer->close = keeps_the_descriptor)

static void marks_closed_with_zero(Self self, Status *status) {
  reference_writer.close(self, status);
  file_of(self)->fd = 0;
}
SLOT_FAULT(marks_closed_with_zero, "close::with_nothing_written", writer->close)

static void close_frees_the_state(Self self, Status *status) {
  reference_writer.cleanup((Handle *)self);
}
SLOT_FAULT(close_frees_the_state, "close::with_nothing_written", writer->close)

static void flush_after_close_fails(Self self, Status *status) {
  if (fdatasync(file_of(self)->fd) != 0) fail(status, file_of(self)->path);
}
SLOT_FAULT(flush_after_close_fails, "jobs::checkpoint_save", writer->flush)

static void close_drops_empty_files(Self self, Status *status) {
  if (lseek(file_of(self)->fd, 0, SEEK_END) == 0) unlink(file_of(self)->path);
  reference_writer.close(self, status);
}
SLOT_FAULT(close_drops_empty_files, "close::with_nothing_written", writer->close)
