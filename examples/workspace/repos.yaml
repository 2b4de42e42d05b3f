# Two repos with hand-written packaging, for the guides. `import mesh solver` gives most of this.
schema: 1
manage: [pins, release, cuda, python, blocks]
release: "26.10"
cuda: ["12.9", "13.3"]
python: ["3.11", "3.12"]

defaults:
  kind: extension
  conda: {blocks: [ccache]}
  wheel: {suffix: false, packages: []}

pins:
  numpy: ">=2.0,<3"
  scikit-build-core: ">=0.11"
  scipy: ">=1.13,<1.17"

blocks:
  ccache:
    env:
      BUILD_JOBS: "{env:BUILD_JOBS=4}"
      CCACHE_DIR: "/cache/{name}"
      CCACHE_MAXSIZE: 5G

repos:
  mesh:
    github: me/mesh
    after: [rapids-dependency-file-generator]
    packages:
      mesh:
        run: [numpy]
        conda: {recipe: conda/recipes/mesh}
        wheel: {path: python/mesh}

  solver:
    github: me/solver
    packages:
      solver:
        links: [mesh]
        run: [numpy, scipy]
        conda: {recipe: conda/recipes/solver}
        wheel: {path: .}
