int cudaRuntimeGetVersion(int *version);

int plugin_runtime_version(void) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return version;
}
