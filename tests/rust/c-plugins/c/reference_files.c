// The reference plugin's readers, writers and memory regions.
#include "reference.h"

void fail(Status *status, Path path) { TF_SetStatusFromIOError(status, errno, path); }

void open_file(Path path, int flags, Handle *handle, Status *status) {
  int fd = open(path, flags | O_CLOEXEC, 0666);
  if (fd < 0) return fail(status, path);
  struct stat info;
  if (fstat(fd, &info) == 0 && S_ISDIR(info.st_mode)) {
    close(fd);
    return TF_SetStatusFromIOError(status, EISDIR, path);
  }
  if (flags & O_APPEND) lseek(fd, 0, SEEK_END);
  File *file = handle->state = malloc(sizeof *file);
  *file = (File){fd, strdup(path)};
}

static void file_cleanup(Handle *handle) {
  File *file = file_of(handle);
  if (file->fd >= 0) close(file->fd);
  free(file->path);
  free(file);
}

static int64_t file_read(Self self, uint64_t offset, size_t n, char *buffer, Status *status) {
  size_t done = 0;
  while (done < n) {
    ssize_t count = pread(file_of(self)->fd, buffer + done, n - done, offset + done);
    if (count < 0) return fail(status, file_of(self)->path), -1;
    if (count == 0) {
      TF_SetStatus(status, OUT_OF_RANGE, "end of file");
      break;
    }
    done += count;
  }
  return done;
}

static void file_append(Self self, const char *buffer, size_t n, Status *status) {
  for (size_t done = 0; done < n;) {
    ssize_t count = write(file_of(self)->fd, buffer + done, n - done);
    if (count < 0) return fail(status, file_of(self)->path);
    done += count;
  }
}

static int64_t file_tell(Self self, Status *status) {
  off_t position = lseek(file_of(self)->fd, 0, SEEK_CUR);
  if (position < 0) fail(status, file_of(self)->path);
  return position;
}

static void file_flush(Self self, Status *status) {}

static void file_sync(Self self, Status *status) {
  if (fsync(file_of(self)->fd) != 0) fail(status, file_of(self)->path);
}

static void file_close(Self self, Status *status) {
  File *file = file_of(self);
  if (file->fd >= 0 && close(file->fd) != 0) fail(status, file->path);
  file->fd = -1;
}

static void region_cleanup(Handle *handle) {
  Mapping *mapping = handle->state;
  munmap(mapping->address, mapping->length);
  free(mapping);
}

static const void *region_data(Self self) { return ((Mapping *)self->state)->address; }
static uint64_t region_length(Self self) { return ((Mapping *)self->state)->length; }

const ReaderOps reference_reader = {file_cleanup, file_read};
const WriterOps reference_writer = {file_cleanup, file_append, file_tell,
                                    file_flush,   file_sync,   file_close};
const RegionOps reference_region = {region_cleanup, region_data, region_length};
