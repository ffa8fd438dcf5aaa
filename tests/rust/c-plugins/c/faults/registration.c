// Faults in TF_InitPlugin, init, cleanup and options.
#include "variant.h"

FAULT(no_schemes, "registration::is_accepted", info->scheme_count = 0)
FAULT(no_allocate_hook, "registration::is_accepted", info->allocate = NULL)
FAULT(no_free_hook, "registration::is_accepted", info->free = NULL)
FAULT(null_name, "registration::is_accepted", scheme->name = NULL)
FAULT(unroutable_name, "registration::is_accepted", scheme->name = strdup("my-fs"))
FAULT(name_of_a_built_in, "registration::is_accepted", scheme->name = strdup("file"))
FAULT(static_name, "registration::is_accepted", scheme->name = "cfs")
FAULT(static_table, "registration::is_accepted", scheme->reader.ops = (void *)&reference_reader)
FAULT(wrong_abi, "registration::is_accepted", scheme->writer.abi = 1)
FAULT(size_of_a_pointer, "registration::is_accepted", scheme->filesystem.size = sizeof fs)
FAULT(no_init, "registration::is_accepted", fs->init = NULL)
FAULT(no_reader_cleanup, "registration::is_accepted", reader->cleanup = NULL)
FAULT(no_region_length, "registration::is_accepted", region->length = NULL)
FAULT(no_writer_table, "registration::is_accepted", scheme->writer.ops = NULL)
FAULT(crash_on_load, "registration::is_accepted", abort())
FAULT(no_close, "essentials::a_file_can_be_read", writer->close = NULL)

static void add_twin(PluginInfo *info, const char *name, bool shares_tables) {
  info->schemes = realloc(info->schemes, 2 * sizeof(Scheme));
  info->schemes[1] = shares_tables ? info->schemes[0] : reference_scheme("");
  info->schemes[1].name = strdup(name);
  info->scheme_count = 2;
}
FAULT(tables_shared_by_schemes, "registration::is_accepted", add_twin(info, "twin", true))
FAULT(scheme_declared_twice, "registration::is_accepted", add_twin(info, "cfs", false))

static void free_without_null_check(void *block) { free(memset(block, 0, 1)); }
FAULT(free_hook_rejects_null, "registration::is_accepted", info->free = free_without_null_check,
      fs->new_region = NULL, scheme->region.ops = NULL)

static void init_fails(Handle *self, Status *status) { TF_SetStatus(status, UNAVAILABLE, "no"); }
SLOT_FAULT(init_fails, "registration::is_accepted", fs->init)

static void uninitialised_slots(Scheme *scheme) {
  FilesystemOps *table = scheme->filesystem.ops = malloc(sizeof *table);
  memcpy(table, &reference, offsetof(FilesystemOps, flush_caches));
}
FAULT(table_not_zeroed, "options::from_2_22", uninitialised_slots(scheme))

static bool is_shut_down;
static void shut_down(Handle *self) { is_shut_down = true; }
static void open_unless_shut_down(Self self, Path path, Handle *file, Status *status) {
  if (is_shut_down) return TF_SetStatus(status, FAILED_PRECONDITION, "shut down");
  reference.new_random_access_file(self, path, file, status);
}
FAULT(cleanup_ends_shared_state, "registration::a_second_time", fs->cleanup = shut_down,
      fs->new_random_access_file = open_unless_shut_down)

static void crash(void) { abort(); }
FAULT(crash_at_exit, "registration::is_accepted", atexit(crash))

static void frees_the_option(Self self, const Option *options, int count, Status *status) {
  free(options->name);
}
SLOT_FAULT(frees_the_option, "options::until_2_21", fs->set_options_until_2_21)

static void reads_the_description(Self self, const Option *options, int count, Status *status) {
  TF_SetStatus(status, NOT_FOUND, options->description);
}
SLOT_FAULT(reads_the_description, "options::from_2_22", fs->set_options_from_2_22)

// TensorFlow 2.22 calls this slot with an option, a count and a status.
static int end_transaction(Self self, void *token, Status *status) { return succeed(status), 0; }
FAULT(fills_a_removed_slot, "options::from_2_22",
      fs->set_options_from_2_22 = (void *)end_transaction)
