# How the RAPIDS fleet is packaged. docs/reference/manifest.md describes every key.
#
# These are facts about links, dependencies and settings, read from the public repositories.
# Build commands are not here: each generated recipe calls a script beside it, which its repo owns.
schema: 1
requires: ">=0.1"
manage: [pins, release, cuda, python, blocks, elsewhere]
release: "26.10"
cuda: ["12.9", "13.3"]
other_cuda: ["12.2", "12.5", "12.8", "13.0", "13.1", "13.2"]
python: ["3.11", "3.12", "3.13", "3.14"]
copyright:
  - &holder "SPDX-FileCopyrightText: Copyright (c) {years}, NVIDIA CORPORATION & AFFILIATES. All rights reserved."
  - "SPDX-License-Identifier: Apache-2.0"

defaults:
  cudart: static
  license: Apache-2.0
  loader: {prefer: wheel}
  conda:
    build: [cmake, ninja]
    blocks: [strict-linking, string-datetime]
  wheel:
    excludes: [libcuda.so.1, libnvidia-ml.so.1]  # the driver's

# Lists and settings that recur. Keys that start with `x-` only hold anchors.
x-shared:
  math: &math [cublas, curand, cusolver, cusparse]
  math-headers: &math-headers [libcublas-dev, libcurand-dev, libcusolver-dev, libcusparse-dev]
  x86-cufile: &x86-cufile {name: cufile, when: {arch: x86_64}}
  x86-mkl: &x86-mkl {name: mkl, when: {arch: x86_64}}
  x86-bench: &x86-bench
    - {name: libaio, when: {arch: x86_64}}
    - {name: libboost-devel =1.87, when: {arch: x86_64}}
    - {name: mkl-devel =2023, when: {arch: x86_64}}
  cython: &cython [cython, rapids-build-backend, scikit-build-core]
  setuptools: &setuptools [rapids-build-backend, setuptools]
  extension: &extension {abi3: true, host: *cython}
  pure: &pure {build: [], host: *setuptools}
  compiler-exports: &compiler-exports [__glibc, libgcc, libstdcxx]
  # The blocks of a package that runs a build.
  cached: &cached [sccache, sccache-dist, cache-keys]
  cached-flat: &cached-flat [sccache, sccache-dist, cache-keys-flat]

pins:
  boto3: ">=1.21.21"
  breathe: ">=4.35.0"
  clang: &clang "==20.1.8"
  clang-tools: *clang
  cmake: ">=4.0"
  cuda-bindings: &cuda-bindings {cuda: {12: ">=12.9.2,<13.0", 13: ">=13.0.1,<14.0"}}
  cuda-python: *cuda-bindings
  cuda-toolkit: {wheel: "=={cuda_major}.*"}
  cupy: ">=14.0.1,!=14.1.0"
  cython: ">=3.2.2"
  dlpack: ">=0.8,<1.0"
  doxygen: {conda: "=1.9.1"}
  fsspec: ">=0.6.0"
  gcc: {conda: "14"}
  identify: ">=2.5.20"
  libopenblas: "<=0.3.30"
  libucx:
    conda: ">=1.18.0,<1.21.0"
    wheel: {12: ">=1.18.0,<1.20", 13: ">=1.19.0,<1.21"}
  mkl: {conda: "=2023"}
  moto: ">=4.0.8"
  nccl: ">=2.19"
  numba: ">=0.60.0,<0.65.0"
  numba-cuda: ">=0.22.2"
  numpy: ">=2.0,<3.0"
  nvcomp: {conda: "=5.3.0.16", wheel: "==5.3.0.16"}
  nvidia-ml-py: ">=12"
  nvjitlink: {wheel: ">={cuda_version},<{cuda_next_major}"}
  nvtx: ">=0.2.1"
  openmpi: ">=5.0"
  pyarrow: ">=19.0.0,<24"
  pytest: "*"
  pytest-rerunfailures: "!=16.0.0"
  rapids-build-backend: ">=0.4.0,<0.5.0"
  rapids-logger: {release: "0.2"}
  ray: ">=2.55.1"
  scikit-build-core: ">=0.11.0"
  setuptools: ">=77.0.0"
  sysroot: "==2.28"
  treelite: ">=4.7.0,<5.0.0"

blocks:
  sccache:
    env:
      NVCC_APPEND_FLAGS: "{env:NVCC_APPEND_FLAGS=}"
      PARALLEL_LEVEL: "{env:PARALLEL_LEVEL=8}"
      RAPIDS_ARTIFACTS_DIR: "{env:RAPIDS_ARTIFACTS_DIR=}"
      SCCACHE_BUCKET: "{env:SCCACHE_BUCKET=}"
      SCCACHE_DIST_AUTH_TYPE: "{env:SCCACHE_DIST_AUTH_TYPE=token}"
      SCCACHE_DIST_FALLBACK_TO_LOCAL_COMPILE: "{env:SCCACHE_DIST_FALLBACK_TO_LOCAL_COMPILE=false}"
      SCCACHE_DIST_MAX_RETRIES: "{env:SCCACHE_DIST_MAX_RETRIES=inf}"
      SCCACHE_DIST_REQUEST_TIMEOUT: "{env:SCCACHE_DIST_REQUEST_TIMEOUT=7140}"
      SCCACHE_DIST_SCHEDULER_URL: "{env:SCCACHE_DIST_SCHEDULER_URL=}"
      SCCACHE_ERROR_LOG: "{env:SCCACHE_ERROR_LOG=/tmp/sccache.log}"
      SCCACHE_IDLE_TIMEOUT: "{env:SCCACHE_IDLE_TIMEOUT=0}"
      SCCACHE_NO_CACHE: "{env:SCCACHE_NO_CACHE=}"
      SCCACHE_RECACHE: "{env:SCCACHE_RECACHE=}"
      SCCACHE_REGION: "{env:SCCACHE_REGION=}"
      SCCACHE_S3_NO_CREDENTIALS: "{env:SCCACHE_S3_NO_CREDENTIALS=false}"
      SCCACHE_S3_USE_PREPROCESSOR_CACHE_MODE: "{env:SCCACHE_S3_USE_PREPROCESSOR_CACHE_MODE=true}"
      SCCACHE_S3_USE_SSL: "{env:SCCACHE_S3_USE_SSL=true}"
      SCCACHE_SERVER_LOG: "{env:SCCACHE_SERVER_LOG=sccache=debug}"
      CMAKE_C_COMPILER_LAUNCHER: "{env:CMAKE_C_COMPILER_LAUNCHER}"
      CMAKE_CXX_COMPILER_LAUNCHER: "{env:CMAKE_CXX_COMPILER_LAUNCHER}"
      CMAKE_GENERATOR: "{env:CMAKE_GENERATOR}"
      CMAKE_CUDA_COMPILER_LAUNCHER: "{env:CMAKE_CUDA_COMPILER_LAUNCHER}"
    secrets: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
  sccache-dist: {secrets: [SCCACHE_DIST_AUTH_TOKEN]}
  cache-keys:
    env:
      SCCACHE_S3_KEY_PREFIX: "{name}/{env:RAPIDS_CONDA_ARCH}/cuda{cuda_major}"
      SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "{name}/{env:RAPIDS_CONDA_ARCH}/cuda{cuda_major}/conda/preprocessor-cache"
  cache-keys-flat:
    env:
      SCCACHE_S3_KEY_PREFIX: "{name}-{env:RAPIDS_CONDA_ARCH}"
      SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "{name}-{env:RAPIDS_CONDA_ARCH}-cuda{cuda_major}-conda-preprocessor-cache"
  sccache-cucim:
    secrets: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
    env:
      CMAKE_C_COMPILER_LAUNCHER: "{env:CMAKE_C_COMPILER_LAUNCHER}"
      CMAKE_CUDA_COMPILER_LAUNCHER: "{env:CMAKE_CUDA_COMPILER_LAUNCHER}"
      CMAKE_CXX_COMPILER_LAUNCHER: "{env:CMAKE_CXX_COMPILER_LAUNCHER}"
      CMAKE_GENERATOR: "{env:CMAKE_GENERATOR}"
      PARALLEL_LEVEL: "{env:PARALLEL_LEVEL}"
      SCCACHE_BUCKET: "{env:SCCACHE_BUCKET}"
      SCCACHE_IDLE_TIMEOUT: "{env:SCCACHE_IDLE_TIMEOUT}"
      SCCACHE_REGION: "{env:SCCACHE_REGION}"
      SCCACHE_S3_USE_SSL: "{env:SCCACHE_S3_USE_SSL}"
      SCCACHE_S3_NO_CREDENTIALS: "{env:SCCACHE_S3_NO_CREDENTIALS}"
  strict-linking: {build: {dynamic_linking: {overlinking_behavior: error}}}
  keep-own-prefix: {build: {prefix_detection: {ignore: ["lib/{name}.so"]}}}
  keep-binary-prefixes: {build: {prefix_detection: {ignore_binary_files: true}}}
  allow-libpython: {build: {dynamic_linking: {missing_dso_allowlist: [lib/libpython*.so.*]}}}
  allow-nvml: {build: {dynamic_linking: {missing_dso_allowlist: [libnvidia-ml.so.1]}}}
  no-arrow-debugger: {build: {files: {exclude: ["*libarrow.so.*gdb.py"]}}}
  py-version: {context: {py_abi_min: "{env:RAPIDS_PY_VERSION}"}, env: {RAPIDS_PY_VERSION: "{py_abi_min}"}}
  py-version-optional: {env: {RAPIDS_PY_VERSION: "{env:RAPIDS_PY_VERSION=}"}}
  string-date:
    context: {date_string: "{env:RAPIDS_DATE_STRING}", head_rev: "{commit}"}
    string: "cuda{cuda_major}_{date_string}_{head_rev}"
  string-datetime:
    context: {datetime_string: "{env:RAPIDS_DATETIME_STRING}", head_rev: "{commit}"}
    string: "cuda{cuda_major}_{datetime_string}_{head_rev}"
  string-abi3-date:
    context:
      py_abi_min: "{env:RAPIDS_PY_VERSION}"
      py_buildstring: "{py_abi_min|tag}"
      date_string: "{env:RAPIDS_DATE_STRING}"
      head_rev: "{commit}"
    string: "cuda{cuda_major}_cp{py_buildstring}_abi3_{date_string}_{head_rev}"
  string-abi3-datetime:
    context:
      py_abi_min: "{env:RAPIDS_PY_VERSION}"
      py_buildstring: "{py_abi_min|tag}"
      datetime_string: "{env:RAPIDS_DATETIME_STRING}"
      head_rev: "{commit}"
    string: "cuda{cuda_major}_cp{py_buildstring}_abi3_{datetime_string}_{head_rev}"
  string-without-cuda:
    context: {datetime_string: "{env:RAPIDS_DATETIME_STRING}", head_rev: "{commit}"}
    string: "{datetime_string}_{head_rev}"

# Versions in files that are not about packaging. `render` also corrects those that a repo has missed.
elsewhere:
  - files: .devcontainer/*/devcontainer.json
    text:
      - "rapidsai/devcontainers:{release:fleet}-"
      - "/devcontainer:{release}-"
      - "${localWorkspaceFolderBasename}-{release:fleet}-"
      - "features/cuda:{release_pep440:fleet}"
      - "features/rapids-build-utils:{release_pep440:fleet}"
      - "cuda{cuda}"
      - '"CUDA": "{cuda}"'
      - '"version": "{cuda}"'
    path: "cuda{cuda}"
  - files: .github/workflows/*.yaml
    text: ["rapidsai/ci-conda:{release:fleet}-", "rapidsai/ci-wheel:{release:fleet}-", "rapidsai/citestwheel:{release:fleet}-"]
  - {files: .github/workflows/*.yaml, line: "cuda: '[", text: '"{cuda}"'}
  # rapids-logger and ucx-wheels have no release branches.
  - files: [.github/workflows/*.yaml, .github/workflows/*.yml]
    line: rapidsai/shared-workflows
    text: "@{branch:fleet}"
    repos: &branching [rmm, kvikio, cudf, cucim, raft, cuvs, nvforest, cuml, cugraph, cugraph-gnn, ucxx, rapidsmpf]
  - {files: RAPIDS_BRANCH, text: "{branch:fleet}", repos: *branching}
  - files: ["*.md", "docs/**/*.md", "docs/**/*.rst", "examples/*/README.md", "fern/pages/**/*.md", "cpp/doxygen/*.md"]
    text: ["_cuda-{cuda}_arch-", " cuda-version={cuda}", "'cuda-version={cuda}"]
    except: CHANGELOG.md
  - {files: java/pom.xml, text: "<version>{release}-SNAPSHOT"}
  - {files: "**/pyproject.toml", text: ["\ntarget-version = \"py{python_min_tag}\"", "\ntarget-version = [\"py{python_min_tag}\"]"]}
  - {files: ["**/CMakeLists.txt", "**/*.cmake"], text: "cmake_minimum_required(VERSION {floor:cmake}"}

external:
  # CUDA Toolkit components. As wheels they are extras of cuda-toolkit, reached through RPATH.
  cublas:
    toolkit: true
    bundled: [libcublas.so.*, libcublasLt.so.*]
    conda: {name: libcublas, dev: libcublas-dev}
    wheel: {name: cuda-toolkit, extras: cublas}
  cufft:
    toolkit: true
    bundled: [libcufft.so.*]
    conda: {name: libcufft, dev: libcufft-dev}
    wheel: {name: cuda-toolkit, extras: cufft}
  cufile:
    toolkit: true
    bundled: [libcufile.so.*]
    conda: {name: libcufile, dev: libcufile-dev}
    wheel: {name: cuda-toolkit, extras: cufile}
  cupti:
    toolkit: true
    bundled: [libcupti.so.*]
    conda: {name: cuda-cupti, dev: cuda-cupti-dev}
    wheel: false
  curand:
    toolkit: true
    bundled: [libcurand.so.*]
    conda: {name: libcurand, dev: libcurand-dev}
    wheel: {name: cuda-toolkit, extras: curand}
  cusolver:
    toolkit: true
    bundled: [libcusolver.so.*]
    conda: {name: libcusolver, dev: libcusolver-dev}
    wheel: {name: cuda-toolkit, extras: cusolver}
  cusparse:
    toolkit: true
    bundled: [libcusparse.so.*]
    conda: {name: libcusparse, dev: libcusparse-dev}
    wheel: {name: cuda-toolkit, extras: cusparse}
  nvjpeg:
    toolkit: true
    bundled: [libnvjpeg.so.*]
    conda: {name: libnvjpeg, dev: libnvjpeg-dev}
    wheel: false
  nvrtc:
    toolkit: true
    bundled: [libnvrtc.so.*]
    conda: {name: cuda-nvrtc, dev: cuda-nvrtc-dev}
    wheel: {name: cuda-toolkit, extras: nvrtc}
  nvjitlink:
    follows_build: true
    bundled: [libnvJitLink.so.*]
    conda: {name: libnvjitlink, dev: libnvjitlink-dev}
    wheel: {name: {12: nvidia-nvjitlink-cu12, 13: nvidia-nvjitlink}}

  # Other native libraries.
  nccl:
    cudart: static
    bundled: [libnccl.so.2]
    wheel: {name: nvidia-nccl, suffix: true}
  nvcomp:
    cudart: static
    bundled: [libnvcomp.so.*]
    preload: nvidia.libnvcomp
    conda: {name: libnvcomp-dev}
    wheel: {name: nvidia-libnvcomp, suffix: true}
  nvimgcodec:
    bundled: [libnvimgcodec.so.*]
    conda: {name: libnvimgcodec, dev: libnvimgcodec-dev}
    wheel: {name: "nvidia-nvimgcodec-cu{cuda_major}"}
  openmpi: {bundled: [libmpi.so.*], wheel: false}
  treelite: {bundled: [libtreelite.so]}

  # Python packages whose names or versions take more than a pin.
  cupy: {wheel: {name: "cupy-cuda{cuda_major}x", extras: ctk}}
  dask-cuda: {release: fleet, wheel: {suffix: false, extras: "cu{cuda_major}"}}
  matplotlib: {conda: {name: matplotlib-base}}
  numba-cuda: {wheel: {extras: "cu{cuda_major}"}}
  rapids-dask-dependency: {release: fleet, wheel: {suffix: false}}

repos:
  rapids-logger:
    github: rapidsai/rapids-logger
    release: "0.3"
    labels: &labels [improvement, non-breaking]
    after: &after [rapids-dependency-file-generator --clean]
    other_cuda: []
    python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    pins:
      gcc: {conda: "13"}
    packages:
      rapids-logger:
        summary: Logging shared by the RAPIDS libraries
        cudart: none
        bundled: [librapids_logger.so]
        conda:
          recipe: conda/recipes/rapids-logger
          build: [cmake, git, ninja]
          run_export: false
          blocks: [strict-linking]
        wheel: {path: python/rapids-logger, suffix: false}
        loader: {env: RAPIDS_LOGGER_PREFER_SYSTEM_LIBRARY}

  rmm:
    github: rapidsai/rmm
    labels: *labels
    after: *after
    pins:
      numba-cuda: ">=0.22.1"
    packages:
      librmm:
        summary: Device memory allocators for C++
        links: [rapids-logger]
        bundled: [librmm.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/librmm
          host: [cuda-driver-dev]
          blocks: [*cached-flat, strict-linking, string-date, keep-own-prefix]
        wheel: {path: python/librmm}
      librmm-tests:
        kind: programs
        cudart: dynamic  # one test links the shared runtime on purpose
        links: [librmm, rapids-logger]
        cmake: cpp/tests/CMakeLists.txt
        conda:
          recipe: conda/recipes/librmm
          host: [cuda-driver-dev]
          blocks: [strict-linking, string-date]
          settings: {build: {dynamic_linking: {missing_dso_allowlist: [libcuda.so.1]}}}
      librmm-example:
        kind: programs
        links: [librmm]
        conda:
          recipe: conda/recipes/librmm
          blocks: [sccache, string-date]
          settings:
            env:
              SCCACHE_S3_KEY_PREFIX: "librmm-{env:RAPIDS_CONDA_ARCH}"
              SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "librmm-{env:RAPIDS_CONDA_ARCH}-cuda{cuda_major}-conda-preprocessor-cache"
            drop_secrets: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
      rmm:
        kind: extension
        summary: Device memory allocators for Python
        links: [librmm]
        run: [cuda-python, numpy]
        conda:
          <<: *extension
          recipe: conda/recipes/rmm
          host: [*cython, cuda-python]
          constraints: [cupy]
          ignore_run_exports: [cuda-python]
          blocks: [*cached-flat, py-version, string-abi3-date]
        wheel: {path: python/rmm, py_api: abi3}

  kvikio:
    github: rapidsai/kvikio
    labels: *labels
    after: *after
    elsewhere:
      - {files: cpp/examples/downstream/cmake/get_kvikio.cmake, text: ["GIT_TAG {branch}", 'configure_kvikio("{release}"']}
    pins:
      sysroot: {conda: "=2.28"}
    packages:
      libkvikio:
        summary: File and remote I/O for GPUs, in C++
        cudart: none
        links: [rapids-logger]
        bundled: [libkvikio.so]
        conda:
          recipe: conda/recipes/libkvikio
          compilers: [c, cxx, cuda]
          host: [libcufile-dev, libcurl ==8.13.0, libnuma]
          run: [libcufile-dev]
          ignore_run_exports: [libcufile]
          run_export: false
          blocks: [*cached, strict-linking, string-date, keep-own-prefix]
        wheel:
          path: python/libkvikio
          run: [cuda-pathfinder, cufile, &cufile-12 {name: nvidia-cufile-cu12, when: {cuda: 12}}]
        loader:
          preload:
            - rapids-logger
            - {soname: librt.so.1, global: An aarch64 cuFile wheel uses librt without linking it.}
            - {pathfinder: cufile}
      libkvikio-tests:
        kind: programs
        cmake: cpp/tests/CMakeLists.txt
        conda:
          recipe: conda/recipes/libkvikio
          host: [libkvikio, libcufile-dev, libcurl ==8.13.0]  # its recipe does not depend on libkvikio
          ignore_run_exports: [libcufile]
          blocks: [strict-linking, string-date]
      kvikio:
        kind: extension
        summary: File and remote I/O for GPUs, in Python
        links: [libkvikio]
        run: [cupy, numpy, packaging]
        conda:
          <<: *extension
          recipe: conda/recipes/kvikio
          host: [*cython, libcurl ==8.13.0]
          ignore_run_exports: [libcurl]
          blocks: [*cached, py-version, keep-binary-prefixes, string-abi3-date]
        wheel: {path: python/kvikio, py_api: abi3}

  cudf:
    github: NVIDIA/cudf
    labels: *labels
    after: *after
    elsewhere:
      - {files: python/cudf/cudf/VERSION, text: "{release}"}
      - {files: .pre-commit-config.yaml, text: "rmm-cu12=={release_pep440}"}
      - {files: .github/workflows/*.yaml, text: ['{ cuda: "{cuda}"', "-cuda{cuda}"]}
      - {files: cpp/examples/versions.cmake, text: "CUDF_TAG {branch}"}
      - {files: java/ci/README.md, text: ["cudf-{release}-SNAPSHOT", "cudf/{release}-SNAPSHOT", "cudf.git -b {branch}"]}
      - {files: java/ci/*.sh, line: cuda, text: " -c {cuda}"}
      - {files: java/ci/test_java_build_local.sh, line: CUDA, text: '_VERSION="{cuda}"'}
      - files: [python/cudf_polars/docs/overview.md, python/custreamz/README.md, docs/cudf/source/pylibcudf/developer_docs.md]
        text: ["rapidsai/cudf/blob/{branch}/", "notebooks-contrib/blob/{branch}/"]
    pins:
      pandas:
        conda: ">=3.0.0,<3.1.0"
        wheel: ">=3.0.0,<3.0.4a0"
        lists: {test_base: "*"}
        except: [test_python_cudf_common, test_cudf_pandas_compat]
      nvcomp: {lists: {depends_on_libnvcomp/conda: "==5.3.0.16"}}
      cython: {conda: ">=3.2.2", wheel: ">=3.2.2,<3.3.0a0"}
      numpy: {lists: {third_party_integration_tests: "*"}}
      pytest: {spec: "<9.1.0", lists: {test_base: "*"}}
    packages:
      libcudf:
        summary: GPU data frames for C++
        links: [rapids-logger, librmm, libkvikio, nvcomp]
        bundled: [libcudf.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcudf
          links: [nvjitlink, nvrtc, *x86-cufile]
          run: [cuda-sanitizer-api, dlpack]
          host: [croaring =4.4.2, cuda-nvtx-dev, cuda-sanitizer-api, dlpack, flatbuffers ==24.3.25, zlib >=1.2.13]
          ignore_run_exports: [cuda-nvtx, cuda-sanitizer-api, flatbuffers, libzlib]
          blocks: [*cached-flat, strict-linking, string-datetime, keep-own-prefix]
        wheel: {path: python/libcudf, run: [nvjitlink]}
        loader:
          preload: [{pathfinder: nvJitLink}, {pathfinder: nvrtc}]
      libcudf_kafka:
        links: [libcudf]
        bundled: [libcudf_kafka.so]
        conda:
          recipe: conda/recipes/libcudf
          host: [librdkafka]
          run: [librdkafka]
          ignore_run_exports: [librdkafka]
          run_export: false
      libcudf-streaming:
        summary: Streaming execution for libcudf
        links: [librmm, libcudf, librapidsmpf]
        bundled: [libcudf_streaming.so]
        conda: {recipe: conda/recipes/libcudf, run_export: false}
        wheel: {path: python/libcudf_streaming}
      libcudf-example:
        kind: programs
        links: [libcudf]
        conda:
          recipe: conda/recipes/libcudf
          host: [cuda-nvtx-dev]
          run: [cuda-nvtx]
          ignore_run_exports: [cuda-nvtx]
          blocks: [sccache, strict-linking, string-datetime]
          settings:
            env:
              SCCACHE_S3_KEY_PREFIX: "libcudf-{env:RAPIDS_CONDA_ARCH}"
              SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "libcudf-{env:RAPIDS_CONDA_ARCH}-cuda{cuda_major}-conda-preprocessor-cache"
      libcudf-tests:
        kind: programs
        links: [libcudf, libcudf_kafka, curand]
        run: [cuda-sanitizer-api]
        cmake: cpp/tests/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcudf
          host: [croaring =4.4.2, cuda-profiler-api, cuda-sanitizer-api]
          ignore_run_exports: [cuda-sanitizer-api]
          blocks: [strict-linking, string-datetime, allow-nvml]
      libcudf-streaming-tests:
        kind: programs
        links: [libcudf, libcudf-streaming, librmm, librapidsmpf, openmpi]
        conda: {recipe: conda/recipes/libcudf}
      pylibcudf:
        kind: extension
        summary: Python bindings of libcudf
        links: [libcudf, {name: rmm, pin: compatible}]
        run: [cuda-bindings, nvtx]
        conda:
          <<: *extension
          recipe: conda/recipes/pylibcudf
          host: [*cython, cuda-nvrtc, dlpack, {name: libcufile-dev, when: {arch: x86_64}}]
          ignore_run_exports: [cuda-nvrtc, libcufile]
          constraints: [numpy, pyarrow]
          blocks: [*cached-flat, string-abi3-datetime, py-version-optional]
        wheel: {path: python/pylibcudf, py_api: abi3}
      cudf:
        kind: extension
        summary: GPU data frames for Python
        links: [libcudf, "pylibcudf[pyarrow]", {name: rmm, pin: compatible}]
        run: [cachetools, cuda-bindings, cupy, fsspec, numba, numba-cuda, numpy, nvtx, packaging, pandas, pyarrow, rich]
        conda:
          <<: *extension
          recipe: conda/recipes/cudf
          host: [*cython, cuda-nvrtc, dlpack, numba-cuda]
          ignore_run_exports: [cuda-nvrtc]
          links: [*x86-cufile]
          blocks: [*cached-flat, py-version, string-abi3-datetime]
        wheel:
          path: python/cudf
          py_api: abi3
          run:
            - cuda-toolkit[nvcc,nvrtc]
            - {name: cufile, when: {cuda: 13}}
            - *cufile-12
            - numba-cuda-mlir[cu{cuda_major}] >=0.3.0
      cudf_kafka:
        kind: extension
        conda:
          <<: *extension
          recipe: conda/recipes/cudf_kafka
          links: [libcudf_kafka, pylibcudf]
          blocks: [sccache, sccache-dist, string-abi3-datetime, py-version-optional]
          settings:
            env:
              SCCACHE_S3_KEY_PREFIX: "cudf-kafka-{env:RAPIDS_CONDA_ARCH}"
              SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "cudf-kafka-{env:RAPIDS_CONDA_ARCH}-cuda{cuda_major}-conda-preprocessor-cache"
        wheel: {path: python/cudf_kafka, py_api: abi3, links: [cudf]}
      cudf-streaming:
        kind: extension
        links: [{name: libcudf-streaming, pin: release}, pylibcudf, rapidsmpf]
        conda:
          <<: *extension
          recipe: conda/recipes/cudf_streaming
          blocks: [*cached-flat, string-abi3-datetime, py-version-optional]
        wheel: {path: python/cudf_streaming, links: [rmm]}
      cudf-polars:
        kind: pure
        summary: A GPU engine for Polars
        run: [cuda-bindings, cudf-streaming, nvidia-ml-py, packaging, "polars >=1.35,<1.43", pylibcudf, rapidsmpf]
        conda:
          <<: *pure
          recipe: conda/recipes/cudf-polars
          constraints: [ray-default]
          tests: {imports: []}
          blocks: [string-datetime]
        wheel: {path: python/cudf_polars, run: [typing_extensions >=4.0.0]}
      dask-cudf:
        kind: pure
        run: [cudf, nvidia-ml-py, rapids-dask-dependency]
        conda: {<<: *pure, recipe: conda/recipes/dask-cudf, blocks: [string-without-cuda]}
        wheel: {path: python/dask_cudf, run: [cupy, fsspec, numpy, pandas]}
      custreamz:
        kind: pure
        run: [cudf, {name: cudf_kafka, suffix: false}, streamz]
        conda:
          <<: *pure
          recipe: conda/recipes/custreamz
          host: [*setuptools, cudf_kafka, python-confluent-kafka]
          run: [python-confluent-kafka, rapids-dask-dependency]
          blocks: [string-without-cuda]
        wheel: {path: python/custreamz, run: [confluent-kafka]}

  cucim:
    github: rapidsai/cucim
    labels: *labels
    after: *after
    elsewhere:
      - {files: cucim.code-workspace, text: "cuslide@{release}"}
    pins:
      nvimgcodec: ">=0.8.0,<0.9.0"
      pytest: ">=7.0.0,<9.0.0"
      scikit-image: ">=0.23.2,<0.27.0"
      scipy: {conda: ">=1.6", wheel: ">=1.11.2"}
      setuptools: ">=80.9.0"
    packages:
      libcucim:
        summary: Image I/O and processing on GPUs, in C++
        links: [cufile, nvjpeg, nvimgcodec]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcucim
          build: [binutils, cmake, make, ninja, {name: yasm, when: {arch: x86_64}}]
          host: [nvtx-c >=3.1.0, openslide]
          constraints: ["libnvimgcodec-dev >=0.8.0,<0.9.0", openslide]
          ignore_run_exports: [openslide]
          run_export: false
          blocks: [sccache-cucim]
      cucim:
        kind: extension
        summary: Image I/O and processing on GPUs, in Python
        run: [click, cupy, numpy, scikit-image, scipy]
        conda:
          recipe: conda/recipes/cucim
          build: [cmake, make, ninja]
          host: [*setuptools, click, cupy, python-gil, scikit-image, scipy]
          links: [libcucim]
          run: [lazy_loader >=0.1, python-gil]
          constraints: [openslide-python >=1.3.0]
          blocks: [sccache-cucim]
        wheel: {path: python/cucim, backend: setuptools, run: [lazy-loader >=0.4, nvimgcodec]}

  raft:
    github: NVIDIA/raft
    labels: *labels
    after: *after
    pins:
      nvjitlink: &first-nvjitlink {wheel: {12: ">={cuda_version},<13", 13: ">=13.0,<14"}}
      cuda-toolkit: {except: [cuda_wheels/wheel]}
      clang-tools: {conda: "=20.1.8"}
      doxygen: ">=1.8.20"
      libucx: {conda: {12: "==1.17.0", 13: "==1.19.0"}, wheel: {12: ">=1.17.0,<1.17.1", 13: ">=1.19.0,<1.19.1"}}
    elsewhere:
      - &ucxx-version {files: UCXX_VERSION, text: "{release:ucxx}"}
      - {files: UCXX_BRANCH, text: "{branch:ucxx}"}
      - {files: [README.md, docs/source/*.md], text: "rapidsai/raft/blob/{branch}/"}
    allow: &built-with-13-0
      floor-below-build: Its wheels are built with the first CUDA 13.
    packages:
      libraft-headers-only:
        links: [librmm, rapids-logger]
        conda: &libraft-headers
          recipe: conda/recipes/libraft
          host: [nccl, ucxx]
          ignore_run_exports: [*compiler-exports, nccl, ucxx]
          run_export: false
          blocks: [strict-linking, string-date]
      libraft-headers:
        links: [libraft-headers-only, librmm, nccl]
        run: [cuda-profiler-api, *math-headers, ucxx]
        conda: *libraft-headers
      libraft:
        summary: GPU primitives for machine learning and retrieval, in C++
        links: *math
        bundled: [libraft.so]
        cmake: cpp/CMakeLists.txt
        conda: &libraft
          recipe: conda/recipes/libraft
          links: [libraft-headers]
          host: [cuda-profiler-api]
          run: [cuda-profiler-api]
          run_export: false
          ignore_run_exports: *compiler-exports
          blocks: [*cached, strict-linking, string-date]
        wheel: {path: python/libraft, links: [rapids-logger, librmm, nccl, nvjitlink]}
      libraft-static:
        links: *math
        cmake: cpp/CMakeLists.txt
        conda:
          <<: *libraft
          blocks: [strict-linking, string-date]
      libraft-tests:
        kind: programs
        links: [libraft, *math]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libraft
          host: [cuda-profiler-api, libraft-static]
          ignore_run_exports: *compiler-exports
          blocks: [strict-linking, string-date]
      pylibraft:
        kind: extension
        summary: Python bindings of libraft
        links: [libraft, rmm]
        run: [cuda-python, numpy]
        conda:
          <<: *extension
          recipe: conda/recipes/pylibraft
          host: [*cython, cuda-python]
          links: [libraft-headers]
          constraints: [cupy]
          ignore_run_exports: *compiler-exports
          blocks: [*cached, strict-linking, py-version, string-abi3-date]
        wheel: {path: python/pylibraft, py_api: abi3}
      raft-dask:
        kind: extension
        summary: Multi-GPU communicators for Dask
        links: [pylibraft, nccl]
        run: [dask-cuda, distributed-ucxx, rapids-dask-dependency]
        conda:
          <<: *extension
          recipe: conda/recipes/raft-dask
          host: [*cython, cuda-python, ucxx]
          links: [rmm]
          run: [cuda-python]
          constraints: [cupy]
          ignore_run_exports: *compiler-exports
          blocks: [*cached, strict-linking, py-version, string-abi3-date]
        wheel: {path: python/raft-dask, py_api: abi3, links: [libraft], excludes: [libcuda.so.1, libucp.so.0]}

  cuvs:
    github: NVIDIA/cuvs
    labels: *labels
    after: *after
    elsewhere:
      - {files: rust/Cargo.toml, text: 'version = "{release_pep440}"'}
      - {files: examples/go/README.md, text: "@v{release}"}
      - {files: java/*/pom.xml, text: "_MARKER_START--><version>{release}"}
      - {files: java/docker-build/README.md, text: ["CUDA_VERSION={cuda} JNI_", ", `{cuda}`\n"]}
      - {files: java/build.sh, text: 'VERSION="{release}"'}
      - {files: java/examples/README.md, text: ["-{release}.jar", "cuvs-java/{release}/"]}
      - {files: .github/workflows/*.yaml, text: "- '{cuda}'"}
      - {files: README.md, text: "rapidsai/cuvs/tree/{branch}/"}
      - {files: python/cuvs_bench/cuvs_bench/plot/__main__.py, text: "rapidsai/cuvs/blob/{branch}/"}
    allow: *built-with-13-0
    pins:
      nvjitlink: *first-nvjitlink
      dlpack: {lists: {host: ">=0.8"}}
      h5py: ">=3.8.0"
      nccl: {conda: "*", lists: {depends_on_nccl/conda: ">=2.19"}}
      opensearch-py: ">=2.4.0"
      matplotlib: ">=3.9"
      scikit-learn: ">=1.5"
    packages:
      libcuvs-headers:
        links: &cuvs-links [librmm, *math, nccl, nvjitlink, nvrtc]
        conda: &libcuvs
          recipe: conda/recipes/libcuvs
          links: [libraft-headers]
          host: &cuvs-host [cuda-profiler-api, nccl >=2.19]
          run_export: false
          blocks: [strict-linking, string-date, keep-binary-prefixes]
      libcuvs:
        summary: Vector search on GPUs, in C and C++
        links: [librmm, *math, nccl, nvjitlink, nvrtc]
        bundled: [libcuvs.so, libcuvs_c.so]
        cmake: cpp/CMakeLists.txt
        conda:
          <<: *libcuvs
          links: [libcuvs-headers, libraft-headers]
          blocks: [*cached, strict-linking, string-date, keep-binary-prefixes]
        wheel: {path: python/libcuvs, links: [libraft]}
      libcuvs-static:
        links: *cuvs-links
        cmake: cpp/CMakeLists.txt
        conda:
          <<: *libcuvs
          links: [libcuvs-headers, libraft-headers]
          blocks: [strict-linking, string-date, keep-binary-prefixes]
      libcuvs-tests:
        kind: programs
        links: [libcuvs, libcuvs-headers, libraft-headers, *math, nccl]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcuvs
          host: [*cuvs-host, librmm, openblas]
          ignore_run_exports: [librmm]
          blocks: [strict-linking, string-date, keep-binary-prefixes]
      libcuvs-examples:
        kind: programs
        links: [libcuvs, libcuvs-headers, *math, nccl, nvrtc]
        conda:
          recipe: conda/recipes/libcuvs
          host: [*cuvs-host, libnvjitlink-dev, libraft-headers, librmm]
          ignore_run_exports: [librmm]
          blocks: [sccache, strict-linking, string-date, keep-binary-prefixes]
          settings:
            env:
              SCCACHE_S3_KEY_PREFIX: "libcuvs/{env:RAPIDS_CONDA_ARCH}/cuda{cuda_major}"
              SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "libcuvs/{env:RAPIDS_CONDA_ARCH}/cuda{cuda_major}/conda/preprocessor-cache"
      libcuvs-bench-ann:
        kind: programs
        links: [libcuvs, libcuvs-headers, libraft-headers, *math, nccl]
        run: [*x86-mkl]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcuvs
          host: [*cuvs-host, libgomp, librmm, openblas, *x86-bench]
          ignore_run_exports: [librmm, mkl]
          blocks: [strict-linking, string-date, keep-binary-prefixes]
      cuvs:
        kind: extension
        summary: Vector search on GPUs, in Python
        links: [libcuvs, pylibraft]
        run: [cuda-python, numpy]
        conda:
          <<: *extension
          recipe: conda/recipes/cuvs
          host: [*cython, cuda-python, dlpack]
          blocks: [*cached, string-abi3-date]
          settings: {env: {RAPIDS_PY_VERSION: "{env:RAPIDS_PY_VERSION}"}}
        wheel: {path: python/cuvs, py_api: abi3}
      cuvs-bench:
        kind: pure
        run: [click, {name: cuvs, suffix: false}, matplotlib, pandas, pyyaml, requests, scikit-learn]
        conda:
          <<: *pure
          recipe: conda/recipes/cuvs-bench
          per_cuda: true
          abi3: true
          host: [*setuptools, libcuvs, libcuvs-bench-ann, rmm]
          run: [cupy, h5py, libcuvs-bench-ann, opensearch-py, pylibraft, rmm]
          blocks: [string-abi3-date]
        wheel: {path: python/cuvs_bench}
      cuvs-bench-cpu:
        kind: extension
        cudart: none
        run: [click, glog >=0.6.0, h5py, matplotlib, *x86-mkl, numpy, opensearch-py, pandas, pyyaml, requests, scikit-learn]
        conda:
          recipe: conda/recipes/cuvs-bench-cpu
          abi3: true
          host: [*setuptools, glog >=0.6.0, nlohmann_json >=3.12.0, openblas, *x86-bench]
          ignore_run_exports: [glog, libboost, mkl]
          tests: {imports: [cuvs_bench]}
          blocks: [sccache, sccache-dist, py-version]
          settings:
            env:
              SCCACHE_S3_KEY_PREFIX: "{name}/{env:RAPIDS_CONDA_ARCH}"
              SCCACHE_S3_PREPROCESSOR_CACHE_KEY_PREFIX: "{name}/{env:RAPIDS_CONDA_ARCH}/conda/preprocessor-cache"
              CMAKE_CUDA_COMPILER_LAUNCHER: null
            context:
              py_abi_min: "{env:RAPIDS_PY_VERSION}"
              py_buildstring: "{py_abi_min|tag}"
              date_string: "{env:RAPIDS_DATE_STRING}"
              head_rev: "{commit}"
            string: "cp{py_buildstring}_abi3_{date_string}_{head_rev}"

  nvforest:
    github: rapidsai/nvforest
    labels: *labels
    after: *after
    pins:
      breathe: "*"
      clang: "==15.0.7"
      clang-tools: "==15.0.7"
      cython: ">=3.0.0"
      doxygen: "*"
      numpy: ">=2.0,<3.0a0"
      rapids-build-backend: ">=0.4.0,<0.5.0.dev0"
      rapids-logger: {conda: "=0.3", wheel: "==0.3.*"}
      scikit-learn: {conda: ">=1.4", wheel: ">=1.5", oldest: "1.5.0"}
    packages:
      libnvforest:
        summary: Decision forest inference for C++
        links: [rapids-logger, librmm]
        bundled: [libnvforest.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libnvforest
          links: [treelite]
          host: [libraft-headers]
          run_export: false
          blocks: [*cached, strict-linking, string-datetime, keep-own-prefix]
          settings: {env: {NVFOREST_EXTRA_CMAKE_ARGS: "{env:NVFOREST_EXTRA_CMAKE_ARGS=}"}}
        wheel: {path: python/libnvforest, links: [libraft]}
      libnvforest-tests:
        kind: programs
        links: [libnvforest]
        cmake: cpp/CMakeLists.txt
        conda: {recipe: conda/recipes/libnvforest, host: [rapids-logger], blocks: [string-datetime]}
      nvforest:
        kind: extension
        summary: Decision forest inference for Python
        links: [libnvforest, pylibraft, treelite]
        run: [cuda-bindings, cupy, numpy, scikit-learn]
        conda:
          <<: *extension
          recipe: conda/recipes/nvforest
          host: [*cython, cuda-bindings]
          blocks: [*cached, py-version, string-abi3-datetime, keep-binary-prefixes, no-arrow-debugger]
        wheel: {path: python/nvforest, py_api: abi3}

  cuml:
    github: NVIDIA/cuml
    labels: *labels
    after: *after
    elsewhere:
      - {files: CONTRIBUTING.md, text: "rapidsai/ci-conda:{release}-"}
      - {files: [README.md, python/cuml/README.md], text: ["rapidsai/cuml/tree/{branch}/", "rapidsai/raft/blob/{branch:raft}/"]}
    pins:
      cython: ">=3.2.2,!=3.2.7"
      cupy: {lists: {dependencies=nightly: ">=14.0.1a0,!=14.1.0"}}
    packages:
      libcuml:
        summary: Machine learning on GPUs, in C++
        links: [rapids-logger, librmm, libcuvs, libnvforest, *math, cufft]
        bundled: [libcuml.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcuml
          links: [treelite]
          host: [libraft-headers]
          run_export: false
          blocks: [*cached, strict-linking, string-datetime, keep-own-prefix]
        wheel: {path: python/libcuml, links: [libraft, nvjitlink]}
        loader: {returns: list}
      libcuml-tests:
        kind: programs
        links: [libcuml]
        cmake: [cpp/CMakeLists.txt, cpp/tests/CMakeLists.txt]
        conda: {recipe: conda/recipes/libcuml, host: [rapids-logger], blocks: [string-datetime]}
      cuml:
        kind: extension
        summary: Machine learning on GPUs, in Python
        links: [libcuml, pylibraft]
        run:
          - [cudf, nvforest]
          - [cuda-bindings, cupy, joblib >=0.11, numba, numba-cuda, numpy, packaging, rich]
          - [scikit-learn >=1.6, scipy >=1.14.0, treelite]
        conda:
          <<: *extension
          recipe: conda/recipes/cuml
          host: [*cython, cuda-bindings, {name: cudf, pin: release}, nvforest, treelite]
          links: [rapids-logger]
          blocks: [*cached, py-version, string-abi3-datetime, keep-binary-prefixes, no-arrow-debugger]
        wheel: {path: python/cuml, py_api: abi3, links: [rmm, *math, cufft, nvjitlink]}

  cugraph:
    github: rapidsai/cugraph
    labels: *labels
    after: *after
    pins:
      dlpack: "*"
      doxygen: {spec: ">=1.8.11", lists: {docs: "*"}}
      openmpi: {spec: "<5.0.3", lists: {cpp_build: "*"}}
      rapids-logger: {release: "0.3"}
    packages:
      libcugraph:
        summary: Graph analytics on GPUs, in C and C++
        links: [librmm, libraft, libcuvs, *math, nvjitlink]
        bundled:
          - [libcugraph.so, libcugraph_mg.so, libcugraph_c.so]
          - {file: libcugraph_common.so, preload: false}
          - {file: libcugraph_mtmg.so, preload: false}
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcugraph
          links: [nccl, nvrtc]
          host: [cuda-nvtx-dev, cuda-profiler-api, libucxx, openmpi, rapids-build-backend, rapids-logger]
          run: [cuda-profiler-api]
          ignore_run_exports: [cuda-nvtx, libucxx, openmpi]
          run_export: false
          blocks: [*cached, strict-linking, string-datetime]
          settings:
            build:
              prefix_detection: {ignore: ["lib/{name}.so", lib/libcugraph_c.so, lib/libcugraph_common.so, lib/libcugraph_mg.so, lib/libcugraph_mtmg.so]}
        wheel: {path: python/libcugraph, run: [nvrtc]}
      libcugraph_etl:
        links: [libcugraph, libcudf, librmm, nvrtc]
        cmake: cpp/libcugraph_etl/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcugraph
          run_export: false
          blocks: [strict-linking, string-datetime, keep-own-prefix]
      libcugraph-tests:
        kind: programs
        links: [libcugraph, nvrtc]
        run: [libcugraph_etl]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libcugraph
          host: [nccl, openmpi, rapids-logger]
          ignore_run_exports: [nccl, openmpi]
      pylibcugraph:
        kind: extension
        summary: Python bindings of libcugraph
        links: [libcugraph, pylibraft]
        run: [cupy, numpy, rmm]
        conda:
          <<: *extension
          recipe: conda/recipes/pylibcugraph
          blocks: [*cached, py-version, string-abi3-datetime]
        wheel: {path: python/pylibcugraph, py_api: abi3}
      cugraph:
        kind: extension
        summary: Graph analytics on GPUs, in Python
        links: [libcugraph, pylibcudf, pylibraft]
        run:
          - [cudf, dask-cuda, dask-cudf, pylibcugraph, raft-dask, rapids-dask-dependency, ucxx]
          - [cuda-bindings, cupy, "fsspec[http]", numba]
        conda:
          <<: *extension
          recipe: conda/recipes/cugraph
          host: [*cython, cudf, raft-dask, rmm]
          run: [aiohttp, numba-cuda, requests]
          blocks: [*cached, py-version, string-abi3-datetime, keep-binary-prefixes, no-arrow-debugger]
        wheel: {path: python/cugraph, py_api: abi3, links: [rmm], run: [numpy]}

  cugraph-gnn:
    github: rapidsai/cugraph-gnn
    labels: *labels
    after: *after
    elsewhere:
      - {files: cpp/scripts/run-cmake-format.sh, text: "rapids-cmake/blob/{branch:fleet}/"}
    pins:
      breathe: "*"
      cuda-toolkit: {except: [cuda_version]}  # looser, to leave PyTorch its own pin
      doxygen: {spec: ">=1.8.11", lists: {docs: "*"}}
      scikit-build-core: {lists: {variants: ">=0.10.0"}}
    packages:
      libwholegraph:
        summary: Distributed graph storage on GPUs, in C++
        links: [libraft, nccl]
        bundled: [libwholegraph.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libwholegraph
          host: [cuda-driver-dev, cuda-nvml-dev, doxygen, libraft-headers, librmm]
          ignore_run_exports: [librmm]
          run_export: false
          blocks: [*cached, strict-linking, string-date, keep-own-prefix]
          settings: {build: {dynamic_linking: {missing_dso_allowlist: [libcuda.so.1, libnvidia-ml.so.1]}}}
        wheel: {path: python/libwholegraph}
        loader: {returns: list}
      libwholegraph-tests:
        kind: programs
        links: [libwholegraph]
        cmake: cpp/CMakeLists.txt
        conda: {recipe: conda/recipes/libwholegraph, host: [cuda-driver-dev], blocks: [string-date]}
      pylibwholegraph:
        kind: extension
        summary: Python bindings of libwholegraph
        links: [libwholegraph]
        run: [numpy]
        conda: {<<: *extension, recipe: conda/recipes/pylibwholegraph, blocks: [*cached, py-version, string-abi3-date]}
        wheel: {path: python/pylibwholegraph, py_api: abi3}
      cugraph-pyg:
        kind: pure
        summary: cuGraph for PyTorch Geometric
        run: [cupy, numpy, pandas, pylibcugraph, {name: pylibwholegraph, pin: release}]
        conda:
          <<: *pure
          recipe: conda/recipes/cugraph-pyg
          run: [pytorch >=2.3, "pytorch_geometric >=2.5,<2.8"]
          blocks: []
          settings:
            context: {date_string: "{env:RAPIDS_DATE_STRING}", head_rev: "{commit}"}
            string: "{date_string}_{head_rev}"
        wheel: {path: python/cugraph-pyg}

  ucx-wheels:
    github: rapidsai/ucx-wheels
    release: "1.19"
    other_cuda: []
    python: ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
    copyright: ["Copyright (c) {years}, NVIDIA CORPORATION & AFFILIATES. All rights reserved."]
    labels: *labels
    pins:
      rapids-build-backend: ">=0.4.0,<0.5.0.dev0"
    packages:
      libucx:
        license: BSD-3-Clause
        cudart: dynamic  # in two plugins that UCX opens at run time
        vendored: [libcudart.so.*]
        bundled:
          - {file: libucs.so, soname: libucs.so.0}
          - {file: libucs_signal.so, soname: libucs_signal.so.0}
          - {file: libuct.so, soname: libuct.so.0}
          - {file: libucp.so, soname: libucp.so.0}
          - {file: libucm.so, soname: libucm.so.0, preload: false}
        conda: {name: ucx}  # conda-forge builds it
        wheel:
          path: python/libucx
          backend: setuptools
          # Its plugins must bind to the libraries beside them, not to renamed copies.
          excludes: [libcuda.so.1, libnvidia-ml.so.1, libucm.so.0, libucp.so.0, libucs.so.0, libuct.so.0]
        loader: {folder: lib, on_failure: raise}

  ucxx:
    github: rapidsai/ucxx
    release: "0.52"
    labels: *labels
    after: *after
    copyright: [*holder, "SPDX-License-Identifier: BSD-3-Clause"]
    pins:
      cmake: {except: [build]}
      libucx:
        lists: {depends_on_ucx_build: {cuda: {12: ">=1.18.0,<1.18.1", 13: ">=1.19.0,<1.19.1"}}}
        except: [depends_on_ucx_run/conda, depends_on_ucx_build/conda]
      numba-cuda: ">=0.22.1"
    elsewhere:
      - {files: RAPIDS_VERSION, text: "{release:fleet}"}
      - {files: docs/ucxx/source/send_recv.rst, text: "rapidsai/ucxx/blob/{branch}/"}
    defaults: {license: BSD-3-Clause}
    packages:
      libucxx:
        summary: A C++ interface to UCX
        links: [librmm, libucx]
        bundled: [libucxx.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/libucxx
          host: [&oldest-ucx {name: libucx, spec: {cuda: {12: "==1.18.*", 13: "==1.19.*"}}}, rapids-build-backend]
          blocks: [*cached, strict-linking, string-datetime, keep-own-prefix]
        wheel: {path: python/libucxx}
      libucxx-examples:
        kind: programs
        links: [libucxx]
        cmake: cpp/examples/CMakeLists.txt
        conda: {recipe: conda/recipes/libucxx, blocks: [strict-linking, string-without-cuda]}
      libucxx-tests:
        kind: programs
        links: [libucxx]
        cmake: cpp/tests/CMakeLists.txt
        conda: {recipe: conda/recipes/libucxx}
      ucxx:
        kind: extension
        summary: A Python interface to UCX
        links: [libucxx]
        run: ["cuda-core >=0.5.1,<2", numpy, nvidia-ml-py]
        bundled: [libucxx_python.so]
        cmake: python/ucxx/ucxx/_lib/CMakeLists.txt
        conda:
          <<: *extension
          recipe: conda/recipes/ucxx
          host: [*cython, *oldest-ucx, nvidia-ml-py]
          run: [libucx]
          constraints: [cupy]
          ignore_run_exports: [python_abi, ucx]
          blocks: [sccache, cache-keys, strict-linking, py-version, string-abi3-datetime, allow-libpython]
          settings: {build: {prefix_detection: {ignore: [lib/libucxx_python.so]}}}
        wheel: {path: python/ucxx, py_api: abi3, entry_point: true, run: [rmm]}
      ucxx-tests:
        kind: programs
        links: [ucxx]
        supplies_cudart: true  # conda-forge's ucx needs the runtime, and does not install it
        conda:
          <<: *extension
          recipe: conda/recipes/ucxx
          ignore_run_exports: [python_abi]
          blocks: [sccache, cache-keys, strict-linking, py-version, string-abi3-datetime, allow-libpython]
      distributed-ucxx:
        kind: pure
        summary: UCXX as a transport for Dask
        run: [pyyaml >=6, rapids-dask-dependency, {name: ucxx, pin: compatible}]
        conda:
          recipe: conda/recipes/ucxx
          build: []
          host: [*setuptools, wheel]
          blocks: []
          settings:
            context: {datetime_string: "{env:RAPIDS_DATETIME_STRING}", head_rev: "{commit}"}
            string: "{datetime_string}_{head_rev}_h{hash}"
        wheel: {path: python/distributed-ucxx}

  rapidsmpf:
    github: rapidsai/rapidsmpf
    labels: *labels
    after: *after
    elsewhere: [*ucxx-version]
    pins:
      gcc: {conda: "13", lists: {build-cpp: {conda: "=14.*"}}}
      sysroot: {conda: "=2.28"}
    packages:
      librapidsmpf:
        summary: Multi-GPU shuffles and streaming, in C++
        links: [librmm, libucxx]
        bundled: [librapidsmpf.so]
        cmake: cpp/CMakeLists.txt
        conda:
          recipe: conda/recipes/librapidsmpf
          build: &mpf-build [cmake, cuda-cupti-dev, cuda-nvml-dev, libnuma, ninja]
          links: [cupti, openmpi]
          host: [cuda-nvml-dev, libnuma, "libpmix-devel >=5.0,<6.0"]
          run: ["libpmix >=5.0,<6.0"]
          run_export: false
          ignore_run_exports: *compiler-exports
          blocks: [*cached, strict-linking, string-datetime, keep-own-prefix, allow-nvml]
        wheel: {path: python/librapidsmpf}
        loader: {returns: list, preload: [rapids-logger]}
      librapidsmpf-tests:
        kind: programs
        links: [librmm, libucxx, cupti, openmpi]
        cmake: cpp/CMakeLists.txt
        # Its recipe does not depend on librapidsmpf.
        conda:
          recipe: conda/recipes/librapidsmpf
          build: *mpf-build
          host: [librapidsmpf, cuda-nvml-dev, libnuma]
          ignore_run_exports: *compiler-exports
          blocks: [string-datetime]
      rapidsmpf:
        kind: extension
        summary: Multi-GPU shuffles and streaming, in Python
        links: [librapidsmpf, rmm, ucxx]
        conda:
          <<: *extension
          recipe: conda/recipes/rapidsmpf
          build: [cmake, cuda-cupti-dev, libnuma, ninja]
          host: [*cython, libnuma, mpi4py]
          links: [cupti, openmpi]
          run: [mpi4py]
          ignore_run_exports: [*compiler-exports, mpi4py, python_abi]
          blocks: [*cached, strict-linking, py-version, string-abi3-datetime, keep-binary-prefixes, no-arrow-debugger, allow-libpython]
        wheel: {path: python/rapidsmpf, py_api: abi3}

matrix:
  file: {repo: shared-workflows, github: rapidsai/shared-workflows, path: ci/matrices.json}
  axes:
    ARCH: [amd64, arm64]
    PY_VER: "{python}"
    CUDA_VER: ["12.2.2", "12.9.2", "13.0.3", "13.3.0"]
    LINUX_VER: [rockylinux8, ubuntu22.04, ubuntu24.04, ubuntu26.04]
    GPU: [v100, a100, l4, h100, rtxpro6000, gb300]
    DRIVER: [earliest, latest]
    DEPENDENCIES: [oldest, latest]
  ordered: [LINUX_VER, DRIVER, DEPENDENCIES]
  # Only the pairings that are in use today.
  constraints:
    - {if: {GPU: v100}, then: {ARCH: amd64, CUDA_VER: "<12.9", DRIVER: earliest}}
    - {if: {GPU: h100}, then: {ARCH: amd64, CUDA_VER: ">=12.9"}}
    - {if: {GPU: rtxpro6000}, then: {ARCH: amd64, CUDA_VER: 13}}
    - {if: {GPU: gb300}, then: {ARCH: arm64, CUDA_VER: ">=13.3"}}
    - {if: {LINUX_VER: ubuntu22.04}, then: {CUDA_VER: "<=13.0"}}
    - {if: {LINUX_VER: ubuntu24.04}, then: {CUDA_VER: ">=12.9,<=13.0"}}
    - {if: {LINUX_VER: ubuntu26.04}, then: {CUDA_VER: ">=13.3"}}
    - {if: {DRIVER: earliest}, then: {ARCH: amd64, CUDA_VER: 12, GPU: [l4, v100]}}
    - {if: {DEPENDENCIES: oldest}, then: {PY_VER: "{python_min}", CUDA_VER: 12}}
  # `matrix --update` chooses and stores the rows of those with `jobs`.
  matrices:
    conda-cpp-build:
      axes: {ARCH: "*", PY_VER: "{python_min}", CUDA_VER: "{cuda}", LINUX_VER: rockylinux8}
    conda-python-build: &every-python
      axes: {ARCH: "*", PY_VER: "*", CUDA_VER: "{cuda}", LINUX_VER: rockylinux8}
    wheels-build: *every-python
    conda-cpp-tests:
      jobs: {pull-request: 8, nightly: 12}
      rows:
        pull-request:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: a100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
        nightly:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: h100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.12", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: v100, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.3.0", LINUX_VER: rockylinux8, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: a100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.13", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
    conda-python-tests:
      jobs: {pull-request: 8, nightly: 13}
      rows:
        pull-request:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: v100, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: l4, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
        nightly:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.12", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.3.0", LINUX_VER: rockylinux8, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: v100, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.9.2", LINUX_VER: rockylinux8, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: l4, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: a100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.12", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
    wheels-test:
      jobs: {pull-request: 8, nightly: 12}
      rows:
        pull-request:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: a100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
        nightly:
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.2.2", LINUX_VER: rockylinux8, GPU: v100, DRIVER: earliest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: h100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: amd64, PY_VER: "3.12", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: v100, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "12.9.2", LINUX_VER: ubuntu22.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.13", CUDA_VER: "13.0.3", LINUX_VER: ubuntu24.04, GPU: rtxpro6000, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: l4, DRIVER: earliest, DEPENDENCIES: latest}
          - {ARCH: amd64, PY_VER: "3.14", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: h100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "12.9.2", LINUX_VER: ubuntu24.04, GPU: a100, DRIVER: latest, DEPENDENCIES: oldest}
          - {ARCH: arm64, PY_VER: "3.11", CUDA_VER: "13.3.0", LINUX_VER: ubuntu26.04, GPU: gb300, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.12", CUDA_VER: "13.0.3", LINUX_VER: rockylinux8, GPU: l4, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.13", CUDA_VER: "13.3.0", LINUX_VER: rockylinux8, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
          - {ARCH: arm64, PY_VER: "3.14", CUDA_VER: "12.2.2", LINUX_VER: ubuntu22.04, GPU: a100, DRIVER: latest, DEPENDENCIES: latest}
