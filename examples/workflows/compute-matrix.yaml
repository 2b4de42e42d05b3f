# Stands in for RAPIDS' compute-matrix.yaml: the same inputs, and the same `matrix` output. The rows
# come from the JSON file that `render` writes to the manifest's `matrix.file`, so no job has to
# install the tool. Set the three values under `env` to where that file is.
name: compute-matrix

on:
  workflow_call:
    inputs:
      matrix_name:
        description: A key of the manifest's `matrix.matrices`.
        type: string
        required: true
      build_type:
        description: What started the run, which is pull-request, nightly or branch.
        type: string
        required: true
      matrix_type:
        description: The rows to use, pull-request or nightly. With auto, only pull requests get the former.
        type: string
        default: auto
      matrix_filter:
        description: A jq program from the list of rows to the list to run. It wins over the two inputs below.
        type: string
        default: "."
      pure_wheel:
        description: Keep one amd64 row for each CUDA version, with the newest Python.
        type: boolean
        default: false
      pure-conda:
        description: With true, keep the newest amd64 row. With cuda_major, keep one for each CUDA major.
        type: string
        default: "false"
    outputs:
      matrix:
        description: 'The rows as {"include": [...]}, for `strategy.matrix`.'
        value: ${{ jobs.compute-matrix.outputs.matrix }}

permissions:
  contents: read

env:
  MATRIX_REPOSITORY: rapidsai/shared-workflows
  MATRIX_REF: main
  MATRIX_FILE: ci/matrices.json

jobs:
  compute-matrix:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.rows.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.MATRIX_REPOSITORY }}
          ref: ${{ env.MATRIX_REF }}
          sparse-checkout: ${{ env.MATRIX_FILE }}
          sparse-checkout-cone-mode: false
          persist-credentials: false
      - name: Choose the rows
        id: rows
        shell: bash
        env:
          NAME: ${{ inputs.matrix_name }}
          BUILD: ${{ inputs.build_type }}
          TYPE: ${{ inputs.matrix_type }}
          FILTER: ${{ inputs.matrix_filter }}
          PURE_WHEEL: ${{ inputs.pure_wheel }}
          PURE_CONDA: ${{ inputs.pure-conda }}
        run: |
          fail() { echo "::error::$1"; exit 1; }
          case $BUILD in
            pull-request) usual=pull-request ;;
            nightly | branch) usual=nightly ;;
            *) fail "build_type is '$BUILD'; give pull-request, nightly or branch" ;;
          esac
          case $TYPE in
            auto) TYPE=$usual ;;
            pull-request | nightly) ;;
            *) fail "matrix_type is '$TYPE'; give auto, pull-request or nightly" ;;
          esac
          rows=$(jq -c '.[env.NAME] | objects | .[env.TYPE].include' "$MATRIX_FILE")
          [[ -n $rows ]] || fail "matrix_name is '$NAME'; give one of $(jq -c 'keys - ["//"]' "$MATRIX_FILE")"

          helpers='
            def numbers: split(".") | map(tonumber);
            def python: .PY_VER | numbers;
            def cuda: .CUDA_VER | numbers;
            def newest(group; order): [.[] | select(.ARCH == "amd64")] | [group_by(group)[] | max_by(order)];'
          case $FILTER,$PURE_WHEEL,$PURE_CONDA in
            .,true,*) FILTER="$helpers newest(cuda; python)" ;;
            .,*,true) FILTER="$helpers newest(0; [cuda, python])" ;;
            .,*,cuda_major) FILTER="$helpers newest(cuda[0]; [python, cuda])" ;;
          esac
          rows=$(jq -c "$FILTER" <<< "$rows")
          [[ $rows == '[{'* ]] || fail "no row of $NAME is left; check matrix_filter"
          echo "matrix={\"include\":$rows}" | tee -a "$GITHUB_OUTPUT"
