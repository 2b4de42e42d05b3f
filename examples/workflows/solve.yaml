# For the repo that holds repos.yaml. Each week it checks that every package can still be installed,
# and lists the new releases and the caps that hold some back. The job's summary has the answers.
#
# It needs:
#   variable RECIPEGEN   what pip should install: a wheel's URL, or git+URL@TAG
name: solve

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RECIPEGEN: ${{ vars.RECIPEGEN }}

jobs:
  solve:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$RECIPEGEN"
      # Every command runs, even if an earlier one has failed.
      - name: Ask the indexes
        run: |
          failed=0
          report() {
            printf '### %s\n\n```\n' "$1" >> "$GITHUB_STEP_SUMMARY"
            rapids-recipegen "${@:2}" 2>&1 | grep -vE ': [0-9]+ of [0-9]+$' | tee -a "$GITHUB_STEP_SUMMARY" || failed=1
            printf '```\n\n' >> "$GITHUB_STEP_SUMMARY"
          }
          report "What installs" solve --oldest
          report "Released this week" outdated --since "$(date --utc --date '7 days ago' +%F)"
          report "Held back" outdated
          exit "$failed"
