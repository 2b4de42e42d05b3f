files:
  test:
    output: none
    includes: [cuda, python, run, test]
  mesh_run:
    output: pyproject
    pyproject_dir: python/mesh
    extras: {table: project}
    includes: [run]
dependencies:
  cuda:
    specific:
      - output_types: conda
        matrices:
          - matrix: {cuda: "12.9"}
            packages: [cuda-version=12.9]
          - matrix: {cuda: "13.3"}
            packages: [cuda-version=13.3]
  python:
    specific:
      - output_types: conda
        matrices:
          - matrix: {py: "3.11"}
            packages: [python=3.11]
          - matrix: {py: "3.12"}
            packages: [python=3.12]
  run:
    common:
      - output_types: [conda, pyproject]
        packages:
          - numpy>=2.0,<3
  test:
    specific:
      - output_types: conda
        matrices:
          - matrix: {dependencies: oldest}
            packages: [numpy==2.0.*]
          - matrix:
            packages:
