#!/usr/bin/env bash
# Installs and uses Treadle by every route, outside the checkout. It tests the last commit.
# Usage: check_packages.sh [cmake] [subdirectory] [wheel] [git] [missing]    (by default, all)
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'status=$?; ((status == 0)) || tail -n 40 "$work/log" >&2; rm -rf "$work"' EXIT

source=$work/source
consumer=$source/tests/package/consumer
git clone --quiet "$checkout" "$source"

cd "$work"

unset PYTHONPATH TREADLE_NVRTC
export TMPDIR=$work TREADLE_CACHE_DIR=$work/kernels CMAKE_GENERATOR=Ninja CXX=${CXX:-c++}
export CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
# Each build folder lies directly in its sources, so all routes share one compile of the library.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1

quietly() { "$@" >"$work/log" 2>&1; }
passed() { echo "ok: $*"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }

at_most_megabytes() {
  local bytes
  bytes=$(du --summarize --bytes --dereference "$2" | cut -f1)
  ((bytes <= $1 * 1000000)) || fail "$3 has $bytes bytes, over $1 MB"
  passed "$3 has $bytes bytes"
}

# Prints what these files load from outside the work folder.
system_libraries() { ldd "$@" | awk '/=>/' | grep -v "=> $work/" | awk '{print $1}' | sort -u; }

links_no_gpu_library() {
  ! ldd "$@" | awk '/=>/ {print $1}' | grep -iE 'cuda|nvrtc|cublas|cudnn|nccl|opencl|vulkan' ||
    fail "a GPU library is linked"
  passed "no GPU library is linked"
}

runs_command() {
  quietly "$1" devices
  grep -q cpu "$work/log" || fail "$1 lists no CPU"
  passed "${1#"$work"/} devices"
}

check_cmake() {
  quietly cmake -S "$source" -B "$source/build" -DTREADLE_TESTS=OFF -DTREADLE_EXAMPLES=OFF
  quietly cmake --build "$source/build"
  quietly cmake -DBUILD="$source/build" -DWORK="$work/installed" \
    -P "$source/tests/package/use_installed.cmake"
  rm -r "$source/build"
  passed "find_package, shared and static"

  local prefix=$work/installed/prefix lib package
  lib=$(dirname "$(find "$prefix" -name libtreadle.so)")
  runs_command "$prefix/bin/treadle"
  at_most_megabytes 10 "$lib/libtreadle.so" "the stripped library"
  links_no_gpu_library "$lib/libtreadle.so" "$prefix/bin/treadle"

  flags() { PKG_CONFIG_PATH=$lib/pkgconfig pkg-config "$@"; }
  # shellcheck disable=SC2046
  for package in treadle treadle-static; do
    quietly "$CXX" -std=c++20 "$consumer/main.cpp" $(flags --cflags --libs $package) -o cpp_$package
    quietly cc -std=c99 "$source/examples/from_c.c" $(flags --cflags --libs $package) -lm -o c_$package
    LD_LIBRARY_PATH=$lib quietly ./cpp_$package
    LD_LIBRARY_PATH=$lib quietly ./c_$package cpu
    passed "pkg-config $package, from C++ and C"
  done
  ! ldd cpp_treadle-static installed/consumer/use_static | grep libtreadle.so ||
    fail "a static program loads the shared library"

  if [[ -e $lib/libtreadle_mpi.so ]]; then
    quietly cmake --build installed/consumer --target use_mpi
    # shellcheck disable=SC2046
    quietly "$CXX" -std=c++20 "$consumer/ranks.cpp" $(flags --cflags --libs treadle-mpi) -o ranks
    local mpirun=(mpirun --allow-run-as-root --oversubscribe -n 2)
    quietly "${mpirun[@]}" installed/consumer/use_mpi
    LD_LIBRARY_PATH=$lib quietly "${mpirun[@]}" ./ranks
    passed "treadle::mpi and pkg-config treadle-mpi, with two processes"
  else
    echo "skipped: treadle::mpi, since MPI is absent"
  fi
}

check_subdirectory() {
  local build=$source/build-outer
  quietly cmake -S "$consumer" -B "$build" -DTREADLE_SOURCE="$source" -DCMAKE_CXX_FLAGS=-ffast-math
  ninja -C "$build" -t commands use_treadle >commands
  grep -q -- ' -O2 .* -fno-fast-math .*/unity_ops_cxx\.cxx$' commands || fail "the library has the wrong flags"
  ! grep '/main\.cpp$' commands | grep -E -- ' -(O|W|D|fno|fvis|fPIC)' || fail "flags leak"
  [[ ! -e $build/compile_commands.json ]] || fail "a setting leaks"
  quietly cmake "$build" -DCMAKE_CXX_FLAGS= -DCMAKE_BUILD_TYPE=Release
  quietly cmake --build "$build"
  quietly "$build/use_treadle"
  quietly "$build/use_static"
  passed "add_subdirectory, shared and static, with no flag or setting leaked"
}

# Makes the virtual environment $1, installs the rest there, and uses it.
runs_in_new_environment() {
  local environment=$work/$1
  shift
  quietly "$checkout/.venv/bin/python" -m venv "$environment"
  quietly "$environment/bin/pip" install numpy "$@"
  quietly "$environment/bin/python" "$source/examples/heat.py" cpu
  passed "examples/heat.py in ${environment##*/}"
  runs_command "$environment/bin/treadle"
  # With what auditwheel copied in, and the metadata.
  mkdir "$environment/package"
  cp -r "$environment"/lib/python*/site-packages/treadle* "$environment/package"
  at_most_megabytes 15 "$environment/package" "the installed package"
  links_no_gpu_library "$environment"/package/treadle/{_core*.so,libtreadle.so,bin/treadle}
}

check_wheel() {
  PATH=$checkout/.venv/bin:$PATH quietly "$source/scripts/build_wheel.sh" "$work/dist"
  runs_in_new_environment from-wheel "$work/dist"/*.whl
  local package
  package=$(echo from-wheel/lib/python*/site-packages/treadle)
  ! system_libraries "$work/$package"/{_core*.so,bin/treadle} |
    grep -vE '^lib(c|m|dl|pthread|gcc_s|stdc\+\+|z)\.so' || fail "the wheel needs those libraries"
  passed "the wheel needs only the C and C++ libraries, and zlib"

  # The stand-in driver lets NVRTC compile with no GPU.
  mkdir driver
  quietly "$CXX" -std=c++20 -shared -fPIC "$source/tests/drivers/cuda/idle_driver.cpp" \
    -o driver/libcuda.so.1
  quietly from-wheel/bin/pip install 'nvidia-cuda-nvrtc==13.*'
  LD_LIBRARY_PATH=$work/driver quietly from-wheel/bin/python -c '
import sys, treadle as td
td.exp(td.ones(3, device="cuda"))
loaded = [line for line in open("/proc/self/maps") if "libnvrtc" in line]
assert td.stats("cuda").compiles and loaded and all(sys.prefix in line for line in loaded), loaded'
  passed "NVIDIA's NVRTC wheel is found with no setting"
}

check_git() {
  runs_in_new_environment from-git --config-settings build-dir=build "git+file://$source"
}

# CMake is kept from the system's packages, as if they were not installed.
check_missing() {
  quietly "$checkout/.venv/bin/python" -m venv bare
  if CMAKE_ARGS="-DCMAKE_FIND_ROOT_PATH=$work/none -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY" \
    quietly bare/bin/pip install "git+file://$source"; then
    fail "it was built with no packages"
  fi
  grep -q 'apt-get install libfmt-dev libhwy-dev' log || fail "the error names no packages"
  passed "pip names the packages that are missing"
}

(($# > 0)) || set -- cmake subdirectory wheel git missing
for check in "$@"; do "check_$check"; done
