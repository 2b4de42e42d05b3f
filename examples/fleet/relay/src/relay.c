#include "relay.h"

#include <transport.h>

int cudaRuntimeGetVersion(int *version);

void relay_runtime_versions(int *own, int *transport) {
  cudaRuntimeGetVersion(own);
  *transport = transport_runtime_version();
}
