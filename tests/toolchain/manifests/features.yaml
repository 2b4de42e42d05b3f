# Every feature of a generated recipe.
schema: 1
release: "26.08"
cuda: ["12.2", "12.9", "13.0"]
python: "3.12"
defaults: {cudart: static, license: MIT OR Apache-2.0}

environments:
  base:
    secrets: [TOKEN]
    forward: {JOBS: 4, LAUNCHER: ""}
    set: {KEY: "{name}/cuda{cuda_major}", MODE: plain}
  fast: {set: {MODE: "on"}}

external:
  blas: {toolkit: true, conda: {name: libcublas, dev: libcublas-dev}}
  codec: {conda: {name: {12: codec-old, 13: "codec{cuda_major}"}}}

repos:
  core:
    github: example/core
    packages:
      libcore:
        summary: "Core: the #1 library"
        links: [blas, codec]
        run:
          - {name: from-12-6, when: {cuda: ">=12.6"}}
          - {name: within, when: {cuda: ">=12.2,<12.9"}}
          - {name: from-13, when: {cuda: ">=13"}}
          - {name: on-arm, when: {arch: aarch64}}
          - {name: on-x86-12, when: {cuda: 12, arch: x86_64}}
          - jit >={cuda_version},<{cuda_next_major}
          - major =={cuda_major}.*
        conda:
          recipe: recipes/core
          env: [base, fast]
          build: [cmake]
          constraints: [{name: capped <2, when: {cuda: 12}}]
          ignore_run_exports: [libzlib]
          variants: {c_compiler_version: 14, cuda_compiler_version: "12.9"}
          tests: {commands: ['test -f "${PREFIX}/lib/libcore.so"', "true"]}
      libcore-tools:
        kind: programs
        cudart: dynamic
        links: [{name: libcore, pin: compatible}]
        conda: {recipe: recipes/core, script: scripts/the tools.sh, build_string: "{date}_cuda{cuda_major}"}
      core-helpers:
        kind: pure
        run: [libcore]
        conda: {recipe: recipes/core}
      core:
        kind: extension
        links: [libcore]
        conda: {recipe: ., script: ci/make.sh, env: [base], tests: {imports: [core, core.io]}}
      core-abi3:
        kind: extension
        links: [{name: libcore, pin: compatible}]
        conda: {recipe: recipes/abi3, abi3: true, compilers: [cuda], build_string: "py{py}_{hash}"}
  side:
    release: "0.4"
    defaults: {cudart: none}
    packages:
      headers:
        conda:
          recipe: headers
          compilers: []
          run_export: false
          run: [a ==1.2.*, b =1.2.*, c >=1.2.*, d 1.2, "e 1.2|1.4", f 1.2 h_0, g !=1.2.*, "h >=1,<2.*"]
      empty: {kind: programs, conda: {recipe: empty, compilers: []}}
      data-a: {conda: {recipe: data, compilers: []}}
      data-b: {links: [data-a], conda: {recipe: data, compilers: []}}
      pure-a: {kind: pure, run: [libcore], conda: {recipe: pure}}
      pure-b: {kind: pure, run: [pure-a], conda: {recipe: pure}}
      only-rattler: {conda: {recipe: only-rattler, dialect: rattler-build}}
      only-conda: {conda: {recipe: only-conda, dialect: conda-build}}
