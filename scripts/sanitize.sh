#!/usr/bin/env bash
# Builds the C++ tests with sanitizers. It runs them all on the CPU, and those about streams, threads
# and failures on a GPU too: SANITIZED_GPU names its API, by default vulkan.
# Usage: sanitize.sh asan|tsan BUILD_FOLDER JOBS [CMAKE_ARGUMENT]...
set -euo pipefail

kind=$1 build=$2 jobs=$3
shift 3
gpu=${SANITIZED_GPU:-vulkan}
suppressions=$(realpath "$(dirname "$0")/../tests/sanitizers")

case $kind in
  asan) flags='-fsanitize=address,undefined -fno-sanitize-recover=all' ;;
  # GCC warns that fences go unseen. The one here orders no data.
  tsan) flags='-fsanitize=thread -Wno-tsan' ;;
  *) echo "The first argument must be asan or tsan, got $kind" >&2; exit 1 ;;
esac
cmake --preset default -B "$build" -DCMAKE_BUILD_TYPE=Sanitized \
  -DCMAKE_CXX_FLAGS_SANITIZED="-O1 -g1 -fno-omit-frame-pointer -DTREADLE_SANITIZED $flags" \
  -DTREADLE_{EXAMPLES,CLI,MPI}=OFF "$@" >/dev/null
cmake --build "$build" --parallel "$jobs" --target treadle_tests treadle_soak failures_test

# CUDA needs the addresses that AddressSanitizer would keep.
export ASAN_OPTIONS=protect_shadow_gap=0 UBSAN_OPTIONS=print_stacktrace=1
export LSAN_OPTIONS=suppressions=$suppressions/leaks.txt:print_suppressions=0
# One test starts threads after a fork.
export TSAN_OPTIONS=suppressions=$suppressions/races.txt:die_after_fork=0
export TREADLE_POISON=1 TREADLE_CACHE_DIR=$build/kernel-cache TREADLE_REQUIRE_DEVICES=$gpu
# Intel's OpenCL loads a library with RTLD_DEEPBIND, which the sanitizers refuse.
[[ $gpu == opencl ]] || export OCL_ICD_VENDORS=pocl.icd
# Enough threads to meet each other on any machine.
export TREADLE_NUM_THREADS=${TREADLE_NUM_THREADS:-4}

status=0
run() { "$@" || { echo "Failed: $*" >&2; status=1; }; }
run env TREADLE_TEST_DEVICES=cpu "$build/treadle_tests" --gtest_brief=1
run env TREADLE_TEST_DEVICES="$gpu" "$build/treadle_tests" --gtest_brief=1 --gtest_filter="$(
  printf '*.%s*:' Streams/ Events/ Threads/ Memory/ Sharing/ Transfers/ Compile/ Errors/BadIndex)"
for api in cpu "$gpu"; do
  run "$build/failures_test" --gtest_brief=1 --gtest_filter="*/$api"
  run "$build/treadle_soak" "$api" 15
done
exit $status
