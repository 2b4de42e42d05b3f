#!/usr/bin/env bash
# Builds and repairs the fleet's wheels into dist/, in link order. Render first, with --adopt.
# Needs a C compiler, pip, auditwheel and patchelf, and CUDA_HOME set to a CUDA 12 toolkit.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p dist

# Nothing of these names is to come from an index, so fetch the third-party wheels first:
#   pip download -d wheelhouse cmake cuda-pathfinder ninja nvidia-cuda-runtime-cu12 scikit-build-core
for folder in transport/python/libtransport relay/python/librelay relay/python/pyrelay; do
  unrepaired=$(mktemp -d)
  pip wheel --no-deps --no-index -f dist -f "${WHEELHOUSE:-wheelhouse}" -w "$unrepaired" "$folder"
  mapfile -t excludes < <(sed -n 's/^[^#]/--exclude=&/p' "$folder/auditwheel-excludes.txt")
  auditwheel repair "${excludes[@]}" -w dist "$unrepaired"/*.whl
  rm -r "$unrepaired"
done
