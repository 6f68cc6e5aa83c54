#!/usr/bin/env bash
# Rewrites cuda/ptx from cuda/*.cu. It needs the nvcc of CUDA 12.0, whose PTX every driver from 525
# on accepts:  NVCC=/path/to/nvcc scripts/update-ptx.sh
# With --check it changes nothing, and fails if the committed files differ from what it would write.
set -euo pipefail
cd "$(dirname "$0")/.."

export NVCC=${NVCC:-nvcc} ROTVOTE_CUDA_ARCH=60
"$NVCC" --version | grep -q 'release 12\.0,' || { echo "$NVCC is not CUDA 12.0" >&2; exit 1; }
out=$(cargo check --workspace --all-features --lib --message-format=json-render-diagnostics |
  grep '"reason":"build-script-executed"' | grep ROTVOTE_COMMITTED_PTX | sed 's/.*"out_dir":"\([^"]*\)".*/\1/')

[ "${1:-}" = --check ] || rm -f cuda/ptx/*.ptx
for source in cuda/*.cu; do
  name=$(basename "$source" .cu).ptx
  if [ "${1:-}" = --check ]; then
    # Comments name the compiler's build, which may differ within 12.0. Line 1 is the stamp.
    diff -q <(sed '1!{/^\/\//d}' "$out/$name") <(sed '1!{/^\/\//d}' "cuda/ptx/$name") >/dev/null ||
      { echo "cuda/ptx/$name is stale; run scripts/update-ptx.sh" >&2; exit 1; }
  else
    cp "$out/$name" "cuda/ptx/$name"
  fi
done
