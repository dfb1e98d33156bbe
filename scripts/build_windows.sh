#!/usr/bin/env bash
# Builds Treadle for 64-bit Windows on Debian. The libraries that it needs are built first, from
# Debian's source packages, inside the build folder.
# Usage: build_windows.sh BUILD_FOLDER JOBS [CMAKE_ARGUMENT]...
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p "$1"
build=$(realpath "$1")
jobs=$2
shift 2
root=$build/libraries
work=$root/work
for_windows=(--toolchain "$PWD/cmake/windows/toolchain.cmake")

# apt gets lists of its own, for the system's archives, so the system needs no deb-src lines.
download_sources() {
  mkdir -p "$work/lists/partial"
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E '/(debian|debian-security|ubuntu)/ .* (main|universe)$' | sort -u >"$work/sources.list"
  local apt=(apt-get -qq -oDir::Etc::SourceList="$work/sources.list" -oDir::Etc::SourceParts=/dev/null
    -oDir::State::Lists="$work/lists" -oDir::Cache="$work/lists" -oDebug::NoLocking=1
    -oAPT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$work" && "${apt[@]}" source "$@" >/dev/null)
}

# Usage: build_library SOURCE_PACKAGE [CMAKE_ARGUMENT]...
build_library() {
  cmake -S "$work/$1"-*/ -B "$work/built-$1" -G Ninja "${for_windows[@]}" -Wno-dev \
    -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_PREFIX="$root/usr" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}" >/dev/null
  cmake --build "$work/built-$1" --parallel "$jobs" --target install >"$work/$1.log" ||
    { cat "$work/$1.log" >&2 && false; }
}

if [[ ! -f $root/complete ]]; then
  echo "Building the libraries for Windows in $root" >&2
  rm -rf "$root"
  download_sources fmtlib highway glslang googletest
  # These are only headers, which serve every system.
  dpkg-query --listfiles nlohmann-json3-dev libcli11-dev libprotozero-dev opencl-c-headers libvulkan-dev |
    sed -En 's,^/(usr/(include|share/cmake)/),\1,p' | tar -C / -c --no-recursion -T - | tar -C "$root" -x
  build_library fmtlib -DFMT_DOC=OFF -DFMT_TEST=OFF
  build_library highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  # The library of default limits is built only with the programs.
  build_library glslang -DENABLE_{CTEST,HLSL,OPT,PCH,SPVREMAPPER}=OFF
  build_library googletest
  rm -r "$work"
  touch "$root/complete"
fi

cmake --preset default -B "$build" "${for_windows[@]}" -DCMAKE_FIND_ROOT_PATH="$root" "$@" >/dev/null
cmake --build "$build" --parallel "$jobs"
