#!/usr/bin/env bash
# Installs the Debian packages that are missing for the named purposes.
# Usage: install.sh PURPOSE..., with purposes from the list below.
set -euo pipefail

# From version 22 on, clang-tidy passes over the system headers, and takes half the time.
tidy_package() {
  if apt-cache show clang-tidy-22 &>/dev/null; then echo clang-tidy-22; else echo clang-tidy; fi
}

packages_for() {
  case $1 in
    build) echo g++ cmake ninja-build ccache libfmt-dev libhwy-dev nlohmann-json3-dev zlib1g-dev \
      libcli11-dev libprotozero-dev opencl-c-headers libvulkan-dev glslang-dev \
      glslang-tools spirv-tools ;;
    examples) echo libstb-dev ;;
    download) echo curl ca-certificates ;;
    venv) echo python3-venv ;;
    python) echo python3-dev ;;
    test) echo libgtest-dev libgmock-dev ocl-icd-libopencl1 pocl-opencl-icd oclgrind \
      mesa-vulkan-drivers vulkan-validationlayers libopenmpi-dev openmpi-bin ;;
    fuzz) echo clang libclang-rt-dev ;;
    arm) echo g++-aarch64-linux-gnu qemu-user ;;
    mingw) echo g++-mingw-w64-x86-64-posix ;;
    windows) echo clang-19 lld-19 libz-mingw-w64-dev dpkg-dev python3 ;;
    wine) echo wine wine64 xvfb xauth libvulkan1 mesa-vulkan-drivers ;;
    vendors) echo python3 intel-opencl-icd clang-15 rocm-device-libs libdrm-dev ;;
    packages) echo git pkg-config ;;
    lint) echo clang-format "$(tidy_package)" ;;
    *) echo "install.sh: unknown purpose '$1'" >&2 && return 2 ;;
  esac
}

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

give_up() {
  cat >&2 <<END
$1 To install them yourself:
  sudo apt-get install ${missing[*]}
Without root, create and activate the conda environment in environment.yml.
If you have them from elsewhere, run make with TREADLE_INSTALL=0.
END
  exit 1
}

# An active environment from environment.yml takes the place of the system's packages.
if [[ ${TREADLE_INSTALL:-1} == 0 || -d ${CONDA_PREFIX:-/nonexistent}/include/hwy ]]; then exit 0; fi

missing=()
for purpose in "$@"; do
  packages=$(packages_for "$purpose")
  for package in $packages; do is_installed "$package" || missing+=("$package"); done
done
((${#missing[@]} > 0)) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get, so nothing is installed. If the next step fails, use" >&2
  echo "environment.yml, or install your system's equivalents of: ${missing[*]}" >&2
  exit 0
fi

as_root=(env DEBIAN_FRONTEND=noninteractive)
if (($(id -u) != 0)); then
  command -v sudo >/dev/null || give_up "Some packages are missing, and there is no sudo."
  as_root=(sudo "${as_root[@]}")
fi
apt=("${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=120)

echo "Installing with apt-get: ${missing[*]}" >&2
# One unreachable source must not stop an install that the others can serve.
"${apt[@]}" update >&2 || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
  give_up "The packages could not be installed."
