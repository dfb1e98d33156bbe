#!/usr/bin/env bash
# Builds the tests for 64-bit Arm on Debian, and runs the case list on NEON under qemu-user.
# The Arm libraries are unpacked into the build folder, so the system needs no second architecture.
# Usage: test_neon.sh BUILD_FOLDER JOBS [CMAKE_ARGUMENT]...
set -euo pipefail

mkdir -p "$1"
build=$(realpath "$1")
jobs=$2
shift 2
root=$build/libraries
libraries=$root/usr/lib/aarch64-linux-gnu

if [[ ! -f $root/complete ]]; then
  echo "Downloading the Arm libraries into $root" >&2
  mkdir -p "$root/lists/partial"
  apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64
    -oDir::State::Lists="$root/lists" -oDir::State::status=/dev/null -oDir::Cache="$root/lists"
    -oDebug::NoLocking=1 -oAPT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends \
    libfmt-dev libhwy-dev nlohmann-json3-dev zlib1g-dev libprotozero-dev libgtest-dev libgmock-dev
  for package in "$root"/lists/archives/*.deb; do
    # The cross compiler brings its own C and C++ libraries.
    case ${package##*/} in libc6* | libc-* | libgcc* | libstdc++* | linux-libc*) continue ;; esac
    dpkg-deb --extract "$package" "$root"
  done
  rm -r "$root/lists"
  touch "$root/complete"
fi

search=$libraries:$root/lib/aarch64-linux-gnu
cmake --preset default -B "$build" -DTREADLE_EXAMPLES=OFF -DTREADLE_CLI=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_LIBRARY_ARCHITECTURE=aarch64-linux-gnu \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH="$root" \
  -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$search" "$@" >/dev/null
cmake --build "$build" --parallel "$jobs" --target treadle_tests

export TREADLE_TEST_DEVICES=cpu TREADLE_CPU_ISA=neon TREADLE_POISON=1
tests=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$search" "$build/treadle_tests")
# The case list's tests are named for an operation, and the others for a group, with a capital.
groups=$("${tests[@]}" --gtest_list_tests | sed -n 's|^  \([[:upper:]][^/]*/\).*|cpu.\1*|p' |
  sort -u | paste -sd:)
seq 0 $((jobs - 1)) | xargs -P "$jobs" -I {} env GTEST_TOTAL_SHARDS="$jobs" GTEST_SHARD_INDEX={} \
  "${tests[@]}" --gtest_brief=1 --gtest_filter="-$groups"
TREADLE_CPU_ISA=neon_dot "${tests[@]}" --gtest_brief=1 --gtest_filter='cpu.matmul/i8_*:cpu.linear/*'
