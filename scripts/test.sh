#!/usr/bin/env bash
# Every check and every test. Needs Rust, a C compiler, git and Python 3.11 or later;
# the other tools are installed into .tools/ on the first run.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 scripts/provision.py
tools=.tools/venv/bin

cargo fmt --check
cargo clippy --locked --all-targets -- --deny warnings
"$tools/ruff" check .
"$tools/ruff" format --check .
"$tools/mypy"

# Tests that need the provisioned tools are marked as ignored, so that `cargo test` runs without them.
INSTA_UPDATE=no cargo test --locked --no-fail-fast -- --include-ignored
