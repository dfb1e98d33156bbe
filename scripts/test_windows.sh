#!/usr/bin/env bash
# Runs the tests of a build for Windows under Wine, on the CPU and on the host's lavapipe.
# Usage: test_windows.sh BUILD_FOLDER JOBS
set -euo pipefail
cd "$(dirname "$0")/.."

# Wine reaches Vulkan only through an X server.
if [[ -z ${TREADLE_HAS_XVFB:-} ]]; then TREADLE_HAS_XVFB=1 exec xvfb-run --auto-servernum "$0" "$@"; fi

build=$(realpath "$1")
# Wine takes file names in the locale's encoding, and would otherwise offer to download .NET.
export WINEPREFIX=$build/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
export LC_ALL=C.UTF-8 GALLIVM_PERF=nopt
export TREADLE_WINDOWS_BUILD=$build TREADLE_CACHE_DIR=$build/kernel-cache

# One server for all the programs, which would otherwise wait for it to start and to end.
mkdir -p "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill' EXIT
wine wineboot --init &>"$build/wineboot.log"

.venv/bin/python -m pytest -q tests/windows
TREADLE_REQUIRE_DEVICES=cpu,vulkan ctest --test-dir "$build" --parallel "$2" --output-on-failure \
  --tests-regex '^(cpu-.*|vulkan|vulkan-min-limits|across-devices|test_files|dll_test|c-example|quick_check)$'
