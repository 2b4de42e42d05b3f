#pragma once

/* The version of the CUDA runtime in the transport's plugin, or -1 if that does not load. */
int transport_runtime_version(void);
