#!/usr/bin/env bash
# Prints the path of an NVRTC library that suits the NVIDIA driver, for TREADLE_NVRTC. If the system
# has none, it installs NVIDIA's wheel into .venv. With --if-driver it does nothing on a machine
# with no NVIDIA driver. It prints nothing when there is no NVRTC to be had.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

if [[ -n ${TREADLE_NVRTC:-} ]]; then echo "$TREADLE_NVRTC" && exit; fi
[[ $(uname) == Linux ]] || exit 0

# The lowest value that any card reports.
lowest() {
  nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null | grep -E '^[0-9]' | sort -V | head -1
}

driver=$(lowest driver_version)
capability=$(lowest compute_cap)
[[ -n $driver || ${1:-} != --if-driver ]] || exit 0

# CUDA 12 needs driver 525. CUDA 13 needs driver 580, and compute capability 7.5.
driver=${driver:-580} capability=${capability:-7.5}
if ((${driver%%.*} < 525)); then
  usable='11' wheel=nvidia-cuda-nvrtc-cu11
elif ((${driver%%.*} < 580 || ${capability/./} < 75)); then
  usable='12' wheel=nvidia-cuda-nvrtc-cu12
else
  usable='1[23]' wheel='nvidia-cuda-nvrtc==13.*'
fi

candidates() {
  PATH=$PATH:/sbin ldconfig -p | awk '{print $NF}'
  printf '%s\n' "${CUDA_HOME:-/usr/local/cuda}"/lib64/libnvrtc.so.* \
    "$PWD"/.venv/lib/python*/site-packages/nvidia/*/lib/libnvrtc.so.*
}
find_nvrtc() { candidates | grep -E "/libnvrtc\.so\.$usable" | head -1; }

if [[ -z $(find_nvrtc) ]]; then
  echo "Installing NVIDIA's kernel compiler into .venv: $wheel" >&2
  scripts/pip_install.sh "$wheel" || echo "It could not be installed, so CUDA is left out." >&2
fi
find_nvrtc
exit 0
