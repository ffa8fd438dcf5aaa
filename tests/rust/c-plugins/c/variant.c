// Picks a variant, and holds the correct parts that several of them share.
#include "variant.h"

#include <dlfcn.h>

static Install *chosen;

void offer_variant(const char *name, Install *install) {
  Dl_info library;
  dladdr(install, &library);
  const char *wanted = getenv("C_PLUGIN_VARIANT") ?: basename(library.dli_fname);
  if (strcmp(name, wanted) == 0) chosen = install;
}

void TF_InitPlugin(PluginInfo *info) {
  reference_plugin(info);
  Scheme *it = info->schemes;
  // With an unknown name the plugin stays correct, so a mistyped fault is not "caught".
  if (chosen) chosen(info, it, it->filesystem.ops, it->reader.ops, it->writer.ops, it->region.ops);
}

static void add_buffer(Handle *handle, Status *status) {
  if (!ok(status)) return;
  Buffered *writer = handle->state = realloc(handle->state, sizeof *writer);
  writer->owner = getpid();
  writer->used = 0;
}

static void open_buffered(Self self, Path path, Handle *handle, Status *status) {
  reference.new_writable_file(self, path, handle, status);
  add_buffer(handle, status);
}

static void reopen_buffered(Self self, Path path, Handle *handle, Status *status) {
  reference.new_appendable_file(self, path, handle, status);
  add_buffer(handle, status);
}

static void buffered_flush(Self self, Status *status) {
  Buffered *writer = self->state;
  reference_writer.append(self, writer->bytes, writer->used, status);
  writer->used = 0;
}

static void buffered_append(Self self, const char *bytes, size_t n, Status *status) {
  Buffered *writer = self->state;
  if (n == 0) return;
  if (writer->used + n > sizeof writer->bytes) buffered_flush(self, status);
  if (n > sizeof writer->bytes || writer->file.fd < 0) {
    return reference_writer.append(self, bytes, n, status);
  }
  memcpy(writer->bytes + writer->used, bytes, n);
  writer->used += n;
}

static int64_t buffered_tell(Self self, Status *status) {
  int64_t written = reference_writer.tell(self, status);
  return written < 0 ? -1 : written + (int64_t)((Buffered *)self->state)->used;
}

static void buffered_sync(Self self, Status *status) {
  buffered_flush(self, status);
  reference_writer.sync(self, status);
}

static void buffered_close(Self self, Status *status) {
  buffered_flush(self, status);
  reference_writer.close(self, status);
}

static void buffered_cleanup(Handle *handle) {
  Status *unheard = TF_NewStatus();
  // A forked child has a copy of the buffer, which is its parent's to write.
  if (((Buffered *)handle->state)->owner == getpid()) buffered_flush(handle, unheard);
  TF_DeleteStatus(unheard);
  reference_writer.cleanup(handle);
}

const WriterOps buffered_writer = {buffered_cleanup, buffered_append, buffered_tell,
                                   buffered_flush,   buffered_sync,   buffered_close};

void use_buffered_writer(Scheme *scheme) {
  scheme->filesystem.ops->new_writable_file = open_buffered;
  scheme->filesystem.ops->new_appendable_file = reopen_buffered;
  *scheme->writer.ops = buffered_writer;
}

enum { HEADER = 16 };
static void *allocate_with_header(size_t size) { return (char *)malloc(size + HEADER) + HEADER; }
static void free_with_header(void *block) { free(block ? (char *)block - HEADER : NULL); }

void use_own_allocator(PluginInfo *info) {
  allocate_hook = allocate_with_header;
  free_hook = free_with_header;
  reference_plugin(info);
}
