# For the repo that holds repos.yaml. Each day it takes the repos' own edits into the manifest, as
# one pull request. Every run rewrites that pull request's branch, so do not commit to it.
#
# It needs:
#   variable RECIPEGEN   what pip should install: a wheel's URL, or git+URL@TAG
#   public repos, each with `github` in the manifest
#   the setting that lets GitHub Actions create pull requests
name: sync

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: sync

defaults:
  run:
    shell: bash

jobs:
  sync:
    runs-on: ubuntu-latest
    steps:
      # `sync` reads the history of both sides, to tell a repo that is behind from one that was edited.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the tool
        env:
          RECIPEGEN: ${{ vars.RECIPEGEN }}
        run: pip install "$RECIPEGEN" pyyaml
      - name: Clone the repos
        run: |
          python3 - > "$RUNNER_TEMP/repos" <<'END'
          import yaml
          with open("repos.yaml", "rb") as manifest:
              for name, repo in yaml.load(manifest, yaml.SafeLoader)["repos"].items():
                  print(name, repo["github"], repo.get("base", ""))
          END
          while read -r name github base; do
            git clone --quiet --filter=blob:none ${base:+--branch "$base"} \
              "$GITHUB_SERVER_URL/$github" "$RUNNER_TEMP/fleet/$name"
          done < "$RUNNER_TEMP/repos"
      - name: Take their edits into the manifest
        run: rapids-recipegen sync --workspace "$RUNNER_TEMP/fleet" 2>&1 | tee "$RUNNER_TEMP/edits"
      - name: Open, update or close the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: sync-manifest
          TITLE: Follow the repos' own edits
        run: |
          open=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not)) | .[0].number // empty')
          if git diff --quiet repos.yaml; then
            if [[ -n $open ]]; then gh pr close "$open" --delete-branch; fi
            exit 0
          fi
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --quiet --message "$TITLE" repos.yaml
          git push --quiet --force origin "HEAD:refs/heads/$BRANCH"
          # GitHub refuses a body of more than 65,536 characters.
          { echo '```'; head -c 60000 "$RUNNER_TEMP/edits"; echo; echo '```'; } > "$RUNNER_TEMP/body.md"
          if [[ -n $open ]]; then
            gh pr edit "$open" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --head "$BRANCH" --title "$TITLE" --body-file "$RUNNER_TEMP/body.md"
          fi
