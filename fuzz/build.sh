#!/bin/sh
# Builds the fuzzers with a stable Rust, and prints the folder that holds them.
# With --check it only type-checks them, which takes a moment after the project's own clippy run.
set -eu
cd "$(dirname "$0")"

if [ "${1:-}" = --check ]; then
  # Clippy compiles src/fuzzing.rs into the library's metadata, which the targets are checked against.
  library=$(cd .. && cargo clippy --locked --lib --message-format json-render-diagnostics -- --deny warnings |
    grep -o '[^"]*/librapids_recipegen-[^"]*\.rmeta')
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  # The real macro needs libFuzzer, which takes a C++ build. This one checks the same closure.
  echo '#[macro_export] macro_rules! fuzz_target { ($check:expr) => { const _: fn(&str) = $check; }; }' |
    rustc - --crate-name libfuzzer_sys --crate-type lib --emit metadata --out-dir "$scratch"
  for target in targets/*.rs; do
    rustc "$target" --edition 2024 --emit metadata --out-dir "$scratch" --deny warnings \
      -L "$(dirname "$library")" --extern "rapids_recipegen=$library" \
      --extern "libfuzzer_sys=$scratch/liblibfuzzer_sys.rmeta"
  done
  exit
fi

host=$(rustc --print host-tuple)
# With --target, build scripts and macros are left uninstrumented.
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-sanitizer-coverage-trace-compares" cargo build --release --target "$host" "$@"
echo "$PWD/target/$host/release"
