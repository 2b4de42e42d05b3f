#!/usr/bin/env bash
# Every check and every test. Needs Rust, a C compiler, git and Python 3.11 or later;
# the other tools are installed into .tools/ on the first run.
#
# `scripts/test.sh quick` leaves out the tests that need those tools, and the exhaustive ones.
set -euo pipefail
cd "$(dirname "$0")/.."
export INSTA_UPDATE=no

case "${1:-}" in
  quick)
    cargo fmt --all --check
    # Many tests mostly wait for git or a pause, so more of them run at once than there are cores.
    exec cargo test --locked --workspace --no-fail-fast -- --test-threads "$((4 * $(nproc)))" \
      --skip properties:: --skip differential:: --skip killed:: --skip limits::
    ;;
  "") ;;
  *)
    echo "usage: scripts/test.sh [quick]" >&2
    exit 2
    ;;
esac

python3 scripts/provision.py
tools=.tools/venv/bin

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- --deny warnings
fuzz/build.sh --check
"$tools/ruff" check .
"$tools/ruff" format --check .
"$tools/mypy"

# Tests that need the provisioned tools are marked as ignored, so that `cargo test` runs without them.
cargo test --locked --workspace --no-fail-fast -- --include-ignored
