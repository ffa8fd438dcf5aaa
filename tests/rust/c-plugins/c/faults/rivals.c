// Faults that show only beside a second process. A lock hides the races from threads.
#include <pthread.h>

#include "variant.h"

#define READ(name) \
  static int64_t name(Self self, uint64_t offset, size_t n, char *buffer, Status *status)
#define OPEN(name) static void name(Self self, Path path, Handle *file, Status *status)
#define TRANSFER(name) static void name(Self self, Path from, Path to, Status *status)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static off_t size_of(int fd) { return lseek(fd, 0, SEEK_END); }

// Moves a reader to the file that now has its name, if `passes` takes that for the same file.
typedef bool Test(int old, int new, uint64_t offset);
static int64_t follow(Test *passes, Self self, uint64_t offset, size_t n, char *buffer,
                      Status *status) {
  int now = open(file_of(self)->path, O_RDONLY);
  if (now >= 0 && passes(file_of(self)->fd, now, offset)) dup2(now, file_of(self)->fd);
  close(now);
  return reference_reader.read(self, offset, n, buffer, status);
}
#define FOLLOWER(name, test) \
  READ(name) { return follow(test, self, offset, n, buffer, status); }

static bool is_as_long(int old, int new, uint64_t offset) { return size_of(new) == size_of(old); }
FOLLOWER(compares_only_lengths, is_as_long)
SLOT_FAULT(compares_only_lengths, "rivals::replaced_by_an_equal_file", reader->read)

static bool is_shorter(int old, int new, uint64_t offset) { return size_of(new) < size_of(old); }
FOLLOWER(follows_a_shorter_file, is_shorter)
SLOT_FAULT(follows_a_shorter_file, "rivals::replaced_by_a_shorter_file", reader->read)

static bool is_alike_at(int old, int new, uint64_t offset) {
  char first[1000] = {0}, second[1000] = {0};
  pread(old, first, sizeof first, offset);
  pread(new, second, sizeof second, offset);
  return memcmp(first, second, sizeof first) == 0;
}
static bool looks_grown(int old, int new, uint64_t offset) {
  return size_of(new) > size_of(old) && offset >= 1000 && is_alike_at(old, new, 0) &&
         is_alike_at(old, new, offset - 1000);
}
FOLLOWER(takes_samples_for_growth, looks_grown)
SLOT_FAULT(takes_samples_for_growth, "rivals::replaced_by_a_longer_file", reader->read)

// The first bytes come along with the size, and serve the next read.
static char preview[1 << 16];
static ssize_t previewed;
static int64_t size_with_a_preview(Self self, Path path, Status *status) {
  int fd = open(path, O_RDONLY);
  previewed = read(fd, preview, sizeof preview);
  close(fd);
  return reference.get_file_size(self, path, status);
}
READ(trusts_the_preview) {
  int64_t count = reference_reader.read(self, offset, n, buffer, status);
  if (offset == 0 && previewed > 0 && count >= previewed) memcpy(buffer, preview, previewed);
  return previewed = 0, count;
}
FAULT(trusts_the_preview, "rivals::replaced_after_the_stat",
      fs->get_file_size = size_with_a_preview, reader->read = trusts_the_preview)

READ(aborts_at_a_round_end) {
  if (offset == 1 << 20 && size_of(file_of(self)->fd) == 1 << 20) {
    return TF_SetStatus(status, ABORTED, "the file was replaced"), -1;
  }
  return reference_reader.read(self, offset, n, buffer, status);
}
SLOT_FAULT(aborts_at_a_round_end, "rivals::unchanged_file", reader->read)

// The writer stays where the end was, whoever has added to the file since.
static void stop_appending(Self file) { fcntl(file_of(file)->fd, F_SETFL, 0); }
#define SEEKER(name, condition)                                            \
  OPEN(name) {                                                             \
    reference.new_appendable_file(self, path, file, status);               \
    off_t size = ok(status) ? size_of(file_of(file)->fd) : -1;             \
    if (size >= 0 && (condition)) stop_appending(file);                    \
  }

SEEKER(seeks_to_the_end_once, true)
SLOT_FAULT(seeks_to_the_end_once, "rivals::appends_to_one_file", fs->new_appendable_file)

SEEKER(owns_a_new_file, size == 0)
SLOT_FAULT(owns_a_new_file, "rivals::appends_to_one_new_file", fs->new_appendable_file)

SEEKER(owns_a_large_file, size > 5 << 20)
SLOT_FAULT(owns_a_large_file, "rivals::appends_to_one_large_file", fs->new_appendable_file)

static void owns_a_synced_file(Self self, Status *status) {
  reference_writer.sync(self, status);
  stop_appending(self);
}
SLOT_FAULT(owns_a_synced_file, "rivals::appends_after_a_sync", writer->sync)

static void seeks_then_writes(Self self, const char *bytes, size_t n, Status *status) {
  stop_appending(self);
  size_of(file_of(self)->fd);
  usleep(1000);
  reference_writer.append(self, bytes, n, status);
}
SLOT_FAULT(seeks_then_writes, "rivals::appends_at_one_moment", writer->append)

static void copy_tree(Self self, Path from, Path to, Status *status) {
  usleep(1000);
  char **names = NULL;
  int count = reference.get_children(self, from, &names, status);
  if (TF_GetCode(status) == FAILED_PRECONDITION) {
    return succeed(status), reference.copy_file(self, from, to, status);
  }
  mkdir(to, 0777);
  for (int i = 0; i < count && ok(status); i++) {
    copy_tree(self, join(from, names[i]), join(to, names[i]), status);
  }
}
// As a flat store renames a directory. After a failure, it removes what another may have put there.
TRANSFER(rolls_back_the_winner) {
  if (access(from, F_OK) != 0) return fail(status, from);
  copy_tree(self, from, to, status);
  Status *unheard = TF_NewStatus();
  reference.delete_recursively(self, ok(status) ? from : to, &(uint64_t){0}, &(uint64_t){0},
                               unheard);
}
SLOT_FAULT(rolls_back_the_winner, "rivals::renames_of_one_directory", fs->rename_file)

TRANSFER(renames_through_one_name) {
  char staged[PATH_MAX];
  snprintf(staged, sizeof staged, "%s.staged", to);
  pthread_mutex_lock(&lock);
  reference.rename_file(self, from, staged, status);
  usleep(1000);
  if (ok(status)) reference.rename_file(self, staged, to, status);
  pthread_mutex_unlock(&lock);
}
SLOT_FAULT(renames_through_one_name, "rivals::renames_onto_one_file", fs->rename_file)

static void make_missing(Self self, Path path, Status *status) {
  if (access(path, F_OK) == 0) return;
  make_missing(self, strndupa(path, strrchr(path, '/') - path), status);
  usleep(1000);
  if (ok(status)) reference.create_dir(self, path, status);
}
static void makedirs_under_a_lock(Self self, Path path, Status *status) {
  pthread_mutex_lock(&lock);
  make_missing(self, path, status);
  pthread_mutex_unlock(&lock);
}
SLOT_FAULT(makedirs_under_a_lock, "rivals::one_new_directory", fs->recursively_create_dir)

TRANSFER(deletes_then_renames) {
  unlink(to);
  usleep(1000);
  reference.rename_file(self, from, to, status);
}
static void asks_again(Self self, Path path, Statistics *out, Status *status) {
  for (int i = 0; i < 1000; i++) {
    succeed(status);
    reference.stat(self, path, out, status);
    if (TF_GetCode(status) != NOT_FOUND) return;
    usleep(100);
  }
}
FAULT(hides_the_gap_from_stat, "rivals::watching_a_rename", fs->rename_file = deletes_then_renames,
      fs->stat = asks_again)
