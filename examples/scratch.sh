#!/usr/bin/env bash
# Copies an example to a temporary folder, and prints that folder's path:
#
#   cd "$(examples/scratch.sh workspace)"
#
# Each repo of the example becomes a git repository, and so does the folder, for its manifest.
set -euo pipefail

commit() {
  git -C "$1" init --quiet --initial-branch main
  git -C "$1" add "$2"
  git -C "$1" -c user.name=me -c user.email=me@example.invalid commit --quiet --no-gpg-sign -m Start
}

example=$(dirname "$0")/${1:?name an example: workspace or fleet}
copy=$(mktemp -d)
cp -R "$example/." "$copy"
for repo in "$copy"/*/; do
  commit "$repo" .
done
commit "$copy" repos.yaml
echo "$copy"
