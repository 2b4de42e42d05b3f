# For the repo that holds repos.yaml. Comments what a pull request's change to the manifest means,
# and opens a campaign for that change when it merges. Run it by hand to open the next wave.
#
# It needs:
#   variable RECIPEGEN   what pip should install: a wheel's URL, or git+URL@TAG
#   secret FLEET_TOKEN   may write contents and pull requests in every repo of the fleet
name: campaign

on:
  pull_request:
    paths: [repos.yaml]
  push:
    branches: [main]
    paths: [repos.yaml]
  workflow_dispatch:
    inputs:
      since:
        description: The commit that the campaign's branch, manifest-COMMIT, is named after.
        required: true

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RECIPEGEN: ${{ vars.RECIPEGEN }}

jobs:
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      # This checks out the merge of the pull request, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: pipx install "$RECIPEGEN"
      - run: rapids-recipegen lint --format github
      - name: Say what the change means
        run: rapids-recipegen diff --since HEAD^ --markdown | tee "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
      # The token of a pull request from a fork cannot comment. The job's summary has the same text.
      - name: Comment, or update the last comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md" --edit-last --create-if-none

  # Only a manifest that has merged meets the fleet's token, since its `after` commands are run.
  open:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    concurrency: campaign-${{ inputs.since || github.event.before }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install the tool, and what the manifest's `after` commands run
        run: |
          pipx install "$RECIPEGEN"
          pipx install rapids-dependency-file-generator
      - name: Say who commits
        run: |
          git config --global user.name "$GITHUB_ACTOR"
          git config --global user.email "$GITHUB_ACTOR_ID+$GITHUB_ACTOR@users.noreply.github.com"
      # Each change has a branch of its own. On a shared one, a second change would replace the first.
      - name: Name the campaign
        env:
          REVISION: ${{ inputs.since || github.event.before }}
        run: |
          since=$(git rev-parse --verify --end-of-options "$REVISION^{commit}")
          printf 'SINCE=%s\nBRANCH=manifest-%s\n' "$since" "${since:0:10}" >> "$GITHUB_ENV"
      # --since leaves alone the repos' own edits that the manifest has not taken over yet.
      - name: Open the pull requests whose prerequisites have merged
        env:
          GH_TOKEN: ${{ secrets.FLEET_TOKEN }}
        run: |
          rapids-recipegen pr open --branch "$BRANCH" --since "$SINCE" --api-url "$GITHUB_API_URL" \
            --body "Follows $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/compare/$SINCE...main" \
            --next-wave --execute --format github
      - name: Show where the campaign stands
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ secrets.FLEET_TOKEN }}
        run: rapids-recipegen pr status --branch "$BRANCH" --api-url "$GITHUB_API_URL"
