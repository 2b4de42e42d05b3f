# A static library above a transport whose plugin loads the shared CUDA runtime.
schema: 1
release: "1.2"
cuda: ["12.9"]

defaults:
  license: Apache-2.0
  conda:
    compilers: [c]
    build: [cmake, ninja]
    variants: {c_compiler_version: 14}
  wheel: {suffix: false}

repos:
  transport:
    packages:
      libtransport:
        summary: A transport with a CUDA plugin
        cudart: dynamic
        cmake: CMakeLists.txt
        bundled:
          - libtransport.so
          - {file: libtransport_cuda.so, preload: false}  # opened at run time
        conda: {recipe: conda/recipes/libtransport}
        wheel: {path: python/libtransport}

  relay:
    packages:
      librelay:
        summary: A library above the transport
        cudart: static
        cmake: CMakeLists.txt
        links: [libtransport]
        bundled: [librelay.so]
        conda: {recipe: conda/recipes/librelay, compilers: [c, cxx, cuda]}
        wheel: {path: python/librelay}
      librelay-tests:
        kind: programs
        cudart: none
        links: [librelay]
        supplies_cudart: true
        conda:
          recipe: conda/recipes/librelay
          tests: {commands: [relay-selftest]}
      pyrelay:
        summary: Python bindings of librelay
        kind: extension
        cudart: none
        links: [librelay]
        conda: {recipe: conda/recipes/pyrelay, abi3: true, host: [scikit-build-core]}
        wheel: {path: python/pyrelay, py_api: cp311}
