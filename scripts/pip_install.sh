#!/usr/bin/env bash
# Runs `pip install` with these arguments in .venv, which it creates if need be.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! -x .venv/bin/pip ]]; then
  scripts/install.sh venv
  echo "Creating the Python environment .venv" >&2
  "${PYTHON:-python3}" -m venv .venv >&2
fi
.venv/bin/python -m pip install --quiet "$@" >&2
