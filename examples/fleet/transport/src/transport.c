#include "transport.h"

#include <dlfcn.h>

int transport_runtime_version(void) {
  void *plugin = dlopen("libtransport_cuda.so", RTLD_NOW | RTLD_LOCAL);
  int (*version)(void) = plugin ? dlsym(plugin, "plugin_runtime_version") : 0;
  return version ? version() : -1;
}
