name: rapids-recipegen
description: Checks a checkout against its manifest, and annotates the lines that differ.

inputs:
  manifest:
    description: The manifest's path.
    default: repos.yaml
  checkout:
    description: The checkout to check. Leave it empty to lint the manifest alone.
    default: .
  repo:
    description: The checkout's key in the manifest, if neither its folder's name nor its remote tells.
    default: ""
  strict:
    description: Whether warnings fail the job.
    default: "false"
  wheel:
    description: A wheel of the tool, as a path or URL. Without one, the tool is built from this action's source.
    default: ""

runs:
  using: composite
  steps:
    - name: Install rapids-recipegen
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        python3 -m venv "$RUNNER_TEMP/rapids-recipegen"
        "$RUNNER_TEMP/rapids-recipegen/bin/pip" install --quiet "${WHEEL:-$GITHUB_ACTION_PATH}"
        mkdir -p "$RUNNER_TEMP/rapids-recipegen/only"
        ln -sf ../bin/rapids-recipegen "$RUNNER_TEMP/rapids-recipegen/only/"
        echo "$RUNNER_TEMP/rapids-recipegen/only" >> "$GITHUB_PATH"
    - name: Lint and check
      shell: bash
      env:
        MANIFEST: ${{ inputs.manifest }}
        CHECKOUT: ${{ inputs.checkout }}
        REPO: ${{ inputs.repo }}
        STRICT: ${{ inputs.strict }}
      run: |
        flags=(--format github --manifest "$MANIFEST" ${CHECKOUT:+--checkout "$CHECKOUT"} ${REPO:+--repo "$REPO"})
        strict=()
        if [[ $STRICT == true ]]; then strict=(--strict); fi
        status=0
        rapids-recipegen lint "${flags[@]}" "${strict[@]}" || status=$?
        if [[ -n $CHECKOUT ]]; then rapids-recipegen render --check "${flags[@]}" || status=$?; fi
        exit "$status"
