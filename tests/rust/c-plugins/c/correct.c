// The reference plugin as it is.
#include "reference.h"

void TF_InitPlugin(PluginInfo *info) { reference_plugin(info); }
