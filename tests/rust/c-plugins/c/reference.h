// A correct plugin for local files, under the scheme `cfs`. The other plugins are built on it.
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi.h"

// The state of a reader or writer. A closed writer has the descriptor -1.
typedef struct {
  int fd;
  char *path;
} File;

typedef struct {
  void *address;
  size_t length;
} Mapping;

extern const FilesystemOps reference;
extern const ReaderOps reference_reader;
extern const WriterOps reference_writer;
extern const RegionOps reference_region;

// Everything handed to the host goes through these. They start as malloc and free.
extern void *(*allocate_hook)(size_t);
extern void (*free_hook)(void *);

// Copies memory, or a string, into a block that the host may free.
void *hand_over(const void *, size_t);
char *hand_over_string(const char *);

// Describes one scheme with fresh copies of the reference tables.
Scheme reference_scheme(const char *name);
void reference_plugin(PluginInfo *);

// Nulls every slot for which TensorFlow has a default.
void keep_only_primitives(Scheme *);

// Sets the status from errno.
void fail(Status *, Path);
void open_file(Path, int flags, Handle *, Status *);
char *join(Path directory, const char *name);
void free_names(char **, int count);

// The path part of a URI.
Path path_of(const char *uri);

// Finds what matches a pattern. The matcher has the meaning of fnmatch, for one name.
typedef int Matcher(const char *pattern, const char *name);
int glob_with(Matcher *, Path pattern, char ***, Status *);

static inline File *file_of(Self handle) { return handle->state; }
static inline bool ok(const Status *status) { return TF_GetCode(status) == OK; }
static inline void succeed(Status *status) { TF_SetStatus(status, OK, ""); }
