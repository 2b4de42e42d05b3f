#!/bin/sh
# Builds the fuzzers with a stable Rust, and prints the folder that holds them.
set -eu
cd "$(dirname "$0")"
host=$(rustc --print host-tuple)
# With --target, build scripts and macros are left uninstrumented.
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-sanitizer-coverage-trace-compares" cargo build --release --target "$host"
echo "$PWD/target/$host/release"
