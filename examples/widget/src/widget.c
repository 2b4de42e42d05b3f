#include <cuda_runtime_api.h>

int widget_runtime_version(void) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return version;
}
