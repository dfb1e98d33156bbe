#!/usr/bin/env bash
# Downloads the demo's weights and label names into the cache, once, and prints their folder.
# The argument is resnet18, the default, or resnet50. examples/README.md has the credits.
set -euo pipefail

network=${1:-resnet18}
case $network in
  resnet18) digest=80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612 ;;
  resnet50) digest=773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb ;;
  *) printf 'The model must be resnet18 or resnet50, got %s\n' "$network" >&2 && exit 2 ;;
esac

caches=$HOME/.cache
[[ $(uname) != Darwin ]] || caches=$HOME/Library/Caches
folder=${TREADLE_CACHE_DIR:-${XDG_CACHE_HOME:-$caches}/treadle}/models/$network.a1_in1k
hub=${HF_ENDPOINT:-https://huggingface.co}
partial=
trap 'rm -f "$partial"' EXIT

are_weights() {
  [[ $({ sha256sum || shasum -a 256; } <"$1" 2>/dev/null) == "$digest"* ]]
}
are_labels() { grep -q '"id2label"' "$1" && [[ $(tail -1 "$1") == '}' ]]; }

# A file gets its name only once it has passed its check.
fetch() {
  local model=$1 file=$2 target=$folder/$3 is_whole=$4
  if [[ -f $target ]] && "$is_whole" "$target"; then return; fi
  "$(dirname "$0")/install.sh" download
  echo "Downloading $file of $model from Hugging Face into $folder" >&2
  mkdir -p "$folder"
  partial=$target.$$.part
  curl --fail --location --progress-bar --connect-timeout 15 --speed-limit 1 --speed-time 120 \
    --output "$partial" "$hub/$model/resolve/main/$file"
  "$is_whole" "$partial" || { echo "What arrived is not the expected $file." >&2 && exit 1; }
  mv "$partial" "$target"
}

fetch "timm/$network.a1_in1k" model.safetensors model.safetensors are_weights
fetch microsoft/resnet-50 config.json labels.json are_labels
echo "$folder"
