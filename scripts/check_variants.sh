#!/usr/bin/env bash
# Runs the matmul, convolution and attention cases with each kernel variant forced in turn.
# A variant that the device should have fails if it is missing. Any other is skipped.
# Usage: check_variants.sh build/treadle_tests cuda [vulkan opencl:1 ...]
set -euo pipefail

tests=$1
shift
variants=(winograd library split plain-{128x128,64x128,128x64,32x128,128x32,32x64,64x32,64x64,32x32,16x16,4x4}
  warp_cores-{128x256,128x64x16,64x128x16} {warp,cooperative}_cores-{128x128,128x64x32,64x128x32,64x64}
  cooperative_cores-{192x128,192x64,96x128}
  {warp,cooperative}_cores-{128x64x64,32x64,32x32,16x32,16x16x{256,512}}
  tma-{128x{256,192,128,64},64x{256,192,128,64,32},64x64x64-split} tma_cluster-128x{256,192}
  warpgroup_cores-{128x256,128x128,128x64,64x128,64x64}
  {warp,cooperative}_cores-64x64x{16,64}-split warpgroup_cores-64x64x{32,64}-split
  attention:plain-{64x64,32x64,16x64,8x16,1x4} attention:plain-16x64x1-split
  attention:{warp,cooperative}_cores-{16x128,16x64,128x64,64x64,64x32,128x16,64x16}
  attention:{warp,cooperative}_cores-{16x64x1-{whole,split},64x32x1-split}
  attention:warpgroup_cores-{128x128,128x64,64x64x2-{whole,split}}
  attention:tma-{192x128,128x128,128x64})

# The lowest compute capability of NVIDIA's cards here, as in 90.
capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
  grep -E '^[0-9]' | sort -V | head -1 | tr -d .) || true
export capability=${capability:-0}

is_expected() {
  case ${1%%:*}/$2 in
    # Only some cards have the shared memory for this tile.
    cuda/warp_cores-128x256 | cuda/warpgroup_cores-* | cuda/tma*) ((capability == 90)) ;;
    cuda/attention:warpgroup_cores-* | cuda/attention:tma-*) ((capability == 90)) ;;
    cuda/warp_cores-* | cuda/attention:warp_cores-*) ((capability >= 80)) ;;
    # Intel's GPUs have a half or a quarter of each of the largest tiles.
    cuda/plain-128x128 | cuda/plain-128x64 | cuda/attention:plain-64x64) true ;;
    */plain-128x* | */plain-32x128 | */plain-32x64 | */plain-64x32 | */attention:plain-64x64) false ;;
    */library | */*_cores-* | */attention:tma-*) false ;;
    *) true ;;
  esac
}

check() {
  local tests=$1 output cases='*.matmul/*:*.linear/*:*.conv*d/*:*.Precision/*:*.WindowErrors/*'
  if [[ $3 == attention:* ]]; then cases='*.scaled_dot_product_attention/*'; fi
  export TREADLE_TEST_DEVICES=$2 TREADLE_VARIANT=$3 TREADLE_TEST_ALL_CASES=1 TREADLE_POISON=1
  export TREADLE_REQUIRE_DEVICES=${2%%:*}
  output=$("$tests" --gtest_filter='*.Variants/*' 2>&1) || true
  if [[ $output == *'has no variant'* ]] && ! is_expected "$2" "$3"; then
    echo "$2 $3: skipped, since it is absent"
  elif output=$("$tests" --gtest_brief=1 --gtest_filter="$cases:*.Variants/*" 2>&1); then
    echo "$2 $3: $(grep -o 'PASSED.*' <<<"$output" | tr -d ']' | tr -s ' ')"
  else
    printf '%s %s: FAILED\n%s\n' "$2" "$3" "$output"
    return 1
  fi
}
export -f check is_expected

for device in "$@"; do
  for variant in "${variants[@]}"; do echo "$device $variant"; done
done |
  xargs -P "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" -L 1 bash -c 'check "$@"' _ "$tests"
