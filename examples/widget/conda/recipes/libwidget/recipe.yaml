# A hand-written recipe, for trying `import`.
context:
  version: ${{ env.get("RAPIDS_PACKAGE_VERSION", default="1.4.0") }}

package:
  name: libwidget
  version: ${{ version }}

source:
  path: ../../..

build:
  script: cmake -B build -G Ninja $CMAKE_ARGS && cmake --build build --target install

requirements:
  build:
    - ${{ compiler("c") }}
    - cmake
    - ninja
  host:
    - cuda-cudart-dev
  run:
    - cuda-cudart
    - zlib >=1.3  # for saved widgets
