// Variants of the reference plugin. They share one library. C_PLUGIN_VARIANT picks one, or else the
// name of the library's file does.
#pragma once

#include "reference.h"

typedef void Install(PluginInfo *, Scheme *, FilesystemOps *, ReaderOps *, WriterOps *,
                     RegionOps *);
void offer_variant(const char *name, Install *);

// Defines a variant by the statements that change the reference plugin into it.
#define VARIANT(name, ...)                                                              \
  static void install_##name(PluginInfo *info, Scheme *scheme, FilesystemOps *fs,       \
                             ReaderOps *reader, WriterOps *writer, RegionOps *region) { \
    __VA_ARGS__;                                                                        \
  }                                                                                     \
  __attribute__((constructor)) static void offer_##name(void) {                         \
    offer_variant(#name, install_##name);                                               \
  }

// A variant with one fault. The tests read these lines, and require the named case to fail.
#define FAULT(name, caught_by, ...) VARIANT(name, __VA_ARGS__)

// A fault that replaces one slot with the function of its own name.
#define SLOT_FAULT(name, caught_by, slot) VARIANT(name, slot = name)

// Changes one code into another.
static inline void recode(Status *status, Code from, Code to) {
  if (TF_GetCode(status) == from) TF_SetStatus(status, to, "recoded");
}

// A correct writer that holds small appends back until flush, close or cleanup.
typedef struct {
  File file;
  pid_t owner;
  size_t used;
  char bytes[4096];
} Buffered;

extern const WriterOps buffered_writer;
void use_buffered_writer(Scheme *);

// A correct allocator whose blocks cannot be given to free, nor malloc's to it.
void use_own_allocator(PluginInfo *);
