# The keys that every version of the tool reads, and no other.
schema: 1
requires: ">=0.1"
release: "26.10"

defaults:
  cudart: static
  loader: {prefer: wheel}

pins:
  numpy: ">=2.0,<3.0"
  libucx: {conda: ">=1.18.0,<1.21.0", wheel: ">=1.19.0,<1.21"}

external:
  nccl:
    cudart: static
    bundled: [libnccl.so.2]

repos:
  ucx-wheels:
    github: rapidsai/ucx-wheels
    release: "1.19"
    packages:
      libucx:
        cudart: dynamic
        bundled: [libucs.so, libuct.so, libucp.so]
        conda: {name: ucx}
        wheel: {path: python/libucx}
  ucxx:
    github: rapidsai/ucxx
    release: "0.52"
    packages:
      libucxx:
        links: [libucx]
        bundled: [libucxx.so]
        conda: {recipe: conda/recipes/libucxx}
        wheel: {path: python/libucxx}
        loader: {env: RAPIDS_LIBUCXX_PREFER_SYSTEM_LIBRARY}
      ucxx:
        kind: extension
        links: [libucxx]
        run: [numpy, "nvidia-ml-py >=12"]
        conda: {recipe: conda/recipes/ucxx}
        wheel: {path: python/ucxx}
      ucxx-tests:
        kind: programs
        links: [ucxx]
        supplies_cudart: true
        conda: {recipe: conda/recipes/ucxx}
