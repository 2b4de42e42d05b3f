name: rapids-recipegen
description: Checks a checkout's packaging, and annotates the lines that are wrong.

inputs:
  base:
    description: >-
      A revision of the checkout, such as a pull request's base. Only mistakes made since then fail the job,
      warnings included. The merge that GitHub makes of a pull request is compared with the branch that it
      goes into. Without `base`, any difference from the manifest fails the job.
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
        flags=(--format github --tracked ${MANIFEST:+--manifest "$MANIFEST"} ${CHECKOUT:+--checkout "$CHECKOUT"} ${REPO:+--repo "$REPO"})
        if [[ -n $BASE ]]; then
          git() { command git -C "$CHECKOUT" "$@"; }
          commit_of() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
          # For a pull request, the checkout is its merge into the branch as that is now. The event's base may be older.
          head=$(commit_of HEAD)
          mapfile -t parents < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
          if [[ ${GITHUB_REF:-} == refs/pull/*/merge && ${GITHUB_SHA:-$head} == "$head" && ${#parents[@]} == 2 ]]; then
            BASE=${parents[0]}
          fi
          if ! base=$(commit_of "$BASE"); then
            BASE=${BASE#origin/}
            # A shallow fetch of a commit that the clone has would cut off the history behind it.
            tip=$(git ls-remote -- origin "refs/heads/$BASE" "refs/tags/$BASE" | awk 'NR == 1 { print $1 }')
            if ! base=$(commit_of "${tip:-$BASE}"); then
              depth=()
              if [[ $(git rev-parse --is-shallow-repository) == true ]]; then depth=(--depth 1); fi
              git fetch --quiet --no-tags "${depth[@]}" -- origin "$BASE"
              base=$(commit_of FETCH_HEAD)
            fi
          fi
          # A branch is not to blame for lacking a fix that its base has got since.
          BASE=$(git merge-base "$base" HEAD || echo "$base")
          exec rapids-recipegen lint "${flags[@]}" --strict --base "$BASE"
        fi
        strict=()
        if [[ $STRICT == true ]]; then strict=(--strict); fi
        status=0
        rapids-recipegen lint "${flags[@]}" "${strict[@]}" || status=$?
        if [[ -n $CHECKOUT && -n $MANIFEST ]]; then rapids-recipegen render --check "${flags[@]}" || status=$?; fi
        exit "$status"
