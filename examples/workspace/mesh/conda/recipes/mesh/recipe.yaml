context:
  version: ${{ env.get("RAPIDS_PACKAGE_VERSION") }}
  cuda_version: ${{ env.get("RAPIDS_CUDA_VERSION") }}

package:
  name: mesh
  version: ${{ version }}

source:
  path: ../../..

build:
  script:
    content: pip install ./python/mesh
    env:
      BUILD_JOBS: ${{ env.get("BUILD_JOBS", default="4") }}
      CCACHE_DIR: /cache/mesh
      CCACHE_MAXSIZE: 5G

requirements:
  build:
    - ${{ compiler("cxx") }}
  host:
    - cuda-version =${{ cuda_version }}
    - pip
    - python
    - scikit-build-core >=0.11
  run:
    - numpy >=2.0,<3
    - python
