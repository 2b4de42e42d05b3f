name: rapids-recipegen
description: Checks a checkout's packaging, and annotates the lines that are wrong.

inputs:
  base:
    description: >-
      A revision of the checkout, such as a pull request's base. Only mistakes made since then fail the job,
      warnings included. Without it, any difference from the manifest fails the job.
    default: ""
  manifest:
    description: The manifest, as a path or as GIT-URL#REVISION:PATH. Leave it empty to lint without one.
    default: repos.yaml
  checkout:
    description: The checkout to check. Leave it empty to lint the manifest alone.
    default: .
  repo:
    description: The checkout's key in the manifest, if neither its folder's name nor its remote tells.
    default: ""
  strict:
    description: Whether warnings fail the job. With `base` they always do.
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
        BASE: ${{ inputs.base }}
        MANIFEST: ${{ inputs.manifest }}
        CHECKOUT: ${{ inputs.checkout }}
        REPO: ${{ inputs.repo }}
        STRICT: ${{ inputs.strict }}
      run: |
        flags=(--format github ${MANIFEST:+--manifest "$MANIFEST"} ${CHECKOUT:+--checkout "$CHECKOUT"} ${REPO:+--repo "$REPO"})
        if [[ -n $BASE ]]; then
          # actions/checkout fetches a single commit by default.
          if ! git -C "$CHECKOUT" rev-parse --quiet --verify --end-of-options "$BASE^{commit}" > /dev/null; then
            git -C "$CHECKOUT" fetch --quiet --depth 1 -- origin "${BASE#origin/}"
            BASE=FETCH_HEAD
          fi
          exec rapids-recipegen lint "${flags[@]}" --strict --base "$BASE"
        fi
        strict=()
        if [[ $STRICT == true ]]; then strict=(--strict); fi
        status=0
        rapids-recipegen lint "${flags[@]}" "${strict[@]}" || status=$?
        if [[ -n $CHECKOUT && -n $MANIFEST ]]; then rapids-recipegen render --check "${flags[@]}" || status=$?; fi
        exit "$status"
