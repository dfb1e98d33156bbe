#!/usr/bin/env bash
# Builds the sdist, and from it a wheel for .venv's Python that needs none of the build's packages.
# Usage: build_wheel.sh OUTPUT_FOLDER
set -euo pipefail
output=$(realpath -m "$1")
cd "$(dirname "$0")/.."
[[ $(uname) == Linux ]] || { echo 'A portable wheel is built only on Linux. Use `pip install .`' >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH=$PWD/.venv/bin:$PATH

# The build folder has a fixed place in the sources, so that a compiler cache can serve it.
python -m build --outdir "$work" --config-setting build-dir=build
# This copies in the shared libraries, such as fmt. MPI must be mpirun's own, so it stays outside.
auditwheel repair --exclude 'libmpi*' --wheel-dir "$output" "$work"/*.whl
mv "$work"/*.tar.gz "$output"
