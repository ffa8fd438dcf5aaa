// Faults that show only after a fork.
#include <pthread.h>
#include <semaphore.h>

#include "variant.h"

#define READ(name) \
  static int64_t name(Self self, uint64_t offset, size_t n, char *buffer, Status *status)

// As with a static async runtime: a thread that starts once, and that each call waits for.
static sem_t asked, answered;

static void *answer(void *unused) {
  for (;;) sem_wait(&asked), sem_post(&answered);
}

static void start_thread(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  pthread_create(&thread, NULL, answer, NULL);
}

static void wait_for_the_thread(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_thread);
  sem_post(&asked);
  sem_wait(&answered);
}

READ(reads_on_a_thread) {
  wait_for_the_thread();
  return reference_reader.read(self, offset, n, buffer, status);
}
SLOT_FAULT(reads_on_a_thread, "fork::child_reads", reader->read)

static void closes_on_a_thread(Self self, Status *status) {
  wait_for_the_thread();
  reference_writer.close(self, status);
}
SLOT_FAULT(closes_on_a_thread, "fork::child_writes", writer->close)

FAULT(joins_a_thread_at_exit, "fork::child_reads", wait_for_the_thread(),
      atexit(wait_for_the_thread))

static pid_t first_process;
static void die_in_a_child(void) {
  if (getpid() != first_process) abort();
}
FAULT(crashes_as_a_child_exits, "fork::child_reads", first_process = getpid(),
      atexit(die_in_a_child))

READ(holds_a_global_lock) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  usleep(300);
  int64_t count = reference_reader.read(self, offset, n, buffer, status);
  pthread_mutex_unlock(&lock);
  return count;
}
SLOT_FAULT(holds_a_global_lock, "fork::amid_calls", reader->read)

// As with a download that is kept open: both processes draw on one stream.
READ(shares_a_stream) {
  static uint64_t position;
  if (offset != position) lseek(file_of(self)->fd, offset, SEEK_SET);
  ssize_t count = read(file_of(self)->fd, buffer, n);
  position = offset + count;
  if ((size_t)count < n) TF_SetStatus(status, OUT_OF_RANGE, "end of file");
  return count;
}
SLOT_FAULT(shares_a_stream, "fork::inherited_reader", reader->read)

static Buffered *buffer_of(Self self) { return self->state; }

static void child_flushes_in_cleanup(Handle *handle) {
  buffer_of(handle)->owner = getpid();
  buffered_writer.cleanup(handle);
}
FAULT(child_flushes_in_cleanup, "fork::inherited_writer", use_buffered_writer(scheme),
      writer->cleanup = child_flushes_in_cleanup)

static Self first_writer;

static void remember_the_writer(Self self, const char *bytes, size_t n, Status *status) {
  first_writer = first_writer ?: self;
  buffered_writer.append(self, bytes, n, status);
}

static void forget_the_writer(Handle *handle) {
  if (handle == first_writer) first_writer = NULL;
  buffered_writer.cleanup(handle);
}

static void flush_the_writer(void) {
  if (first_writer) buffered_writer.flush(first_writer, TF_NewStatus());
}
FAULT(child_flushes_at_exit, "fork::inherited_writer", use_buffered_writer(scheme),
      writer->append = remember_the_writer, writer->cleanup = forget_the_writer,
      atexit(flush_the_writer))

// Only a large file has an upload to abort.
static void child_aborts_the_upload(Handle *handle) {
  bool is_large = lseek(file_of(handle)->fd, 0, SEEK_CUR) > 8 << 20;
  if (is_large && buffer_of(handle)->owner != getpid()) unlink(file_of(handle)->path);
  buffered_writer.cleanup(handle);
}
FAULT(child_aborts_the_upload, "fork::inherited_large_writer", use_buffered_writer(scheme),
      writer->cleanup = child_aborts_the_upload)

// As a store does: the child's copy replaces the whole object, so only the last one shows.
static void child_stores_its_copy(Handle *handle) {
  Buffered *writer = buffer_of(handle);
  if (writer->owner != getpid()) {
    pwrite(writer->file.fd, writer->bytes, writer->used, 0);
    ftruncate(writer->file.fd, writer->used);
  }
  buffered_writer.cleanup(handle);
}
FAULT(child_stores_its_copy, "fork::child_outlives_a_writer", use_buffered_writer(scheme),
      writer->cleanup = child_stores_its_copy)
