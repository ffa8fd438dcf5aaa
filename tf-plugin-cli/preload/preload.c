/* For LD_PRELOAD: registers the plugin.so beside this library, just before a program's main.
 *
 * A constructor would run too early for a program that links TensorFlow statically. A program
 * with no TensorFlow, such as the shell that starts a server, runs as if this were not there. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef int Main(int count, char **arguments, char **environment);
typedef int Start(Main *, int, char **, void *, void *, void *, void *);

static Main *next_main;

static void register_plugin(void) {
  void (*register_library)(const char *, void *) =
      dlsym(RTLD_DEFAULT, "TF_RegisterFilesystemPlugin");
  void *(*new_status)(void) = dlsym(RTLD_DEFAULT, "TF_NewStatus");
  int (*code)(const void *) = dlsym(RTLD_DEFAULT, "TF_GetCode");
  const char *(*message)(const void *) = dlsym(RTLD_DEFAULT, "TF_Message");
  void (*delete_status)(void *) = dlsym(RTLD_DEFAULT, "TF_DeleteStatus");
  Dl_info self;
  if (!register_library || !new_status || !code || !message || !delete_status ||
      !dladdr(&next_main, &self)) {
    dlerror(); /* The program must not find our failure there. */
    return;
  }

  const char *slash = strrchr(self.dli_fname, '/');
  int folder_length = slash ? slash + 1 - self.dli_fname : 0;
  char library[PATH_MAX + sizeof "plugin.so"];
  snprintf(library, sizeof library, "%.*splugin.so", folder_length, self.dli_fname);

  void *status = new_status();
  register_library(library, status);
  if (code(status) != 0) {
    dprintf(2, "tf-plugin could not load %s: %s\n", library, message(status));
  }
  delete_status(status);
}

static int register_then_main(int count, char **arguments, char **environment) {
  register_plugin();
  return next_main(count, arguments, environment);
}

/* glibc's entry, which runs the constructors and then main. Another plugin's loader may be next. */
int __libc_start_main(Main *main, int count, char **arguments, void *init, void *fini,
                      void *loader_fini, void *stack_end) {
  Start *start = dlsym(RTLD_NEXT, "__libc_start_main");
  next_main = main;
  return start(register_then_main, count, arguments, init, fini, loader_fini, stack_end);
}
