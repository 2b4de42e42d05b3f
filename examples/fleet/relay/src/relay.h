#pragma once

/* The versions of the CUDA runtime that this library and the transport under it use. */
void relay_runtime_versions(int *own, int *transport);
