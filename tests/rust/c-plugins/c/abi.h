// The plugin ABI of TensorFlow 2.12 to 2.21, declared in plain C. The status functions are left to
// the dynamic linker, as most C plugins leave them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  OK = 0,
  CANCELLED = 1,
  UNKNOWN = 2,
  INVALID_ARGUMENT = 3,
  NOT_FOUND = 5,
  ALREADY_EXISTS = 6,
  PERMISSION_DENIED = 7,
  FAILED_PRECONDITION = 9,
  ABORTED = 10,
  OUT_OF_RANGE = 11,
  UNIMPLEMENTED = 12,
  INTERNAL = 13,
  UNAVAILABLE = 14,
} Code;

typedef struct Status Status;
Status *TF_NewStatus(void);
void TF_DeleteStatus(Status *);
void TF_SetStatus(Status *, Code, const char *message);
void TF_SetPayload(Status *, const char *key, const char *value);
void TF_SetStatusFromIOError(Status *, int error, const char *context);
Code TF_GetCode(const Status *);

// The host's wrappers for a filesystem and for the three kinds of file all have this shape.
typedef struct {
  void *state;
} Handle;
typedef const Handle *Self;
typedef const char *Path;

typedef struct {
  int64_t length, mtime_nsec;
  bool is_directory;
} Statistics;

typedef struct {
  int type_tag, count;
  union {
    int64_t integer;
    double real;
    struct {
      char *bytes;
      int length;
    } buffer;
  } *values;
} OptionValue;

typedef struct {
  char *name, *description;
  int per_file;
  OptionValue *value;
} Option;

typedef void SetOptions(Self, const Option *, int count, Status *);

typedef struct {
  void (*cleanup)(Handle *);
  int64_t (*read)(Self, uint64_t offset, size_t, char *, Status *);
} ReaderOps;

typedef struct {
  void (*cleanup)(Handle *);
  void (*append)(Self, const char *, size_t, Status *);
  int64_t (*tell)(Self, Status *);
  void (*flush)(Self, Status *);
  void (*sync)(Self, Status *);
  void (*close)(Self, Status *);
} WriterOps;

typedef struct {
  void (*cleanup)(Handle *);
  const void *(*data)(Self);
  uint64_t (*length)(Self);
} RegionOps;

typedef struct {
  void (*init)(Handle *, Status *);
  void (*cleanup)(Handle *);
  void (*new_random_access_file)(Self, Path, Handle *, Status *);
  void (*new_writable_file)(Self, Path, Handle *, Status *);
  void (*new_appendable_file)(Self, Path, Handle *, Status *);
  void (*new_region)(Self, Path, Handle *, Status *);
  void (*create_dir)(Self, Path, Status *);
  void (*recursively_create_dir)(Self, Path, Status *);
  void (*delete_file)(Self, Path, Status *);
  void (*delete_dir)(Self, Path, Status *);
  void (*delete_recursively)(Self, Path, uint64_t *files, uint64_t *dirs, Status *);
  void (*rename_file)(Self, Path, Path, Status *);
  void (*copy_file)(Self, Path, Path, Status *);
  void (*path_exists)(Self, Path, Status *);
  bool (*paths_exist)(Self, char **, int, Status **);
  void (*stat)(Self, Path, Statistics *, Status *);
  bool (*is_directory)(Self, Path, Status *);
  int64_t (*get_file_size)(Self, Path, Status *);
  char *(*translate_name)(Self, Path);
  int (*get_children)(Self, Path, char ***, Status *);
  int (*get_matching_paths)(Self, Path, char ***, Status *);
  void (*flush_caches)(Self);
  void *slot_22;
  SetOptions *set_options_from_2_22;
  void *slots_24_to_28[5];
  SetOptions *set_options_until_2_21;
  void *slots_30_to_32[3];
} FilesystemOps;

#define TABLE(Type) \
  struct {          \
    int abi, api;   \
    size_t size;    \
    Type *ops;      \
  }

typedef struct {
  char *name;
  TABLE(FilesystemOps) filesystem;
  TABLE(ReaderOps) reader;
  TABLE(WriterOps) writer;
  TABLE(RegionOps) region;
} Scheme;

typedef struct {
  size_t scheme_count;
  Scheme *schemes;
  void *(*allocate)(size_t);
  void (*free)(void *);
} PluginInfo;

__attribute__((visibility("default"))) void TF_InitPlugin(PluginInfo *);
