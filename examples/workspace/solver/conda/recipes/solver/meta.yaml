{% set version = environ["RAPIDS_PACKAGE_VERSION"] %}

package:
  name: solver
  version: {{ version }}

source:
  path: ../../..

build:
  script: pip install .
  script_env:
    - BUILD_JOBS={{ environ.get("BUILD_JOBS", "4") }}
    - CCACHE_DIR=/cache/solver
    - CCACHE_MAXSIZE=5G

requirements:
  build:
    - {{ compiler("cxx") }}
  host:
    - mesh =26.10
    - pip
    - python
    - scikit-build-core >=0.11
  run:
    - mesh =26.10
    - numpy >=2.0,<3
    - python
    - scipy >=1.13,<1.17
